package analyzer

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// searchPath lists the schemas in which an unqualified name is looked for.
func (b *binder) searchPath() []string {
	if b.owner != nil && !b.does(qualifiesDefinitions) {
		return []string{b.owner.Schema}
	}
	return b.catalog.SearchPath
}

// find returns the relation that path names, or nil. It refuses the server's own
// relations and those of other databases.
func (b *binder) find(path syntax.Path) *table {
	name, at := path.Last().Text, path[0].Span
	if len(path) == 1 {
		// PostgreSQL looks in pg_catalog before the search path.
		if builtin.SystemName(b.dialect, name) {
			panic(b.refusal(refusal.SystemObject, at, "%s is a name of the server's own relations", shortened(name)))
		}
		for _, schema := range b.searchPath() {
			t := b.table(catalog.Name{Schema: schema, Table: name})
			if t != nil {
				return t
			}
		}
		return nil
	}
	schema := path[len(path)-2].Text
	switch {
	case len(path) > 3 || len(path) == 3 && !b.does(namesDatabases):
		panic(b.refusal(refusal.InvalidSQL, at, "the name of table %s has too many parts", shortened(name)))
	case builtin.SystemSchema(b.dialect, schema) || b.does(qualifiedSystemTables) && builtin.SystemName(b.dialect, name):
		panic(b.refusal(refusal.SystemObject, at, "%s.%s belongs to the server", shortened(schema), shortened(name)))
	case len(path) == 3 && path[0].Text != b.catalog.Database,
		slices.ContainsFunc(b.catalog.OtherDatabases, func(other string) bool { return b.sameTable(other, schema) }):
		panic(b.refusal(refusal.DatabaseNotServed, at, "database %s is not served here", shortened(path[0].Text)))
	}
	return b.table(catalog.Name{Schema: schema, Table: name})
}

// resolve is find for a relation that must exist.
func (b *binder) resolve(path syntax.Path) *table {
	t := b.find(path)
	if t != nil {
		return t
	}
	refused := b.refusal(refusal.UnknownName, path[0].Span, "unknown table %s", dotted(path))
	if b.owner != nil {
		panic(refused)
	}
	near := refusal.Closest(path.Last().Text, func(yield func(string) bool) {
		for _, relation := range b.catalog.Relations {
			if !yield(relation.Table) {
				return
			}
		}
	})
	var spellings []string
	for _, relation := range b.catalog.Relations {
		if relation.Table == near && len(spellings) < 3 {
			spelling := b.dialect.PasteName(near)
			if len(path) > 1 || !slices.Contains(b.catalog.SearchPath, relation.Schema) {
				spelling = b.dialect.PasteName(relation.Schema) + "." + spelling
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
		parts[i] = shortened(part.Text)
	}
	return strings.Join(parts, ".")
}

// withScope is a WITH clause and the text in which its names hold.
type withScope struct {
	node *syntax.With
	syntax.Span
}

// refuseShadowing allows a statement with several WITH clauses no name of two
// meanings. Inside an inner CTE, MariaDB passes over an outer one and reads the
// table; MySQL lets an inner CTE stand in for a table that an outer one reads.
// Clauses that lie side by side may use one name.
func (b *binder) refuseShadowing(latest withScope) {
	if slices.Contains(b.withs, latest) {
		return
	}
	b.withs = append(b.withs, latest)
	if len(b.withs) == 1 {
		return
	}
	for _, with := range b.withs {
		nested := with.Start < latest.End && latest.Start < with.End
		for _, c := range with.node.CTEs {
			b.spend(len(latest.node.CTEs))
			twin := func(other *syntax.CTE) bool { return other != c && confusable(other.Name.Text, c.Name.Text) }
			if b.find(syntax.Path{c.Name}) != nil || nested && slices.ContainsFunc(latest.node.CTEs, twin) {
				panic(b.refusal(refusal.MaskUncertain, c.Name.Span,
					"%s has two meanings in a statement with several WITH clauses", shortened(c.Name.Text)).
					WithHint("give each CTE a name that no table or other CTE has"))
			}
		}
	}
}

// findCTE returns the CTE that a table's name means, or nil.
func (b *binder) findCTE(s *scope, name syntax.Ident) *cte {
	for list := s.ctes; list != nil; list = list.outer {
		b.spend(len(list.ctes) / 4)
		for i := range list.ctes {
			c := &list.ctes[i]
			if b.sameTable(c.node.Name.Text, name.Text) {
				return c
			}
			// MariaDB ignores the case of a CTE's name, and MySQL does not.
			if b.does(ignoresAccents) && confusable(c.node.Name.Text, name.Text) {
				if b.find(syntax.Path{name}) != nil || list.outer != nil ||
					len(list.ctes) > 1 && b.spelledTwice(list, name.Text) {
					panic(b.refusal(refusal.MaskUncertain, name.Span, "%s may or may not mean the CTE %s",
						shortened(name.Text), shortened(c.node.Name.Text)).
						WithHint("give the CTE a name of its own, and spell it the same way each time"))
				}
				return c
			}
		}
	}
	return nil
}

func (b *binder) spelledTwice(list *withList, name string) bool {
	matches := 0
	for i := range list.ctes {
		if confusable(list.ctes[i].node.Name.Text, name) {
			matches++
		}
	}
	return matches > 1
}
