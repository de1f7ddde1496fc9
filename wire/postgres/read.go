package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/locksql/locksql/wire"
)

func (c *conn) Read(ctx context.Context, statement wire.Statement, rows wire.RowSink) error {
	err := c.read(ctx, statement, step{phase: executeOnly, result: &result{sink: rows, relations: statement.Relations}})
	if errors.Is(err, wire.ErrEnough) && !c.lost {
		return nil
	}
	return err
}

func (c *conn) read(ctx context.Context, statement wire.Statement, run step) error {
	if statement.Hash != "" || c.keepsSnapshot() {
		return c.transact(ctx, timeoutOf(statement), func(ctx context.Context) error {
			if err := c.lockAndVerify(ctx, statement, beginRead); err != nil {
				return err
			}
			return c.exchange(ctx, run, rollback)
		})
	}
	// If the short check fails, the statement runs twice. So it is tried only when the snapshot was seen just now.
	recent := time.Since(c.verified.seenAt) < recentTime
	return c.runVerified(ctx, statement, recent, []step{
		{sql: statement.SQL, phase: bindOnly, kept: c.kept.serves(statement)},
	}, []step{run})
}

func (c *conn) Describe(
	ctx context.Context, statement wire.Statement, declared []uint32, columns wire.RowSink,
) ([]uint32, error) {
	describe := step{sql: statement.SQL, phase: describeOnly, parameters: &declared, result: &result{
		sink: columns, relations: statement.Relations,
	}}
	err := c.runVerified(ctx, statement, false, []step{describe}, nil)
	return declared, err
}
