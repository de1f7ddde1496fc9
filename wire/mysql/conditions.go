package mysql

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// maxEqualities bounds the work of grouping them, which is quadratic.
const maxEqualities = 1000

func (q *queryShape) addCondition(condition *syntax.Expr) {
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

// keyDecides reports whether the step's key, or a join still to come, settles
// every condition on its table. The servers say "Using where" even then.
func (q *queryShape) keyDecides(s step, earlier []step) bool {
	relation := q.stored[s.table]
	if !q.plain || q.filtersBySubquery || relation == nil || s.says("Not exists") {
		return false
	}
	owns := q.columnOf(s)
	open := slices.DeleteFunc(q.conditionsOn(s), func(e *syntax.Expr) bool {
		return q.outermost && isEquality(e) && isColumn(e.Args[0]) && isColumn(e.Args[1]) && !owns(e.Args[1]) &&
			!slices.ContainsFunc(earlier, func(other step) bool { return q.columnOf(other)(e.Args[1]) })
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
		follows := func(e *syntax.Expr) bool {
			return bounds(e, column) && owns(e.Args[0]) && !holdsAny(e.Args[1:], varies) &&
				(isEquality(e) || !holdsAny(e.Args[1:], isColumn))
		}
		// Once an equality has fixed the column, any other condition on it is a filter.
		count := len(open)
		open = slices.DeleteFunc(open, func(e *syntax.Expr) bool { return follows(e) && isEquality(e) })
		if len(open) < count {
			continue
		}
		listed := slices.ContainsFunc(open, func(e *syntax.Expr) bool { return follows(e) && e.Kind == syntax.In })
		open = slices.DeleteFunc(open, follows)
		if !listed {
			break
		}
	}
	return len(open) == 0
}

// columnOf returns a test for the columns of a step's table.
func (q *queryShape) columnOf(s step) func(*syntax.Expr) bool {
	return func(e *syntax.Expr) bool {
		if !isColumn(e) || len(e.Path) > 1 {
			return isColumn(e) && strings.EqualFold(qualifier(e), s.table)
		}
		return hasColumn(q.stored[s.table], e)
	}
}

// conditionsOn lists the conditions that name a step's table, with its side of a comparison first.
func (q *queryShape) conditionsOn(s step) (found []*syntax.Expr) {
	owns := q.columnOf(s)
	for _, e := range q.conditions {
		if !holds(e, owns) {
			continue
		}
		name, compares := mirrors[e.Name]
		if compares && e.Kind == syntax.Operator && len(e.Args) == 2 && !holds(e.Args[0], owns) {
			e = &syntax.Expr{Kind: e.Kind, Name: name, Args: []*syntax.Expr{e.Args[1], e.Args[0]}}
		}
		found = append(found, e)
	}
	return found
}

var mirrors = map[string]string{"=": "=", "<=>": "<=>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// picksValue reports whether a condition sets a column of the step's table to a constant, with no
// index to measure it by.
func (q *queryShape) picksValue(s step) bool {
	relation := q.stored[s.table]
	return relation != nil && slices.ContainsFunc(q.conditionsOn(s), func(e *syntax.Expr) bool {
		return isEquality(e) && isColumn(e.Args[0]) && !holds(e.Args[1], isColumn) && e.Args[1].Query == nil &&
			!slices.ContainsFunc(relation.Indexes, func(index catalog.Index) bool {
				return len(index.Columns) > 0 && bounds(e, index.Columns[0])
			})
	})
}

// bounds reports whether e compares column in a way that an index follows.
func bounds(e *syntax.Expr, column string) bool {
	return (e.Kind == syntax.Operator || e.Kind == syntax.In) &&
		slices.Contains([]string{"=", "<", "<=", ">", ">=", "BETWEEN", "IN", "IS NULL", "IS NOT NULL"}, e.Name) &&
		e.Args[0].Kind == syntax.Column && strings.EqualFold(e.Args[0].Path.Last().Text, column)
}

// equate notes that two expressions are equal. The servers also join on what follows from several equalities.
func (o *statementShape) equate(a, b *syntax.Expr) {
	o.equalities++
	if o.equalities > maxEqualities {
		return
	}
	group := []*syntax.Expr{a, b}
	o.equal = slices.DeleteFunc(o.equal, func(other []*syntax.Expr) bool {
		shared := slices.ContainsFunc(other, func(e *syntax.Expr) bool { return sameColumn(e, a) || sameColumn(e, b) })
		if shared {
			group = append(group, other...)
		}
		return shared
	})
	o.equal = append(o.equal, group)
}

// joinsByEquality reports whether an equality may tie a step's table to an earlier one.
func (o *statementShape) joinsByEquality(s step, earlier []step) bool {
	return o.hidesEqualities || slices.ContainsFunc(o.equal, func(group []*syntax.Expr) bool {
		reads := func(s step) bool {
			return holdsAny(group, func(e *syntax.Expr) bool { return isColumn(e) && o.mayOwn(s.table, e) })
		}
		return reads(s) && slices.ContainsFunc(earlier, reads)
	})
}

// mayOwn is false only for a column that is clearly another table's: a merged subquery gives its
// tables' columns new names.
func (o *statementShape) mayOwn(table string, column *syntax.Expr) bool {
	relation := o.relation(table)
	if len(column.Path) > 1 {
		// A stored subquery, which the plan calls <derivedN>, may have been given a table's name.
		return strings.EqualFold(qualifier(column), table) || o.relation(qualifier(column)) == nil ||
			strings.HasPrefix(table, "<")
	}
	return relation == nil || hasColumn(relation, column) ||
		!slices.ContainsFunc(o.relations, func(other *catalog.Relation) bool { return hasColumn(other, column) })
}

func hasColumn(relation *catalog.Relation, column *syntax.Expr) bool {
	return relation != nil && slices.ContainsFunc(relation.Columns, func(c catalog.Column) bool {
		return strings.EqualFold(c.Name, column.Path.Last().Text)
	})
}

func sameColumn(a, b *syntax.Expr) bool {
	return isColumn(a) && isColumn(b) && strings.EqualFold(a.Path.Last().Text, b.Path.Last().Text) &&
		(len(a.Path) == 1 || len(b.Path) == 1 || strings.EqualFold(qualifier(a), qualifier(b)))
}

func qualifier(column *syntax.Expr) string { return column.Path[len(column.Path)-2].Text }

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
