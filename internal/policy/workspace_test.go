package policy

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/testkit"
)

const (
	local  = "[profiles.dev]\nengine = 'postgres'\nhost = 'localhost'\n"
	remote = "[profiles.dev]\nengine = 'postgres'\nhost = 'db.internal'\n"
)

func pattern(t testing.TB, text string) pii.Pattern {
	t.Helper()
	parsed, err := pii.ParsePattern(text)
	testkit.NoError(t, err)
	return parsed
}

func rule(kind, column string) string { return "[[" + kind + "]]\ncolumn = '" + column + "'\n" }

// workspace is a project with one profile, dev, under an account of its own.
type workspace struct {
	t         testing.TB
	home      string
	project   files.Project
	separated bool
	records   []audit.Record
	auditErr  error
}

func newWorkspace(t testing.TB, config, rules string) *workspace {
	t.Helper()
	home, err := files.ProjectAt(t.TempDir())
	testkit.NoError(t, err)
	w := &workspace{t: t, home: home.Root, project: files.Project{Root: filepath.Join(home.Root, "app")}}
	t.Setenv("HOME", w.home)
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(w.home, "config"))
	t.Setenv("XDG_STATE_HOME", filepath.Join(w.home, "state"))
	t.Setenv("LOCKSQL_PII_DIR", "")
	w.write("config.toml", config)
	if rules != "" {
		w.write("pii/dev.toml", rules)
	}
	return w
}

func (w *workspace) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.project.Root, ".locksql", name)
}

func (w *workspace) write(name, content string) {
	w.t.Helper()
	testkit.NoError(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	testkit.NoError(w.t, os.WriteFile(w.path(name), []byte(content), 0o644))
}

func (w *workspace) read(name string) string {
	data, _ := os.ReadFile(w.path(name))
	return string(data)
}

func (w *workspace) audit(record audit.Record) error {
	if w.auditErr == nil {
		w.records = append(w.records, record)
	}
	return w.auditErr
}

func (w *workspace) tryOpen() (*Keeper, error) {
	k, err := Open(Options{Project: w.project, Profile: "dev", Separated: w.separated, Audit: w.audit})
	if err == nil {
		k.settle = func() {}
	}
	return k, err
}

func (w *workspace) open() *Keeper {
	w.t.Helper()
	k, err := w.tryOpen()
	testkit.NoError(w.t, err)
	return k
}

// start opens the keeper and approves its first policy.
func (w *workspace) start() *Keeper {
	w.t.Helper()
	k := w.open()
	testkit.NoError(w.t, k.Approve(k.Pending(), "dev"))
	return k
}

func (w *workspace) profile() (*Profile, error) {
	config, err := Load(w.project)
	if err != nil {
		return nil, err
	}
	return config.Profile("dev")
}

func wantLines(t *testing.T, change *Change, want ...string) {
	t.Helper()
	var got []string
	if change != nil {
		for _, line := range change.Lines() {
			got = append(got, line.Text)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
}
