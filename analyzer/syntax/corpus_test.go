package syntax_test

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
)

type corpusQuery struct{ ID, DB, Dialect, SQL string }

func corpusFiles(t testing.TB, pattern string) []string {
	files, err := filepath.Glob(servers.Shared(t, "corpus", pattern))
	if len(files) == 0 {
		t.Fatal("no file matches", pattern, err)
	}
	return files
}

func corpusQueries(t testing.TB) (queries []corpusQuery) {
	for _, file := range corpusFiles(t, "*/queries.jsonl") {
		for line := range bytes.Lines(syntax.ReadFile(t, file)) {
			var query corpusQuery
			if err := json.Unmarshal(line, &query); err != nil {
				t.Fatal(err)
			}
			queries = append(queries, query)
		}
	}
	return queries
}

func TestCorpusQueriesParseWithALimit(t *testing.T) {
	queries := corpusQueries(t)
	for _, query := range queries {
		d := catalog.Engine(query.Dialect).Dialect()
		statement, err := syntax.Parse(d, syntax.Tidy(d, query.SQL, 200).SQL)
		if err != nil || statement.Query.Limit == nil {
			t.Errorf("%s: %v\n%s", query.ID, err, query.SQL)
		}
	}
	t.Logf("%d queries", len(queries))
}

func BenchmarkLargestCorpusQuery(b *testing.B) {
	query := slices.MaxFunc(corpusQueries(b), func(x, y corpusQuery) int { return len(x.SQL) - len(y.SQL) })
	syntax.MeasureParse(b, catalog.Engine(query.Dialect).Dialect(), query.SQL)
}

// Schema dumps are the DDL that people really write. A quoted function name is refused by design.
func TestCorpusTablesViewsAndIndexesParse(t *testing.T) {
	wanted := regexp.MustCompile(`(?i)^\s*(CREATE|ALTER)\s+(UNIQUE\s+|MATERIALIZED\s+)?(TABLE|VIEW|INDEX|TYPE|SEQUENCE)\s`)
	count := 0
	for _, file := range corpusFiles(t, "*/schemas/*/schema.*.sql") {
		d, script, start := catalog.Engine(strings.Split(filepath.Base(file), ".")[1]).Dialect(), string(syntax.ReadFile(t, file)), 0
		// Executable comments would end the scan.
		script = strings.ReplaceAll(script, "/*!", "/* ")
		for token := range syntax.Tokens(d, script) {
			if token.Kind != syntax.TokenSign || token.Text != ";" {
				continue
			}
			if sql := syntax.Tidy(d, script[start:token.Span.Start], 1).SQL; wanted.MatchString(sql) {
				count++
				if _, err := syntax.Parse(d, sql); err != nil && !strings.Contains(sql, `"substring"(`) {
					t.Errorf("%s:\n%.80s\n%v", file, strings.TrimSpace(sql), err)
				}
			}
			start = token.Span.End
		}
	}
	t.Logf("%d statements", count)
}
