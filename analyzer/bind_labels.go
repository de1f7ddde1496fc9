package analyzer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// itemName is the name that an engine gives a select item with no alias. Inner is
// the column that the item refers to.
func (b *binder) itemName(e *syntax.Expr, inner *field) (name string, guessed bool) {
	if b.does(labelsByRule) {
		name, _ := b.postgresName(e)
		if e.Kind == syntax.Subquery {
			inner = b.subqueries[e]
		}
		// Before version 14, extract is called date_part.
		return name, e.Kind != syntax.Column && e.Kind != syntax.Subquery &&
			(e.Kind != syntax.Call || name == "extract") || inner != nil && inner.guessed
	}
	core := e
	for core.Kind == syntax.Collate && b.does(labelsPassCollate) ||
		core.Kind == syntax.Operator && core.Name == "+" && len(core.Args) == 1 && b.does(labelsByValue) {
		core = core.Args[0]
	}
	switch {
	case core.Kind == syntax.Column:
		return core.Path.Last().Text, core != e || inner != nil && inner.guessed
	case core.Kind == syntax.String && b.does(labelsByValue):
		return core.Name, true
	}
	return b.text(e.Span), true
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
func (b *binder) postgresName(e *syntax.Expr) (name string, firm bool) {
	switch e.Kind {
	case syntax.Column:
		return e.Path.Last().Text, true
	case syntax.Call:
		if e.Name != "trim" || len(e.Path) > 1 || len(e.Args) == 0 {
			return e.Name, true
		}
		side := e.Args[len(e.Args)-1]
		if side.Kind == syntax.Word {
			return trimNames[side.Name], true
		}
		return trimNames["both"], true
	case syntax.Field:
		return e.Name, true
	case syntax.Subscript, syntax.Collate:
		return b.postgresName(e.Args[0])
	case syntax.Cast:
		name, firm := b.postgresName(e.Args[0])
		if firm {
			return name, true
		}
		return cmp.Or(postgresTypeNames[e.Type.Name], e.Type.Name), false
	case syntax.Case, syntax.SimpleCase:
		name, firm := b.postgresName(e.Args[len(e.Args)-1])
		if firm {
			return name, true
		}
		return "case", false
	case syntax.Subquery:
		return b.subqueries[e].name, true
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

func (b *binder) valuesName(i int, first *syntax.Expr) string {
	switch {
	case b.does(numbersValuesFromZero):
		return "column_" + strconv.Itoa(i)
	case b.does(labelsByValue):
		if first.Kind == syntax.String {
			return first.Name
		}
		name, _ := b.itemName(first, nil)
		return name
	default:
		return "column" + strconv.Itoa(i+1)
	}
}

// asTable prepares a query's own fields to be read as a table.
func (b *binder) asTable(fields []field) []field {
	b.spend(len(fields))
	for i := range fields {
		f := &fields[i]
		f.expr, f.ref = nil, nil
		if b.does(numbersDuplicates) {
			b.spend(i / 8)
			f.relabelled = f.relabelled || strings.Contains(f.name, ":") || b.fieldNamed(fields[:i], f.name) != nil
			f.guessed = f.guessed || isBooleanName(f.name)
		}
	}
	return fields
}

// renamed applies a column list to the first of the fields.
func (b *binder) renamed(fields []field, names []syntax.Ident) []field {
	if len(names) == 0 {
		return fields
	}
	if len(names) > len(fields) || len(names) < len(fields) && !b.does(renamesSomeColumns) {
		panic(b.refusal(refusal.InvalidSQL, names[0].Span, "%d names are given for %d columns", len(names), len(fields)))
	}
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].item = nil // the list would have to name an added column too
	}
	for i, name := range names {
		if fields[i].widthUnknown {
			panic(b.refuseUnknownWidth(name.Span))
		}
		b.checkAlias(name)
		fields[i].name, fields[i].guessed, fields[i].relabelled = name.Text, fields[i].mayKeepName, false
		fields[i].storedName = false
	}
	return b.asTable(fields)
}

// checkAlias refuses a name that MySQL would trim, cut or convert into another.
func (b *binder) checkAlias(alias syntax.Ident) {
	const longest = 255
	altered := func(r rune) bool { return r == 0 || r > 0xFFFF }
	if b.does(altersAliases) && (alias.Text[0] <= ' ' || alias.Text[0] == 0x7f || len(alias.Text) > longest ||
		strings.ContainsFunc(alias.Text, altered)) {
		panic(refusal.New(refusal.MaskUncertain, "the server would change this alias").At(b.sql, alias.Span.Start, "").
			WithHint("use an alias of at most %d bytes, with no space before it and no emoji", longest))
	}
}

// commonNames lists the keys of a NATURAL join.
func (b *binder) commonNames(item *syntax.Source, lefts, rights []field) (keys []syntax.Ident) {
	for i := range lefts {
		for j := range rights {
			l, r := &lefts[i], &rights[j]
			same := b.sameColumn(l.name, r.name)
			uncertain := l.widthUnknown || r.widthUnknown || l.guessed || r.guessed || l.relabelled || r.relabelled ||
				same && (l.invisible || r.invisible) || !same && b.does(ignoresAccents) && confusable(l.name, r.name)
			if uncertain {
				panic(b.refusal(refusal.MaskUncertain, item.Right.Span,
					"the columns that NATURAL would compare are not certain").WithHint("join with ON or USING"))
			}
			if same && b.fieldNamed(lefts[:i], l.name) == nil {
				keys = append(keys, syntax.Ident{Text: l.name, Span: item.Right.Span})
			}
		}
	}
	return keys
}

func (b *binder) refuseUnknownWidth(at syntax.Span) *refusal.Refusal {
	return b.refusal(refusal.MaskUncertain, at, "the number of columns here is not certain").
		WithHint("name the columns; a function's can be listed after its alias, as in f(x) AS t(a, b)")
}
