package weight

import (
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

var survey = flag.Bool("survey", false, "run the surveys behind docs/weight.md, which take minutes")

func surveyEach(t *testing.T, test func(*testing.T, *servers.Server)) {
	if !*survey {
		t.Skip("needs -survey")
	}
	servers.Each(t, test)
}

func dialectName(engine catalog.Engine) string {
	return strings.Replace(string(engine), "mariadb", "mysql", 1)
}

// tally compares verdicts with the rows that queries really examine. A mistake
// is far when those rows are more than twice, or less than half, the limit.
type tally struct {
	limits                                                             Limits
	queries, heavy, falsePasses, farPasses, falseRefusals, farRefusals int
}

func (y *tally) add(t *testing.T, s *scale, sql string) {
	got, sql, err := s.weigh(t, sql, y.limits)
	if err != nil {
		t.Logf("not weighed: %v: %s", err, sql)
		return
	}
	rows, limit := s.measure(t, sql), float64(y.limits.Refuse)
	y.queries++
	count := func(counter *int, holds bool) {
		if holds {
			*counter++
		}
	}
	heavy, refused := rows > limit, got.Verdict == REFUSE
	count(&y.heavy, heavy)
	count(&y.falsePasses, heavy && !refused)
	count(&y.farPasses, rows > 2*limit && !refused)
	count(&y.falseRefusals, !heavy && refused)
	count(&y.farRefusals, rows < limit/2 && refused)
	if heavy != refused {
		t.Logf("%s at %.0f rows, really %.0f: %s [%s]", got.Verdict, got.Examined, rows, strings.Join(strings.Fields(sql), " "), got.Summary)
	}
}

func (y *tally) report(t *testing.T) {
	t.Logf("%+v", *y)
	if mistakes := y.falsePasses + y.falseRefusals; y.queries == 0 || mistakes*4 > y.queries {
		t.Errorf("%d of %d verdicts are wrong", mistakes, y.queries)
	}
}

func TestSurveyBenchmarkData(t *testing.T) {
	queries, err := os.ReadFile("testdata/shop.sql")
	testkit.NoError(t, err)
	surveyEach(t, func(t *testing.T, server *servers.Server) {
		load, vacuum, found := strings.Cut(servers.ReadShared(t, "bench", "sql", dialectName(server.Engine)+".sql"), "VACUUM")
		db := server.Create(t, load)
		if found {
			db.Exec(t, "VACUUM"+vacuum)
		}
		scale, y := newScale(t, db), tally{limits: Limits{Warn: 20_000, Refuse: 200_000}}
		for sql := range strings.Lines(string(queries)) {
			y.add(t, scale, sql)
		}
		y.report(t)
	})
}

func TestSurveyCorpus(t *testing.T) {
	surveyEach(t, func(t *testing.T, server *servers.Server) {
		// These tables are small, so the limits are too.
		y, dialect := tally{limits: Limits{Warn: 1000, Refuse: 1000}}, dialectName(server.Engine)
		for _, set := range []string{"spider", "defog", "tpch"} {
			byDatabase := map[string][]string{}
			for line := range strings.Lines(servers.ReadShared(t, "corpus", set, "queries.jsonl")) {
				var query struct{ DB, Dialect, SQL string }
				if testkit.NoError(t, json.Unmarshal([]byte(line), &query)); query.Dialect == dialect {
					byDatabase[query.DB] = append(byDatabase[query.DB], query.SQL)
				}
			}
			for name, queries := range byDatabase {
				t.Run(name, func(t *testing.T) {
					script := func(part string) string {
						return servers.ReadShared(t, "corpus", set, "schemas", name, part+"."+dialect+".sql")
					}
					db := server.CreateNamed(t, name, script("schema"), script("data"))
					// Some scripts change their session, so the queries get a new one.
					db.DB.SetMaxIdleConns(0)
					db.DB.SetMaxIdleConns(1)
					db.Analyze(t)
					scale := newScale(t, db)
					for _, sql := range queries {
						y.add(t, scale, sql)
					}
				})
			}
		}
		y.report(t)
	})
}

func TestSurveyFiftyMillionRows(t *testing.T) {
	surveyEach(t, func(t *testing.T, server *servers.Server) {
		db := createBig(t, server, 50_000, "")
		db.Analyze(t)
		scale := newScale(t, db)
		for sql, want := range map[string]Verdict{
			"SELECT * FROM big ORDER BY id LIMIT 5": OK, "SELECT * FROM big ORDER BY unindexed LIMIT 5": REFUSE,
		} {
			got, _, err := scale.weigh(t, sql, limits)
			if t.Logf("%s: %+v", sql, got); err != nil || got.Verdict != want {
				t.Errorf("want %s; error %v", want, err)
			}
		}
	})
}
