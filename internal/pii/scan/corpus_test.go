package scan

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
)

var defogDatabases = strings.Fields("academic advising atis broker car_dealership derm_treatment ewallet geography restaurants scholar yelp")

// scanCorpus loads one public database and scans it.
func scanCorpus(t *testing.T, engine catalog.Engine, set, name string) (Config, Result) {
	t.Helper()
	script := func(part string) string {
		return servers.ReadShared(t, "corpus", set, "schemas", name, part+"."+string(engine)+".sql")
	}
	db := servers.Get(t, engine).Create(t, script("schema"), script("data"))
	config := configFor(t, db.Target(servers.Reader))
	return config, run(t, config)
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
			_, result := scanCorpus(t, catalog.Postgres, set, name)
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

func TestDefogQueries(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		var split querySplit
		for _, name := range defogDatabases {
			config, result := scanCorpus(t, server.Engine, "defog", name)
			split.add(t, name, config, result)
		}
		t.Logf("%+v", split)
		if split.run == 0 || split.run < 4*(split.asked+split.refused) {
			t.Error("under 80% of the queries run with no question")
		}
	}, catalog.Postgres, catalog.SQLite)
}

// querySplit counts what becomes of the defog queries once the masks and the
// plain columns are accepted, and the quasi-identifiers declined.
type querySplit struct{ run, asked, refused int }

func (s *querySplit) add(t *testing.T, database string, config Config, result Result) {
	t.Helper()
	rules := MaskRules(result.Masks...).With(PlainRules(slices.Concat(result.Plains, result.Quasi)...))
	judge := analyzer.New(config.Catalog, analyzer.Config{
		Ruling:    rules.Compile().Ruling,
		Seen:      new(Seen).With(result.Masks, result.Plains, result.Quasi, result.Quiet).Has,
		Detectors: true, DigitDetectors: true, MaxRows: 200,
	})
	for line := range strings.Lines(servers.ReadShared(t, "corpus", "defog", "queries.jsonl")) {
		var query struct{ DB, Dialect, SQL string }
		must(t, json.Unmarshal([]byte(line), &query))
		if query.DB != database || query.Dialect != string(config.Catalog.Engine) {
			continue
		}
		tidied := syntax.Tidy(config.Catalog.Engine.Dialect(), query.SQL, 200)
		switch analysis, err := judge.Analyze(tidied.SQL, false); {
		case err != nil:
			s.refused++
		case analysis.Inert():
			s.run++
		default:
			s.asked++
		}
	}
}
