package drivers

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
)

const accounts = `CREATE TABLE accounts (id int PRIMARY KEY, cents int, owner varchar(20), note varchar(20));
INSERT INTO accounts VALUES (1, 10, 'Ada', 'x'), (2, 20, 'Bo', 'y')`

var accountRules = drive.Rules("mask", "*.accounts.owner") + drive.Rules("plain", "*.accounts.id", "*.accounts.cents")

// client is one connection of a driver.
type client struct {
	*sql.Conn
	t    *testing.T
	pool *sql.DB
}

func (f *fixture) open(t *testing.T) *sql.DB {
	driver, source := "pgx", "postgres://"+f.address
	if f.db.Engine.Dialect() == syntax.MySQL {
		driver, source = "mysql", regexp.MustCompile(`@(.*)/`).ReplaceAllString(f.address, "@tcp($1)/")
	}
	pool := testkit.Get(sql.Open(driver, source))(t)
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

func (f *fixture) connect(t *testing.T) *client {
	c := &client{t: t, pool: f.open(t)}
	c.Conn = testkit.Get(c.pool.Conn(t.Context()))(t)
	t.Cleanup(c.leave)
	return c
}

func (c *client) leave() { _, _ = c.Close(), c.pool.Close() }

func (c *client) do(statements ...string) {
	c.t.Helper()
	for _, statement := range statements {
		if _, err := c.ExecContext(c.t.Context(), statement); err != nil {
			c.t.Fatalf("%s: %v", statement, err)
		}
	}
}

func (c *client) fails(statement, with string) {
	c.t.Helper()
	_, err := c.ExecContext(c.t.Context(), statement)
	testkit.Contains(c.t, fmt.Sprint(err), with)
}

func (c *client) reads(query, want string) {
	c.t.Helper()
	var got string
	if err := c.QueryRowContext(c.t.Context(), query).Scan(&got); err != nil || got != want {
		c.t.Errorf("%s: got %q and %v, want %q", query, got, err, want)
	}
}

const (
	balance = "SELECT cents FROM accounts WHERE id = 1"
	deposit = "UPDATE accounts SET cents = cents + 1 WHERE id = 1"
)

func TestTransactions(t *testing.T) {
	inprocess.Home(t)
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		f := start(t, server.Create(t, accounts), "tier = 'write'\nlimits.transaction_wait = '1s'", accountRules)
		for name, test := range map[string]func(*testing.T, *fixture){
			"each write asks": testEachWriteAsks, "one question at the commit": testOneQuestion, "lost": testLostTransactions,
			"snapshots": testSnapshots, "locking reads": testLockingReads,
		} {
			t.Run(name, func(t *testing.T) {
				f.db.Exec(t, "UPDATE accounts SET cents = id * 10")
				test(t, f)
			})
		}
	})
}

func TestABusyClientCannotKeepItsLocks(t *testing.T) {
	inprocess.Home(t)
	const limits = "tier = 'write'\nlimits.transaction_wait = '1s'\nlimits.statement_timeout = '2s'\nlimits.long_timeout = '2s'"
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		f := start(t, server.Create(t, accounts), limits, accountRules)
		before, c := f.db.Value(t, balance), f.connect(t)
		f.human.will(yes)
		c.do("BEGIN", deposit)
		var err error
		testkit.Eventually(t, "the transaction to be ended", func() bool {
			_, err = c.ExecContext(t.Context(), balance)
			return err != nil
		})
		testkit.Contains(t, err.Error(), "the transaction was rolled back")
		f.db.Exec(t, "UPDATE accounts SET note = 'x' WHERE id = 1")
		f.holds(t, before)
	})
}

func (f *fixture) holds(t *testing.T, cents string) {
	t.Helper()
	if got := f.db.Value(t, balance); got != cents {
		t.Errorf("the database holds %s, want %s", got, cents)
	}
}

func testEachWriteAsks(t *testing.T, f *fixture) {
	c := f.connect(t)
	f.human.will(yes, yes, yes)
	c.do("BEGIN", "SAVEPOINT early", deposit, "ROLLBACK TO early", deposit, "SAVEPOINT late", deposit)
	c.reads(balance, "12")
	c.reads("SELECT owner FROM accounts WHERE id = 1", "<redacted>")
	f.connect(t).reads(balance, "10")
	c.do("ROLLBACK TO late", "COMMIT")
	f.holds(t, "11")
	if asked := strings.Count(f.human.saw(), "UPDATE"); asked != 3 {
		t.Errorf("%d writes were asked", asked)
	}
}

func testOneQuestion(t *testing.T, f *fixture) {
	const second, probe = "UPDATE accounts SET cents = 0 WHERE id = 2", "UPDATE accounts SET cents = 5 WHERE note LIKE 'y%'"
	all, c := ticket.Decision{Approved: true, Choice: ticket.ChoiceAll}, f.connect(t)
	f.human.will(all, no)
	c.do("BEGIN", deposit, second, deposit)
	c.fails("COMMIT", "denied")
	f.holds(t, "10")

	f.human.will(all, yes, yes)
	c.do("BEGIN", deposit, "SAVEPOINT a", "DELETE FROM accounts WHERE id = 1", "ROLLBACK TO a", probe, second, "COMMIT")
	f.holds(t, "11")
	want := strings.Join([]string{deposit, probe, deposit + ";\n" + probe + ";\n" + second}, " | ")
	if got := strings.TrimRight(f.human.saw(), ";\n"); got != want {
		t.Errorf("the human was asked:\n%s", got)
	}
	// The answer ended with its transaction.
	f.human.will(no)
	c.do("BEGIN")
	c.fails(deposit, "denied")
}

func testLostTransactions(t *testing.T, f *fixture) {
	for name, lose := range map[string]func(*client){
		"denied":        func(c *client) { f.human.will(no); c.fails(deposit, "denied") },
		"unanswered":    func(c *client) { f.human.will(away); c.fails(deposit, "") },
		"idle client":   func(*client) {},
		"client leaves": (*client).leave,
	} {
		t.Log(name)
		c := f.connect(t)
		f.human.will(yes)
		c.do("BEGIN", deposit)
		lose(c)
		// This waits for the row's lock.
		ctx, cancel := context.WithTimeout(t.Context(), testkit.Timeout)
		testkit.Eventually(t, "the lock to be freed", func() bool {
			_, err := f.db.DB.ExecContext(ctx, "UPDATE accounts SET note = 'x' WHERE id = 1")
			return err == nil
		})
		cancel()
		if name == "idle client" {
			c.fails("COMMIT", "limits.transaction_wait")
		} else if name != "client leaves" {
			c.fails(deposit, "aborted")
			c.do("ROLLBACK")
		}
		f.holds(t, "10")
	}
}

func testLockingReads(t *testing.T, f *fixture) {
	if f.db.Engine == catalog.SQLite {
		return // it has none
	}
	const lock = balance + " FOR UPDATE"
	isFree := func() bool {
		_, err := f.db.DB.ExecContext(t.Context(), lock+" NOWAIT")
		return err == nil
	}
	c := f.connect(t)
	f.human.will(no, yes)
	c.fails(lock, "denied")
	c.fails("SELECT id FROM accounts WHERE owner LIKE 'A%' FOR UPDATE", "cannot lock")
	c.fails(lock+" UNION SELECT owner FROM accounts", "E_FORBIDDEN")
	c.do("BEGIN")
	c.reads("SELECT owner FROM accounts WHERE id = 1 FOR UPDATE", "<redacted>")
	wasFree := isFree()
	c.do("COMMIT")
	if wasFree || !isFree() {
		t.Error("the row was not locked for just the transaction")
	}
	testkit.Contains(t, f.human.saw(), lock)
}

func testSnapshots(t *testing.T, f *fixture) {
	if f.db.Engine == catalog.SQLite {
		return // its reader would keep the writer out
	}
	for level, second := range map[sql.IsolationLevel]string{sql.LevelRepeatableRead: "10", sql.LevelReadCommitted: "11"} {
		f.db.Exec(t, "UPDATE accounts SET cents = 10")
		c := f.connect(t)
		tx := testkit.Get(c.BeginTx(t.Context(), &sql.TxOptions{Isolation: level}))(t)
		var before, after string
		testkit.NoError(t, tx.QueryRow(balance).Scan(&before))
		f.db.Exec(t, deposit)
		testkit.NoError(t, tx.QueryRow(balance).Scan(&after))
		testkit.NoError(t, tx.Commit())
		if before != "10" || after != second {
			t.Errorf("%s: read %s and then %s", level, before, after)
		}
	}
	if f.db.Engine == catalog.Postgres {
		return
	}
	// With autocommit off, more clients than the pool has connections read and never commit.
	var clients []*client
	for range 4 {
		clients = append(clients, f.connect(t))
		clients[len(clients)-1].do("SET autocommit = 0", balance)
	}
	f.db.Exec(t, deposit)
	for _, c := range clients {
		var cents string
		if err := c.QueryRowContext(t.Context(), balance).Scan(&cents); cents != "11" {
			testkit.Contains(t, fmt.Sprint(err), "snapshot")
			c.reads(balance, "12")
		}
	}
}

func TestWhatPostgresWouldNotLoseIsAnError(t *testing.T) {
	inprocess.Home(t)
	db := servers.Get(t, catalog.Postgres).Create(t, accounts, `CREATE TABLE logs (id int) PARTITION BY RANGE (id);
		CREATE TABLE logs_all PARTITION OF logs DEFAULT; INSERT INTO logs VALUES (1)`)
	f := start(t, db, unguarded, "")
	c := f.connect(t)
	c.fails(deposit+"; DISCARD ALL", "25001")
	f.holds(t, "10")
	for table, change := range map[string]string{"accounts": "TRUNCATE accounts", "logs": "TRUNCATE logs_all"} {
		c.do("BEGIN ISOLATION LEVEL REPEATABLE READ", "LOCK "+table+" IN ACCESS SHARE MODE", "SELECT id FROM "+table)
		db.Exec(t, change)
		c.fails("SELECT id FROM "+table, "40001")
		c.do("ROLLBACK")
		c.reads("SELECT count(*) FROM "+table, "0")
	}
}

func TestAnInsertIDIsTrueOrAnError(t *testing.T) {
	inprocess.Home(t)
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, "CREATE TABLE fresh (id int AUTO_INCREMENT PRIMARY KEY, n int)",
			"CREATE TABLE hidden (id int AUTO_INCREMENT PRIMARY KEY, n int)", "CREATE TABLE keyless (id int, n int)")
		f := start(t, db, "tier = 'write'\nauto = { write = 'auto' }", drive.Rules("mask", "*.hidden.id", "*.keyless.id"))
		c := f.connect(t)
		for table, want := range map[string]int64{"fresh": 1, "keyless": 0} {
			result := testkit.Get(c.ExecContext(t.Context(), "INSERT INTO "+table+" (n) VALUES (1)"))(t)
			if got := testkit.Must(result.LastInsertId()); got != want {
				t.Errorf("the insert id of %s is %d", table, got)
			}
		}
		c.fails("INSERT INTO hidden (n) VALUES (1)", "insert id")
		c.reads("SELECT count(*) FROM hidden", "0")
	}, catalog.MySQL, catalog.MariaDB)
}

func TestSettingsStayWithTheirClient(t *testing.T) {
	inprocess.Home(t)
	const events = "CREATE TABLE events (id int PRIMARY KEY, at %s); INSERT INTO events VALUES (1, '2026-01-15 12:00:00')"
	const hour = "SELECT extract(hour FROM at) FROM events"
	check := func(t *testing.T, db *servers.Database, setZone string) {
		f := start(t, db, unguarded+"limits.connections = 2", "")
		usual, moved, plain := db.Value(t, hour), f.connect(t), f.connect(t)
		moved.do(setZone, "UPDATE events SET at = '2026-01-15 03:00:00'")
		moved.reads(hour, "3")
		stored := db.Value(t, hour)
		if stored == "3" || stored == usual {
			t.Fatalf("the write ignored the time zone: the hour is %s", stored)
		}
		for range 3 {
			moved.do("BEGIN", "UPDATE events SET id = 1", hour, "COMMIT", hour)
			plain.reads(hour, stored)
		}
	}
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		if server.Engine != catalog.Postgres {
			check(t, server.Create(t, fmt.Sprintf(events, "timestamp")), "SET time_zone = '+11:00'")
			return
		}
		db := server.Create(t, fmt.Sprintf(events, "timestamptz"))
		check(t, db, "SET TIME ZONE 11")
		db.Exec(t, "UPDATE events SET at = '2026-01-15 12:00:00'")
		pooled := *db
		pooled.Server = db.PgBouncer(t)
		check(t, &pooled, "SET TIME ZONE 11")
	}, catalog.Postgres, catalog.MySQL, catalog.MariaDB)
}
