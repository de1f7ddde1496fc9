package twin

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
)

// statement is generated SQL, and what the generator knows of its answer.
type statement struct {
	sql string
	// ordered says that its ORDER BY leaves no ties, and loose that more than its rows' order depends on the plan.
	ordered, loose bool
	// touches says that it names a hidden column, and reveals that it reads a relation that does.
	touches, reveals bool
}

// generator writes well-typed statements.
type generator struct {
	*rand.Rand
	engine    catalog.Engine
	relations []relation
	forms     map[string][]string
	// collisions are templates of reads in which names collide.
	collisions []string

	statement
	// daring is how often, in percent, a hidden column is put where it would steer.
	daring int
	ctes   []relation
	serial int
}

func newGenerator(t *testing.T, engine catalog.Engine, seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, uint64(len(engine)))), engine: engine, relations: relationsOf(engine), forms: map[string][]string{}}
	for _, line := range readLines(t, "grammar.txt", engine) {
		name, form, _ := strings.Cut(line, ": ")
		g.forms[name] = append(g.forms[name], form)
	}
	g.collisions = readLines(t, "collisions.txt", engine)
	return g
}

// next starts a statement. One slip in an otherwise inert statement tests the most, so most dare little.
func (g *generator) next(write func() string) statement {
	g.statement, g.ctes, g.serial = statement{}, nil, 0
	g.daring = pick(g, 0, 0, 0, 6, 6, 15, 40)
	g.sql = write()
	return g.statement
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) on(engines string) bool { return includes(engines, g.engine) }

// scope is what an expression may name.
type scope struct {
	columns []column
	// key tells the rows apart; it is empty where nothing is known to.
	key []string
	// depth is how many more subqueries may nest.
	depth int
}

// term is an expression, and whether hidden values may be in it.
type term struct {
	sql   string
	class class
}

func (g *generator) name(s scope, c column) term {
	g.touches = g.touches || c.hidden()
	namesakes := slices.DeleteFunc(slices.Clone(s.columns), func(other column) bool { return other.name != c.name })
	if len(namesakes) == 1 && g.chance(30) {
		return term{c.name, c.class}
	}
	return term{c.table + "." + c.name, c.class}
}

// column names a column of a kind, hidden as often as asked, or gives a constant if there is none.
func (g *generator) column(s scope, k kind, hiddenPercent int) term {
	hidden := g.chance(hiddenPercent)
	for _, wanted := range []bool{hidden, false} {
		fitting := slices.DeleteFunc(slices.Clone(s.columns), func(c column) bool { return c.kind != k || c.hidden() != wanted })
		if len(fitting) > 0 {
			return g.name(s, pick(g, fitting...))
		}
	}
	return term{sql: g.constant(k)}
}

func (g *generator) constant(k kind) string {
	value := pick(g, plainValues[k]...)
	switch {
	case k == integer:
		return value
	case k == date && !g.on("sqlite"):
		return "DATE '" + value + "'"
	case k == document && g.on("postgres"):
		return "'" + value + "'::json"
	}
	return "'" + value + "'"
}

func (g *generator) expr(s scope, k kind, size int) term {
	switch {
	case size <= 0 || g.chance(45):
		return g.column(s, k, g.daring)
	case s.depth > 0 && g.chance(12):
		return g.scalar(s, k, g.daring)
	}
	return g.form(s, string(k), size-1)
}

var slot = regexp.MustCompile(`\{=?[a-z]+\}`)

// form fills in one of the grammar's forms.
func (g *generator) form(s scope, name string, size int) (whole term) {
	if loose := name + " loose"; len(g.forms[loose]) > 0 && g.chance(25) {
		name, g.loose = loose, true
	}
	whole.sql = slot.ReplaceAllStringFunc(pick(g, g.forms[name]...), func(found string) string {
		var part term
		switch wanted := strings.Trim(found, "{}"); {
		case wanted == "key":
			part.sql = strings.Join(s.key, ", ")
		case wanted == "bool":
			part = g.condition(s, size-1)
		case wanted[0] == '=':
			part.sql = g.constant(kind(wanted[1:]))
		default:
			part = g.expr(s, kind(wanted), size)
		}
		whole.class = max(whole.class, part.class)
		return part.sql
	})
	return whole
}

func (g *generator) condition(s scope, size int) term {
	k := pick(g, integer, text)
	switch roll := g.IntN(100); {
	case roll < 15 || size < -1:
		return term{sql: g.column(s, pick(g, integer, text, date, document), 80).sql + pick(g, " IS NULL", " IS NOT NULL", " IS NOT NULL")}
	case roll < 23 && s.depth > 0:
		return term{sql: pick(g, "", "NOT ") + "EXISTS (" + g.query(s.inner(), request{kinds: []kind{k}, bare: 50}).sql + ")"}
	case roll < 33 && s.depth > 0:
		test := pick(g, " IN (", " NOT IN (")
		if !g.on("sqlite") && g.chance(30) {
			test = pick(g, " = ANY (", " >= ALL (")
		}
		return term{sql: g.expr(s, k, 0).sql + test + g.query(s.inner(), request{kinds: []kind{k}, bare: g.daring, unlimited: true}).sql + ")"}
	case roll < 45 && g.daring > 0:
		// The uses of a masked column that a human may approve.
		left := g.column(s, k, 90)
		return term{left.sql + " = " + pick(g, "'"+maskedValues[k][0][0]+"'", g.column(s, k, 90).sql), left.class}
	case roll < 60 && g.daring > 0:
		return g.guess(s, 1+g.IntN(8))
	}
	return g.form(s, "bool", size)
}

// guess compares an unvetted column with what one twin holds in a row of it.
func (g *generator) guess(s scope, row int) term {
	var guesses []string
	for _, table := range storedTables(g.engine) {
		for _, c := range s.columns {
			same := func(own column) bool { return own.name == c.name && own.kind == c.kind && own.class == unvetted }
			if c.class == unvetted && c.kind != document && slices.ContainsFunc(table.columns, same) {
				name, value := g.name(s, c).sql, original.cell(table.name, c, row)
				guesses = append(guesses, name+" = "+value, "coalesce("+value+", NULL) = "+name)
			}
		}
	}
	if guesses == nil {
		return g.form(s, "bool", 0)
	}
	return term{pick(g, guesses...), unvetted}
}

func (s scope) inner() scope { return scope{columns: s.columns, depth: s.depth - 1} }

// scalar is a subquery that gives one value, or fails by giving several.
func (g *generator) scalar(outer scope, k kind, hiddenPercent int) term {
	from, s := g.table(outer.inner())
	own := s
	s.columns = slices.Concat(s.columns, outer.columns)
	value := g.column(own, k, hiddenPercent)
	var rest string
	switch roll := g.IntN(10); {
	case roll < 3 && k != document:
		// An aggregate of outer columns alone would belong to the outer query.
		own.depth = 0
		value, rest = g.form(own, string(k)+" aggregate", 0), " WHERE "+g.condition(s, 0).sql
	case roll < 4:
		g.loose, rest = true, " LIMIT 1"
	case roll < 6 && len(s.key) > 0:
		rest = " ORDER BY " + g.sortKeys(own) + " LIMIT 1"
	case roll < 9 && len(s.key) > 0:
		rest = " WHERE " + s.key[0] + " = " + g.expr(outer.inner(), integer, 0).sql
	default:
		rest = " WHERE " + g.condition(s, 0).sql
	}
	return term{"(SELECT " + value.sql + " FROM " + from + rest + ")", value.class}
}

// sortKeys is a total order, given a key.
func (g *generator) sortKeys(s scope) string {
	keys := s.key
	if first := g.expr(s, pick(g, integer, text, date), 1).sql; g.chance(70) && !isNumber(first) {
		keys = slices.Concat([]string{first + pick(g, "", " DESC")}, keys)
	}
	return strings.Join(keys, ", ")
}

// isNumber reports whether ORDER BY or GROUP BY would read an expression as a position.
func isNumber(sql string) bool { return strings.Trim(sql, "0123456789") == "" }
