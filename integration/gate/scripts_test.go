package gate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
)

const ddlTier = `tier = "ddl"`

var try = ticket.Decision{Choice: ticket.ChoiceTry}

func TestAScriptIsOneTicketAndAllOrNothing(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		const script = "\ufeffBEGIN;\r\n-- a refund; in two steps\r\nUPDATE orders SET total = 0 WHERE id = 1;\r\n" +
			"INSERT INTO orders VALUES (%d, 1, -10); /* done */\r\nCOMMIT;\r\n"
		got, _ := f.decide(f.apply(fmt.Sprintf(script, 3)), yes)
		f.want(got, "failed", "statement 2 (line 4)", "a unique key", "changed nothing")
		f.wantStored("SELECT sum(total) FROM orders", "60")

		got, shown := f.decide(f.apply(fmt.Sprintf(script, 4)), yes)
		f.want(got, "ok", `"statements":[{"affected":1},{"affected":1}]`, `"change":"`)
		testkit.Contains(t, shown.whole(), "2 statements in one transaction", "will update 1 row", "will insert 1 row", "10 → 0")
		f.wantStored("SELECT sum(total) FROM orders", "40")

		f.want(f.apply("DELETE FROM orders;\nUPDATE customers SET note = email"), "E_MASKED_WRITE", "statement 2", "at line 2")
		f.want(f.apply("DELETE FROM orders; DROP TABLE orders"), "E_TIER")
		f.want(f.apply("DELETE FROM orders; ROLLBACK"), "E_FORBIDDEN")
		f.want(f.apply("PRAGMA foreign_keys = OFF; DELETE FROM orders"), "E_FORBIDDEN", "leave it out")
		f.want(f.apply("SET role = admin; DELETE FROM orders"), "E_FORBIDDEN", "leave it out")
		f.want(f.apply("DELETE FROM orders; SELECT 1"), "E_STATEMENT_KIND")
		f.want(f.query("DELETE FROM orders; DELETE FROM customers"), "E_MULTI_STATEMENT", "apply")
	})
}

func TestAStatementMayReachWhatEarlierOnesBring(t *testing.T) {
	f := onSQLite(t, writeTier)
	got, shown := f.decide(f.apply(`INSERT INTO orders VALUES (4, 3, 5), (5, 3, 6); UPDATE orders SET total = 1 WHERE total < 15;
		DELETE FROM orders WHERE total = 1`), yes)
	f.want(got, "ok", `[{"affected":2},{"affected":3},{"affected":3}]`)
	testkit.Contains(t, shown.whole(), "may update as many as 3 rows")

	// What a deletion brings into reach cannot be foreseen, so the human is asked again with the true number.
	got, _ = f.decide(f.apply("DELETE FROM orders; DELETE FROM customers WHERE id NOT IN (SELECT customer_id FROM orders)"), yes)
	f.want(got, "stale")
	f.wantStored("SELECT count(*) FROM orders", "2")
	got.outcome = "pending"
	got, _ = f.decide(got, yes)
	f.want(got, "ok", `[{"affected":2},{"affected":3}]`)
}

func TestTryingShowsTheTruthAndChangesNothing(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		pending := f.apply("DELETE FROM orders; UPDATE customers SET country = 'XX' WHERE id NOT IN (SELECT customer_id FROM orders)")
		first := f.next()
		testkit.Contains(t, first.whole(), "will update 1 row")
		first.answer <- try
		second := f.next()
		testkit.Contains(t, second.whole(), "tried and rolled back", "will update 3 rows", "BE → XX")
		f.wantStored("SELECT count(*) FROM orders", "3")
		f.want(f.run(pending.Ticket, 0), "pending")
		second.answer <- yes
		f.want(f.run(pending.Ticket, 1e10), "ok", `[{"affected":3},{"affected":3}]`)
		testkit.Contains(t, f.log.text(), `"event":"`+string(audit.Try))

		pending = f.query("UPDATE customers SET id = 1")
		f.next().answer <- try
		second = f.next()
		testkit.Contains(t, second.whole(), "tried: statement 1 failed", "23505")
		second.answer <- ticket.Decision{}
		lacks(t, f.want(f.run(pending.Ticket, 1e10), "denied").all, "23505", "unique")
	})
}

func TestAMigrationWithABackfillTakesOneApproval(t *testing.T) {
	each(t, ddlTier, func(t *testing.T, f *fixture) {
		got, shown := f.decide(f.apply(`ALTER TABLE orders ADD COLUMN added integer;
			UPDATE orders SET added = total / 10 WHERE added IS NULL;
			CREATE TABLE sums (id integer PRIMARY KEY, amount integer);
			INSERT INTO sums SELECT customer_id, sum(total) FROM orders GROUP BY customer_id;
			ALTER TABLE sums RENAME COLUMN amount TO spent;
			UPDATE sums SET spent = spent + 1;
			CREATE INDEX by_added ON orders (added)`), yes)
		f.want(got, "ok", `[{"affected":0},{"affected":3},{"affected":0},{"affected":2},{"affected":0},{"affected":2},`)
		testkit.Contains(t, shown.whole(), "may update as many as 3 rows", "statement 7: it scans the table", "goes through 3 rows",
			"not counted: it depends on earlier DDL", "cannot be undone: it changes the schema")
		f.wantStored("SELECT sum(added) + (SELECT sum(spent) FROM sums) FROM orders", "68")
		f.want(f.undo(got.Change), "failed", "changes the schema")

		f.want(f.apply("ALTER TABLE customers ADD COLUMN x text; UPDATE customers SET x = email"), "E_MASKED_WRITE")
		f.want(f.apply("ALTER TABLE customers ADD COLUMN x text; UPDATE customers SET y = 1"), "E_UNKNOWN_NAME")

		// This copy shows only once the view exists.
		got, shown = f.decide(f.apply(`UPDATE orders SET total = 0; CREATE VIEW mails AS SELECT id, email AS e FROM customers;
			UPDATE customers SET note = (SELECT min(e) FROM mails); DELETE FROM orders`), yes)
		f.want(got, "E_MASKED_WRITE", "statement 3")
		f.wantStored("SELECT count(*) FROM customers WHERE note LIKE 'hidden%'", "0")
		if f.db.Engine.Dialect() != catalog.MySQL.Dialect() {
			f.wantStored("SELECT sum(total) FROM orders", "60")
			return
		}
		testkit.Contains(t, shown.whole(), "not all or nothing", "statement 2")
		f.want(got, "E_MASKED_WRITE", "statements 1 to 2 ran and stay")
		f.wantStored("SELECT count(*) FROM orders WHERE total = 0", "3")
	})
}

func TestAutoModeRunsAScriptOnlyIfItWouldRunEachStatement(t *testing.T) {
	each(t, ddlTier+"\nauto.write = \"auto\"\nauto.ddl = \"auto\"", func(t *testing.T, f *fixture) {
		f.auto().want(f.apply("ALTER TABLE orders ADD COLUMN x_id integer; UPDATE orders SET x_id = 1; DELETE FROM orders WHERE id = 1"), "ok")
		f.wantStored("SELECT sum(x_id) FROM orders", "2")
		f.want(f.apply("DELETE FROM orders; UPDATE customers SET country = 'XX' WHERE note LIKE 'w%'"), "pending")
		f.wantStored("SELECT count(*) FROM orders", "2")
	})
}

func TestALongScriptIsFolded(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		var script strings.Builder
		for i := range 600 {
			fmt.Fprintf(&script, "INSERT INTO orders VALUES (%d, %s, %d);\n", 10+i, []string{"1", "NULL"}[i%2], 300-i)
		}
		pending := f.apply(script.String() + "DELETE FROM orders WHERE id = 1")
		first := f.next()
		groups := first.Private.Groups
		if len(groups) != 5 || groups[3].Count != 597 || groups[3].Last != 600 || groups[4].First != 601 {
			t.Errorf("groups: %+v", groups)
		}
		testkit.Contains(t, first.stored(), "will insert 600 rows")
		first.answer <- ticket.Decision{Choice: ticket.ChoiceUnfold}
		got, all := f.decide(pending, yes)
		if all.Private.Groups != nil || strings.Count(all.Private.SQL, "INSERT") != 600 {
			t.Error("the statements were not all shown")
		}
		testkit.Contains(t, f.log.text(), "VALUES (609, NULL, -299)")
		got, _ = f.decide(f.undo(f.want(got, "ok").Change), yes)
		f.want(got, "ok")
		f.wantStored("SELECT sum(id) FROM orders", "6")
	})
}

func TestWritesInsideWith(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.db.Exec(t, "CREATE TABLE archive (LIKE orders INCLUDING ALL)")
		got, shown := f.approved("WITH gone AS (DELETE FROM orders WHERE total < 25 RETURNING *) INSERT INTO archive SELECT * FROM gone")
		f.want(got, "ok", `"affected":2`)
		testkit.Contains(t, shown.whole(), "will insert 2 rows into public.archive", "will delete 2 rows of public.orders", "at most 4")
		f.decide(f.undo(got.Change), yes)
		f.wantStored("SELECT count(*) - (SELECT count(*) FROM archive) FROM orders", "3")

		got, shown = f.approved("WITH moved AS (UPDATE customers SET country = 'NL' WHERE id = 1 RETURNING id, email) SELECT * FROM moved")
		f.wantRows(got, `[[1,"<redacted>"]]`)
		testkit.Contains(t, shown.whole(), "BE → NL")

		pending := f.query("WITH gone AS (DELETE FROM orders WHERE customer_id = 2 RETURNING id) SELECT count(*) FROM gone")
		asked := f.next()
		f.db.Exec(t, "INSERT INTO orders VALUES (4, 2, 1)")
		asked.answer <- yes
		f.want(f.run(pending.Ticket, 1e10), "stale")
		f.wantStored("SELECT count(*) FROM orders", "4")
	}, catalog.Postgres)
}

func TestAWriteToSeveralTables(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		got, shown := f.approved("UPDATE orders o JOIN customers c ON c.id = o.customer_id SET o.total = 0, c.country = 'NL' WHERE c.id = 1")
		f.want(got, "ok", `"affected":3`)
		testkit.Contains(t, shown.whole(), "will update 2 rows", "will update 1 row", "BE → NL", "20 → 0")
	}, catalog.MySQL, catalog.MariaDB)
}

func TestDDLShowsWhatItDestroysAndBlocks(t *testing.T) {
	each(t, ddlTier, func(t *testing.T, f *fixture) {
		_, shown := f.decide(f.query("DROP TABLE orders"), ticket.Decision{})
		testkit.Contains(t, shown.whole(), "it destroys 3 rows of", "blocks")
		_, shown = f.decide(f.query("ALTER TABLE customers DROP COLUMN email"), ticket.Decision{})
		testkit.Contains(t, shown.whole(), "it destroys 2 values of", "customers.email")
	})
}

func TestAFailedConcurrentBuildSaysHowToClearIt(t *testing.T) {
	each(t, ddlTier, func(t *testing.T, f *fixture) {
		const clear = `DROP INDEX CONCURRENTLY IF EXISTS "public"."one_each"`
		got, shown := f.decide(f.apply("UPDATE orders SET total = 1; CREATE UNIQUE INDEX CONCURRENTLY one_each ON orders (customer_id); DELETE FROM orders"), yes)
		f.want(got, "failed", clear, "statements 1 to 1 ran and stay")
		testkit.Contains(t, shown.whole(), "not all or nothing")
		lacks(t, shown.whole(), "try it")
		f.wantStored("SELECT sum(total) FROM orders", "3")
		got, _ = f.approved(clear)
		f.want(got, "ok")
		f.wantStored("SELECT count(*) FROM pg_index WHERE NOT indisvalid", "0")
	}, catalog.Postgres)
}

func TestABackupIsMaskedBeforeItExists(t *testing.T) {
	each(t, ddlTier, func(t *testing.T, f *fixture) {
		isMasked := func() bool { return strings.Contains(fmt.Sprint(f.gate.Keeper.InForce().Rules.Masks), "backup.email") }
		const script = "CREATE TABLE backup AS SELECT * FROM customers; UPDATE customers SET email = NULL"
		f.decide(f.apply(script), ticket.Decision{})
		if isMasked() {
			t.Error("a denial added a rule")
		}
		got, shown := f.decide(f.apply(script), yes)
		f.want(got, "ok")
		testkit.Contains(t, shown.whole(), "masks are added for", "backup.email")
		f.wantRows(f.auto().query("SELECT email FROM backup WHERE id = 1"), `[["<redacted>"]]`)
		f.wantStored("SELECT count(email) FROM backup", "2")

		got, _ = f.decide(f.apply("CREATE TABLE again AS SELECT * FROM backup; INSERT INTO customers (id, note) SELECT 9, email FROM again"), yes)
		f.want(got, "E_MASKED_WRITE")
	})
}
