package lox

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

var linkPattern = regexp.MustCompile(`https?://[a-z.]+:\d+/\S*`)

func linkOf(lox *drive.Console) string { return linkPattern.FindString(lox.Expect(`Page: \S+\s`)) }

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

// runWeb is run with the page, which a browser has open.
func (s shop) runWeb(flags ...string) (*drive.Console, *browser) {
	s.lox("add", "locksql", "sql-dev", "--profile", "dev")
	lox, b := s.onTerminal(append([]string{"run", "--same-user", "--web"}, flags...)...), newBrowser(s.t)
	b.open(linkOf(lox))
	b.sees("No ticket waits")
	return lox.StartUp("s"), b
}

func (s shop) enrol(b *browser, name string, flags ...string) (link string) {
	link = linkPattern.FindString(s.lox(append([]string{"passkey", "add", name}, flags...)...))
	b.open(link)
	b.sees("will call it " + name)
	b.press("\r")
	b.until("document.querySelector('.who span')?.textContent === %s", name)
	return link
}

func TestThePageDecidesEachKindOfTicket(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.SQLite)
	s.Configure(drive.Profile(s.db, servers.Writer, `tier = "ddl"`))
	lox, b := s.runWeb("--manual")
	s.enrol(b, "laptop")
	decide := func(pending drive.Answer, keys string, shown ...string) drive.Answer {
		t.Helper()
		b.showing(want(t, pending, "pending", "").Ticket, shown...)
		b.press(keys)
		return s.resume(pending.Ticket)
	}

	// A tab that is not in front notifies, with no word of the statement.
	b.script(`document.hasFocus = () => false
		window.Notification = class { static permission = 'granted'; constructor(_, { body }) { window.notified = body } }`)
	const markup = "<img src=x onerror=alert(1)>"
	pending := s.Query(read+" WHERE '\u202e' <> '</pre>'", "--intent", markup)
	b.showing(pending.Ticket, markup, `'\u202e' <> '</pre>'`)
	testkit.Contains(t, b.script("document.title + document.querySelector('.sql .masked').textContent"), "(1) Tickets", "email")
	b.until("notified === 'sql-dev: a read ticket waits'")
	want(t, decide(pending, "y"), "ok", rows)
	lox.Expect("decided elsewhere")
	testkit.Contains(t, s.AuditText(), `"approver":"passkey:laptop","facade":"web"`)

	testkit.Contains(t, want(t, decide(s.Query(write), "Nnot today\r", "'a literal'"), "denied", "").JSON, "not today")
	s.wrote(0)
	pending = s.Query(write)
	b.showing(pending.Ticket)
	b.until("document.querySelector('td:has(del)').textContent === '0 → 1'")
	b.press("t")
	tried := make(chan drive.Answer, 1)
	go func() { tried <- s.resume(pending.Ticket) }()
	b.sees("rolled back", "tried")
	s.wrote(0)
	b.press("y")
	want(t, <-tried, "ok", "")
	s.wrote(1)

	b.press("4")
	b.click("[id^=change-] button")
	b.until("document.querySelector('.ticket td:has(del)')?.textContent === '1 → 0'")
	b.press("y")
	b.sees("is undone")
	s.wrote(0)

	s.Write("script.sql", strings.Repeat("INSERT INTO customers (visits) VALUES (2);", 50)+"DELETE FROM customers WHERE id > 1")
	want(t, decide(s.CLI("apply", "--wait", "0s", "script.sql"), "y", "more with other values, up to statement 50", "DELETE FROM"), "ok", "")
	want(t, decide(s.Query("ALTER TABLE customers ADD COLUMN points integer"), "y", "schema change"), "ok", "")
	want(t, decide(s.Query("SELECT id FROM customers ORDER BY email"), "y", "What the agent gets"), "ok", "[[1]]")

	// An answer from elsewhere counts on the page too.
	pending = s.Query(write)
	b.showing(pending.Ticket)
	s.lox("withdraw", "sql-dev/"+pending.Ticket)
	b.sees("No ticket waits", "denied by")

	// The rest of a word, whose ticket has gone meanwhile, does not answer the next one.
	pending, next := s.Query(write), s.Query(read+" WHERE id > 0")
	b.showing(pending.Ticket)
	b.fill("[name=reason]", "wh")
	b.script("window.clock = Date.now, Date.now = ((now) => () => now)(Date.now())")
	s.lox("withdraw", "sql-dev/"+pending.Ticket)
	b.showing(next.Ticket)
	b.press("y\r")
	b.script("Date.now = clock")
	want(t, decide(next, "n"), "denied", "")

	want(t, decide(s.Query(read), "g", "Other answers"), "ok", rows)
	want(t, s.Query(read), "ok", rows)
	b.press("4")
	b.sees("Intact", "by passkey:laptop")
	b.click("[id^=grant-] button")
	b.sees("1 grant revoked")
	b.press("1")
	pending = s.CLI("grant", "--wait", "0s", "customers")
	b.showing(pending.Ticket, "grant")
	b.press("y")
	want(t, s.CLI("grant", "--wait", "30s", pending.Ticket), "ok", "")

	b.press("5")
	b.click("[value=':unmask'] ~ button")
	b.sees("could then ask for personal data")
	b.press("y")
	b.sees("the agent may ask")
	b.press("1")
	pending = s.Query(read, "--unmask")
	b.showing(pending.Ticket, "unmasked read")
	testkit.Contains(t, b.text(), "hidden-one")
	want(t, decide(pending, "y"), "ok", `[[1,"hidden-one"]]`)
	s.lox("audit", "verify")
}

func TestThePageNeedsNoTerminal(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.Postgres)
	s.db.Exec(t, `CREATE TABLE notes (id integer PRIMARY KEY, phone text, password text, state text);
		INSERT INTO notes SELECT i, 'p' || i, 'w' || i, (ARRAY['open', 'done'])[i % 2 + 1] FROM generate_series(1, 80) i;
		GRANT SELECT ON notes TO PUBLIC`)
	s.lox("add", "locksql", "sql-dev")
	start := func() (stop func()) {
		lox := s.Command("lox", "run", "--same-user", "--web")
		lox.Stdout = testkit.Must(os.Create(s.Dir + "/output"))
		testkit.NoError(t, lox.Start())
		stop = func() { _, _ = lox.Process.Signal(os.Interrupt), lox.Wait() }
		t.Cleanup(stop)
		testkit.Eventually(t, "lox printed the link", func() bool { return linkPattern.MatchString(s.Read("output")) })
		return stop
	}
	stop, b := start(), newBrowser(t)
	b.open(linkPattern.FindString(s.Read("output")))
	b.sees("asks: Apply this policy?")
	b.press("q")
	b.sees("for you to approve once")
	b.press("y")
	b.asks("Password for")
	b.fill("[type=password]", servers.Password+"\r")
	b.asks("may hold personal data")
	b.press("r")

	// Masks apply at once. What loosens is asked, and a no changes nothing.
	b.click("#advice-mask .primary")
	b.sees("2 rules added")
	testkit.Contains(t, s.Read(drive.RulesFile), `"public.notes.phone"`, `"public.notes.password"`)
	b.click("#advice-plain .primary")
	b.asks("plain public.notes.state")
	b.press("n")
	b.until("!document.querySelector('.ask')")
	const steered = "SELECT count(*) FROM notes WHERE state = 'open'"
	want(t, s.CLI("plan", steered+" LIMIT 1"), "ok", "")
	lacks(t, s.Read(drive.RulesFile), "notes.state")
	b.click("#advice-plain .primary")
	b.asks("loosens the policy")
	b.press("y")
	b.sees("Nothing to review")
	b.until("!document.querySelector('.ask')")
	want(t, s.Query(steered), "ok", "[[40]]")

	// A mask that the page added can be taken back; one that the human wrote cannot.
	b.click(".tabs a[href*=masked]")
	b.sees("never reads these values")
	b.press("/PHONE")
	b.until("document.querySelector('.choosing [name=search]').value === 'PHONE'")
	b.click("[name=key]")
	b.click("[value=plain]")
	b.asks("mask public.notes.phone")
	b.press("y")
	b.sees("No column here matches")
	want(t, s.Query("SELECT phone FROM notes WHERE id = 1"), "ok", `[["p1"]]`)
	b.fill("[name=search]", "email")
	b.until("document.querySelector('.choosing [name=search]').value === 'email'") // each key draws the list again
	b.click("[name=every]")
	b.click("[value=plain]")
	b.asks("plain public.customers.email")
	b.press("y")
	b.sees("1 column did not become plain")
	want(t, s.Query(read), "ok", rows)

	// A change of the files is a diff, and a placeholder a question.
	b.open(strings.Split(linkPattern.FindString(s.Read("output")), "#")[0] + "questions")
	s.Write(drive.ConfigFile, s.Read(drive.ConfigFile)+"limits.max_rows = 777\n")
	b.sees("loosen its policy")
	b.press("r")
	b.until("document.querySelector('main .diff ins')?.textContent === '777'")
	b.press("y")
	b.sees("policy applied")
	answer := make(chan drive.Answer, 1)
	go func() { answer <- s.CLI("query", "--wait", "60s", "SELECT id FROM customers WHERE email = '${who}'") }()
	b.sees("Value for ${who}")
	b.fill("main [type=password]", "hidden-one\r")
	b.sees("No question is open")
	b.press("1")
	b.until("document.querySelector('.ticket')")
	b.press("y")
	want(t, <-answer, "ok", "[[1]]")

	b.press("5")
	b.click("[value=manual]")
	b.sees("every statement asks")
	b.click("[value=':stop'] ~ button")
	b.click("[value=':start'] ~ button")
	b.asks("Password for")
	b.fill("[type=password]", servers.Password+"\r")
	b.sees("serving")

	stop()
	b.sees("Waiting for lox")
	start()
	b.sees("asks: Password for")
	lacks(t, s.AuditText()+s.Read("output"), servers.Password)
}

func TestTheDemoOpensOnATicket(t *testing.T) {
	t.Parallel()
	demo, b := drive.Start(t, drive.NewProject(t, "").Command("locksql", "demo", "--web"), 100), newBrowser(t)
	b.open(linkOf(demo))
	b.sees("refund order 7")
	b.until("document.title.startsWith('(3)')")
	b.press("y")
	b.sees("approved by", "What the agent gets")
	b.press("3")
	b.sees("reply_email")
	if demo.Stop() != 0 {
		t.Error(demo.Text())
	}
	b.sees("Waiting for lox")
}
