package system

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestTextReadsBack(t *testing.T) {
	config := Config{
		ServiceUser: "sql", ClientGroup: "agents", SocketDir: "/run/sql", AllowedUIDs: []int{7, 1500}, RefuseX11: true,
	}
	for _, text := range []string{config.Text(), "\ufeff" + strings.ReplaceAll(config.Text(), "\n", "\r\n")} {
		if got, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, config) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	if got, err := Parse(nil); err != nil || !reflect.DeepEqual(got, Default()) {
		t.Errorf("an empty file gave %+v, %v", got, err)
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`version = 2`:                "newer",
		`service_user = "-rf"`:       "service_user",
		`client_group = ""`:          "client_group",
		`socket_dir = "run/x"`:       "socket_dir",
		`socket_dir = "/run"`:        "socket_dir",
		`socket_dir = "/run/../etc"`: "socket_dir",
		`socket_dir = "/run/a b"`:    "socket_dir",
		`allowed_uids = [0]`:         "root",
		`allowed_uids = [65534]`:     "unmapped",
		`allowed_uids = [-1]`:        "decimal",
		`allowed_uids = 7`:           "list",
		`x11 = "allow"`:              "warn or refuse",
		`socketdir = "/run/x"`:       "did you mean socket_dir",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestGuarded(t *testing.T) {
	dir := t.TempDir()
	for name, mode := range map[string]os.FileMode{"own": 0o755, "open": 0o777, "sticky": 0o777 | os.ModeSticky} {
		folder := filepath.Join(dir, name)
		if os.MkdirAll(folder+"/inner", 0o700) != nil ||
			os.Chmod(folder, mode) != nil || os.Symlink(name, folder+"-link") != nil {
			t.Fatal("cannot make", folder)
		}
	}
	for name, safe := range map[string]bool{
		"own/inner": true, "own/missing/deeper": true, "own-link/inner": true, "sticky/inner": true,
		"open": false, "open/inner": false, "open-link/inner": false, "sticky": false, "sticky/missing": false,
	} {
		if err := Guarded(filepath.Join(dir, name), os.Geteuid()); (err == nil) != safe {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestMacOSKeepsOutOfHomebrewsFolders(t *testing.T) {
	for _, folder := range []string{folders["darwin"].sockets, folders["darwin"].programs} {
		if !filepath.IsAbs(folder) || strings.HasPrefix(folder, "/usr/local") || strings.HasPrefix(folder, "/opt/homebrew") {
			t.Errorf("%q is no safe place", folder)
		}
	}
	const released = "/usr/local/var/run/locksql"
	if config, err := Parse([]byte("socket_dir = '" + released + "'")); err != nil || config.SocketDir != released {
		t.Errorf("an earlier set-up gave %+v, %v", config, err)
	}
}

func TestGroups(t *testing.T) {
	const unused = 54321
	if !HasGroup(os.Getegid()) || HasGroup(unused) || !IsMember(0, 0) || IsMember(0, unused) || IsMember(unused, 0) {
		t.Error("a membership is misread")
	}
}
