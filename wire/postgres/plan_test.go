package postgres

import (
	"testing"
	"time"

	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/weight"
	"github.com/locksql/locksql/wire"
)

func TestPlansWeighAsTheyRun(t *testing.T) {
	db := create(t, `
CREATE TABLE big (id int PRIMARY KEY, grp int, x int) WITH (autovacuum_enabled = off);
INSERT INTO big SELECT g, g % 1000, g FROM generate_series(1, 50000) g; CREATE INDEX ON big (grp);
CREATE TABLE small WITH (autovacuum_enabled = off) AS SELECT g AS id FROM generate_series(1, 500) g;
CREATE TABLE grown WITH (autovacuum_enabled = off) AS SELECT id FROM small;
ANALYZE;
CREATE TABLE unmeasured WITH (autovacuum_enabled = off) AS SELECT id FROM big`)
	db.Exec(t, "ALTER DATABASE "+db.Name+" SET min_parallel_table_scan_size = 0", "ALTER DATABASE "+db.Name+" SET parallel_setup_cost = 0")
	c := connect(t, db.Target(servers.Writer))
	_, err := c.Explain(t.Context(), c.statement("SELECT * FROM grown WHERE id = 7", "grown"))
	testkit.NoError(t, err)
	db.Exec(t, "INSERT INTO grown SELECT id FROM big")
	for sql, want := range map[string]weight.Verdict{
		"SELECT 1": weight.OK,
		"SELECT * FROM big WHERE id = 7 AND x > 0":                                            weight.OK,
		"SELECT * FROM big WHERE grp = 7 AND x > 0":                                           weight.OK,
		"SELECT id FROM big ORDER BY id LIMIT 5":                                              weight.OK,
		"SELECT EXISTS (SELECT FROM big) LIMIT 1":                                             weight.OK,
		"SELECT EXISTS (SELECT FROM big WHERE x = 7) LIMIT 1":                                 weight.REFUSE,
		"SELECT ARRAY(SELECT x FROM big) LIMIT 1":                                             weight.REFUSE,
		"SELECT id FROM big WHERE EXISTS (SELECT FROM big) LIMIT 5 OFFSET 15000":              weight.REFUSE,
		"SELECT max(id) FROM big":                                                             weight.OK,
		"SELECT * FROM big b JOIN big c USING (id) WHERE b.grp = 7":                           weight.OK,
		"SELECT * FROM small WHERE id NOT IN (SELECT id FROM small)":                          weight.OK,
		"SELECT id IN (SELECT id FROM small) FROM small":                                      weight.OK,
		"SELECT (SELECT x FROM big WHERE id = s.id) FROM small s":                             weight.OK,
		"UPDATE big SET x = 0 WHERE id = 7":                                                   weight.OK,
		"INSERT INTO big VALUES (0, 0, 0), (-1, 0, 0)":                                        weight.OK,
		"WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n FROM r) SELECT n FROM r":             weight.WARN,
		"SELECT id FROM big ORDER BY x LIMIT 5":                                               weight.REFUSE,
		"SELECT id FROM big ORDER BY id LIMIT 5 OFFSET 40000":                                 weight.REFUSE,
		"SELECT * FROM big WHERE x = 7":                                                       weight.REFUSE,
		"SELECT * FROM big WHERE id > 20000 AND x = 7":                                        weight.REFUSE,
		"SELECT sum(x) FROM big":                                                              weight.REFUSE,
		"SELECT count(*) FROM small a, small b":                                               weight.REFUSE,
		"SELECT (SELECT count(*) FROM small WHERE id < s.id) FROM small s":                    weight.REFUSE,
		"SELECT * FROM unmeasured WHERE id = 7 LIMIT 1":                                       weight.REFUSE,
		"SELECT * FROM grown WHERE id = 7":                                                    weight.REFUSE,
		"SELECT count(*) FROM generate_series(1, 1000000)":                                    weight.REFUSE,
		"SELECT count(*) FROM generate_series(1, 1000) a, generate_series(1, 100) b":          weight.REFUSE,
		"SELECT count(*) FROM small, jsonb_each(jsonb_build_object('id', id)) WHERE id < 200": weight.OK,
		"SELECT count(*) FROM generate_series(now() - '3 day'::interval, now(), '1 day') d JOIN small s ON s.id > extract(day FROM d) AND s.id < 200": weight.OK,
		"DELETE FROM big WHERE x = 7": weight.REFUSE,
	} {
		statement := c.statement(sql, "big", "small", "grown", "unmeasured")
		root, err := c.Explain(t.Context(), statement)
		testkit.NoError(t, err)
		if got := weight.Weigh(root, weight.Facts{Relations: statement.Relations}, weight.Limits{Warn: 5000, Refuse: 10000}); got.Verdict != want {
			t.Errorf("%s: got %+v, want %v", sql, got, want)
		}
	}
	same(t, "rows after explaining writes", db.Value(t, "SELECT count(*) FROM big WHERE x = id"), "50000")
}

func TestAReadUsesOnlyAPlanJustMadeForIt(t *testing.T) {
	c := connect(t, create(t).Target(servers.Reader))
	// The server fixes 'now' as it parses.
	const sql = "SELECT 'now'::timestamptz = now()"
	for _, test := range []struct {
		name, explained string
		age             time.Duration
		parsedAnew      string
	}{
		{"the same, at once", sql, -time.Hour, "f"},
		{"the same, later", sql, time.Second, "t"},
		{"another", "SELECT false", -time.Hour, "t"},
	} {
		_, err := c.Explain(t.Context(), c.statement(test.explained))
		testkit.NoError(t, err)
		c.kept.at = time.Now().Add(-test.age)
		same(t, test.name, c.rows(sql), [][]string{{test.parsedAnew}})
	}
}

func translated(text string) (*wire.Node, error) {
	root, err := readPlan([]byte(text))
	if err != nil {
		return nil, err
	}
	return new(translator).translate(root)
}

func TestUnreadablePlans(t *testing.T) {
	for _, text := range []string{``, `{}`, `[{}]`, `[{"Plan": {}}]`, `[{"Plan": {"Node Type": "Teleport", "Plan Rows": 1}}]`,
		`[{"Plan": {"Node Type": "Limit", "Plan Rows": 1, "Plans": [null]}}]`, `[{"Plan": {"Node Type": "Seq Scan", "Plan Rows": "few"}}]`} {
		_, err := translated(text)
		wantError(t, err, wire.ErrUnreadablePlan)
	}
}

func FuzzPlan(f *testing.F) {
	f.Add(`[{"Plan": {"Node Type": "Limit", "Plan Rows": 5, "Plans": [{"Node Type": "Nested Loop", "Join Type": "Semi", "Total Cost": 9, "Plans": [
		{"Node Type": "Seq Scan", "Alias": "a", "Filter": "(hashed SubPlan 1)", "Plans": [{"Node Type": "Result", "Parent Relationship": "SubPlan", "Subplan Name": "SubPlan 1"}]},
		{"Node Type": "Bitmap Heap Scan", "Plans": [{"Node Type": "Bitmap Index Scan", "Index Cond": "(id = a.id)"}]}]}]}}]`)
	f.Fuzz(func(t *testing.T, text string) {
		if root, err := translated(text); err == nil {
			weight.Weigh(root, weight.Facts{}, weight.Limits{Warn: 1, Refuse: 2})
		} else {
			wantError(t, err, wire.ErrUnreadablePlan)
		}
	})
}
