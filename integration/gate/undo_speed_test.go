package gate

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/undo"
)

var measure = flag.Bool("changes.measure", false, "time undo's cost, long scripts and a backfill of a million rows")

// eachMeasured runs a measurement on every engine, with a table of so many thousand rows.
func eachMeasured(t *testing.T, thousands int, test func(t *testing.T, db *servers.Database)) {
	if !*measure {
		t.Skip("needs -changes.measure")
	}
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, "CREATE TABLE prices (id integer PRIMARY KEY, sku varchar(20), cents integer, note text)",
			fmt.Sprintf(`INSERT INTO prices WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
				SELECT a.i * 1000 + b.i, concat('sku-', a.i, b.i), b.i, 'a few words about it' FROM n a, n b WHERE a.i < %d`, thousands))
		db.Analyze(t)
		test(t, db)
	})
}

// ranFor is the duration of the last run, before the wait that hides it from the agent.
func (f *fixture) ranFor() int64 {
	runs := slices.DeleteFunc(f.log.all(), func(r audit.Record) bool { return r.Event != audit.Run })
	return runs[len(runs)-1].DurationMS
}

func TestMeasureWhatKeepingRowsCosts(t *testing.T) {
	eachMeasured(t, 10, func(t *testing.T, db *servers.Database) {
		store, err := undo.OpenStore(files.Path{Base: t.TempDir(), Name: "undo"})
		testkit.NoError(t, err)
		var fixtures []*fixture
		for _, options := range []inprocess.Options{{Settings: "limits.undo_rows = 0"}, {}, {Changes: store}} {
			options.DB, options.User, options.Settings = db, servers.Admin, writeTier+"\n"+options.Settings
			fixtures = append(fixtures, startFixture(t, options))
			fixtures[len(fixtures)-1].want(fixtures[len(fixtures)-1].plan("DELETE FROM prices WHERE id = 1"), "ok")
		}
		var ran, answered [3][]int64
		for range 15 {
			for i, f := range fixtures {
				started := time.Now()
				got, _ := f.approved("UPDATE prices SET cents = cents + 1")
				f.want(got, "ok", `"affected":10000`)
				ran[i], answered[i] = append(ran[i], f.ranFor()), append(answered[i], time.Since(started).Milliseconds())
			}
		}
		median := func(times []int64) int64 { return slices.Sorted(slices.Values(times))[len(times)/2] }
		for i, name := range []string{"not kept", "in memory", "on disk"} {
			t.Logf("%-9s ran for %d ms, and took %d ms from the request to the answer", name, median(ran[i]), median(answered[i]))
		}
	})
}

func TestMeasureLongScripts(t *testing.T) {
	eachMeasured(t, 0, func(t *testing.T, db *servers.Database) {
		f := newFixture(t, db, writeTier)
		for _, statements := range []int{1000, 10000} {
			var script strings.Builder
			for id := range statements {
				fmt.Fprintf(&script, "INSERT INTO prices VALUES (%d, 'sku-%[1]d', 5, 'a few words about it');\n", id)
			}
			started := time.Now()
			got, _ := f.decide(f.apply(script.String()), yes)
			applied := time.Now()
			got, _ = f.decide(f.undo(f.want(got, "ok").Change), yes)
			f.want(got, "ok")
			t.Logf("%d INSERTs took %.1f s, and their undo %.1f s", statements, applied.Sub(started).Seconds(), time.Since(applied).Seconds())
		}
	})
}

func TestMeasureABackfill(t *testing.T) {
	eachMeasured(t, 1000, func(t *testing.T, db *servers.Database) {
		f, started := newFixture(t, db, ddlTier), time.Now()
		pending := f.apply(`ALTER TABLE prices ADD COLUMN euros integer; UPDATE prices SET euros = cents / 100 WHERE euros IS NULL;
			CREATE INDEX by_euros ON prices (euros)`)
		f.next().answer <- yes
		f.want(f.run(pending.Ticket, time.Minute), "ok", `{"affected":1000000}`)
		t.Logf("one approval, and %.1f s", time.Since(started).Seconds())
	})
}
