package postgres

import (
	"context"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestBehindPgBouncer(t *testing.T) {
	db := create(t, shop)
	pooled := *db
	pooled.Server = db.PgBouncer(t)
	c, other := connect(t, pooled.Target(servers.Admin)), connect(t, pooled.Target(servers.Admin))
	same(t, "direct", c.direct, false)

	// The pool has one session, and its other client leaves things in it.
	testkit.NoError(t, other.exchange(t.Context(), step{sql: "CREATE TEMP TABLE customers AS SELECT 'decoy' AS name"}, step{sql: "SET bytea_output = escape"}))
	same(t, "rows", c.rows(`SELECT name, 'A'::bytea FROM customers WHERE id = 1`, "customers"), [][]string{{"Ada", "A"}})
	_, err := c.Explain(t.Context(), c.statement("SELECT * FROM customers WHERE name = ''", "customers"))
	testkit.NoError(t, err)
	for _, sql := range []string{"DELETE FROM customers WHERE id = 3", "VACUUM public.customers"} {
		_, err = c.Exec(t.Context(), c.hashed(c.statement(sql, "customers")), &sink{})
		testkit.NoError(t, err)
	}
	same(t, "rows left", db.Value(t, "SELECT count(*) FROM customers"), "2")
	_, err = c.Exec(t.Context(), c.statement("SET work_mem = '1MB'"), &sink{})
	wantState(t, err, "0A000")

	slow := c.statement("SELECT pg_sleep(600)")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	wantError(t, c.Read(ctx, slow, &sink{}), context.DeadlineExceeded)
	slow.Timeout = 50 * time.Millisecond
	wantError(t, c.Read(t.Context(), slow, &sink{}), wire.ErrTimeout)
	slow.Timeout, slow.Brief, slow.Template = time.Minute, 10*time.Millisecond, &syntax.Template{SQL: slow.SQL, Timeless: true}
	wantState(t, c.Read(t.Context(), slow, &sink{}), stateCanceled)
	same(t, "sleepers", db.Value(t, sleepers), "0")

	var left []string
	testkit.NoError(t, other.exchange(t.Context(), step{width: 1, sql: `SELECT concat_ws(' ', current_setting('transaction_read_only'),
		current_setting('statement_timeout'), current_setting('search_path'), (SELECT count(*) FROM pg_prepared_statements))`,
		each: func(r row) error { left = append(left, r.text(0)); return nil }}))
	same(t, "what the other client finds", left, []string{`off 0 "$user", public 0`})
}

func TestOnAStandby(t *testing.T) {
	primary := servers.Start(t, catalog.Postgres, servers.Options{Settings: []string{"synchronous_commit=on"}})
	db := primary.Create(t, shop, "ALTER ROLE "+servers.Reader+" SET default_transaction_isolation = serializable")
	replica := *db
	replica.Server = primary.Standby(t).Server
	c := connect(t, replica.Target(servers.Reader))
	replayed := func() {
		t.Helper()
		query := "SELECT pg_last_wal_replay_lsn() >= '" + db.Value(t, "SELECT pg_current_wal_flush_lsn()") + "'"
		for c.rows(query)[0][0] != "t" {
			time.Sleep(10 * time.Millisecond)
		}
	}

	// A migration that commits between an older transaction and a newer one leaves a standby's snapshot as it was.
	older, migration := connect(t, db.Target(servers.Admin)), connect(t, db.Target(servers.Admin))
	takeID := step{sql: "SELECT pg_current_xact_id()"}
	testkit.NoError(t, older.exchange(t.Context(), beginWrite, takeID))
	testkit.NoError(t, migration.exchange(t.Context(), beginWrite, takeID))
	db.Exec(t, "INSERT INTO customers DEFAULT VALUES")
	replayed()
	c.reload()
	statement := c.statement("SELECT label FROM names", "names", "customers")
	testkit.NoError(t, c.Read(t.Context(), statement, &sink{}))
	testkit.NoError(t, migration.exchange(t.Context(), step{sql: "CREATE OR REPLACE VIEW names AS SELECT id, email AS label FROM customers"}, step{sql: "COMMIT"}))
	replayed()
	wantError(t, c.Read(t.Context(), statement, &sink{}), wire.ErrStale)
}
