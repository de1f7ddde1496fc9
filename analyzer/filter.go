package analyzer

import (
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// condition analyses WHERE, HAVING or ON. Its terms under AND are the only places
// where a masked column may be compared: with constants, or with another masked column.
func (w *walker) condition(s *scope, e *syntax.Expr) {
	isIn := e.Kind == syntax.In && e.Name == "IN" || e.Kind == syntax.Any && e.Name == "="
	switch {
	case e.Kind == syntax.And:
		for _, term := range e.Args {
			w.condition(s, term)
		}
	case e.Kind == syntax.Operator && e.Name == "=" && len(e.Args) == 2:
		subject, other := e.Args[0], e.Args[1:]
		if isConstant(subject) || isLowerOf(subject, syntax.String) {
			subject, other = e.Args[1], e.Args[:1]
		}
		w.equality(s, e, subject, other)
	case isIn && e.Query != nil:
		w.semiJoin(s, e)
	case isIn && e.Kind == syntax.In:
		w.equality(s, e, e.Args[0], e.Args[1:])
	case isIn && e.Args[1].Kind == syntax.Array && e.Args[1].Query == nil:
		w.equality(s, e, e.Args[0], e.Args[1].Args)
	default:
		w.useExpr(s, e)
	}
}

// isConstant reports whether e is a literal, perhaps signed or typed.
func isConstant(e *syntax.Expr) bool {
	for e.Kind == syntax.Cast || e.Kind == syntax.Operator && len(e.Args) == 1 && (e.Name == "-" || e.Name == "+") {
		e = e.Args[0]
	}
	return isLiteral(e)
}

func isLowerOf(e *syntax.Expr, kind syntax.Kind) bool {
	return e.Kind == syntax.Call && e.Name == "lower" && len(e.Path) == 1 && e.Clauses == nil && len(e.Args) == 1 &&
		e.Args[0].Kind == kind
}

// equality is subject = other, or subject IN (others).
func (w *walker) equality(s *scope, e, subject *syntax.Expr, others []*syntax.Expr) {
	extra := w.operator("=", e.Span)
	lowered := isLowerOf(subject, syntax.Column)
	constants := len(others) > 0 && !slices.ContainsFunc(others, func(other *syntax.Expr) bool {
		return !isConstant(other) && (!lowered || !isLowerOf(other, syntax.String))
	})
	lowered = lowered && constants
	if lowered {
		_, traits := w.function(s, subject)
		lowered = traits == 0
		if lowered {
			subject = subject.Args[0]
		}
	}
	v := w.operand(s, subject)
	var rest value
	for _, other := range others {
		operand := w.operand(s, other)
		if len(others) == 1 {
			rest = operand
		} else {
			w.absorb(&rest, &operand)
			rest.traits |= mixed
		}
	}
	if !constants || !v.masked() || len(rest.sources) > 0 {
		if constants && len(v.sources) == 1 && v.sources[0].unique && !v.is(computed) {
			w.keyFilter = v.sources[0]
		}
		if v.masked() || rest.masked() {
			w.noteSensitive(e)
		}
		w.equate(s, &v, &rest, extra, e.Span)
		return
	}
	w.constantFilter(s, e, &v, extra, lowered, others)
}

// operand analyses one side of a comparison in a condition.
func (w *walker) operand(s *scope, e *syntax.Expr) value {
	if e.Kind == syntax.Exists || e.Kind == syntax.In || e.Kind == syntax.Any {
		s = negate(s) // as in EXISTS (...) = false
	}
	return w.expr(s, e)
}

func (w *walker) constantFilter(s *scope, e *syntax.Expr, v *value, extra traits, lowered bool, constants []*syntax.Expr) {
	w.steer(v, s.clause.name)
	if w.owner != nil {
		return
	}
	var chosen []*syntax.Expr
	for _, constant := range constants {
		if s.clause == inJoin || !v.comparable() || !w.bindPlaceholder(constant) {
			w.noteSensitive(constant)
			chosen = append(chosen, constant)
		} else if !v.is(throughView) {
			w.countMatches(v, lowered, constant)
		}
	}
	if s.exempt {
		return
	}
	switch {
	case !v.comparable() || extra != 0:
		w.breakRule(w.misuse(v, refusal.MaskedFilter, e.Span,
			"be compared once it is aggregated, returned by a subquery or mixed with other values"))
	case s.clause == inJoin:
		w.breakRule(w.misuse(v, refusal.MaskedFilter, e.Span, "be compared with a constant in ON").
			WithHint("move the comparison to WHERE"))
	case s.negated:
		w.breakRule(w.misuse(v, refusal.MaskedFilter, e.Span, "be filtered on under NOT or OR"))
	case len(chosen) == 0:
		return
	case v.is(throughView):
		w.breakRule(w.misuse(v, refusal.MaskedFilter, e.Span,
			"be filtered on through a view, where no count can cover it").
			WithHint("filter on %s in its own table", v.maskedSource()))
	}
	s.block.requireCount(v.maskedSource(), "the filter on ", e.Span)
	s.block.onlyFilter = e == s.block.node.Where && len(v.sources) == 1
	w.countSubjects(v, lowered, chosen)
}

// semiJoin is x IN (SELECT ...).
func (w *walker) semiJoin(s *scope, e *syntax.Expr) {
	extra := w.operator("=", e.Span)
	v := w.operand(s, e.Args[0])
	fields := w.query(s.nested(s), e.Query)
	other := w.anyOf(fields).value
	if len(fields) == 1 {
		other = fields[0].value
	}
	w.equate(s, &v, &other, extra, e.Span)
}

// equate applies the rule for joins: a masked column meets only another masked column.
func (w *walker) equate(s *scope, a, b *value, extra traits, at syntax.Span) {
	w.steer(a, s.clause.name)
	w.steer(b, s.clause.name)
	if !a.masked() {
		a, b = b, a
	}
	if !a.masked() || s.exempt {
		return
	}
	unseen := func(c *column) bool { return c.unseen }
	switch {
	case !b.masked():
		refused := w.misuse(a, refusal.MaskedFilter, at, "be compared with a value that is not masked")
		if len(b.sources) > 0 && !a.maskedSource().unseen {
			refused = refused.WithHint("join on an unmasked key, compare with literals, or add a mask rule for %s",
				b.sources[0])
		}
		w.breakRule(refused)
	case !a.comparable() || !b.comparable() || extra != 0:
		w.breakRule(w.misuse(a, refusal.MaskedFilter, at,
			"be compared with an aggregate, a subquery's result or a mix of values"))
	case s.negated:
		w.breakRule(w.misuse(a, refusal.MaskedFilter, at, "be compared under NOT or OR"))
	case slices.ContainsFunc(a.sources, func(c *column) bool {
		return c.class == catalog.Masked && slices.Contains(b.sources, c)
	}):
		w.breakRule(w.misuse(a, refusal.MaskedFilter, at, "be compared with itself").
			WithHint("to find duplicates, GROUP BY the column with HAVING COUNT(*) > 1"))
	case (a.is(underMaskRule) || b.is(underMaskRule)) &&
		(slices.ContainsFunc(a.sources, unseen) || slices.ContainsFunc(b.sources, unseen)):
		// The agent may have filled the new column with values of its own.
		w.breakRule(w.misuse(a, refusal.MaskedFilter, at,
			"be compared with "+b.maskedSource().String()+" before both are scanned").
			WithHint("the user can scan new columns with :review"))
	}
	w.warn("the join of " + a.maskedSource().String() + " with " + b.maskedSource().String() +
		" compares masked values: no k-anonymity count covers it")
}
