package analyzer

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// equalFoldASCII is the only folding that SQLite does, and all that is certain of MySQL's.
func equalFoldASCII(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if x, y := a[i], b[i]; x != y && (x|0x20 != y|0x20 || x|0x20 < 'a' || x|0x20 > 'z') {
			return false
		}
	}
	return true
}

// confusable reports whether MySQL or MariaDB might take two different names for
// one: they ignore the case, and in places the accents, of letters outside ASCII.
func confusable(a, b string) bool {
	const firstCaseless = 0x2E80
	for a != "" && b != "" {
		x, m := utf8.DecodeRuneInString(a)
		y, n := utf8.DecodeRuneInString(b)
		if high := max(x, y); !strings.EqualFold(a[:m], b[:n]) && (high < utf8.RuneSelf || high >= firstCaseless) {
			return false
		}
		a, b = a[m:], b[n:]
	}
	return a == "" && b == ""
}

func isASCII(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf })
}

func (a *Analyzer) sameColumn(x, y string) bool {
	return x == y || a.does(foldsColumnNames) && equalFoldASCII(x, y)
}

func (a *Analyzer) sameTable(x, y string) bool {
	return x == y || a.catalog.FoldsTableNames && equalFoldASCII(x, y)
}

func (a *Analyzer) tableKey(name catalog.Name) catalog.Name {
	if !a.catalog.FoldsTableNames {
		return name
	}
	return catalog.Name{Schema: lowerASCII(name.Schema), Table: lowerASCII(name.Table)}
}

func lowerASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r | 0x20
		}
		return r
	}, name)
}

func (a *Analyzer) table(name catalog.Name) *table { return a.tables[a.tableKey(name)] }

func (a *Analyzer) fieldNamed(fields []field, name string) *field {
	for i := range fields {
		if a.sameColumn(fields[i].name, name) {
			return &fields[i]
		}
	}
	return nil
}

// searchPath lists the schemas in which an unqualified name is looked for.
func (w *walker) searchPath() []string {
	if w.owner != nil && !w.does(qualifiesDefinitions) {
		return []string{w.owner.Schema}
	}
	return w.catalog.SearchPath
}

// find returns the relation that path names, or nil. It refuses the server's own
// relations and those of other databases.
func (w *walker) find(path syntax.Path) *table {
	name, at := path.Last().Text, path[0].Span
	if len(path) == 1 {
		// PostgreSQL looks in pg_catalog before the search path.
		if builtin.SystemName(w.dialect, name) {
			panic(w.refusal(refusal.SystemObject, at, "%s is a name of the server's own relations", brief(name)))
		}
		for _, schema := range w.searchPath() {
			if t := w.table(catalog.Name{Schema: schema, Table: name}); t != nil {
				return t
			}
		}
		return nil
	}
	schema := path[len(path)-2].Text
	switch {
	case len(path) > 3 || len(path) == 3 && !w.does(namesDatabases):
		panic(w.refusal(refusal.InvalidSQL, at, "the name of table %s has too many parts", brief(name)))
	case builtin.SystemSchema(w.dialect, schema) || w.does(qualifiedSystemTables) && builtin.SystemName(w.dialect, name):
		panic(w.refusal(refusal.SystemObject, at, "%s.%s belongs to the server", brief(schema), brief(name)))
	case len(path) == 3 && path[0].Text != w.catalog.Database,
		slices.ContainsFunc(w.catalog.OtherDatabases, func(other string) bool { return w.sameTable(other, schema) }):
		panic(w.refusal(refusal.DatabaseNotServed, at, "database %s is not served here", brief(path[0].Text)))
	}
	return w.table(catalog.Name{Schema: schema, Table: name})
}

// resolve is find for a relation that must exist.
func (w *walker) resolve(path syntax.Path) *table {
	if t := w.find(path); t != nil {
		return t
	}
	refused := w.refusal(refusal.UnknownName, path[0].Span, "unknown table %s", dotted(path))
	if w.owner != nil {
		panic(refused)
	}
	near := refusal.Closest(path.Last().Text, func(yield func(string) bool) {
		for _, relation := range w.catalog.Relations {
			if !yield(relation.Table) {
				return
			}
		}
	})
	var spellings []string
	for _, relation := range w.catalog.Relations {
		if relation.Table == near && len(spellings) < 3 {
			spelling := w.dialect.PasteName(near)
			if len(path) > 1 || !slices.Contains(w.catalog.SearchPath, relation.Schema) {
				spelling = w.dialect.PasteName(relation.Schema) + "." + spelling
			}
			spellings = append(spellings, spelling)
		}
	}
	if len(spellings) > 0 {
		panic(refused.WithHint("did you mean %s?", strings.Join(slices.Compact(spellings), " or ")))
	}
	panic(refused)
}

func dotted(path syntax.Path) string {
	parts := make([]string, len(path))
	for i, part := range path {
		parts[i] = brief(part.Text)
	}
	return strings.Join(parts, ".")
}
