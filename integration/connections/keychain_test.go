package connections

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/internal/testkit"
)

// inKeychainSession reruns the calling test under a private bus and keyring, and reports whether this is that run.
func inKeychainSession(t *testing.T) bool {
	const inside = "LOCKSQL_TEST_KEYCHAIN"
	if os.Getenv(inside) != "" {
		return true
	}
	servers.Get(t, catalog.Postgres)
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a keychain that a test can keep to itself")
	}
	home := t.TempDir()
	const unlock = `printf unlock | "$0" --unlock --components=secrets >/dev/null && exec "$@"`
	cmd := exec.Command(program(t, "dbus-run-session"), "--", "sh", "-c", unlock, program(t, "gnome-keyring-daemon"), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), inside+"=1", "HOME="+home, "XDG_DATA_HOME="+home, "XDG_RUNTIME_DIR="+home)
	cmd.WaitDelay = time.Second
	output, _ := cmd.CombinedOutput()
	wantText(t, string(output), "--- PASS: "+t.Name())
	return false
}

func TestKeychain(t *testing.T) {
	if !inKeychainSession(t) {
		return
	}
	f := newFixture(t)
	db := servers.Get(t, catalog.Postgres).Create(t)
	profile := settings(db, "127.0.0.1", `credentials = "keychain"`)

	f.open(profile, slices.Concat(password, []string{"Save in OS keychain?", "n"})...)
	f.open(profile, slices.Concat(password, []string{"Save in OS keychain?", "y"})...)
	f.open(profile)
	// An item is bound to its host.
	f.open(settings(db, "localhost", `credentials = "keychain"`), slices.Concat(password, []string{"Save", "n"})...)

	testkit.NoError(t, secret.SaveInKeychain(t.Context(), "dev@"+db.Address(), secret.New([]byte(wrongSecret))))
	f.open(profile, slices.Concat(password, []string{"Replace the secret", "y"})...)
	f.open(profile)

	b := startBastion(t)
	run(t, "ssh-keygen", "-q", "-p", "-a", "1", "-P", "", "-N", bastionPassword, "-f", b.file("id"))
	profile += b.table("key")
	f.open(profile, "Passphrase for", bastionPassword, "Trust this key", "yes", "Save", "y")
	f.open(profile)

	for _, want := range []int{2, 0} {
		if removed := testkit.Get(session.Forget(t.Context(), f.profile(profile)))(t); removed != want {
			t.Errorf("forgot %d secrets, want %d", removed, want)
		}
	}
}

func TestWithoutAKeychainTheSecretIsAsked(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("macOS always has a keychain")
	}
	f := newFixture(t)
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+filepath.Join(f.home, "no-bus"))
	f.open(settings(servers.Get(t, catalog.Postgres).Create(t), "127.0.0.1", `credentials = "keychain"`), password...)
	wantText(t, f.screen(), "keychain cannot be used")
}
