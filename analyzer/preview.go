package analyzer

import (
	"slices"
	"strconv"

	"github.com/locksql/locksql/analyzer/syntax"
)

const previewRows = 5

// scopeOfChange says which stored rows a write will change.
func (x *writer) scopeOfChange(ctes *withList) {
	node, write := x.node, x.result.Write
	write.WholeTable = node.Limit == nil && (node.Where == nil || x.alwaysTrue(node.Where))
	where := ""
	if node.Where != nil {
		where = " WHERE " + x.text(node.Where.Span)
	}
	filter := ""
	switch {
	case node.Branches != nil:
		filter, write.WholeTable = x.mergeFilter(), x.mergesWholeTable()
	case node.Target == nil:
		filter, write.WholeTable = x.joinedFilter(where), write.WholeTable && !slices.ContainsFunc(node.From, x.narrows)
	case len(node.From) > 0:
		filter = "EXISTS (SELECT 1 FROM " + x.text(node.FromSpan) + where + ")"
	}
	if filter != "" {
		where = " WHERE " + filter
	}
	if x.impure || len(node.From) > 0 && filter == "" {
		return
	}
	rows := " FROM " + x.targetText() + where
	if node.Limit != nil {
		rows = " FROM (SELECT *" + rows + " " + x.text(node.TailSpan) + ") AS locksql_p"
	}
	write.CountSQL = x.underCTEs(ctes, "SELECT COUNT(*)"+rows)
	write.PreviewSQL = x.underCTEs(ctes, "SELECT *"+rows+" LIMIT "+strconv.Itoa(previewRows))
}

// targetText names the written table in full, which cannot be mistaken for a CTE.
func (x *writer) targetText() string {
	t, written, quote := x.target.table, x.node.Target, x.dialect.QuoteName
	text := quote(t.Schema) + "." + quote(t.Table)
	if written == nil {
		return text
	}
	if len(written.Partitions) > 0 {
		return x.text(written.Span)
	}
	if written.Only {
		text = "ONLY " + text
	}
	if written.Alias.Text != "" {
		text += " AS " + quote(x.target.name)
	}
	return text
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
