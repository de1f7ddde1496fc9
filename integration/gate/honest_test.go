package gate

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

var honestFiles = flag.String("honest", "testdata/honest/*.txt", "files of honest reads, one a line")

// Each line is tried on every engine, and where the engine runs it, so must the gate.
// A line that ends in "=> CODE" is one that the gate refuses on purpose.
func TestHonestReadsRun(t *testing.T) {
	var reads []string
	for _, file := range testkit.Get(filepath.Glob(*honestFiles))(t) {
		reads = append(reads, dataLines(t, file)...)
	}
	valid, engines := map[string]bool{}, 0
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		f := newFixture(t, server.Create(t, storeFor(t, server.Engine)...), "detectors = []\n"+noReviews).auto()
		f.db.Analyze(t)
		tried, ran := 0, 0
		for _, line := range reads {
			sql, refusals, _ := strings.Cut(line, " => E_")
			if _, err := f.db.DB.Exec(sql); err != nil {
				continue
			}
			valid[line] = true
			tried++
			if got := f.query(sql); got.outcome == "ok" {
				ran++
			} else if refusals == "" || !slices.Contains(strings.Fields("E_"+refusals), got.outcome) {
				t.Errorf("%s\n\t%s", sql, got.all)
			}
		}
		engines++
		t.Logf("the gate ran %d of the %d reads that the engine runs", ran, tried)
	})
	if engines == len(servers.Engines) {
		servers.Get(t, catalog.Postgres).SkipBefore(t, 15)
	}
	for _, line := range reads {
		if engines == len(servers.Engines) && !valid[line] {
			t.Errorf("no engine runs %s", line)
		}
	}
}

func dataLines(t *testing.T, path string) []string {
	return slices.DeleteFunc(strings.Split(string(testkit.Get(os.ReadFile(path))(t)), "\n"), func(line string) bool {
		return line == "" || strings.HasPrefix(line, "-- ")
	})
}

// storeFor is the script of testdata/store.sql for one engine.
func storeFor(t *testing.T, engine catalog.Engine) (script []string) {
	for _, line := range dataLines(t, "testdata/store.sql") {
		if engines, rest, _ := strings.Cut(line, " "); engines[0] == '@' {
			if line = rest; !strings.Contains(engines, string(engine)) {
				continue
			}
		}
		if engine == catalog.Postgres {
			line = strings.ReplaceAll(line, "`", `"`)
		}
		script = append(script, line)
	}
	return script
}
