package analyzer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/syntax"
)

func (f *fromClause) functionItem(s *scope, item *syntax.Source) source {
	var src source
	var whole value
	counted := true
	for _, call := range item.Calls {
		v := f.tableCall(s, call)
		whole = f.either(whole, v)
		if f.dialect == syntax.SQLite {
			f.functions = append(f.functions, lateFunction{call, v})
		}
		function, _ := builtin.Lookup(f.catalog.Engine, f.catalog.Version, call.Name)
		names := strings.Fields(function.Columns)
		counted = counted && (len(names) > 0 && !v.is(foreign|untraced) || f.givesOneColumn(s, call, &v))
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
		for _, name := range names {
			src.fields = append(src.fields, field{name: name, value: v, vague: name == "extract"})
		}
		if f.dialect == syntax.SQLite {
			// The arguments of json_each and json_tree are hidden columns.
			src.fields = append(src.fields, field{name: "json", value: v, invisible: true}, field{name: "root", value: v, invisible: true})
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
	src.scalar = len(src.fields) == 1 && f.dialect == syntax.Postgres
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
		fields[i].vague = i >= len(item.Columns)
		fields[i].value, fields[i].uncounted = whole, !item.Defined || len(item.Calls) > 1 || item.Ordinality
	}
	return fields
}

// givesOneColumn reports whether a call in FROM is certain to give one column, or one
// for each array that it unnests. A row gives several, and so does a tsvector.
func (w *walker) givesOneColumn(s *scope, call *syntax.Expr, result *value) bool {
	if result.is(composite | foreign | untraced) {
		return false
	}
	return call.Name != "unnest" || !slices.ContainsFunc(call.Args, func(e *syntax.Expr) bool { return !w.isArray(s, e) })
}

func (w *walker) isArray(s *scope, e *syntax.Expr) bool {
	switch {
	case e.Kind == syntax.Column:
		return strings.HasSuffix(string(w.lookup(s, e).shape), "[]")
	case e.Kind == syntax.Call && e.Name == "coalesce" && len(e.Args) > 0:
		return w.isArray(s, e.Args[0])
	}
	return buildsArray(e)
}

func buildsArray(e *syntax.Expr) bool {
	switch e.Kind {
	case syntax.Cast:
		return e.Type.Array
	case syntax.Call:
		return strings.HasSuffix(e.Name, "_to_array") || slices.Contains(arrayBuilders, e.Name)
	default:
		return e.Kind == syntax.Array
	}
}

var arrayBuilders = []string{"array_agg", "array_append", "array_prepend", "array_cat", "array_remove", "enum_range", "regexp_match"}

// tableCall analyses a function in FROM, whose arguments decide how many rows there are.
func (w *walker) tableCall(s *scope, call *syntax.Expr) value {
	var v value
	if call.Name == "json_table" && len(call.Path) == 1 && !call.Path[0].Quoted && w.dialect == syntax.MySQL {
		v = w.apply(s, call, operation{growth: builtin.Widest})
	} else {
		v = w.expr(s, call)
	}
	w.steer(&v, inFrom.name)
	return v
}
