package effect

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// Graph is a catalog's relations, linked in both directions. It is safe for concurrent use.
type Graph struct {
	catalog *catalog.Catalog
	sql     dialect
	tables  map[catalog.Name]*table
}

type table struct {
	*catalog.Relation
	outside bool
	// partitioned is the table that this one is a partition of.
	partitioned *table
	children    []*table
	// references are the foreign keys that point here.
	references []reference
}

type reference struct {
	*catalog.ForeignKey
	from *table
}

// NewGraph links the relations of a catalog.
func NewGraph(c *catalog.Catalog) *Graph {
	g := &Graph{catalog: c, sql: dialects[c.Engine], tables: map[catalog.Name]*table{}}
	relations := slices.Concat(c.Relations, c.Outside)
	for i, relation := range relations {
		g.tables[g.folded(relation.Name)] = &table{Relation: relation, outside: i >= len(c.Relations)}
	}
	for _, relation := range relations {
		t := g.table(relation.Name)
		for i := range t.ForeignKeys {
			key := &t.ForeignKeys[i]
			target := g.table(key.Target)
			if target != nil && !key.Inherited {
				target.references = append(target.references, reference{key, t})
			}
		}
		for _, name := range t.Parents {
			parent := g.table(name)
			if parent != nil {
				parent.children = append(parent.children, t)
			}
			if t.IsPartition {
				t.partitioned = parent
			}
		}
	}
	return g
}

func (g *Graph) folded(name catalog.Name) catalog.Name {
	if g.catalog.FoldsTableNames && g.sql.Dialect == syntax.MySQL {
		return catalog.Name{Schema: strings.ToLower(name.Schema), Table: strings.ToLower(name.Table)}
	}
	return name
}

func (g *Graph) table(name catalog.Name) *table { return g.tables[g.folded(name)] }

// hasHeirs reports whether other tables inherit from t. Its keys then hold for its own rows only.
func (t *table) hasHeirs() bool { return len(t.children) > 0 && len(t.PartitionKey) == 0 }

// family is t and, unless only, every table below it.
func (t *table) family(only bool) []*table {
	members, seen := []*table{t}, map[*table]bool{}
	for i := 0; i < len(members) && !only; i++ {
		for _, child := range members[i].children {
			if !seen[child] {
				seen[child], members = true, append(members, child)
			}
		}
	}
	return members
}

// keysTo lists the foreign keys that point at t, or at a table that it is a partition of.
func (t *table) keysTo() (keys []reference) {
	for ; t != nil; t = t.partitioned {
		keys = append(keys, t.references...)
	}
	return keys
}

// column finds a column by a name that the analyzer has accepted for it, or returns nil.
func (t *table) column(name string) *catalog.Column {
	isRowID := slices.Contains([]string{"rowid", "oid", "_rowid_", "_rowid"}, strings.ToLower(name))
	for _, matches := range []func(catalog.Column) bool{
		func(c catalog.Column) bool { return c.Name == name },
		func(c catalog.Column) bool { return strings.EqualFold(c.Name, name) },
		func(c catalog.Column) bool { return isRowID && slices.Equal(t.PrimaryKey(), []string{c.Name}) },
	} {
		i := slices.IndexFunc(t.Columns, matches)
		if i >= 0 {
			return &t.Columns[i]
		}
	}
	return nil
}

// identifies reports whether no two rows of t can agree in all the columns.
func (t *table) identifies(index catalog.Index) bool {
	return index.Unique && !slices.ContainsFunc(index.Columns, func(name string) bool {
		return t.column(name) == nil || t.column(name).Nullable
	})
}

// withGenerated adds to some columns those that are generated from them.
func (g *Graph) withGenerated(t *table, columns []string) []string {
	columns = slices.Clone(columns)
	for known := 0; known < len(columns); {
		known = len(columns)
		for _, c := range t.Columns {
			if c.Generated != "" && !slices.Contains(columns, c.Name) && g.sql.mentions(c.Generated, columns...) {
				columns = append(columns, c.Name)
			}
		}
	}
	return columns
}

// behind returns the one relation that a view selects from, and which of that relation's
// columns each of the view's own stands for. The relation is nil for any other view.
func (g *Graph) behind(view *table) (base *table, only bool, columns map[string]string) {
	query, err := syntax.ParseView(g.sql.Dialect, view.Definition)
	if err != nil || query.Select == nil || len(query.Select.From) != 1 || len(query.Select.Items) != len(view.Columns) {
		return nil, false, nil
	}
	source := query.Select.From[0]
	if source.Kind != syntax.FromTable || source.Columns != nil {
		return nil, false, nil
	}
	schemas := g.catalog.SearchPath
	if len(source.Name) > 1 {
		schemas = []string{source.Name[len(source.Name)-2].Text}
	}
	for i := 0; i < len(schemas) && base == nil; i++ {
		base = g.table(catalog.Name{Schema: schemas[i], Table: source.Name.Last().Text})
	}
	columns = map[string]string{}
	for i, item := range query.Select.Items {
		if item.Expr.Kind == syntax.Column {
			columns[view.Columns[i].Name] = item.Expr.Path.Last().Text
		}
	}
	return base, source.Only, columns
}
