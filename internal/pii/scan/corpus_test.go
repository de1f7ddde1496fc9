package scan

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func TestPublicDatabases(t *testing.T) {
	file, err := os.ReadFile("testdata/labels.txt")
	testkit.NoError(t, err)
	labels := map[string][]string{}
	for line := range strings.Lines(string(file)) {
		words := strings.Fields(line)
		labels[words[0]] = append(labels[words[0]], words[2:]...)
	}
	var missed, extra []string
	personal, others := 0, 0
	compare := func(set, names string) {
		for name := range strings.FieldsSeq(names) {
			script := func(part string) string {
				return servers.ReadShared(t, "corpus", set, "schemas", name, part+".postgres.sql")
			}
			db := servers.Get(t, catalog.Postgres).Create(t, script("schema"), script("data"))
			for column, finding := range run(t, configFor(t, db.Target(servers.Reader))).Findings {
				proposed := finding.Advice == Mask || finding.Advice == Quasi
				if slices.Contains(labels[name], shortName(column)) {
					if personal++; !proposed {
						missed = append(missed, name+"."+shortName(column))
					}
				} else if others++; proposed {
					extra = append(extra, name+"."+shortName(column))
				}
			}
		}
	}
	compare("defog", "academic advising atis broker car_dealership derm_treatment ewallet geography restaurants scholar yelp")
	compare("chinook", "chinook")
	compare("sakila", "pagila")
	t.Logf("missed %d of %d personal columns: %v", len(missed), personal, missed)
	t.Logf("masked %d of %d others: %v", len(extra), others, extra)
	if len(missed)*50 > personal || len(extra)*20 > others {
		t.Error("want at most 2% missed, and at most 5% of the others masked")
	}
}
