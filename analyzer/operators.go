package analyzer

import (
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

func (w *walker) operatorExpr(s *scope, e *syntax.Expr) value {
	var op operation
	switch e.Name {
	case "IS NULL", "IS NOT NULL":
		return w.nullness(s, e.Args[0], false)
	case "||":
		op = operation{growth: builtin.Joined, neverFails: w.owner != nil && w.does(concatNeverFails)}
		if w.owner != nil && w.does(printsOperandTypes) {
			// Joining two arrays can fail, but PostgreSQL prints text operands with their type.
			op.neverFails = strings.Contains(w.text(e.Span), "::text")
		}
	case "->", "->>", "#>", "#>>", "#-", "BINARY":
		op.growth = builtin.Widest
	case "+", "-", "*", "/", "%", "DIV", "&", "|", "^", "#", "<<", ">>", "AT TIME ZONE":
		// Some of these pass text, JSON or bits through: +x, jsonb - key, x & y.
		op.growth = builtin.Widest
	case "XOR":
		s, op.test = negate(s), true
	default:
		op.test = true
		if strings.HasPrefix(e.Name, "IS ") {
			s = negate(s)
		}
	}
	op.traits = w.operator(e.Name, e.Span)
	operands := w.operands(s, e, make([]value, 0, 4))
	if strings.HasSuffix(e.Name, "LIKE") && operands[0].masked() && op.traits == 0 && !operands[1].is(fromTrustedCode) {
		w.bindPattern(e.Args[1])
	}
	return w.combine(s, e, op, operands)
}

// postgresSpellings are the operators and functions that PostgreSQL looks up by name for a keyword.
var postgresSpellings = map[string][]string{
	"IN": {"="}, "NOT IN": {"<>", "="}, "IS DISTINCT FROM": {"="}, "IS NOT DISTINCT FROM": {"="},
	"BETWEEN": {">=", "<="}, "NOT BETWEEN": {"<", ">"},
	"LIKE": {"~~"}, "NOT LIKE": {"!~~"}, "ILIKE": {"~~*"}, "NOT ILIKE": {"!~~*"},
	"SIMILAR TO": {"~"}, "NOT SIMILAR TO": {"!~"},
}

// operator checks that an operator is the server's own. If instead it is one that
// the profile trusts, the result is untraced.
func (w *walker) operator(name string, at syntax.Span) (result traits) {
	if !w.does(hasUserTypes) {
		return 0
	}
	signs, spelled := postgresSpellings[name]
	if !spelled {
		if 'A' <= name[0] && name[0] <= 'Z' {
			return 0
		}
		signs = []string{name}
	}
	for _, sign := range signs {
		w.calls.add(sign)
		switch shadowed := w.overloaded(sign, anyArity); {
		case !shadowed && (builtin.PostgresOperator(sign) || w.isExtensions(sign, nil)):
		case w.trusted(sign):
			w.addCause(RunsCode, "operator "+sign+" (allow_functions)")
			result |= fromTrustedCode
		case w.owner != nil:
			w.addCause(RunsCode, "operator "+sign+" in "+w.owner.Table)
			result |= untraced
		case shadowed:
			panic(w.refusal(refusal.Function, at, "operator %s is also defined outside pg_catalog", sign).
				WithHint(trustHint, sign))
		default:
			panic(w.refusal(refusal.Function, at, "operator %s is not built in", shortened(sign)).
				WithHint(trustHint, shortened(sign)))
		}
	}
	return result
}

func (w *walker) cast(s *scope, e *syntax.Expr) value {
	t := e.Type
	first, _, _ := strings.Cut(t.Name, " ")
	isText := !t.Array && (first == "text" || first == "varchar" || first == "char" || first == "character")
	v := w.apply(s, e, operation{growth: builtin.Widest, neverFails: isText, traits: w.castTarget(t)})
	switch {
	case len(t.Modifiers) == 1 && w.does(castsToLength) && !t.Array &&
		(isText || first == "binary" || first == "bit" || first == "bpchar"):
		// The length cuts a longer value, and pads a shorter one unless it is varying.
		length := size{bytes: saturate(t.Modifiers[0])}
		pads := first == "binary" || w.does(padsCharCasts) && first != "varchar" && !strings.HasSuffix(t.Name, "varying")
		if pads || length.bytes <= maxBuilt && w.mayCut(v.size, length) {
			v.size = w.bounded(e, length)
		}
	case len(t.Modifiers) == 1 && t.Array:
		v.size = w.bounded(e, v.times(max(1, t.Modifiers[0]/64)))
	}
	if isText && !v.hidden() && len(t.Modifiers) == 0 && w.does(castsKeepText) && first != "char" &&
		t.Name != "character" {
		v.shape = textShape
	}
	return v
}

// castTarget checks a type that values are converted to. Only PostgreSQL has
// types whose input reads the catalog or runs a user's code.
func (w *walker) castTarget(t *syntax.Type) traits {
	if !w.does(hasUserTypes) {
		return 0
	}
	first, _, _ := strings.Cut(t.Name, " ")
	kind, defined := w.catalog.Types[t.Name]
	w.system.read = w.system.read || strings.HasPrefix(t.Name, "reg") && t.Name != "regconfig"
	w.ownTypes.built = w.ownTypes.built || defined
	switch builtIn := t.Schema == "" || t.Schema == "pg_catalog"; {
	case builtIn && builtin.PostgresType(first) && (first == t.Name || !defined):
	case t.Schema == "information_schema" && builtin.Fact(w.catalog.Engine, "domains").Lists(t.Name):
	case defined && kind == catalog.KindEnum, w.catalog.Extensions["::"+t.Name] != "":
	case defined:
		if w.owner == nil {
			w.addCause(RunsCode, "a cast to "+t.Name+" (the type may run a user's code)")
		}
		return composite
	case w.owner != nil:
		return untraced
	case builtin.SystemName(w.dialect, t.Name) || builtin.SystemSchema(w.dialect, t.Schema):
		panic(w.refusal(refusal.SystemObject, t.Span, "%s is a type of the server's own", shortened(t.Name)))
	default:
		panic(w.refusal(refusal.UnknownName, t.Span, "unknown type %s", shortened(t.Name)).
			WithHint("cast to a built-in type, such as text, numeric or date"))
	}
	return 0
}
