// Package agents wires coding agents to the consoles: an MCP entry and short
// instructions, in a project's files or the account's, beside whatever is there.
package agents

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/locksql/locksql/internal/files"
)

//go:embed instructions.md
var instructions string

const purpose = "Query this project's SQL databases through locksql. Use when the user asks about their data or schema."

// Agent is a client that locksql knows how to wire.
type Agent struct {
	// Name is its name on the command line, its program, and its folder in the home.
	Name, Title string
	// inProject and inHome are its files for one project, and for every folder.
	inProject, inHome fileNames
	// homeVariable names a folder that holds the agent's files in place of homeFolder, which is "" for the home itself.
	homeVariable, homeFolder string
	// head is the front matter of an instructions file that locksql owns. Without it,
	// a section is added to the user's file.
	head string
	// root is how an entry with no path names the project; empty where the client starts servers in it.
	root string
	// timeout is the entry's time limit in milliseconds, where it has one.
	timeout int
	note    string
	// token is how its entry for a gateway names the variable that holds the token.
	token string
	// serversKey is where its JSON has the servers, if not under mcpServers.
	serversKey string
}

// fileNames are the files of MCP servers and of instructions. The second may be empty.
type fileNames struct{ servers, guide string }

// All lists the agents.
func All() []Agent {
	const claudeSkill = ".claude/skills/locksql/SKILL.md"
	return []Agent{
		{
			Name: "claude", Title: "Claude Code", homeVariable: "CLAUDE_CONFIG_DIR", homeFolder: ".claude/", token: "${LOCKSQL_TOKEN}",
			inProject: fileNames{".mcp.json", claudeSkill}, inHome: fileNames{".claude.json", claudeSkill},
			head: "---\nname: locksql\ndescription: " + purpose + "\n---\n\n",
			note: `accept the locksql server when it asks. ` +
				`To be asked only at the console, add "mcp__locksql" to permissions.allow in .claude/settings.json.`,
		},
		{
			Name: "codex", Title: "Codex", homeVariable: "CODEX_HOME", homeFolder: ".codex/",
			inProject: fileNames{".codex/config.toml", "AGENTS.md"},
			inHome:    fileNames{".codex/config.toml", ".codex/AGENTS.md"},
			note:      "it reads .codex/config.toml only in a project that you trust.",
		},
		{
			Name: "cursor", Title: "Cursor", root: "${workspaceFolder}", token: "${env:LOCKSQL_TOKEN}",
			inProject: fileNames{".cursor/mcp.json", ".cursor/rules/locksql.mdc"},
			inHome:    fileNames{servers: ".cursor/mcp.json"},
			head:      "---\ndescription: " + purpose + "\nalwaysApply: false\n---\n\n",
			note:      "switch the locksql server on in its MCP settings.",
		},
		{
			Name: "gemini", Title: "Gemini CLI", homeVariable: "GEMINI_CLI_HOME", timeout: timeoutSeconds * 1000,
			inProject: fileNames{".gemini/settings.json", "GEMINI.md"},
			inHome:    fileNames{".gemini/settings.json", ".gemini/GEMINI.md"},
			note:      "/mcp shows the server once you trust the folder.", token: "${LOCKSQL_TOKEN}",
		},
		{
			Name: "vscode", Title: "VS Code", root: "${workspaceFolder}", token: "${env:LOCKSQL_TOKEN}", serversKey: "servers",
			inProject: fileNames{".vscode/mcp.json", ".github/copilot-instructions.md"},
			note:      "start the locksql server from .vscode/mcp.json, and trust it.",
		},
	}
}

// Names lists the agents' names.
func Names() (names []string) {
	for _, agent := range All() {
		names = append(names, agent.Name)
	}
	return names
}

// Named returns agents by name, each once.
func Named(names []string) ([]Agent, error) {
	asked := map[string]bool{}
	for _, name := range names {
		asked[strings.ToLower(name)] = true
		if !slices.Contains(Names(), strings.ToLower(name)) {
			return nil, fmt.Errorf("unknown agent %q (want %s)", name, files.Alternatives(Names()))
		}
	}
	return slices.DeleteFunc(All(), func(agent Agent) bool { return !asked[agent.Name] }), nil
}

// Installed lists the agents that have a program in PATH or a folder of their own.
// One that is wired only in a project is never taken for installed, since an editor need not be an agent.
func Installed() []Agent {
	return slices.DeleteFunc(All(), func(agent Agent) bool {
		_, noProgram := exec.LookPath(agent.Name)
		folder, noFolder := files.ExpandHome("~/." + agent.Name)
		if noFolder == nil {
			_, noFolder = os.Stat(folder)
		}
		return agent.inHome.servers == "" || noProgram != nil && noFolder != nil && os.Getenv(agent.homeVariable) == ""
	})
}

// Unwired lists the installed agents that have neither an entry in the project nor one in the account that serves it.
func Unwired(project files.Project) []Agent {
	return slices.DeleteFunc(Installed(), func(agent Agent) bool {
		own, _ := agent.find(project)
		general, _ := agent.find(files.Project{})
		return own != nil || general != nil && general.check(project) == nil
	})
}

// Wanted reports whether an entry would have something to serve: a project, or profiles of the account's own.
func Wanted(project files.Project) bool {
	path, err := project.Config()
	if err != nil {
		return false
	}
	_, present, _ := path.ReadIfPresent()
	return present
}

// Titles names agents in a sentence.
func Titles(agents []Agent) string {
	titles := make([]string, len(agents))
	for i, agent := range agents {
		titles[i] = agent.Title
	}
	return strings.Replace(files.Alternatives(titles), " or ", " and ", 1)
}

// Scope says, in a sentence, where an entry for the project goes.
func Scope(project files.Project) string {
	if project.Root == "" {
		return "for this account"
	}
	return "in this project"
}

// Note is what the user has left to do.
func (a Agent) Note(entry Entry) string {
	switch {
	case entry.URL != "":
		return "start it with " + tokenVariable + " in its environment; " + a.note
	case entry.Project.Root == "":
		return "restart it."
	case a.usesTOML():
		home, _ := a.siteFor(files.Project{})
		return a.note + " Otherwise, add this to " + home.label(home.servers) + ":\n\n" + entry.server(a).toml()
	}
	return a.note
}

func (a Agent) usesTOML() bool { return filepath.Ext(a.inProject.servers) == ".toml" }

// Stale says why the project's entry cannot reach its console, as after a move or a clone.
func (a Agent) Stale(project files.Project) error {
	found, err := a.find(project)
	if found == nil {
		return err
	}
	if err := found.check(project); err != nil {
		site, _ := a.siteFor(project)
		return fmt.Errorf("the entry in %s %w", site.label(site.servers), err)
	}
	return nil
}
