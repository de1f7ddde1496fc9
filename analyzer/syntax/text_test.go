package syntax

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestTidy(t *testing.T) {
	for _, c := range []struct {
		dialect   Dialect
		sql, want string
	}{
		{Postgres, "SELECT 1;; -- done", "SELECT 1 LIMIT 9"},
		{Postgres, "\ufeff/* é /* x */\n*/SELECT '--' LIMIT 1", "             \n  SELECT '--' LIMIT 1"},
		{Postgres, "WITH q AS (SELECT 1 LIMIT 1) SELECT q.limit AS limit FROM q", "WITH q AS (SELECT 1 LIMIT 1) SELECT q.limit AS limit FROM q LIMIT 9"},
		{Postgres, "SELECT 1 LIMIT ALL OFFSET 2", "SELECT 1 LIMIT 9 OFFSET 2"},
		{MySQL, "SELECT 1 LIMIT 2, 18446744073709551615", "SELECT 1 LIMIT 2, 9"},
		{SQLite, "SELECT 1 LIMIT-1 OFFSET 2", "SELECT 1 LIMIT 9 OFFSET 2"},
		{SQLite, "SELECT 1 LIMIT -1, 2", ""},
		{Postgres, "SELECT 1 OFFSET 2", "SELECT 1 OFFSET 2 LIMIT 9"},
		{Postgres, "SELECT 1 FETCH FIRST ROW ONLY", ""},
		{Postgres, "(SELECT 1 LIMIT 1) ORDER BY 1", ""},
		{Postgres, "(SELECT 1 LIMIT 1) UNION (SELECT 2)", "(SELECT 1 LIMIT 1) UNION (SELECT 2) LIMIT 9"},
		{Postgres, "WITH q AS (SELECT 1) INSERT INTO t SELECT * FROM q", ""},
		{Postgres, "WITH replace AS (SELECT 1) SELECT 1", "WITH replace AS (SELECT 1) SELECT 1 LIMIT 9"},
		{Postgres, "CREATE TABLE t AS SELECT 1", ""},
		{Postgres, "SELECT 'open", ""},
		{MySQL, "SELECT 1--1 # note", "SELECT 1--1 LIMIT 9"},
		{MySQL, "SELECT 1 /*! , 2 */", ""},
		{MySQL, "SELECT 1 OFFSET 2 ROWS", "SELECT 1 OFFSET 2 ROWS FETCH FIRST 9 ROWS ONLY"},
		{SQLite, "SELECT/**/1 -- a\rb", "SELECT    1 LIMIT 9"},
	} {
		if c.want == "" {
			c.want = c.sql
		}
		got := Tidy(c.dialect, c.sql, 9)
		if got.SQL != c.want || got.AddedLimit != strings.Contains(c.want, " 9") {
			t.Errorf("%q: got %+v, want %q", c.sql, got, c.want)
		}
		// The tree that Tidy passes on is the one that its text gives.
		parsed, _ := Parse(c.dialect, got.SQL)
		if !reflect.DeepEqual(got.Statement, parsed) {
			t.Errorf("%q: the tree is not that of %q", c.sql, got.SQL)
		}
	}
}

func TestBrowse(t *testing.T) {
	for sql, want := range map[string]*Browse{
		"show tables;":                          {Kind: BrowseTables},
		"SHOW FULL TABLES IN \"d\" LIKE 'ord%'": {Kind: BrowseTables, Database: "d", Like: "ord%"},
		"SHOW DATABASES":                        {Kind: BrowseDatabases},
		"/* look */ DESC d.\"order\"":           {Kind: BrowseColumns, Table: `d."order"`},
		"SHOW COLUMNS FROM t FROM d":            {Kind: BrowseColumns, Table: "d.t"},
		"DESCRIBE SELECT 1":                     nil,
		"SHOW GRANTS":                           nil,
		"SHOW TABLES; DROP TABLE t":             nil,
	} {
		if got := Tidy(Postgres, sql, 9).Browse; fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s: got %v, want %v", sql, got, want)
		}
	}
}

func TestMaskLiterals(t *testing.T) {
	for sql, want := range map[string]string{
		`SELECT 'a\'b', "c", 12, 'keep', x'00' FROM t`: "SELECT <a'b>, <c>, <12>, 'keep', <x'00'> FROM t",
		"SELECT a/* secret */b, 'open secret":          "SELECT a b, …",
		"SELECT 1 /*! 'secret' */":                     "SELECT <1> …",
	} {
		got := MaskLiterals(MySQL, sql, func(_ Span, value string) (string, bool) { return "<" + value + ">", value != "keep" })
		if got != want {
			t.Errorf("%s: got %s", sql, got)
		}
	}
}

func TestShapeKeepsNothingOfTheUsers(t *testing.T) {
	known := func(name string) bool { return name == "lower" }
	const sql = `select LOWER(t.order), lower, mine("Name"), 'x', $a$x$a$, 4.2, $7 /* x */ from user where a ~ 'open`
	const want = `SELECT lower(id.id), id, id("id"), '?', $$?$$, N, $N /*…*/ FROM id WHERE id ~ …`
	if got := Shape(Postgres, sql, known); got != want {
		t.Errorf("got %s", got)
	}
	for token, want := range map[string]string{"not like": "NOT LIKE", "LOWER": "lower", "->>": "->>", "t.email": "id", "'x'": "id"} {
		if got := ShapeToken(Postgres, token, known); got != want {
			t.Errorf("%s: got %s", token, got)
		}
	}
}

func TestParameters(t *testing.T) {
	for _, c := range []struct {
		dialect   Dialect
		sql, want string
	}{
		{Postgres, "SELECT $2, '$1', a$1, j ? $1", "SELECT <2>, '$1', a$1, j ? <1>"},
		{MySQL, "SELECT ?, '\\'?', `?`, ? -- ?", "SELECT <1>, '\\'?', `?`, <2> -- ?"},
	} {
		found, err := Parameters(c.dialect, c.sql)
		slices.Reverse(found)
		var spans []Span
		for _, parameter := range found {
			spans = append(spans, parameter.Span)
		}
		if got := Replace(c.sql, spans, func(i int) string { return fmt.Sprintf("<%d>", found[i].Number) }); got != c.want || err != nil {
			t.Errorf("%s: got %s, %v", c.sql, got, err)
		}
	}
	for _, sql := range []string{"SELECT $0", "SELECT $65536", "SELECT $99999999999999999999", "SELECT '"} {
		_, err := Parameters(Postgres, sql)
		_ = refused(t, err)
	}
}

func FuzzLexer(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string) {
		for _, d := range []Dialect{Postgres, MySQL, SQLite} {
			end := 0
			for token := range Tokens(d, text+" ") {
				if token.Span.End <= token.Span.Start || strings.Trim(text[end:token.Span.Start], " \t\r\n\f") != "" {
					t.Fatalf("%v skips text after %d", token, end)
				}
				end = token.Span.End
			}
			for _, quoted := range []string{d.QuoteString(text), d.PasteName(text)} {
				if tokens := slices.Collect(Tokens(d, quoted)); len(tokens) != 1 || tokens[0].Text != text {
					t.Fatalf("%s reads back as %v", quoted, tokens)
				}
			}
			Shape(d, text, func(string) bool { return false })
		}
	})
}

func BenchmarkTidy(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		Tidy(Postgres, shortQuery, 200)
	}
}
