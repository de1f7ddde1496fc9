package analyzer

import (
	"github.com/locksql/locksql/analyzer/syntax"
)

// itemName is the name that an engine gives a select item with no alias. Inner is
// the column that the item refers to.
func (w *walker) itemName(e *syntax.Expr, inner *field) (name string, vague bool) {
	if w.does(labelsByRule) {
		name, _ := w.postgresName(e)
		if e.Kind == syntax.Subquery {
			inner = w.subqueries[e]
		}
		// Before version 14, extract is called date_part.
		return name, e.Kind != syntax.Column && e.Kind != syntax.Subquery && (e.Kind != syntax.Call || name == "extract") || inner != nil && inner.vague
	}
	core := e
	for core.Kind == syntax.Collate && w.does(labelsPassCollate) || core.Kind == syntax.Operator && core.Name == "+" && len(core.Args) == 1 && w.does(labelsByValue) {
		core = core.Args[0]
	}
	switch {
	case core.Kind == syntax.Column:
		return core.Path.Last().Text, core != e || inner != nil && inner.vague
	case core.Kind == syntax.String && w.does(labelsByValue):
		return core.Name, true
	}
	return w.text(e.Span), true
}

// postgresTypeNames are the names under which PostgreSQL stores the types that SQL spells otherwise.
var postgresTypeNames = map[string]string{
	"int": "int4", "integer": "int4", "smallint": "int2", "bigint": "int8", "real": "float4", "float": "float8",
	"double precision": "float8", "decimal": "numeric", "boolean": "bool", "char": "bpchar", "character": "bpchar",
	"character varying": "varchar", "timestamp with time zone": "timestamptz", "timestamp without time zone": "timestamp",
}

var trimNames = map[string]string{"both": "btrim", "leading": "ltrim", "trailing": "rtrim"}

// postgresName follows FigureColname in PostgreSQL's parser: a firm name passes
// through casts and the ELSE of a CASE, and a weak one does not.
func (w *walker) postgresName(e *syntax.Expr) (name string, firm bool) {
	switch e.Kind {
	case syntax.Column:
		return e.Path.Last().Text, true
	case syntax.Call:
		if e.Name != "trim" || len(e.Path) > 1 || len(e.Args) == 0 {
			return e.Name, true
		}
		if side := e.Args[len(e.Args)-1]; side.Kind == syntax.Word {
			return trimNames[side.Name], true
		}
		return trimNames["both"], true
	case syntax.Field:
		return e.Name, true
	case syntax.Subscript, syntax.Collate:
		return w.postgresName(e.Args[0])
	case syntax.Cast:
		if name, firm := w.postgresName(e.Args[0]); firm {
			return name, true
		}
		if name, renamed := postgresTypeNames[e.Type.Name]; renamed {
			return name, false
		}
		return e.Type.Name, false
	case syntax.Case, syntax.SimpleCase:
		if name, firm := w.postgresName(e.Args[len(e.Args)-1]); firm {
			return name, true
		}
		return "case", false
	case syntax.Subquery:
		return w.subqueries[e].name, true
	case syntax.Exists:
		return "exists", true
	case syntax.Array:
		return "array", true
	case syntax.Row:
		return "row", true
	default:
		if e.Name == "AT TIME ZONE" {
			return "timezone", true
		}
		return "?column?", false
	}
}
