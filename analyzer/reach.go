package analyzer

import (
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/syntax"
)

// reach works out all that a write changes. Shared says that its statement sets other tables too.
func (x *writer) reach(ctes *withList, shared bool) {
	write := effect.Write{
		SQL: x.sql, Verb: x.verb, Node: x.node, Target: x.target.table.Relation, TargetName: x.target.name,
		Impure: x.impure.items, Shared: shared,
	}
	if ctes != nil {
		write.With = ctes.node.CTEs[:len(ctes.ctes)]
		write.Recursive = ctes.node.Recursive
	}
	for _, column := range x.filled {
		write.Filled = append(write.Filled, column.name)
	}
	reach := x.graph().Write(write)
	for _, change := range reach.Changes {
		change.InWith = x.inWith
		// A key of the schema's may replace rows, though the statement does not ask for it.
		x.deletes = x.deletes || change.Cause == effect.Conflict && change.Event == catalog.Delete
	}
	reach.Add(x.result.Reach)
	x.setReach(reach)
	x.result.Cascade = reach.ChangesKeys
}

// commandReach works out which tables DDL empties, drops or alters.
func (w *walker) commandReach(statement *syntax.Statement) {
	node := statement.Command
	var subjects []effect.Subject
	for i, path := range node.Relations {
		t := w.find(path)
		if t != nil {
			subjects = append(subjects, effect.Subject{Relation: t.Relation, Only: i < len(node.Only) && node.Only[i]})
		}
	}
	w.setReach(w.graph().Command(statement.Verb, node, subjects))
}

func (w *walker) setReach(reach *effect.Reach) {
	w.result.Reach = reach
	w.relations.add(reach.Relations...)
	// A trigger may read anything, and so may fail on any hidden value.
	for _, trigger := range reach.Triggers {
		w.addCause(RunsCode, trigger.String())
	}
}

// changesWholeTable reports whether nothing narrows an UPDATE, a DELETE or a MERGE.
func (x *writer) changesWholeTable() bool {
	node := x.node
	if node.Branches != nil {
		return x.mergesWholeTable()
	}
	narrowedByJoin := node.Target == nil && slices.ContainsFunc(node.From, x.narrows)
	return node.Limit == nil && !narrowedByJoin && (node.Where == nil || x.alwaysTrue(node.Where))
}

// alwaysTrue reports whether a filter plainly narrows nothing: it reads no row and
// is not plainly false, or it compares something with itself.
func (w *walker) alwaysTrue(e *syntax.Expr) bool {
	switch {
	case e.Kind == syntax.Or:
		return slices.ContainsFunc(e.Args, w.alwaysTrue)
	case e.Kind == syntax.And:
		return !slices.ContainsFunc(e.Args, func(term *syntax.Expr) bool { return !w.alwaysTrue(term) })
	case e.Kind == syntax.Not:
		return readsNoRow(e) && !w.alwaysTrue(e.Args[0])
	case e.Kind == syntax.Operator && len(e.Args) == 2 && e.Name == "=":
		return w.text(e.Args[0].Span) == w.text(e.Args[1].Span) ||
			readsNoRow(e) && (!isLiteral(e.Args[0]) || !isLiteral(e.Args[1]))
	case e.Kind == syntax.Operator && len(e.Args) == 2 && e.Name == "<>":
		return readsNoRow(e) && w.text(e.Args[0].Span) != w.text(e.Args[1].Span)
	}
	return readsNoRow(e) && e.Kind != syntax.Null && e.Name != "false" && e.Name != "0"
}

func readsNoRow(e *syntax.Expr) bool {
	return e.Kind != syntax.Column && e.Query == nil && !slices.ContainsFunc(e.Args, func(operand *syntax.Expr) bool {
		return !readsNoRow(operand)
	})
}
