package mysql

import (
	"context"
	"errors"
	"time"

	"github.com/locksql/locksql/wire"
)

// Read takes one round trip, once the connection has seen the statement's relations and timeout.
func (c *conn) Read(ctx context.Context, statement wire.Statement, rows wire.RowSink) error {
	relations := relationsToVerify(statement)
	if statement.Hash != "" && statement.Hash != hashOf(fingerprintsOf(relations), nil) {
		return wire.ErrStale
	}
	query := &request{sql: statement.SQL, sink: rows}
	if statement.Brief > 0 {
		query.sql = c.flavour.limitSelect(statement.SQL, statement.Brief)
	}
	started := time.Now()
	err := c.call(ctx, statement.Timeout, func() error {
		body := c.withSettings(statement.Settings, c.undoable(failingIfCut(statement, query))...)
		return c.runVerified(relations, body, c.lastRequests()...)
	})
	switch {
	case statement.Brief > 0 && (err == nil || errors.Is(err, wire.ErrEnough)) && time.Since(started) >= statement.Brief:
		return wire.ErrTimeout
	case errors.Is(err, wire.ErrEnough) && !c.broken:
		return nil
	case query.answered && query.err == nil && !query.hasRows && !c.broken:
		// Whatever it was, it may have changed the session.
		c.reset()
		return c.endCall(&wire.ServerError{State: wire.StateReadOnly, Message: "the statement is not a query"})
	case err == nil && statement.Timeout > 0 && time.Since(started) >= statement.Timeout:
		// Some functions answer a timeout with a made-up value in place of an error.
		return wire.ErrTimeout
	}
	return err
}
