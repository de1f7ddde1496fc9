package agents

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/locksql/locksql/internal/files"
)

// timeoutSeconds outlasts the console's wait for a decision.
const timeoutSeconds = 600

// runtimeVariable moves the sockets, so the MCP server must get it as the console does.
const runtimeVariable = "LOCKSQL_RUNTIME_DIR"

// tokenVariable holds the token for a gateway, so that no file need.
const tokenVariable = "LOCKSQL_TOKEN"

// Entry says how an agent starts the MCP server. It holds absolute paths,
// since clients change the working directory and strip the environment.
type Entry struct {
	Program string
	// Project has no root in an entry for the whole account, which serves wherever the agent starts.
	Project files.Project
	// Portable leaves out every path, for files that a team commits.
	Portable bool
	// URL, if set, is a gateway's MCP address, which the agent calls in place of a program.
	URL string
}

// NewEntry is the entry that runs this program.
func NewEntry(project files.Project) (Entry, error) {
	program, err := os.Executable()
	// A package manager keeps the name in PATH across upgrades, but not the file behind it.
	inPath, _ := exec.LookPath("locksql")
	if filepath.IsAbs(inPath) {
		named, _ := os.Stat(inPath)
		running, _ := os.Stat(program)
		if os.SameFile(named, running) {
			program = inPath
		}
	}
	return Entry{Program: program, Project: project}, err
}

type server struct {
	Type string `json:"type,omitempty" toml:"-"`
	URL  string `json:"url,omitempty" toml:"url"`
	// HTTPURL is URL for Gemini CLI, whose older releases take that for the SSE transport.
	HTTPURL string            `json:"httpUrl,omitempty" toml:"-"`
	Headers map[string]string `json:"headers,omitempty" toml:"-"`
	Command string            `json:"command,omitempty" toml:"command"`
	Args    []string          `json:"args,omitempty" toml:"args"`
	Env     map[string]string `json:"env,omitempty" toml:"env"`
	// EnvVars names the variables that Codex passes on from its own environment.
	EnvVars []string `json:"-" toml:"env_vars"`
	Timeout int      `json:"timeout,omitempty" toml:"-"`
}

func (e Entry) server(agent Agent) server {
	if e.URL != "" {
		s := server{Headers: map[string]string{"Authorization": "Bearer " + agent.token}, Timeout: agent.timeout}
		if agent.Name == "gemini" {
			s.HTTPURL = e.URL
		} else {
			s.Type, s.URL = "http", e.URL
		}
		return s
	}
	s, root := server{Command: "locksql", Args: []string{"mcp"}, Timeout: agent.timeout}, agent.root
	if !e.Portable {
		s.Command, root = e.Program, cmp.Or(e.Project.Root, root)
	}
	dir := os.Getenv(runtimeVariable)
	switch {
	case !filepath.IsAbs(dir):
	case e.Portable:
		s.EnvVars = []string{runtimeVariable}
	default:
		s.Env = map[string]string{runtimeVariable: dir}
	}
	if root != "" {
		s.Args = append(s.Args, "--project", root)
	}
	return s
}

// check says why the server would not reach the project's consoles.
func (s server) check(project files.Project) error {
	if _, err := os.Stat(s.Command); filepath.IsAbs(s.Command) && err != nil {
		return fmt.Errorf("runs %s, which is not there", s.Command)
	}
	at := slices.Index(s.Args, "--project") + 1
	if at > 0 && at < len(s.Args) && filepath.IsAbs(s.Args[at]) {
		named, _ := files.FindProject(s.Args[at])
		if named != project {
			return fmt.Errorf("is for the project %s", s.Args[at])
		}
	}
	// An entry with no path is a team's, and cannot hold one machine's folder.
	dir, passedOn := os.Getenv(runtimeVariable), slices.Contains(s.EnvVars, runtimeVariable)
	if filepath.IsAbs(dir) && filepath.IsAbs(s.Command) && s.Env[runtimeVariable] != dir && !passedOn {
		return fmt.Errorf("does not set %s to %s", runtimeVariable, dir)
	}
	return nil
}

func (s server) toml() string {
	if s.URL != "" {
		return fmt.Sprintf("[mcp_servers.locksql]\nurl = %s\nbearer_token_env_var = %q\ntool_timeout_sec = %d\n",
			Quote(s.URL), tokenVariable, timeoutSeconds)
	}
	args := make([]string, len(s.Args))
	for i, arg := range s.Args {
		args[i] = Quote(arg)
	}
	text := fmt.Sprintf("[mcp_servers.locksql]\ncommand = %s\nargs = [%s]\ntool_timeout_sec = %d\n",
		Quote(s.Command), strings.Join(args, ", "), timeoutSeconds)
	for _, name := range s.EnvVars {
		text += "env_vars = [" + Quote(name) + "]\n"
	}
	for name, value := range s.Env {
		text += fmt.Sprintf("env.%s = %s\n", name, Quote(value))
	}
	return text
}

// Quote writes a string that JSON and TOML read alike.
func Quote(text string) string {
	quoted, _ := json.Marshal(text) // no string fails
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}
