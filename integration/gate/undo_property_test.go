package gate

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
)

var undoRounds = flag.Int("undo.rounds", 2, "how many random scripts each engine applies and undoes")

// oddColumn is a type with values that are easily restored a little wrong. Exact prints one without loss.
type oddColumn struct {
	declared, exact string
	values          []string
}

var oddColumns = map[syntax.Dialect][]oddColumn{
	syntax.Postgres: {
		{"text", "", []string{`''`, `'it''s \ é'`, `'NULL'`, `'${x'`, `E'a\nb\t'`, `'` + strings.Repeat("long ", 14000) + `'`}},
		{"bytea", "", []string{`'\x'`, `'\x00ff27'`, `'\x` + strings.Repeat("00ff", 40000) + `'`}},
		{"float8", "float8send(%s)", []string{`0.1`, `'NaN'`, `'-0'`, `'1e-310'`, `'Infinity'`, `0.30000000000000004`}},
		{"real", "float4send(%s)", []string{`0.1`, `16777216`, `1.2345678`}},
		{"numeric", "", []string{`1.50`, `'NaN'`, `-123456789012345678901234567890.1`}},
		{"timestamptz", "", []string{`'2024-10-27 02:30:00.000001+02'`, `'infinity'`, `'0044-03-15 BC'`}},
		{"interval", "", []string{`'1 mon -1 day'`, `'25 hours'`}},
		{"json", "", []string{`'{"b": 1,  "a": [1.0]}'`, `'null'`}},
		{"text[]", "", []string{`'{"a,b",NULL}'`, `'[0:0]={x}'`}},
		{"char(4)", "", []string{`'a'`, `''`}},
		{"bit(3)", "", []string{`B'101'`, `B'000'`}},
		{"boolean", "", []string{`true`, `false`}},
	},
	syntax.MySQL: {
		{"longtext", "hex(%s)", []string{`''`, `'it''s \\ é'`, `'NULL'`, `'a\0b '`, `'` + strings.Repeat("long ", 14000) + `'`}},
		{"varchar(9) CHARACTER SET latin1", "hex(%s)", []string{`'é'`, `'A '`, `'a'`}},
		{"longblob", "hex(%s)", []string{`X''`, `X'00ff27'`, `X'` + strings.Repeat("00ff", 40000) + `'`}},
		{"double", "", []string{`0.1`, `1e-300`, `0.30000000000000004`, `1e100`}},
		{"float", "%s + 0", []string{`0.1`, `16777216`, `1.2345678`}},
		{"decimal(40,2)", "", []string{`1.5`, `-123456789012345678901234567890.1`}},
		{"bigint unsigned", "", []string{`18446744073709551615`, `0`}},
		{"datetime(6)", "", []string{`'2024-10-27 02:30:00.000001'`, `'1000-01-01'`}},
		{"json", "", []string{`'{"b": 1,  "a": [1.0]}'`, `'null'`}},
		{"enum('2','1')", "", []string{`'1'`, `'2'`}},
		{"bit(9)", "%s + 0", []string{`b'100110001'`, `b'0'`}},
		{"year", "", []string{`2024`, `1901`}},
	},
	syntax.SQLite: {
		{"text", "hex(%s)", []string{`''`, `'it''s \ é'`, `'NULL'`, `CAST(X'6100ff' AS TEXT)`, `'` + strings.Repeat("long ", 14000) + `'`}},
		{"blob", "typeof(%s) || hex(%[1]s)", []string{`X''`, `'1'`, `1`, `1.0`, `X'` + strings.Repeat("00ff", 40000) + `'`}},
		{"real", "typeof(%s) || printf('%%!.20e', %[1]s)", []string{`0.1`, `2`, `0.30000000000000004`, `1e-300`, `9e999`, `'text'`, `1.0/3`}},
		{"numeric", "quote(%s)", []string{`9223372036854775807`, `-9223372036854775808`, `1e19`, `'x'`}},
	},
}

// library has a tree with a cascade, a cascading key, SET NULL, a composite key, a unique order and a generated column.
func library(engine catalog.Engine) string {
	odd, numbered, stamp := "", "integer PRIMARY KEY", ""
	for i, column := range oddColumns[engine.Dialect()] {
		odd += fmt.Sprintf(", v%d %s", i, column.declared)
	}
	switch engine.Dialect() {
	case syntax.Postgres:
		numbered = "integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
	case syntax.MySQL:
		numbered = "integer AUTO_INCREMENT PRIMARY KEY"
		stamp = ", touched timestamp(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6)"
	case syntax.SQLite:
	}
	return `CREATE TABLE shelves (id integer PRIMARY KEY, parent_id integer, place integer UNIQUE,
		FOREIGN KEY (parent_id) REFERENCES shelves (id) ON DELETE CASCADE);
	CREATE TABLE books (id integer PRIMARY KEY, shelf_id integer, pages integer,
		sheets integer GENERATED ALWAYS AS (pages * 2) STORED` + odd + stamp + `,
		FOREIGN KEY (shelf_id) REFERENCES shelves (id) ON DELETE CASCADE);
	CREATE TABLE loans (id ` + numbered + `, book_id integer, days integer,
		FOREIGN KEY (book_id) REFERENCES books (id) ON DELETE SET NULL ON UPDATE CASCADE);
	CREATE TABLE tags (shelf_id integer, tag varchar(9), uses integer, PRIMARY KEY (shelf_id, tag),
		FOREIGN KEY (shelf_id) REFERENCES shelves (id) ON DELETE CASCADE);
	INSERT INTO shelves VALUES (9, NULL, 1), (4, 9, 2), (7, 4, 3), (1, 7, 4), (2, NULL, 5), (3, 2, 6), (5, 9, 7);
	INSERT INTO tags VALUES (9, 'a', 1), (9, 'b''', 2), (4, 'a', 3), (2, 'c', 4);`
}

// dump is all that the library holds.
func dump(t *testing.T, db *servers.Database) (rows []string) {
	books := "id, shelf_id, pages, sheets"
	for i, column := range oddColumns[db.Engine.Dialect()] {
		name := fmt.Sprint("v", i)
		if column.exact != "" {
			name = fmt.Sprintf(column.exact, name)
		}
		books += ", " + name
	}
	if db.Engine.Dialect() == syntax.MySQL {
		books += ", touched"
	}
	for _, from := range []string{"* FROM shelves", books + " FROM books", "* FROM loans", "* FROM tags"} {
		for _, row := range db.Query(t, "SELECT "+from+" ORDER BY 1, 2") {
			rows = append(rows, fmt.Sprintf("%.40q %x", row, sha256.Sum256([]byte(fmt.Sprintf("%q", row)))))
		}
	}
	return rows
}

type scriptMaker struct {
	*rand.Rand
	engine catalog.Engine
	nextID int
}

func (m *scriptMaker) pick(choices ...string) string { return choices[m.IntN(len(choices))] }

func (m *scriptMaker) value(column int) string {
	return m.pick(append([]string{"NULL"}, oddColumns[m.engine.Dialect()][column].values...)...)
}

func (m *scriptMaker) insertBook(shelf string) string {
	m.nextID++
	names, values := "id, shelf_id, pages", fmt.Sprint(m.nextID, ", ", shelf, ", ", m.IntN(50))
	for i := range oddColumns[m.engine.Dialect()] {
		names, values = fmt.Sprint(names, ", v", i), values+", "+m.value(i)
	}
	return "INSERT INTO books (" + names + ") VALUES (" + values + ")"
}

func (m *scriptMaker) statement() string {
	some, column := fmt.Sprintf("id %% %d = %d", 2+m.IntN(3), m.IntN(2)), m.IntN(len(oddColumns[m.engine.Dialect()]))
	m.nextID++
	upsert, shift := " ON CONFLICT (shelf_id, tag) DO UPDATE SET uses = tags.uses + 1", "UPDATE shelves SET place = -place"
	own := []string{"INSERT INTO tags SELECT id, 'a', 0 FROM shelves WHERE " + some + " ON CONFLICT DO NOTHING",
		"UPDATE books SET pages = s.place FROM shelves s WHERE s.id = shelf_id AND s." + some}
	switch m.engine.Dialect() {
	case syntax.MySQL:
		upsert, shift = " ON DUPLICATE KEY UPDATE uses = tags.uses + 1", "UPDATE shelves SET place = place + 1 ORDER BY place DESC"
		own = []string{"INSERT IGNORE INTO tags SELECT id, 'a', 0 FROM shelves WHERE " + some,
			"REPLACE INTO tags SELECT id, 'A', 77 FROM shelves WHERE " + some,
			"UPDATE books b JOIN loans l ON l.book_id = b.id SET b.pages = b.pages + 1, l.days = 5 WHERE b." + some,
			"DELETE t, l FROM tags t JOIN loans l ON l.days = t.uses",
			"DELETE FROM loans ORDER BY id LIMIT 2"}
	case syntax.Postgres:
		own = append(own, "WITH gone AS (DELETE FROM loans WHERE "+some+" RETURNING days) UPDATE tags SET uses = 0 WHERE uses IN (SELECT days FROM gone)",
			"MERGE INTO books USING shelves s ON s.id = shelf_id WHEN MATCHED AND pages > 30 THEN DELETE WHEN MATCHED THEN UPDATE SET pages = 7")
	case syntax.SQLite:
		own = append(own, "INSERT OR REPLACE INTO tags SELECT id, 'a', 77 FROM shelves WHERE "+some,
			fmt.Sprintf("REPLACE INTO shelves VALUES (%d, NULL, (SELECT max(place) FROM shelves))", m.nextID))
	}
	return m.pick(m.pick(own...), m.pick(own...), shift, m.insertBook("(SELECT min(id) FROM shelves)"),
		fmt.Sprintf("UPDATE books SET v%d = %s, pages = pages + 1 WHERE %s", column, m.value(column), some),
		fmt.Sprintf("UPDATE books SET v%d = %s", column, m.value(column)),
		fmt.Sprintf("UPDATE books SET id = id + %d WHERE %s", 1000*m.nextID, some),
		"DELETE FROM books WHERE "+some, "DELETE FROM shelves WHERE id = "+m.pick("9", "4", "2", "1"),
		"INSERT INTO loans (book_id, days) SELECT id, pages FROM books WHERE "+some,
		"INSERT INTO loans (days) VALUES (1), (2), (3)", "DELETE FROM loans WHERE "+some,
		"UPDATE tags SET tag = "+fmt.Sprintf("'t%d'", m.nextID)+" WHERE tag = 'c'",
		"INSERT INTO tags SELECT id, 'a', 1 FROM shelves WHERE "+some+upsert)
}

func TestRandomScriptsAreUndoneByteForByte(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		m := &scriptMaker{Rand: rand.New(rand.NewPCG(20, 1)), engine: server.Engine, nextID: 10}
		db := server.Create(t, library(server.Engine))
		for i := range 14 {
			db.Exec(t, m.insertBook([]string{"9", "4", "7", "1", "2", "3", "NULL"}[i%7]))
		}
		db.Exec(t, "INSERT INTO loans (book_id, days) SELECT id, id % 5 FROM books")
		f := newFixture(t, db, writeTier+"\nlimits.tickets_per_window = 100000")
		before := dump(t, db)
		same := func(want []string, what, script string) {
			got := dump(t, db)
			if !slices.Equal(got, want) {
				lost := slices.DeleteFunc(slices.Clone(want), func(row string) bool { return slices.Contains(got, row) })
				extra := slices.DeleteFunc(got, func(row string) bool { return slices.Contains(want, row) })
				t.Fatalf("%s of\n%.600s\nlost %.600s\nand left %.600s", what, script, lost, extra)
			}
		}
		for round := range *undoRounds {
			var statements []string
			for range 1 + m.IntN(16) {
				statements = append(statements, m.statement())
			}
			script := strings.Join(statements, ";\n")
			t.Logf("round %d: %.90q", round, statements)
			done, shown := f.untilRun(f.apply(script))
			f.want(done, "ok")
			if !strings.Contains(shown.whole(), "it can be undone") {
				t.Fatalf("no undo is promised: %v", shown.Private.Facts)
			}
			after := dump(t, db)
			undone, _ := f.decide(f.undo(done.Change), yes)
			f.want(undone, "ok")
			same(before, "the undo", script)
			if round%4 == 0 {
				redone, _ := f.decide(f.undo(undone.Change), yes)
				same(after, "undoing the undo", script)
				f.decide(f.undo(f.want(redone, "ok").Change), yes)
				same(before, "the third undo", script)
			}
		}
	})
}
