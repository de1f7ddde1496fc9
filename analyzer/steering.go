package analyzer

import (
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// This file is the inert test. A hidden value may be copied to the result, and
// tested for NULL; whatever else looks at one goes through use or steer.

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

// readFacts are what reading something brings with it.
type readFacts struct {
	causes    orderedSet[Cause]
	relations orderedSet[*catalog.Relation]
	calls     orderedSet[string]
	// testsNullness says that IS NULL or COUNT looks at a hidden value.
	testsNullness bool
	orderFacts
}

// takeOn takes on the effects of a relation that is read.
func (w *walker) takeOn(other *readFacts) {
	w.spend(len(other.causes.items) + len(other.relations.items) + len(other.calls.items))
	w.causes.add(other.causes.items...)
	w.relations.add(other.relations.items...)
	w.calls.add(other.calls.items...)
	w.testsNullness = w.testsNullness || other.testsNullness
	w.inheritOrder(&other.orderFacts)
}

// steer notes that v can change rows, order, errors or estimates.
func (w *walker) steer(v *value, where string) { w.steerAs(Steers, v, where) }

func (w *walker) steerAs(kind CauseKind, v *value, where string) {
	if w.owner != nil && v.is(untraced) {
		w.addCause(Untraced, "code that cannot be traced, in "+w.owner.Table)
	}
	w.noteCompared(v)
	w.readSystemColumns(v)
	if where == inWhere.name || where == inOrderBy.name {
		w.result.searched.add(v.sources...)
	}
	if !v.hidden() {
		return
	}
	if w.owner != nil {
		where += " in " + w.owner.Table
	}
	for _, source := range v.sources {
		if source.class == scrubbed {
			w.system.steered.add(source.site)
		}
		if source.class != catalog.Plain {
			w.causes.add(Cause{Kind: kind, Column: source.name, Class: source.class, Unscanned: source.unseen,
				Demoted: source.finding.State == catalog.Matched, Detail: where})
		}
	}
}

// addCause makes the statement a probe for a reason that is no one column.
func (w *walker) addCause(kind CauseKind, reason string) {
	w.causes.add(Cause{Kind: kind, Detail: reason})
}

// use is steer where the usage rules allow no masked value.
func (w *walker) use(s *scope, v *value, as *clause, at syntax.Span) {
	if v.masked() && !s.exempt {
		refused := w.misuse(v, as.code, at, as.misuse)
		if s.clause.code == refusal.MaskedFilter && !v.is(doubtful) && !v.maskedSource().isSystem {
			// What was wanted is a filter, whichever operation is at fault.
			refused.Hint = refusal.New(refusal.MaskedFilter, "").Hint + v.maskedSource().hintToOpen()
		}
		w.breakRule(refused)
	}
	w.steer(v, s.clause.name)
}

// breakRule is the one place where a read is stopped for how it uses a masked value.
func (w *walker) breakRule(refused *refusal.Refusal) { panic(refused) }

// misuse words the refusal of what was asked of a masked value.
func (w *walker) misuse(v *value, code refusal.Code, at syntax.Span, what string) *refusal.Refusal {
	maskedSource := v.maskedSource()
	if maskedSource.isSystem {
		return w.refusal(code, at, "%s can hold stored values or secrets, so it cannot %s", maskedSource, what).
			WithHint("select it bare, or test it for NULL")
	}
	if v.is(doubtful) {
		return w.refusal(code, at, "a name here may mean %s, which is masked, so it cannot %s", maskedSource, what).
			WithHint("qualify the column with its table's alias, or give the select item an alias that no column has")
	}
	refused := w.refusal(code, at, "%s is masked, so it cannot %s", maskedSource, what)
	return refused.WithHint("%s", strings.TrimPrefix(refused.Hint+maskedSource.hintToOpen(), "; "))
}

// noteUse records an appearance of a hidden column. Those of masked ones go on the approval screen.
func (w *walker) noteUse(s *scope, v *value, at syntax.Span) {
	w.readSystemColumns(v)
	if !v.hidden() {
		return
	}
	w.spend(len(v.sources))
	w.hiddenRead.add(v.sources...)
	for _, source := range v.sources {
		if source.class == catalog.Masked && w.owner == nil && !source.isSystem {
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
