package mysql

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

const (
	beginWrite = "START TRANSACTION READ WRITE"
	// endTimeout bounds a commit or the rollback of a write, which nothing may interrupt.
	endTimeout = time.Minute
)

var errReadOnly = &wire.ServerError{State: "25006", Message: "the connection is read-only"}

func (c *conn) Write(ctx context.Context, statement wire.Statement, rows wire.RowSink) (int64, error) {
	switch {
	case c.target.ReadOnly:
		return 0, errReadOnly
	case statement.Tier > syntax.TierWrite:
		return c.alter(ctx, statement, rows)
	case statement.Target != nil && statement.Target.NoRollback:
		return 0, wire.ErrNoRollback
	}
	var changed int64
	err := c.withTimeout(ctx, statement.Timeout, func() (err error) {
		changed, err = c.change(statement, rows)
		return err
	})
	if err != nil {
		return 0, c.endCall(c.undo(err))
	}
	if err := c.commit(); err != nil {
		return 0, c.endCall(err)
	}
	return changed, nil
}

// change runs a write up to its commit. The check before it spares a known
// mistake; the one after it, under the write's own locks, is the one that holds.
func (c *conn) change(statement wire.Statement, rows wire.RowSink) (int64, error) {
	if err := c.runChecked(statement, &request{sql: beginWrite}); err != nil {
		return 0, err
	}
	write := &request{sql: statement.SQL, sink: rows}
	if err := c.runChecked(statement, failingIfCut(statement, write)...); err != nil {
		return 0, err
	}
	// With RETURNING, the rows are the only count.
	changed := max(int64(write.ok.Affected), write.rows)
	if changed > statement.RowBound {
		return 0, &wire.BoundError{Changed: changed}
	}
	return changed, nil
}

// runChecked runs steps and then verifies the statement's relations and hash.
func (c *conn) runChecked(statement wire.Statement, steps ...*request) error {
	relations := relationsToVerify(statement)
	if err := c.runVerified(relations, steps); err != nil || statement.Hash == "" {
		return err
	}
	effects, err := c.effects(statement)
	if err == nil && hashOf(fingerprintsOf(relations), effects) != statement.Hash {
		return wire.ErrStale
	}
	return err
}

// undo rolls back a write that failed with cause.
func (c *conn) undo(cause error) error {
	end := &request{sql: rollback}
	if c.closeAfter(endTimeout, func() error { return c.run(end) }) == nil && end.ok.Warnings > 0 {
		// A trigger or a routine wrote to a table that kept the change.
		return wire.ErrNoRollback
	}
	return cause
}

func (c *conn) commit() error {
	if c.broken {
		return wire.ErrConnectionLost
	}
	end := &request{sql: commit}
	err := c.closeAfter(endTimeout, func() error { return c.run(end) })
	// A cluster refuses a commit as a deadlock; any other failure may have come after it took effect.
	if err == nil || hasCode(end.err, codeDeadlock) {
		return err
	}
	return c.outcomeUnknown(err)
}

// outcomeUnknown wraps no cause, which might invite a retry.
func (c *conn) outcomeUnknown(cause error) error {
	c.abandon()
	return fmt.Errorf("%w (%s)", wire.ErrOutcomeUnknown, cause.Error())
}

// alter runs DDL or an admin statement. These commit by themselves, so they are checked only before.
func (c *conn) alter(ctx context.Context, statement wire.Statement, rows wire.RowSink) (int64, error) {
	step := &request{sql: statement.SQL, sink: rows}
	var done bool
	err := c.withTimeout(ctx, statement.Timeout, func() error {
		if err := c.runChecked(statement, &request{sql: "SET SESSION TRANSACTION READ WRITE"}); err != nil {
			return err
		}
		if err := c.run(&request{sql: rollback}); err != nil {
			return err
		}
		err := c.run(step)
		if errors.Is(err, wire.ErrConnectionLost) {
			return c.outcomeUnknown(err)
		}
		done = err == nil
		return err
	})
	// A statement that ended before the cancellation reached it has happened.
	if done {
		if err = c.commit(); errors.Is(err, wire.ErrConnectionLost) {
			err = c.outcomeUnknown(err)
		}
	}
	c.reset()
	// MariaDB drops tables one by one, and drops a table before it makes its replacement.
	if step.err != nil && errors.Is(c.closeAfter(cancelTimeout, func() error { return c.runVerified(relationsToVerify(statement), nil) }), wire.ErrStale) {
		err = errors.Join(err, wire.ErrPartlyDone)
	}
	if err != nil {
		return 0, c.endCall(err)
	}
	return int64(step.ok.Affected), nil
}
