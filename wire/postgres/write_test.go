package postgres

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestWrites(t *testing.T) {
	db := create(t, shop)
	c := connect(t, db.Target(servers.Writer))
	statement := c.hashed(c.statement("UPDATE customers SET name = name || '!' RETURNING id", "customers"))
	wantNames := func(want string) {
		t.Helper()
		same(t, "names", db.Value(t, "SELECT string_agg(name, ' ' ORDER BY id) FROM customers"), want)
	}

	bounded := statement
	bounded.RowBound = 2
	_, err := c.Exec(t.Context(), bounded, &sink{})
	exceeded, _ := errors.AsType[*wire.BoundError](err)
	same(t, "bound", exceeded, &wire.BoundError{Changed: 3})
	broken := errors.New("broken")
	_, err = c.Exec(t.Context(), statement, &sink{limit: 1, err: broken})
	wantError(t, err, broken)
	_, err = c.Exec(t.Context(), c.statement("UPDATE customers SET name = 'x', id = 9", "customers"), &sink{})
	wantState(t, err, "23505")
	slow := c.statement("UPDATE customers SET name = pg_sleep(600)::text", "customers")
	slow.Timeout = 50 * time.Millisecond
	_, err = c.Exec(t.Context(), slow, &sink{})
	wantError(t, err, wire.ErrTimeout)
	readOnly := db.Target(servers.Writer)
	readOnly.ReadOnly = true
	_, err = connect(t, readOnly).Exec(t.Context(), statement, &sink{})
	wantState(t, err, "25006")
	wantNames("Ada Bo Cy")

	got := sink{limit: 1, err: wire.ErrEnough}
	changed, err := c.Exec(t.Context(), statement, &got)
	testkit.NoError(t, err)
	same(t, "changed and returned", []int{int(changed.Affected), len(got.rows)}, []int{3, 1})
	wantNames("Ada! Bo! Cy!")
}

func TestASessionThatEndsInTheCommitLeavesTheOutcomeUnknown(t *testing.T) {
	// A held cursor is run by the commit itself.
	db := create(t, shop, `CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		EXECUTE 'DECLARE last CURSOR WITH HOLD FOR SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(5)'; RETURN NULL; END $$;
		CREATE TRIGGER die AFTER DELETE ON customers EXECUTE FUNCTION die()`)
	c := connect(t, db.Target(servers.Admin))
	_, err := c.Exec(t.Context(), c.statement("DELETE FROM customers", "customers"), &sink{})
	wantError(t, err, wire.ErrOutcomeUnknown)

	c = connect(t, db.Target(servers.Admin))
	_, err = c.Exec(t.Context(), c.statement("UPDATE customers SET name = pg_terminate_backend(pg_backend_pid())::text", "customers"), &sink{})
	wantError(t, err, wire.ErrConnectionLost)
	same(t, "rows", db.Value(t, "SELECT count(*) FROM customers WHERE name <> 'true'"), "3")
}

func TestDDLInAndOutOfTransactions(t *testing.T) {
	db := create(t, shop)
	c := connect(t, db.Target(servers.Admin))
	for _, sql := range []string{"ALTER TABLE customers ADD x int", "CREATE TABLE made (x int)", "CREATE INDEX CONCURRENTLY by_x ON customers (x)", "VACUUM customers"} {
		_, err := c.Exec(t.Context(), c.hashed(c.statement(sql, "customers")), &sink{})
		testkit.NoError(t, err)
		c.reload()
	}
	same(t, "made", db.Value(t, "SELECT count(*) FROM pg_class WHERE relname IN ('made', 'by_x') AND relnamespace = 'public'::regnamespace"), "2")
	same(t, "the session's timeout", c.rows("SELECT reset_val FROM pg_settings WHERE name = 'statement_timeout'"), [][]string{{"0"}})
}

const wired = `
CREATE FUNCTION noop() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE FUNCTION ticket() RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION fine(int) RETURNS bool LANGUAGE sql IMMUTABLE AS 'SELECT true';
CREATE DOMAIN amount AS int CHECK (fine(VALUE));
CREATE TYPE mood AS ENUM ('ok');
CREATE TYPE pair AS (a mood);
CREATE TABLE orders (id int PRIMARY KEY, customer int REFERENCES customers ON DELETE CASCADE, total amount, number int DEFAULT ticket(), extra pair);
CREATE TABLE lines (parent int REFERENCES orders ON DELETE SET NULL);
CREATE TABLE notes (customer int REFERENCES customers);
CREATE TRIGGER on_delete AFTER DELETE ON orders FOR EACH ROW EXECUTE FUNCTION noop();
CREATE TRIGGER on_update AFTER UPDATE ON customers FOR EACH ROW EXECUTE FUNCTION noop();
CREATE RULE log AS ON UPDATE TO lines DO ALSO NOTIFY lines`

func TestVolatileFunctionsAreNamed(t *testing.T) {
	c := connect(t, create(t, shop, wired).Target(servers.Admin))
	for sql, want := range map[string][]string{
		"SELECT * FROM orders":              nil,
		"INSERT INTO orders DEFAULT VALUES": {"volatile function public.ticket()"},
	} {
		definitions, err := c.Definitions(t.Context(), c.statement(sql, "orders"))
		testkit.NoError(t, err)
		same(t, sql, definitions.Effects, want)
	}
}

func TestWhatCascadeDropsIsNamed(t *testing.T) {
	c := connect(t, create(t, shop, wired, `CREATE SCHEMA old; CREATE TABLE old.bills (id serial PRIMARY KEY, m mood);
		CREATE TABLE old.parts (k mood) PARTITION BY LIST (k); CREATE TABLE part PARTITION OF old.parts DEFAULT;
		CREATE TABLE paid (bill int REFERENCES old.bills, n int, twice int GENERATED ALWAYS AS (n * 2) STORED);
		CREATE VIEW ids AS SELECT id FROM old.bills; CREATE MATERIALIZED VIEW moods AS SELECT m FROM old.bills;
		CREATE TABLE heir () INHERITS (notes)`).Target(servers.Admin))
	const paidKey = "constraint paid_bill_fkey on table public.paid"
	for _, test := range []struct {
		sql, table string
		want       []string
	}{
		{"DROP TABLE notes CASCADE", "notes", []string{"table public.heir"}},
		{"DROP TABLE IF EXISTS old.bills, nothing CASCADE", "bills", []string{"materialized view public.moods", paidKey, "view public.ids"}},
		{"DROP SCHEMA old CASCADE", "", []string{
			"materialized view public.moods", "table old.bills", "table old.parts", "table public.part", paidKey, "view public.ids"}},
		{"DROP TYPE mood CASCADE", "", []string{
			"column m of table old.bills", "materialized view public.moods", "table old.parts", "table public.part",
			"column a of composite type public.pair"}},
		{"DROP DOMAIN public.amount CASCADE", "", []string{"column total of table public.orders"}},
		{"DROP FUNCTION noop(), fine(int) CASCADE", "", []string{"trigger on_delete on table public.orders", "trigger on_update on table public.customers", "constraint amount_check"}},
		{"ALTER TABLE old.bills DROP COLUMN m CASCADE", "bills", []string{"materialized view public.moods"}},
		{"ALTER TABLE paid DROP n CASCADE", "paid", []string{"column twice of table public.paid"}},
		{"ALTER TABLE old.bills DROP CONSTRAINT bills_pkey CASCADE", "bills", []string{paidKey}},
		{"DROP TABLE old.bills", "bills", nil},
	} {
		definitions, err := c.Definitions(t.Context(), c.statement(test.sql, strings.Fields(test.table)...))
		testkit.NoError(t, err)
		same(t, test.sql, slices.Sorted(slices.Values(definitions.Dropped)), slices.Sorted(slices.Values(test.want)))
	}
}

func TestTheHashReachesWhatAWriteWouldRun(t *testing.T) {
	db := create(t, shop, wired)
	c := connect(t, db.Target(servers.Admin))
	const deletion, drop = "DELETE FROM customers", "DROP TABLE customers CASCADE"
	for _, test := range [][2]string{
		{deletion, "CREATE OR REPLACE FUNCTION noop() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END'"},
		{deletion, "CREATE OR REPLACE FUNCTION ticket() RETURNS int LANGUAGE sql AS 'SELECT 2'"},
		{deletion, "CREATE OR REPLACE FUNCTION fine(int) RETURNS bool LANGUAGE sql IMMUTABLE AS 'SELECT 1 = 1'"},
		{deletion, "CREATE TRIGGER later AFTER UPDATE ON lines EXECUTE FUNCTION noop()"},
		{deletion, "ALTER TABLE orders DISABLE TRIGGER on_delete"},
		{deletion, "CREATE TABLE later (customer int REFERENCES customers ON DELETE CASCADE)"},
		{deletion, "ALTER TYPE mood ADD VALUE 'bad'"},
		{deletion, "GRANT DELETE ON customers TO PUBLIC"},
		{drop, "CREATE VIEW over AS SELECT * FROM names"},
		{drop, "CREATE TABLE holder (row customers)"},
		{drop, "CREATE FUNCTION watch() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END'; CREATE EVENT TRIGGER watch ON sql_drop EXECUTE FUNCTION watch()"},
	} {
		c.reload()
		statement := c.statement(test[0], "customers", "orders", "lines")
		statement.Cascade = true
		statement = c.hashed(statement)
		db.Exec(t, test[1])
		if _, err := c.Exec(t.Context(), statement, &sink{}); !errors.Is(err, wire.ErrStale) {
			t.Fatalf("after %s: got %v", test[1], err)
		}
	}
	same(t, "rows", db.Value(t, "SELECT count(*) FROM customers"), "3")
}

func TestAFunctionReplacedDuringAWriteRollsItBack(t *testing.T) {
	db := create(t, shop, wired)
	c := connect(t, db.Target(servers.Admin))
	statement := c.hashed(c.statement("UPDATE customers SET name = pg_advisory_xact_lock(1)::text", "customers"))
	db.Query(t, "SELECT pg_advisory_lock(1)")
	done := make(chan error, 1)
	go func() {
		_, err := c.Exec(t.Context(), statement, &sink{})
		done <- err
	}()
	awaitValue(t, db, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'", "1")
	db.Exec(t, "CREATE OR REPLACE FUNCTION noop() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END'", "SELECT pg_advisory_unlock(1)")
	wantError(t, <-done, wire.ErrStale)
	same(t, "name", db.Value(t, "SELECT name FROM customers WHERE id = 1"), "Ada")
}

func TestDefinitionsHaveADepthLimit(t *testing.T) {
	db := create(t, "CREATE TABLE v0 (x int)")
	for i := 1; i <= maxLevels+1; i++ {
		db.Exec(t, fmt.Sprintf("CREATE VIEW v%d AS SELECT x FROM v%d", i, i-1))
	}
	c := connect(t, db.Target(servers.Reader))
	c.hashed(c.statement("SELECT x FROM v8", "v8"))
	_, err := c.Definitions(t.Context(), c.statement("SELECT x FROM v9", "v9"))
	wantError(t, err, wire.ErrTooDeep)
}

func TestQuotedIdentifiersMakeNothingStale(t *testing.T) {
	db := create(t, shop)
	db.Exec(t, "ALTER DATABASE "+db.Name+" SET quote_all_identifiers = on")
	c := connect(t, db.Target(servers.Writer))
	_, err := c.Exec(t.Context(), c.statement("DELETE FROM customers WHERE id = 1", "customers"), nil)
	testkit.NoError(t, err)
	changed, err := c.Changed(t.Context(), c.catalog)
	testkit.NoError(t, err)
	same(t, "changed", changed, false)
}

func TestAFailedIndexThatRemainsIsReported(t *testing.T) {
	db := create(t, "CREATE TABLE t AS VALUES (1), (1)")
	c := connect(t, db.Target(servers.Admin))
	for _, test := range []struct {
		sql, state string
		remains    bool
	}{
		{"CREATE UNIQUE INDEX i ON t (column1)", "23505", false},
		{"CREATE UNIQUE INDEX CONCURRENTLY i ON t (absent)", "42703", false},
		{"CREATE UNIQUE INDEX CONCURRENTLY i ON t (column1)", "23505", true},
	} {
		_, err := c.Exec(t.Context(), c.statement(test.sql, "t"), nil)
		wantState(t, err, test.state)
		same(t, test.sql+" is reported", errors.Is(err, wire.ErrPartlyDone), test.remains)
		same(t, test.sql+" remains", db.Value(t, "SELECT count(to_regclass('i'))") == "1", test.remains)
	}
}
