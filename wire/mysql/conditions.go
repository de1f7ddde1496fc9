package mysql

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

func (q *queryOutline) addCondition(condition *syntax.Expr) {
	switch {
	case condition == nil:
	case condition.Kind == syntax.And:
		for _, part := range condition.Args {
			q.addCondition(part)
		}
	default:
		q.conditions = append(q.conditions, condition)
	}
}

// keyDecides reports whether the step's key or its join settles every condition
// on its table. The servers say "Using where" even then.
func (q *queryOutline) keyDecides(s step, relation *catalog.Relation) bool {
	if !q.plain || q.filtersBySubquery || relation == nil {
		return false
	}
	owns := func(e *syntax.Expr) bool {
		if e.Kind != syntax.Column || len(e.Path) > 1 {
			return e.Kind == syntax.Column && strings.EqualFold(e.Path[len(e.Path)-2].Text, s.table)
		}
		return slices.ContainsFunc(relation.Columns, func(c catalog.Column) bool { return strings.EqualFold(c.Name, e.Path[0].Text) })
	}
	open := slices.DeleteFunc(slices.Clone(q.conditions), func(e *syntax.Expr) bool {
		joins := q.outermost && isEquality(e) && e.Args[0].Kind == syntax.Column && e.Args[1].Kind == syntax.Column && owns(e.Args[0]) != owns(e.Args[1])
		return joins || !holds(e, owns)
	})
	key := slices.IndexFunc(relation.Indexes, func(index catalog.Index) bool { return index.Name == s.key })
	if key < 0 || accessOps[s.access] != wire.OpLookup {
		return len(open) == 0
	}
	// A range is made of constants, while a lookup by equality also takes the columns of other tables.
	varies := owns
	if s.access == "range" {
		varies = isColumn
	}
	for _, column := range relation.Indexes[key].Columns {
		fixed := false
		open = slices.DeleteFunc(open, func(e *syntax.Expr) bool {
			settled := bounds(e, column) && owns(e.Args[0]) && !holdsAny(e.Args[1:], varies) &&
				(isEquality(e) || !holdsAny(e.Args[1:], isColumn))
			fixed = fixed || settled && (isEquality(e) || e.Kind == syntax.In)
			return settled
		})
		if !fixed {
			break
		}
	}
	return len(open) == 0
}

// bounds reports whether e compares column in a way that an index follows.
func bounds(e *syntax.Expr, column string) bool {
	return (e.Kind == syntax.Operator || e.Kind == syntax.In) &&
		slices.Contains([]string{"=", "<", "<=", ">", ">=", "BETWEEN", "IN", "IS NULL"}, e.Name) &&
		e.Args[0].Kind == syntax.Column && strings.EqualFold(e.Args[0].Path.Last().Text, column)
}

func isColumn(e *syntax.Expr) bool { return e.Kind == syntax.Column }
func isWindow(e *syntax.Expr) bool { return e.Clauses != nil && e.Clauses.Over != nil }
func isEquality(e *syntax.Expr) bool {
	return e.Kind == syntax.Operator && (e.Name == "=" || e.Name == "<=>")
}

// holds reports whether any part of e, outside its subqueries, passes test.
func holds(e *syntax.Expr, test func(*syntax.Expr) bool) bool {
	if e == nil || test(e) {
		return e != nil
	}
	for operand := range e.Operands() {
		if holds(operand, test) {
			return true
		}
	}
	return false
}

func holdsAny(list []*syntax.Expr, test func(*syntax.Expr) bool) bool {
	return slices.ContainsFunc(list, func(e *syntax.Expr) bool { return holds(e, test) })
}
