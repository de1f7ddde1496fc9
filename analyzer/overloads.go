package analyzer

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// anyArity stands for a number of arguments that is not known.
const anyArity = -1

// ownTypes tracks the overloads that take only the user's enums and composite types. The engine
// picks one only for such a value, and whether a statement has any is known once it has been walked.
type ownTypes struct {
	// assumed is set for a second walk, in which those overloads count.
	assumed bool
	// passedOver says that one was left out, and built that the statement makes a row or casts to such a type.
	passedOver, built bool
	// unpinned is set for a walk in which no call is pinned.
	unpinned bool
}

// overloaded reports whether PostgreSQL could pick a user's function or operator in place of a built-in.
func (w *walker) overloaded(name string, arity int) bool {
	return slices.ContainsFunc(w.catalog.Overloads[name], func(o catalog.Overload) bool {
		switch {
		case arity != anyArity && (arity < o.MinArgs || arity > o.MaxArgs):
			return false
		case w.owner != nil:
			// A definition keeps what was picked when it was made, under whatever search path.
			return o.Stored
		case o.OnPath && o.TakesOwnTypes && !w.ownTypes.assumed:
			w.ownTypes.passedOver = true
			return false
		}
		return o.OnPath
	})
}

// isExtensions reports whether a function or an operator is one of an extension's that count as built-ins.
func (w *walker) isExtensions(name string, path syntax.Path) bool {
	schema, found := w.catalog.Extensions[name]
	return found && !builtin.Forbidden(w.dialect, name) &&
		(len(path) < 2 || len(path) == 2 && path[0].Text == schema && len(w.catalog.Overloads[name]) == 0)
}

// pin has a read call the built-in, where each overload of the user's takes what no built-in does. A call that was
// meant for one of those then fails. The counts behind a masked filter are made of the statement's own text,
// which is why a statement that has any is walked again, with no pin.
func (w *walker) pin(e *syntax.Expr) bool {
	_, isExtensions := w.catalog.Extensions[e.Name]
	if w.owner != nil || w.statement.Query == nil || w.ownTypes.unpinned || isExtensions ||
		!all(w.catalog.Overloads[e.Name], func(o catalog.Overload) bool { return o.Apart || !o.OnPath }) {
		return false
	}
	w.system.edits.add(insertion(e.Path[0].Span.Start, " pg_catalog."))
	w.result.Pinned = w.refuseOverloaded(e)
	return true
}

func (w *walker) refuseOverloaded(e *syntax.Expr) *refusal.Refusal {
	return w.refusal(refusal.Function, e.Span, "%s is also defined outside pg_catalog", e.Name).
		WithHint("write pg_catalog.%s for the built-in, or ask the user to add %[1]s to allow_functions", e.Name)
}

// mayHoldOwnTypes reports whether a walked statement can have a value of a user's type.
func (w *walker) mayHoldOwnTypes() bool {
	return w.ownTypes.built || len(w.impure.items) > 0 ||
		slices.ContainsFunc(w.relations.items, func(r *catalog.Relation) bool {
			return slices.ContainsFunc(r.Columns, func(c catalog.Column) bool {
				element := c.Type[:strings.IndexAny(c.Type+" ", " ([")]
				return c.Kind == catalog.KindEnum || c.Kind == catalog.KindUnknown && !builtin.PostgresType(element)
			})
		})
}
