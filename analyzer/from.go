package analyzer

import (
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// fromClause builds the rowset of one FROM.
type fromClause struct {
	*walker
	// base is the scope of the statement or SELECT, with no rows yet.
	base *scope
	// conditions and functions wait for the whole FROM and the select list on
	// SQLite, where they see both.
	conditions []*syntax.Expr
	functions  []lateFunction
	// laterals counts the items that may read others.
	laterals int
	// merges says that there is a USING or a NATURAL.
	merges bool
}

type lateFunction struct {
	call  *syntax.Expr
	early value
}

// items adds comma-separated items to rows.
func (f *fromClause) items(rows rowset, items []*syntax.Source) rowset {
	for _, item := range items {
		rows = rows.beside(f.item(rows, item))
	}
	return rows
}

// finish analyses what waited for the whole scope.
func (f *fromClause) finish(whole *scope) {
	for _, condition := range f.conditions {
		f.condition(f.enter(whole, inJoin), condition)
	}
	for _, function := range f.functions {
		late := f.expr(f.enter(whole, inFrom), function.call)
		if len(late.sources) != len(function.early.sources) || late.mask != function.early.mask {
			panic(f.refusal(refusal.MaskUncertain, function.call.Span, "a table function reads a table that follows it").
				WithHint("put the table before the function"))
		}
	}
}

// seeing is the scope of a part of FROM that sees rows.
func (f *fromClause) seeing(rows rowset, c *clause) *scope {
	s := f.base.in(c)
	s.rows = rows
	return s
}

// item returns the rows of one item. Before is what a lateral item may read.
func (f *fromClause) item(before rowset, item *syntax.Source) rowset {
	f.spend(1)
	f.joins = f.joins || item.Kind == syntax.FromJoin || len(before.sources) > 0 || f.base.outer != nil ||
		f.base.block == nil
	var src source
	switch item.Kind {
	case syntax.FromTable:
		src = f.namedItem(item)
	case syntax.FromQuery:
		outer := f.base.outer
		if item.Lateral {
			outer = f.seeing(before, inFrom)
			f.laterals++
		}
		src.fields = f.asTable(f.query(f.base.nested(outer), item.Query))
	case syntax.FromFunction:
		src = f.functionItem(f.seeing(before, inFrom), item)
		f.laterals++
	case syntax.FromJoin:
		if item.Enclosed {
			return f.enclosedJoin(item)
		}
		rows := f.join(before, item)
		if item.Alias.Text == "" {
			return rows
		}
		src.fields = f.asTable(slices.Concat(rows.columns...))
	}
	if src.table == nil {
		f.noteBuffered(src.fields)
	}
	if item.Alias.Text != "" {
		src.name = item.Alias.Text
	}
	if item.Kind != syntax.FromFunction {
		src.fields = f.renamed(src.fields, item.Columns)
	}
	return rowsOf(src)
}

func (f *fromClause) namedItem(item *syntax.Source) source {
	name := item.Name.Last().Text
	if len(item.Name) == 1 {
		c := f.findCTE(f.base, item.Name[0])
		if c != nil {
			return source{name: name, fields: f.useCTE(f.base, c, item.Name[0])}
		}
	}
	src, isSystem := f.systemItem(item)
	if isSystem {
		return src
	}
	return f.relationItem(item)
}

// history follows FOR SYSTEM_TIME, which filters on the columns that date each version of a row.
func (f *fromClause) history(item *syntax.Source, t *table, l *lineage) {
	for _, point := range item.Times {
		f.useExpr(f.seeing(rowset{}, inFrom), point)
	}
	if t.Kind != catalog.Table {
		f.addCause(Untraced, t.Table+" (its history cannot be traced)")
	}
	for i, c := range t.Columns {
		if c.MarksChange && c.Generated != "" {
			f.steer(&l.fields[i].value, "system time")
		}
	}
}

func (f *fromClause) relationItem(item *syntax.Source) source {
	t := f.resolve(item.Name)
	l := f.open(t)
	f.scans = append(f.scans, scan{table: t, lineage: l, item: item, inDefinition: f.owner != nil})
	if len(item.Partitions) > 0 {
		f.namedPartitions(t, l)
	}
	if item.History {
		f.history(item, t, l)
	}
	if item.Sample != nil {
		s := f.seeing(rowset{}, inFrom)
		for _, argument := range item.Sample.Args {
			f.useExpr(s, argument)
		}
		// Which rows share a page follows from the size of their values.
		if slices.ContainsFunc(l.fields, isHidden) {
			f.addCause(ShowsStorage, t.Table+" (tablesample)")
		}
	}
	return source{name: item.Name.Last().Text, fields: l.fields, table: t, lineage: l}
}
