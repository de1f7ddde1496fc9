package syntax

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

var dialectNames = map[string]Dialect{"postgres": Postgres, "mysql": MySQL, "sqlite": SQLite}

type corpusQuery struct{ ID, DB, Dialect, SQL string }

// corpusFiles finds public test files in the nearest shared folder above this one.
func corpusFiles(t testing.TB, pattern string) []string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if files, _ := filepath.Glob(filepath.Join(dir, "shared", "corpus", pattern)); len(files) > 0 {
			return files
		}
	}
	t.Skip("no shared/corpus above this folder")
	return nil
}

func readFile(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func corpusQueries(t testing.TB) (queries []corpusQuery) {
	for _, file := range corpusFiles(t, "*/queries.jsonl") {
		for line := range bytes.Lines(readFile(t, file)) {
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
		d := dialectNames[query.Dialect]
		statement, err := Parse(d, Tidy(d, query.SQL, 200).SQL)
		if err != nil || statement.Query.Limit == nil {
			t.Errorf("%s: %v\n%s", query.ID, err, query.SQL)
		}
	}
	t.Logf("%d queries", len(queries))
}
