package analyzer

import (
	"slices"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// operation describes an operator or a function, for apply.
type operation struct {
	growth builtin.Growth
	// neverFails holds for any values, so that a view may compute it and not steer.
	neverFails bool
	// test is a comparison or a logical operator: in a filter, it is the filter that is at fault.
	test bool
	// traits are added to the result.
	traits traits
}

// useExpr analyses an expression whose value decides something in the current clause.
func (w *walker) useExpr(s *scope, e *syntax.Expr) value {
	v := w.expr(s, e)
	w.use(s, &v, s.clause, e.Span)
	return v
}

func (w *walker) expr(s *scope, e *syntax.Expr) value {
	w.spend(1)
	if e.Kind == syntax.Operator || e.Kind == syntax.Call || e.Kind == syntax.Subscript {
		extracted, ok := w.plainPath(s, e)
		if ok {
			return extracted
		}
	}
	switch e.Kind {
	case syntax.Column:
		return w.column(s, e).value
	case syntax.Star:
		return w.wholeRow(s, w.starSource(s, e), e)
	case syntax.String, syntax.Number, syntax.Bits, syntax.Boolean, syntax.Null, syntax.Default, syntax.Word:
		return w.literal(s, e)
	case syntax.Setting:
		return w.setting(e.Name, e.Span)
	case syntax.And:
		return w.apply(s, e, operation{test: true})
	case syntax.Or, syntax.Not:
		return w.apply(negate(s), e, operation{test: true})
	case syntax.Operator:
		return w.operatorExpr(s, e)
	case syntax.In, syntax.Any, syntax.All:
		if e.Kind == syntax.All || e.Name != "IN" && e.Name != "=" {
			s = negate(s)
		}
		return w.apply(s, e, operation{test: true, traits: w.operator(e.Name, e.Span)})
	case syntax.Call:
		return w.call(s, e)
	case syntax.Cast:
		return w.cast(s, e)
	case syntax.Collate:
		return w.apply(s, e, operation{growth: builtin.Widest, neverFails: true})
	case syntax.Case:
		return w.apply(s, e, operation{growth: builtin.Widest})
	case syntax.SimpleCase:
		return w.apply(s, e, operation{growth: builtin.Widest, traits: w.operator("=", e.Span)})
	case syntax.Row:
		w.ownTypes.built = true
		return w.apply(s, e, operation{growth: builtin.Nested, test: true, traits: composite})
	case syntax.Array:
		return w.apply(s, e, operation{growth: builtin.Nested})
	case syntax.Subscript:
		return w.apply(s, e, operation{growth: builtin.Widest})
	case syntax.Field:
		return w.fieldOf(s, e)
	case syntax.Subquery:
		return w.subquery(s, e)
	case syntax.Exists:
		w.query(s.nested(s), e.Query)
		return value{size: fixedSize}
	default:
		panic(w.refusal(refusal.UnsupportedSyntax, e.Span, "this cannot stand here"))
	}
}

func negate(s *scope) *scope {
	if s.negated {
		return s
	}
	under := *s
	under.negated = true
	return &under
}

func isLiteral(e *syntax.Expr) bool {
	return e.Kind == syntax.String || e.Kind == syntax.Number || e.Kind == syntax.Bits || e.Kind == syntax.Boolean
}

// asColumn reads SQLite's TRUE or FALSE as the name that it may be.
func asColumn(e *syntax.Expr) *syntax.Expr {
	if e.Kind == syntax.Column {
		return e
	}
	return &syntax.Expr{Kind: e.Kind, Span: e.Span, Path: syntax.Path{{Text: e.Name, Span: e.Span}}}
}

func (w *walker) literal(s *scope, e *syntax.Expr) value {
	v := value{size: size{bytes: saturate(max(1, int64(len(e.Name))))}}
	switch e.Kind {
	case syntax.Null:
		v.shape = nullShape
	case syntax.String:
		// A prefix such as _binary gives the string another type.
		if w.sql[w.unbracketed(e).Start] == '\'' {
			v.shape = textShape
		}
	case syntax.Boolean:
		if w.does(booleansAreNames) {
			found := w.lookup(s, asColumn(e))
			if found.first != nil {
				return found.value
			}
		}
	default:
	}
	return v
}

func (w *walker) starSource(s *scope, e *syntax.Expr) *source {
	if len(e.Path) == 0 {
		panic(w.refusal(refusal.InvalidSQL, e.Span, "* cannot stand here"))
	}
	return w.resolveSource(s, e.Path)
}

// subquery passes its one column on unchanged; several make a row.
func (w *walker) subquery(s *scope, e *syntax.Expr) value {
	fields := w.query(s.nested(s), e.Query)
	if len(fields) == 0 {
		panic(w.refusal(refusal.InvalidSQL, e.Span, "the subquery has no column"))
	}
	v := fields[0].value
	if len(fields) > 1 {
		v = w.anyOf(fields).value
		w.compute(s, &v, operation{test: true}, e)
	}
	v.traits |= mixed
	if w.subqueries == nil {
		w.subqueries = map[*syntax.Expr]*field{}
	}
	w.subqueries[e] = &fields[0]
	return v
}

// apply analyses the operands of e and computes from them.
func (w *walker) apply(s *scope, e *syntax.Expr, op operation) value {
	var buffer [4]value
	return w.combine(s, e, op, w.operands(s, e, buffer[:0]))
}

func (w *walker) operands(s *scope, e *syntax.Expr, into []value) []value {
	for _, operand := range e.Args {
		into = append(into, w.expr(s, operand))
	}
	if e.Query != nil {
		fields := w.query(s.nested(s), e.Query)
		for i := range fields {
			into = append(into, fields[i].value)
		}
	}
	return into
}

func (w *walker) combine(s *scope, e *syntax.Expr, op operation, operands []value) value {
	if w.system.read {
		chosen, passes := w.passOn(s, e, op, operands)
		if passes {
			return chosen
		}
	}
	var v value
	for i := range operands {
		w.absorb(&v, &operands[i])
	}
	w.compute(s, &v, op, e)
	v.size = w.resultSize(e, op.growth, operands)
	if !v.is(fromTrustedCode|untraced) && buildsArray(e, operands) {
		v.shape = arrayShape
	}
	if e.Kind == syntax.Call && e.Name == "unnest" && slices.ContainsFunc(operands, func(operand value) bool {
		return !operand.isArray()
	}) {
		v.traits |= composite // a tsvector gives rows
	}
	if op.growth == builtin.Nested || e.Name == "coalesce" && len(operands) == 2 && operands[0].is(builtJSON) &&
		isConstant(e.Args[1]) {
		v.traits |= builtJSON
	}
	return v
}

// compute applies the usage rules to an operation on v, and makes v its result.
func (w *walker) compute(s *scope, v *value, op operation, e *syntax.Expr) {
	v.traits, v.shape = v.traits&^builtJSON|computed|op.traits, ""
	if op.test {
		v.traits |= tested
	}
	if !v.hidden() {
		return
	}
	if w.owner != nil && (op.neverFails || w.precomputed) {
		if v.is(unvetted) {
			v.traits |= pastDetectors
		}
	} else if s.clause == inStore || op.test && s.clause.code == refusal.MaskedFilter {
		w.use(s, v, s.clause, signOf(e))
	} else {
		w.use(s, v, inSelect, signOf(e))
	}
	if v.masked() {
		v.mask = catalog.MaskRedact
		w.noteSensitive(e)
	}
}

// signOf is the part of e from its operator on, where a refusal points.
func signOf(e *syntax.Expr) syntax.Span {
	if len(e.Args) > 1 && e.Args[0].Span.Start == e.Span.Start && e.Args[0].Span.End < e.Span.End {
		return syntax.Span{Start: e.Args[0].Span.End, End: e.Span.End}
	}
	return e.Span
}

// nullness analyses an operand of COUNT or IS NULL. That hides nothing,
// unless the test looks inside the value, as it does at the fields of a row.
func (w *walker) nullness(s *scope, operand *syntax.Expr, counted bool) value {
	if operand.Kind == syntax.Star {
		row := w.anyOf(w.starSource(s, operand).fields)
		w.noteCompared(&row.value)
		return value{size: fixedSize}
	}
	v := w.expr(s, operand)
	if !counted {
		w.noteCompared(&v)
	}
	w.testsNullness = w.testsNullness || v.hidden()
	if v.is(computed | pastDetectors | untraced | composite | zeroIsNull) {
		w.steer(&v, s.clause.name)
	} else if s.block != nil && s.clause == inSelect {
		w.absorb(&s.block.nullTested, &v)
	}
	return value{size: fixedSize}
}
