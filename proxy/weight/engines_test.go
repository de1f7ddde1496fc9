package weight

import (
	"fmt"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
)

// createBig makes big, of the given thousands of rows, and small, of 1,000.
func createBig(t *testing.T, server *servers.Server, thousands int, indexes string) *servers.Database {
	db := server.Create(t, `CREATE TABLE small (id integer PRIMARY KEY, n integer);
		CREATE TABLE big (id integer PRIMARY KEY, small_id integer, unindexed integer);
		INSERT INTO small WITH RECURSIVE s(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM s WHERE i < 999) SELECT i, i FROM s`)
	for from := 0; from < thousands; from += 1000 {
		db.Exec(t, fmt.Sprintf(`INSERT INTO big SELECT (a.id + %d) * 1000 + b.id, b.id, b.id * 100000 + a.id
			FROM small a CROSS JOIN small b WHERE a.id < %d ORDER BY 1`, from, thousands-from))
	}
	db.Exec(t, indexes)
	return db
}

func TestVerdictsAgreeWithRowsReallyExamined(t *testing.T) {
	limits := Limits{Warn: 5000, Refuse: 10_000}
	light := []string{
		"SELECT * FROM big WHERE id = 7",
		"SELECT * FROM big WHERE id IN (1, 2, 3)",
		"SELECT * FROM big LIMIT 5",
		"SELECT id FROM big ORDER BY id LIMIT 5",
		"SELECT * FROM big ORDER BY id DESC LIMIT 5 OFFSET 100",
		"SELECT * FROM big WHERE id > 20000 ORDER BY id LIMIT 200",
		"SELECT sum(unindexed) FROM big WHERE id BETWEEN 100 AND 900",
		"SELECT sum(unindexed) FROM big WHERE small_id = 3",
		"SELECT max(id) FROM big",
		"SELECT * FROM big b LEFT JOIN small s ON s.id = b.small_id ORDER BY b.id LIMIT 5",
		"SELECT * FROM small s JOIN big b ON b.small_id = s.id WHERE s.id = 3",
		"SELECT * FROM (SELECT * FROM big ORDER BY id DESC LIMIT 5) t ORDER BY unindexed",
		"SELECT id, (SELECT sum(unindexed) FROM big WHERE small_id = s.id) FROM small s ORDER BY id LIMIT 5",
		"SELECT * FROM small WHERE id IN (SELECT small_id FROM big WHERE id < 10)",
		"UPDATE big SET unindexed = 0 WHERE id = 7",
	}
	heavy := []string{
		"SELECT id FROM big ORDER BY unindexed LIMIT 5",
		"SELECT * FROM big ORDER BY id LIMIT 5 OFFSET 40000",
		"SELECT * FROM big WHERE unindexed = -1 LIMIT 5",
		"SELECT * FROM big WHERE unindexed = -1 ORDER BY id LIMIT 5",
		"SELECT * FROM big WHERE id > 10 AND unindexed = -1 ORDER BY id LIMIT 5",
		"SELECT sum(unindexed) FROM big LIMIT 1",
		"SELECT sum(unindexed) FROM big WHERE id > 10 LIMIT 1",
		"SELECT max(unindexed) FROM big LIMIT 1",
		"SELECT unindexed, count(*) FROM big GROUP BY unindexed ORDER BY 2 DESC LIMIT 5",
		"SELECT id, sum(unindexed) OVER () FROM big LIMIT 5",
		"SELECT * FROM totals LIMIT 1",
		"SELECT (SELECT sum(unindexed) FROM big) LIMIT 1",
		"SELECT sum(a.n * b.unindexed) FROM small a, big b WHERE a.id < 10 LIMIT 1",
		"SELECT id, (SELECT sum(b.id) FROM small b WHERE b.n < a.n) FROM small a LIMIT 100",
		"SELECT sum(b.unindexed + s.n) FROM small s JOIN big b ON b.small_id = s.id LIMIT 1",
		"SELECT n FROM small UNION SELECT unindexed FROM big ORDER BY 1 LIMIT 5",
		"DELETE FROM big WHERE unindexed = -1",
	}
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db := createBig(t, server, 50, "CREATE INDEX big_small ON big (small_id); CREATE VIEW totals AS SELECT sum(unindexed) AS total FROM big")
		// MySQL and MariaDB gather statistics by themselves, at a time of their choosing.
		if server.Engine == catalog.Postgres || server.Engine == catalog.SQLite {
			if got, _, err := newScale(t, db).weigh(t, heavy[0], limits); err != nil || got.Verdict != REFUSE {
				t.Errorf("before ANALYZE: %+v, %v", got, err)
			}
		}
		db.Analyze(t)
		scale := newScale(t, db)
		for isHeavy, statements := range map[bool][]string{false: light, true: heavy} {
			for _, sql := range statements {
				got, sql, err := scale.weigh(t, sql, limits)
				if err != nil || isHeavy && got.Verdict != REFUSE || !isHeavy && got.Verdict != OK {
					t.Errorf("%s: %+v, %v", sql, got, err)
				}
				if isHeavy && !strings.Contains(got.Hint, "is indexed on (id)") {
					t.Errorf("%s: hint %q", sql, got.Hint)
				}
				if strings.HasPrefix(sql, "SELECT") {
					if rows := scale.measure(t, sql); rows > float64(limits.Refuse) != isHeavy {
						t.Errorf("%s really examines %.0f rows", sql, rows)
					}
				}
			}
		}
	})
}
