package effect_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/integration/servers"
)

var (
	graphs = flag.Int("graphs", 3, "how many random schemas to try on each engine")
	seed   = flag.Uint64("seed", 1, "the seed of the first random schema")
)

const randomTables, randomRows = 4, 8

// randomSchema gives each table two foreign keys to any table, itself included, so cycles and diamonds are common.
func randomSchema(r *rand.Rand, engine catalog.Engine) (script []string) {
	var keys, fills []string
	for table := range randomTables {
		var own, rows []string
		for _, column := range []string{"a", "b"} {
			actions := []string{"CASCADE", "CASCADE", "SET NULL"}
			key := fmt.Sprintf("FOREIGN KEY (%s) REFERENCES t%d (id) ON DELETE %s ON UPDATE %s",
				column, r.IntN(randomTables), actions[r.IntN(3)], actions[r.IntN(3)])
			if engine == catalog.SQLite {
				own = append(own, ", "+key)
			} else {
				keys = append(keys, fmt.Sprintf("ALTER TABLE t%d ADD %s", table, key))
			}
		}
		parent := func() string { return []string{"NULL", fmt.Sprint(1 + r.IntN(randomRows))}[r.IntN(2)] }
		for id := 1; id <= randomRows; id++ {
			rows = append(rows, fmt.Sprintf("(%d, %d, %s, %s)", 100*table+id, id, parent(), parent()))
		}
		script = append(script, fmt.Sprintf("CREATE TABLE t%d (tag int, id int PRIMARY KEY, a int, b int%s)", table, strings.Join(own, "")))
		fills = append(fills, fmt.Sprintf("INSERT INTO t%d VALUES %s", table, strings.Join(rows, ", ")))
	}
	return append(append(script, fills...), keys...)
}

func TestRandomGraphs(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		ran, cascaded := 0, 0
		for graph := range uint64(*graphs) {
			t.Run(fmt.Sprint("seed", *seed+graph), func(t *testing.T) {
				r := rand.New(rand.NewPCG(*seed+graph, 0))
				w := newWorld(t, server.Create(t, randomSchema(r, server.Engine)...))
				writes := []string{"DELETE FROM t%d WHERE id %% 4 = %d", "DELETE FROM t%d WHERE id = 1 + %d", "UPDATE t%d SET id = id + 50 WHERE id %% 4 = %d"}
				if server.Engine != catalog.Postgres {
					writes = append(writes, "REPLACE INTO t%d (id) VALUES (1 + %d)")
				}
				for i := range len(writes) * randomTables {
					sql := fmt.Sprintf(writes[i/randomTables], i%randomTables, r.IntN(4))
					reach := w.reach(t, sql)
					// InnoDB refuses an update that cascades back into its own table.
					if w.verify(t, sql, reach) != nil {
						continue
					}
					ran++
					for _, c := range reach.Changes {
						if c.Cause == effect.Cascade {
							cascaded += int(w.count(t, c))
						}
					}
				}
			})
		}
		if t.Logf("%d writes cascaded to %d rows", ran, cascaded); cascaded < ran || ran < 6**graphs {
			t.Error("too few to prove anything")
		}
	})
}

func TestALongChainOfRowsIsCounted(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		w := newWorld(t, server.Create(t, `CREATE TABLE links (tag int, id int PRIMARY KEY, up int REFERENCES links ON DELETE CASCADE);
			CREATE INDEX up ON links (up);
			INSERT INTO links WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 900) SELECT i, i, NULLIF(i - 1, 0) FROM n`))
		w.checkCase(t, "DELETE FROM links WHERE id = 1", "delete 1 links, cascade delete 899 links")
	}, catalog.Postgres, catalog.SQLite)
}

func TestTooManyPathsAreNotCounted(t *testing.T) {
	script := []string{"CREATE TABLE t0 (tag int, id int PRIMARY KEY)"}
	for i := 1; i <= 40; i++ {
		script = append(script, fmt.Sprintf(`CREATE TABLE t%d (tag int, id int PRIMARY KEY,
			a int REFERENCES t%d ON DELETE CASCADE, b int REFERENCES t%[2]d ON DELETE CASCADE)`, i, i-1))
	}
	w := newWorld(t, servers.Get(t, catalog.SQLite).Create(t, script...))
	changes := w.reach(t, "DELETE FROM t0").Changes
	if len(changes) != 41 {
		t.Fatalf("%d tables are named", len(changes))
	}
	for i, c := range changes {
		if w.count(t, c); (c.Uncounted == "") != (i <= 7) {
			t.Errorf("%s: uncounted is %q", c.Table, c.Uncounted)
		}
	}
}
