package gate

import (
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
)

func TestAWriteShowsWhatItMatchesToTheHumanAlone(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		got, shown := f.approved("UPDATE customers SET country = 'NL' WHERE country = 'BE'")
		f.want(got, "ok", `"affected":2`)
		testkit.Contains(t, shown.whole(), "it will update 2 rows of", "BE → NL", "rows changed: at most 2;")
		lacks(t, shown.stored(), "hidden-", "NL")
		f.wantStored("SELECT count(*) FROM customers WHERE country = 'NL'", "2")

		f.want(f.plan("DELETE FROM orders WHERE 1 = 1"), "ok", `"verdict":"WARN"`)
		got, shown = f.decide(f.query("DELETE FROM orders"), ticket.Decision{})
		f.want(got, "denied")
		testkit.Contains(t, shown.whole(), "whole table")
		f.wantStored("SELECT count(*) FROM orders", "3")
	})
}

func TestAWriteOverAJoinShowsEachChangedRowOnce(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		got, shown := f.approved("UPDATE orders o RIGHT JOIN customers c ON c.id = o.customer_id SET c.country = 'NL' WHERE o.total < 25")
		f.want(got, "ok", `"affected":1`)
		testkit.Contains(t, shown.whole(), "will update 1 row of", "BE → NL", ".customers")
		f.wantStored("SELECT sum(id) FROM customers WHERE country = 'NL'", "1")

		got, shown = f.approved("DELETE o FROM customers c LEFT JOIN orders o ON c.id = o.customer_id WHERE c.id > 1")
		f.want(got, "ok", `"affected":1`)
		testkit.Contains(t, shown.whole(), "will delete 1 row of")
		f.wantStored("SELECT sum(id) FROM orders", "3")

		// MySQL 8.0 and MariaDB take a LIMIT here.
		if f.db.Engine == catalog.MySQL && !strings.HasPrefix(f.db.Value(t, "SELECT version()"), "8.0.") {
			f.want(f.query("UPDATE orders o JOIN customers c ON c.id = o.customer_id SET total = 0 LIMIT 1"), "E_INVALID_SQL")
		}
	}, catalog.MySQL, catalog.MariaDB)
}

func TestMergeShowsTheRowsThatItChangesAndKeepsItsBound(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.db.SkipBefore(t, 15)
		f.db.Analyze(t)
		got, shown := f.approved(`MERGE INTO orders o USING (VALUES (1), (2), (4)) s (id) ON o.id = s.id
			WHEN MATCHED AND total = 10 THEN DO NOTHING WHEN MATCHED THEN UPDATE SET total = 0 WHEN NOT MATCHED THEN INSERT VALUES (id, 3, 5)`)
		f.want(got, "ok", `"affected":2`)
		testkit.Contains(t, shown.whole(), "will update 1 row of", "will insert 1 row into", "at most 2;")
		f.wantStored("SELECT sum(total) FROM orders", "45")

		pending := f.query("MERGE INTO orders o USING customers c ON c.id = customer_id WHEN MATCHED AND country = 'FR' THEN DELETE")
		shown = f.next()
		f.db.Exec(t, "INSERT INTO orders SELECT i, 3, 0 FROM generate_series(100, 599) i")
		shown.answer <- yes
		f.want(f.run(pending.Ticket, time.Minute), "stale")
		f.wantStored("SELECT count(*) FROM orders", "504")
	}, catalog.Postgres)
}

func TestAWritePastItsBoundIsRolledBackAndAskedAgain(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.db.Analyze(t)
		pending := f.query("DELETE FROM orders WHERE customer_id = 2")
		shown := f.next()
		f.db.Exec(t, `INSERT INTO orders WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 599) SELECT i, 2, 0 FROM n`)
		shown.answer <- yes
		stale := f.want(f.run(pending.Ticket, time.Minute), "stale", pending.Ticket)
		f.wantStored("SELECT count(*) FROM orders", "503")

		shown = f.next()
		testkit.Contains(t, shown.whole(), "would have changed 501 rows")
		shown.answer <- yes
		f.want(f.run(stale.Ticket, time.Minute), "ok", `"affected":501`)
		f.wantStored("SELECT count(*) FROM orders", "2")
	})
}

func TestReturnedRowsAreMasked(t *testing.T) {
	each(t, writeTier+"\nlimits.max_rows = 1", func(t *testing.T, f *fixture) {
		got, _ := f.approved("DELETE FROM customers WHERE id < 3 RETURNING email AS e")
		if f.wantRows(got, `[["<redacted>"]]`); !got.Truncated || *got.Affected != 2 {
			t.Errorf("summary %+v", got.Summary)
		}
		f.wantStored("SELECT count(*) FROM customers", "1")
	}, catalog.Postgres, catalog.MariaDB, catalog.SQLite)
}

func TestMaskedColumnsTakeNoChosenValue(t *testing.T) {
	const plant = "UPDATE customers SET email = 'hidden-new' WHERE id = 3"
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.want(f.query(plant), "E_MASKED_WRITE")
		f.want(f.query("UPDATE customers SET note = email WHERE id = 1"), "E_MASKED_WRITE")
		f.want(f.query("DROP TABLE orders"), "E_TIER")
	})
	each(t, writeTier+"\nmasked_writes = 'literals'\nauto = 'full-auto'", func(t *testing.T, f *fixture) {
		got, shown := f.auto().approved(plant)
		f.want(got, "ok")
		lacks(t, shown.stored(), "hidden-")
		f.wantStored("SELECT email FROM customers WHERE id = 3", "hidden-new")
	})
}

func TestTriggersAreNamedAndANewOneIsStale(t *testing.T) {
	triggers := map[catalog.Engine]string{
		catalog.Postgres: "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'; CREATE TRIGGER on_change BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION keep()",
		catalog.MySQL:    "CREATE TRIGGER on_change BEFORE UPDATE ON orders FOR EACH ROW SET NEW.total = NEW.total",
		catalog.MariaDB:  "CREATE TRIGGER on_change BEFORE UPDATE ON orders FOR EACH ROW SET NEW.total = NEW.total",
		catalog.SQLite:   "CREATE TRIGGER on_change BEFORE UPDATE ON orders BEGIN SELECT 1; END",
	}
	each(t, writeTier, func(t *testing.T, f *fixture) {
		pending := f.query(raise)
		shown := f.next()
		f.db.Exec(t, triggers[f.db.Engine])
		shown.answer <- yes
		f.want(f.run(pending.Ticket, time.Minute), "E_STALE")
		f.wantStored(total, "10")

		got, shown := f.approved(raise)
		f.want(got, "ok")
		testkit.Contains(t, shown.whole(), "on_change")
		f.wantStored(total, "11")
	})
}

func TestATableThatCannotRollBackIsRefused(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.db.Exec(t, "ALTER TABLE orders ENGINE = MyISAM")
		f.want(f.query(raise), "E_STATEMENT_KIND")
		f.wantStored(total, "10")
	}, catalog.MySQL, catalog.MariaDB)
}

func TestDDLThatFailsHalfWaySaysSo(t *testing.T) {
	each(t, `tier = "ddl"`, func(t *testing.T, f *fixture) {
		f.db.Exec(t, "CREATE TABLE twice (n integer)", "INSERT INTO twice VALUES (1), (1)")
		if got, _ := f.approved("CREATE UNIQUE INDEX CONCURRENTLY once ON twice (n)"); !strings.Contains(got.all, "may have been kept") {
			t.Error(got.all)
		}
	}, catalog.Postgres)
}

func TestDDL(t *testing.T) {
	each(t, `tier = "admin"`, func(t *testing.T, f *fixture) {
		got, _ := f.auto().approved("ALTER TABLE customers ADD added varchar(9)")
		f.want(got, "ok")
		f.want(f.query("DESCRIBE customers"), "ok", "added")

		for _, escape := range []string{
			"CREATE TABLE copy AS SELECT email AS e FROM customers",
			"ALTER TABLE customers RENAME COLUMN email TO contact",
			"ALTER TABLE customers RENAME TO people",
		} {
			if got := f.query(escape); !strings.HasPrefix(got.outcome, "E_MASK") {
				t.Errorf("%s: %s", escape, got.all)
			}
		}
		analyze := "ANALYZE orders"
		if f.db.Engine.Dialect() == syntax.MySQL {
			analyze = "ANALYZE TABLE orders"
		}
		got, _ = f.approved(analyze)
		f.wantRows(got, "[]")
	})
	each(t, "tier = 'ddl'\nauto = 'full-auto'", func(t *testing.T, f *fixture) {
		f.auto().want(f.query("CREATE TABLE extra (id integer)"), "ok")
		got, shown := f.approved("CREATE FUNCTION one() RETURNS integer LANGUAGE sql AS 'SELECT 1'")
		if f.want(got, "ok"); len(shown.Warnings) == 0 {
			t.Error("a routine's body came with no warning")
		}
		f.wantStored("SELECT one() + count(*) FROM extra", "1")
	}, catalog.Postgres)
}
