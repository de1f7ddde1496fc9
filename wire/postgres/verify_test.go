package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestMigrationsMakeAStatementStale(t *testing.T) {
	db := create(t)
	db.Exec(t, "ALTER DATABASE "+db.Name+" SET search_path = absent, early, public")
	c, planned := connect(t, db.Target(servers.Admin)), connect(t, db.Target(servers.Admin))
	for _, test := range []struct {
		change string
		// stale is for a statement checked against the catalog, and hashStale for one with a hash.
		stale, hashStale, catalogChanged bool
	}{
		{"INSERT INTO customers DEFAULT VALUES", false, false, false},
		{"TRUNCATE customers", false, false, false},
		{"CREATE TEMP TABLE scratch (x int); ", false, false, false},
		{"CREATE TABLE other (x int)", false, false, true},
		{"COMMENT ON COLUMN customers.name IS 'x'", false, false, true},
		{"CREATE FUNCTION upper(int) RETURNS int LANGUAGE sql AS 'SELECT 1'", false, false, true},
		{"CREATE INDEX ON customers (name)", true, false, true},
		{"DROP VIEW names; CREATE VIEW names AS SELECT id, name AS label FROM customers", true, false, true},
		{"CREATE OR REPLACE VIEW names AS SELECT id, email AS label FROM customers", true, true, true},
		{"ALTER TABLE customers RENAME name TO x; ALTER TABLE customers RENAME email TO name", true, true, true},
		{"ALTER TABLE customers ADD x int", true, true, true},
		{"ALTER VIEW names RENAME label TO tag", true, true, true},
		{"DROP VIEW names", true, true, true},
		{"CREATE TABLE early.names AS SELECT email AS label FROM customers", true, true, true},
		{"CREATE SCHEMA absent", true, true, true},
		{"CREATE TABLE child () INHERITS (customers)", true, true, true},
		{"CREATE TABLE parent (name text); ALTER TABLE customers INHERIT parent", true, true, true},
		{"ALTER TABLE customers ENABLE ROW LEVEL SECURITY", true, true, true},
		{"ALTER POLICY own ON customers USING (email > 'b')", true, true, true},
		{"CREATE FUNCTION lower(int) RETURNS int LANGUAGE sql AS 'SELECT 1'", true, true, true},
		{"CREATE OPERATOR = (LEFTARG = text, RIGHTARG = text, FUNCTION = textne)", true, true, true},
	} {
		t.Run(test.change, func(t *testing.T) {
			db.Exec(t, "DROP SCHEMA IF EXISTS absent, early, public CASCADE; CREATE SCHEMA public", shop,
				"CREATE SCHEMA early; CREATE POLICY own ON customers USING (id > 0)")
			c.t = t
			c.reload()
			statement := c.statement("SELECT lower(label) FROM names WHERE id = 1", "names", "customers")
			statement.Calls = []string{"lower", "="}
			hashed := c.hashed(statement)
			testkit.NoError(t, c.Read(t.Context(), statement, &sink{}))
			_, err := planned.Explain(t.Context(), statement)
			testkit.NoError(t, err)
			planned.kept.at = time.Now().Add(time.Hour)
			db.Exec(t, test.change)

			staleIf := map[bool]error{true: wire.ErrStale}
			var got sink
			wantError(t, c.Read(t.Context(), statement, &got), staleIf[test.stale])
			if test.stale && got.columns != nil {
				t.Error("a stale read reached its sink")
			}
			wantError(t, planned.Read(t.Context(), statement, &sink{}), staleIf[test.stale])
			_, err = c.Explain(t.Context(), statement)
			wantError(t, err, staleIf[test.stale])
			_, err = c.Definitions(t.Context(), statement)
			wantError(t, err, staleIf[test.stale])
			wantError(t, c.Read(t.Context(), hashed, &sink{}), staleIf[test.hashStale])
			changed, err := c.Changed(t.Context(), c.catalog)
			testkit.NoError(t, err)
			same(t, "changed", changed, test.catalogChanged)
		})
	}
}

func TestAMigrationThatAReadWaitedForIsNoticed(t *testing.T) {
	db := create(t, shop)
	c := connect(t, db.Target(servers.Reader))
	statement := c.statement("SELECT label FROM names", "names", "customers")
	migration := connect(t, db.Target(servers.Admin))
	testkit.NoError(t, migration.exchange(t.Context(), beginWrite, step{sql: "CREATE OR REPLACE VIEW names AS SELECT id, email AS label FROM customers"}))
	var got sink
	done := make(chan error, 1)
	go func() { done <- c.Read(t.Context(), statement, &got) }()
	awaitValue(t, db, "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'names'::regclass", "1")
	testkit.NoError(t, migration.exchange(t.Context(), step{sql: "COMMIT"}))
	wantError(t, <-done, wire.ErrStale)
	same(t, "rows", got.rows, nil)
}

// Two tables keep trading names, so that any check made outside the read's own locks would often pass.
func TestNoReadSeesATableItWasNotAnalysedFor(t *testing.T) {
	db := create(t, "CREATE TABLE open AS SELECT 'open' AS v; CREATE TABLE secret AS SELECT 'secret' AS v")
	c := connect(t, db.Target(servers.Reader))
	statement := c.statement("SELECT v FROM open", "open")
	done := make(chan error, 1)
	go func() {
		_, err := db.DB.ExecContext(t.Context(), `DO $$ BEGIN FOR i IN 1..400 LOOP
			ALTER TABLE open RENAME TO x; ALTER TABLE secret RENAME TO open; ALTER TABLE x RENAME TO secret; COMMIT; PERFORM pg_sleep(0.001); COMMIT; END LOOP; END $$`)
		done <- err
	}()
	stale := 0
	for len(done) == 0 {
		var got sink
		c.verified.changedAt = c.verified.changedAt.Add(-busyTime) // always bet on the short check
		if err := c.Read(t.Context(), statement, &got); err != nil {
			wantError(t, err, wire.ErrStale)
			stale++
		}
		if len(got.rows) > 1 || len(got.rows) == 1 && got.rows[0][0] != "open" {
			t.Fatalf("read %q", got.rows)
		}
	}
	testkit.NoError(t, <-done)
	if stale == 0 {
		t.Error("no read met a migration")
	}
}

func TestTheHashNoticesWhatOnePartitionGains(t *testing.T) {
	db := create(t, `CREATE TABLE log (id int PRIMARY KEY, n int CHECK (n > 0)) PARTITION BY LIST (id);
		CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
		CREATE TRIGGER shared AFTER UPDATE ON log FOR EACH ROW EXECUTE FUNCTION nothing(); CREATE TABLE outside (LIKE log INCLUDING ALL)`)
	changes := []string{
		"CREATE TRIGGER own AFTER UPDATE ON PART FOR EACH ROW EXECUTE FUNCTION nothing()",
		"ALTER TABLE PART DISABLE TRIGGER shared", "ALTER TABLE PART ADD CHECK (n < 9)", "ALTER TABLE PART ALTER n SET DEFAULT 1",
		"ALTER TABLE PART ENABLE ROW LEVEL SECURITY", "CREATE RULE r AS ON UPDATE TO PART DO NOTHING",
		"CREATE TABLE notes (id int REFERENCES PART ON DELETE CASCADE)", "ALTER TABLE PART RENAME TO other",
		"ALTER TABLE log DETACH PARTITION PART", "ALTER TABLE log ATTACH PARTITION outside DEFAULT",
	}
	c := connect(t, db.Target(servers.Admin))
	for i, change := range changes {
		part := fmt.Sprint("log", i)
		db.Exec(t, fmt.Sprintf("CREATE TABLE %s PARTITION OF log FOR VALUES IN (%d)", part, i))
		c.reload()
		statement := c.statement("DELETE FROM log", "log", part)
		statement.Cascade = true
		statement = c.hashed(statement)
		testkit.Get(c.Exec(t.Context(), statement, &sink{}))(t)
		db.Exec(t, regexp.MustCompile(`\bPART\b`).ReplaceAllString(change, part))
		if _, err := c.Exec(t.Context(), statement, &sink{}); !errors.Is(err, wire.ErrStale) {
			t.Errorf("%s: got %v", change, err)
		}
	}
}

// TimescaleDB does this for the first row of each period.
func TestAWriteMayMakeAChildTable(t *testing.T) {
	db := create(t, `CREATE TABLE log (id int); CREATE FUNCTION grow() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN CREATE TABLE chunk () INHERITS (log); RETURN NEW; END';
		CREATE TRIGGER grow BEFORE INSERT ON log FOR EACH ROW EXECUTE FUNCTION grow()`)
	c := connect(t, db.Target(servers.Admin))
	testkit.Get(c.Exec(t.Context(), c.hashed(c.statement("INSERT INTO log VALUES (1)", "log")), &sink{}))(t)
	same(t, "rows", db.Value(t, "SELECT count(*) FROM log"), "1")
}
