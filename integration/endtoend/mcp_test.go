package endtoend

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

// rawAgent speaks to `locksql mcp` line by line.
type rawAgent struct {
	t   *testing.T
	in  io.WriteCloser
	out *bufio.Reader
}

func startRaw(t *testing.T, project *drive.Project, flags ...string) *rawAgent {
	cmd := project.Command("locksql", append([]string{"mcp"}, flags...)...)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = in.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("at the end of its input: %v", err)
		}
	})
	agent := &rawAgent{t: t, in: in, out: bufio.NewReader(out)}
	agent.exchange(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`, `"2024-11-05"`)
	return agent
}

func (a *rawAgent) send(line string) {
	if _, err := io.WriteString(a.in, line+"\n"); err != nil {
		a.t.Fatal(err)
	}
}

func (a *rawAgent) expect(part string) string {
	a.t.Helper()
	line, err := a.out.ReadString('\n')
	if err != nil || !json.Valid([]byte(line)) {
		a.t.Fatalf("%v in %s", err, line)
	}
	testkit.Contains(a.t, line, part)
	return line
}

func (a *rawAgent) exchange(line, part string) string {
	a.t.Helper()
	a.send(line)
	return a.expect(part)
}

// finish ends the server's input, and returns all that it still writes.
func (a *rawAgent) finish() string {
	testkit.NoError(a.t, a.in.Close())
	return string(testkit.Get(io.ReadAll(a.out))(a.t))
}

func toolCall(id, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"name":"locksql_%s","arguments":%s}}`,
		id, tool, arguments)
}

func TestMCPWithNoConsole(t *testing.T) {
	agent := startRaw(t, newShop(t, servers.Get(t, catalog.SQLite).Create(t, shop)), "--profile", "dev")
	tools := agent.exchange(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, "locksql_query")
	if len(tools) > 6000 || regexp.MustCompile(`"(type":\[|\$defs|anyOf|oneOf|allOf)`).MatchString(tools) {
		t.Errorf("the tools are not small and flat: %d bytes: %s", len(tools), tools)
	}
	agent.exchange(toolCall("2", "status", "{}"), `"running":false`)
	agent.exchange(toolCall(strconv.Quote(strings.Repeat(`"content":[]`, 100)), "status", "{}"), `"running":false`)
	agent.exchange(toolCall("3", "query", `{"sql":"SELECT 1"}`), "lox run")
	agent.exchange(toolCall("4", "query", `{"sql":1}`), "sql cannot be a JSON number")
	agent.exchange(toolCall("5", "query", `{"query":"SELECT 1"}`), "unknown field")
	agent.exchange(toolCall("6", "status", `{"profile":"other"}`), "pinned")
	agent.exchange("{not JSON", "-32700")
	agent.exchange(`[]`, `"id":null,"error":{"code":-32600`)
	agent.exchange(`{"jsonrpc":"2.0","id":8,"method":"tools/call","params":{"name":1}}`, `"id":8,"error":{"code":-32602`)
	agent.exchange(toolCall("9", "shell", "{}"), `"id":9,"error":{"code":-32602`)
	agent.exchange(`{"jsonrpc":"2.0","id":"a","method":"prompts/list"}`, `"id":"a","error":{"code":-32601`)
	agent.send(`{"jsonrpc":"2.0","id":1,"result":{}}`)
	agent.exchange(strings.Repeat("x", rpc.MaxRequest+1), "longer than")
	agent.exchange(`{"jsonrpc":"2.0","id":7,"method":"ping"}`, `"id":7`)
}

func TestCallsThatWaitBlockNoOther(t *testing.T) {
	t.Parallel()
	project := newShop(t, servers.Get(t, catalog.SQLite).Create(t, shop))
	console, agent := project.Console(), startRaw(t, project)
	const waiting = 20
	for id := 1; id < waiting; id++ {
		agent.send(toolCall(strconv.Itoa(id), "query", `{"sql":"SELECT id FROM customers"}`))
	}
	agent.send(`{"jsonrpc":"2.0","id":20,"method":"tools/call","params":{"name":"locksql_query","arguments":{"sql":"SELECT 1"},"_meta":{"progressToken":"slow"}}}`)
	console.Expect(drive.TicketPrompt)
	agent.exchange(toolCall("99", "list_tables", "{}"), "customers")
	agent.expect(`"progressToken":"slow"`)

	for id := 1; id <= waiting; id++ {
		agent.send(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id))
	}
	testkit.Eventually(t, "every ticket is withdrawn", func() bool {
		return strings.Count(project.AuditText(), `"event":"abandoned"`) == waiting
	})
	replies := agent.finish()
	if strings.Contains(replies, `"id"`) {
		t.Errorf("cancelled calls were answered: %s", replies)
	}
	console.Stop()
	log := project.AuditText()
	if strings.Count(log, `"event":"abandoned"`) != waiting || strings.Contains(log, `"event":"run"`) {
		t.Errorf("cancelled calls left: %s", log)
	}
}

func TestACancellationCannotOvertakeItsCall(t *testing.T) {
	t.Parallel()
	project := newShop(t, servers.Get(t, catalog.SQLite).Create(t, shop))
	project.Console()
	agent := startRaw(t, project)
	for id := 1; id <= 10; id++ {
		call := toolCall(strconv.Itoa(id), "query",
			`{"wait_seconds":1,"sql":"SELECT 1","intent":"`+strings.Repeat("slow to decode ", 100_000)+`"}`)
		cancel := fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
		agent.send(call + "\n" + cancel)
	}
	// A call that went on would be answered before this one.
	agent.exchange(toolCall("99", "query", `{"wait_seconds":"2","sql":"SELECT 2"}`), `"id":99,`)
}

func TestAClientThatSkipsTheHandshake(t *testing.T) {
	t.Parallel()
	project := newShop(t, servers.Get(t, catalog.SQLite).Create(t, shop))
	project.Console("--auto")
	command := project.Command("locksql", "mcp")
	in, inErr := command.StdinPipe()
	out, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr, command.Start()); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = in.Close(), command.Wait() }()
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	agent := &rawAgent{t: t, in: in, out: bufio.NewReader(out)}
	agent.exchange(`{"jsonrpc":"2.0","id":1,"method":"server/discover","params":{`+meta+`}}`, `"2026-07-28"`)
	answer := agent.exchange(toolCall("2", "query", `{"sql":"SELECT email FROM customers WHERE id = 1"},`+meta),
		`"rows":[["<redacted>"]]`)
	testkit.Contains(t, answer, `"resultType":"complete"`)

	const listen = `{"jsonrpc":"2.0","id":3,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true},`
	acknowledgement := agent.exchange(listen+meta+`}}`, "notifications/subscriptions/acknowledged")
	testkit.Contains(t, acknowledgement, `"notifications":{}`, `subscriptionId":3`)
	agent.expect(`"id":3,"result"`)
	agent.exchange(`{"jsonrpc":"2.0","id":4,"method":"tools/list","params":{`+meta+`}}`, `"ttlMs":0`)
	agent.exchange(toolCall("5", "status", "{},"+strings.Replace(meta, "2026-07-28", "2099-01-01", 1)), `"supported":[`)
}

func TestAKnownClientGetsTheRenderingThatItReads(t *testing.T) {
	t.Parallel()
	project := newShop(t, servers.Get(t, catalog.SQLite).Create(t, shop))
	project.Console("--auto")
	agent := startRaw(t, project)
	const read = `{"sql":"SELECT email FROM customers WHERE id = 1"}`
	for client, wanted := range map[string]struct{ text, object bool }{
		"claude-code": {false, true}, "gemini-cli-mcp-client": {true, false}, "codex-mcp-client": {true, false},
		"any other": {true, true},
	} {
		name := `{"name":"` + client + `"}`
		named := agent.exchange(toolCall("1", "query", read+`,"_meta":{"io.modelcontextprotocol/clientInfo":`+name+"}"), api.Notice)
		agent.exchange(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"clientInfo":`+name+`}}`, "instructions")
		answer := agent.exchange(toolCall("1", "query", read), "<redacted>")
		hasText, hasObject := strings.Contains(answer, `"type":"text"`), strings.Contains(answer, "structuredContent")
		if answer != named || hasText != wanted.text || hasObject != wanted.object {
			t.Errorf("%s gets %s and %s", client, named, answer)
		}
		refused := agent.exchange(toolCall("2", "query", `{"sql":"DELETE FROM customers"}`), `"isError":true`)
		testkit.Contains(t, refused, `"type":"text","text":"refused [E_TIER]`)
	}
}

func TestALongAnswerIsCutAtARowForAClientThatWouldCutItAnywhere(t *testing.T) {
	t.Parallel()
	project := newShop(t, servers.Get(t, catalog.SQLite).Create(t, shop))
	project.Console("--auto")
	const rows = `{"sql":"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300) ` +
		`SELECT i, printf('%.50c', 'é') FROM n"},"_meta":{"io.modelcontextprotocol/clientInfo":{"name":"codex-mcp-client"}}`
	var reply struct {
		Result struct{ Content []struct{ Text string } }
	}
	testkit.NoError(t, json.Unmarshal([]byte(startRaw(t, project).exchange(toolCall("1", "query", rows), "éé")), &reply))
	text := reply.Result.Content[0].Text
	left := 200 - strings.Count(text, "é\n")
	testkit.Contains(t, text, fmt.Sprintf("é\n[cut to fit this client: the last %d lines left out", left), "]\n[truncated")
	if len(text) > 12_000 || len(text) < 11_000 {
		t.Errorf("%d bytes", len(text))
	}
}

func TestTheOfficialTypeScriptClient(t *testing.T) {
	t.Parallel()
	const script = `
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
(async () => {
  const [command, project, home] = process.argv.slice(1), client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command, args: ["mcp", "--project", project], env: { LOCKSQL_RUNTIME_DIR: home, XDG_CONFIG_HOME: home } }));
  const query = sql => client.callTool({ name: "locksql_query", arguments: { sql } });
  const read = await query("SELECT email, big FROM customers WHERE id = 1"), refused = await query("DELETE FROM customers");
  console.log((await client.listTools()).tools.length, JSON.stringify(read.structuredContent.rows), refused.isError, refused.structuredContent.refusal.code);
  await client.close();
})()`
	project := newShop(t, servers.Get(t, catalog.SQLite).Create(t, shop))
	project.Console("--auto")
	got := drive.Node(t, "@modelcontextprotocol/sdk", script, drive.Binary(t, "locksql"), project.Dir, project.Home)
	testkit.Contains(t, got, `13 [["<redacted>","9007199254740995"]] true E_TIER`)
}

func TestRunFindsTheProfileOfATicket(t *testing.T) {
	t.Parallel()
	keys := drive.Profile(servers.Get(t, catalog.SQLite).Create(t, shop), servers.Reader)
	project := drive.NewProject(t, keys+"[profiles.other]\n"+keys+"[profiles.stopped]\n"+keys)
	project.Env = append(project.Env, "LEA_AGENT_TOKEN=one")
	want(t, project.CLI("run", "01JGKXM6V3S1Q8Z4T0B7N5C2WD"), "no_console", "")
	project.Console("--profile", "dev")
	console := project.Console("--profile", "other")

	pending := project.Query("SELECT 1", "--profile", "other")
	want(t, project.CLI("run", "--wait", "0s", pending.Ticket), "pending", "")
	console.Decide("y")
	want(t, project.MCP().Call("run", map[string]any{"ticket": pending.Ticket}), "ok", "[[1]]")
	want(t, project.CLI("run", pending.Ticket), "no_such_plan", "")

	plan := project.CLI("plan", "--profile", "other", "SELECT 2 LIMIT 1")
	pending = want(t, project.CLI("run", "--wait", "0s", plan.PlanID), "pending", "")
	console.Decide("n not now")
	testkit.Contains(t, want(t, project.CLI("run", pending.Ticket), "denied", "").JSON, "not now")

	pending = project.CLI("grant", "--profile", "other", "--wait", "0s", "customers")
	console.Decide("y")
	want(t, project.CLI("grant", pending.Ticket), "ok", "")
}

func TestRulesComeInPages(t *testing.T) {
	t.Parallel()
	const count, maxBytes = 500, 8192
	var masks, listed []string
	for i := range count {
		masks = append(masks, fmt.Sprintf("main.tenant%d.email", i))
	}
	db := servers.Get(t, catalog.SQLite).Create(t, shop)
	project := drive.NewProject(t, drive.Profile(db, "", fmt.Sprint("limits.max_output_bytes = ", maxBytes)),
		drive.Rules("mask", masks...))
	project.Console()
	agent := project.MCP()
	call := func(tool string, arguments map[string]any) (page api.Rules) {
		answer := agent.Call(tool, arguments)
		testkit.NoError(t, json.Unmarshal([]byte(answer.JSON), &page))
		size := max(len(answer.JSON), len(answer.Text))
		if size > maxBytes+200 {
			t.Fatalf("%s answers with %d bytes", tool, size)
		}
		return page
	}
	for offset := 0; offset > 0 || listed == nil; {
		page := call("pii_list", map[string]any{"offset": offset, "pattern": "TENANT"})
		if page.Total != count || len(page.Warnings) != len(page.Mask) {
			t.Fatalf("%d in all, and %d warnings for %d dead rules", page.Total, len(page.Warnings), len(page.Mask))
		}
		listed, offset = append(listed, page.Mask...), page.NextOffset
	}
	if !slices.Equal(slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(masks))) {
		t.Errorf("the pages hold %d rules", len(listed))
	}
	added := call("pii_add", map[string]any{"column": "main.customers.big"})
	if !slices.Equal(added.Mask, []string{"main.customers.big"}) || added.Warnings != nil {
		t.Errorf("added: %+v", added)
	}
	testkit.Contains(t, project.Run("pii", "list", "tenant49", "--limit", "2").Stdout, "11 rules in all", "offset 2")
}
