package agents

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/testkit"
)

// wire runs one agent's wiring over a project that holds one file, and returns that file.
func wire(t *testing.T, name, file, text string) (string, error) {
	t.Helper()
	project := files.Project{Root: t.TempDir()}
	path := files.Path{Base: project.Root, Name: file}
	chosen, err := Named([]string{name})
	if err != nil || path.Write([]byte(text), 0o644) != nil {
		t.Fatal("cannot prepare", file, err)
	}
	entry := Entry{Project: project, Portable: true}
	if _, err = chosen[0].Wire(entry); err == nil {
		again, _ := chosen[0].Wire(entry)
		if len(again) != 2 || again[0].Outcome != Kept || again[1].Outcome != Kept {
			t.Errorf("the second run did %v", again)
		}
	}
	result, _ := path.Read()
	return string(result), err
}

func TestMergesKeepWhatIsThere(t *testing.T) {
	const entry = "    \"locksql\": {\n      \"command\": \"locksql\",\n      \"args\": [\n        \"mcp\"\n" +
		"      ]\n    }\n  }\n}\n"
	const table = "[mcp_servers.locksql]\ncommand = \"locksql\"\nargs = [\"mcp\"]\ntool_timeout_sec = 600\n"
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for _, c := range []struct{ agent, file, before, after string }{
		{"claude", ".mcp.json", "", "{\n  \"mcpServers\": {\n" + entry},
		{
			"claude", ".mcp.json", "{\n  \"z\": 1e400, // why\n}\n",
			"{\n  \"z\": 1e400, // why\n  \"mcpServers\": {\n" + entry,
		},
		{
			"claude", ".mcp.json", crlf("\ufeff{\n  \"mcpServers\": {\n    \"b\": {}\n  }\n}\n"),
			crlf("{\n  \"mcpServers\": {\n    \"b\": {},\n" + entry),
		},
		{"claude", ".mcp.json", "{} // end", "{\n  \"mcpServers\": {\n" + strings.TrimSuffix(entry, "\n") + " // end\n"},
		{"claude", ".claude/skills/locksql/SKILL.md", "", ""},
		{"claude", ".mcp.json", `{"mcpServers":{"locksql":"mine"}}`, `{"mcpServers":{"locksql":"mine"}}`},
		{"claude", ".claude/skills/locksql/SKILL.md", "mine", "mine"},
		{"codex", ".codex/config.toml", "model = 'x' # mine", "model = 'x' # mine\n\n" + table},
		{"codex", ".codex/config.toml", "[mcp_servers.'locksql']\n", "[mcp_servers.'locksql']\n"},
		{
			"gemini", "GEMINI.md", crlf("# Mine\n"),
			crlf("# Mine\n\n" + beginMark + "\n## Databases\n\n" + instructions + endMark + "\n"),
		},
	} {
		if got, err := wire(t, c.agent, c.file, c.before); err != nil || got != c.after {
			t.Errorf("%q: %v\n got %q\nwant %q", c.before, err, got, c.after)
		}
	}
}

func TestAFileThatCannotBeMergedIsLeft(t *testing.T) {
	for _, c := range [][3]string{
		{"cursor", ".cursor/mcp.json", `{"token": hunter2}`},
		{"cursor", ".cursor/mcp.json", `[]`},
		{"cursor", ".cursor/mcp.json", `{"mcpServers": []}`},
		{"cursor", ".cursor/mcp.json", strings.Repeat("[", 1<<20)},
		{"codex", ".codex/config.toml", `mcp_servers = {a = {command = "x"}}`},
		{"codex", ".codex/config.toml", `token = hunter2`},
	} {
		got, err := wire(t, c[0], c[1], c[2])
		if got != c[2] || err == nil || !strings.Contains(err.Error(), c[1]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: %v", c[2], err)
		}
	}
}

func TestLinksAreFollowedOnlyInsideTheProject(t *testing.T) {
	codex, _ := Named([]string{"codex"})
	for _, inside := range []bool{true, false} {
		project, _ := files.ProjectAt(t.TempDir())
		target := filepath.Join(map[bool]string{true: project.Root, false: t.TempDir()}[inside], "CLAUDE.md")
		if os.WriteFile(target, nil, 0o600) != nil || os.Symlink(target, filepath.Join(project.Root, "AGENTS.md")) != nil {
			t.Fatal("cannot make the link")
		}
		_, err := codex[0].Wire(Entry{Project: project})
		text, _ := os.ReadFile(target)
		if (err == nil) != inside || (len(text) > 0) != inside {
			t.Errorf("inside %v: %v, %d bytes", inside, err, len(text))
		}
	}
}

func TestANewFileGoesThroughALinkedFolder(t *testing.T) {
	claude, _ := Named([]string{"claude"})
	for _, inside := range []bool{true, false} {
		project, _ := files.ProjectAt(t.TempDir())
		target := filepath.Join(map[bool]string{true: project.Root, false: t.TempDir()}[inside], "dotfiles")
		if os.Mkdir(target, 0o700) != nil || os.Symlink(target, filepath.Join(project.Root, ".claude")) != nil {
			t.Fatal("cannot make the link")
		}
		_, err := claude[0].Wire(Entry{Project: project})
		_, missing := os.Stat(filepath.Join(target, "skills/locksql/SKILL.md"))
		if (err == nil) != inside || (missing == nil) != inside {
			t.Errorf("inside %v: %v, %v", inside, err, missing)
		}
	}
}

func TestWhatAClientSavesMeanwhileStays(t *testing.T) {
	home, saves := site{root: t.TempDir()}, []string{"a", "ab", "abc"}
	save := func() {
		if len(saves) > 0 {
			if err := os.WriteFile(filepath.Join(home.root, "file"), []byte(saves[0]), 0o600); err != nil {
				t.Fatal(err)
			}
			saves = saves[1:]
		}
	}
	save()
	_, err := home.apply("file", func(old []byte, _ bool) ([]byte, error) {
		save()
		return append(old, '+'), nil
	})
	got, _ := home.locate("file").Read()
	if err != nil || string(got) != "abc+" {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzAddJSON(f *testing.F) {
	for _, seed := range []string{"", "{}", "{// a\n}", `{"mcpServers":{"a":1,}/**/}`, "{\"a\":1 // b\r\n}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if found, err := findJSON(bytes.Clone(text), "mcpServers"); found != nil || err != nil {
			return
		}
		if merged, err := addJSON(text, "mcpServers", server{Command: "x"}); err == nil {
			if found, err := findJSON(merged, "mcpServers"); err != nil || found == nil || found.Command != "x" {
				t.Errorf("%q became %q: %v", text, merged, err)
			}
		}
	})
}

func TestVariablesMoveTheAccountsFiles(t *testing.T) {
	for _, c := range []struct{ agent, variable, servers, guide string }{
		{"codex", "CODEX_HOME", "config.toml", "AGENTS.md"},
		{"claude", "CLAUDE_CONFIG_DIR", ".claude.json", "skills/locksql/SKILL.md"},
		{"gemini", "GEMINI_CLI_HOME", ".gemini/settings.json", ".gemini/GEMINI.md"},
	} {
		home, moved := t.TempDir(), filepath.Join(t.TempDir(), "not yet")
		t.Setenv("HOME", home)
		t.Setenv("PATH", "")
		t.Setenv(c.variable, moved)
		isIt := func(a Agent) bool { return a.Name == c.agent }
		if !slices.ContainsFunc(Unwired(files.Project{}), isIt) {
			t.Errorf("%s is not found", c.agent)
		}
		changes := testkit.Get(testkit.Must(Named([]string{c.agent}))[0].Wire(Entry{Program: "locksql"}))(t)
		for i, name := range []string{c.servers, c.guide} {
			path := filepath.Join(moved, name)
			testkit.Contains(t, string(testkit.Get(os.ReadFile(path))(t)), "locksql")
			testkit.Contains(t, changes[i].File, path)
		}
		if len(testkit.Must(os.ReadDir(home))) > 0 || slices.ContainsFunc(Unwired(files.Project{}), isIt) {
			t.Errorf("%s: the home was written, or the entry is not found again", c.agent)
		}
	}
}

func TestCodexGetsTheRuntimeFolder(t *testing.T) {
	codex, program := testkit.Must(Named([]string{"codex"}))[0], testkit.Must(os.Executable())
	t.Setenv(runtimeVariable, "/run/mine")
	for want, portable := range map[string]bool{
		`env.LOCKSQL_RUNTIME_DIR = "/run/mine"`: false, `env_vars = ["LOCKSQL_RUNTIME_DIR"]`: true,
	} {
		project := testkit.Must(files.ProjectAt(t.TempDir()))
		testkit.NoError(t, files.Path{Base: project.Root, Name: ".locksql/config.toml"}.Write(nil, 0o644))
		testkit.Must(codex.Wire(Entry{Program: program, Project: project, Portable: portable}))
		testkit.Contains(t, string(testkit.Must(os.ReadFile(project.Root+"/.codex/config.toml"))), want)
		testkit.NoError(t, codex.Stale(project))
		t.Setenv(runtimeVariable, "/run/other")
		if err := codex.Stale(project); (err == nil) != portable {
			t.Errorf("after the folder moved: %v", err)
		}
		t.Setenv(runtimeVariable, "/run/mine")
	}
}
