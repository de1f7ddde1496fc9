package analyzer_test

import (
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
)

// Every overload here fails when it runs, so the engine shows which statements would pick one.
const overloads = `
CREATE TABLE t (id int, n float8); INSERT INTO t VALUES (1, 1);
CREATE TYPE cash AS (units int, n float8); CREATE TYPE mood AS ENUM ('a'); CREATE TABLE moods AS SELECT 'a'::mood AS m;
CREATE SCHEMA far;
CREATE FUNCTION far.round(float8, int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RAISE ''picked''; END';
CREATE FUNCTION far.same(int, text) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RAISE ''picked''; END';
CREATE OPERATOR far.= (LEFTARG = int, RIGHTARG = text, FUNCTION = far.same);
CREATE FUNCTION abs(int, int, int DEFAULT 0) RETURNS int LANGUAGE plpgsql AS 'BEGIN RAISE ''picked''; END';
CREATE FUNCTION sign(float8) RETURNS int LANGUAGE plpgsql AS 'BEGIN RAISE ''picked''; END';
CREATE FUNCTION sqrt(int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RAISE ''picked''; END';
CREATE FUNCTION lower(mood) RETURNS text LANGUAGE plpgsql AS 'BEGIN RAISE ''picked''; END';
CREATE FUNCTION upper(mood, mood) RETURNS text LANGUAGE plpgsql AS 'BEGIN RAISE ''picked''; END';
CREATE FUNCTION plus(cash, cash) RETURNS int LANGUAGE plpgsql AS 'BEGIN RAISE ''picked''; END';
CREATE OPERATOR + (LEFTARG = cash, RIGHTARG = cash, FUNCTION = plus);
CREATE VIEW honest AS SELECT sqrt(n) FROM t;
SET search_path = far, public;
CREATE VIEW public.sly AS SELECT id FROM t WHERE id IS DISTINCT FROM 'x'::text;
RESET search_path`

func TestAnOverloadMattersOnlyWhereItCanBePicked(t *testing.T) {
	db := servers.Get(t, catalog.Postgres).Create(t, overloads)
	config := shopConfig()
	config.Detectors = false
	a := analyzer.New(readCatalog(t, db), config)
	for _, sql := range []string{
		"SELECT id FROM t WHERE id = 1", "SELECT round(1.5, 1)",
		"SELECT abs(-1)", "SELECT abs(1, 2)", "SELECT abs(1, 2, 3)",
		"SELECT sign(n) FROM t", "SELECT sqrt(id) FROM t",
		"SELECT lower('a')", "SELECT lower(m) FROM moods", "SELECT lower('a'::mood)", "SELECT upper('a')", "SELECT upper('a', 'a')",
		"SELECT id + 1 FROM t", "SELECT (id, n) + '(1,1)' FROM t", "SELECT s + s FROM (SELECT * FROM t) s",
		"SELECT * FROM honest", "SELECT * FROM sly",
	} {
		_, err := db.DB.Exec(sql)
		picked := err != nil && strings.Contains(err.Error(), "picked")
		analysis, refused := a.Analyze(sql+" LIMIT 1", false)
		if trusted := refused == nil && analysis.Inert(); trusted == picked {
			t.Errorf("%s: the engine says %v, and the analyzer %v", sql, err, refused)
		}
	}
}
