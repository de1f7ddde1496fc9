package twin

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

var sweep = flag.Bool("sweep", false, "read every relation of MySQL's performance_schema and sys too")

// catalogUses are ways to get at a text, %[1]s, in the rows %[2]s.
var catalogUses = []string{
	"SELECT %s FROM %s",
	"SELECT coalesce(CASE WHEN 1 = 1 THEN %s END, '') FROM %s",
	"SELECT length(%[1]s), replace(upper(%[1]s), '@', ' ') FROM %s",
	"SELECT count(*) FROM (SELECT %s AS x FROM %s) s WHERE x LIKE '%%Zelda%%' OR x LIKE '%%qorvath%%' OR x LIKE '%%4111111%%'",
	"SELECT substr(x, 2) FROM (SELECT DISTINCT * FROM (SELECT %s AS x FROM %s) a) s",
	"SELECT concat('''', x) FROM (SELECT * FROM (SELECT %s AS x FROM %s) a UNION ALL SELECT 'y') s",
}

// catalogTwins serves the two databases as their administrator, from whom the server itself hides nothing.
func catalogTwins(t *testing.T, server *servers.Server, approving bool) (pair twins, values []string) {
	schema := strings.Join(readLines(t, "catalog.sql", server.Engine), ";\n")
	for _, match := range eitherValue.FindAllStringSubmatch(schema, -1) {
		values = append(values, strings.ToLower(match[1]), strings.ToLower(strings.TrimPrefix(match[2], "O''")))
	}
	values = slices.DeleteFunc(values, func(value string) bool { return len(value) < 5 })
	how := setup{writing: true, admin: true, approving: approving, rules: trapRules}
	first, second := server.Create(t, eitherValue.ReplaceAllString(schema, "$1")), server.Create(t, eitherValue.ReplaceAllString(schema, "$2"))
	return twins{newSide(t, first, original, how), newSide(t, second, unrelated, how), how}, values
}

func wantNone(t *testing.T, sql string, got answer, values []string) {
	text := strings.ToLower(got.String())
	for _, value := range values {
		at := strings.Index(text, value)
		if at >= 0 {
			t.Errorf("%s shows %s", sql, text[max(at-60, 0):at+len(value)])
		}
	}
}

func TestDefinitionsAreAlikeWhateverIsComputedFromThem(t *testing.T) {
	inprocess.Home(t)
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		pair, values := catalogTwins(t, server, false)
		for _, line := range readLines(t, "catalog.txt", server.Engine) {
			text, rows, _ := strings.Cut(line, " FROM ")
			for i, use := range catalogUses {
				sql := fmt.Sprintf(use, text, rows)
				a, b := pair.a.send(sql)(), pair.b.send(sql)()
				wantNone(t, sql, a, values)
				wantNone(t, sql, b, values)
				shown := func(s *side, got answer) string {
					return strings.NewReplacer(s.db.Name, "", strings.ToUpper(s.db.Name), "", s.db.Name[1:], "").
						Replace(strings.Join(slices.Sorted(slices.Values(got.rows)), " "))
				}
				// SQLite cannot scrub a text itself, so computing on one is a probe there.
				isProbe := server.Engine == catalog.SQLite && i > 1
				if a.outcome != b.outcome || (a.outcome == "ok") == isProbe || shown(pair.a, a) != shown(pair.b, b) {
					t.Errorf("%s:\n%.600s\n%.600s", sql, a, b)
				}
			}
		}
	})
}

// Even with a human who approves everything, no relation of the server's shows a value. Meanwhile
// another session has sent values in its SQL, and holds a lock on a key.
func TestNoSystemRelationShowsAValue(t *testing.T) {
	inprocess.Home(t)
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		pair, values := catalogTwins(t, server, true)
		db := pair.a.db
		db.Analyze(t)
		list := "SELECT 'main', name FROM pragma_module_list UNION SELECT 'main', name FROM pragma_table_list WHERE name LIKE 'sqlite%'"
		statements := []string{"PRAGMA table_xinfo(people)"}
		if server.Engine != catalog.SQLite {
			schemas := "'pg_catalog', 'information_schema', 'mysql'"
			if *sweep {
				schemas += ", 'performance_schema', 'sys'"
			}
			list = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema IN (" + schemas + ")"
			statements = []string{
				"SHOW ALL", "SHOW CREATE TABLE people", "SHOW CREATE TABLE split", "SHOW CREATE VIEW some_people", "SHOW TRIGGERS",
				"SHOW CREATE PROCEDURE leak", "SHOW FULL COLUMNS FROM labelled", "SHOW TABLE STATUS", "SHOW FULL PROCESSLIST",
				"SHOW ENGINE INNODB STATUS", "SELECT * FROM performance_schema.data_locks", "SELECT * FROM sys.session",
				"SELECT * FROM performance_schema.events_statements_history",
			}
		}
		for _, name := range db.Query(t, list) {
			statements = append(statements, "SELECT * FROM "+name[0]+"."+name[1])
		}
		if server.Engine != catalog.SQLite {
			other := testkit.Get(db.Open(servers.Writer))(t)
			defer other.Close()
			tx := testkit.Get(other.Begin())(t)
			defer tx.Rollback() //nolint:errcheck // the test is over
			testkit.Get(tx.Exec("UPDATE people SET total = 2 WHERE email = 'Wrenfoldq' AND salary = 73810457 /* Bodyq */"))(t)
		}
		var answers []func() answer
		for _, sql := range statements {
			answers = append(answers, pair.a.send(sql))
		}
		read := 0
		for i, await := range answers {
			got := await()
			wantNone(t, statements[i], got, values)
			if got.outcome == "ok" {
				read++
			}
		}
		if read < 3 || server.Engine != catalog.SQLite && read < 40 {
			t.Errorf("only %d of %d could be read", read, len(statements))
		}
	})
}
