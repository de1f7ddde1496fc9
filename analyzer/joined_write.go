package analyzer

import (
	"cmp"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// This file follows MySQL's UPDATE and DELETE over a join, which may change several of its tables.

// perTable gives a writer for each of those tables, with the assignments that are its own.
func (x *writer) perTable(s *scope, at syntax.Span) (writers []*writer) {
	bySource := map[*source]*writer{}
	writerOf := func(written *source) *writer {
		if written.table == nil {
			panic(x.refusal(refusal.InvalidSQL, at, "%s is not a table, so it cannot be changed", shortened(written.name)))
		}
		if bySource[written] == nil {
			own := *x
			own.target, own.node = *written, new(*x.node)
			own.node.Set, bySource[written], writers = nil, &own, append(writers, &own)
		}
		return bySource[written]
	}
	for _, name := range x.node.Deleted {
		writerOf(x.resolveSource(s, name))
	}
	for _, assignment := range x.node.Set {
		own := writerOf(x.sourceOf(s, assignment.Columns[0])).node
		own.Set = append(own.Set, assignment)
	}
	return writers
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
