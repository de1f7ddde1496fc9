// Package system reads the machine's set-up: which account runs the consoles,
// who may reach them, and where they listen. Only root can change it.
package system

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/locksql/locksql/internal/files"
)

// File is where the set-up is kept. No variable moves it, since the agent sets variables.
const File = "/etc/locksql/system.toml"

const format = 1

// ErrNotInstalled says that the machine has no set-up.
var ErrNotInstalled = errors.New("this machine has no console account")

// Config is the content of File.
type Config struct {
	ServiceUser, ClientGroup, SocketDir string
	// AllowedUIDs may connect without being listed in ClientGroup.
	AllowedUIDs []int
	// RefuseX11 keeps every console off X11, not production alone.
	RefuseX11 bool
}

// Default is the set-up that `locksql install` makes.
func Default() Config {
	return Config{ServiceUser: "locksql", ClientGroup: "locksql-clients", SocketDir: folders[runtime.GOOS].sockets}
}

// ProgramDir is where `locksql install` puts programs that root did not own.
func ProgramDir() string { return folders[runtime.GOOS].programs }

// On macOS, Homebrew gives the folders of /usr/local to the user, and /var/run is emptied at each boot.
var folders = map[string]struct{ sockets, programs string }{
	"linux":  {"/run/locksql", "/usr/local/bin"},
	"darwin": {"/opt/locksql/run", "/opt/locksql/bin"},
}

// Load reads File, and refuses one that another account than root could have written.
func Load() (Config, error) {
	data, err := files.Path{Base: filepath.Dir(File), Name: filepath.Base(File), Trusted: true}.Read()
	if errors.Is(err, fs.ErrNotExist) {
		return Config{}, ErrNotInstalled
	}
	if err == nil {
		err = Guarded(File, 0)
	}
	if err != nil {
		return Config{}, err
	}
	return Parse(data)
}

// Parse reads the text of File.
func Parse(data []byte) (Config, error) {
	root, err := files.ParseTOML(File, data)
	if err != nil {
		return Config{}, err
	}
	keys, err := root.Document("version", format, "service_user", "client_group", "socket_dir", "allowed_uids", "x11")
	if err != nil {
		return Config{}, err
	}
	const name, nameForm = `[a-z_][a-z0-9_-]{0,31}`, "a name of lower-case letters, digits, _ and -"
	config, x11 := Default(), "warn"
	err = errors.Join(
		readText(keys["service_user"], &config.ServiceUser, name, nameForm),
		readText(keys["client_group"], &config.ClientGroup, name, nameForm),
		readText(keys["socket_dir"], &config.SocketDir, `(/\w[\w.-]*)+/\w[\w.-]*`,
			"an absolute path, two levels deep or more, of letters, digits, _, . and -"),
		readText(keys["x11"], &x11, `(?i)warn|refuse`, "warn or refuse"),
		config.readUIDs(keys["allowed_uids"]),
	)
	config.RefuseX11 = strings.EqualFold(x11, "refuse")
	return config, err
}

func readText(node files.Node, into *string, pattern, want string) error {
	text, err := node.Text()
	if err != nil || !node.Present() {
		return err
	}
	*into = strings.TrimSpace(text)
	if !regexp.MustCompile(`^(` + pattern + `)$`).MatchString(*into) {
		return node.Errorf("want %s", want)
	}
	return nil
}

func (c *Config) readUIDs(node files.Node) error {
	items, err := node.List()
	for _, item := range items {
		number, err := item.Int()
		if err != nil {
			return err
		}
		uid, err := ParseUID(strconv.FormatInt(number, 10))
		if err != nil {
			return item.Errorf("%w", err)
		}
		c.AllowedUIDs = append(c.AllowedUIDs, uid)
	}
	return err
}

// ParseUID reads a uid that may be let in.
func ParseUID(text string) (int, error) {
	const nobody, none = 65534, 1<<32 - 1
	uid, err := strconv.ParseUint(text, 10, 32)
	switch {
	case err != nil || uid == none || strconv.FormatUint(uid, 10) != text:
		return 0, errors.New("want a decimal uid with no leading zero")
	case uid == 0:
		return 0, errors.New("root cannot be allowed: nothing separates it from the console")
	case uid == nobody:
		return 0, errors.New("65534 cannot be allowed: every unmapped account appears under it")
	}
	return int(uid), nil
}

// Text is the content of File for a new set-up.
func (c Config) Text() string {
	uids, x11 := make([]string, len(c.AllowedUIDs)), "warn"
	for i, uid := range c.AllowedUIDs {
		uids[i] = strconv.Itoa(uid)
	}
	if c.RefuseX11 {
		x11 = "refuse"
	}
	return fmt.Sprintf(
		"version = %d\nservice_user = %q\nclient_group = %q\nsocket_dir = %q\nallowed_uids = [%s]\nx11 = %q\n",
		format, c.ServiceUser, c.ClientGroup, c.SocketDir, strings.Join(uids, ", "), x11)
}
