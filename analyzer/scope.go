package analyzer

import (
	"iter"

	"github.com/locksql/locksql/analyzer/syntax"
)

// field is a named value: a column of a relation or of a query's result.
type field struct {
	name string
	value
	// vague says that the engine makes the name up, so that name is only a guess.
	vague bool
	// relabelled answers to its name, but gets a made-up one when it is selected.
	relabelled bool
	// invisible is left out of *.
	invisible bool
	// uncounted stands for a number of columns that is not certain, so that nothing
	// after it can be found by position.
	uncounted bool
	// aliased was named with AS.
	aliased bool
	// expr is the select item that gave the field, and ref the field that it merely repeats.
	expr *syntax.Expr
	ref  *field
}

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

// aliasRule says how a clause sees the names of its select list.
type aliasRule uint8

const (
	aliasesHidden aliasRule = iota
	// aliasesLast are looked at when no column has the name.
	aliasesLast
	// aliasesAmbiguous may win over a column, so the name stands for both.
	aliasesAmbiguous
	// aliasesOnly is MySQL's HAVING, which may pass over a column that is not
	// selected and take an outer query's.
	aliasesOnly
)

// scope is where an expression stands: what it can name, and which rules apply.
type scope struct {
	outer *scope
	rows  rowset
	// block is the SELECT that the clause belongs to.
	block   *block
	ctes    *withList
	clause  *clause
	depth   int
	aliases aliasRule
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
func (s scope) in(c *clause, aliases aliasRule) *scope {
	s.clause, s.aliases = c, aliases
	return &s
}

// aliasRules says, for each dialect, how each clause sees the select list.
var aliasRules = [...]struct{ items, filter, keys, having aliasRule }{
	syntax.Postgres: {},
	syntax.MySQL:    {items: aliasesLast, keys: aliasesAmbiguous, having: aliasesOnly},
	syntax.SQLite:   {filter: aliasesLast, keys: aliasesLast, having: aliasesLast},
}
