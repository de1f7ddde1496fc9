package effect

import (
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// Subject is a table that DDL names.
type Subject struct {
	*catalog.Relation
	Only bool
}

// Command follows DDL from the tables that it names to those that it also empties, drops or
// alters. What PostgreSQL's DROP ... CASCADE takes along is the server's to say: see wire.Definitions.
func (g *Graph) Command(verb string, node *syntax.Command, subjects []Subject) *Reach {
	w := g.newWalk("")
	event := map[string]catalog.Event{"TRUNCATE": catalog.Truncate, "DROP": catalog.Drop, "ALTER": catalog.Alter}[verb]
	if event == catalog.Drop && g.sql.Dialect == syntax.MySQL && node.Objects != nil {
		// A database goes with all its tables.
		database := g.folded(catalog.Name{Schema: node.Objects[0].Last().Text}).Schema
		for _, relation := range g.catalog.Relations {
			if g.folded(relation.Name).Schema == database {
				subjects = append(subjects, Subject{Relation: relation})
			}
		}
	}
	staysLocal := func(change syntax.Change) bool {
		return change.Kind == syntax.RenameRelation || change.Kind == syntax.Link || change.Kind == syntax.Unlink
	}
	if event == 0 || slices.ContainsFunc(node.Changes, staysLocal) && len(node.Changes) == 1 {
		return &w.reach
	}
	named := len(subjects)
	for i := 0; i < len(subjects); i++ {
		t := g.table(subjects[i].Name)
		if t.Kind != catalog.Table || w.noted[t] {
			continue
		}
		// Heirs keep their parent from being dropped, unless CASCADE takes them.
		only := subjects[i].Only || event == catalog.Drop && t.hasHeirs() && !node.Cascade
		c := w.newChange(t, only, event, Direct)
		if i >= named {
			c.Cause = Cascade
		}
		for _, change := range node.Changes {
			if change.Kind == syntax.DropColumn {
				c.Columns = append(c.Columns, change.Column.Text)
			}
		}
		c.query = func(items, _ string) (string, []*step) { return "SELECT " + items + " FROM " + w.from(t, only), nil }
		family := t.family(only)
		w.note(family, event, nil, false)
		if event != catalog.Truncate || !node.Cascade {
			continue
		}
		for _, member := range family {
			for _, key := range member.keysTo() {
				subjects = append(subjects, Subject{Relation: key.from.Relation, Only: key.from.hasHeirs()})
			}
		}
	}
	return &w.reach
}
