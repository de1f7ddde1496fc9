package analyzer

import (
	"cmp"
	"iter"
	"slices"

	"github.com/locksql/locksql/analyzer/syntax"
)

// field is a named value: a column of a relation or of a query's result.
type field struct {
	name string
	value
	// guessed says that the engine makes the name up, so that name is only a guess.
	guessed bool
	// relabelled shares its name with an earlier column, so SQLite may add a number to it.
	relabelled bool
	// storedName says that the name is the catalog's own, and no alias.
	storedName bool
	// mayKeepName says that a list of names after its query may fail to rename it.
	mayKeepName bool
	// invisible is left out of *.
	invisible bool
	// widthUnknown stands for a number of columns that is not certain, so that nothing
	// after it can be found by position.
	widthUnknown bool
	// expr is the select item that gave the field, and ref the field that it merely repeats.
	expr *syntax.Expr
	ref  *field
	// item is set in a reviewed read, while the field is nothing but one item of one SELECT.
	item *selected
}

// origin is the field that f merely repeats, or else f.
func (f *field) origin() *field { return cmp.Or(f.ref, f) }

// source is an item of FROM that a name can qualify.
type source struct {
	name   string
	fields []field
	// table and lineage are set for a relation of the catalog.
	table   *table
	lineage *lineage
	// scalar is a function of one column, whose whole row is that column.
	scalar bool
	// joined is the alias of an enclosed join.
	joined bool
}

// rowset is what a FROM clause, or a part of one, makes visible.
type rowset struct {
	sources []source
	// columns are the unqualified names, in the order of *.
	columns [][]field
}

func tableRows(t *table, l *lineage, name string) rowset {
	return rowsOf(source{name: name, fields: l.fields, table: t, lineage: l})
}

func rowsOf(one source) rowset {
	// One allocation holds both lists.
	both := &struct {
		sources [1]source
		columns [1][]field
	}{[1]source{one}, [1][]field{one.fields}}
	return rowset{both.sources[:], both.columns[:]}
}

// beside returns r followed by other. It may reuse r's spare capacity, so r is extended once at most.
func (r rowset) beside(other rowset) rowset {
	if r.sources == nil && r.columns == nil {
		return other
	}
	return rowset{append(r.sources, other.sources...), append(r.columns, other.columns...)}
}

func (r rowset) fields() iter.Seq[*field] {
	return func(yield func(*field) bool) {
		for _, fields := range r.columns {
			for i := range fields {
				if !yield(&fields[i]) {
					return
				}
			}
		}
	}
}

// scope is where an expression stands: what it can name, and which rules apply.
type scope struct {
	outer *scope
	rows  rowset
	// block is the SELECT that the clause belongs to.
	block  *block
	ctes   *withList
	clause *clause
	depth  int
	// arms, if set, gathers the select lists of a set operation that has an ORDER BY.
	arms *[][]field
	// seesAliases says that the clause may name an item of the select list.
	seesAliases bool
	// sorting is in a clause that groups or sorts rows, or follows the grouping. Engines differ on what a name means there.
	sorting bool
	// exempt lifts the usage rules: for a definition, an unmasked read and a write's own filter.
	exempt bool
	// negated is under NOT or OR, and recursive inside a recursive CTE.
	negated, recursive bool
	// aggregated is inside an aggregate of block.
	aggregated bool
	// denylist lets any function through that is not forbidden.
	denylist bool
}

// nested is where a query starts that sees outer and the scopes around it.
func (s *scope) nested(outer *scope) scope {
	return scope{
		outer: outer, ctes: s.ctes, depth: s.depth + 1,
		exempt: s.exempt, negated: s.negated, recursive: s.recursive, denylist: s.denylist,
	}
}

// in returns the scope of one clause.
func (s scope) in(c *clause) *scope {
	s.clause = c
	return &s
}

// aliasClauses lists, for each dialect, the clauses in which an expression may name an item of the select list.
// It decides only which names are unknown: in any other clause an item is still an unlikely meaning.
var aliasClauses = [...][]*clause{
	syntax.Postgres: nil,
	syntax.MySQL:    {inSelect, inGroupBy, inHaving, inOrderBy, inWindow},
	syntax.SQLite:   {inFrom, inJoin, inWhere, inGroupBy, inHaving, inOrderBy, inWindow},
}

// enter returns the scope of one clause of a query.
func (w *walker) enter(s *scope, c *clause) *scope {
	entered := s.in(c)
	entered.seesAliases = slices.Contains(aliasClauses[w.dialect], c)
	entered.sorting = c == inGroupBy || c == inHaving || c == inOrderBy || c == inDistinct || c == inWindow
	return entered
}
