package drivers

import (
	"fmt"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
)

// Whatever follows SET is applied or refused: the session goes on, and another client sees no change.
// The gate's goroutines make coverage noisy, so fuzz it with -fuzzminimizetime 0.
func FuzzSet(f *testing.F) {
	for _, seed := range []string{
		"TIME ZONE INTERVAL '-04:00' HOUR TO MINUTE", `LOCAL search_path TO "a""b", 'c', public`, "DateStyle = SQL, DMY",
		"SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE, READ ONLY", "CONSTRAINTS a.b, c DEFERRED",
		"NAMES 'utf8' COLLATE utf8_bin, @@session.time_zone := '+03:00'", "sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES')",
		"statement_timeout = '1min'", "lc_time_names = (SELECT 'fr_FR'), autocommit = DEFAULT",
	} {
		f.Add(seed)
	}
	inprocess.Home(f)
	const moment = "SELECT concat(at, ' ', 1 / 3.0) FROM events"
	fixtures := map[*fixture]string{}
	for engine, kind := range map[catalog.Engine]string{catalog.Postgres: "timestamptz", catalog.MariaDB: "timestamp"} {
		db := servers.Get(f, engine).Create(f, "CREATE TABLE events (at "+kind+"); INSERT INTO events VALUES ('2026-01-15 12:00')")
		fixtures[start(f, db, "detectors = []\nlimits.connections = 1", "")] = db.Value(f, moment)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		for fixture, want := range fixtures {
			c := fixture.connect(t)
			_, err := c.ExecContext(t.Context(), "SET "+strings.ReplaceAll(rest, "\x00", ""))
			if strings.Contains(fmt.Sprint(err), "the console failed") {
				t.Fatal(err)
			}
			c.do("ROLLBACK")
			_, _ = c.ExecContext(t.Context(), moment) // it takes the settings to the only connection, or fails by them
			fixture.connect(t).reads(moment, want)
		}
	})
}
