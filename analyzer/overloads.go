package analyzer

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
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
