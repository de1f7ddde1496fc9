package analyzer

import (
	"slices"
	"strings"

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
		if late := f.expr(f.enter(whole, inFrom), function.call); len(late.sources) != len(function.early.sources) || late.mask != function.early.mask {
			panic(f.refusal(refusal.MaskUncertain, function.call.Span, "a table function reads a table that follows it").WithHint("put the table before the function"))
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
	f.joins = f.joins || item.Kind == syntax.FromJoin || len(before.sources) > 0 || f.base.outer != nil || f.base.block == nil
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
		if fields, found := f.cteNamed(f.base, item.Name[0]); found {
			return source{name: name, fields: fields}
		}
	}
	return f.relationItem(item)
}

func (f *fromClause) relationItem(item *syntax.Source) source {
	t := f.resolve(item.Name)
	l := f.open(t)
	f.scans = append(f.scans, scan{table: t, lineage: l, item: item, inDefinition: f.owner != nil})
	if len(item.Partitions) > 0 {
		f.namedPartitions(t, l)
	}
	if item.Sample != nil {
		s := f.seeing(rowset{}, inFrom)
		for _, argument := range item.Sample.Args {
			f.consume(s, argument)
		}
		// Which rows share a page follows from the size of their values.
		if slices.ContainsFunc(l.fields, isHidden) {
			f.suspect(t.Table + " (tablesample)")
		}
	}
	return source{name: item.Name.Last().Text, fields: l.fields, table: t, lineage: l}
}

// asTable prepares a query's own fields to be read as a table.
func (w *walker) asTable(fields []field) []field {
	w.spend(len(fields))
	for i := range fields {
		f := &fields[i]
		f.expr, f.ref = nil, nil
		if w.does(numbersDuplicates) {
			if f.hidden() {
				w.absorb(&w.buffered, &f.value)
			}
			w.spend(i / 8)
			f.relabelled = f.relabelled || strings.Contains(f.name, ":") || w.fieldNamed(fields[:i], f.name) != nil
			f.vague = f.vague || isBooleanName(f.name)
		}
	}
	return fields
}

// renamed applies a column list to the first of the fields.
func (w *walker) renamed(fields []field, names []syntax.Ident) []field {
	if len(names) == 0 {
		return fields
	}
	if len(names) > len(fields) || len(names) < len(fields) && !w.does(renamesSomeColumns) {
		panic(w.refusal(refusal.InvalidSQL, names[0].Span, "%d names are given for %d columns", len(names), len(fields)))
	}
	fields = slices.Clone(fields)
	for i, name := range names {
		if fields[i].uncounted {
			panic(w.uncounted(name.Span))
		}
		w.checkAlias(name)
		fields[i].name, fields[i].vague, fields[i].relabelled = name.Text, false, false
	}
	return w.asTable(fields)
}

// checkAlias refuses a name that MySQL would trim, cut or convert into another.
func (w *walker) checkAlias(alias syntax.Ident) {
	const longest = 255
	altered := func(r rune) bool { return r == 0 || r > 0xFFFF }
	if w.does(altersAliases) && (alias.Text[0] <= ' ' || alias.Text[0] == 0x7f || len(alias.Text) > longest || strings.ContainsFunc(alias.Text, altered)) {
		panic(refusal.New(refusal.MaskUncertain, "the server would change this alias").At(w.sql, alias.Span.Start, "").
			WithHint("use an alias of at most %d bytes, with no space before it and no emoji", longest))
	}
}
