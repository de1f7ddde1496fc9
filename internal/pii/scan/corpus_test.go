package scan

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
)

var defogDatabases = strings.Fields("academic advising atis broker car_dealership derm_treatment ewallet geography restaurants scholar yelp")

// scanCorpus loads one public database and scans it.
func scanCorpus(t *testing.T, engine catalog.Engine, set, name string) Result {
	t.Helper()
	script := func(part string) string {
		return servers.ReadShared(t, "corpus", set, "schemas", name, part+"."+string(engine)+".sql")
	}
	db := servers.Get(t, engine).Create(t, script("schema"), script("data"))
	return run(t, configFor(t, db.Target(servers.Reader)))
}

// tally compares proposals with labels.
type tally struct {
	right         int
	wrong, missed []string
}

func (c *tally) add(database string, labels []string, findings []Finding) {
	for _, finding := range findings {
		if at := slices.Index(labels, shortName(finding)); at >= 0 {
			c.right, labels = c.right+1, slices.Delete(labels, at, at+1)
		} else {
			c.wrong = append(c.wrong, database+"."+shortName(finding))
		}
	}
	for _, label := range labels {
		c.missed = append(c.missed, database+"."+label)
	}
}

func TestPublicDatabases(t *testing.T) {
	file, err := os.ReadFile("testdata/labels.txt")
	must(t, err)
	labels := map[string][]string{}
	for line := range strings.Lines(string(file)) {
		words := strings.Fields(line)
		labels[words[0]+" "+words[1]] = append(labels[words[0]+" "+words[1]], words[2:]...)
	}
	var masks, quasi tally
	compare := func(set string, names ...string) {
		for _, name := range names {
			result := scanCorpus(t, catalog.Postgres, set, name)
			masks.add(name, labels[name+" mask"], result.Masks)
			quasi.add(name, labels[name+" quasi"], result.Quasi)
		}
	}
	compare("defog", defogDatabases...)
	compare("chinook", "chinook")
	compare("sakila", "pagila")
	for kind, got := range map[string]tally{"masks": masks, "quasi-identifiers": quasi} {
		t.Logf("%s: %+v", kind, got)
		if got.right < 9*len(got.wrong) || got.right < 9*len(got.missed) {
			t.Errorf("%s: precision or recall is under 90%%", kind)
		}
	}
}
