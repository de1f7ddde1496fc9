package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/audit"
)

// inNewAccount runs the test in an empty project, with empty user directories.
func inNewAccount(t *testing.T) {
	t.Helper()
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Chdir(t.TempDir())
	putFile(t, ".locksql/config.toml", "")
}

func putFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func wantOutput(t *testing.T, commandLine string, wantCode int, want ...string) string {
	t.Helper()
	var out strings.Builder
	root := newRoot()
	root.SetIn(strings.NewReader(""))
	root.SetOut(&out)
	root.SetErr(&out)
	code := execute(root, strings.Fields(commandLine))
	if code != wantCode {
		t.Errorf("%s: exit code %d, want %d:\n%s", commandLine, code, wantCode, &out)
	}
	for _, text := range want {
		if !strings.Contains(out.String(), text) {
			t.Errorf("%s: no %q in:\n%s", commandLine, text, &out)
		}
	}
	return out.String()
}

func TestSharingAConfiguration(t *testing.T) {
	inNewAccount(t)
	const profile = "[profiles.prod]\nengine = 'postgres'\nhost = 'db'\nproduction = true\n"
	putFile(t, ".locksql/config.toml", profile+"[profiles.file]\nengine = 'sqlite'\npath = 'a.db'\nauto = 'full-auto'")
	wantOutput(t, "profile rules", 0, "file: connect auto", "prod (production): connect ask · read ask")
	wantOutput(t, "profile rules --json --profile prod",
		0, `{"profiles":[{"profile":"prod","production":true,"auto":{"connect":"ask",`)
	wantOutput(t, "profile rules --profile prd", exitUsage, "did you mean prod?")
	wantOutput(t, "config exprot", exitUsage)
	wantOutput(t, "config export", exitUsage, "nothing to export")

	putFile(t, "team.json", "")
	wantOutput(t, "config export --project --output team.json", 0, "profile file is left out")
	if info, err := os.Stat("team.json"); err != nil || info.Mode() != 0o600 {
		t.Errorf("%v, %v", info.Mode(), err)
	}
	wantOutput(t, "config import team.json --dry-run", 0, "profile prod: new", "would write")
	wantOutput(t, "config import team.json", exitUsage, "pass --yes")
	wantOutput(t, "config import team.json --yes", 0, "wrote")
	wantOutput(t, "config import team.json", 0, "nothing to write")

	putFile(t, ".locksql/config.toml", profile+"limits.max_rows = 5")
	wantOutput(t, "config import team.json --project --yes", exitFailed,
		"loosens   limits.max_rows: 5 → 200", "--allow-loosen")
	wantOutput(t, "config import team.json --project --yes --allow-loosen", 0, "wrote")
	wantOutput(t, "audit show --event config_import", 0, "scope: user", "scope: project", "loosening allowed")
}

func TestReadingTheAuditLog(t *testing.T) {
	inNewAccount(t)
	wantOutput(t, "audit verify", exitFailed, "there is no audit log")
	log, err := audit.OpenDefault()
	if err != nil {
		t.Fatal(err)
	}
	record := audit.Record{
		Event: audit.Refused, Engine: "mysql", SQL: "SELECT acme\x1b[2J",
		Code: refusal.Function, Span: &refusal.Place{Token: "acme\x1b[2J"},
	}
	if err := errors.Join(log.Append(record), log.Append(audit.Record{Event: audit.Logout}), log.Close()); err != nil {
		t.Fatal(err)
	}
	shown := wantOutput(t, "audit show --since 1h --code e_function", 0, "#1  refused", "| SELECT acme") +
		wantOutput(t, "stats", 0, "1 refusal", "E_FUNCTION  acme")
	exported := wantOutput(t, "stats --export", 0, `"code": "E_FUNCTION"`)
	if strings.Contains(shown, "\x1b") || strings.Contains(exported, "acme") {
		t.Errorf("an escape sequence or a name got through:\n%q\n%s", shown, exported)
	}
	wantOutput(t, "audit show --event nope", exitUsage, "--event takes login")
	wantOutput(t, "audit show --since 01/02/2026", exitUsage, "RFC 3339")
	wantOutput(t, "audit verify", 0, "ok: 2 records")

	putFile(t, "copy.log", strings.Replace(wantOutput(t, "audit show --json", 0), "logout", "login", 1))
	wantOutput(t, "audit verify --log copy.log", exitFailed, "copy.log:2: record 2 was edited")
	wantOutput(t, "audit verify --log copy.log --json", exitFailed, `"ok":false`)
}
