// Package agents wires coding agents to a project's console: an MCP entry and
// short instructions, in the project's own files, beside whatever is there.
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
	// servers is the file of MCP servers, and guide the file of instructions.
	servers, guide string
	// head opens a guide of locksql's own. Without one, the guide is the user's and gets a section.
	head string
	// root is how a portable entry names the project; empty where the client starts servers in it.
	root string
	// timeout is the entry's time limit in milliseconds, where it has one.
	timeout int
	note    string
}

// All lists the agents.
func All() []Agent {
	return []Agent{
		{
			Name: "claude", Title: "Claude Code", servers: ".mcp.json", guide: ".claude/skills/locksql/SKILL.md",
			head: "---\nname: locksql\ndescription: " + purpose + "\n---\n\n",
			note: `accept the locksql server when it asks. To be asked only at the console, add "mcp__locksql" to permissions.allow in .claude/settings.json.`,
		},
		{
			Name: "codex", Title: "Codex", servers: ".codex/config.toml", guide: "AGENTS.md",
			note: "it reads .codex/config.toml only in a project that you trust. Otherwise, add this to ~/.codex/config.toml:",
		},
		{
			Name: "cursor", Title: "Cursor", servers: ".cursor/mcp.json", guide: ".cursor/rules/locksql.mdc", root: "${workspaceFolder}",
			head: "---\ndescription: " + purpose + "\nalwaysApply: false\n---\n\n",
			note: "switch the locksql server on in its MCP settings.",
		},
		{
			Name: "gemini", Title: "Gemini CLI", servers: ".gemini/settings.json", guide: "GEMINI.md", timeout: timeoutSeconds * 1000,
			note: "/mcp shows the server once you trust the folder.",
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
		if asked[strings.ToLower(name)] = true; !slices.Contains(Names(), strings.ToLower(name)) {
			return nil, fmt.Errorf("unknown agent %q (want %s)", name, files.Alternatives(Names()))
		}
	}
	return slices.DeleteFunc(All(), func(agent Agent) bool { return !asked[agent.Name] }), nil
}

// Installed lists the agents that have a program in PATH or a folder in the home.
func Installed() []Agent {
	return slices.DeleteFunc(All(), func(agent Agent) bool {
		_, noProgram := exec.LookPath(agent.Name)
		folder, noFolder := files.ExpandHome("~/." + agent.Name)
		if noFolder == nil {
			_, noFolder = os.Stat(folder)
		}
		return noProgram != nil && noFolder != nil
	})
}

// Unwired lists the installed agents for which the project has no entry.
func Unwired(project files.Project) []Agent {
	return slices.DeleteFunc(Installed(), func(agent Agent) bool {
		found, _ := agent.find(project)
		return found != nil
	})
}

// Titles names agents in a sentence.
func Titles(agents []Agent) string {
	titles := make([]string, len(agents))
	for i, agent := range agents {
		titles[i] = agent.Title
	}
	return strings.Replace(files.Alternatives(titles), " or ", " and ", 1)
}

// Note is what the user has left to do.
func (a Agent) Note(entry Entry) string {
	if a.usesTOML() {
		return a.note + "\n\n" + entry.server(a).toml()
	}
	return a.note
}

func (a Agent) usesTOML() bool { return filepath.Ext(a.servers) == ".toml" }

// Stale says why the project's entry cannot reach its console, as after a move or a clone.
func (a Agent) Stale(project files.Project) error {
	found, err := a.find(project)
	if found == nil {
		return err
	}
	if _, err := os.Stat(found.Command); filepath.IsAbs(found.Command) && err != nil {
		return fmt.Errorf("the entry in %s runs %s, which is not there", a.servers, found.Command)
	}
	if at := slices.Index(found.Args, "--project") + 1; at > 0 && at < len(found.Args) && filepath.IsAbs(found.Args[at]) {
		if named, _ := files.FindProject(found.Args[at]); named != project {
			return fmt.Errorf("the entry in %s is for the project %s", a.servers, found.Args[at])
		}
	}
	return nil
}
