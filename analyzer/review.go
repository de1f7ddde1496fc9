package analyzer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// A reviewed read breaks the usage rules, and a human decides on its rows instead. What it computes from a
// masked column is redacted, but for counts, and for a group key that stands for many different values.

// usageCodes are the refusals that a review replaces.
var usageCodes = []refusal.Code{
	refusal.MaskedFilter, refusal.MaskedOrder, refusal.MaskedExpression, refusal.MaskedSetOp, refusal.MaskUncertain,
}

// Reviewable reports whether a statement that met this refusal could be a reviewed read.
func Reviewable(statement *syntax.Statement, refused *refusal.Refusal) bool {
	return statement.Query != nil && statement.Tier == syntax.TierRead && slices.Contains(usageCodes, refused.Code)
}

// reviewOutputs settles what a reviewed read shows, and returns the edits that this takes.
func (w *walker) reviewOutputs(q *syntax.Query, fields []field) []edit {
	var tests []string
	for i := range fields {
		f, out := &fields[i], &w.result.Outputs[i]
		out.Computed = f.is(counted) || f.masked() && !f.comparable()
		if !f.masked() || f.comparable() {
			continue
		}
		// Part of a computed value could be any part of the stored one.
		out.Mask, out.Paths, out.Demotes = catalog.MaskRedact, nil, nil
		test := w.largeGroupTest(q, f)
		if test != "" {
			out.ShownIf = len(fields) + len(tests)
			tests = append(tests, fmt.Sprintf(", CASE WHEN %s THEN 1 ELSE 0 END AS locksql_k%d", test, len(tests)))
		}
	}
	if len(tests) == 0 {
		return nil
	}
	w.result.Tests = len(tests)
	w.calls.add("count", "=", ">=")
	last := q.Select.Items[len(q.Select.Items)-1]
	return []edit{insertion(max(last.Expr.Span.End, last.Alias.Span.End), strings.Join(tests, "")+" ")}
}

// largeGroupTest returns a condition that holds for a group in which an output has one value, while each masked
// column that it reads has k different ones. The engine checks that the output is a key, so no rule of ours on
// names can be wrong about it. The condition is empty for an output that is never shown.
func (w *walker) largeGroupTest(q *syntax.Query, f *field) string {
	if q.Select == nil || len(q.Select.GroupBy) == 0 || q.Select.Distinct || f.expr == nil ||
		f.is(untraced|fromTrustedCode) || w.overloaded("count", 1) {
		return ""
	}
	conditions, rowLevel := []string{"COUNT(DISTINCT " + w.text(f.expr.Span) + ") = 1"}, true
	visit(f.expr, func(e *syntax.Expr) {
		if e.Query != nil || e.Clauses != nil || e.Kind == syntax.Star || w.isAggregate(e) {
			rowLevel = false
		}
		if e.Kind != syntax.Column || !rowLevel {
			return
		}
		found := w.lookup(w.lastSelect.in(inWhere), e)
		if found.first == nil || found.several || found.masked() && !found.comparable() {
			rowLevel = false
		} else if found.masked() {
			conditions = append(conditions, fmt.Sprintf("COUNT(DISTINCT %s) >= %d", w.countable(e), w.config.KAnonymity))
		}
	})
	if !rowLevel || len(conditions) == 1 {
		return ""
	}
	return strings.Join(slices.Compact(conditions), " AND ")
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

func visit(e *syntax.Expr, each func(*syntax.Expr)) {
	each(e)
	for _, operand := range e.Args {
		visit(operand, each)
	}
}

// isCount reports whether an aggregate tells only how many rows meet a condition: count, or the sum
// or the share of a CASE that gives 0 and 1.
func isCount(e *syntax.Expr) bool {
	if e.Name == "count" {
		return true
	}
	if e.Name != "sum" && e.Name != "avg" || len(e.Args) != 1 || e.Args[0].Kind != syntax.Case {
		return false
	}
	parts := e.Args[0].Args
	for i, part := range parts {
		isResult := i%2 == 1 || i == len(parts)-1
		if isResult && part.Kind != syntax.Null && (part.Kind != syntax.Number || part.Name != "0" && part.Name != "1") {
			return false
		}
	}
	return true
}
