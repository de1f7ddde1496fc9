package analyzer

import (
	"slices"
	"strings"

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
func (w *walker) reviewOutputs(fields []field) []edit {
	for i := range fields {
		f, out := &fields[i], &w.result.Outputs[i]
		out.Computed = f.masked() && !f.comparable()
		if out.Computed {
			// Part of a computed value could be any part of the stored one.
			out.Mask, out.Paths, out.Demotes = catalog.MaskRedact, nil, nil
		}
		out.Computed = out.Computed || f.is(tellsOfMasked)
	}
	return w.testGroupKeys(fields)
}

func visit(e *syntax.Expr, each func(*syntax.Expr)) {
	each(e)
	for _, operand := range e.Args {
		visit(operand, each)
	}
}

// isCount reports whether an aggregate tells only how many rows meet a condition: count, or the sum or the share
// of a condition, or of a choice between 0 and one other number.
func isCount(e *syntax.Expr) bool {
	if e.Name != "sum" && e.Name != "avg" || len(e.Args) != 1 {
		return e.Name == "count"
	}
	e = e.Args[0]
	for e.Kind == syntax.Cast {
		e = e.Args[0]
	}
	if e.Kind != syntax.Case && (e.Kind != syntax.Call || e.Name != "if" && e.Name != "iif") {
		return slices.Contains([]syntax.Kind{syntax.And, syntax.Or, syntax.Not, syntax.In}, e.Kind) ||
			e.Kind == syntax.Operator && (slices.Contains(comparisons, e.Name) || strings.HasSuffix(e.Name, "LIKE"))
	}
	var weights orderedSet[string]
	for i, part := range e.Args {
		switch {
		case i%2 == 0 && i < len(e.Args)-1 || part.Kind == syntax.Null:
		case part.Kind != syntax.Number:
			return false
		case strings.Trim(part.Name, "0.") != "":
			weights.add(part.Name)
		}
	}
	return len(weights.items) <= 1
}
