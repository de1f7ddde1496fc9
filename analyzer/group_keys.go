package analyzer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/syntax"
)

// A reviewed read shows a computed group key that stands for k different values of each masked column that it reads.
// The engine tests that for each group, in a column that we add, so no rule of ours on what is a key can be wrong.

// addedColumn starts the name of each column that we add.
const addedColumn = "locksql_k"

// unstable functions can give an output another value than the one that was tested.
var unstable = []string{
	"rand", "random", "random_normal", "array_sample", "array_shuffle", "sysdate", "clock_timestamp", "timeofday",
}

// shownForms are equal only for values that look the same, and are never NULL. An engine shows any one row's key
// for its group, and 'a' and 'A', or 1.0 and 1.00, could spell out that row's values.
var shownForms = [...]string{
	syntax.Postgres: `pg_catalog.format('%L', ?) COLLATE pg_catalog."C"`, syntax.MySQL: "coalesce(sha2(?, 256), '')",
	syntax.SQLite: "quote(?) || hex(?)",
}

// cuts return a part of their first argument, whose spelling the statement cannot choose.
var cuts = []string{"substr", "substring", "substring_index", "left", "right", "mid"}

// selected is an item of a SELECT, with the scope in which it is read.
type selected struct {
	scope *scope
	expr  *syntax.Expr
}

// newSelected leaves the select list out of the scope, so that a name can only mean a column of FROM.
func newSelected(s scope, e *syntax.Expr) *selected {
	s.block, s.seesAliases = &block{node: s.block.node}, false
	return &selected{&s, e}
}

// keyTester builds the tests. Its edits add the columns that they need to subqueries and CTEs.
type keyTester struct {
	*walker
	edits []edit
}

// testGroupKeys gives a test to each computed output that may be shown, and returns the edits that this takes.
func (w *walker) testGroupKeys(fields []field) []edit {
	if slices.ContainsFunc(unstable, w.calls.has) || w.overloaded("count", 1) {
		return nil
	}
	k := keyTester{walker: w}
	for i := range fields {
		f := &fields[i]
		if !f.masked() || f.comparable() || f.item == nil || f.is(untraced|fromTrustedCode) {
			continue
		}
		test := k.test(f.item)
		if test != "" {
			k.addColumn(f.item.scope, test)
			w.result.Outputs[i].ShownIf = len(fields) + w.result.Tests
			w.result.Tests++
			w.calls.add("count", "=", ">=")
		}
	}
	return k.edits
}

// test returns an expression that is 1 in the rows where the item may be shown. It is empty if there can be none.
func (k *keyTester) test(item *selected) string {
	node := item.scope.block.node
	if node.Distinct {
		return ""
	}
	if node.GroupBy == nil {
		inner := k.inner(item.scope, item.expr)
		if inner == nil {
			return ""
		}
		return k.addColumn(inner.scope, k.test(inner))
	}
	sources, found := k.sources(item)
	if !found || sources == nil {
		return ""
	}
	key := k.text(item.expr.Span)
	conditions := []string{"COUNT(DISTINCT " + strings.ReplaceAll(shownForms[k.dialect], "?", key) + ") = 1"}
	if k.isCut(item.scope, item.expr) {
		conditions = []string{"COUNT(DISTINCT " + key + ") = 1", "COUNT(" + key + ") = COUNT(*)"}
	}
	for _, source := range sources {
		conditions = append(conditions, fmt.Sprintf("COUNT(DISTINCT %s) >= %d", source, k.config.KAnonymity))
	}
	return "CASE WHEN " + strings.Join(slices.Compact(conditions), " AND ") + " THEN 1 ELSE 0 END"
}

// sources lists the masked columns from which an item is computed. It fails unless they all come from one row.
func (k *keyTester) sources(item *selected) (sources []string, found bool) {
	found = true
	visit(item.expr, func(e *syntax.Expr) {
		if e.Query != nil || e.Clauses != nil || e.Kind == syntax.Star || k.isAggregate(e) {
			found = false
		}
		if !found || e.Kind != syntax.Column && (e.Kind != syntax.Boolean || !k.does(booleansAreNames)) {
			return
		}
		column, inner := k.lookup(item.scope, asColumn(e)), k.inner(item.scope, e)
		switch {
		case column.first == nil || column.several:
			found = column.first == nil && e.Kind == syntax.Boolean
		case column.comparable():
			sources = append(sources, k.countable(e))
		case !column.masked():
		case inner == nil || inner.scope.block.node.GroupBy != nil || inner.scope.block.node.Distinct:
			found = false
		default:
			var behind []string
			behind, found = k.sources(inner)
			for _, source := range behind {
				sources = append(sources, k.addColumn(inner.scope, source))
			}
		}
	})
	return sources, found
}

// inner returns the item of a subquery or a CTE that e names, if s is sure to see a column that is added beside it,
// and is not changed by one.
func (k *keyTester) inner(s *scope, e *syntax.Expr) *selected {
	isStar := func(item syntax.Item) bool { return item.Expr.Kind == syntax.Star || item.Expr.Kind == syntax.Field }
	if e.Kind != syntax.Column || k.sharesCTE || slices.ContainsFunc(s.block.node.Items, isStar) {
		return nil
	}
	column := k.lookup(s, e)
	if column.first == nil || column.several {
		return nil
	}
	k.spend(len(k.sql) / 64)
	if strings.Contains(lowerASCII(k.sql), addedColumn) {
		return nil
	}
	return column.first.item
}

// addColumn ends a select list with an expression, unless that is empty, and returns the new column's name.
func (k *keyTester) addColumn(s *scope, expression string) string {
	if expression == "" {
		return ""
	}
	items, name := s.block.node.Items, fmt.Sprint(addedColumn, len(k.edits))
	last := items[len(items)-1]
	k.edits = append(k.edits, insertion(max(last.Expr.Span.End, last.Alias.Span.End), ", "+expression+" AS "+name+" "))
	return name
}

// isCut reports whether e is a part of a stored value. Such keys may differ in case, as e-mail domains do on MySQL.
func (k *keyTester) isCut(s *scope, e *syntax.Expr) bool {
	for e.Kind == syntax.Call && slices.Contains(cuts, e.Name) && len(e.Args) > 0 {
		e = e.Args[0]
	}
	if e.Kind != syntax.Column {
		return false
	}
	column, inner := k.lookup(s, e), k.inner(s, e)
	return column.comparable() || inner != nil && k.isCut(inner.scope, inner.expr)
}

// countable is a column in a form that DISTINCT can compare, which PostgreSQL's json is not.
func (w *walker) countable(e *syntax.Expr) string {
	if w.does(hasIncomparableTypes) {
		return "CAST(" + w.text(e.Span) + " AS text)"
	}
	return w.text(e.Span)
}

func (w *walker) isAggregate(e *syntax.Expr) bool {
	function, _ := builtin.Lookup(w.catalog.Engine, w.catalog.Version, e.Name)
	return e.Kind == syntax.Call && (function.Kind == builtin.Aggregate || function.Kind == builtin.Window)
}
