package lox

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

const shiftTab = "\x1b[Z"

// hubFiles is every byte that the project's hub has stored.
func (s shop) hubFiles() (text string) {
	for _, path := range testkit.Must(filepath.Glob(s.Home + "/state/locksql/lox/*/hub.db*")) {
		text += string(testkit.Must(os.ReadFile(path)))
	}
	return text
}

func TestThreeEnginesThroughOneMCPServer(t *testing.T) {
	t.Parallel()
	s, config, shops := shop{Project: drive.NewProject(t, ""), t: t}, "", map[string]shop{}
	for _, engine := range []catalog.Engine{catalog.Postgres, catalog.MariaDB, catalog.SQLite} {
		db := servers.Get(t, engine).Create(t, tables)
		shops[string(engine)] = shop{db: db, t: t}
		config += fmt.Sprintf("[profiles.%s]\n%s", engine, drive.Profile(db, servers.Writer, `tier = "write"`))
		s.Write(".locksql/pii/"+string(engine)+".toml", rules)
	}
	s.Write(drive.ConfigFile, config)
	for name := range shops {
		s.lox("add", "locksql", "sql-"+name, "--profile", name)
	}
	lox := s.onTerminal("run", "--same-user").StartUp("s").StartUp("s").StartUp("s")
	agent := s.MCP()
	for name, served := range shops {
		want(t, agent.Call("query", map[string]any{"profile": name, "sql": read}), "ok", rows)
		testkit.Contains(t, s.Run("status", "--instance", "sql-"+name).Stdout, name+": "+name)
		pending := want(t,
			agent.Call("query", map[string]any{"profile": name, "sql": write, "wait_seconds": 0}), "pending", "")
		testkit.Contains(t, lox.Decide("y"), "sql-"+name+" ", write, "0 → 1", "rows changed: at most")
		served.wrote(0)
		want(t, agent.Call("run", map[string]any{"profile": name, "ticket": pending.Ticket}), "ok", "")
		served.wrote(1)
	}
	want(t, s.MCP("--instance", "sql-sqlite").Call("query", map[string]any{"sql": read}), "ok", rows)
	want(t, s.CLI("tables", "--instance", "sql-sqlite", "--profile", "postgres"), "usage", "")
	testkit.Contains(t, s.CLI("tables", "--instance", "nope").JSON, "sql-mariadb, sql-postgres, sql-sqlite")
	lox.Type(":review")
	lox.Expect("name the lock: :review sql-mariadb")

	stored := s.hubFiles()
	testkit.Contains(t, stored, "UPDATE customers SET visits")
	for _, private := range []string{"a literal", "hidden-one", servers.Password} {
		if strings.Contains(stored, private) {
			t.Errorf("the hub stores %q", private)
		}
	}
	testkit.Contains(t, s.lox("audit", "verify"), "signed decisions: 3; records that match one: 3;")
	lox.Press("\x03")
	code := lox.Wait()
	if code != 0 || strings.Count(s.AuditText(), `"event":"logout"`) != 3 {
		t.Errorf("lox ended with %d, and the log:\n%s", code, s.AuditText())
	}
	want(t, agent.Call("list_tables", map[string]any{"profile": "sqlite"}), "no_console", "")
}

func TestModesGrantsAndChoices(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.SQLite)
	s.Env = append(s.Env, "LEA_AGENT_TOKEN=one")
	lox := s.run("--manual")

	pending := want(t, s.Query(read), "pending", "")
	lox.Decide("n use the view")
	testkit.Contains(t, want(t, s.resume(pending.Ticket), "denied", "").JSON, "use the view")

	want(t, s.Query(read), "pending", "")
	lox.Decide("g")
	lox.Expect("grant .* on main.customers")
	covered := want(t, s.Query(read), "ok", rows)
	if covered.Grant == "" {
		t.Errorf("no grant covered %s", covered)
	}
	lox.Type(":revoke")
	lox.Expect("1 grant revoked")

	lox.Press(shiftTab)
	lox.Expect("auto mode")
	want(t, s.CLI("query", read), "ok", rows)
	pending = want(t, s.CLI("grant", "--wait", "0s", "--statements", "2", "customers"), "pending", "")
	testkit.Contains(t, lox.Decide("y"), "grant on sql-dev", "2 statements")
	want(t, s.CLI("grant", pending.Ticket), "ok", "")
	lox.Press(shiftTab)
	lox.Expect("manual mode")
	for _, outcome := range []string{"ok", "ok", "pending"} {
		pending = want(t, s.Query(read), outcome, "")
	}

	diagnosis, _ := s.Command("lox", "doctor").Output() // the same user is a failure
	testkit.Contains(t, string(diagnosis), "sql-dev serves dev", "with 1 pending ticket")
	testkit.Contains(t, s.lox("tickets"), "sql-dev/"+pending.Ticket, "SELECT id, email FROM customers LIMIT ***")
	s.lox("withdraw", "sql-dev/"+pending.Ticket)
	testkit.Contains(t, want(t, s.resume(pending.Ticket), "denied", "").JSON, "withdrawn by")
	lox.Expect("withdrawn or expired")
	s.lox("hub", "key") // a hub that never ran has nothing to verify
	testkit.Contains(t, s.lox("audit", "verify"), "problems: 0")
}

func TestAValueIsTypedAgainUnderANewTicket(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.SQLite)
	lox := s.run()
	first := want(t, s.Query("SELECT id FROM customers WHERE email = '${who}'"), "pending", "")
	lox.Answer(`\$\{who\}.*:`, "hidden-two")
	lox.Decide("r")
	lox.Answer(`\$\{who\}.*:`, "hidden-one")
	lox.Decide("y")
	want(t, s.resume(first.Ticket), "ok", "[[1]]")
	lox.Stop()
	testkit.Contains(t, s.lox("audit", "verify"), "problems: 0")
}

func TestAReconnectionCarriesItsPasswordSealed(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.Postgres, `limits.idle_timeout = "2s"`)
	lox := s.run()
	lox.Expect("connection is closed")
	answer := make(chan drive.Output, 1)
	go func() { answer <- s.Run("query", read) }()
	testkit.Contains(t, lox.Decide("y"), "connect to")
	lox.Answer(drive.PasswordPrompt, servers.Password)
	testkit.Contains(t, (<-answer).Stdout, "<redacted>")
	stored := s.hubFiles()
	testkit.Contains(t, stored, `"secret_to":`, `"secret":{"alg":`)
	if strings.Contains(stored+s.AuditText()+lox.Raw(), servers.Password) {
		t.Error("the password was stored or shown")
	}
}

func TestOtherTerminals(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.SQLite)
	s.lox("add", "locksql")
	lox := s.onTerminal("run", "--same-user")
	lox.Expect(drive.PolicyPrompt)
	attached := s.onTerminal("attach", "dev").StartUp("s")
	attached.Type(":unmask")
	attached.Expect("Allow unmasked output")
	attached.Press("\x10\x11")
	if code := attached.Wait(); code != 0 {
		t.Errorf("detaching ended with %d", code)
	}
	lox.Answer("Allow unmasked output", "n")

	pending := want(t, s.Query(write), "pending", "")
	lox.Expect(drive.TicketPrompt)
	approve := s.onTerminal("approve", "--once")
	testkit.Contains(t, approve.Decide("y"), write, "0 → 1")
	code := approve.Wait()
	if code != 0 {
		t.Errorf("approve ended with %d", code)
	}
	lox.Expect("decided elsewhere")
	want(t, s.resume(pending.Ticket), "ok", "")
	s.wrote(1)

	second := s.onTerminal("run", "--same-user")
	second.Expect("already running")
	if second.Wait() != 1 {
		t.Error("a second lox run did not fail")
	}
}

func TestAConsoleIsRestartedOnlyIfItDied(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.SQLite)
	lox := s.run()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		pending := want(t, s.Query(write), "pending", "")
		lox.Expect(drive.TicketPrompt)
		testkit.NoError(t, syscall.Kill(childOf(lox), signal))
		lox.Expect("starts again")
		lox.StartUp("s")
		testkit.Contains(t, s.lox("tickets"), "no ticket is pending")
		want(t, s.resume(pending.Ticket), "no_such_plan", "")
	}
	s.Run("logout")
	lox.Expect("stopped; :start sql-dev")
	want(t, s.CLI("tables"), "no_console", "")
	lox.Type(":start")
	lox.StartUp("s")

	pending := want(t, s.Query(write), "pending", "")
	lox.Decide("y")
	testkit.NoError(t, lox.Command.Process.Kill())
	testkit.Eventually(t, "the console ended with lox", func() bool { return s.CLI("tables").Outcome() == "no_console" })
	s.run()
	want(t, s.resume(pending.Ticket), "no_such_plan", "")
	s.wrote(0)
}

func TestWhatLoxRefuses(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.SQLite, "production = true")
	refuses := func(code int, says string, args ...string) {
		t.Helper()
		command := s.Command("lox", args...)
		output, _ := command.CombinedOutput()
		if command.ProcessState.ExitCode() != code || !strings.Contains(string(output), says) {
			t.Errorf("lox %q ended with %d: %s", args, command.ProcessState.ExitCode(), output)
		}
	}
	s.onTerminal("run", "--same-user").Expect("this project has no lock")
	s.lox("add", "locksql", "one")
	refuses(2, "only type", "add", "lockhttp", "two")
	refuses(2, "lowercase", "add", "locksql", "../two")
	refuses(2, "reserved", "add", "locksql", "hub")
	refuses(2, "dev", "add", "locksql", "two", "--profile", "nope")
	refuses(1, "same profile", "add", "locksql", "two")
	refuses(1, "the project has one", "remove", "two")
	refuses(2, "terminal", "run", "--same-user")
	refuses(1, "no hub", "tickets")
	refuses(2, "LOCK/TICKET", "withdraw", "one")
	refuses(2, "--tls-cert", "hub", "--listen", "0.0.0.0:0")
	refuses(2, "unknown command", "rnu")

	for says, flags := range map[string][]string{
		"--same-user": nil, "(?s)production profile.*no console could start": {"--same-user"},
	} {
		lox := s.onTerminal(append([]string{"run"}, flags...)...)
		lox.Expect(says)
		if lox.Wait() == 0 {
			t.Errorf("lox run %q succeeded", flags)
		}
	}
	s.lox("remove", "one", "--purge")
	if _, err := os.Stat(s.Home + "/state/locksql/hub/one.key"); err == nil ||
		strings.Contains(s.Read(".lockfamily/locks.toml"), "one") {
		t.Error("the lock or its key is still there")
	}
}

func TestAnAnswerThatCouldNotBeStoredIsAskedAgain(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.SQLite)
	lox := s.run()
	pending := want(t, s.Query(write), "pending", "")
	store := testkit.Must(sql.Open(
		"sqlite", testkit.Must(filepath.Glob(s.Home + "/state/locksql/lox/*/hub.db"))[0]+"?_pragma=busy_timeout(5000)"))
	defer store.Close()
	testkit.Must(store.Exec(`CREATE TRIGGER full BEFORE INSERT ON tickets WHEN new.state <> 'pending'
		BEGIN SELECT raise(ABORT, 'the disk is full'); END`))
	lox.Decide("y")
	lox.Expect("did not count.*the disk is full")
	testkit.Must(store.Exec("DROP TRIGGER full"))
	testkit.Contains(t, lox.Decide("y"), write)
	want(t, s.resume(pending.Ticket), "ok", "")
	s.wrote(1)
}

func TestLoxListensAgainWhenItsSocketsAreRemoved(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.SQLite)
	s.run()
	dsn := strings.TrimSpace(s.Run("dsn").Stdout)
	testkit.NoError(t, os.RemoveAll(s.Home+"/locksql"))
	testkit.Eventually(t, "a driver connects", func() bool {
		conn, err := pgconn.Connect(t.Context(), dsn)
		return err == nil && conn.Close(t.Context()) == nil
	})
	testkit.Eventually(t, "the console answers", func() bool { return s.Query(read).Outcome() == "ok" })
	testkit.Eventually(t, "the hub answers", func() bool { return s.Command("lox", "tickets").Run() == nil })
	testkit.Eventually(t, "lox can be attached to", func() bool {
		return len(testkit.Must(filepath.Glob(s.Home+"/locksql/*.hub-attach"))) == 1
	})
	s.onTerminal("attach", "sql-dev").Expect("attached to sql-dev")
}
