package drive

import (
	"bytes"
	"encoding/json"
	"errors"
	"os/exec"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/api"
)

// Output is how a command ended.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Answer is the JSON of a client command or an MCP tool.
type Answer struct {
	api.Failure
	api.Summary
	Columns []string `json:"columns"`
	// Rows is compact JSON, as in [[1,"<redacted>"]].
	Rows   Text   `json:"rows"`
	PlanID string `json:"plan_id"`
	Status string `json:"status"`
	Ticket string `json:"ticket"`
	// Grant is an id after a covered run, and an object after an activation.
	Grant Text `json:"grant"`
	// JSON is the whole answer, and Text what an MCP tool says beside it.
	JSON, Text string `json:"-"`
}

// Text is a JSON value kept as its text.
type Text string

// UnmarshalJSON undoes the HTML escapes that encoders may add.
func (text *Text) UnmarshalJSON(data []byte) error {
	for escape, character := range map[string]string{`\u003c`: "<", `\u003e`: ">", `\u0026`: "&"} {
		data = bytes.ReplaceAll(data, []byte(escape), []byte(character))
	}
	*text = Text(data)
	return nil
}

// Outcome is "ok", "pending", a refusal's code, or the kind of another error.
func (a Answer) Outcome() string {
	switch {
	case a.Refusal != nil:
		return string(a.Refusal.Code)
	case a.Error.Kind != "":
		return string(a.Error.Kind)
	case a.Status == "pending":
		return "pending"
	}
	return "ok"
}

func (a Answer) String() string { return a.JSON }

func parse(t testing.TB, text, context string) Answer {
	t.Helper()
	answer := Answer{JSON: text}
	if err := json.Unmarshal([]byte(text), &answer); err != nil {
		t.Fatalf("%v in the answer %q %s", err, text, context)
	}
	return answer
}

// Run runs locksql with no terminal.
func (p *Project) Run(args ...string) Output {
	p.t.Helper()
	var stdout, stderr bytes.Buffer
	command := p.Command("locksql", args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		testkit.NoError(p.t, err)
	}
	return Output{Stdout: stdout.String(), Stderr: stderr.String(), Code: command.ProcessState.ExitCode()}
}

// CLI runs a client command with --json.
func (p *Project) CLI(verb string, args ...string) Answer {
	p.t.Helper()
	output := p.Run(append([]string{verb, "--json"}, args...)...)
	return parse(p.t, output.Stdout, output.Stderr)
}

// Query sends a statement, and is pending where a human must decide.
func (p *Project) Query(sql string, flags ...string) Answer {
	p.t.Helper()
	return p.CLI("query", append(flags, "--wait", "0s", "--", sql)...)
}

// Approved is Query, approved at the console if it asks.
func (p *Project) Approved(console *Console, sql string, flags ...string) Answer {
	p.t.Helper()
	answer := p.Query(sql, flags...)
	if answer.Outcome() != "pending" {
		return answer
	}
	console.Decide("y")
	return p.CLI("run", "--wait", "30s", answer.Ticket)
}

// Agent is an MCP client of `locksql mcp`.
type Agent struct {
	*client.Client
	Command *exec.Cmd
	t       testing.TB
}

// MCP starts the project's MCP server until the test ends.
func (p *Project) MCP(flags ...string) *Agent {
	p.t.Helper()
	return StartMCP(p.t, p.Command("locksql", append([]string{"mcp"}, flags...)...))
}

// StartMCP runs a command as an MCP server until the test ends.
func StartMCP(t testing.TB, command *exec.Cmd) *Agent {
	t.Helper()
	in, out := testkit.Get(command.StdinPipe())(t), testkit.Get(command.StdoutPipe())(t)
	testkit.NoError(t, command.Start())
	agent := &Agent{Client: client.NewClient(transport.NewIO(out, in, nil)), Command: command, t: t}
	t.Cleanup(func() { _, _ = agent.Close(), command.Wait() })
	testkit.NoError(t, agent.Start(t.Context()))
	testkit.Get(agent.Initialize(t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{
		ProtocolVersion: "2025-06-18", ClientInfo: mcp.Implementation{Name: "drive", Version: "1"},
	}}))(t)
	return agent
}

// Call calls the tool locksql_NAME.
func (a *Agent) Call(name string, arguments map[string]any) Answer {
	a.t.Helper()
	result := testkit.Get(a.CallTool(a.t.Context(),
		mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "locksql_" + name, Arguments: arguments}}))(a.t)
	answer := parse(a.t, string(testkit.Get(json.Marshal(result.StructuredContent))(a.t)), "")
	for _, content := range result.Content {
		answer.Text += mcp.GetTextFromContent(content)
	}
	if result.IsError && answer.Outcome() == "ok" {
		answer.Error.Kind, answer.Error.Message = "error", answer.Text
	}
	return answer
}
