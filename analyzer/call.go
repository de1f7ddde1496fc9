package analyzer

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

const trustHint = "use a built-in instead, or ask the user to add %s to allow_functions"

func (w *walker) trusted(name string) bool {
	return slices.ContainsFunc(w.config.AllowFunctions, func(allowed string) bool { return equalFoldASCII(allowed, name) })
}

// function decides which code a call runs. The traits are zero for a built-in.
func (w *walker) function(s *scope, e *syntax.Expr) (builtin.Function, traits) {
	name := e.Name
	function, known := builtin.Lookup(w.catalog.Engine, w.catalog.Version, name)
	known = known && (function.Arity == 0 || function.Arity == len(e.Args))
	// Only a read gets more of the server's state than what is plain.
	known = known && (function.Class == builtin.Plain || w.owner == nil && w.result.Tier == syntax.TierRead)
	misspelling := w.misspelling(e)
	if !known && !function.ReadsServer && w.isExtensions(name, e.Path) {
		function, known, misspelling = builtin.Function{Growth: builtin.Encoded}, true, ""
	}
	arity := len(e.Args)
	if e.Clauses != nil && e.Clauses.WithinGroup {
		arity += len(e.Clauses.OrderBy)
	}
	shadowed := len(e.Path) == 1 && w.overloaded(name, arity)
	w.calls.add(name)
	if shadowed && known && misspelling == "" && !w.trusted(name) && w.pin(e) {
		shadowed = false
	}
	if name == "nullif" {
		return function, w.operator("=", e.Span)
	}
	if known && misspelling == "" && !shadowed {
		switch {
		case function.Kind < builtin.KeyGenerator || w.owner != nil:
			return function, 0
		case function.Kind == builtin.KeyGenerator && w.result.Tier > syntax.TierRead:
			w.impure.add(name)
			return function, 0
		}
	}
	other := builtin.Function{Growth: builtin.Joined}
	lower := strings.ToLower(name)
	forbidden := builtin.Forbidden(w.dialect, lower) || lower == "nextval" && w.result.Tier == syntax.TierRead
	switch {
	case !forbidden && w.trusted(dotted(e.Path)):
		w.addCause(RunsCode, dotted(e.Path)+"() (allow_functions)")
		w.impure.add(name)
		return other, fromTrustedCode
	case w.owner != nil:
		w.addCause(RunsCode, dotted(e.Path)+"() in "+w.owner.Table)
		return other, untraced
	case forbidden:
		panic(w.refusal(refusal.Forbidden, e.Span, "%s is refused at every tier", shortened(name)))
	case s.denylist && w.result.Tier > syntax.TierWrite && known && misspelling == "" && !shadowed:
		return function, 0
	case known && function.Kind == builtin.Session || !known && builtin.SystemName(w.dialect, lower):
		panic(w.refusal(refusal.SystemObject, e.Span, "%s reads state of the server's or the session's that is not served",
			shortened(name)).WithHint("read the catalog's views; name a setting by a literal"))
	case s.denylist:
		w.addCause(RunsCode, dotted(e.Path)+"() (not a built-in)")
		w.impure.add(name)
		return other, fromTrustedCode
	case known && misspelling != "":
		panic(w.refusal(refusal.Function, e.Span, "%s, so it may call a user's function", misspelling).
			WithHint("write it as %s(...)", lower))
	case known && shadowed:
		panic(w.refuseOverloaded(e))
	case known:
		panic(w.refusal(refusal.Function, e.Span, "%s generates keys, and is for writes only", name))
	}
	refused := w.refusal(refusal.Function, e.Span, "%s is not an allowed function on %s", dotted(e.Path), w.catalog.Engine)
	instead := builtin.InPlaceOf(w.dialect, lower)
	if instead != "" {
		panic(refused.WithHint("on this engine, write %s", instead))
	}
	near := refusal.Closest(name, builtin.Names(w.catalog.Engine))
	if near != "" && near != name {
		panic(refused.WithHint("did you mean %s? If not, "+trustHint, near, dotted(e.Path)))
	}
	panic(refused.WithHint(trustHint, dotted(e.Path)))
}

// misspelling says why the way a call is written may name something other than the built-in.
func (w *walker) misspelling(e *syntax.Expr) string {
	last := e.Path.Last()
	switch {
	case len(e.Path) == 2 && w.does(hasUserTypes) &&
		(e.Path[0].Text == "pg_catalog" || e.Path[0].Text == "information_schema" && strings.HasPrefix(e.Name, "_pg_")):
		return ""
	case w.owner != nil && !w.does(quotesOnlyStoredFunctions):
		// PostgreSQL prints "left"(x, 1), and SQLite has no stored functions.
		if len(e.Path) == 1 {
			return ""
		}
		return "the name has a schema"
	case len(e.Path) > 1:
		return "the name has a schema"
	case last.Quoted:
		return "the name is quoted"
	case !isASCII(last.Text):
		return "the name is not in ASCII"
	}
	return ""
}

func (w *walker) call(s *scope, e *syntax.Expr) value {
	if w.does(hasSpecialCalls) && len(e.Path) == 1 && !e.Path[0].Quoted {
		switch {
		case e.Name == "match":
			return w.apply(s, e, operation{test: true})
		case e.Name == "values" && s.clause == inStore && len(e.Args) == 1 && e.Args[0].Kind == syntax.Column:
			// VALUES(col) is what the statement itself offered for col.
			return w.offeredValue(w.column(s, e.Args[0]).value)
		}
	}
	if e.Name == "current_setting" {
		setting, isKnown := w.currentSetting(s, e)
		if isKnown {
			return setting
		}
	}
	function, extra := w.function(s, e)
	clauses := e.Clauses
	if clauses == nil {
		clauses = &syntax.Clauses{}
	}
	if w.does(hasScalarExtremes) && function.Growth == builtin.Widest && len(e.Args) > 1 &&
		function.Kind == builtin.Aggregate {
		function.Kind = builtin.Scalar // min(a, b)
	}
	if function.Kind == builtin.Window && clauses.Over == nil && !clauses.WithinGroup {
		panic(w.refusal(refusal.InvalidSQL, e.Span, "%s needs OVER", e.Name))
	}
	if function.Kind == builtin.Aggregate && clauses.Over == nil && w.does(allowsBareColumns) {
		s = s.in(s.clause)
		s.aggregated = true
	}
	var v value
	switch {
	case e.Name == "count" && extra == 0 && !clauses.Distinct:
		v.size = fixedSize
		for _, operand := range e.Args {
			w.nullness(s, operand, true)
		}
	case e.Name == "nextval" && len(e.Args) == 1 && isConstant(e.Args[0]):
		v.size = fixedSize // its argument may be cast to regclass
	case function.ReadsServer && extra == 0:
		v = w.systemCall(s, e, function)
	case function.Kind == builtin.Aggregate:
		v = w.aggregate(s, e, function, clauses.Distinct)
	default:
		if clauses.NamedArgs && (function.Growth >= builtin.Replaced || function.Growth == builtin.Separated) {
			panic(w.refusal(refusal.Size, e.Span, "the size of %s cannot be told from named arguments", e.Name).
				WithHint("give the arguments by position"))
		}
		v = w.apply(s, e, operation{growth: function.Growth, neverFails: function.NeverFails, traits: extra})
		if extra&fromTrustedCode != 0 && v.masked() && w.owner == nil {
			panic(w.misuse(&v, refusal.MaskedExpression, e.Span, "be passed to "+dotted(e.Path)))
		}
	}
	if w.does(rowsAreValues) && extra == 0 && strings.Contains(function.Columns, " ") {
		v.shape = rowShape(strings.Fields(function.Columns))
	}
	if strings.HasPrefix(e.Name, "enum_") && w.owner == nil && w.personal().hidesLabels {
		w.addCause(RunsCode, e.Name+"() (a masked column has labels)")
	}
	if e.Name == "pg_input_is_valid" && extra == 0 &&
		(len(e.Args) != 2 || e.Args[1].Kind != syntax.String || !builtin.PostgresType(e.Args[1].Name)) {
		w.addCause(RunsCode, "pg_input_is_valid() (the type may run a user's code)")
	}
	w.callClauses(s, e, clauses, &v)
	return v
}

func (w *walker) callClauses(s *scope, e *syntax.Expr, clauses *syntax.Clauses, result *value) {
	for _, key := range clauses.OrderBy {
		v := w.useExpr(s.in(inOrderBy), key)
		if clauses.WithinGroup {
			w.absorb(result, &v)
			result.size = result.widest(v.size)
		}
	}
	if clauses.Filter != nil {
		w.useExpr(s.in(inFilter), clauses.Filter)
	}
	if clauses.Over != nil {
		if s.block == nil {
			panic(w.refusal(refusal.InvalidSQL, e.Span, "a window function needs a SELECT around it"))
		}
		s.block.windows = append(s.block.windows, clauses.Over)
	}
}

// aggregate allows bare masked arguments. The result is redacted, unless it is a count.
func (w *walker) aggregate(s *scope, e *syntax.Expr, function builtin.Function, distinct bool) value {
	operands := w.operands(s, e, nil)
	var v value
	for i := range operands {
		operand := &operands[i]
		if distinct && operand.masked() {
			w.deduplicate(s, operand, e.Span)
		}
		w.absorb(&v, &operands[i])
	}
	v.size = w.resultSize(e, function.Growth, operands)
	v.traits &^= builtJSON
	if function.Growth == builtin.Collected && strings.Contains(e.Name, "json") {
		v.traits |= builtJSON
	}
	if v.masked() && !s.exempt {
		if s.block == nil {
			panic(w.misuse(&v, s.clause.code, e.Span, s.clause.misuse))
		}
		s.block.requireCount(v.maskedSource(), "the aggregate of ", e.Span)
		if s.aggregated && (e.Name == "min" || e.Name == "max") {
			s.block.minOrMax = v
		}
	}
	if w.precomputed && e.Name != "count" {
		w.compute(s, &v, operation{}, e)
		return v
	}
	w.steer(&v, e.Name+"()")
	if e.Name == "count" || w.reviewing && v.masked() && !v.is(untraced|fromTrustedCode) && isCount(e) {
		return value{size: fixedSize}
	}
	if v.masked() {
		v.mask = catalog.MaskRedact
		v.traits |= mixed
	} else {
		v.traits |= computed
	}
	if buildsArray(e, operands) {
		v.shape = arrayShape
	}
	return v
}
