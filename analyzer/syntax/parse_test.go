package syntax

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/refusal"
)

var dialectNames = map[string]Dialect{"postgres": Postgres, "postgres17": Postgres, "mysql": MySQL, "mariadb": MySQL, "sqlite": SQLite}

func ReadFile(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Example is a statement of a case file, for one engine of its section.
type Example struct {
	Engine    string
	Dialect   Dialect
	SQL, Want string
}

// Cases reads a file of testdata.
func Cases(t testing.TB, name string) (cases []Example) {
	var engines []string
	for line := range strings.Lines(string(ReadFile(t, "testdata/"+name))) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			engines = strings.Fields(strings.Trim(line, "[]"))
		case strings.HasPrefix(line, "=> "):
			for i := range engines {
				cases[len(cases)-1-i].Want = line[len("=> "):]
			}
		default:
			for _, engine := range engines {
				cases = append(cases, Example{Engine: engine, Dialect: dialectNames[engine], SQL: line})
			}
		}
	}
	return cases
}

// Columns lists the names that a statement's tree reads.
func Columns(s *Statement) (names []Ident) {
	for _, e := range printed(s).seen {
		if e.Kind == Column {
			names = append(names, e.Path.Last())
		}
		if e.Kind == Field {
			names = append(names, Ident{Text: e.Name, Span: Span{e.Span.End - len(e.Name), e.Span.End}})
		}
	}
	return names
}

func refused(t testing.TB, err error) *refusal.Refusal {
	t.Helper()
	r, ok := errors.AsType[*refusal.Refusal](err)
	if !ok {
		t.Fatalf("want a refusal, got %v", err)
	}
	return r
}

func TestTreesAndRefusals(t *testing.T) {
	for _, c := range append(Cases(t, "trees.txt"), Cases(t, "refusals.txt")...) {
		var got string
		if s, err := Parse(c.Dialect, c.SQL); err == nil {
			got = printed(s).String()
		} else {
			r := refused(t, err)
			got = strings.TrimSpace(fmt.Sprintln(r.Code, r.Span.Col, r.Span.Token))
		}
		if got != c.Want {
			t.Errorf("%s: %s\n got %s\nwant %s", c.Engine, c.SQL, got, c.Want)
		}
	}
}

func TestNoColumnHidesFromTheTree(t *testing.T) {
	for _, c := range Cases(t, "reads.txt") {
		s, err := Parse(c.Dialect, c.SQL)
		if err != nil {
			t.Errorf("%s: %s\n%v", c.Engine, c.SQL, err)
			continue
		}
		columns := Columns(s)
		for token := range Tokens(c.Dialect, c.SQL) {
			kept := slices.ContainsFunc(columns, func(name Ident) bool { return name.Span == token.Span })
			if token.Kind.isName() && listed(token.Text, "a b c d e s j") && !kept {
				t.Errorf("%s: %s\nthe tree lacks %s at %d", c.Engine, c.SQL, token.Text, token.Span.Start)
			}
		}
	}
}

func TestSpansCutClauses(t *testing.T) {
	const sql = "WITH q AS (SELECT 1) SELECT a FROM (t JOIN u ON b), q x WHERE (c) AND (d) GROUP BY a WITH ROLLUP HAVING (e) LIMIT 1 ;"
	statement, err := Parse(MySQL, sql)
	if err != nil {
		t.Fatal(err)
	}
	s := statement.Query.Select
	for span, want := range map[Span]string{
		statement.Span: strings.TrimSuffix(sql, " ;"), statement.Query.With.Span: "WITH q AS (SELECT 1)", s.FromSpan: "(t JOIN u ON b), q x",
		s.From[0].Span: "(t JOIN u ON b)", s.Where.Span: "(c) AND (d)", s.GroupBySpan: "a WITH ROLLUP", s.Having.Span: "(e)",
	} {
		if got := sql[span.Start:span.End]; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestUnseenCharactersAreRefused(t *testing.T) {
	for _, sql := range []string{"SELECT '\x00'", "SELECT\v1", "SELECT 1\x1b", "SELECT '\xff'", "SELECT\u00a01", "SELECT \ufeffa", "SELECT a\u202eb"} {
		for _, d := range dialectNames {
			if _, err := Parse(d, sql); refused(t, err).Code != refusal.ForbiddenToken {
				t.Errorf("%q: %v", sql, err)
			}
		}
	}
}

func TestHintsNameTheRewrite(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT a || b": "CONCAT", "SELECT a::int": "CAST", "SELECT TOP 5 a": "LIMIT", "SELECT a, FROM t": "comma", "SELECT key FROM t": "`key`",
		"SELECT count (*)": "count(", "SELECT a FROM t WHERE a ILIKE 'x'": "LIKE", "SELECT a FROM t ORDER BY a NULLS LAST": "IS NULL",
	} {
		if _, err := Parse(MySQL, sql); !strings.Contains(refused(t, err).Hint, want) {
			t.Errorf("%s: the hint %q lacks %q", sql, refused(t, err).Hint, want)
		}
	}
}

func TestLimits(t *testing.T) {
	repeat := strings.Repeat
	for sql, accepted := range map[string]bool{
		"SELECT " + repeat("(", 128) + "1" + repeat(")", 128):                    true,
		"SELECT " + repeat("(", 129) + "1" + repeat(")", 129):                    false,
		"SELECT " + repeat("NOT ", 129) + "a":                                    false,
		"SELECT " + repeat("CASE WHEN ", 129) + "a" + repeat(" THEN 1 END", 129): false,
		"SELECT a" + repeat(" AND a", 50000):                                     true,
		"SELECT a IN (1" + repeat(", 1", 50000) + ")":                            true,
		"SELECT 1" + repeat(" UNION SELECT 1", 50000):                            true,
		"SELECT a" + repeat(" + a", 900):                                         true,
		"SELECT a" + repeat(" + a", 1001):                                        false,
		"SELECT ((a" + repeat(repeat(" + a", 600)+")", 2):                        false,
		"SELECT 1 FROM t" + repeat(" CROSS JOIN t", 1001):                        false,
		"SELECT 1" + repeat(" UNION SELECT 1 EXCEPT SELECT 1", 501):              false,
		"SELECT '" + repeat("x", MaxLength-len("SELECT ''")) + "'":               true,
		"SELECT '" + repeat("x", MaxLength) + "'":                                false,
	} {
		for _, d := range []Dialect{Postgres, MySQL, SQLite} {
			if _, err := Parse(d, sql); accepted && err != nil || !accepted && refused(t, err).Code != refusal.TooComplex {
				t.Errorf("%.40s… of %d bytes: %v", sql, len(sql), err)
			}
		}
	}
}

func TestParseName(t *testing.T) {
	for name, want := range map[string]string{`Sales."Invoice"`: "sales.Invoice", " order ": "order", `"a.b"`: "a.b", "a b": "", "a.": "", "": ""} {
		if path, err := ParseName(Postgres, name); dotted(path) != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", name, dotted(path), err)
		}
	}
}

func TestSQLiteDefinitions(t *testing.T) {
	query, err := SQLiteViewQuery("CREATE VIEW \"as\"(x) /* AS */ AS SELECT a AS x -- note\nFROM t -- end")
	if _, parseErr := ParseView(SQLite, query); query != "SELECT a AS x -- note\nFROM t" || err != nil || parseErr != nil {
		t.Errorf("got %q, %v, %v", query, err, parseErr)
	}
	generated, err := SQLiteGenerated("CREATE TABLE t(a DEFAULT (CAST(1 AS int)), 'b c' text AS (f(a, ')')) STORED, [d] GENERATED ALWAYS AS (a), CHECK (a)) STRICT")
	if got := fmt.Sprint(generated); got != "map[b c:f(a, ')') d:a]" || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func addSeeds(f *testing.F) {
	for _, name := range []string{"reads.txt", "changes.txt", "trees.txt", "refusals.txt"} {
		for _, c := range slices.CompactFunc(Cases(f, name), func(a, b Example) bool { return a.SQL == b.SQL }) {
			f.Add(c.SQL)
		}
	}
}

func FuzzParse(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, sql string) {
		for _, d := range []Dialect{Postgres, MySQL, SQLite} {
			_, _ = ParseView(d, sql)
			s, err := Parse(d, Tidy(d, sql, 1).SQL)
			if err == nil && s.Query != nil && !s.Explain && s.Query.Limit == nil {
				t.Fatal("a tidied read has no limit")
			}
			if s, err = Parse(d, sql); err != nil {
				_ = refused(t, err)
				continue
			}
			for _, e := range printed(s).seen {
				if e.Span.Start < s.Span.Start || e.Span.End < e.Span.Start || e.Span.End > len(sql) {
					t.Fatalf("span %v outside %v", e.Span, s.Span)
				}
			}
		}
		_, _ = SQLiteGenerated(sql)
	})
}

func MeasureParse(b *testing.B, d Dialect, sql string) {
	b.ReportAllocs()
	b.SetBytes(int64(len(sql)))
	for b.Loop() {
		if _, err := Parse(d, sql); err != nil {
			b.Fatal(err)
		}
	}
}

const shortQuery = "SELECT id, name, email FROM customers WHERE id = 42 LIMIT 1"

func BenchmarkShortQuery(b *testing.B) { MeasureParse(b, Postgres, shortQuery) }

func BenchmarkLongChain(b *testing.B) {
	MeasureParse(b, Postgres, "SELECT a"+strings.Repeat(" AND a = 1", 10000))
}
