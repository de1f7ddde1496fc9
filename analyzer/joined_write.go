package analyzer

import (
	"cmp"
	"slices"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// This file follows MySQL's UPDATE and DELETE over a join, which may change one of its tables.

// writtenSource finds that table.
func (x *writer) writtenSource(s *scope, at syntax.Span) source {
	var written []*source
	for _, name := range x.node.Deleted {
		written = append(written, x.resolveSource(s, name))
	}
	for _, assignment := range x.node.Set {
		written = append(written, x.sourceOf(s, assignment.Columns[0]))
	}
	switch written = slices.Compact(written); {
	case len(written) > 1:
		panic(x.refusal(refusal.UnsupportedSyntax, at, "a write may change one table only").
			WithHint("send one statement for each table"))
	case written[0].table == nil:
		panic(x.refusal(refusal.InvalidSQL, at, "%s is not a table, so it cannot be changed", shortened(written[0].name)))
	}
	return *written[0]
}

func (x *writer) sourceOf(s *scope, column syntax.Path) (found *source) {
	name := column.Last()
	for src := range x.sourcesNamed(s, column[:len(column)-1]) {
		if x.fieldNamed(src.fields, name.Text) == nil {
			continue
		}
		if found != nil {
			panic(x.refusal(refusal.InvalidSQL, name.Span, "several columns are called %s", shortened(name.Text)).
				WithHint("qualify it with its table"))
		}
		found = src
	}
	if found == nil {
		panic(x.unknownColumn(s, &syntax.Expr{Kind: syntax.Column, Span: name.Span, Path: column}))
	}
	return found
}

// narrows reports whether an item of FROM holds a join whose condition can leave rows of the target out.
func (x *writer) narrows(item *syntax.Source) bool {
	if item.Kind != syntax.FromJoin {
		return false
	}
	conditional := item.Natural || len(item.Using) > 0 || item.On != nil && !x.alwaysTrue(item.On)
	// The optional side of an outer join matters only to a target that is on it.
	left := item.Join != syntax.RightJoin || x.holdsTarget(item.Left)
	right := item.Join != syntax.LeftJoin || x.holdsTarget(item.Right)
	return conditional && left && right || left && x.narrows(item.Left) || right && x.narrows(item.Right)
}

func (x *writer) holdsTarget(item *syntax.Source) bool {
	x.spend(1)
	if item.Kind == syntax.FromJoin {
		return x.holdsTarget(item.Left) || x.holdsTarget(item.Right)
	}
	return item.Kind == syntax.FromTable && cmp.Or(item.Alias.Text, item.Name.Last().Text) == x.target.name
}
