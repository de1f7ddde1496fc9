package gate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

// parcels hang from orders, and from each other.
const parcels = `
CREATE TABLE parcels (id integer PRIMARY KEY, o integer, box integer,
	FOREIGN KEY (o) REFERENCES orders (id) ON DELETE CASCADE, FOREIGN KEY (box) REFERENCES parcels (id) ON DELETE CASCADE);
CREATE TABLE claims (id integer PRIMARY KEY, parcel integer, FOREIGN KEY (parcel) REFERENCES parcels (id) ON DELETE SET NULL);
INSERT INTO parcels VALUES (1, 1, NULL), (2, 1, NULL), (3, NULL, 2), (4, 2, NULL);
INSERT INTO claims VALUES (1, 3), (2, 4)`

const dropOrder, countParcels = "DELETE FROM orders WHERE id = 1", "SELECT count(*) FROM parcels"

const autoWrites = writeTier + "\nauto.write = 'auto'\ndetectors = []"

// facts is all that a ticket shows, without the name of the schema.
func (f *fixture) facts(shown asked) string {
	return strings.ReplaceAll(shown.whole(), f.db.Schema+".", "")
}

func TestACascadeIsCountedAndBounded(t *testing.T) {
	for _, settings := range []string{writeTier, writeTier + "\nlimits.connections = 1"} {
		each(t, settings, func(t *testing.T, f *fixture) {
			f.db.Exec(t, parcels)
			pending := f.query(dropOrder)
			shown := f.next()
			testkit.Contains(t, f.facts(shown), "it will delete 1 row of orders", "a cascade will delete 3 rows of parcels",
				"a cascade will update 1 row of claims (parcel)", "at most 5;")
			f.db.Exec(t, "INSERT INTO parcels VALUES (5, NULL, 3)")
			shown.answer <- yes
			stale := f.want(f.run(pending.Ticket, time.Minute), "stale")
			f.wantStored(countParcels, "5")

			// The second ticket leaves room for a table that keeps growing.
			shown = f.next()
			testkit.Contains(t, f.facts(shown), "rolled back", "delete 4 rows of parcels", "at most 36;")
			f.db.Exec(t, "INSERT INTO parcels VALUES (6, NULL, 3)")
			shown.answer <- yes
			f.want(f.run(stale.Ticket, time.Minute), "ok", `"affected":1`)
			f.wantStored(countParcels, "1")
		})
	}
}

func TestACascadeToRowsThatCommitMeanwhileIsAskedAgain(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.db.Exec(t, parcels)
		pending := f.query(dropOrder)
		shown := f.next()
		other := testkit.Get(f.db.DB.Begin())(t)
		testkit.Get(other.Exec("INSERT INTO parcels VALUES (5, 1, NULL)"))(t)
		committed := make(chan error)
		time.AfterFunc(400*time.Millisecond, func() { committed <- other.Commit() })
		shown.answer <- yes
		got := f.run(pending.Ticket, time.Minute)
		testkit.NoError(t, <-committed)
		f.want(got, "stale")
		f.wantStored(countParcels, "5")
	})
}

func TestAWriteIsBoundedByItsExactCount(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		pending := f.query("UPDATE orders SET total = 0 WHERE total = 10")
		shown := f.next()
		f.db.Exec(t, "UPDATE orders SET total = 10 WHERE id = 2")
		shown.answer <- yes
		f.want(f.run(pending.Ticket, time.Minute), "stale")
		f.wantStored("SELECT sum(total) FROM orders", "50")
	})
}

func TestRowsInAnInsertsWayAreShown(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.db.Exec(t, parcels)
		sql, want := "REPLACE INTO orders VALUES (1, 1, 0), (9, 1, 0)", "a conflict on a unique key will delete 1 row of orders"
		if f.db.Engine == catalog.Postgres {
			sql, want = "INSERT INTO orders VALUES (1, 1, 0), (9, 1, 0) ON CONFLICT (id) DO UPDATE SET total = 0", "will update 1 row of orders (total)"
		}
		got, shown := f.approved(sql)
		f.want(got, "ok")
		testkit.Contains(t, f.facts(shown), want)
		f.wantStored("SELECT sum(total) FROM orders", "50")
	})
}

func TestAProbesCountsAreForTheHumanAlone(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.db.Exec(t, parcels)
		var stored, answers []string
		for _, pattern := range []string{"write%", "wrong%"} {
			pending := f.query("DELETE FROM orders WHERE customer_id IN (SELECT id FROM customers WHERE note LIKE '" + pattern + "')")
			got, shown := f.decide(pending, ticket.Decision{})
			testkit.Contains(t, f.facts(shown), "carry it to: parcels, claims", map[string]string{"write%": "at most 8;", "wrong%": "at most 0;"}[pattern])
			// The first line has the planner's estimate, which the hub has always been sent.
			stored = append(stored, fmt.Sprint(shown.Facts[1:], shown.Warnings))
			answers = append(answers, strings.ReplaceAll(pending.all+got.all, pending.Ticket, ""))
		}
		if stored[0] != stored[1] || answers[0] != answers[1] {
			t.Errorf("they differ:\n%s\n%s", strings.Join(stored, "\n"), strings.Join(answers, "\n"))
		}
	})
}

func TestAutoModeLeavesAWideCascadeToTheHuman(t *testing.T) {
	each(t, autoWrites+"\nlimits.explain_rows_warn = 50\nlimits.explain_rows_refuse = 100", func(t *testing.T, f *fixture) {
		f.db.Exec(t, parcels, "INSERT INTO parcels WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 299) SELECT i, 2, NULL FROM n")
		f.db.Exec(t, "CREATE INDEX o ON parcels (o); CREATE INDEX box ON parcels (box)")
		f.db.Analyze(t)
		f.auto().want(f.query(dropOrder), "ok", `"affected":1`)
		got, shown := f.approved("DELETE FROM orders WHERE id = 2")
		testkit.Contains(t, f.facts(shown), "rows that cannot be counted, or more than", "delete 201 rows of parcels")
		f.want(got, "ok")
		f.wantStored(countParcels, "0")
	})
}

func TestWhatCannotBeSeenOrCountedIsSaid(t *testing.T) {
	t.Run("a hidden trigger", func(t *testing.T) {
		f := newFixtureAs(t, servers.Get(t, catalog.MySQL).Create(t, shop), servers.Writer, autoWrites).auto()
		got, shown := f.approved(raise)
		f.want(got, "ok")
		testkit.Contains(t, shown.whole(), "a trigger may fire")
	})
	t.Run("another database", func(t *testing.T) {
		server := servers.Get(t, catalog.MySQL)
		f := newFixture(t, server.Create(t, shop), autoWrites).auto()
		f.want(f.query(raise), "ok")
		far := server.Create(t, "CREATE TABLE bills (o int, FOREIGN KEY (o) REFERENCES "+f.db.Name+".orders (id) ON DELETE CASCADE); INSERT INTO bills VALUES (1), (1)")
		got, shown := f.approved(dropOrder)
		f.want(got, "ok")
		testkit.Contains(t, shown.whole(), "a cascade will delete 2 rows of "+far.Name+".bills", "rows that cannot be counted, or more than")
	})
	t.Run("row security", func(t *testing.T) {
		db := servers.Get(t, catalog.Postgres).Create(t, shop, parcels, "ALTER TABLE parcels ENABLE ROW LEVEL SECURITY")
		f := newFixtureAs(t, db, servers.Writer, autoWrites).auto()
		got, shown := f.approved(dropOrder)
		f.want(got, "ok")
		testkit.Contains(t, f.facts(shown), "may delete rows of parcels, not counted: row security", "at most 1, besides those not counted", "rows that cannot be counted, or more than")
	})
}

func TestWhatDDLReachesIsNamed(t *testing.T) {
	each(t, `tier = "ddl"`, func(t *testing.T, f *fixture) {
		f.db.Exec(t, parcels, "CREATE TABLE old_orders () INHERITS (orders); CREATE TYPE state AS ENUM ('a'); CREATE TABLE jobs (s state)")
		for sql, want := range map[string]string{
			"TRUNCATE orders CASCADE":        "a cascade will delete every row of claims",
			"ALTER TABLE orders DROP total":  "alter orders and, below it, old_orders",
			"DROP TYPE public.state CASCADE": "CASCADE also drops: column s of table jobs",
		} {
			_, shown := f.decide(f.query(sql), ticket.Decision{})
			testkit.Contains(t, f.facts(shown), want)
		}
	}, catalog.Postgres)
}

func (f *fixture) describe(table string) answer {
	return f.want(call(f.t.Context(), f, rpc.MethodDescribe, api.DescribeRequest{Table: table}), "ok")
}

func TestRowSecurityIsMentioned(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		f.db.Exec(t, "CREATE VIEW mine AS SELECT id FROM orders; ALTER VIEW mine OWNER TO writer; CREATE VIEW whole AS SELECT id FROM orders")
		lacks(t, f.auto().want(f.query("SELECT count(*) FROM mine"), "ok").all, "security")
		f.db.Exec(t, "ALTER TABLE orders ENABLE ROW LEVEL SECURITY")
		for _, table := range []string{"orders", "mine"} {
			for _, got := range []answer{f.wantRows(f.query("SELECT count(*) FROM "+table), "[[0]]"), f.describe(table), f.query("DESCRIBE " + table)} {
				testkit.Contains(t, got.text, "row-level security filters public.orders")
				testkit.Contains(t, got.all, `"row_security":"row-level`)
			}
		}
		lacks(t, f.wantRows(f.query("SELECT count(*) FROM whole"), "[[3]]").all+f.describe("whole").all, "security")
	}, catalog.Postgres)
}

func TestDescribeShowsNoValueOfAMaskedColumn(t *testing.T) {
	const enum = "ALTER TABLE customers MODIFY email enum('hidden-ann', 'hidden-bob') DEFAULT 'hidden-bob', ADD sent set('bo@example.org', 'none')"
	definitions := map[catalog.Engine]string{
		catalog.Postgres: `CREATE TYPE who AS ENUM ('hidden-ann', 'hidden-bob'); ALTER TABLE customers ALTER email TYPE who USING email::who,
			ALTER email SET DEFAULT 'hidden-bob', ADD CHECK (email <> 'hidden-ann' OR id = 1);
			CREATE INDEX a ON customers ((email = 'hidden-ann')) WHERE email <> 'hidden-bob'; CREATE INDEX b ON customers ((note = 'bo@example.org'), (id + 7))`,
		catalog.MySQL:   enum + ", ADD INDEX a ((email = 'hidden-ann')), ADD INDEX b ((id + 7)), ADD known int DEFAULT (email = 'hidden-ann')",
		catalog.MariaDB: enum + ", ADD known int DEFAULT (email = 'hidden-ann'), ADD more int DEFAULT (id + 7)",
		catalog.SQLite: `CREATE INDEX a ON customers (EMAIL /* hidden-ann */ IN ('hidden-ann', x'68696464656e')) WHERE email <> 'hidden-bob';
			CREATE INDEX "bo@example.org" ON customers (note = 'bo@example.org', id + 7)`,
	}
	each(t, "", func(t *testing.T, f *fixture) {
		f.db.Exec(t, definitions[f.db.Engine])
		all := f.describe("customers").all + f.query("DESCRIBE customers").all
		lacks(t, all, "hidden-", "68696464", "bo@example.org")
		testkit.Contains(t, all, "'***'", "+ 7")
	})
}

func TestACountThatTimesOutIsNotTakenForASmallOne(t *testing.T) {
	const slow = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000000000)
		SELECT id FROM customers WHERE email = 'hidden-ann' AND id < (SELECT count(*) FROM n)`
	each(t, "auto.probe = 'auto'\nlimits.statement_timeout = '300ms'\nlimits.k_anonymity = 1", func(t *testing.T, f *fixture) {
		lacks(t, f.auto().want(f.query(slow), "E_K_ANON", "could not be counted").all, "fewer")
	}, catalog.Postgres, catalog.SQLite)
}
