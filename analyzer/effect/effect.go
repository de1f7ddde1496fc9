// Package effect works out all that a write or DDL changes, from the catalog's
// graph of foreign keys, partitions, inheritance and views. It does no I/O: for
// each table that is reached, it writes a query for the very rows.
//
// The work has three phases:
//
//  1. write.go, conflicts.go and command.go find the rows that the statement itself picks.
//  2. walk.go follows the graph from there. Each step is some rows of one table, and
//     one thing that happens to them.
//  3. query.go writes the steps as CTEs. Steps that form a cycle share a recursive one.
package effect

import (
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
)

// Reach is all that a statement changes, as far as the catalog tells.
type Reach struct {
	// Changes start with the statement's own. A row is in one of them only, unless
	// that one is AtMost, or the row is first updated and then deleted.
	Changes []*Change
	// Triggers are those that can fire. What they change is in no Change.
	Triggers []Trigger
	// HiddenTriggers and HiddenKeys say that more may fire or cascade than the account is shown.
	HiddenTriggers, HiddenKeys bool
	// Opaque lists the views and foreign tables behind which the write cannot be followed.
	Opaque []*catalog.Relation
	// Relations are those whose definitions all this relies on.
	Relations []*catalog.Relation
	// ChangesKeys says that rows are deleted or their keys set, so that a new foreign key would matter.
	ChangesKeys bool
}

// Add takes in the reach of another write of the same statement, which may be nil.
func (r *Reach) Add(other *Reach) {
	if other == nil {
		return
	}
	r.Changes, r.Triggers = append(r.Changes, other.Changes...), append(r.Triggers, other.Triggers...)
	r.Opaque, r.Relations = append(r.Opaque, other.Opaque...), append(r.Relations, other.Relations...)
	r.HiddenTriggers, r.HiddenKeys = r.HiddenTriggers || other.HiddenTriggers, r.HiddenKeys || other.HiddenKeys
	r.ChangesKeys = r.ChangesKeys || other.ChangesKeys
}

// Trigger is a trigger or a rule, with its table.
type Trigger struct {
	catalog.Trigger
	Table *catalog.Relation
}

func (t Trigger) String() string {
	if t.IsRule {
		return "rule " + t.Name + " on " + t.Table.String()
	}
	return "trigger " + t.Name + " on " + t.Table.String()
}

// Cause says why rows change.
type Cause uint8

// The causes.
const (
	// Direct rows are those that the statement matches or inserts.
	Direct Cause = iota
	// Conflict rows share a unique key with a written row, and are replaced or updated for that.
	Conflict
	// Cascade rows are reached through a foreign key.
	Cascade
)

// Change is one thing that happens to some rows of one table.
type Change struct {
	Table *catalog.Relation
	// Below lists the partitions and heirs of Table whose rows count as its own.
	Below []*catalog.Relation
	// Outside marks a table of a database that is not served.
	Outside bool
	Event   catalog.Event
	Cause   Cause
	// Columns are those that an update sets or that DDL drops, and Filled those that an INSERT gives values for.
	Columns, Filled []string
	// Listed is the number of rows that an INSERT spells out, which needs no query.
	Listed int64
	// Uncounted says why no query can find the rows.
	Uncounted string
	// AtMost says that the query may also find rows that will not change.
	AtMost bool
	// Arbitrary says that the engine may pick other rows than the query does.
	Arbitrary bool
	// InWith marks the change of a CTE, which the engine leaves out of its count of affected rows.
	InWith bool

	walk *walk
	// query selects items from the rows under a locking clause, and names the steps whose CTEs it reads.
	query func(items, lock string) (string, []*step)
	// newValue and offered are set where NewValue and Offered can have an answer.
	newValue func(column string) string
	offered  func(columns []string) string
}

// Rows is a query for items, such as * or some unqualified columns, of the stored
// rows as they are before the statement. It is empty for inserted or uncounted rows.
func (c *Change) Rows(items string) string { return c.LockedRows(items, "") }

// LockedRows is Rows with a clause such as FOR UPDATE.
func (c *Change) LockedRows(items, lock string) string {
	if c.Event == catalog.Insert {
		return ""
	}
	return c.selectFrom("*", items, lock)
}

// NewValue is an item for Rows that gives what an UPDATE will put in a column, or "" if no query can tell.
func (c *Change) NewValue(column string) string {
	if c.newValue == nil {
		return ""
	}
	return c.newValue(column)
}

// Offered is a query for what an INSERT offers for some columns, or "" if no query can tell.
// A value that the engine will make up is NULL.
func (c *Change) Offered(columns []string) string {
	if c.offered == nil || len(columns) == 0 {
		return ""
	}
	return c.offered(columns)
}

// DependsOn reports whether setting some columns beforehand could bring more rows into the change.
func (c *Change) DependsOn(columns []string) bool { return c.walk.sql.mentions(c.Count(), columns...) }

// Count is a query for the number of rows. It is empty for listed or uncounted rows.
func (c *Change) Count() string { return c.selectFrom("COUNT(*)", "1 AS one", "") }

func (c *Change) selectFrom(outer, items, lock string) string {
	if c.Uncounted != "" || c.query == nil {
		return ""
	}
	rows, steps := c.query(items, lock)
	return c.walk.withCTEs(steps, "SELECT "+outer+" FROM ("+rows+") AS locksql_rows")
}

// Affected is the most rows that the engine can report for the statement, when each change has so many.
func (r *Reach) Affected(rows func(*Change) int64) (most int64) {
	conflicts := slices.ContainsFunc(r.Changes, func(c *Change) bool { return c.Cause == Conflict })
	for _, c := range r.Changes {
		// MySQL counts a row that meets another twice, and new rows may meet each other.
		twice := conflicts && c.walk.sql.countsConflicts
		switch {
		case c.InWith:
		case c.Cause == Direct && twice:
			most += 2 * rows(c)
		case c.Cause == Direct, c.Cause == Conflict && twice:
			most += rows(c)
		}
	}
	return most
}
