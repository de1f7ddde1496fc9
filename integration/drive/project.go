package drive

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/testkit"
)

// The files of the profile dev, for Project.Write.
const (
	ConfigFile = ".locksql/config.toml"
	RulesFile  = ".locksql/pii/dev.toml"
)

// Project is a project folder, with state, config and sockets of its own under Home.
type Project struct {
	Home, Dir string
	// Env is the environment of every program; a later entry wins. It has TERM=dumb.
	Env []string
	t   testing.TB
}

// Profile returns the keys that reach a database as user, followed by more lines of TOML.
func Profile(db *servers.Database, user string, more ...string) string {
	keys := fmt.Sprintf("engine = %q\nhost = %q\nport = %d\nuser = %q\ndatabase = %q\n",
		db.Engine, db.Host, db.Port, user, db.Name)
	if db.Path != "" {
		keys = fmt.Sprintf("engine = %q\npath = %q\n", db.Engine, db.Path)
	}
	return keys + strings.Join(more, "\n") + "\n"
}

// Rules returns rules of one kind, mask, allow or plain, as TOML.
func Rules(kind string, columns ...string) (text string) {
	for _, column := range columns {
		text += fmt.Sprintf("[[%s]]\ncolumn = %q\n", kind, column)
	}
	return text
}

// NewProject makes a project whose profile dev has these keys and rules.
func NewProject(t testing.TB, profile string, rules ...string) *Project {
	t.Helper()
	// Not t.TempDir: the path of a socket must be short.
	home := testkit.Get(filepath.EvalSymlinks(testkit.Get(os.MkdirTemp("/tmp", "lsq"))(t)))(t)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	p := &Project{Home: home, Dir: filepath.Join(home, "project"), t: t, Env: append(os.Environ(),
		"TERM=dumb", "NO_COLOR=", "XDG_STATE_HOME="+home+"/state",
		"XDG_CONFIG_HOME="+home+"/config", "LOCKSQL_RUNTIME_DIR="+home)}
	p.Configure(profile)
	if len(rules) > 0 {
		p.Write(RulesFile, strings.Join(rules, ""))
	}
	return p
}

// Configure replaces the keys of the profile dev.
func (p *Project) Configure(profile string) {
	p.t.Helper()
	p.Write(ConfigFile, "[profiles.dev]\n"+profile)
}

// Write replaces a file of the project.
func (p *Project) Write(name, text string) {
	p.t.Helper()
	path := filepath.Join(p.Dir, name)
	testkit.NoError(p.t, os.MkdirAll(filepath.Dir(path), 0o750))
	testkit.NoError(p.t, os.WriteFile(path, []byte(text), 0o600))
}

// Read returns a file of the project.
func (p *Project) Read(name string) string {
	p.t.Helper()
	return string(testkit.Get(os.ReadFile(filepath.Join(p.Dir, name)))(p.t))
}

// AuditText returns the audit log as it is stored.
func (p *Project) AuditText() string {
	p.t.Helper()
	return p.Read("../state/locksql/audit.log")
}

// Audit returns the records of the audit log.
func (p *Project) Audit() (entries []audit.Entry) {
	p.t.Helper()
	for line := range strings.Lines(p.AuditText()) {
		var entry audit.Entry
		testkit.NoError(p.t, json.Unmarshal([]byte(line), &entry))
		entries = append(entries, entry)
	}
	return entries
}

// Command prepares one of the programs to run in the project.
func (p *Project) Command(program string, args ...string) *exec.Cmd {
	p.t.Helper()
	command := exec.Command(Binary(p.t, program), args...)
	command.Dir, command.Env = p.Dir, p.Env
	return command
}
