package syntax_test

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
)

// answer returns the first cell of a query's result, or false if the engine rejects it.
func answer(db *servers.Database, query string) (string, bool) {
	var cell sql.NullString
	err := db.DB.QueryRow(query).Scan(&cell)
	if !cell.Valid {
		cell.String = "NULL"
	}
	return cell.String, err == nil
}

func pick(random *rand.Rand, choices []string) string { return choices[random.IntN(len(choices))] }

// caseTables creates the tables that reads.txt names.
func caseTables(t *testing.T, server *servers.Server) *servers.Database {
	json, index := "json", ""
	if server.Engine == catalog.Postgres {
		json = "jsonb"
	} else if server.Engine != catalog.SQLite {
		index = ", PRIMARY KEY (a), FULLTEXT (s)"
	}
	return server.Create(t, "CREATE TABLE t (a int, b int, c int, s text, d date, j "+json+index+"); CREATE TABLE u (a int, e int)")
}

func TestReadsRunAndParseAgainAsViews(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db := caseTables(t, server)
		modern := server.Engine == catalog.Postgres && db.Value(t, "SHOW server_version_num") >= "170000"
		for _, c := range syntax.Cases(t, "reads.txt") {
			if c.Engine != string(server.Engine) && (c.Engine != "postgres17" || !modern) {
				continue
			}
			if _, err := db.DB.Exec(c.SQL); err != nil {
				t.Errorf("%s\n%v", c.SQL, err)
				continue
			}
			if server.Engine == catalog.SQLite {
				continue
			}
			stored := storedView(t, db, strings.Replace(c.SQL, "SQL_NO_CACHE", "", 1))
			if _, err := syntax.ParseView(c.Dialect, stored); err != nil {
				t.Errorf("%s\n%v", stored, err)
			}
		}
	})
}

// An expression must keep its value when every node of our tree gets brackets.
func TestPrecedenceIsTheEngines(t *testing.T) {
	const common = "+,-,*,%,&,|,<<,=,<>,<,>=,AND,OR,BETWEEN 1 AND,IN (1) =,IS NULL =,IS NOT NULL AND,IS TRUE OR,"
	operators := map[syntax.Dialect]string{
		syntax.Postgres: common + "^,#,+,*,IS DISTINCT FROM,::int +",
		syntax.MySQL:    common + "^,DIV,XOR,&&,<=>,LIKE,NOT LIKE,REGEXP,NOT IN (0) AND,= BINARY,+ !",
		syntax.SQLite:   common + "||,==,IS,IS NOT,LIKE,NOT GLOB,ISNULL +,NOT NULL <,IS DISTINCT FROM,IN (2) *,COLLATE nocase +",
	}
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db, d, random, compared := server.Create(t), server.Engine.Dialect(), rand.New(rand.NewPCG(1, 2)), 0
		for range 2000 {
			text := "SELECT"
			for i := range 3 + random.IntN(2) {
				if i > 0 {
					text += " " + pick(random, strings.Split(operators[d], ","))
				}
				text += " " + pick(random, []string{"", "", "", "", "", "", "- ", "~ ", "NOT "}) + pick(random, []string{"0", "1", "2", "3", "TRUE"})
			}
			want, valid := answer(db, text)
			if !valid {
				continue
			}
			statement, err := syntax.Parse(d, text)
			if err != nil {
				continue
			}
			compared++
			explicit := "SELECT " + bracket(text, statement.Query.Select.Items[0].Expr)
			if got, _ := answer(db, explicit); got != want {
				t.Errorf("%s is %s, but %s is %s", text, want, explicit, got)
			}
		}
		if t.Logf("%d expressions compared", compared); compared < 100 {
			t.Error("too few")
		}
	})
}

func bracket(text string, e *syntax.Expr) string {
	if len(e.Args) == 0 {
		return text[e.Span.Start:e.Span.End]
	}
	var spans []syntax.Span
	for _, arg := range e.Args {
		spans = append(spans, syntax.Span{Start: arg.Span.Start - e.Span.Start, End: arg.Span.End - e.Span.Start})
	}
	return "(" + syntax.Replace(text[e.Span.Start:e.Span.End], spans, func(i int) string { return bracket(text, e.Args[i]) }) + ")"
}

// Whatever we read as one string, once comments are blanked, the engine reads as that string.
func TestStringsAndCommentsEndWhereTheEngineEndsThem(t *testing.T) {
	fragments := []string{"'", "'", "'", "''", `\`, `\\`, `\'`, `\n`, `\%`, `\x41`, "\n", "\r", " ", "a", "é", "--", "-- ", "#", "/*", "*/", "$$", "$a$", `"`}
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db, d, random, compared := server.Create(t), server.Engine.Dialect(), rand.New(rand.NewPCG(3, 4)), 0
		for range 20000 {
			text := "SELECT " + pick(random, []string{"'", "E'", "$a$", "/*", "'a' "})
			for range random.IntN(7) {
				text += pick(random, fragments)
			}
			text += pick(random, []string{"'", "$a$", "*/'a'"})
			tidied := syntax.Tidy(d, text, 1).SQL
			statement, err := syntax.Parse(d, tidied)
			if err != nil || statement.Query.Select.Items[0].Expr.Kind != syntax.String || compared == 1500 {
				continue
			}
			compared++
			if got, _ := answer(db, tidied); got != statement.Query.Select.Items[0].Expr.Name {
				t.Errorf("%q: the engine reads %q", tidied, got)
			}
		}
		if compared < 1500 {
			t.Errorf("only %d strings compared", compared)
		}
	})
}

const sqliteKeywords = `abort action add after all alter always analyze and as asc attach autoincrement before begin between by cascade
	case cast check collate column commit conflict constraint create cross current current_date current_time current_timestamp database
	default deferrable deferred delete desc detach distinct do drop each else end escape except exclude exclusive exists explain fail
	filter first following for foreign from full generated glob group groups having if ignore immediate in index indexed initially inner
	insert instead intersect into is isnull join key last left like limit match materialized natural no not nothing notnull null nulls
	of offset on or order others outer over partition plan pragma preceding primary query raise range recursive references regexp reindex
	release rename replace restrict returning right rollback row rows savepoint select set table temp temporary then ties to transaction
	trigger unbounded union unique update using vacuum values view virtual when where window with without`

// Give a column each keyword's name: we must see it read wherever the engine reads it.
func TestKeywordsAreColumnsWhereTheEngineSaysSo(t *testing.T) {
	const keywords = "SELECT lower(word) FROM information_schema.keywords WHERE word REGEXP '^[a-zA-Z]'"
	lists := map[catalog.Engine]string{catalog.Postgres: "SELECT word FROM pg_get_keywords()", catalog.MySQL: keywords, catalog.MariaDB: keywords}
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db, d, words := server.Create(t), server.Engine.Dialect(), strings.Fields(sqliteKeywords)
		if list := lists[server.Engine]; list != "" {
			words = slices.Concat(db.Query(t, list)...)
		}
		for _, word := range append(words, "_utf8", "_latin1", "_binary", "_gb18030") {
			from := " FROM (SELECT 7000 AS " + d.QuoteName(word) + ", 9000 AS x) q"
			if got, _ := answer(db, "SELECT "+d.PasteName(word)+from); got != "7000" {
				t.Errorf("%s cannot be pasted as %s", word, d.PasteName(word))
			}
			for _, form := range []string{"%s", "%s x", "%s 'x'", "%s - 0", "(%s)"} {
				text := "SELECT " + fmt.Sprintf(form, word) + from
				statement, err := syntax.Parse(d, text)
				if err != nil {
					continue
				}
				got, valid := answer(db, text)
				ours := slices.ContainsFunc(syntax.Columns(statement), func(name syntax.Ident) bool { return name.Text == word })
				if valid && ours != (got == "7000") {
					t.Errorf("%s gives %s", text, got)
				}
			}
		}
	})
}

// A read with a token dropped, moved or added must have the engine's number of columns.
func TestMutatedReadsHaveTheEnginesColumns(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db, d, random := caseTables(t, server), server.Engine.Dialect(), rand.New(rand.NewPCG(5, 6))
		var reads [][]string
		for _, c := range syntax.Cases(t, "reads.txt") {
			if c.Engine == string(server.Engine) && !strings.Contains(c.SQL, "RECURSIVE") {
				reads = append(reads, pieces(d, c.SQL))
			}
		}
		vocabulary, compared, refused := slices.Concat(reads...), 0, 0
		for range 6000 {
			read := slices.Clone(reads[random.IntN(len(reads))])
			at := 1 + random.IntN(len(read)-1)
			read[at] = pick(random, []string{"", pick(random, vocabulary), pick(random, vocabulary) + read[at], read[at] + read[at-1]})
			text := strings.Join(read, "")
			width, valid := columnCount(db, text)
			if !valid {
				continue
			}
			statement, err := syntax.Parse(d, text)
			if err != nil {
				refused++
				continue
			}
			s := statement.Query.Select
			if s == nil || slices.ContainsFunc(s.Items, func(item syntax.Item) bool { return item.Expr.Kind == syntax.Star }) {
				continue
			}
			if compared++; len(s.Items) != width {
				t.Errorf("%s has %d columns, not %d", text, width, len(s.Items))
			}
		}
		if t.Logf("%d compared, %d refused", compared, refused); compared < 5*refused {
			t.Error("too many refused")
		}
	})
}

// pieces cuts text into its tokens, each with the blanks after it.
func pieces(d syntax.Dialect, text string) (parts []string) {
	start := 0
	for token := range syntax.Tokens(d, text) {
		if token.Span.Start > 0 {
			parts, start = append(parts, text[start:token.Span.Start]), token.Span.Start
		}
	}
	return append(parts, text[start:])
}

func columnCount(db *servers.Database, query string) (int, bool) {
	rows, err := db.DB.Query(query)
	if err != nil {
		return 0, false
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	return len(columns), err == nil && rows.Err() == nil
}

func TestChangesParseAndRun(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db := caseTables(t, server)
		for _, c := range syntax.Cases(t, "changes.txt") {
			if c.Engine != string(server.Engine) {
				continue
			}
			if statement, err := syntax.Parse(c.Dialect, c.SQL); err != nil || statement.Tier == syntax.TierRead {
				t.Errorf("%s\n%v", c.SQL, err)
			}
			db.Exec(t, c.SQL)
		}
	})
}
