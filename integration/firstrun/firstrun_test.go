package firstrun

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
)

func TestMain(m *testing.M) { drive.Main(m) }

// emptyProject has no settings, in a home that holds only Claude Code's folder.
func emptyProject(t *testing.T) *drive.Project {
	project := drive.NewProject(t, "")
	project.Env = append(project.Env, "HOME="+project.Home, "PATH=/nowhere")
	if os.RemoveAll(filepath.Join(project.Dir, ".locksql")) != nil ||
		os.Mkdir(filepath.Join(project.Home, ".claude"), 0o700) != nil {
		t.Fatal("cannot prepare the home")
	}
	return project
}

func want(t *testing.T, output drive.Output, code int, parts ...string) drive.Output {
	t.Helper()
	for _, part := range parts {
		if output.Code != code || !strings.Contains(output.Stdout, part) {
			t.Errorf("got %+v, want %d and %s", output, code, part)
		}
	}
	return output
}

func TestTryAsksFewQuestions(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, `CREATE TABLE customers (id integer PRIMARY KEY, email varchar(80), status varchar(9), gender varchar(9));
			INSERT INTO customers VALUES (1, 'ada@example.com', 'open', 'f')`)
		project, target := emptyProject(t), db.Path
		questions := [][2]string{{`Claude Code in this project\? \[Y/n\]`, ""}, {drive.PolicyPrompt, "y"}}
		if target == "" {
			target = fmt.Sprintf("%s://%s@%s/%s", db.Engine, servers.Writer, db.Address(), db.Name)
			questions = append(questions, [2]string{drive.PasswordPrompt, servers.Password})
			if db.Engine == catalog.MySQL {
				questions = append(questions, [2]string{drive.PolicyPrompt, "y"})
			}
			questions = append(questions, [2]string{drive.PrivilegePrompt, "continue"})
		}
		console := drive.Start(t, project.Command("locksql", "try", target), 80)
		for _, question := range append(questions, [2]string{drive.ScanPrompt, "a"}) {
			console.Answer(question[0], question[1])
		}
		console.Expect("Listening")
		got := project.Query("SELECT id, email FROM customers WHERE status = 'open'")
		if got.Rows != `[[1,"<redacted>"]]` {
			t.Errorf("got %s", got)
		}
		want(t, project.Run("doctor", "--json"), 1, `"ok":false`, "it runs in the agent's account")
		if !strings.Contains(project.Read(".mcp.json"), project.Dir) {
			t.Error("Claude Code is not wired")
		}
	})
}

// entryIn returns the command of a file's entry, as a client would start it in / with an empty environment.
func entryIn(t *testing.T, project *drive.Project, file string) *exec.Cmd {
	var config struct {
		Servers map[string]struct {
			Command string
			Args    []string
			Env     map[string]string
		} `json:"mcpServers" toml:"mcp_servers"`
	}
	decode := map[string]func([]byte, any) error{".json": json.Unmarshal, ".toml": toml.Unmarshal}[filepath.Ext(file)]
	if err := decode([]byte(project.Read(file)), &config); err != nil {
		t.Fatal(err)
	}
	entry := config.Servers["locksql"]
	server := exec.Command(entry.Command, entry.Args...)
	server.Dir, server.Env = "/", []string{}
	for name, value := range entry.Env {
		server.Env = append(server.Env, name+"="+value)
	}
	return server
}

func TestEachEntryFindsTheConsoleFromAnywhere(t *testing.T) {
	project := emptyProject(t)
	project.Configure(drive.Profile(servers.Get(t, "sqlite").Create(t,
		"CREATE TABLE findable (id integer PRIMARY KEY)"), ""))
	project.Console()
	want(t, project.Run("init", "claude", "codex", "cursor", "gemini"), 0, "AGENTS.md")
	for _, file := range []string{".mcp.json", ".codex/config.toml", ".cursor/mcp.json", ".gemini/settings.json"} {
		answer := drive.StartMCP(t, entryIn(t, project, file)).Call("list_tables", nil)
		if !strings.Contains(answer.JSON, "findable") {
			t.Errorf("%s: %s", file, answer)
		}
	}
}

func TestAnAccountsEntryServesEveryProject(t *testing.T) {
	project := emptyProject(t)
	project.Write("../.claude.json", `{"numStartups": 3}`)
	want(t, project.Run("init", "--global", "claude", "codex", "cursor", "gemini"), 0,
		"updated  ~/.claude.json", "created  ~/.codex/AGENTS.md", "created  ~/.gemini/GEMINI.md")
	written, _ := os.ReadDir(project.Dir)
	if len(written) > 0 {
		t.Errorf("the working directory got %v", written)
	}
	cursor := project.Read("../.cursor/mcp.json")
	if !strings.Contains(cursor, "${workspaceFolder}") {
		t.Errorf("Cursor starts servers in the home, and its entry is %s", cursor)
	}

	console := drive.Start(t, project.Command(
		"locksql", "try", servers.Get(t, "sqlite").Create(t, "CREATE TABLE findable (id integer PRIMARY KEY)").Path), 80)
	shown := console.Expect(drive.PolicyPrompt)
	if strings.Contains(shown, "Add locksql") {
		t.Errorf("wired agents are offered again: %s", shown)
	}
	console.Stop()
	project.Console()
	server := entryIn(t, project, "../.claude.json")
	server.Dir = project.Dir
	answer := drive.StartMCP(t, server).Call("list_tables", nil)
	if !strings.Contains(answer.JSON, "findable") {
		t.Error(answer)
	}
}

func TestOutsideAProjectTheAccountIsWired(t *testing.T) {
	project := emptyProject(t)
	project.Write("../config/locksql/config.toml", "[profiles.mine]\nengine = 'sqlite'\npath = '/a.db'")
	bare := drive.Start(t, project.Command("locksql"), 80)
	bare.Answer(`Claude Code for this account\? \[Y/n\]`, "y")
	bare.Expect("created  ~/.claude.json")
	if info, err := os.Stat(filepath.Join(project.Home, ".claude.json")); err != nil || info.Mode() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
}

func TestProfileAdd(t *testing.T) {
	project := emptyProject(t)
	add := func(flags string) drive.Output {
		return project.Run(strings.Fields("profile add --non-interactive --json " + flags)...)
	}
	want(t, project.Run("init", "claude"), 0, "created  .locksql/config.toml")
	want(t, add("--engine sqlite --path a.db"),
		0, `{"lock":"locksql","profile":"dev","config":"`+project.Dir+`/.locksql/config.toml","production":false}`)
	want(t, add("--profile p --production --engine mysql --host h --credentials vault --vault-path secret/db"),
		0, `"production":true,"credentials":"vault"}`)
	before := project.Read(drive.ConfigFile)
	want(t, add("--profile DEV --engine sqlite --path b.db"), 1, `"code":"exists"`)
	want(t, project.Run("profile", "add", "--json"), 3, "--non-interactive")
	for flags, parts := range map[string][]string{
		"":                                       {`"usage"`, "--engine is missing"},
		"--engine sqlite":                        {`"usage"`, "--path is missing"},
		"--engine hunter2":                       {`"usage"`, "--engine"},
		"--engine mysql --host h --port hunter2": {`"usage"`, "--port"},
		"--credentials keychain":                 {`"usage"`, "--credentials"},
		"--production=hunter2":                   {`"usage"`, "--production"},
		"--profile hunter2/x":                    {`"usage"`, "--profile"},
		"hunter2":                                {`"usage"`},
		"-phunter2":                              {`"usage"`},
		"--vault-token=hunter2":                  {`"secret"`, "--vault-token"},
		"--host me:hunter2@h":                    {`"secret"`, "--host"},
	} {
		output := want(t, add(flags), 3, parts...)
		if strings.Contains(output.Stdout+output.Stderr, "hunter2") {
			t.Errorf("%s is quoted: %+v", flags, output)
		}
	}
	after := project.Read(drive.ConfigFile)
	if after != before || !strings.Contains(after, "# [profiles.dev]") {
		t.Errorf("the config is now:\n%s", after)
	}
}

func TestDoctorReportsAndRefuses(t *testing.T) {
	project := emptyProject(t)
	project.Configure("engine = 'sqlite'\npath = 'missing.db'")
	want(t, project.Run("doctor"), 1, "✗ database file (dev)", "▲ console (dev): not running")
	for _, flag := range []string{"--yes", "--fix", "--unknown", "extra", "--project=/nowhere"} {
		want(t, project.Run("doctor", "--json", flag), 3, `{"lock":"locksql","code":"usage","error":`)
	}
	project.Configure("engine = 'oracle'")
	want(t, project.Run("doctor"), 1, "✗ configuration")
}

func TestDoctorFailsWhenTheDatabaseAsksNoSecret(t *testing.T) {
	server, user := servers.Get(t, "mariadb"), servers.UniqueName("open")
	db := server.Create(t, "CREATE TABLE t (id integer PRIMARY KEY)")
	server.Exec(t, "CREATE USER "+user, "GRANT SELECT ON "+db.Name+".* TO "+user)
	t.Cleanup(func() { server.Exec(t, "DROP USER "+user) })
	project := emptyProject(t)
	project.Configure(drive.Profile(db, user))
	console := project.Launch()
	console.Answer(drive.PolicyPrompt, "y")
	console.Answer(drive.PasswordPrompt, "")
	console.StartUp("s")
	want(t, project.Run("doctor"), 1, "✗ console (dev): the database lets the profile's user in with no secret")
}
