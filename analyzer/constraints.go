package analyzer

import (
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// This file follows what lets a write learn of hidden values that it never names: it
// fails, or changes other rows, according to how its own values compare with them.

// reference is a foreign key, seen from the table that it points at.
type reference struct {
	*catalog.ForeignKey
	from *table
}

// change is what a write does to the rows of one table.
type change struct {
	*walker
	table            *table
	inserts, deletes bool
	// assigned names the columns that are set in stored rows, and altered those and the ones generated from them.
	assigned, altered []string
	// followed holds the cascades that have been followed, which may form a cycle.
	followed map[cascade]bool
}

type cascade struct {
	key     *catalog.ForeignKey
	deletes bool
}

func (x *writer) constraints() {
	t := x.target.table
	if t.Kind != catalog.Table {
		x.addCause(Untraced, t.Table+" (a write through a view)")
		return
	}
	if x.inserts || x.deletes {
		change{walker: x.walker, table: t, inserts: x.inserts, deletes: x.deletes, followed: map[cascade]bool{}}.follow()
	}
	// A column that one SET supplies keeps its hidden value under another.
	for _, assigned := range x.sets {
		change{walker: x.walker, table: t, assigned: assigned, followed: map[cascade]bool{}}.follow()
	}
}

func (c change) follow() {
	t := c.table
	c.spend(len(t.Columns) + len(t.Indexes) + len(t.Checks) + len(t.references))
	c.altered = slices.Clone(c.assigned)
	for known := -1; known < len(c.altered); {
		known = len(c.altered)
		for _, column := range t.Columns {
			if column.Generated != "" && !c.among(c.altered, column.Name) && c.alters(column.Generated) {
				c.altered = append(c.altered, column.Name)
				c.recomputes(column.Generated, "generated column")
			}
		}
	}
	c.rowConditions()
	c.uniqueKeys()
	c.foreignKeys()
	for _, child := range t.children {
		c.table = child
		c.follow()
	}
}

// rowConditions follows what is computed from the written row alone.
func (c change) rowConditions() {
	t, updates := c.table, len(c.assigned) > 0
	for _, check := range t.Checks {
		// An inserted row holds nothing hidden, but code that cannot be traced may read other rows.
		if c.alters(check.Expression) || updates && check.Unproven || c.inserts && c.part(check.Expression).is(untraced) {
			c.recomputes(check.Expression, "check")
		}
	}
	if slices.ContainsFunc(t.PartitionKey, c.alters) {
		for _, key := range t.PartitionKey {
			c.recomputes(key, "partition key")
		}
	}
	if slices.ContainsFunc(t.Columns, func(column catalog.Column) bool { return column.MarksChange }) {
		for _, name := range c.assigned {
			c.steerBy(c.part(name), "a column that marks changed rows")
		}
	}
}

func (c change) uniqueKeys() {
	for _, index := range c.table.Indexes {
		parts := index.Columns
		if index.Predicate != "" {
			parts = append(slices.Clip(parts), index.Predicate)
		}
		altered := slices.ContainsFunc(parts, c.alters)
		for _, part := range parts {
			switch {
			case (index.Unique || index.Primary || index.Excludes) && (altered || c.inserts):
				c.steerBy(c.part(part), "unique key")
			case altered && c.field(part) == nil:
				c.recomputes(part, "index")
			}
		}
	}
}

// foreignKeys takes every key to cascade, since each that does not fails on the same values.
func (c change) foreignKeys() {
	for _, key := range c.table.ForeignKeys {
		altered := slices.ContainsFunc(key.Columns, c.alters)
		target := c.Analyzer.table(key.Target)
		if target != nil && (altered || c.inserts) {
			c.in(target).steerByAll(key.TargetColumns)
		}
		for _, name := range key.Columns {
			if altered {
				c.recomputes(name, "foreign key")
			}
		}
	}
	references := c.table.references
	for _, ancestor := range ancestors(c.table) {
		references = slices.Concat(references, ancestor.references)
	}
	for _, key := range references {
		next := cascade{key.ForeignKey, c.deletes}
		if c.followed[next] || !c.deletes && !slices.ContainsFunc(key.TargetColumns, c.alters) {
			continue
		}
		c.followed[next] = true
		c.steerByAll(key.TargetColumns)
		child := c.in(key.from)
		child.steerByAll(key.Columns)
		child.assigned, child.deletes = key.Columns, c.deletes
		child.follow()
	}
}

func (c change) in(other *table) change {
	return change{walker: c.walker, table: other, followed: c.followed}
}

func (c change) among(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return c.sameColumn(other, name) })
}

func (c change) field(name string) *field { return c.fieldNamed(c.lineage(c.table).fields, name) }

// part is the value of a column's name, or of an expression over the table.
func (c change) part(text string) *value {
	f := c.field(text)
	if f != nil {
		return &f.value
	}
	c.spend(len(text) / 8)
	v := c.keyReader(c.table).storedExpr(c.lineage(c.table), text)
	return &v
}

// alters reports whether the change can give a part another value in a stored row.
func (c change) alters(part string) bool {
	if len(c.altered) == 0 || c.field(part) != nil {
		return c.among(c.altered, part)
	}
	c.spend(len(part) / 8)
	e, err := syntax.ParseExpr(c.dialect, part)
	return err != nil || c.mentionsAltered(e)
}

// mentionsAltered takes a subquery, or a name that is no column's, to mention every column.
func (c change) mentionsAltered(e *syntax.Expr) bool {
	if e.Kind == syntax.Column {
		name := e.Path.Last().Text
		return c.among(c.altered, name) || c.field(name) == nil
	}
	return e.Query != nil || e.Kind == syntax.Star || slices.ContainsFunc(e.Args, c.mentionsAltered)
}

// recomputes steers by the values of a part that the write did not itself supply.
func (c change) recomputes(part, where string) {
	kept := *c.part(part)
	kept.sources = slices.DeleteFunc(slices.Clone(kept.sources), func(source *column) bool {
		return source.name.Table == c.table.Table && c.among(c.assigned, source.name.Column)
	})
	c.steerBy(&kept, where)
}

func (c change) steerByAll(foreignKey []string) {
	for _, name := range foreignKey {
		c.steerBy(c.part(name), "foreign key")
	}
}

func (c change) steerBy(v *value, where string) {
	if v.is(untraced | fromTrustedCode) {
		c.addCause(Untraced, c.table.Table+" ("+where+" that cannot be traced)")
	}
	c.steerAs(Constrains, v, where)
}
