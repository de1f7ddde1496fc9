package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

func (c *conn) Exec(ctx context.Context, statement wire.Statement, rows wire.RowSink) (wire.WriteResult, error) {
	attempt := func(rows wire.RowSink) (wire.WriteResult, error) { return c.writeOnce(ctx, statement, rows) }
	// A transaction would keep its other locks through the pauses, and a procedure may have committed part of its work.
	if c.tx != nil || statement.Verb == "CALL" {
		return attempt(rows)
	}
	return wire.RetryOnLock(ctx, c.target.LockTimeout, rows, attempt)
}

func (c *conn) writeOnce(ctx context.Context, statement wire.Statement, rows wire.RowSink) (wire.WriteResult, error) {
	write := &request{sql: statement.SQL, sink: rows, toTheEnd: true}
	var err error
	switch {
	case c.target.ReadOnly:
		err = wire.ErrReadOnly
	case statement.Tier > syntax.TierWrite && c.tx != nil:
		err = wire.ErrNotInTx // the server would commit the transaction first
	case statement.Tier > syntax.TierWrite:
		err = c.endCall(c.alter(ctx, statement, write))
	case statement.Target != nil && statement.Target.NoRollback:
		err = wire.ErrNoRollback
	default:
		err = c.withTimeout(ctx, statement.Timeout, func() error { return c.change(statement, write) })
		err = c.keepOrUndo(err)
	}
	if err != nil {
		return wire.WriteResult{}, err
	}
	return writeResult(statement, write), nil
}

func writeResult(statement wire.Statement, write *request) wire.WriteResult {
	result := wire.RowsAffected(int64(write.ok.Affected))
	if statement.Tier == syntax.TierWrite {
		// With RETURNING, the rows are the only count.
		result = wire.RowsAffected(max(result.Affected, write.rows))
	}
	result.InsertID, result.GeneratedID, result.Warnings = write.ok.InsertID, write.generatedID, int(write.ok.Warnings)
	// The server's summary starts with the rows matched and changed, or for an INSERT with the rows given.
	counts := write.ok.Counts()
	if len(counts) >= 2 {
		result.Matched = counts[0]
		if statement.Verb == "UPDATE" {
			result.Changed = counts[1]
		}
	}
	return result
}

// change runs a write up to its commit. It is checked again afterwards, under its own
// locks, because an account that may only write to a table cannot lock it beforehand.
func (c *conn) change(statement wire.Statement, write *request) error {
	if err := c.beginAndVerify(statement); err != nil {
		return err
	}
	c.hasWritten = true
	relations := relationsToVerify(statement)
	checks, err := c.prepareChecks(relations)
	if err != nil {
		return err
	}
	body := c.withSettings(statement.Settings, c.undoable(failingIfCut(statement, write))...)
	if statement.Verb == "INSERT" || statement.Verb == "REPLACE" {
		body = slices.Concat([]*request{{sql: "DO LAST_INSERT_ID(0)"}}, body, []*request{{
			sql: "SELECT LAST_INSERT_ID()", each: func(r row) { write.generatedID, _ = strconv.ParseUint(r.text(0), 10, 64) },
		}})
	}
	if err := c.exchange(checks.appendRequests(body)...); err != nil {
		return err
	}
	if err := c.compare(checks); err != nil {
		return err
	}
	if err := firstFailure(body); err != nil {
		return err
	}
	affected := writeResult(statement, write).Affected
	if affected > statement.RowBound {
		return &wire.BoundError{Changed: affected}
	}
	return c.checkHash(statement)
}

// beginAndVerify starts a transaction for a write, unless a Tx is open, and checks what the write relies on.
func (c *conn) beginAndVerify(statement wire.Statement) error {
	if err := c.runPipeline(pipeline{first: c.beginWrite(), verify: relationsToVerify(statement)}); err != nil {
		return err
	}
	return c.checkHash(statement)
}

func (c *conn) beginWrite() []*request {
	if c.tx != nil {
		return nil
	}
	return c.beginRequests(wire.TxOptions{})
}

// checkHash fails with ErrStale unless what a write sets off is still what its hash covers.
func (c *conn) checkHash(statement wire.Statement) error {
	if statement.Hash == "" {
		return nil
	}
	return c.readMetadata(func(c *conn) error {
		effects, err := c.effects(statement)
		if err == nil && hashOf(fingerprintsOf(reliedOn(statement)), effects) != statement.Hash {
			return wire.ErrStale
		}
		return err
	})
}

// keepOrUndo finishes a write whose outcome so far is failure.
func (c *conn) keepOrUndo(failure error) error {
	switch {
	case failure == nil && c.tx == nil:
		return c.endCall(c.commit())
	case failure == nil:
		c.tx.undo = nil
		return nil
	}
	undo := c.lastRequests()
	failure = c.endCallWith(undo, failure)
	if len(undo) > 0 && undo[0].ok.Warnings > 0 {
		// A trigger or a routine wrote to a table that kept the change.
		return wire.ErrNoRollback
	}
	return failure
}

func (c *conn) commit() error {
	if c.broken {
		return wire.ErrConnectionLost
	}
	end := &request{sql: commit}
	err := c.runToTheEnd(end, &request{sql: c.readModeSQL(), endsCall: true})
	switch {
	case end.answered && end.err == nil:
		return nil
	case hasCode(end.err, codeDeadlock): // how a cluster refuses a commit
		c.idle = false
		return err
	}
	// Any other failure may have come after the commit took effect.
	return c.outcomeUnknown(err)
}

// outcomeUnknown wraps no cause, which might invite a retry.
func (c *conn) outcomeUnknown(cause error) error {
	c.abandon()
	return fmt.Errorf("%w (%s)", wire.ErrOutcomeUnknown, cause.Error())
}

// alter runs DDL or an admin statement. These commit by themselves, so they are checked only before.
func (c *conn) alter(ctx context.Context, statement wire.Statement, step *request) error {
	var done bool
	err := c.withTimeout(ctx, statement.Timeout, func() error {
		if err := c.beginAndVerify(statement); err != nil {
			return err
		}
		if statement.Empty != nil && !c.lockEmpty(statement.Empty) {
			return wire.ErrStale
		}
		err := c.run(c.withSettings(statement.Settings, &request{sql: rollback}, step)...)
		if errors.Is(err, wire.ErrConnectionLost) {
			return c.outcomeUnknown(err)
		}
		done = step.err == nil
		return err
	})
	// A statement that ended before the cancellation reached it has happened.
	if done {
		err = c.commit()
		if errors.Is(err, wire.ErrConnectionLost) {
			err = c.outcomeUnknown(err)
		}
	}
	c.reset()
	if step.err == nil {
		return err
	}
	// MariaDB drops tables one by one, and drops a table before it makes its replacement.
	recheck := pipeline{first: c.beginWrite(), verify: relationsToVerify(statement)}
	if errors.Is(c.closeAfter(endTimeout, func() error { return c.runPipeline(recheck) }), wire.ErrStale) {
		return errors.Join(err, wire.ErrPartlyDone)
	}
	return err
}

// lockEmpty locks a table until the session is reset, and reports whether it has no rows, nor a history of any.
func (c *conn) lockEmpty(table *catalog.Relation) (empty bool) {
	name := syntax.MySQL.QuoteName(table.Schema) + "." + syntax.MySQL.QuoteName(table.Table)
	look := &request{
		sql: "SELECT 1 FROM information_schema.tables WHERE table_schema = " + quoteText(table.Schema) +
			" AND table_name = " + quoteText(table.Table) + " AND table_type = 'BASE TABLE' AND engine = 'InnoDB'" +
			" AND NOT EXISTS (SELECT 1 FROM " + name + ")",
		each: func(row) { empty = true },
	}
	return c.run(&request{sql: "LOCK TABLES " + name + " WRITE"}, look) == nil && empty
}
