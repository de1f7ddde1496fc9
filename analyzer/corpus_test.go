package analyzer_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
)

var corpusDialects = map[syntax.Dialect]string{syntax.Postgres: "postgres", syntax.MySQL: "mysql", syntax.SQLite: "sqlite"}

// openConfig masks nothing, so that any refusal is for the SQL itself.
func openConfig() analyzer.Config {
	return analyzer.Config{
		Ruling:  func(catalog.ColumnName) catalog.Ruling { return catalog.Ruling{} },
		Finding: func(catalog.ColumnName) catalog.Finding { return catalog.Finding{State: catalog.Scanned} },
		MaxRows: 10000,
	}
}

// corpusQueries returns a set's queries for an engine, by database.
func corpusQueries(t testing.TB, set string, engine catalog.Engine) map[string][]string {
	queries := map[string][]string{}
	for line := range strings.Lines(servers.ReadShared(t, "corpus", set, "queries.jsonl")) {
		var query struct{ DB, Dialect, SQL string }
		if err := json.Unmarshal([]byte(line), &query); err != nil {
			t.Fatal(err)
		}
		if query.Dialect == corpusDialects[engine.Dialect()] {
			queries[query.DB] = append(queries[query.DB], syntax.Tidy(engine.Dialect(), query.SQL, 100).SQL)
		}
	}
	return queries
}

func corpusSchema(t testing.TB, set, db string, engine catalog.Engine) string {
	return servers.ReadShared(t, "corpus", set, "schemas", db, "schema."+corpusDialects[engine.Dialect()]+".sql")
}

// Each query is accepted, unless the engine rejects it too, and has the columns that the engine gives it.
func TestCorpusIsAccepted(t *testing.T) {
	sets, _ := filepath.Glob(filepath.Join(servers.Shared(t, "corpus"), "*", "queries.jsonl"))
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		total := 0
		for _, path := range sets {
			set := filepath.Base(filepath.Dir(path))
			for name, queries := range corpusQueries(t, set, server.Engine) {
				db := server.Create(t, corpusSchema(t, set, name, server.Engine))
				schema := readCatalog(t, db)
				a := analyzer.New(schema, openConfig())
				for _, query := range queries {
					quotesText := server.Engine != catalog.Postgres && strings.Contains(query, `"`)
					analysis, err := a.Analyze(query, false)
					if err == nil {
						total++
						if err := replay(db, query, analysis); err != nil && strings.HasPrefix(err.Error(), "the engine") {
							t.Errorf("%s: %v", query, err)
						}
					} else if _, rejected := db.DB.Exec("EXPLAIN " + query); rejected == nil && !quotesText {
						t.Errorf("%s: %v", query, err)
					}
				}
			}
		}
		t.Logf("%d queries accepted", total)
	})
}

// With nothing masked, a view's column is masked only if it could not be traced.
func TestSampleViewsAreTraced(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		name, config := "sakila", openConfig()
		if server.Engine == catalog.Postgres {
			name, config.AllowFunctions = "pagila", []string{"group_concat"} // Pagila's own aggregate
		}
		own := servers.UniqueName(name)
		script := strings.ReplaceAll(corpusSchema(t, "sakila", name, server.Engine), name, own)
		schema := readCatalog(t, server.CreateNamed(t, own, script))
		a, views := analyzer.New(schema, config), 0
		for _, relation := range schema.Relations {
			if relation.Definition != "" {
				views++
			}
			for _, column := range relation.Columns {
				if class, _ := a.Column(relation.ColumnName(column.Name)); class != catalog.Plain {
					t.Errorf("%s.%s is %s", relation.Table, column.Name, class)
				}
			}
		}
		if views < 5 {
			t.Errorf("only %d views were read", views)
		}
	})
}
