package analyzer

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// This file is the inert test. A hidden value may be copied to the result, and
// tested for NULL; whatever else looks at one goes through use or steer.

const maxSteeringShown = 32

// clause is a part of a statement, with the refusal that a masked value meets there.
type clause struct {
	name string
	code refusal.Code
	// misuse completes "customers.email is masked, so it cannot ...".
	misuse string
}

const (
	misuseFilter     = "be filtered on in this way"
	misuseExpression = "be part of an expression"
	misuseCopy       = "be copied"
)

var (
	inSelect    = &clause{"select", refusal.MaskedExpression, misuseExpression}
	inReturning = &clause{"returning", refusal.MaskedExpression, misuseExpression}
	inFrom      = &clause{"from", refusal.MaskedExpression, misuseExpression}
	inLimit     = &clause{"limit", refusal.MaskedExpression, misuseExpression}
	inJoin      = &clause{"join", refusal.MaskedFilter, "be joined on in this way"}
	inWhere     = &clause{"where", refusal.MaskedFilter, misuseFilter}
	inHaving    = &clause{"having", refusal.MaskedFilter, misuseFilter}
	inFilter    = &clause{"filter", refusal.MaskedFilter, "decide an aggregate's FILTER"}
	inGroupBy   = &clause{"group by", refusal.MaskedExpression, misuseExpression}
	inOrderBy   = &clause{"order by", refusal.MaskedOrder, "order rows"}
	inDistinct  = &clause{"distinct on", refusal.MaskedOrder, "be a key of DISTINCT ON"}
	inWindow    = &clause{"window", refusal.MaskedOrder, "partition or order a window"}
	inSetOp     = &clause{"set operation", refusal.MaskedSetOp, "be compared with other values to remove or match rows"}
	inStore     = &clause{"set", refusal.MaskedWrite, misuseCopy}
	inDDL       = &clause{"definition", refusal.MaskedExpression, misuseExpression}
)

// cause is one reason why a statement is a probe: a hidden column and where it
// steers, or just a description.
type cause struct {
	column *column
	where  string
}

func (c cause) String() string {
	if c.column == nil {
		return c.where
	}
	if c.column.unseen {
		return c.column.String() + " (" + c.where + "; new, so masked until :review)"
	}
	return c.column.String() + " (" + c.where + ")"
}

// effects are what reading something brings with it.
type effects struct {
	steering  orderedSet[cause]
	relations orderedSet[*catalog.Relation]
	calls     orderedSet[string]
	// testsNullness says that IS NULL or COUNT looks at a hidden value.
	testsNullness bool
	orderFacts
}

// inherit takes on the effects of a relation that is read.
func (w *walker) inherit(other *effects) {
	w.spend(len(other.steering.items) + len(other.relations.items) + len(other.calls.items))
	w.steering.add(other.steering.items...)
	w.relations.add(other.relations.items...)
	w.calls.add(other.calls.items...)
	w.testsNullness = w.testsNullness || other.testsNullness
	w.inheritOrder(&other.orderFacts)
}

// steer notes that v can change rows, order, errors or estimates.
func (w *walker) steer(v *value, where string) {
	if w.owner != nil && v.is(untraced) {
		w.suspect("code that cannot be traced, in " + w.owner.Table)
	}
	w.noteCompared(v)
	if !v.hidden() {
		return
	}
	if w.owner != nil {
		where += " in " + w.owner.Table
	}
	for _, source := range v.sources {
		if source.class != catalog.Plain {
			w.steering.add(cause{source, where})
		}
	}
}

// suspect makes the statement a probe for a reason that is no one column.
func (w *walker) suspect(reason string) { w.steering.add(cause{where: reason}) }

// use is steer where the usage rules allow no masked value.
func (w *walker) use(s *scope, v *value, as *clause, at syntax.Span) {
	if v.masked() && !s.exempt {
		refused := w.misuse(v, as.code, at, as.misuse)
		if s.clause.code == refusal.MaskedFilter && !v.culprit().unseen && !v.is(doubtful) {
			// What was wanted is a filter, whichever operation is at fault.
			refused.Hint = refusal.New(refusal.MaskedFilter, "").Hint
		}
		w.breakRule(refused)
	}
	w.steer(v, s.clause.name)
}

// breakRule is the one place where a read is stopped for how it uses a masked value.
func (w *walker) breakRule(refused *refusal.Refusal) { panic(refused) }

// misuse words the refusal of what was asked of a masked value.
func (w *walker) misuse(v *value, code refusal.Code, at syntax.Span, what string) *refusal.Refusal {
	culprit := v.culprit()
	if culprit.unseen {
		refused := w.refusal(code, at, "%s is masked until it has been scanned, so it cannot %s", culprit, what)
		return refused.WithHint("%s", strings.TrimSuffix("ask the user to type :review at the console, which scans new columns, and send this again; or "+refused.Hint, "; or "))
	}
	if v.is(doubtful) {
		return w.refusal(code, at, "a name here may mean %s, which is masked, so it cannot %s", culprit, what).
			WithHint("qualify the column with its table's alias, or give the select item an alias that no column has")
	}
	return w.refusal(code, at, "%s is masked, so it cannot %s", culprit, what)
}

// noteUse records an appearance of a hidden column. Those of masked ones go on the approval screen.
func (w *walker) noteUse(s *scope, v *value, at syntax.Span) {
	if !v.hidden() {
		return
	}
	w.spend(len(v.sources))
	w.hiddenRead.add(v.sources...)
	for _, source := range v.sources {
		if source.class == catalog.Masked && w.owner == nil {
			w.result.MaskedUses = append(w.result.MaskedUses, Use{Column: source.name, Clause: s.clause.name, Span: at})
		}
	}
}

// noteSensitive records the literals in e, which meet a masked value.
func (w *walker) noteSensitive(e *syntax.Expr) {
	w.spend(1)
	if e.Kind == syntax.String || e.Kind == syntax.Number || e.Kind == syntax.Bits {
		w.result.Sensitive = append(w.result.Sensitive, w.unbracketed(e))
	}
	for _, operand := range e.Args {
		w.noteSensitive(operand)
	}
}

// unbracketed is the span of a literal alone.
func (w *walker) unbracketed(literal *syntax.Expr) syntax.Span {
	const around = "() \t\r\n\f\v"
	rest := strings.TrimLeft(w.text(literal.Span), around)
	start := literal.Span.End - len(rest)
	return syntax.Span{Start: start, End: start + len(strings.TrimRight(rest, around))}
}

// orderedSet keeps the order of arrival, and needs no map while it is small.
type orderedSet[T comparable] struct {
	items []T
	index map[T]bool
}

func (s *orderedSet[T]) has(item T) bool {
	return s.index[item] || s.index == nil && slices.Contains(s.items, item)
}

// addNew adds an item, and reports whether it was absent.
func (s *orderedSet[T]) addNew(item T) bool {
	known := len(s.items)
	s.add(item)
	return len(s.items) > known
}

func (s *orderedSet[T]) add(items ...T) {
	const small = 32
	for _, item := range items {
		if s.has(item) {
			continue
		}
		if s.items == nil {
			s.items = make([]T, 0, 4)
		}
		s.items = append(s.items, item)
		if s.index != nil {
			s.index[item] = true
		} else if len(s.items) > small {
			s.index = make(map[T]bool, 2*small)
			for _, known := range s.items {
				s.index[known] = true
			}
		}
	}
}
