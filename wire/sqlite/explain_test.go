package sqlite

import (
	"fmt"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/proxy/weight"
	"github.com/locksql/locksql/wire"
)

// sketch prints a plan as op table examined>rows, with ? for a filter and × for no join condition.
func sketch(node *wire.Node) string {
	text := strings.TrimSpace(string(node.Op)+" "+node.Relation.Table) + " "
	if node.Examined != 0 && node.Examined != node.Rows {
		text += fmt.Sprintf("%.0f>", node.Examined)
	}
	text += fmt.Sprintf("%.0f", node.Rows)
	if node.Filtered {
		text += "?"
	}
	if node.Cartesian {
		text += "×"
	}
	for i, group := range [][]*wire.Node{node.Children, node.Once, node.PerRow} {
		var parts []string
		for _, child := range group {
			parts = append(parts, sketch(child))
		}
		if len(parts) > 0 {
			text += []string{" (", " once(", " each("}[i] + strings.Join(parts, ", ") + ")"
		}
	}
	return text
}

func TestExplain(t *testing.T) {
	db := create(t, `CREATE TABLE c (id integer PRIMARY KEY, code text UNIQUE, n int);
		CREATE TABLE o (id integer PRIMARY KEY, c_id int REFERENCES c, n int); CREATE INDEX o_c ON o (c_id);
		CREATE TABLE spare (id integer PRIMARY KEY, c_id int, n int); CREATE INDEX spare_c ON spare (c_id);
		CREATE VIEW v AS SELECT * FROM o AS c WHERE n > 0; CREATE VIRTUAL TABLE f USING fts5(body);
		INSERT INTO c SELECT i, i, i FROM (`+endless+` LIMIT 30); INSERT INTO o SELECT i, i % 30 + 1, i FROM (`+endless+` LIMIT 600);
		INSERT INTO f SELECT code FROM c`)
	c := connect(t, db, servers.Writer)
	for _, test := range [][2]string{
		{"SELECT 1", "pass 1"},
		{"SELECT * FROM o WHERE id = 5", "lookup o 1"},
		{"SELECT * FROM c WHERE code = 'x'", "lookup c 1"},
		{"SELECT * FROM o AS c", "scan o 600"},
		{"SELECT * FROM o ORDER BY id DESC LIMIT 5 OFFSET 10", "limit 15 (scan o 600)"},
		{"SELECT * FROM o ORDER BY c_id LIMIT 5", "limit 5 (index scan o 600)"},
		{"SELECT * FROM o ORDER BY n LIMIT 5", "limit 5 (sort 600 (gather 600 (scan o 600)))"},
		{"SELECT * FROM o WHERE n = 1 LIMIT 5", "limit 5 (scan o 600>60?)"},
		{"SELECT * FROM o WHERE n IN (1, 2, 3) OR n IS NULL LIMIT 5", "limit 5 (scan o 600>200?)"},
		{"SELECT * FROM v LIMIT 5", "limit 5 (scan o 600>200?)"},
		{"SELECT DISTINCT n FROM o LIMIT 5", "limit 5 (scan o 600>200?)"},
		{"SELECT * FROM o WHERE id > 100 ORDER BY id LIMIT 5", "limit 5 (lookup o 501)"},
		{"SELECT * FROM o WHERE id BETWEEN 11 AND 20", "lookup o 10"},
		{"SELECT * FROM o WHERE id <= 20 ORDER BY id DESC", "lookup o 20"},
		{"SELECT * FROM o WHERE id < 5000000000", "lookup o 600"},
		{"SELECT * FROM o WHERE id IN (1, 2, 3)", "lookup o 3"},
		{"SELECT * FROM o WHERE id IN (SELECT id FROM c)", "lookup o 30"},
		{"SELECT * FROM o WHERE id IN (SELECT n FROM c)", "lookup o 30 once(gather 30 (scan c 30))"},
		{"SELECT * FROM o WHERE id = 1 OR c_id = 2", "append 11 (lookup o 1, gather 10 (lookup o 10))"},
		{"SELECT count(*) FROM o LIMIT 1", "gather 1 (index scan o 600)"},
		{"SELECT sum(n) FROM o LIMIT 1", "gather 1 (scan o 600)"},
		{"SELECT max(id) FROM o", "limit 1 (scan o 600)"},
		{"SELECT max(n) FROM o", "gather 1 (scan o 600)"},
		{"SELECT c_id, count(*) FROM o GROUP BY c_id LIMIT 5", "gather 60 (index scan o 600)"},
		{"SELECT n, count(*) FROM o GROUP BY n LIMIT 5", "sort 60 (gather 600 (scan o 600))"},
		{"SELECT * FROM o JOIN c ON c.id = c_id LIMIT 5", "limit 5 (loop 600 (scan o 600, lookup c 1))"},
		{"SELECT * FROM o CROSS JOIN c ON c.id = c_id WHERE c.n = 1 LIMIT 5", "limit 5 (loop 600 (scan o 600, lookup c 1?))"},
		{"SELECT * FROM o LEFT JOIN c ON c.id = c_id WHERE c.id IS NULL LIMIT 5", "limit 5 (loop 600 (scan o 600, lookup c 1?))"},
		{"SELECT * FROM c CROSS JOIN o ON c.id = c_id", "loop 600 (scan c 30, lookup o 20)"},
		{"SELECT * FROM c CROSS JOIN o ON c.n = o.n", "loop 600 (scan c 30, lookup o 20 once(scan o 600))"},
		{"SELECT * FROM c CROSS JOIN o", "loop 18000× (scan c 30, scan o 600)"},
		{"SELECT (SELECT sum(n) FROM o WHERE o.n < c.n) FROM c LIMIT 2", "limit 2 (pass 30 (scan c 30) each(gather 1 (scan o 600>200?)))"},
		{"SELECT (SELECT n FROM o LIMIT 1)", "pass 1 once(limit 1 (scan o 600))"},
		{"SELECT * FROM (SELECT * FROM o ORDER BY id DESC LIMIT 5) ORDER BY n", "sort 5 (gather 5 (pass 5 (limit 5 (scan o 600))))"},
		{"WITH m AS MATERIALIZED (SELECT * FROM o) SELECT * FROM m a LIMIT 5", "limit 5 (pass 600 once(gather 600 (scan o 600)))"},
		{"SELECT n FROM o UNION ALL SELECT n FROM c LIMIT 5", "append 10 (limit 5 (scan o 600), limit 5 (scan c 30))"},
		{`SELECT sum(n) FROM o AS "CONSTANT ROW"`, "gather 1 (scan o 600)"},
		{`SELECT * FROM o AS "1-ROW VALUES CLAUSE"`, "scan o 600"},
		{`SELECT * FROM c CROSS JOIN o AS "x EXISTS USING AUTOMATIC INDEX (a=?)"`, "loop 18000× (scan c 30, scan o 600)"},
		{"SELECT * FROM c WHERE EXISTS (SELECT 1 FROM o WHERE c_id = c.id) LIMIT 5", "limit 5 (loop 30? (scan c 30, limit 1 (lookup o 20)))"},
		{endless, "pass 2 (recursive 2 (pass 1, pass 1))"},
		{"WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT o.id FROM r JOIN o ON c_id = i) SELECT * FROM r", "pass 11 (recursive 11 (pass 1, gather 10 (loop 10 (pass 1, lookup o 10))))"},
		{"SELECT * FROM f", "scan f 30"},
		{"SELECT * FROM f WHERE f MATCH 'x'", "lookup f 25"},
		{"INSERT INTO c VALUES (99, 'x', 1)", "modify 1 (pass 1)"},
		{"INSERT INTO o (n) VALUES (1), (2), (3)", "modify 3 (pass 3)"},
		{"INSERT INTO spare SELECT * FROM o", "modify 600 (scan o 600)"},
		{"UPDATE o SET n = 0 WHERE n = 7", "modify 60 (gather 60 (scan o 600>60?))"},
		{"DELETE FROM c WHERE id = 1", "modify 1 (pass 1 (lookup c 1) each(lookup o 20))"},
		{"DELETE FROM o", "modify 600 (gather 600 (scan o 600))"},
		{"DELETE FROM spare", "modify 0 (scan spare 0)"},
	} {
		tier := syntax.TierWrite
		if strings.HasPrefix(test[0], "SELECT") || strings.HasPrefix(test[0], "WITH") {
			tier = syntax.TierRead
		}
		if root, err := c.Explain(t.Context(), statement(tier, test[0])); err != nil {
			t.Errorf("%s: %s", test[0], describe(err))
		} else if got := sketch(root); got != test[1] {
			t.Errorf("%s\n got %s\nwant %s", test[0], got, test[1])
		}
	}
	if got := db.Value(t, "SELECT count(*) FROM o"); got != "600" {
		t.Errorf("a plan ran: %s rows are left", got)
	}
}

// Each of these reads all of o, whatever its LIMIT, and none may be unreadable or look lighter.
func TestNoShapeHidesAScan(t *testing.T) {
	db := create(t, `CREATE TABLE c (id integer PRIMARY KEY, n int); CREATE TABLE o (id integer PRIMARY KEY, a int, b int, n int);
		CREATE INDEX o_ab ON o (a, b); CREATE TABLE k (a, b, PRIMARY KEY (a, b)) WITHOUT ROWID;
		INSERT INTO c VALUES (1, 1), (2, 2); INSERT INTO o SELECT i, i % 2, i, i FROM (`+endless+` LIMIT 5000); INSERT INTO k SELECT a, b FROM o;
		CREATE VIEW v AS SELECT a, sum(n) s FROM o GROUP BY a; CREATE TRIGGER t INSTEAD OF DELETE ON v BEGIN SELECT 1; END; ANALYZE`)
	c := connect(t, db, servers.Writer)
	for _, sql := range []string{
		"SELECT * FROM c RIGHT JOIN o ON c.n = o.n WHERE o.n IS NULL",
		"SELECT count(*) FROM c FULL JOIN o USING (n)",
		"SELECT sum(n) OVER (), rank() OVER (ORDER BY n) FROM o",
		"SELECT n FROM o EXCEPT SELECT n FROM o",
		"SELECT id FROM o INTERSECT SELECT -id FROM c ORDER BY 1",
		"SELECT n FROM c UNION ALL SELECT n FROM o ORDER BY 1",
		"SELECT * FROM (SELECT n FROM c UNION ALL SELECT n FROM o LIMIT 9000) WHERE n < 0",
		"SELECT * FROM c WHERE (id, n) IN (SELECT n, -n FROM o)",
		"SELECT * FROM c WHERE n NOT IN (SELECT n FROM o WHERE o.n <> c.n)",
		"SELECT * FROM c WHERE EXISTS (SELECT 1 FROM o WHERE o.n + c.n < 0)",
		"SELECT * FROM c WHERE id = 1 OR id IN (SELECT n FROM o)",
		"SELECT * FROM v, c",
		"SELECT * FROM c LEFT JOIN v ON v.s = c.n",
		"SELECT count(DISTINCT n), group_concat(n ORDER BY b) FROM o",
		"SELECT sum(n) FROM o WHERE a = 0 OR a = 1",
		"SELECT sum(n) FROM o WHERE a IN (0, 1) AND n > 0",
		"SELECT min(n) FROM o WHERE n < 0",
		"SELECT min(id) FROM o WHERE n < 0",
		"SELECT * FROM o WHERE (n, b) > (9999, 0)",
		"SELECT * FROM o WHERE CASE WHEN n < 0 THEN 1 END",
		"SELECT * FROM o, json_each('[1]') j WHERE j.value = -o.n",
		"SELECT * FROM o JOIN (VALUES (-1), (-2)) x ON x.column1 = o.n",
		"SELECT * FROM k WHERE b + 0 < 0",
		"SELECT * FROM o WHERE n < 0 ORDER BY a NULLS LAST",
		"SELECT * FROM o ORDER BY a, n",
		"SELECT * FROM (SELECT * FROM o LIMIT -1 OFFSET 4999)",
		"SELECT * FROM (SELECT * FROM c LIMIT (SELECT sum(n) FROM o))",
		"SELECT * FROM (WITH m AS (SELECT n, count(*) FROM o GROUP BY n) SELECT * FROM m x JOIN m y USING (n))",
		"SELECT * FROM (WITH RECURSIVE r(i) AS (SELECT sum(n) FROM o UNION SELECT i - 1 FROM r WHERE i < 0) SELECT * FROM r)",
		"UPDATE c SET n = o.n FROM o WHERE o.n + c.n < 0",
		"UPDATE c SET n = (SELECT sum(n) FROM o)",
		"INSERT INTO c SELECT id, n FROM o WHERE true ON CONFLICT DO UPDATE SET n = 0 RETURNING id",
		"INSERT INTO c VALUES (9, (SELECT sum(n) FROM o))",
		"DELETE FROM v",
		"DELETE FROM k",
	} {
		s := statement(syntax.TierWrite, sql)
		facts := weight.Facts{}
		if s.Verb == "SELECT" {
			s, facts.Limit = statement(syntax.TierRead, sql+" LIMIT 1"), 1
		}
		if root, err := c.Explain(t.Context(), s); err != nil {
			t.Errorf("%s: %s", sql, describe(err))
		} else if rows := weight.Weigh(root, facts, weight.Limits{}).Examined; rows < 2500 {
			t.Errorf("%s: %.0f rows in %s", sql, rows, sketch(root))
		}
	}
}
