package analyzer

import (
	"slices"

	"github.com/locksql/locksql/analyzer/syntax"
)

// merge analyses the branches of a MERGE, each of which sees only the sides that it has a row of.
func (x *writer) merge(s scope, joined rowset) {
	whole := x.node
	sees := [...]rowset{syntax.Matched: s.rows, syntax.OnlyInSource: joined, syntax.OnlyInTarget: rowsOf(x.target)}
	for _, branch := range whole.Branches {
		s.rows, x.node = sees[branch.When], &branch.Action
		if branch.Condition != nil {
			filter := s.in(inWhere)
			filter.exempt = true
			x.condition(filter, branch.Condition)
		}
		switch branch.Verb {
		case "INSERT":
			x.insert(s)
		case "UPDATE":
			x.assign(s.in(inStore), branch.Action.Set)
		case "DELETE":
			x.deletes = true
		}
	}
	x.node = whole
}

// mergesWholeTable reports whether a MERGE changes each row of the target, whichever way ON pairs it.
func (x *writer) mergesWholeTable() bool {
	allMatch := x.alwaysTrue(x.node.Where)
	noneMatch := !allMatch && readsNoRow(x.node.Where)
	return (noneMatch || x.changesEvery(syntax.Matched)) && (allMatch || x.changesEvery(syntax.OnlyInTarget))
}

func (x *writer) changesEvery(when syntax.Pairing) bool {
	branches := x.node.Branches
	first := slices.IndexFunc(branches, func(b *syntax.Branch) bool {
		return b.When == when && (b.Verb == "DO" || b.Condition == nil || x.alwaysTrue(b.Condition))
	})
	return first >= 0 && branches[first].Verb != "DO"
}
