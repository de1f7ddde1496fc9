package analyzer

import (
	"slices"
	"strconv"

	"github.com/locksql/locksql/analyzer/syntax"
)

const previewRows = 5

// scopeOfChange says which rows an UPDATE or DELETE will change.
func (x *writer) scopeOfChange(ctes *withList) {
	node, write := x.node, x.result.Write
	write.WholeTable = node.Limit == nil && (node.Where == nil || x.alwaysTrue(node.Where))
	if x.impure {
		return
	}
	filter := ""
	if node.Where != nil {
		filter = " WHERE " + x.text(node.Where.Span)
	}
	if len(node.From) > 0 {
		filter = " WHERE EXISTS (SELECT 1 FROM " + x.text(node.FromSpan) + filter + ")"
	}
	// The full name cannot be mistaken for a CTE's.
	t, quote := x.target.table, x.dialect.QuoteName
	target := quote(t.Schema) + "." + quote(t.Table)
	if node.Target.Only {
		target = "ONLY " + target
	}
	if len(node.Target.Partitions) > 0 {
		target = x.text(node.Target.Span)
	} else if node.Target.Alias.Text != "" {
		target += " AS " + quote(x.target.name)
	}
	rows := " FROM " + target + filter
	if node.Limit != nil {
		rows = " FROM (SELECT *" + rows + " " + x.text(node.TailSpan) + ") AS locksql_p"
	}
	write.CountSQL = x.underCTEs(ctes, "SELECT COUNT(*)"+rows)
	write.PreviewSQL = x.underCTEs(ctes, "SELECT *"+rows+" LIMIT "+strconv.Itoa(previewRows))
}

// alwaysTrue reports whether a filter plainly narrows nothing: it reads no row and
// is not plainly false, or it compares something with itself.
func (w *walker) alwaysTrue(e *syntax.Expr) bool {
	switch {
	case e.Kind == syntax.Or:
		return slices.ContainsFunc(e.Args, w.alwaysTrue)
	case e.Kind == syntax.And:
		return !slices.ContainsFunc(e.Args, func(term *syntax.Expr) bool { return !w.alwaysTrue(term) })
	case e.Kind == syntax.Not:
		return readsNoRow(e) && !w.alwaysTrue(e.Args[0])
	case e.Kind == syntax.Operator && len(e.Args) == 2 && e.Name == "=":
		return w.text(e.Args[0].Span) == w.text(e.Args[1].Span) || readsNoRow(e) && (!isLiteral(e.Args[0]) || !isLiteral(e.Args[1]))
	case e.Kind == syntax.Operator && len(e.Args) == 2 && e.Name == "<>":
		return readsNoRow(e) && w.text(e.Args[0].Span) != w.text(e.Args[1].Span)
	}
	return readsNoRow(e) && e.Kind != syntax.Null && e.Name != "false" && e.Name != "0"
}

func readsNoRow(e *syntax.Expr) bool {
	return e.Kind != syntax.Column && e.Query == nil && !slices.ContainsFunc(e.Args, func(operand *syntax.Expr) bool { return !readsNoRow(operand) })
}
