package analyzer

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// This file follows PostgreSQL's rows as values. A field taken from one has the lineage of the whole.

// rowPrefix starts the shape of a row whose fields are known. Their names follow, each after a NUL.
const rowPrefix = "row\x00"

func rowShape(names []string) shape { return shape(rowPrefix + strings.Join(names, "\x00")) }

func (v *value) fieldNames() []string {
	names, isRow := strings.CutPrefix(string(v.shape), rowPrefix)
	if isRow {
		return strings.Split(names, "\x00")
	}
	return nil
}

func (w *walker) wholeRow(s *scope, src *source, e *syntax.Expr) value {
	if src.scalar {
		return src.fields[0].value
	}
	var row value
	var names []string
	w.spend(len(src.fields))
	for i := range src.fields {
		f := &src.fields[i]
		w.absorb(&row, &f.value)
		row.size = row.plus(f.size)
		if !f.guessed && !f.widthUnknown {
			names = append(names, f.name)
		}
	}
	if src.table != nil {
		row.size = oneColumn
	}
	if row.masked() && !s.exempt {
		w.breakRule(w.misuse(&row, refusal.MaskUncertain, e.Span,
			"be read as part of the whole row "+shortened(src.name)).WithHint("list the columns that are needed"))
	}
	w.noteUse(s, &row, e.Span)
	w.ownTypes.built = true
	w.compute(s, &row, operation{neverFails: true, traits: composite}, e)
	if len(names) > 0 && len(names) == len(src.fields) {
		row.shape = rowShape(names)
	}
	return row
}

// rowQualifier is the name of the table that of stands for, if it does.
func (w *walker) rowQualifier(s *scope, of *syntax.Expr) syntax.Path {
	isTable := of.Kind == syntax.Star && len(of.Path) > 0
	if of.Kind == syntax.Column && len(of.Path) == 1 {
		b := w.bind(s, of.Path)
		isTable = w.meanings(&b).first == nil
	}
	if isTable && !w.resolveSource(s, of.Path).scalar {
		return of.Path
	}
	return nil
}

// fieldOf is (x).name, which PostgreSQL reads as name(x) when x has no such field.
func (w *walker) fieldOf(s *scope, e *syntax.Expr) value {
	table := w.rowQualifier(s, e.Args[0])
	if table != nil && e.Name != "*" {
		path := append(slices.Clip(table), syntax.Ident{Text: e.Name, Span: e.Span})
		return w.column(s, &syntax.Expr{Kind: syntax.Column, Span: e.Span, Path: path}).value
	}
	row := w.expr(s, e.Args[0])
	if e.Name == "*" || !slices.Contains(row.fieldNames(), e.Name) && !w.mayHaveField(s, e.Args[0], e.Name) {
		panic(w.refusal(refusal.Function, e.Span, "%s is not known to be a field, so it may be a function",
			shortened(e.Name)).
			WithHint("name a field of a composite column, or call the function in FROM"))
	}
	return w.combine(s, e, operation{growth: builtin.Widest}, []value{row})
}

// spreadRow is (x).* in a select list.
func (w *walker) spreadRow(s *scope, e *syntax.Expr, outputs *[]field) {
	table := w.rowQualifier(s, e.Args[0])
	if table != nil {
		w.star(s, table, e.Span, outputs)
		return
	}
	row := w.expr(s, e.Args[0])
	names := row.fieldNames()
	if names == nil {
		panic(w.refuseUnknownWidth(e.Span))
	}
	w.spend(len(names))
	part := w.combine(s, e, operation{growth: builtin.Widest}, []value{row})
	for _, name := range names {
		*outputs = append(*outputs, field{name: name, value: part})
	}
}

// mayHaveField reports whether of is a composite column, and name no function that could do harm.
func (w *walker) mayHaveField(s *scope, of *syntax.Expr, name string) bool {
	for of.Kind == syntax.Subscript {
		of = of.Args[0]
	}
	if of.Kind != syntax.Column || w.overloaded(name, 1) || builtin.Forbidden(w.dialect, name) ||
		builtin.SystemName(w.dialect, name) {
		return false
	}
	// The built-ins that take a composite all show it, or its size, and nothing else.
	declared := strings.TrimSuffix(strings.TrimPrefix(string(w.lookup(s, of).shape), "type "), "[]")
	kind, defined := w.catalog.Types[declared[strings.LastIndexByte(declared, '.')+1:]]
	return defined && kind == catalog.KindUnknown
}
