package gate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy"
)

// roomy gives a brief run its longest time, which a busy machine needs.
const roomy = "limits.explain_rows_refuse = 5000000"

// briefly repeats a read until it has run unweighed often enough for a server to keep its plan.
func (f *fixture) briefly(sql string) (got answer) {
	f.t.Helper()
	runs := 0
	testkit.Eventually(f.t, "it runs unweighed: "+sql, func() bool {
		for range 8 {
			got = f.want(f.query(sql), "ok")
			records := f.log.all()
			if records[len(records)-1].Verdict == "BRIEF" {
				runs++
			}
		}
		return runs > 6
	})
	return got
}

func (f *fixture) briefRuns() (runs []audit.Record) {
	return slices.DeleteFunc(f.log.all(), func(r audit.Record) bool { return r.Event != audit.Run || r.Verdict != "BRIEF" })
}

func TestHeavyValuesInALightShapeAreNotRunUnasked(t *testing.T) {
	each(t, roomy, func(t *testing.T, f *fixture) {
		f.db.Exec(t, "CREATE TABLE big (id integer PRIMARY KEY)", `INSERT INTO big
			WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 199) SELECT a.i * 200 + b.i FROM n a, n b`)
		f.db.Analyze(t)
		const pairs = "SELECT count(*) FROM big a JOIN big b ON a.id %% 7 < b.id %% 5 " +
			"WHERE a.id BETWEEN 1 AND %d AND b.id BETWEEN 1 AND %[1]d"
		f.auto().wantRows(f.briefly(fmt.Sprintf(pairs, 1)), "[[0]]")
		got := f.query(fmt.Sprintf(pairs, 40000))
		if got.outcome != "pending" && got.outcome != "E_COST" {
			t.Errorf("the heavy read gives %s", got.all)
		}
		runs := f.briefRuns()
		ran := slices.DeleteFunc(f.log.all(), func(r audit.Record) bool { return r.Event != audit.Run || r.Error != "" })
		if strings.Count(f.screen(), "auto-approved") != len(ran) {
			t.Error("the human is shown a run that did not count")
		}
		testkit.Contains(t, runs[len(runs)-1].SQL+runs[len(runs)-1].Error, "40000", "weighed next")
		f.wantRows(f.briefly(fmt.Sprintf(pairs, 2)), "[[1]]")
	})
}

func TestABriefRunMeetsNoOutdatedMask(t *testing.T) {
	each(t, roomy, func(t *testing.T, f *fixture) {
		const read = "SELECT label FROM labels WHERE id = 1"
		f.db.Exec(t, "CREATE VIEW labels AS SELECT id, CAST(country AS char(10)) AS label FROM customers")
		f.want(f.auto().briefly(read), "ok", "BE")
		f.db.Exec(t, "DROP VIEW labels", "CREATE VIEW labels AS SELECT id, CAST(email AS char(10)) AS label FROM customers")
		lacks(t, f.query(read).all, "hidden-")

		const all = "SELECT * FROM orders WHERE id = 1"
		f.wantRows(f.briefly(all), "[[1,1,10]]")
		f.db.Exec(t, "ALTER TABLE orders ADD added varchar(20) DEFAULT 'new'")
		f.wantRows(f.query(all), `[[1,1,10,"<redacted>"]]`)
		f.wantRows(f.briefly(all), `[[1,1,10,"<redacted>"]]`)
	})
}

func TestABriefRunNeedsItsRecords(t *testing.T) {
	f := onSQLite(t, roomy).auto()
	for write := 1; write <= 2; write++ {
		f.briefly(readCustomers)
		f.log.failIn(write)
		f.want(f.query(readCustomers), "failed", "audit log")
	}
}

func TestOnlyAnInertReadInAutoModeRunsUnweighed(t *testing.T) {
	for _, c := range []struct{ settings, sql string }{
		{roomy + "\nauto.probe = 'auto'", "SELECT id FROM customers WHERE note = 'none'"},
		{roomy + "\nproduction = true\nauto.read = 'auto'", readCustomers},
		{roomy + "\nreferences = true", readCustomers},
		{roomy + "\nlimits.explain_cost_refuse = 1e9", readCustomers},
		{"limits = {explain_rows_warn = 1000, explain_rows_refuse = 99999}", readCustomers},
	} {
		t.Run(c.settings, func(t *testing.T) {
			f := onSQLite(t, c.settings).auto()
			for range 3 {
				f.want(f.query(c.sql), "ok")
			}
			if len(f.briefRuns()) > 0 {
				t.Errorf("it ran unweighed: %s", f.log.text())
			}
		})
	}
	f := onSQLite(t, roomy).auto()
	f.briefly(readCustomers)
	f.gate.SetSwitches(proxy.Switches{})
	_, shown := f.approved(readCustomers)
	testkit.Contains(t, shown.whole(), "verdict OK")
}

// A plan is always weighed, and runs as it is written.
func TestATemplateGivesWhatItsStatementWould(t *testing.T) {
	each(t, roomy, func(t *testing.T, f *fixture) {
		f.db.Exec(t, `INSERT INTO customers VALUES (4, NULL, '''', ''), (5, NULL, '07', ''), (6, NULL, '7', ''), (7, NULL, 'é', '')`)
		for condition, values := range map[string][]string{
			"id = %s":                          {"1", "2", "0", "'2'", "(3)", "2147483648", "1.0", "-1", "99999999999999999999"},
			"id < %s AND NOT id = 1":           {"3", "2147483647", "9223372036854775807", "'x'"},
			"country = %s":                     {"'BE'", "'FR'", "'be'", "'BE '", `''''`, `'\\'`, "'é'", "''", "'7'", "7", "'$1 ?1'"},
			"country IN (%s, 'FR') OR id = 1":  {"'BE'", "'07'", "NULL"},
			"id BETWEEN %s AND 3":              {"1", "3", "4"},
			"country >= CAST(%s AS char(1))":   {"'BZ'", "'FZ'", "7"},
			"country LIKE 'B%%' AND id <> %s ": {"1", "2"},
		} {
			for _, value := range values {
				sql := "SELECT id, country FROM customers WHERE " + fmt.Sprintf(condition, value) + " ORDER BY id LIMIT 9"
				want := f.auto().plan(sql)
				if want.outcome == "ok" {
					want = f.run(want.PlanID, 0)
				}
				got := f.query(sql)
				if got.outcome != want.outcome || string(got.Rows) != string(want.Rows) {
					t.Errorf("%s gives %s, and as a plan %s", sql, got.all, want.all)
				}
				if want.outcome == "ok" {
					f.wantRows(f.briefly(sql), string(want.Rows))
				}
			}
		}
	})
}

func TestATemplateKeepsNoMoment(t *testing.T) {
	each(t, roomy, func(t *testing.T, f *fixture) {
		const read = "SELECT 'now'::timestamp FROM orders WHERE id = 1"
		first := f.auto().briefly(read)
		if string(f.query(read).Rows) == string(first.Rows) {
			t.Errorf("time stands still at %s", first.Rows)
		}
		// A literal is read as days here, and a parameter would be read as seconds.
		f.db.Exec(t, "ALTER TABLE orders ADD took interval DEFAULT '1 day'")
		f.wantRows(f.briefly("SELECT count(*) FROM orders WHERE took = CAST('1' AS interval day)"), "[[3]]")
	}, catalog.Postgres)
}

func TestMoreShapesThanAConnectionKeeps(t *testing.T) {
	each(t, roomy, func(t *testing.T, f *fixture) {
		for range 3 {
			for width := 1; width < 40; width++ {
				f.auto().wantRows(f.query("SELECT id"+strings.Repeat(", id", width)+" FROM orders WHERE id = 2"),
					"[[2"+strings.Repeat(",2", width)+"]]")
			}
		}
	}, catalog.Postgres, catalog.SQLite)
}
