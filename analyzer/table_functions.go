package analyzer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

func (f *fromClause) functionItem(s *scope, item *syntax.Source) source {
	var src source
	var whole value
	counted := true
	for _, call := range item.Calls {
		v := f.tableCall(s, call)
		whole = f.either(whole, v)
		if f.does(bindsFromLate) {
			f.functions = append(f.functions, lateFunction{call, v})
		}
		function, isListed := builtin.Lookup(f.catalog.Engine, f.catalog.Version, call.Name)
		names := strings.Fields(function.Columns)
		counted = counted && (isListed || f.catalog.Extensions[call.Name] == "") &&
			(len(names) > 0 && !v.is(fromTrustedCode|untraced) || !v.is(composite|fromTrustedCode|untraced))
		label, _ := f.postgresName(call)
		src.name = cmp.Or(src.name, label)
		switch {
		case call.Name == "unnest" && len(call.Args) > 1:
			names = slices.Repeat([]string{call.Name}, len(call.Args))
		case len(names) == 0 && len(item.Calls) == 1 && item.Alias.Text != "":
			names = []string{item.Alias.Text}
		case len(names) == 0:
			names = []string{label}
		}
		if len(names) > 1 {
			v.shape = "" // that of the row, not of a column
		}
		for _, name := range names {
			column := field{name: name, value: v, guessed: name == "extract"}
			name, class, isClassed := strings.Cut(name, ":")
			if isClassed && function.ReadsServer {
				column.name = name
				column.value = f.systemValue(site{name: catalog.ColumnName{Table: call.Name, Column: name}}, builtin.Class(class))
				f.absorb(&column.value, &value{sources: v.sources, mask: v.mask})
			}
			src.fields = append(src.fields, column)
		}
		if f.does(showsFunctionArguments) {
			// The arguments of json_each and json_tree are hidden columns.
			src.fields = append(src.fields, field{name: "json", value: v, invisible: true},
				field{name: "root", value: v, invisible: true})
		}
	}
	if item.Ordinality {
		src.fields = append(src.fields, field{name: "ordinality", value: value{size: fixedSize}})
	}
	if counted && !item.Defined {
		src.fields = f.renamed(src.fields, item.Columns)
	} else {
		src.fields = f.listedColumns(item, src.fields, whole)
	}
	src.scalar = len(src.fields) == 1 && f.does(rowsAreValues)
	return src
}

// listedColumns names a function's columns as the statement does. Each may hold anything of the arguments.
func (f *fromClause) listedColumns(item *syntax.Source, fields []field, whole value) []field {
	for _, t := range item.Types {
		whole.traits |= f.castTarget(t)
	}
	if len(item.Columns) > 0 {
		fields = nil
		for _, name := range item.Columns {
			f.checkAlias(name)
			fields = append(fields, field{name: name.Text})
		}
		if item.Ordinality && f.fieldNamed(fields, "ordinality") == nil {
			fields = append(fields, field{name: "ordinality"})
		}
	}
	for i := range fields {
		fields[i].guessed = i >= len(item.Columns)
		fields[i].value, fields[i].widthUnknown = whole, !item.Defined || len(item.Calls) > 1 || item.Ordinality
	}
	return fields
}

// buildsArray reports whether e is certain to give an array, which unnest turns into one column.
func buildsArray(e *syntax.Expr, operands []value) bool {
	switch {
	case e.Kind == syntax.Cast:
		return e.Type.Array
	case e.Kind == syntax.Subscript:
		return e.Name == ":" && operands[0].isArray()
	case e.Kind == syntax.Case, e.Kind == syntax.Operator && e.Name == "||",
		e.Kind == syntax.Call && slices.Contains(arrayKeepers, e.Name):
		return slices.ContainsFunc(operands, func(operand value) bool { return operand.isArray() })
	case e.Kind == syntax.Call:
		return strings.HasSuffix(e.Name, "_to_array") || slices.Contains(arrayBuilders, e.Name)
	}
	return e.Kind == syntax.Array
}

var (
	arrayBuilders = []string{"array_agg", "array_append", "array_prepend", "array_cat", "array_remove", "enum_range",
		"regexp_match", "regexp_matches", "xpath"}
	// arrayKeepers give an array when an argument is one.
	arrayKeepers = []string{"coalesce", "min", "max", "percentile_cont", "percentile_disc"}
)

// postgresJSONTable is the first PostgreSQL in which JSON_TABLE is a keyword.
const postgresJSONTable = 170000

// tableCall analyses a function in FROM, whose arguments decide how many rows there are.
func (w *walker) tableCall(s *scope, call *syntax.Expr) value {
	var v value
	isKeyword := w.does(alwaysHasJSONTable) || w.does(gainedJSONTable) && w.catalog.Version >= postgresJSONTable
	if call.Name == "json_table" && len(call.Path) == 1 && !call.Path[0].Quoted && isKeyword {
		v = w.apply(s, call, operation{growth: builtin.Widest})
	} else {
		v = w.expr(s, call)
	}
	w.steer(&v, inFrom.name)
	return v
}
