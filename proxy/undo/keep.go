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
