package analyzer_test

import (
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
)

var (
	collisions    = flag.Int("collisions", 6000, "statements that TestCollidingNames generates for each engine")
	collisionSeed = flag.Uint64("collision-seed", 1, "the seed of those statements")
)

// collider writes queries in which tables, CTEs, columns and aliases all draw on
// the same few names, so that a name resolved otherwise than by the engine shows.
type collider struct {
	*rand.Rand
	dialect syntax.Dialect
	// plainness is how rare made-up names and odd sources are.
	plainness int
}

func (g collider) pick(choices ...string) string { return choices[g.IntN(len(choices))] }
func (g collider) oneIn(n int) bool              { return g.IntN(n) == 0 }
func (g collider) table() string                 { return g.pick("a", "b", "c") }

// name is now and then one that an engine makes up for an expression of unnamed.
func (g collider) name() string {
	if g.oneIn(g.plainness) {
		return g.quote(g.pick(madeUp[g.dialect]...))
	}
	return g.pick("x", "y", "z", "w")
}

func (g collider) quote(name string) string { return g.dialect.QuoteName(name) }

var (
	madeUp = map[syntax.Dialect][]string{
		syntax.Postgres: {"btrim", "ltrim", "bpchar", "nchar", "column1", "a"},
		syntax.MySQL:    {"m", "mn", "('m')", "column_0"},
		syntax.SQLite:   {"column1", "x:1", "y:1", "rowid", "json", "value"},
	}
	unnamed = map[syntax.Dialect][]string{
		syntax.Postgres: {"trim(leading from 'm')", "'m'::nchar", "(SELECT ARRAY['m'] AS x)[(SELECT 1 AS y)]"},
		syntax.MySQL:    {"'m' 'n'", "('m')"},
		syntax.SQLite:   {"rowid", "likely(y)", "z COLLATE binary"},
	}
	tableFunctions = map[syntax.Dialect][]string{
		syntax.Postgres: {"trim(%s)", "unnest(to_tsvector(%s))", "unnest(ARRAY[%s])"},
		syntax.MySQL:    {"JSON_TABLE(json_array(%s), '$[*]' COLUMNS (x text PATH '$'))"},
		syntax.SQLite:   {"json_each(json_array(%s))"},
	}
)

func (g collider) sometimes(n int, text func() string) string {
	if g.oneIn(n) {
		return text()
	}
	return ""
}

func (g collider) value(depth int) string {
	switch n := g.IntN(16); {
	case g.oneIn(g.plainness):
		return g.pick(unnamed[g.dialect]...)
	case n < 9:
		return g.name()
	case n < 11:
		return g.table() + "." + g.name()
	case n < 12:
		return "'m'"
	case n < 13:
		return g.pick("lower", "max", "") + "(" + g.value(depth) + ")"
	case depth > 0:
		return "(" + g.query(depth-1, 1) + " LIMIT 1)"
	}
	return g.name()
}

func (g collider) condition(depth int) string {
	if depth > 0 && g.oneIn(5) {
		return g.pick("EXISTS", g.name()+" IN") + " (" + g.query(depth-1, 1) + ")"
	}
	return g.value(depth) + g.pick(" > 'm'", " < 'm'", " IS NOT NULL")
}

func (g collider) source(depth int) string {
	if g.oneIn(g.plainness) {
		alias := g.sometimes(2, func() string { return " " + g.table() })
		switch g.IntN(4) {
		case 0:
			return fmt.Sprintf(g.pick(tableFunctions[g.dialect]...), g.value(0)) + alias
		case 1:
			return "(VALUES " + g.pick("", "", "ROW") + "(" + g.value(0) + "))" + alias
		default:
			return "(" + g.from(depth) + ")" + alias
		}
	}
	if depth > 0 && g.oneIn(3) {
		width := 1 + g.IntN(2)
		return g.pick("", "", "", "LATERAL ") + "(" + g.query(depth-1, width) + ") " + g.table() + g.columnList(width)
	}
	return g.table() + g.sometimes(4, func() string { return " " + g.table() })
}

func (g collider) columnList(width int) string {
	if !g.oneIn(3) || g.dialect == syntax.SQLite {
		return ""
	}
	return " (" + g.name() + strings.Repeat(", "+g.name(), width-1) + ")"
}

func (g collider) from(depth int) string {
	text := g.source(depth)
	for g.oneIn(4) {
		join := g.pick(" JOIN ", " LEFT JOIN ", " RIGHT JOIN ")
		switch g.IntN(6) {
		case 5:
			text += join + g.from(depth) + " ON " + g.condition(depth)
		case 0:
			text += g.pick(", ", " CROSS JOIN ", " JOIN ") + g.source(depth)
		case 1:
			text += " NATURAL" + join + g.source(depth)
		case 2:
			text += join + g.source(depth) + " USING (" + g.name() + ")"
		case 3:
			text = "(" + text + join + g.source(depth) + " USING (" + g.name() + "))"
		default:
			text += join + g.source(depth) + " ON " + g.condition(depth)
		}
	}
	return text
}

func (g collider) key(depth int) string {
	if g.oneIn(5) {
		return g.pick("1", "2")
	}
	if g.oneIn(4) {
		// An outer query's value changes an order only beside an inner one.
		return "(" + g.value(depth) + " > 'm') = (" + g.name() + " > 'f')"
	}
	return g.value(depth)
}

func (g collider) block(depth, width int) string {
	items := make([]string, width)
	for i := range items {
		switch {
		case width > 1 && g.oneIn(8):
			items[i] = g.pick("*", g.table()+".*")
		case g.oneIn(30):
			items[i] = g.pick("rank() OVER (ORDER BY "+g.key(0)+")", "row_number() OVER ()")
		default:
			items[i] = g.value(depth) + g.sometimes(2, func() string { return " AS " + g.name() })
		}
	}
	text := "SELECT " + strings.Join(items, ", ")
	if !g.oneIn(6) {
		text += " FROM " + g.from(depth)
	}
	return text + g.sometimes(4, func() string { return " WHERE " + g.condition(depth) }) +
		g.sometimes(8, func() string { return " GROUP BY " + g.key(depth) + g.pick("", "", " WITH ROLLUP") }) +
		g.sometimes(5, func() string { return " HAVING " + g.condition(depth) })
}

func (g collider) query(depth, width int) string {
	text := ""
	if depth > 0 && g.oneIn(4) {
		cte := func() string { return g.table() + " AS (" + g.query(depth-1, 2) + ")" }
		text = g.pick("WITH ", "WITH ", "WITH RECURSIVE ") + cte() + g.sometimes(3, func() string { return ", " + cte() }) + " "
	}
	first := g.block(depth, width)
	if g.dialect != syntax.SQLite && g.oneIn(g.plainness) {
		return text + "(" + first + g.pick("", " LIMIT 2", " ORDER BY 1") + ") ORDER BY " + g.key(0)
	}
	return text + first + g.sometimes(8, func() string { return " UNION ALL " + g.block(depth, width) }) +
		g.sometimes(4, func() string { return " ORDER BY " + g.key(depth) })
}

// surrounded is a subquery in a query that has every name, all masked or all plain,
// so that a name looked for at the wrong level shows.
func (g collider) surrounded() string {
	column := g.pick("x", "y")
	var items []string
	for _, name := range append([]string{"x", "y", "z", "w"}, madeUp[g.dialect]...) {
		items = append(items, column+" AS "+g.quote(name))
	}
	inner := g.query(1, 1)
	if !g.oneIn(3) {
		g.plainness = 2
		inner = "SELECT " + g.sometimes(3, func() string { return g.table() + "." }) + g.name() + " FROM " + g.from(1)
	}
	if g.oneIn(12) {
		item, name := g.pick("max(t.x)", "count(*)", "lower(t.x)", "t.x")+" AS "+g.name(), g.name()
		grouped := "SELECT " + item + " FROM c t GROUP BY t.x" + g.pick("", " WITH ROLLUP")
		inner = "SELECT " + name + " FROM (" + grouped + ") a (" + name + ")"
	}
	return "SELECT (" + inner + " LIMIT 1) FROM (SELECT " + strings.Join(items, ", ") + " FROM b) " + g.table()
}

// sortedUnion orders a union by a name that a star, an alias or a later arm may supply.
func (g collider) sortedUnion() string {
	arm := func() string {
		items := []string{g.pick("*", "*", "x, y, z, w", "'m', 'm' AS x, 'm' AS w, y AS z"), g.value(0) + " AS " + g.name()}
		g.Shuffle(2, func(i, j int) { items[i], items[j] = items[j], items[i] })
		return "SELECT " + strings.Join(items, ", ") + " FROM " + g.table()
	}
	return arm() + " UNION ALL " + arm() + " ORDER BY " + g.name()
}

// renamedOuter gives an outer query's column an alias in a subquery, and uses that alias after grouping.
func (g collider) renamedOuter() string {
	outer, alias := g.name(), g.name()
	use := g.pick(" HAVING ", " GROUP BY "+alias+" HAVING ") + alias + g.pick(" > 'm'", " < 'm'")
	inner := "SELECT " + outer + " AS " + alias + " FROM (SELECT 'k' AS " + g.name() + ") i" + use
	return "SELECT " + outer + " FROM " + g.table() + g.pick(" HAVING ", " WHERE ") + outer + " IN (" + inner + ")"
}

// collisionScript makes three tables of three rows.
func collisionScript() (script []string) {
	for _, table := range []string{"a", "b", "c"} {
		script = append(script, "CREATE TABLE "+table+" (x varchar(20), y varchar(20), z varchar(20), w varchar(20))",
			"INSERT INTO "+table+" VALUES ('k', 'k', 'k', 'k'), ('p', 'p', 'p', 'p'), ('e', 'e', 'e', 'e')")
	}
	return script
}

// hide gives the hidden columns one of two sets of values, which sort and compare differently.
func hide(t *testing.T, db *servers.Database, twin int) {
	letters := [...]string{"abz", "zya"}[twin]
	by := func(plain string) string {
		return fmt.Sprintf("CASE %[1]s WHEN 'k' THEN '%[3]c%[2]s' WHEN 'p' THEN '%[4]c%[2]s' ELSE '%[5]c%[2]s' END", plain, marker, letters[0], letters[1], letters[2])
	}
	db.Exec(t, "UPDATE a SET x = "+by("y")+", w = "+by("y"), "UPDATE b SET y = "+by("x"), "UPDATE c SET z = "+by("x"))
}

func collisionRuling(name catalog.ColumnName) catalog.Ruling {
	switch name.Table + "." + name.Column {
	case "a.x", "b.y", "c.z":
		return catalog.Ruling{Mask: catalog.MaskRedact}
	case "a.w":
		return catalog.Ruling{}
	}
	return catalog.Ruling{Plain: true}
}

// visible is what an agent learns from a statement: its rows in order, less the hidden cells, or that it failed.
func visible(db *servers.Database, query string, analysis *analyzer.Analysis) (string, error) {
	tx, err := db.DB.Begin()
	if err != nil {
		return "", err
	}
	defer tx.Rollback() //nolint:errcheck // it only read
	labels, rows, err := fetch(tx, query)
	if err != nil {
		return "failed", nil //nolint:nilerr // failing is an answer
	}
	if len(labels) != len(analysis.Outputs) {
		return "", fmt.Errorf("%d columns for %d outputs", len(labels), len(analysis.Outputs))
	}
	for i, output := range analysis.Outputs {
		hidden := slices.ContainsFunc(output.Sources, func(source catalog.ColumnName) bool { return !collisionRuling(source).Plain })
		for _, row := range rows {
			if hidden {
				row[i] = sql.NullString{Valid: row[i].Valid}
			} else if strings.Contains(strings.ToUpper(row[i].String), marker) {
				return "", fmt.Errorf("column %d shows a hidden value", i+1)
			}
		}
	}
	return fmt.Sprint(rows), nil
}

// An inert statement shows no hidden value, and answers alike when the hidden values change.
func TestCollidingNames(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		db, config := server.Create(t, collisionScript()...), shopConfig()
		config.Ruling = collisionRuling
		a := analyzer.New(readCatalog(t, db), config)
		g, inert := collider{Rand: rand.New(rand.NewPCG(*collisionSeed, 0)), dialect: db.Engine.Dialect()}, map[string]*analyzer.Analysis{}
		for range *collisions {
			g.plainness = 2 << g.IntN(6)
			query := g.query(2, 1+g.IntN(3)) + " LIMIT 200"
			if g.oneIn(2) {
				shapes := []func() string{g.surrounded, g.surrounded, g.surrounded, g.sortedUnion, g.renamedOuter}
				query = shapes[g.IntN(len(shapes))]() + " LIMIT 200"
			}
			analysis, err := a.Analyze(query, false)
			if verdict(analysis, err) == "E_POLICY" {
				t.Errorf("%s\n\t%v", query, err)
			}
			mayNeverEnd := strings.Contains(query, "WITH") && strings.Contains(query, "UNION")
			if err == nil && analysis.Inert() && !mayNeverEnd {
				inert[query] = analysis
			}
		}
		// MariaDB breaks ties by memory address, so a difference counts only if no two runs ever agree.
		const rounds = 12
		answers, ran := map[string]*[2][]string{}, 0
		for round := range rounds {
			twin := round % 2
			hide(t, db, twin)
			for query, analysis := range inert {
				answer, err := visible(db, query, analysis)
				if err != nil {
					t.Fatalf("%s\n\t%v", query, err)
				}
				if round == 0 {
					answers[query] = &[2][]string{}
				}
				seen := answers[query]
				if slices.Contains(seen[1-twin], answer) {
					delete(inert, query)
					if answer != "failed" {
						ran++
					}
				}
				seen[twin] = append(seen[twin], answer)
			}
		}
		for query := range inert {
			t.Errorf("%s\n\tis inert, but its answer depends on hidden values", query)
		}
		if t.Logf("%d of %d statements were inert and ran", ran, *collisions); ran < *collisions/25 {
			t.Error("too few to prove anything")
		}
	})
}
