package undo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/syntax"
)

// Before a write, the rows that it will reach are locked and read.

// obstacle says why rows of a change could not be put back, or is empty.
func obstacle(t *Table, change *effect.Change) string {
	hasTrigger := func(relation *catalog.Relation) bool {
		return slices.ContainsFunc(relation.Triggers, func(trigger catalog.Trigger) bool {
			return trigger.Events&catalog.Update != 0 && change.Event&catalog.Update != 0 ||
				trigger.Events&^(catalog.Update|catalog.Truncate) != 0 && change.Event&^catalog.Update != 0
		})
	}
	hasNewKey := func(name string) bool {
		return slices.Contains(change.Columns, name) && (change.NewValue(name) == "" || change.AtMost)
	}
	switch relation := t.relation; {
	case change.Outside || relation.Kind != catalog.Table || relation.NoRollback || relation.FilteredBy != nil ||
		len(change.Below) > 0 && !change.Below[0].IsPartition:
		return relation.String() + " is a view, has heirs or row security, or is out of reach"
	case hasTrigger(relation) || slices.ContainsFunc(change.Below, hasTrigger):
		return "a trigger on " + relation.String() + " would fire"
	case t.KeyWidth == 0:
		return relation.String() + " has no key"
	case change.Arbitrary:
		return "the database chooses its rows; order them by a key"
	case change.Cause != effect.Conflict && slices.ContainsFunc(t.keyColumns(), hasNewKey):
		return "the new keys in " + relation.String() + " cannot be foreseen"
	}
	return ""
}

// readOld locks and reads the rows that the write will reach.
func (c *capture) readOld(ctx context.Context) (err error) {
	if c.write.Reach.Triggers != nil {
		c.GiveUp(c.write.Reach.Triggers[0].String() + " would fire")
	}
	for _, change := range c.write.Reach.Changes {
		if c.NotKept != "" || err != nil {
			break
		}
		t := c.table(change.Table)
		t.events |= change.Event
		t.settled = t.settled && change.Event != catalog.Delete && change.Cause != effect.Cascade
		switch {
		case change.Event == catalog.Insert && c.foresees:
			err = c.foreseeInserted(ctx, t, change)
		case change.Event == catalog.Insert:
			c.GiveUp(obstacle(t.Table, change))
			err = c.readOffered(ctx, t, change)
		case change.Uncounted != "":
			c.GiveUp("its rows in " + change.Table.String() + " cannot be found: " + change.Uncounted)
		default:
			err = c.readReached(ctx, t, change)
		}
	}
	return err
}

// limit reads one row more than may be kept.
func (c *capture) limit() string {
	if c.Sample {
		return fmt.Sprint(" LIMIT ", shownRows)
	}
	return fmt.Sprint(" LIMIT ", c.MaxRows-c.count+1)
}

func (c *capture) readReached(ctx context.Context, t *reached, change *effect.Change) error {
	var places []int
	var values []string
	for at, name := range t.Columns {
		if slices.Contains(change.Columns, name) && (c.foresees || at < t.KeyWidth && change.NewValue(name) != "") {
			places, values = append(places, at), append(values, change.NewValue(name))
		}
	}
	items, lock := slices.Clone(values), c.lock(change.Event)
	for i := range items {
		items[i] = cmp.Or(items[i], "NULL")
	}
	lossy := t.lossy(change)
	if lossy != "" {
		items = append(items, lossy)
	}
	rows, err := c.rows(ctx, t.Table, c.write.Bind(change.LockedRows(t.items("", items...), lock))+c.limit(), lock)
	if len(rows) == 0 || err != nil {
		return err
	}
	c.GiveUp(cmp.Or(obstacle(t.Table, change), TooMany(c.count+int64(len(rows)), c.MaxRows)))
	if change.Cause == effect.Direct && !change.AtMost && !change.InWith && c.NotKept == "" {
		c.matched += int64(len(rows))
	}
	t.Edits = slices.Grow(t.Edits, len(rows))
	for _, row := range rows {
		if lossy != "" && strings.HasSuffix(string(row), separator+"1") {
			c.GiveUp("a JSON value, a time or a character in " + change.Table.String() + " could not be put back exactly")
		}
		edit := Edit{Old: row.first(len(t.Columns))}
		edit.New = edit.Old
		if places != nil {
			cells := row.values()
			for i, at := range places {
				cells[at] = cells[len(t.Columns)+i]
				if values[i] == "" {
					cells[at] = unknownValue
				}
			}
			edit.New = Row(strings.Join(cells[:len(t.Columns)], separator))
		} else if c.foresees && change.Event == catalog.Delete {
			edit.New = ""
		}
		c.add(t, edit)
	}
	return nil
}

// add notes a row, unless another of the write's changes has reached it too.
func (c *capture) add(t *reached, edit Edit) {
	if len(c.write.Reach.Changes) > 1 {
		if t.seen[edit.Old] {
			return
		}
		t.seen[edit.Old] = true
	}
	t.Edits = append(t.Edits, edit)
}

func (c *capture) foreseeInserted(ctx context.Context, t *reached, change *effect.Change) error {
	sql, shown := change.Offered(change.Filled), &Table{Columns: change.Filled, relation: t.relation, sql: t.sql}
	if sql == "" {
		return nil
	}
	rows, err := c.rows(ctx, shown, c.write.Bind(sql)+c.limit(), "")
	for _, row := range rows {
		shown.Edits = append(shown.Edits, Edit{New: row})
	}
	c.tables = append(c.tables, &reached{Table: shown})
	return err
}

// readOffered makes sure that an INSERT's new rows can be found. Without RETURNING, that takes their keys.
func (c *capture) readOffered(ctx context.Context, t *reached, change *effect.Change) (err error) {
	returned := t == c.tables[0] && c.returns() && !change.InWith
	if c.NotKept != "" || t.KeyWidth == 0 && !returned {
		return nil
	}
	if c.readable != t.relation {
		if _, err = c.rows(ctx, t.Table, t.selectWhere("1 = 0"), ""); err != nil {
			c.tables = nil
			return err
		}
		c.readable = t.relation
	}
	if returned {
		return nil
	}
	keys, unknown := change.Offered(t.keyColumns()), "the keys of its new rows cannot be foreseen"
	if keys == "" {
		c.GiveUp(unknown)
		return nil
	}
	offered, err := c.rows(ctx, t.Table, c.write.Bind(keys)+c.limit(), "")
	t.offered = append(t.offered, offered...)
	c.GiveUp(TooMany(c.count+int64(len(t.offered)), c.MaxRows))
	numbered := t.column(t.Columns[0]).GeneratedKey && t.sql.Dialect == syntax.MySQL
	if slices.ContainsFunc(t.offered, hasNull) && !numbered {
		c.GiveUp(unknown)
	}
	t.generates = numbered && slices.ContainsFunc(t.offered, func(key Row) bool { return key == "NULL" || key == "0" })
	t.offered = slices.DeleteFunc(t.offered, hasNull)
	if !change.AtMost || err != nil {
		return err
	}
	// Rows that are there already must not pass for new ones.
	present, err := c.byKeys(ctx, t.Table, t.offered, c.lock(catalog.Update))
	for _, row := range present {
		c.add(t, Edit{Old: row, New: row})
	}
	return err
}

func hasNull(key Row) bool {
	return strings.Contains(separator+string(key)+separator, separator+"NULL"+separator)
}
