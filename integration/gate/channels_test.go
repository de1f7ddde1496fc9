package gate

import (
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy"
)

// Only the least time is asserted, which no load on the machine can undercut.
func TestAProbeIsAnsweredOnTheStepWhateverItsOutcome(t *testing.T) {
	f := onSQLite(t, `auto.probe = "auto"`).auto()
	for sql, outcome := range map[string]string{
		"SELECT id FROM customers WHERE note LIKE 'w%'":       "ok",
		"SELECT id FROM customers WHERE email = 'hidden-ann'": "E_K_ANON",
		"SELECT json_extract(note, '$.a') FROM customers":     "failed",
	} {
		started := time.Now()
		lacks(t, f.want(f.query(sql), outcome).all, "duration", "_ms")
		if taken := time.Since(started); taken < 250*time.Millisecond {
			t.Errorf("%s was answered after %s", sql, taken)
		}
	}
}

func TestAFailedPlanningQuotesNothingOfTheServers(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		// The planner folds the cast, and its error holds the text.
		f.db.Exec(t, "CREATE VIEW broken AS SELECT id, note FROM customers WHERE id = 'hidden-constant'::text::integer")
		got := f.auto().query("SELECT id FROM broken")
		lacks(t, f.want(got, "E_INVALID_SQL").all, "hidden-")

		f.gate.SetSwitches(proxy.Switches{})
		got, _ = f.approved("SELECT id FROM broken WHERE note LIKE 'w%'")
		lacks(t, f.want(got, "E_ENGINE", "details are shown on the console").all+f.log.text(), "hidden-")
		testkit.Contains(t, f.screen(), "hidden-constant")
	}, catalog.Postgres)
}
