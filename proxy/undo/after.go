package undo

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

// After a write, the rows that it reached are read again, and compared with the count that the engine gave.

// readNew finds what has become of a table's rows, and those that are new.
func (c *capture) readNew(ctx context.Context, t *reached, found []Row, written wire.WriteResult) error {
	if t.KeyWidth == 0 {
		t.Edits = slices.DeleteFunc(t.Edits, func(Edit) bool { return t.events != catalog.Delete })
	}
	places, wanted := make(map[Row]int, len(t.Edits)), t.offered
	for i, edit := range t.Edits {
		places[t.key(edit.New)], t.Edits[i].New = i, ""
	}
	distinct := len(places) == len(t.Edits)
	note := func(rows []Row) {
		for _, row := range rows {
			at, known := places[t.key(row)]
			if !known {
				at, places[t.key(row)], t.Edits = len(t.Edits), len(t.Edits), append(t.Edits, Edit{})
			}
			t.Edits[at].New = row
		}
	}
	_, isOld := places[Row(fmt.Sprint(written.InsertID))] // an upsert that inserts nothing names a row that it met
	if t.generates && written.InsertID > 0 && !isOld {
		sql := t.selectWhere(fmt.Sprint(t.sql.QuoteName(t.Columns[0]), " >= ", written.InsertID, " ORDER BY 1"))
		if c.write.Reach.Changes[0].Listed == written.Affected {
			sql += fmt.Sprint(" LIMIT ", written.Affected) // these are numbered in a row, and any later one is another's
		}
		var err error
		if found, err = c.rows(ctx, t.Table, sql, ""); err != nil {
			return err
		}
	}
	note(found)
	for key, at := range places {
		if t.KeyWidth > 0 && (t.Edits[at].New == "" || !t.settled) {
			wanted, t.Edits[at].New = append(wanted, key), ""
		}
	}
	slices.Sort(wanted)
	found, err := c.byKeys(ctx, t.Table, wanted, c.lock(catalog.Update))
	note(found)
	isUnexpected := func(edit Edit) bool {
		return edit != Edit{} && (t.events&edit.event() == 0 && edit.event() != catalog.Update ||
			hasNull(t.key(cmp.Or(edit.Old, edit.New))))
	}
	if err == nil && (!distinct || slices.ContainsFunc(t.Edits, isUnexpected)) {
		c.GiveUp(reasonUnexpected)
	}
	return err
}

// accountsFor reports whether the rows that were found agree with the engine's own count.
func (c *capture) accountsFor(written wire.WriteResult) bool {
	var old, changed, inserted, updated int64
	for _, t := range c.tables {
		for _, edit := range t.Edits {
			if edit.Old != edit.New {
				changed++
			}
			switch {
			case t != c.tables[0]:
			case edit.Old == "":
				inserted++
			case edit.Old != edit.New && edit.New != "":
				old, updated = old+1, updated+1
			default:
				old++
			}
		}
	}
	switch verb := c.write.Verb; {
	case verb == "SELECT", c.returns() && verb != "MERGE":
		return true
	case verb == "UPDATE", verb == "DELETE":
		return changed >= written.Changed
	case verb == "MERGE":
		return inserted+old >= written.Affected
	case c.tables[0].generates:
		// MySQL counts twice a row that it overwrote. Any further row would be another session's.
		return inserted+old+updated == written.Affected
	}
	return inserted+2*old >= written.Affected
}
