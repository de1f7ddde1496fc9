package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// unknownValue stands for a new value that only running the statement gives.
const unknownValue = "(set as it runs)"

// Write is a statement of tier write, with all that it changes.
type Write struct {
	wire.Statement
	Reach *effect.Reach
	// TargetName is what it calls its target, and Returns says that it has a RETURNING of its own.
	TargetName string
	Returns    bool
	// Bind fills in the placeholders of a query that was made from the statement.
	Bind func(sql string) string
}

// Keeper keeps the rows that the writes of one transaction change. A copy of it is a savepoint.
type Keeper struct {
	MaxRows int64
	// Sample keeps a few rows of each write, to be shown, even where undo is not possible.
	Sample bool
	Steps  []Step
	// NotKept says why the transaction cannot be undone. No rows are kept from then on.
	NotKept string

	count int64
	size  int
	// readable is the table whose rows were last read, which shows that the account may.
	readable *catalog.Relation
}

// GiveUp notes why the transaction cannot be undone, unless why is empty.
func (k *Keeper) GiveUp(why string) {
	if why != "" && !k.Sample {
		k.NotKept, k.Steps = cmp.Or(k.NotKept, why), nil
	}
}

// TooMany says why so many rows are not kept, or is empty.
func TooMany(rows, most int64) string {
	if rows <= most {
		return ""
	}
	return fmt.Sprintf("it changes more than %d rows (limits.undo_rows)", most)
}

// capture follows one write.
type capture struct {
	*Keeper
	reader
	write  Write
	tables []*reached
	// foresees asks for the new value of every column that is set, where otherwise only the key's matters.
	foresees bool
	// matched is how many rows the statement itself is sure to change.
	matched int64
}

// reached is a table that the write reaches. Until it has run, an Edit's New is a guess with the right key.
type reached struct {
	*Table
	events catalog.Event
	// settled says that nothing changes a row after RETURNING has given it.
	settled bool
	seen    map[Row]bool
	// offered holds the keys that an INSERT gives, and generates says that the engine makes up others.
	offered   []Row
	generates bool
}

// Foresee reads the rows that a write would change, with their new values as far as a query can tell.
// If they could not be kept, it sets NotKept. With Sample, it reads only a few.
func (k *Keeper) Foresee(ctx context.Context, on wire.Runner, write Write) error {
	c := &capture{Keeper: k, reader: reader{on: on, like: write.Statement}, write: write, foresees: k.Sample}
	err := c.readOld(ctx)
	for _, t := range c.tables {
		if err == nil && !k.Sample && len(t.Edits) > 0 && t.sql.Dialect == syntax.Postgres {
			// Locking takes a privilege that reading does not, and only PostgreSQL can be asked about that.
			_, err = on.Explain(ctx, c.statement(t.selectWhere(t.among(t.key(t.Edits[0].Old)))+t.sql.updateLock))
		}
	}
	c.keep()
	return c.survive(err)
}

// Exec runs a write in a transaction, and keeps its rows if it can.
func (k *Keeper) Exec(ctx context.Context, tx *wire.Tx, write Write, rows wire.RowSink) (wire.WriteResult, error) {
	c := &capture{Keeper: k, reader: reader{on: tx, like: write.Statement, locks: true}, write: write}
	if err := c.survive(c.readOld(ctx)); err != nil {
		return wire.WriteResult{}, err
	}
	if c.matched > write.RowBound {
		return wire.WriteResult{}, &wire.BoundError{Changed: c.matched}
	}
	if k.NotKept != "" || len(c.tables) == 0 {
		return tx.Exec(ctx, write.Statement, rows)
	}
	target := c.tables[0]
	returned := &collector{sql: target.sql, ours: len(target.Columns), next: rows, room: maxChangeSize}
	if k.Sample {
		returned.room = wire.MaxCell
	}
	if c.returns() && write.Hash != "" && target.sql.Dialect == syntax.SQLite {
		// RETURNING changes what SQLite compiles, and so the hash. The transaction holds the whole file meanwhile.
		if _, err := tx.Explain(ctx, write.Statement); err != nil {
			return wire.WriteResult{}, err
		}
		write.Hash = ""
	}
	if c.returns() {
		write.SQL, rows = c.withReturning(target), returned
	}
	written, err := tx.Exec(ctx, write.Statement, rows)
	if err != nil {
		return written, err
	}
	if returned.room < 0 {
		k.GiveUp(errTooLarge.Error())
	}
	for i := 0; i < len(c.tables) && err == nil && k.NotKept == ""; i++ {
		err, returned.rows = c.readNew(ctx, c.tables[i], returned.rows, written), nil
	}
	switch {
	case err != nil && tx.State() != wire.TxOpen:
		return written, err
	case err != nil:
		// The write stands, and a client could commit it: it must not be told of a failure.
		k.GiveUp("its rows could not be read back")
		return written, nil
	case !c.accountsFor(written):
		k.GiveUp(reasonUnexpected)
	}
	c.keep()
	return written, nil
}

const reasonUnexpected = "it changed other rows than could be foreseen"

// survive lets the write go on after a failure that only keeps it from being undone.
func (c *capture) survive(err error) error {
	switch state := wire.StateOf(err); {
	case errors.Is(err, errTooLarge):
		c.GiveUp(err.Error())
	case strings.HasPrefix(state, "42"), strings.HasPrefix(state, "0A"):
		c.GiveUp("the database account cannot read and lock its rows")
	default:
		return err
	}
	return nil
}

// returns reports whether the write is made to return its new rows.
func (c *capture) returns() bool {
	isRule := func(trigger catalog.Trigger) bool { return trigger.IsRule }
	sql, target := c.tables[0].sql, c.tables[0].relation
	if target.Kind != catalog.Table || target.FilteredBy != nil || slices.ContainsFunc(target.Triggers, isRule) {
		return false // RETURNING could make it fail
	}
	switch c.write.Verb {
	case "INSERT", "REPLACE":
		return sql.returns || c.write.Returns
	case "UPDATE":
		return sql.returns && !c.Sample
	case "MERGE":
		return c.write.Catalog.Version >= 170000
	}
	return false
}

func (c *capture) withReturning(t *reached) string {
	joint, qualifier := " RETURNING ", ""
	if c.write.Returns {
		joint = ", "
	}
	if t.sql.Dialect == syntax.Postgres {
		qualifier = t.sql.QuoteName(c.write.TargetName) + "."
	}
	return strings.TrimRight(c.write.SQL, "; \t\r\n\f") + joint + t.items(qualifier)
}

func (c *capture) table(relation *catalog.Relation) *reached {
	at := slices.IndexFunc(c.tables, func(t *reached) bool { return t.relation == relation })
	if at >= 0 {
		return c.tables[at]
	}
	t := &reached{Table: newTable(c.write.Catalog, relation), settled: true, seen: map[Row]bool{}}
	c.tables = append(c.tables, t)
	return t
}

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
			c.GiveUp("a JSON value or a timestamp in " + change.Table.String() + " could not be put back exactly")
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

// keep adds the write's edits to the transaction's.
func (c *capture) keep() {
	var step Step
	for _, t := range c.tables {
		if c.locks {
			t.Edits = slices.DeleteFunc(t.Edits, func(edit Edit) bool { return edit.Old == edit.New })
		}
		for _, edit := range t.Edits {
			c.count, c.size = c.count+1, c.size+len(edit.Old)+len(edit.New)
		}
		if len(t.Edits) > 0 {
			step = append(step, t.Table)
		}
	}
	c.GiveUp(TooMany(c.count, c.MaxRows))
	if c.size > maxChangeSize {
		c.GiveUp(errTooLarge.Error())
	}
	if c.NotKept == "" && step != nil && (!c.Sample || len(c.Steps) < shownRows*shownDiffs) {
		c.Steps = append(c.Steps, step)
	}
}
