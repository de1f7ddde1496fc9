package analyzer

import (
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// storedQuery analyses a query whose rows are stored, where an expression over a masked column is a copy of it.
func (w *walker) storedQuery(s scope, q *syntax.Query) (fields []field) {
	if refused := catchRefusal(func() { fields = w.query(s, q) }); refused != nil {
		if refused.Code == refusal.MaskedExpression {
			copied := refusal.New(refusal.MaskedWrite, "%s", refused.Message)
			copied.Span = refused.Span
			panic(copied)
		}
		panic(refused)
	}
	return fields
}

func (x *writer) storeExpr(s *scope, column *field, e *syntax.Expr) {
	if x.storeCorrection(s, column, e) {
		return
	}
	v := x.expr(s, e)
	if !x.repeatsOffer(e, column) {
		x.store(s, column, &v, e, e.Span)
	}
}

// store applies the masked-write rules to one value. E is nil for a query's column.
func (x *writer) store(s *scope, column *field, v *value, e *syntax.Expr, at syntax.Span) {
	x.copied(s, v, at)
	if e != nil && column.masked() {
		x.noteSensitive(e)
	}
	if !column.is(underMaskRule) || v.shape == nullShape || e != nil && e.Kind == syntax.Default {
		return
	}
	name := x.target.table.Table + "." + column.name
	if !x.config.MaskedWriteLiterals || v.hidden() {
		refused := x.refusal(refusal.MaskedWrite, at, "%s is masked, so the agent cannot choose its value", name)
		refused.Retry = refusal.Rewrite
		panic(refused.WithHint("write '${name}' as the value in SET or VALUES, and the user types it unseen. For test rows " +
			"outside production, propose masked_writes=literals with request"))
	}
	x.warnChosen(name)
}

// warnChosen tells the human that a masked column gets values which the agent may know.
func (w *walker) warnChosen(column string) {
	w.result.NeedsHuman = true
	w.warn("masked column " + column +
		" gets values that the agent may have chosen: a join with it would show whose value matches")
}

// copied refuses to store a masked value; storing an unvetted one is a probe.
func (w *walker) copied(s *scope, v *value, at syntax.Span) {
	if v.masked() {
		panic(w.misuse(v, refusal.MaskedWrite, at, misuseCopy))
	}
	w.steer(v, s.clause.name)
}

// copiesDefault follows a default that MySQL computes from other columns, which it prints in backticks.
func (x *writer) copiesDefault(s *scope, column *field, at syntax.Span) {
	t := x.target.table
	for _, c := range t.Columns {
		if c.Name == column.name && x.does(defaultsReadColumns) && strings.Contains(c.Default, "`") {
			v := x.keyReader(t).storedExpr(x.target.lineage, c.Default)
			x.copied(s, &v, at)
			if v.is(untraced) {
				x.addCause(Untraced, t.Table+"."+c.Name+" (its default cannot be traced)")
			}
		}
	}
}

// offeredValue is what an upsert's INSERT gave a column. A placeholder's value stays as hidden as the column.
func (w *walker) offeredValue(column value) value {
	if column.masked() && len(w.placeholders) > 0 {
		return column
	}
	return value{size: oneColumn}
}

// repeatsOffer reports whether an upsert sets a column to what the INSERT gave it, which has been checked.
func (x *writer) repeatsOffer(e *syntax.Expr, column *field) bool {
	if e.Kind == syntax.Call && e.Name == "values" && len(e.Args) == 1 && e.Args[0].Kind == syntax.Column {
		return x.sameColumn(e.Args[0].Path.Last().Text, column.name)
	}
	return e.Kind == syntax.Column && len(x.node.Upserts) > 0 && len(x.node.RowColumns) == 0 && len(e.Path) == 2 &&
		x.sameTable(e.Path[0].Text, x.offered) && x.sameColumn(e.Path[1].Text, column.name)
}
