package effect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// This file finds the stored rows that share a unique key with a written one, which
// REPLACE deletes and an upsert updates.

const unknownKey = "the new values of a unique key cannot be worked out"

func isKey(index catalog.Index) bool { return index.Unique || index.Excludes }

// replaces reports whether the rows in a key's way are deleted.
func (x *writeWalk) replaces(index catalog.Index) bool {
	return isKey(index) && (x.Node.Replace || index.Replaces && !x.Node.Ignore)
}

func (x *writeWalk) insertConflicts() {
	node := x.Node
	if !node.Replace && node.Upserts == nil && !slices.ContainsFunc(x.target.Indexes, x.replaces) {
		return
	}
	t, _, names := x.stored(catalog.Insert, nil)
	if t == nil {
		return
	}
	storedName := func(name string) string { return names[name] }
	conflicts := func(s *step, applies func(catalog.Index) bool) {
		for _, index := range t.Indexes {
			if applies(index) {
				filter, uncounted := x.meetsInserted(t, index, mapped(x.Filled, storedName))
				s.filters = append(s.filters, filter)
				s.add(doubt{uncounted: cmp.Or(uncounted, x.cannotRun(filter))})
			}
		}
		if s.filters != nil {
			s.table, s.only, s.cause = t, t.hasHeirs(), Conflict
			x.add(s)
		}
	}
	// Where several clauses or keys fit a row, the engine takes one of them.
	conflicts(&step{event: catalog.Delete, doubt: doubt{atMost: node.Upserts != nil}}, x.replaces)
	for _, upsert := range node.Upserts {
		if upsert.Set != nil {
			s := &step{event: catalog.Update, columns: mapped(x.assigned(upsert.Set), storedName)}
			conflicts(s, x.arbiters(t, upsert, storedName))
			s.atMost = upsert.Where != nil || len(s.filters) > 1 || len(node.Upserts) > 1 || node.Ignore
		}
	}
}

// arbiters picks the keys that an upsert names, or all of them where it names none that we can find.
func (x *writeWalk) arbiters(t *table, upsert *syntax.Upsert, storedName func(string) string) func(catalog.Index) bool {
	columns := mapped(upsert.Keys, func(key *syntax.Expr) string {
		if key.Kind != syntax.Column {
			return ""
		}
		return storedName(x.columnName(key.Path))
	})
	named := func(index catalog.Index) bool {
		sameColumns := within(columns, index.Columns) && within(index.Columns, columns)
		return isKey(index) && (sameColumns || index.Name == upsert.Constraint.Text)
	}
	if slices.ContainsFunc(t.Indexes, named) {
		return named
	}
	return isKey
}

// keyColumns lists the columns that a key is made of. It fails for a key on a generated column, or one that is not understood.
func (x *writeWalk) keyColumns(t *table, index catalog.Index) (columns []*catalog.Column, ok bool) {
	var expressions string
	for _, part := range append(slices.Clip(index.Columns), index.Predicate) {
		if part != "" && t.column(part) == nil {
			expressions += " " + part
		}
	}
	for i, c := range t.Columns {
		if slices.Contains(index.Columns, c.Name) || x.sql.mentions(expressions, c.Name) {
			columns = append(columns, &t.Columns[i])
		}
	}
	return columns, columns != nil && !slices.ContainsFunc(columns, func(c *catalog.Column) bool { return c.Generated != "" })
}

// keyParts gives a key's parts as SQL, for the stored rows and for new ones, which lack a collation.
func (x *writeWalk) keyParts(t *table, index catalog.Index) (stored, fresh []string) {
	for i, part := range index.Columns {
		if t.column(part) != nil {
			part = x.sql.QuoteName(part)
		}
		var how catalog.Comparison
		if index.Comparisons != nil {
			how = index.Comparisons[i]
		}
		if how.Prefix > 0 {
			part = fmt.Sprintf("LEFT(%s, %d)", part, how.Prefix)
		}
		stored, fresh = append(stored, part), append(fresh, x.sql.collated(part, how))
	}
	return stored, fresh
}

// meetsInserted is a filter for the stored rows that agree in one key with a row that an INSERT offers.
func (x *writeWalk) meetsInserted(t *table, index catalog.Index, filled []string) (filter, uncounted string) {
	columns, ok := x.keyColumns(t, index)
	if !ok {
		return "", unknownKey
	}
	stored, fresh := x.keyParts(t, index)
	return allOf(index.Predicate, fmt.Sprintf("(%s) IN (SELECT %s FROM (%s) AS locksql_offered WHERE %s)",
		strings.Join(stored, ", "), strings.Join(fresh, ", "), x.offered(t, columns, filled), allOf(index.Predicate))), ""
}

func (x *writeWalk) offeredFor(columns []string) string {
	rows := x.offered(x.target, mapped(columns, x.target.column), x.Filled)
	if x.cannotRun(rows) != "" || x.sql.mentions(rows, byChance...) {
		return ""
	}
	return x.withCTEs(nil, "SELECT * FROM ("+rows+") AS locksql_offered")
}

// offered is a query for what an INSERT would store in some columns.
func (x *writeWalk) offered(t *table, columns []*catalog.Column, filled []string) string {
	var offered string
	names := filled
	if x.Node.Rows != nil && !isList(x.Node.Rows) {
		offered = x.text(x.Node.Rows.Span)
	} else {
		names = mapped(columns, func(c *catalog.Column) string { return c.Name })
		offered = x.listedKeys(t, columns, filled)
	}
	values := mapped(columns, func(c *catalog.Column) string {
		if slices.Contains(names, c.Name) {
			return x.asStored(t, c, x.sql.QuoteName(c.Name))
		}
		return x.asStored(t, c, x.defaultOf(t, c))
	})
	return x.named(names, offered, strings.Join(values, ", "))
}

// listedKeys is the statement's VALUES, cut down to some columns.
func (x *writeWalk) listedKeys(t *table, columns []*catalog.Column, filled []string) string {
	rows := [][]*syntax.Expr{nil}
	if x.Node.Rows != nil {
		rows = x.Node.Rows.Values
	}
	defaults := mapped(columns, func(c *catalog.Column) string { return x.defaultOf(t, c) })
	return "VALUES " + strings.Join(mapped(rows, func(row []*syntax.Expr) string {
		values := slices.Clone(defaults)
		for i, c := range columns {
			at := slices.Index(filled, c.Name)
			switch {
			case at < 0 || at >= len(row) || row[at].Kind == syntax.Default:
			case x.generatesKey(row[at]):
				values[i] = "NULL"
			default:
				values[i] = x.text(row[at].Span)
			}
		}
		return x.sql.row + "(" + strings.Join(values, ", ") + ")"
	}), ", ")
}

// generatesKey reports whether an expression makes a new value each time, which then meets no stored one.
func (x *writeWalk) generatesKey(e *syntax.Expr) bool {
	function, _ := builtin.Lookup(x.catalog.Engine, x.catalog.Version, e.Name)
	if e.Kind == syntax.Call && function.Kind == builtin.KeyGenerator {
		return true
	}
	return (e.Kind == syntax.Call || e.Kind == syntax.Cast) && len(e.Args) == 1 && x.generatesKey(e.Args[0])
}

// defaultOf is a column's default as SQL. A function in it that is not built in joins those that must not run early.
func (x *writeWalk) defaultOf(t *table, c *catalog.Column) string {
	e, err := syntax.ParseExpr(x.sql.Dialect, c.Default)
	switch {
	case c.GeneratedKey, err == nil && x.generatesKey(e):
		return "NULL"
	case x.sql.printsBareDefaults && (err != nil || e.Kind != syntax.Call):
		return fmt.Sprintf("(SELECT DEFAULT(%s) FROM %s LIMIT 1)", x.sql.QuoteName(c.Name), x.sql.tableName(t.Relation))
	case err != nil:
		return cmp.Or(c.Default, "NULL")
	}
	for pending := []*syntax.Expr{e}; len(pending) > 0; pending = append(pending[1:], pending[0].Args...) {
		function, known := builtin.Lookup(x.catalog.Engine, x.catalog.Version, pending[0].Name)
		if pending[0].Kind == syntax.Call && (!known || function.Kind == builtin.KeyGenerator) {
			x.Impure = append(slices.Clip(x.Impure), pending[0].Name)
		}
	}
	return "(" + c.Default + ")"
}

// asStored is a select item for what a column holds once it is given a value.
func (x *writeWalk) asStored(t *table, c *catalog.Column, value string) string {
	switch {
	case x.sql.Dialect == syntax.Postgres:
		value = "CAST(" + value + " AS " + c.Type + ")"
	case x.sql.Dialect == syntax.SQLite && !c.Nullable && c.Default != "":
		// REPLACE puts the default in place of a NULL.
		value = "COALESCE(" + value + ", " + x.defaultOf(t, c) + ")"
	}
	return value + " AS " + x.sql.QuoteName(c.Name)
}

// updateConflicts follows SQLite's UPDATE OR REPLACE. Which of two updated rows
// deletes the other depends on their order, so both count.
func (x *writeWalk) updateConflicts() {
	t, set := x.target, x.Node.Set
	assigned, newValues := x.assigned(set), x.newValues(set)
	s := &step{table: t, event: catalog.Delete, cause: Conflict, doubt: doubt{atMost: true}}
	for _, index := range t.Indexes {
		if !x.replaces(index) {
			continue
		}
		columns, ok := x.keyColumns(t, index)
		if !overlap(mapped(columns, func(c *catalog.Column) string { return c.Name }), x.withGenerated(t, assigned)) {
			continue
		}
		values := mapped(columns, func(c *catalog.Column) string {
			value := x.sql.QuoteName(c.Name)
			if slices.Contains(assigned, c.Name) {
				value = x.textOf(newValues[c.Name])
				ok = ok && value != "" && !x.sql.mentions(value, byChance...)
			}
			return x.asStored(t, c, value)
		})
		if !ok || len(x.Node.From) > 0 {
			s.uncounted = unknownKey
		}
		s.filters = append(s.filters, x.meetsUpdated(index, values)...)
	}
	if s.filters != nil {
		s.add(doubt{uncounted: x.cannotRun(strings.Join(s.filters, " "))})
		x.add(s)
	}
}

// meetsUpdated gives filters for the rows that hold a key which another row gets, and for those that get the same one.
func (x *writeWalk) meetsUpdated(index catalog.Index, values []string) []string {
	identity := []string{"_rowid_"}
	at := slices.IndexFunc(x.target.Indexes, x.target.identifies)
	if at >= 0 {
		identity = mapped(x.target.Indexes[at].Columns, x.sql.QuoteName)
	}
	var ids []string
	for i, column := range identity {
		ids = append(ids, fmt.Sprint(x.prefix, "id", i))
		values = append(values, column+" AS "+ids[i])
	}
	stored, fresh := x.keyParts(x.target, index)
	updated := fmt.Sprintf("FROM (SELECT %s FROM %s WHERE %s) WHERE %s",
		strings.Join(values, ", "), x.from(x.target, false), x.filter(""), allOf(index.Predicate))
	names := strings.NewReplacer("{row}", strings.Join(identity, ", "), "{key}", strings.Join(stored, ", "),
		"{new row}", strings.Join(ids, ", "), "{new key}", strings.Join(fresh, ", "), "{updated}", updated)
	const (
		holds = "({key}) IN (SELECT {new key} {updated})" +
			" AND (({row}, {key}) IN (SELECT {new row}, {new key} {updated})) IS NOT TRUE"
		shares = "({row}) IN (SELECT {new row} {updated}" +
			" AND ({new key}) IN (SELECT {new key} {updated} GROUP BY {new key} HAVING COUNT(*) > 1))"
	)
	return []string{allOf(index.Predicate, names.Replace(holds)), names.Replace(shares)}
}
