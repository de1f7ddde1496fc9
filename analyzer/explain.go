package analyzer

import (
	"regexp"
	"strings"
	"sync"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// planWithValues is the class of a plan that may print hidden values: MySQL reads a row that
// a key selects while it plans, and puts that row's values in place of its columns.
const planWithValues builtin.Class = "plan"

// explain refuses a plan that would tell of hidden values with no human to review it, or returns
// the edits that keep it from doing so.
func (w *walker) explain(statement *syntax.Statement) []edit {
	if w.does(readsWhilePlanning) && w.testsNullness {
		w.addCause(Steers, "a hidden column under IS NULL or COUNT")
	}
	switch {
	case w.system.read && (len(w.system.edits.items) > 0 || len(w.relations.items) == 0):
		panic(w.refusal(refusal.StatementKind, statement.Span, "a read of the server's own state is not explained"))
	case len(w.placeholders) > 0:
		panic(w.refusal(refusal.MaskedFilter, statement.Span, "the plan would print the value of a placeholder").
			WithHint("explain it with a made-up value"))
	case len(w.causes.items) > 0 && !w.reviewing:
		panic(w.refusal(refusal.MaskedFilter, statement.Span, "the plan would tell of hidden values: %s", w.causes.items[0]).
			WithHint("explain a statement that filters, joins, groups and sorts on plain columns only"))
	}
	w.result.planScrub = builtin.Definition
	isTable := !statement.Formatted && (!statement.Analyze || w.does(analyzesByVerb))
	if len(w.hiddenRead.items) > 0 && w.does(readsWhilePlanning) && !isTable {
		w.result.planScrub = planWithValues
	}
	head := syntax.Span{Start: statement.Span.Start, End: statement.Query.Span.Start}
	options := strings.Trim(w.text(head)[len("EXPLAIN"):], "() \t\r\n\f")
	switch {
	case w.does(analyzesByVerb) && statement.Analyze && statement.Formatted:
		return []edit{{head, "ANALYZE FORMAT=JSON "}}
	case w.does(analyzesByVerb) && statement.Analyze:
		return []edit{{head, "ANALYZE "}}
	case !w.does(explainsWidths) || len(w.hiddenRead.items) == 0 || w.reviewing:
		return nil
	}
	// The widths of hidden columns, and the costs computed from them, are kept out of PostgreSQL's plan.
	if !strings.Contains(w.text(head), "(") {
		options = strings.Join(strings.Fields(options), ", ")
	}
	return []edit{{head, "EXPLAIN (" + strings.TrimPrefix(options+", COSTS OFF) ", ", ")}}
}

// planParts finds the planner's own figures, in a tree or in JSON, and else what may be a stored value.
var planParts = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m) \((?:cost|actual time|rows)=[^()']*\)|^\s*"\w+": "?[\d.e+-]+"?,?$|#\d+|'.*'|-?\b\d(?:e-|[\w.])*`)
})

func maskPlan(text string) string {
	return planParts().ReplaceAllStringFunc(text, func(found string) string {
		if strings.ContainsAny(found[:1], "'-0123456789") {
			return "?"
		}
		return found
	})
}
