package lox

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

// team is a shop behind a gateway on loopback.
type team struct {
	shop
	gateway *drive.Console
	url     string
}

func urlOf(lox *drive.Console) string {
	return regexp.MustCompile(`https?://\S+`).FindString(lox.Expect(`Gateway: \S+\s`))
}

func (s shop) listen(flags ...string) team {
	s.lox("add", "locksql", "sql-dev", "--profile", "dev")
	lox := s.onTerminal(append([]string{"run", "--same-user", "--listen", "127.0.0.1:0"}, flags...)...)
	url := urlOf(lox)
	return team{s, lox.StartUp("s"), url}
}

// member is an agent that has nothing but a gateway's address and a token.
type member struct {
	*drive.Project
	token string
}

func (s team) member(name string, flags ...string) member {
	return s.holding(s.lox(append([]string{"token", "add", name}, flags...)...))
}

func (s team) holding(token string) member {
	elsewhere := drive.NewProject(s.t, "")
	testkit.NoError(s.t, os.RemoveAll(elsewhere.Dir+"/.locksql"))
	elsewhere.Env = append(elsewhere.Env, "LOCKSQL_URL="+s.url, "LOCKSQL_TOKEN="+token)
	return member{elsewhere, token}
}

func (m member) resume(ticket string) drive.Answer { return m.CLI("run", "--wait", "30s", ticket) }

func (m member) dsn() string { return strings.TrimSpace(m.Run("dsn", "--tcp").Stdout) }

// fetch sends a POST if it has a body.
func (s team) fetch(path, token, body string) (int, string) {
	s.t.Helper()
	request := testkit.Must(http.NewRequest(http.MethodGet, s.url+path, strings.NewReader(body)))
	if body != "" {
		request.Method = http.MethodPost
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	testkit.NoError(s.t, err)
	defer response.Body.Close()
	return response.StatusCode, string(testkit.Must(io.ReadAll(response.Body)))
}

func (s team) answers(status int, path, token, body string) string {
	s.t.Helper()
	got, text := s.fetch(path, token, body)
	if got != status {
		s.t.Fatalf("%s %s: %d %s, want %d", path, body, got, text, status)
	}
	return text
}

func TestNoTokenSeesOrResumesAnothersWork(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.SQLite, "references = true", "limits.max_pending = 2").listen()
	ann, bob := s.member("ann"), s.member("bob")
	// The gateway's own account is a principal too.
	others := []*drive.Project{bob.Project, s.Project}
	turnedAway := func(outcome, verb string, args ...string) {
		t.Helper()
		for _, other := range others {
			want(t, other.CLI(verb, args...), outcome, "")
		}
	}

	plan := want(t, ann.CLI("plan", read+" LIMIT 1"), "ok", "").PlanID
	turnedAway("wrong_requester", "run", plan)
	for range 70 { // more than the plans that one principal may keep
		s.answers(http.StatusOK, "/mcp", bob.token, toolCall("plan", read+" LIMIT 1"))
	}
	want(t, ann.resume(plan), "ok", `[[1,"<redacted:r1.1.2>"]]`)
	const byReference = "SELECT id FROM customers WHERE email = '${r1.1.2}'"
	turnedAway("E_PLACEHOLDER", "query", byReference)
	want(t, ann.Approved(s.gateway, byReference), "ok", "[[1]]")

	const byValue = "SELECT id FROM customers WHERE email = '${who}'"
	for agent, value := range map[*drive.Project]string{ann.Project: "hidden-one", bob.Project: "another"} {
		ticket := want(t, agent.Query(byValue), "pending", "").Ticket
		s.gateway.Answer(`Value for \$\{who\}:`, value) // each is asked, though the other's value was kept
		s.gateway.Decide("k")
		want(t, agent.CLI("run", ticket), "ok", "")
	}
	want(t, ann.Approved(s.gateway, byValue), "ok", "[[1]]")
	want(t, bob.Approved(s.gateway, byValue), "ok", "[]")

	ticket := want(t, ann.Query(write), "pending", "").Ticket
	turnedAway("wrong_requester", "run", ticket)
	testkit.Contains(t, s.gateway.Decide("y"), "token ann · owner ann · locksql from 127.0.0.1")
	turnedAway("wrong_requester", "run", ticket)
	change := want(t, ann.resume(ticket), "ok", "").Change
	turnedAway("wrong_requester", "undo", change)

	ticket = want(t, ann.CLI("grant", "--wait", "0s", "customers"), "pending", "").Ticket
	s.gateway.Decide("y")
	turnedAway("wrong_requester", "grant", ticket)
	want(t, ann.CLI("grant", ticket), "ok", "")
	s.gateway.Reply(":mode")
	s.gateway.Expect("manual mode")
	testkit.Contains(t, ann.CLI("status").JSON, ticket)
	lacks(t, bob.CLI("status").JSON+s.CLI("status").JSON, ticket)
	want(t, ann.Query(read), "ok", "")

	// Bob has no grant, and fills his own queue alone.
	want(t, bob.Query(read), "pending", "")
	want(t, bob.Query(read), "pending", "")
	testkit.Contains(t, bob.Query(read).JSON, "not submitted")
	waiting := want(t, ann.Query(write), "pending", "").Ticket

	// Revoking ends Ann's ticket and grant, and a new token of her name inherits nothing.
	s.lox("token", "revoke", "ann")
	testkit.Contains(t, ann.Query(read).JSON, "revoked")
	testkit.Eventually(t, "the grant ended", func() bool { return strings.Contains(s.AuditText(), `"event":"grant_end"`) })
	testkit.Eventually(t, "only Bob's tickets wait", func() bool {
		listed := s.lox("tickets")
		return !strings.Contains(listed, waiting) && strings.Count(listed, "SELECT") == 2
	})
	ann = s.member("ann")
	want(t, ann.resume(waiting), "no_such_plan", "")
	want(t, ann.CLI("undo", change), "wrong_requester", "")
	s.wrote(1)
	testkit.Contains(t, s.AuditText(), `"peer_uid":-1,"peer_user":"token:ann","token_owner":"ann","peer_address":"127.0.0.1"`,
		"made the token ann", "revoked the token ann")
	lacks(t, s.AuditText()+s.gateway.Text(), ann.token, bob.token)
}

func toolCall(tool, sql string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"locksql_%s","arguments":{"sql":%q}}}`,
		tool, sql)
}

func TestATokenHasItsLocksItsTierAndItsTime(t *testing.T) {
	t.Parallel()
	shop := newShop(t, catalog.SQLite)
	keys := drive.Profile(shop.db, servers.Writer, `tier = "write"`)
	shop.Configure(keys + "[profiles.other]\n" + keys)
	shop.lox("add", "locksql", "sql-other", "--profile", "other")
	s := shop.listen()
	s.gateway.StartUp("s")
	reader, scraper := s.member("reader", "--tier", "read", "--lock", "sql-dev"), s.member("scraper", "--metrics")

	want(t, reader.Query(read), "ok", rows)
	testkit.Contains(t, reader.CLI("status").JSON, `"tier":"read"`)
	want(t, reader.Query(write), "E_TIER", "")
	reader.Write("script.sql", write+";"+write)
	want(t, reader.CLI("apply", "script.sql"), "E_TIER", "")
	want(t, reader.Query(read, "--profile", "other"), "usage", "")
	want(t, scraper.Query(read), "usage", "")
	want(t, reader.CLI("logout"), "usage", "")
	_, err := pgconn.Connect(t.Context(), strings.Replace(reader.dsn(), "sql-dev", "sql-other", 1))
	testkit.Contains(t, fmt.Sprint(err), "may not use the lock")
	driver := testkit.Get(pgconn.Connect(t.Context(), reader.dsn()))(t)
	testkit.Contains(t, fmt.Sprint(driver.Exec(t.Context(), write).Close()), "E_TIER")
	want(t, reader.CLI("export", "--output", "all.csv", read), "ok", "")
	testkit.Contains(t, reader.Read("all.csv"), "1,<redacted>")
	overStdio := reader.MCP()
	want(t, overStdio.Call("query", map[string]any{"sql": read}), "ok", rows)
	testkit.Contains(t, reader.Run("doctor").Stdout, "reaches the profile dev", "0 failed")

	// Nothing of a statement, and no name, is in the metrics.
	s.answers(http.StatusOK, "/healthz", "", "")
	s.answers(http.StatusUnauthorized, "/metrics", "", "")
	s.answers(http.StatusForbidden, "/metrics", reader.token, "")
	metrics := s.answers(http.StatusOK, "/metrics", scraper.token, "")
	testkit.Contains(t, metrics, `locksql_events_total{lock="sql-dev",event="run"} 3`, `locksql_lock_up{lock="sql-other"} 1`)
	lacks(t, metrics, "customers", "reader")
	s.gateway.Reply(":stop sql-other")
	s.gateway.Expect("stopped")
	s.answers(http.StatusServiceUnavailable, "/healthz", "", "")

	// A token that expires loses its open connection, and a file that cannot be read admits nobody.
	path := testkit.Must(filepath.Glob(s.Home + "/state/locksql/lox/*/tokens.json"))[0]
	saved := string(testkit.Must(os.ReadFile(path)))
	lacks(t, saved, reader.token)
	for _, text := range []string{regexp.MustCompile(`"expires": "\d+`).ReplaceAllString(saved, `"expires": "2001`), "{"} {
		testkit.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		s.answers(http.StatusUnauthorized, "/locks", reader.token, "")
		if driver.Exec(t.Context(), read).Close() == nil {
			t.Error("the connection outlived its token")
		}
	}
	testkit.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
	// It finds out by itself that the connection which it kept has ended.
	want(t, overStdio.Call("query", map[string]any{"sql": read}), "ok", rows)
}

func TestStrangersGetLittleAndLockNobodyOut(t *testing.T) {
	t.Parallel()
	shop := newShop(t, catalog.SQLite)
	s := shop.listen()
	ann, address := s.member("ann"), strings.TrimPrefix(s.url, "http://")
	for range 10 {
		s.answers(http.StatusUnauthorized, "/mcp", "lsq_wrong", toolCall("query", read))
	}
	s.answers(http.StatusTooManyRequests, "/mcp", "lsq_wrong", toolCall("query", read))
	for i := range 600 {
		stalled := testkit.Get(net.Dial("tcp", address))(t)
		defer stalled.Close()
		_, _ = stalled.Write([]byte([]string{"", "GET /mcp HT", "\x00\x00", "\x00\xff\xff\xff\x00\x03\x00\x00"}[i%4]))
	}
	want(t, ann.Query(read), "ok", rows)
	s.answers(http.StatusRequestHeaderFieldsTooLarge, "/locks", strings.Repeat("x", 20<<10), "")
	s.answers(http.StatusBadRequest, "/mcp", ann.token, "not JSON")
	s.answers(http.StatusMethodNotAllowed, "/mcp", ann.token, "")
	// The hub's and the page's ways to decide are not served here.
	ticket := ann.Query(write).Ticket
	s.answers(http.StatusNotFound, "/v1/tickets/sql-dev/"+ticket+"/decide", ann.token, `{"approved":true}`)
	s.answers(http.StatusNotFound, "/act/decide", ann.token, "answer=y")

	ann.Env = append(ann.Env, "LOCKSQL_URL=http://gateway.invalid")
	testkit.Contains(t, want(t, ann.Query(read), "usage", "").JSON, "use https")
	s.gateway.Stop()
	refused := s.onTerminal("run", "--same-user", "--listen", "0.0.0.0:0")
	refused.Expect("--tls-cert")
	want(t, s.holding(ann.token).Query(read), "no_console", "")
}

func TestMCPOfEachGenerationOverHTTP(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.SQLite).listen()
	headers := map[string]string{"Authorization": "Bearer " + s.member("ann").token}
	for _, version := range []string{"2025-03-26", mcp.LATEST_PROTOCOL_VERSION} {
		agent := testkit.Get(client.NewStreamableHttpClient(s.url+"/mcp", transport.WithHTTPHeaders(headers)))(t)
		testkit.NoError(t, agent.Start(t.Context()))
		testkit.Get(agent.Initialize(t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{ProtocolVersion: version}}))(t)
		result := testkit.Get(agent.CallTool(t.Context(), mcp.CallToolRequest{
			Params: mcp.CallToolParams{Name: "locksql_query", Arguments: map[string]any{"sql": read}},
		}))(t)
		testkit.Contains(t, string(testkit.Must(json.Marshal(result))), "redacted")
		testkit.NoError(t, agent.Close())
	}
	request := testkit.Must(http.NewRequest(http.MethodPost, s.url+"/mcp", strings.NewReader(toolCall("query", read))))
	request.Header = http.Header{
		"Authorization": {headers["Authorization"]}, mcp.HeaderProtocolVersion: {mcp.LATEST_PROTOCOL_VERSION},
		mcp.HeaderMethod: {"tools/call"}, mcp.HeaderName: {"locksql_status"},
	}
	response, err := http.DefaultClient.Do(request)
	testkit.NoError(t, err)
	testkit.NoError(t, response.Body.Close())
	if response.StatusCode != http.StatusBadRequest {
		t.Errorf("a call whose header names another tool got %s", response.Status)
	}
}

func TestABusyTokenLeavesAConnectionAndASignalDrains(t *testing.T) {
	t.Parallel()
	shop := newShop(t, catalog.Postgres, `limits.lock_timeout = "2m"`, `limits.statement_timeout = "2m"`)
	shop.db.Exec(t, "CREATE TABLE slow (id integer); INSERT INTO slow VALUES (7); GRANT SELECT ON slow TO PUBLIC")
	s := shop.listen()
	busy, other, scraper := s.member("busy"), s.member("other"), s.member("scraper", "--metrics")
	const slow = "SELECT id FROM slow"
	want(t, busy.Query(slow), "ok", "[[7]]")
	s.db.Exec(t, "BEGIN; LOCK TABLE slow")
	var calls sync.WaitGroup
	defer calls.Wait()
	for range 2 {
		calls.Go(func() { testkit.Contains(t, busy.Query(slow).JSON, `"rows":[[7]]`) })
		calls.Go(func() {
			testkit.Contains(t, s.answers(http.StatusOK, "/mcp", busy.token, toolCall("query", slow)), "[[7]]")
		})
	}
	testkit.Eventually(t, "all four wait, two of them in the database", func() bool {
		_, metrics := s.fetch("/metrics", scraper.token, "")
		var open int
		_, _ = fmt.Sscan(regexp.MustCompile(`(?s).*\nlocksql_connections `).ReplaceAllString(metrics, ""), &open)
		return open >= 5 && strings.Contains(metrics, `in_use{lock="sql-dev"} 2`)
	})
	want(t, other.Query(read), "ok", rows)

	testkit.NoError(t, s.gateway.Command.Process.Signal(syscall.SIGTERM))
	testkit.Eventually(t, "the gateway takes no more", func() bool { return other.Query(read).Outcome() == "no_console" })
	s.db.Exec(t, "COMMIT")
	if code := s.gateway.Wait(); code != 0 {
		t.Errorf("lox ended with %d", code)
	}
}

func TestAServiceRenewsItsSessionItsCertificateAndItsLog(t *testing.T) {
	t.Parallel()
	shop := newShop(t, catalog.SQLite, `limits.max_session = "1s"`, `auto.connect = "auto"`)
	authority := newCertificate(t, shop.Home, "127.0.0.1")
	s := shop.listen("--tls-cert", authority, "--tls-key", shop.Home+"/lox.key", "--audit-rotate", "1")
	ann := s.member("ann")
	testkit.Contains(t, ann.Query(read).JSON, "LOCKSQL_CA_FILE")
	ann.Env = append(ann.Env, "LOCKSQL_CA_FILE="+authority)
	s.gateway.Expect("limits.max_session")
	want(t, ann.Query(read), "ok", rows)
	_, err := pgconn.Connect(t.Context(), strings.Replace(ann.dsn(), "verify-full", "disable", 1))
	testkit.Contains(t, fmt.Sprint(err), "needs TLS")

	newCertificate(t, s.Home, "127.0.0.1")
	testkit.Eventually(t, "the new certificate is served", func() bool { return ann.Query(read).Outcome() == "ok" })

	driver := testkit.Get(pgconn.Connect(t.Context(), ann.dsn()))(t)
	testkit.Eventually(t, "the log is rotated", func() bool {
		_ = driver.Exec(t.Context(), read+" WHERE id"+strings.Repeat(" ", 15<<10)+"= nothing").Close()
		return len(testkit.Must(filepath.Glob(s.Home+"/state/locksql/audit.log.2*"))) > 0
	})
	want(t, ann.Query(read), "ok", rows)
	s.gateway.Stop()
	verified := s.Run("audit", "verify")
	rotated := testkit.Must(filepath.Glob(s.Home + "/state/locksql/audit.log.2*"))[0]
	text := strings.Replace(string(testkit.Must(os.ReadFile(rotated))), "token:ann", "token:bob", 1)
	testkit.NoError(t, os.WriteFile(rotated, []byte(text), 0o600))
	if altered := s.Run("audit", "verify"); verified.Code != 0 || altered.Code == 0 {
		t.Errorf("audit verify gives %v, and %v once the rotated file is altered", verified, altered)
	}
}

func TestApproversHaveTheirLocksAndAreNotTheOwner(t *testing.T) {
	t.Parallel()
	shop := newShop(t, catalog.SQLite, "second_person = true")
	shop.Write(drive.ConfigFile, shop.Read(drive.ConfigFile)+"[profiles.other]\n"+drive.Profile(shop.db, servers.Reader))
	shop.lox("add", "locksql", "sql-other", "--profile", "other")
	s := shop.listen("--web")
	s.gateway.StartUp("s").Stop()

	// From here on it runs as a service does.
	s.serve(strings.TrimPrefix(s.url, "http://"))
	testkit.Eventually(t, "both locks listen", func() bool { return strings.Count(s.Read("output"), "Listening") == 2 })
	bot, b := s.member("bot", "--owner", "Ann", "--lock", "sql-dev"), newBrowser(t)
	want(t, bot.Query(read+" WHERE 'a literal' <> ''"), "ok", rows)
	testkit.Contains(t, bot.CLI("request", "auto.write=auto").JSON, "only a note")
	ticket := want(t, bot.Query(write), "pending", "").Ticket

	s.enrol(b, "ann")
	b.showing(ticket, "token bot", "someone other than Ann")
	b.press("y")
	b.sees("that approval does not count")
	b.until("![undefined, %s].includes(document.querySelector('#approve [name=ticket]')?.value)", ticket)
	fields := b.script("new URLSearchParams(new FormData(document.querySelector('#approve'))).toString()")
	want(t, bot.CLI("run", "--wait", "0s", ticket), "pending", "")

	s.enrol(b, "cy", "--lock", "sql-other")
	cy := visitor{t, b.script("location.origin"), b.script("localStorage.token")}
	for _, screen := range []string{"tickets", "activity", "locks", "questions", "columns"} {
		_, text := cy.send(http.MethodGet, "/screen/"+screen+"?lock=sql-dev", "")
		lacks(t, text, "UPDATE", "token:bot", "does not count")
	}
	for verb, body := range map[string]string{
		"decide": fields + "&answer=y", "mode": "mode=auto&lock=sql-other", "command": "lock=sql-dev&command=:stop",
	} {
		testkit.Contains(t, cy.post(http.StatusForbidden, verb, body), "only for sql-other")
	}

	s.enrol(b, "bob", "--lock", "sql-dev")
	b.showing(testkit.Must(url.ParseQuery(fields)).Get("ticket"))
	b.press("y")
	want(t, bot.resume(ticket), "ok", "")
	s.wrote(1)
	if !regexp.MustCompile(`"event":"approved".*"approver":"passkey:bob".*"peer_user":"token:bot","token_owner":"Ann"`).
		MatchString(s.AuditText()) {
		t.Errorf("no record has both names:\n%s", s.AuditText())
	}
	lacks(t, s.Read("output"), "a literal")

	// An owner cannot open a column to their token alone, however often they answer.
	s.member("bobs", "--owner", "Bob")
	b.open(b.script("location.origin") + "/columns?lock=sql-dev&tab=masked")
	b.click("[name=key]")
	b.click("[value=allow]")
	b.asks("loosens the policy")
	for range 2 {
		b.press("y")
		b.sees("another passkey must give the same answer")
	}
	want(t, bot.Query(read), "ok", rows)
	s.enrol(b, "dee")
	b.open(b.script("location.origin") + "/questions")
	b.until("document.querySelector('main .diff')")
	b.press("y")
	testkit.Eventually(t, "the column is open", func() bool { return strings.Contains(bot.Query(read).JSON, "hidden-one") })
}

func TestInitWiresAgentsToAGatewayWithNoToken(t *testing.T) {
	t.Parallel()
	ann := team{shop: shop{t: t}}.holding("lsq_secret")
	const address = `"https://lox.example.org:8443/mcp"`
	for range 2 {
		output := ann.Run("init", "--url", "https://lox.example.org:8443/", "claude", "codex", "cursor", "gemini", "vscode")
		if output.Code != 0 {
			t.Fatal(output)
		}
	}
	for file, parts := range map[string][]string{
		".mcp.json":             {`"mcpServers"`, `"type": "http"`, `"url": ` + address, `"Bearer ${LOCKSQL_TOKEN}"`},
		".codex/config.toml":    {"url = " + address, `bearer_token_env_var = "LOCKSQL_TOKEN"`},
		".cursor/mcp.json":      {`"url": ` + address, `"Bearer ${env:LOCKSQL_TOKEN}"`},
		".gemini/settings.json": {`"httpUrl": ` + address, `"Bearer ${LOCKSQL_TOKEN}"`},
		".vscode/mcp.json":      {`"servers"`, `"type": "http"`, `"url": ` + address, `"Bearer ${env:LOCKSQL_TOKEN}"`},
	} {
		testkit.Contains(t, ann.Read(file), parts...)
		lacks(t, ann.Read(file), ann.token, "command")
	}
	for url, reason := range map[string]string{
		"http://lox.example.org": "use https", "https://ann:pw@lox.example.org": "no user", "https://other.example.org": "another entry",
	} {
		testkit.Contains(t, ann.Run("init", "--url", url, "claude").Stderr, reason)
	}
}

func TestTokensTakeTurnsAtTransactions(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.Postgres, "limits.connections = 2").listen()
	busy, other := s.member("busy").dsn(), s.member("other").dsn()
	reader := testkit.Get(pgconn.Connect(t.Context(), s.member("reader", "--tier", "read").dsn()))(t)
	testkit.Contains(t, fmt.Sprint(reader.Exec(t.Context(), read+" FOR UPDATE").Close()), "E_TIER")
	begun := make(chan *pgconn.PgConn, 8)
	begin := func(dsn string) *pgconn.PgConn {
		driver := testkit.Get(pgconn.Connect(t.Context(), dsn))(t)
		go func() {
			if driver.Exec(t.Context(), "BEGIN ISOLATION LEVEL REPEATABLE READ; "+read).Close() == nil {
				begun <- driver
			}
		}()
		return driver
	}
	// One transaction has the only connection that can be kept, and five more of that token wait.
	for range 6 {
		begin(busy)
	}
	first := <-begun
	want(t, s.Query(read), "ok", rows)
	late := begin(other)
	for before, current := 0, first; current != late; before++ {
		if before == 5 {
			t.Fatal("the other token waits for all of the busy one's transactions")
		}
		// A request in between gives the late one time to reach the queue.
		want(t, s.Query(read), "ok", rows)
		testkit.NoError(t, current.Exec(t.Context(), "COMMIT").Close())
		current = <-begun
	}
}

func TestARevocationStopsWhatAClientSentAhead(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.Postgres, `auto.write = "auto"`, `limits.lock_timeout = "2m"`, `limits.statement_timeout = "2m"`).listen()
	ann := s.member("ann")
	want(t, ann.CLI("request", "limits.max_rows=777"), "ok", "")
	driver := testkit.Get(pgconn.Connect(t.Context(), ann.dsn()))(t)
	application := testkit.Get(s.db.Open(servers.Admin))(t)
	defer application.Close()
	blocker := testkit.Get(application.BeginTx(t.Context(), nil))(t)
	testkit.Get(blocker.Exec("SELECT FROM customers FOR UPDATE"))(t)
	// Behind so much unread input, the console cannot see that the connection has closed.
	driver.Frontend().SendQuery(&pgproto3.Query{String: write})
	driver.Frontend().SendQuery(&pgproto3.Query{String: write + strings.Repeat(" ", 100<<10)})
	testkit.NoError(t, driver.Frontend().Flush())
	const waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
	testkit.Eventually(t, "the write waits", func() bool { return s.db.Value(t, waiting) != "0" })
	s.lox("token", "revoke", "ann")
	testkit.Eventually(t, "the write is cancelled", func() bool { return s.db.Value(t, waiting) == "0" })
	testkit.NoError(t, blocker.Commit())
	s.wrote(0)
	s.gateway.Reply(":review")
	s.gateway.Expect("nothing waits for review")
}

// serve runs lox as a service does. What it prints is in the file output.
func (s shop) serve(address string) {
	service := s.Command("lox", "run", "--same-user", "--web", "--listen", address)
	service.Stdout = testkit.Must(os.Create(s.Dir + "/output"))
	testkit.NoError(s.t, service.Start())
	s.t.Cleanup(func() { _, _ = service.Process.Signal(syscall.SIGTERM), service.Wait() })
}

func TestAServiceRetriesALockAndStartsItWhileAnotherAsks(t *testing.T) {
	t.Parallel()
	shop := newShop(t, catalog.SQLite)
	s := shop.listen()
	ann := s.member("ann")
	s.gateway.Stop()
	s.Write(drive.ConfigFile, s.Read(drive.ConfigFile)+"[profiles.new]\n"+drive.Profile(s.db, servers.Reader))
	s.lox("add", "locksql", "asks-first", "--profile", "new")
	testkit.NoError(t, os.Rename(s.db.Path, s.db.Path+".away"))
	s.serve(strings.TrimPrefix(s.url, "http://"))
	testkit.Eventually(t, "the lock failed", func() bool { return strings.Contains(s.Read("output"), "tries again") })
	testkit.NoError(t, os.Rename(s.db.Path+".away", s.db.Path))
	testkit.Eventually(t, "the lock serves", func() bool { return ann.Query(read).Outcome() == "ok" })
}

func TestATokenLeavesATransactionToTheOthers(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.Postgres, `limits.transaction_wait = "10m"`).listen()
	busy, other := s.member("busy").dsn(), s.member("other").dsn()
	begun := make(chan string, 3)
	begin := func(dsn string) {
		driver := testkit.Get(pgconn.Connect(t.Context(), dsn))(t)
		go func() {
			_ = driver.Exec(t.Context(), "BEGIN ISOLATION LEVEL REPEATABLE READ; "+read).Close()
			begun <- dsn
		}()
	}
	begin(busy)
	begin(busy)
	<-begun
	want(t, s.Query(read), "ok", rows)
	if begin(other); <-begun != other {
		t.Error("one token has every connection that can be kept")
	}
}
