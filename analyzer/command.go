package analyzer

import (
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// subject is a relation that DDL acts on, under the name that it has at that point of the statement.
type subject struct {
	name catalog.Name
	// table is nil for a relation that does not exist yet.
	table  *table
	fields []field
}

// command analyses DDL and admin statements. Rules name columns, so whatever moves
// a masked column's values to a name with no rule is refused.
func (w *walker) command(statement *syntax.Statement) {
	node := statement.Command
	w.result.Cascade = node.Cascade
	w.commandReach(statement)
	if statement.Verb == "CALL" && !w.config.WriteDenylist {
		panic(w.refusal(refusal.Function, statement.Span, "CALL runs code that cannot be analysed").
			WithHint("send the statements themselves"))
	}
	if node.Routine || statement.Verb == "CALL" {
		w.result.NeedsHuman = true
		w.addCause(RunsCode, "a routine's body")
		w.warn("this stores or runs code that is not analysed: it can read masked columns and copy them anywhere")
	}
	moved := map[catalog.Name]*subject{}
	for i, path := range node.Relations {
		if statement.Verb == "LOCK" {
			w.resolve(path) // which refuses the server's own
		}
		current := w.subject(path, moved)
		if statement.Verb == "RENAME" && i < len(node.Changes) {
			w.change(current, &node.Changes[i], moved)
		}
	}
	if len(node.Relations) == 0 && node.Query != nil {
		w.arguments(node.Query)
	}
	if statement.Verb == "RENAME" || len(node.Relations) == 0 {
		return
	}
	current := w.subject(node.Relations[0], moved)
	creates := statement.Verb == "CREATE" && (node.Object == "TABLE" || node.Query != nil)
	if creates {
		current.table, current.fields = nil, nil
	} else if current.table == nil && len(node.Changes) > 0 {
		// PostgreSQL lets ALTER INDEX and its like rename a table, so they are judged if the name is one.
		if statement.Verb == "ALTER" && node.Object != "TABLE" {
			return
		}
		w.resolve(node.Relations[0])
	}
	if node.Query != nil {
		w.definingQuery(current, node)
		w.refuseCounts(0, "that defines a table or a view")
	}
	w.newColumns(current, node)
	for i := range node.Changes {
		w.change(current, &node.Changes[i], moved)
	}
	known := w.table(current.name)
	for _, f := range current.fields {
		isNew := known == nil || !creates && w.fieldNamed(w.lineage(known).fields, f.name) == nil
		if isNew && !f.masked() && node.Object == "TABLE" && statement.Verb != "DROP" {
			w.result.Added = append(w.result.Added,
				catalog.ColumnName{Schema: current.name.Schema, Table: current.name.Table, Column: f.name})
		}
	}
}

// arguments analyses what a procedure or setval() is given, and so may store.
func (w *walker) arguments(q *syntax.Query) {
	s := scope{denylist: w.statement.Verb == "CALL"}
	all := w.anyOf(w.storedQuery(s, q))
	w.copied(s.in(inStore), &all.value, q.Span)
}

func (w *walker) subject(path syntax.Path, moved map[catalog.Name]*subject) *subject {
	t := w.find(path)
	s := &subject{name: w.newName(path, w.searchPath()), table: t}
	earlier := moved[w.tableKey(s.name)]
	if earlier != nil {
		return earlier
	}
	if t != nil {
		l := w.lineage(t)
		s.name, s.fields = t.Name, slices.Clone(l.fields)
		w.named.add(t.Relation)
		w.relations.add(l.relations.items...)
	}
	return s
}

// newName is the full name of something created or renamed; the first of schemas is the default.
func (w *walker) newName(path syntax.Path, schemas []string) catalog.Name {
	name := catalog.Name{Table: path.Last().Text}
	if len(path) > 1 {
		name.Schema = path[len(path)-2].Text
	} else if len(schemas) > 0 {
		name.Schema = schemas[0]
	}
	return name
}

func (w *walker) rulingOf(relation catalog.Name, column string) catalog.Ruling {
	return w.config.Ruling(catalog.ColumnName{Schema: relation.Schema, Table: relation.Table, Column: column})
}

// definingQuery analyses the query of a view or of CREATE TABLE AS. A view's
// columns keep their lineage; a table's are copies.
func (w *walker) definingQuery(created *subject, node *syntax.Command) {
	s := scope{denylist: node.Object != "TABLE"}
	if node.Object == "TABLE" {
		created.fields = w.storedQuery(s, node.Query)
		for i := range created.fields {
			if isBackup(node) && created.fields[i].masked() && !created.fields[i].is(mixed) {
				w.maskCopy(created.name, &created.fields[i], node.Query.Span)
				continue
			}
			w.copied(s.in(inStore), &created.fields[i].value, node.Query.Span)
			if w.rulingOf(created.name, w.definedName(created.fields, node, i)).Mask != "" &&
				created.fields[i].shape != nullShape {
				panic(w.refusal(refusal.MaskedWrite, node.Query.Span, "%s will be masked, so it cannot be filled",
					w.definedName(created.fields, node, i)))
			}
		}
		return
	}
	created.fields = w.query(s, node.Query)
	for i := range created.fields {
		f, name := &created.fields[i], w.definedName(created.fields, node, i)
		ruling := w.rulingOf(created.name, name)
		switch {
		case f.masked() && (ruling.AllowExact || f.guessed && len(node.Columns) <= i):
			panic(w.misuse(&f.value, refusal.MaskedWrite, node.Query.Span, "be shown under an allowed or a made-up name"))
		case f.masked() && f.is(mixed), !f.masked() && ruling.Mask != "" && len(f.sources) == 0:
			// Values that the agent chose would pass for masked ones, and could be joined with them.
			panic(w.refusal(refusal.MaskedWrite, node.Query.Span,
				"%s would be masked, and hold values that are not a masked column's", shortened(name)))
		case !f.masked() && ruling.Mask != "" && !ruling.AllowExact:
			w.warnChosen(created.name.Table + "." + name)
		default:
			w.showUnder(created.name, &field{name: name, value: f.value})
		}
	}
}

// isBackup recognises CREATE TABLE … AS SELECT * FROM one table, whose columns keep their names on every engine.
func isBackup(node *syntax.Command) bool {
	s := node.Query.Select
	return node.Columns == nil && node.Changes == nil && node.Query.With == nil && s != nil && len(s.Items) == 1 &&
		s.Items[0].Expr.Kind == syntax.Star && len(s.From) == 1 && s.From[0].Kind == syntax.FromTable && s.From[0].Columns == nil
}

// maskCopy lets a backup hold a masked column, under a rule that hides as much.
func (w *walker) maskCopy(table catalog.Name, f *field, at syntax.Span) {
	name := catalog.ColumnName{Schema: table.Schema, Table: table.Table, Column: f.name}
	ruling := w.config.Ruling(name)
	if ruling.AllowExact || len(ruling.Paths) > 0 {
		panic(w.misuse(&f.value, refusal.MaskedWrite, at, "be copied to "+name.String()+", which a rule shows").
			WithHint("give the copy another name"))
	}
	w.result.NeedsHuman = true
	if ruling.Mask != f.mask && ruling.Mask != catalog.MaskRedact {
		w.result.Copies = append(w.result.Copies, Copy{Column: name, Mask: f.mask})
	}
}

func (w *walker) definedName(fields []field, node *syntax.Command, i int) string {
	// MySQL adds the columns that CREATE TABLE lists to the query's; the others rename.
	if i < len(node.Columns) && (node.Object != "TABLE" || !w.does(addsListedColumns)) {
		return node.Columns[i].Text
	}
	return fields[i].name
}

// newColumns makes the columns that a statement adds visible to its other parts.
func (w *walker) newColumns(s *subject, node *syntax.Command) {
	add := func(name string) {
		w.spend(len(s.fields) / 8)
		if w.fieldNamed(s.fields, name) == nil {
			s.fields = append(s.fields, field{name: name, value: value{size: oneColumn}})
		}
	}
	for _, name := range node.Columns {
		add(name.Text)
	}
	for _, change := range node.Changes {
		switch {
		case change.Kind == syntax.AddColumn:
			add(change.Column.Text)
		case s.table == nil && (change.Kind == syntax.Link || change.Kind == syntax.CopyShape):
			for _, c := range w.resolve(change.Other).Columns {
				add(c.Name)
			}
		}
	}
}
