package analyzer_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/integration/servers"
)

// shopOn is the shop as SQLite describes it, passed off as another engine's, so that no server is needed.
func shopOn(t testing.TB, engine catalog.Engine) *catalog.Catalog {
	_, schema := createShop(t, servers.Get(t, catalog.SQLite))
	schema.Engine, schema.Version = engine, 1<<30
	return schema
}

func padded(schema *catalog.Catalog, tables int) *catalog.Catalog {
	larger := *schema
	larger.Relations = slices.Clone(schema.Relations)
	for i := len(schema.Relations); i < tables; i++ {
		filler := *schema.Relations[0]
		filler.Table = fmt.Sprint("filler_", i)
		larger.Relations = append(larger.Relations, &filler)
	}
	return &larger
}

func benchmark(b *testing.B, schema *catalog.Catalog, config analyzer.Config, query string) {
	for _, tables := range []int{len(schema.Relations), 5000} {
		b.Run(fmt.Sprint(tables, " tables"), func(b *testing.B) {
			a := analyzer.New(padded(schema, tables), config)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := a.Analyze(query, false); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkShortQuery(b *testing.B) {
	benchmark(b, shopOn(b, catalog.Postgres), shopConfig(), "SELECT id, email, country FROM customers WHERE id = 42 LIMIT 10")
}

func BenchmarkLargestCorpusQuery(b *testing.B) {
	queries := corpusQueries(b, "job", catalog.Postgres)["imdb"]
	db := servers.Get(b, catalog.Postgres).Create(b, corpusSchema(b, "job", "imdb", catalog.Postgres))
	benchmark(b, readCatalog(b, db), openConfig(), slices.MaxFunc(queries, func(x, y string) int { return len(x) - len(y) }))
}

// FuzzAnalyze looks for a statement that makes the walk itself fail.
func FuzzAnalyze(f *testing.F) {
	var analyzers []*analyzer.Analyzer
	for _, engine := range servers.Engines {
		analyzers = append(analyzers, analyzer.New(shopOn(f, engine), shopConfig()))
	}
	for _, file := range []string{"provenance", "counts", "names", "writes", "ddl"} {
		for _, line := range linesFor(f, "testdata/cases/"+file+".txt", catalog.Postgres) {
			text, _, _ := strings.Cut(line, " => ")
			if strings.HasPrefix(text, "SELECT") || strings.HasPrefix(text, "WITH") {
				text += " LIMIT 5"
			}
			f.Add(text, false)
		}
	}
	f.Fuzz(func(t *testing.T, sql string, unmask bool) {
		for _, a := range analyzers {
			_, err := a.Analyze(sql, unmask)
			if refused, ok := errors.AsType[*refusal.Refusal](err); err != nil && (!ok || refused.Code == refusal.Policy) {
				t.Fatal(err)
			}
		}
	})
}

func TestWorkIsBounded(t *testing.T) {
	chain := func(n int, link string) string {
		text := "WITH t0 AS (SELECT * FROM orders)"
		for i := range n {
			text += fmt.Sprintf(", t%d AS (%s)", i+1, strings.ReplaceAll(link, "PREVIOUS", fmt.Sprint("t", i)))
		}
		return text + " SELECT 1 LIMIT 1"
	}
	nested := "SELECT 1 AS n"
	for range 25 {
		nested = "WITH RECURSIVE r AS (SELECT n FROM (" + nested + ") s UNION ALL SELECT n FROM r) SELECT n FROM r"
	}
	a := analyzer.New(shopOn(t, catalog.Postgres), shopConfig())
	for name, c := range map[string]struct{ sql, want string }{
		"columns that double":    {chain(40, "SELECT * FROM PREVIOUS a, PREVIOUS b"), "E_TOO_COMPLEX"},
		"a value that doubles":   {chain(40, "SELECT status || status AS status FROM PREVIOUS"), "E_SIZE"},
		"recursion in recursion": {nested + " LIMIT 1", "E_TOO_COMPLEX"},
		"many tables and names":  {"SELECT 1 FROM orders o" + strings.Repeat(", (SELECT 1 AS n) t", 20000) + " WHERE 1 IN (1" + strings.Repeat(", total", 50000) + ") LIMIT 1", "E_TOO_COMPLEX"},
		"a long chain of CTEs":   {chain(1000, "SELECT * FROM PREVIOUS"), "inert [-]"},
		"a long list":            {"SELECT 1 FROM orders WHERE id IN (1" + strings.Repeat(", 2", 100000) + ") LIMIT 1", "inert [-]"},
		"a long INSERT":          {"INSERT INTO orders (total, memo) VALUES (1, 'a')" + strings.Repeat(", (1, 'a')", 50000), "inert"},
	} {
		if got := verdict(a.Analyze(c.sql, false)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestCircularViewsAreOpaqueToEveryCaller(t *testing.T) {
	schema := shopOn(t, catalog.Postgres)
	for name, other := range map[string]string{"hen": "egg", "egg": "hen"} {
		schema.Relations = append(schema.Relations, &catalog.Relation{
			Name: catalog.Name{Schema: "main", Table: name}, Kind: catalog.View, Columns: []catalog.Column{{Name: "n"}}, Definition: "SELECT n FROM " + other,
		})
	}
	a := analyzer.New(schema, shopConfig())
	var callers sync.WaitGroup
	for _, name := range []string{"hen", "egg", "hen", "egg"} {
		callers.Go(func() {
			if got := verdict(a.Analyze("SELECT n FROM "+name+" LIMIT 1", false)); got != "probe [redact]" {
				t.Errorf("%s: %s", name, got)
			}
		})
	}
	callers.Wait()
}
