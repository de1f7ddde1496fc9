package mysql

import (
	"errors"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/weight"
	"github.com/locksql/locksql/wire"
)

const planned = numbers + `;
CREATE TABLE big (id int PRIMARY KEY, n int, loose int, tag varchar(9), KEY (n), KEY (tag, n));
INSERT INTO big SELECT a.n * 500 + b.n, b.n, b.n, concat('t', a.n % 2) FROM numbers a, numbers b WHERE a.n < 60;
CREATE TABLE small (id int PRIMARY KEY, loose int);
INSERT INTO small SELECT n, n FROM numbers WHERE n < 20;
CREATE TABLE dense (n int, KEY (n));
INSERT INTO dense SELECT n % 20 FROM big WHERE id < 2000;
CREATE VIEW totals AS SELECT loose, count(*) AS total FROM big GROUP BY loose;
CREATE VIEW renamed AS SELECT inside.id, inside.loose FROM big inside;
CREATE VIEW negative AS SELECT id FROM big inside WHERE loose < 0 ORDER BY id LIMIT 5`

// Of 30,000 rows in big, 2,000 may be examined quietly and 5,000 at most.
var verdicts = map[weight.Verdict][]string{
	weight.OK: {
		"(SELECT id FROM small LIMIT 3) ORDER BY id DESC LIMIT 1",
		"SELECT 1 LIMIT 1",
		"SELECT * FROM big WHERE id = 7 LIMIT 1",
		"SELECT * FROM big WHERE id = -1 LIMIT 1",
		"SELECT * FROM big LIMIT 5",
		"SELECT id FROM big ORDER BY id LIMIT 5",
		"SELECT * FROM big b WHERE b.id > 50 ORDER BY id LIMIT 200",
		"SELECT * FROM big FORCE INDEX (tag) WHERE tag = 't1' AND n > 3 LIMIT 5",
		"SELECT * FROM renamed ORDER BY id LIMIT 5",
		"SELECT max(id) FROM big LIMIT 1",
		"WITH total AS (SELECT sum(loose) AS n FROM big WHERE id < 500) SELECT x.n / total.n FROM numbers x, total ORDER BY 1 LIMIT 5",
		"WITH g AS (SELECT loose % 9 AS k, count(*) AS n FROM big WHERE id < 300 GROUP BY k) SELECT a.k, sum(b.n) FROM g a JOIN g b ON b.k <= a.k GROUP BY a.k LIMIT 5",
		"SELECT count(*) FROM big WHERE n = 3 LIMIT 1",
		"SELECT count(*) FROM (SELECT loose FROM big LIMIT 10) d LIMIT 1",
		"SELECT * FROM big b LEFT JOIN small s ON s.id = b.loose LIMIT 5",
		"SELECT STRAIGHT_JOIN * FROM big b JOIN numbers x ON x.n = b.loose LIMIT 5",
		"SELECT id, (SELECT count(*) FROM big o WHERE o.n = b.loose) FROM big b LIMIT 5",
		"SELECT id FROM big UNION ALL SELECT id FROM small LIMIT 5",
		`SELECT * FROM big WHERE id = 7 AND tag <> '"rows": 1, \\' LIMIT 1`,
		"SELECT * FROM small, JSON_TABLE(json_array(small.loose), '$[*]' COLUMNS (a int PATH '$')) j LIMIT 5",
		"WITH latest AS (SELECT * FROM big ORDER BY id DESC LIMIT 100) SELECT loose, count(*) FROM latest GROUP BY loose LIMIT 5",
		"SELECT * FROM small WHERE id IN (SELECT loose FROM big WHERE id < 10) LIMIT 5",
		"SELECT id, EXISTS (SELECT 1 FROM big b WHERE b.tag = concat('t', s.id)) FROM small s LIMIT 20",
		"SELECT * FROM big WHERE 50 < id ORDER BY id LIMIT 5",
		"SELECT * FROM big WHERE n IS NOT NULL ORDER BY n DESC LIMIT 5",
		"SELECT * FROM numbers x LEFT JOIN big b ON b.n = x.n ORDER BY x.n % 7 LIMIT 5",
		"SELECT STRAIGHT_JOIN sum(b.loose) FROM big a JOIN big b ON b.n = a.n WHERE a.id < 100 AND a.loose = 7 LIMIT 1",
		"SELECT count(*) FROM small a JOIN small b ON b.loose = a.loose JOIN small c ON c.loose = b.loose LIMIT 1",
		"SELECT STRAIGHT_JOIN count(*) FROM small a, small c, small b WHERE b.loose = a.loose AND c.loose = b.loose LIMIT 1",
		"SELECT count(*) FROM (SELECT loose AS k FROM small a) d JOIN small b ON b.loose = d.k JOIN small c ON c.loose = k LIMIT 1",
		"UPDATE big SET loose = 0 WHERE id = 7",
		"DELETE FROM big WHERE n = 3",
		"INSERT INTO small VALUES (100, 1), (101, (SELECT loose FROM big WHERE id = 1))",
		"INSERT INTO small SELECT id + 100, loose FROM big LIMIT 3",
	},
	weight.WARN: {
		"SELECT * FROM small a, small b LIMIT 5",
		"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 5) SELECT n FROM r LIMIT 5",
		"SELECT sum(loose) FROM big WHERE id < 1500 + 600 LIMIT 1",
	},
	weight.REFUSE: {
		"SELECT id FROM big ORDER BY loose LIMIT 5",
		"SELECT sum(loose) FROM big LIMIT 1",
		"SELECT 1 + count(*) FROM big LIMIT 1",
		"SELECT loose FROM big GROUP BY loose LIMIT 1",
		"SELECT id, sum(loose) OVER () FROM big LIMIT 1",
		"SELECT id FROM big LIMIT 5 OFFSET 20000",
		"SELECT * FROM big WHERE loose = -1 LIMIT 5",
		"SELECT * FROM big b WHERE loose < 0 ORDER BY id LIMIT 5",
		"SELECT * FROM renamed WHERE loose < 0 ORDER BY id LIMIT 5",
		"SELECT * FROM big WHERE id > 50 AND loose < 0 ORDER BY id LIMIT 5",
		"SELECT * FROM totals LIMIT 1",
		"SELECT (SELECT sum(loose) FROM big) LIMIT 1",
		"SELECT count(*) FROM (SELECT loose FROM big ORDER BY loose LIMIT 10) d LIMIT 1",
		"SELECT sum((SELECT count(*) FROM small s WHERE s.loose + x.n > 0)) FROM numbers x LIMIT 1",
		"SELECT count(*) FROM numbers a, numbers b LIMIT 1",
		"SELECT count(*) FROM numbers a JOIN numbers b ON a.n + b.n > 3 LIMIT 1",
		"SELECT id FROM small UNION ALL SELECT sum(loose) FROM big LIMIT 50",
		"SELECT id FROM small UNION ALL SELECT loose FROM big ORDER BY 1 LIMIT 5",
		"SELECT loose FROM big UNION SELECT id FROM small LIMIT 5",
		"SELECT * FROM (SELECT loose FROM big LIMIT 1) a, (SELECT sum(loose) FROM big) b LIMIT 1",
		"SELECT * FROM (SELECT loose FROM big LIMIT 1) a, totals LIMIT 1",
		"SELECT (SELECT id FROM big b WHERE b.loose = s.loose LIMIT 1) FROM small s LIMIT 1",
		// The server counts only the rows that it hopes the LIMIT will need.
		"SELECT id, sum(loose) OVER () FROM big ORDER BY id LIMIT 5",
		"SELECT * FROM negative LIMIT 5",
		"(SELECT id FROM big WHERE loose < 0 ORDER BY id LIMIT 5) UNION ALL (SELECT id FROM small) LIMIT 50",
		"SELECT (SELECT id FROM big WHERE loose < 0 ORDER BY id LIMIT 1), (SELECT id FROM big WHERE loose < -1 ORDER BY id LIMIT 1) LIMIT 1",
		"WITH a AS (SELECT * FROM big), b AS (SELECT * FROM a WHERE loose < 0 ORDER BY id LIMIT 5) SELECT * FROM b LIMIT 5",
		"SELECT b.* FROM small s, big b WHERE s.id = 1 AND b.loose < 0 ORDER BY b.id LIMIT 5",
		"SELECT t.* FROM big t WHERE loose < (SELECT min(t.id) FROM small t) ORDER BY id LIMIT 5",
		"UPDATE big SET n = 0 WHERE id > 5 AND loose < 0 ORDER BY id LIMIT 5",
		// The key does not endCall these joins, so the LIMIT may never be reached.
		"SELECT * FROM big b LEFT JOIN numbers x ON x.n = b.loose WHERE x.n IS NULL LIMIT 5",
		"SELECT * FROM big a LEFT JOIN big b ON b.n = a.loose WHERE b.n IS NULL LIMIT 5",
		"SELECT STRAIGHT_JOIN * FROM big a JOIN big b ON b.id = a.n AND b.loose = a.id LIMIT 5",
		// An equality elsewhere gives this join nothing to hash on.
		"SELECT STRAIGHT_JOIN count(*) FROM numbers a JOIN numbers b ON b.n + 0 < a.n JOIN small s ON s.id = b.n AND s.loose < 0 LIMIT 1",
		// Each key has 100 rows, of which MariaDB reports 50.
		"SELECT STRAIGHT_JOIN count(*) FROM numbers x JOIN dense d ON d.n = x.n % 20 WHERE x.n < 60 LIMIT 1",
		"UPDATE big SET n = 0 WHERE loose = 7",
		"DELETE FROM big",
		"INSERT INTO small SELECT id + 100, loose FROM big",
	},
}

func TestPlansAreWeighedAsTheyRun(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, planned)
		db.Analyze(t)
		conn := open(t, db.Target(servers.Writer))
		for want, statements := range verdicts {
			for _, sql := range statements {
				tables := []string{"big", "small", "dense", "numbers"}
				for _, view := range []string{"totals", "renamed", "negative"} {
					if strings.Contains(sql, view) {
						tables = append(tables, view)
					}
				}
				statement := conn.statement(sql, tables...)
				plan, err := conn.Explain(t.Context(), statement)
				if err != nil {
					t.Errorf("%s: %v", sql, err)
					continue
				}
				if got := weight.Weigh(plan, weight.Facts{Relations: statement.Relations}, weight.Limits{Warn: 2000, Refuse: 5000}); got.Verdict != want {
					t.Errorf("%s: got %+v, want %s", sql, got, want)
				}
			}
		}
		wantValue(t, db, "SELECT (SELECT count(*) FROM big) + (SELECT count(*) FROM small)", "30020")

		statement := conn.statement("SELECT sum(loose) FROM big b LIMIT 1", "big")
		statement.Costed = true
		if plan, err := conn.Explain(t.Context(), statement); err != nil || plan.Cost < 1 {
			t.Errorf("got %+v, %v", plan, err)
		}
	})
}

func stepsOf(text string) (steps []step) {
	for line := range strings.Lines(text) {
		r := make(row, 7)
		for i, field := range strings.SplitN(strings.TrimSpace(line), ",", len(r)) {
			r[i].Data = []byte(field)
		}
		steps = append(steps, step{
			id: r.number(0), role: r.text(1), table: r.text(2), access: r.text(3), rows: r.figure(4), percent: r.figure(5), extra: r.text(6),
		})
	}
	return steps
}

func TestAStoredExistsReadsEveryRow(t *testing.T) {
	tables := []*catalog.Relation{{Name: catalog.Name{Table: "a"}, Kind: catalog.Table}, {Name: catalog.Name{Table: "b"}, Kind: catalog.Table}}
	shape := shapeOf(wire.Statement{SQL: "SELECT * FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.n = a.n) LIMIT 5", Relations: tables})
	plan, err := readPlan(stepsOf("1,PRIMARY,a,ALL,5\n1,PRIMARY,<subquery2>,eq_ref,1\n2,MATERIALIZED,b,index,9000"), shape)
	testkit.NoError(t, err)
	if got := weight.Weigh(plan, weight.Facts{}, weight.Limits{}); got.Examined != 9010 {
		t.Errorf("got %+v", got)
	}
}

func TestASubqueryNamedAsATableIsHashed(t *testing.T) {
	tables := []*catalog.Relation{{Name: catalog.Name{Table: "a"}, Kind: catalog.Table}, {Name: catalog.Name{Table: "b"}, Kind: catalog.Table}}
	shape := shapeOf(wire.Statement{SQL: "SELECT * FROM (SELECT n FROM a LIMIT 50) a JOIN b ON b.n = a.n", Relations: tables})
	plan, err := readPlan(stepsOf("1,PRIMARY,<derived2>,ALL,50\n1,PRIMARY,b,ALL,90,10,Using where; Using join buffer (hash join)\n2,DERIVED,a,ALL,50"), shape)
	if err != nil || plan.Op != wire.OpJoin {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestUnknownPlansAreUnreadable(t *testing.T) {
	for _, text := range []string{"", "1,SIMPLE,t,quantum,1", "1,PUSHED SELECT", "1,DEPENDENT SUBQUERY,t,ALL,1", ",UNION RESULT"} {
		if _, err := readPlan(stepsOf(text), &statementShape{}); !errors.Is(err, wire.ErrUnreadablePlan) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzPlan(f *testing.F) {
	f.Add("1,PRIMARY,t,ALL,9,10,Using where\n1,PRIMARY,<derived4>,ref,2\n4,LATERAL DERIVED,u,index,5\n" +
		"2,DEPENDENT SUBQUERY,u,ALL,1e30,100,hash join\n3,DEPENDENT UNION\n,UNION RESULT,<union2>\n5,UNION,v,range,3")
	shape := shapeOf(wire.Statement{SQL: "SELECT count(*) FROM t, (SELECT 1 FROM u LIMIT 2) d WHERE a = b LIMIT 5"})
	f.Fuzz(func(t *testing.T, text string) {
		if plan, err := readPlan(stepsOf(text), shape); err == nil {
			if got := weight.Weigh(plan, weight.Facts{}, weight.Limits{Warn: 10, Refuse: 100}); !(got.Examined >= 0) {
				t.Errorf("weighed as %+v", got)
			}
		}
	})
}
