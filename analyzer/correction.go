package analyzer

import (
	"slices"
	"strings"
	"unicode"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// A correction sets a masked column from its own value, or from one that the human types. The agent learns
// neither, as long as no part of them can move to where the column's mask shows something.

// correction is what an assignment to a masked column is made of.
type correction struct {
	column       *field
	placeholders []*syntax.Expr
	// usesOwn says that it reads the column itself, and chosen that the agent supplies a part of the value.
	usesOwn, chosen bool
}

// storeCorrection analyses an assignment if it is a correction, and reports whether it was.
func (x *writer) storeCorrection(s *scope, column *field, e *syntax.Expr) bool {
	c := correction{column: column}
	if !column.is(underMaskRule) || x.repeatsOffer(e, column) || !x.gather(s, e, &c) || !c.usesOwn && c.placeholders == nil {
		return false
	}
	if !x.staysHidden(e, &c) {
		refused := x.refusal(refusal.MaskedWrite, e.Span,
			"a part of %s.%s is shown, and this could move a hidden value there", x.target.table.Table, column.name)
		refused.Retry = refusal.Rewrite
		panic(refused.WithHint("set it whole to '${name}', which the user types, or to its own lower, upper or trim. " +
			"In JSON, set one path with jsonb_set or json_set: a plain path to a literal, any other to '${name}'"))
	}
	free := *s
	free.exempt = true
	v := x.expr(&free, e)
	if v.is(fromTrustedCode) {
		return false
	}
	x.steer(&v, s.clause.name)
	x.noteSensitive(e)
	for _, placeholder := range c.placeholders {
		x.bindPlaceholder(placeholder)
	}
	if c.chosen {
		x.warnChosen(x.target.table.Table + "." + column.name)
	}
	return true
}

// gather fills in c, and reports whether e reads no masked value but the column's own, in the row that is written.
func (x *writer) gather(s *scope, e *syntax.Expr, c *correction) (ok bool) {
	ok = true
	visit(e, func(part *syntax.Expr) {
		switch {
		case part.Query != nil || part.Kind == syntax.Star:
			ok = false
		case x.isPlaceholder(part):
			c.placeholders = append(c.placeholders, part)
		case part.Kind == syntax.Column:
			found := x.lookup(s, part)
			isOwn := found.first == c.column && !found.several &&
				(len(part.Path) == 1 || x.sameTable(part.Path[len(part.Path)-2].Text, x.target.name)) ||
				found.masked() && x.repeatsOffer(part, c.column)
			c.usesOwn, c.chosen = c.usesOwn || isOwn, c.chosen || !isOwn
			ok = ok && (isOwn || found.first != nil && !found.masked())
		case isLiteral(part):
			c.chosen = true
		}
	})
	return ok
}

func (x *writer) isPlaceholder(e *syntax.Expr) bool {
	return e.Kind == syntax.String && strings.HasPrefix(e.Name, "${") && strings.HasSuffix(e.Name, "}")
}

// staysHidden reports whether the column's mask hides as much after the correction as before.
func (x *writer) staysHidden(e *syntax.Expr, c *correction) bool {
	paths := c.column.plainPaths()
	if c.column.mask == catalog.MaskRedact && paths == nil {
		return true
	}
	// A referenced cell may come from a column that shows less than this one.
	if slices.ContainsFunc(c.placeholders, func(p *syntax.Expr) bool { return strings.Contains(p.Name, ".") }) {
		return false
	}
	if paths != nil {
		return x.editsHiddenPaths(e, paths)
	}
	core := unwrapped(e)
	return core.Kind == syntax.Column || x.isPlaceholder(core)
}

// wrappers change a value's case, spacing or type, and move no part of it.
var wrappers = []string{"lower", "upper", "trim", "btrim", "ltrim", "rtrim", "to_jsonb", "to_json", "json_quote"}

func unwrapped(e *syntax.Expr) *syntax.Expr {
	for len(e.Args) == 1 && (e.Kind == syntax.Call && slices.Contains(wrappers, e.Name) || isLosslessCast(e)) {
		e = e.Args[0]
	}
	return e
}

func isLosslessCast(e *syntax.Expr) bool {
	return e.Kind == syntax.Cast && slices.Contains([]string{"text", "json", "jsonb"}, e.Type.Name)
}

// jsonEditors take a document, and then paths, each with its new value if it has one.
var jsonEditors = []string{"jsonb_set", "json_set", "json_replace", "json_insert", "json_remove"}

// editsHiddenPaths reports whether e only sets constants in a JSON column, or typed values at paths that stay hidden.
func (x *writer) editsHiddenPaths(e *syntax.Expr, open []catalog.JSONPath) bool {
	e = unwrapped(e)
	if e.Kind == syntax.Column || x.isPlaceholder(e) {
		return true
	}
	isEditor := e.Kind == syntax.Call && slices.Contains(jsonEditors, e.Name) && e.Clauses == nil ||
		e.Kind == syntax.Operator && slices.Contains([]string{"-", "#-", "||"}, e.Name)
	if !isEditor || len(e.Args) < 2 || !x.editsHiddenPaths(e.Args[0], open) {
		return false
	}
	for i := 1; i < len(e.Args); i++ {
		value := unwrapped(e.Args[i])
		isTyped := x.isPlaceholder(value)
		if !isLiteral(value) || isTyped && (i%2 == 1 || mayBeOpen(e.Args[i-1], open)) {
			return false
		}
	}
	return true
}

// mayBeOpen reports whether a path, in any engine's spelling, could be an open one or lie under one.
func mayBeOpen(path *syntax.Expr, open []catalog.JSONPath) bool {
	if path.Kind != syntax.String || strings.Contains(path.Name, `\`) {
		return true
	}
	words := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) })
	}
	named := words(path.Name)
	return slices.ContainsFunc(open, func(other catalog.JSONPath) bool {
		return !slices.ContainsFunc(words(string(other)), func(word string) bool { return !slices.Contains(named, word) })
	})
}
