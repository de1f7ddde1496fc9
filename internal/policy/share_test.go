package policy

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/testkit"
)

func (w *workspace) export(options ExportOptions) string {
	w.t.Helper()
	options.Scope = w.project
	data, _, err := Export(options)
	testkit.NoError(w.t, err)
	return string(data)
}

// take imports a shared file, and returns what the user is told.
func (w *workspace) take(shared string, options ImportOptions) (told string, err error) {
	options.Scope = w.project
	plan, err := PlanImport("team.json", []byte(shared), options)
	if err != nil {
		return "", err
	}
	for _, line := range plan.Lines {
		told += line.Text + "\n"
	}
	return told, plan.Apply(w.audit)
}

func sharedWith(profile, sets string) string {
	return `{"locksql_config_format": 1, "profiles": {"dev": {"engine": "postgres", "host": "localhost"` + profile + `}}, "pii": {` + sets + `}}`
}

func TestASharedProfileArrivesWhole(t *testing.T) {
	author := newWorkspace(t,
		remote+"user = 'ana'\nproduction = true\ntls_ca = '/ana/ca'\ndetectors = []\nauto = 'full-auto'\nlimits.explain_cost_refuse = 2.5\n"+bastion+
			"[profiles.file]\nengine = 'sqlite'\npath = 'a.db'",
		rule("mask", "a.b.c")+"mode = 'email'\n"+rule("plain", "a.b.n"))
	want, shared := author.start().InForce(), author.export(ExportOptions{})
	for _, private := range []string{`"ana"`, "/ana/ca", ".ssh/id", "a.db"} {
		if strings.Contains(shared, private) {
			t.Errorf("%s was exported", private)
		}
	}
	if other := author.export(ExportOptions{IncludeUser: true, NoRules: true}); !strings.Contains(other, `"ana"`) || strings.Contains(other, "a.b.c") {
		t.Errorf("the options had no effect:\n%s", other)
	}

	w := newWorkspace(t, "", "")
	if told, err := w.take(shared, ImportOptions{}); err != nil || !strings.Contains(told, "skipped: it needs your own tls_ca, ssh.key") || w.read("config.toml") != "" {
		t.Fatalf("%s%v", told, err)
	}
	_, err := w.take(shared, ImportOptions{AllowLoosen: true, Local: []string{"dev.tls_ca=/ana/ca", "dev.ssh.key=~/.ssh/id", "dev.user=ana"}})
	testkit.NoError(t, err)
	if k := w.open(); k.InForce() != nil || cmp.Diff(want, k.Pending().To) != "" {
		t.Errorf("approved by the import, or different:\n%s", cmp.Diff(want, k.Pending().To))
	}
	wantRecord := audit.Record{Event: audit.ConfigImport, Scope: "project", Profiles: []string{"dev"}, AllowLoosen: true}
	if diff := cmp.Diff(wantRecord, w.records[len(w.records)-1]); diff != "" {
		t.Error(diff)
	}
	if told, err := w.take(shared, ImportOptions{}); told != "" || err != nil {
		t.Errorf("a second import: %s%v", told, err)
	}
}

func TestAnExportHoldsTheMasksOfASeparatedConsole(t *testing.T) {
	w := newWorkspace(t, local, rule("mask", "a.b.seed"))
	w.separated = true
	_, err := w.start().AddMask("a.b.scanned")
	if shared := w.export(ExportOptions{}); err != nil || !strings.Contains(shared, "a.b.seed") || !strings.Contains(shared, "a.b.scanned") {
		t.Errorf("%s%v", shared, err)
	}
}

func TestImportMerges(t *testing.T) {
	const config = "# mine\n" + local + "user = 'bo'\nproxy_command = ['nc']\n[profiles.file]\nengine = 'sqlite'\npath = 'a.db'\n"
	w := newWorkspace(t, config, "# mine\n"+rule("mask", "a.b.c")+"mode = 'partial'\n"+rule("mask", "a.b.mine"))
	shared := sharedWith(`, "limits": {"max_rows": 5}`, `"dev": {"mask": [{"column": "a.b.c", "mode": "email"}]}, "unused": {"mask": [{"column": "a.b.c"}]}`)
	told, err := w.take(shared, ImportOptions{})
	testkit.NoError(t, err)
	p := w.open().Pending().To
	if p.Profile.User != "bo" || p.Profile.ProxyCommand == nil || p.Profile.Limits.MaxRows != 5 || len(p.Rules.Masks) != 2 || p.Rules.Masks[0].Mode != "redact" {
		t.Errorf("%+v", p)
	}
	if !strings.Contains(told, "conflict") || !strings.Contains(told, "without its comments") || w.read("config.toml.bak") != config || !strings.Contains(w.read("config.toml"), "path = 'a.db'") ||
		!strings.HasPrefix(w.read("pii/dev.toml"), "# mine") || w.read("pii/unused.toml") != "" {
		t.Errorf("%s\n%s", told, w.read("config.toml"))
	}

	_, err = w.take(shared, ImportOptions{Replace: true, AllowLoosen: true})
	if err != nil || strings.Contains(w.read("config.toml"), "a.db") || strings.Contains(w.read("pii/dev.toml"), "a.b.mine") {
		t.Errorf("--replace: %v\n%s", err, w.read("config.toml"))
	}
}

func TestImportingANewProfileKeepsTheUsersText(t *testing.T) {
	for config, kept := range map[string]bool{
		"# mine\n[profiles.file]\nengine = 'sqlite'\npath = 'a.db' # no line end": true,
		"profiles = {file = {engine = 'sqlite', path = 'a.db'}}":                  false,
	} {
		w := newWorkspace(t, config, "")
		_, err := w.take(sharedWith("", ""), ImportOptions{})
		testkit.NoError(t, err)
		merged, err := Load(w.project)
		testkit.NoError(t, err)
		if len(merged.Names()) != 2 || strings.HasPrefix(w.read("config.toml"), config) != kept {
			t.Errorf("got:\n%s", w.read("config.toml"))
		}
	}
}

func TestARefusedImportWritesNothing(t *testing.T) {
	const tighter = `, "limits": {"max_rows": 5}`
	for _, test := range []struct {
		shared  string
		options ImportOptions
		want    string
	}{
		{shared: sharedWith(`, "tier": "write"`, ""), want: "loosens"},
		{shared: sharedWith(tighter, `"dev": {"allow": [{"column": "a.b.c"}]}`), want: "loosens"},
		{shared: sharedWith(tighter, `"dev": {"mask": [{"column": "a.b.d", "mode": "partial"}]}`), want: "loosens"},
		{shared: sharedWith(tighter, `"dev": {}`), options: ImportOptions{Replace: true}, want: "loosens"},
		{shared: sharedWith(`, "proxy_command": ["sh"]`, ""), want: "never taken"},
		{shared: sharedWith(`, "tls_key": "/k"`, ""), want: "never taken"},
		{shared: sharedWith(`, "password": "hunter2"`, ""), want: "secret"},
		{shared: sharedWith(`, "user": "a:hunter2@b"`, ""), want: "secret"},
		{shared: sharedWith(`, "port": 1.5`, ""), want: "whole number"},
		{shared: sharedWith(`, "port": null`, ""), want: "whole number"},
		{shared: sharedWith(`, "needs_local": ["tls_ca"], "tier": "root"`, ""), want: "want read"},
		{shared: sharedWith(`, "needs_local": ["host"]`, ""), want: "needs_local"},
		{shared: sharedWith(`, "tls": "verify-ca"`, ""), want: "needs tls_ca"},
		{shared: sharedWith(tighter, `"../x": {}`), want: "a name is"},
		{shared: sharedWith(tighter, `"dev": {"mask": [{"column": "a.b"}]}`), want: "three parts"},
		{shared: sharedWith(tighter, `"dev": {"mask": [{"column": "a.b.token=hunter2"}]}`), want: "secret"},
		{shared: sharedWith(tighter, "") + "{}", want: "one complete JSON"},
		{shared: `{"locksql_config_format": 2, "new": 1}`, want: "newer locksql"},
		{shared: `[]`, want: "not a file of"},
		{shared: `{"locksql_config_format": 1, "profiles": {"x": {"engine": "sqlite", "path": "/a"}}}`, want: "one machine"},
		{shared: sharedWith(tighter, ""), options: ImportOptions{Profiles: []string{"prod"}}, want: "no profile prod"},
		{shared: sharedWith(tighter, ""), options: ImportOptions{Local: []string{"dev.proxy_command=hunter2"}}, want: "--local takes"},
		{shared: sharedWith(tighter, ""), options: ImportOptions{Local: []string{"dev.ssh.key=/k"}}, want: "needs ssh.auth"},
	} {
		w := newWorkspace(t, local, rule("mask", "a.b.c"))
		_, err := w.take(test.shared, test.options)
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s:\n got %v\nwant %s", test.shared, err, test.want)
		}
		if w.read("config.toml") != local || w.read("pii/dev.toml") != rule("mask", "a.b.c") || w.records != nil {
			t.Errorf("%s: something was written", test.shared)
		}
	}
}

func TestImportIsAllOrNothing(t *testing.T) {
	shared := sharedWith(`, "limits": {"max_rows": 5}`, `"dev": {"mask": [{"column": "a.b.d"}]}`)
	for name, disturb := range map[string]func(w *workspace){
		"no audit record":    func(w *workspace) { w.auditErr = errors.New("disk full") },
		"a link as backup":   func(w *workspace) { testkit.NoError(w.t, os.Symlink(w.home+"/elsewhere", w.path("pii/dev.toml.bak"))) },
		"an edit in between": func(w *workspace) { w.write("pii/dev.toml", "# edited") },
	} {
		w := newWorkspace(t, local, rule("mask", "a.b.c"))
		plan, err := PlanImport("team.json", []byte(shared), ImportOptions{Scope: w.project})
		testkit.NoError(t, err)
		disturb(w)
		rules := w.read("pii/dev.toml")
		if err := plan.Apply(w.audit); err == nil || w.read("config.toml") != local || w.read("pii/dev.toml") != rules {
			t.Errorf("%s: %v", name, err)
		}
	}
}
