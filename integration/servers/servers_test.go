package servers

import (
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
)

func TestDatabasesAreSeparate(t *testing.T) {
	Each(t, func(t *testing.T, server *Server) {
		const script = "CREATE TABLE t (n int); INSERT INTO t VALUES (1), (NULL);"
		first, second := server.Create(t, script), server.Create(t, script)
		first.Exec(t, "DELETE FROM t WHERE n = 1")
		first.Analyze(t)
		if got := first.Value(t, "SELECT n FROM t") + " " + second.Value(t, "SELECT count(*) FROM t"); got != "NULL 2" {
			t.Errorf("got %q", got)
		}
	})
}

func TestDelimiterScript(t *testing.T) {
	Each(t, func(t *testing.T, server *Server) {
		db := server.Create(t, "DELIMITER //\nCREATE FUNCTION f() RETURNS int DETERMINISTIC BEGIN\nRETURN 7;\nEND //\nDELIMITER ;\nCREATE VIEW v AS SELECT f() n;")
		if got := db.Value(t, "SELECT n FROM v"); got != "7" {
			t.Errorf("got %q", got)
		}
	}, catalog.MySQL, catalog.MariaDB)
}

func TestPrivateServerKeepsDataAndTLSAcrossRestart(t *testing.T) {
	server := Start(t, catalog.Postgres, Options{TLS: true, Settings: []string{"work_mem=7MB"}})
	server.Exec(t, "CREATE TABLE kept AS SELECT 1 n")
	server.Restart(t)
	row := server.Query(t, "SELECT n, current_setting('work_mem'), ssl FROM kept, pg_stat_ssl WHERE pid = pg_backend_pid()")[0]
	if got := row[0] + " " + row[1] + " " + row[2]; got != "1 7MB true" {
		t.Errorf("got %q", got)
	}
}
