package syntax_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
)

// storedView defines a view and returns its query as the server prints it.
func storedView(t *testing.T, db *servers.Database, query string) string {
	db.Exec(t, "DROP VIEW IF EXISTS v; CREATE VIEW v AS "+query)
	if db.Engine == catalog.Postgres {
		return db.Value(t, "SELECT pg_get_viewdef('v')")
	}
	return db.Value(t, "SELECT view_definition FROM information_schema.views WHERE table_schema = database() AND table_name = 'v'")
}

func TestTheServersOwnViewsParse(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		views := server.Query(t, "SELECT table_name, view_definition FROM information_schema.views WHERE table_schema IN ('sys', 'pg_catalog', 'information_schema')")
		for _, view := range views {
			// Some MySQL views call on variables, which are never accepted.
			d := server.Engine.Dialect()
			variables := slices.ContainsFunc(slices.Collect(syntax.Tokens(d, view[1])), func(t syntax.Token) bool { return t.Kind == syntax.TokenVariable })
			if _, err := syntax.ParseView(d, view[1]); err != nil && !variables {
				t.Errorf("%s: %v", view[0], err)
			}
		}
		if t.Logf("%d views", len(views)); len(views) < 50 {
			t.Error("too few")
		}
	}, servers.Networked...)
}

// A string that the server prints in its own way must not swallow the column after it.
func TestStoredStringsEndWhereTheyShould(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db, d := caseTables(t, server), server.Engine.Dialect()
		for _, value := range []string{`\`, `'`, `\'`, `\\`, `''`, "\n", "`", `"`, "é", "/*", "-- "} {
			literal := d.QuoteString(value)
			stored := storedView(t, db, fmt.Sprintf("SELECT concat(%s, s, %s) AS x, %s AS y FROM t", literal, literal, literal))
			query, err := syntax.ParseView(d, stored)
			if err != nil || len(query.Select.Items) != 2 || len(query.Select.Items[0].Expr.Args) != 3 {
				t.Errorf("%s: %v", stored, err)
			}
		}
	}, servers.Networked...)
}
