package sqlite

import (
	"cmp"
	"context"
	"errors"
	"time"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

func (c *conn) Read(ctx context.Context, statement wire.Statement, rows wire.RowSink) error {
	started := time.Now()
	return c.reading(ctx, cmp.Or(statement.Brief, statement.Timeout), func() (err error) {
		var query cursor
		end := cursor.finalize
		if statement.Brief > 0 {
			query, err = c.bindTemplate(&statement)
			end = cursor.reset
		} else {
			query, err = c.compileCurrent(&statement, syntax.TierRead)
		}
		if err != nil {
			return err
		}
		defer end(query)
		// The authorizer hears nothing of VACUUM.
		if lib.Xsqlite3_stmt_readonly(c.tls, query.stmt) == 0 {
			return failure(wire.StateReadOnly, "a read may not change the database")
		}
		if err := c.stream(query, rows); err != nil && !errors.Is(err, wire.ErrEnough) {
			return err
		}
		// An interrupt can come late, and some steps take none.
		if statement.Brief > 0 && time.Since(started) > statement.Brief {
			return wire.ErrTimeout
		}
		return nil
	})
}

func (c *conn) Exec(ctx context.Context, statement wire.Statement, rows wire.RowSink) (wire.WriteResult, error) {
	attempt := func(rows wire.RowSink) (wire.WriteResult, error) { return c.writeOnce(ctx, statement, rows) }
	// A transaction would keep its other locks through the pauses.
	if c.tx != nil {
		return attempt(rows)
	}
	return wire.RetryOnLock(ctx, c.lockTimeout, rows, attempt)
}

func (c *conn) writeOnce(ctx context.Context, statement wire.Statement, rows wire.RowSink) (wire.WriteResult, error) {
	// VACUUM is atomic by itself, and refuses to run in a transaction.
	standalone := statement.Tier == syntax.TierAdmin && statement.Verb == "VACUUM"
	begin, keep, undo := "BEGIN IMMEDIATE", "COMMIT", []string{"ROLLBACK"}
	switch {
	case c.readOnly || c.tx != nil && c.tx.readOnly:
		return wire.WriteResult{}, wire.ErrReadOnly
	case c.tx != nil && standalone:
		return wire.WriteResult{}, wire.ErrNotInTx
	case c.tx != nil:
		begin, keep = "SAVEPOINT locksql_call", "RELEASE locksql_call"
		undo = []string{"ROLLBACK TO locksql_call", keep}
	}
	var affected int64
	var begun bool
	c.writing = true
	err := c.withTimeout(ctx, statement.Timeout, func() (err error) {
		if !standalone {
			if err := c.exec(begin); err != nil {
				return err
			}
			begun = true
		}
		if affected, err = c.change(&statement, rows); err != nil || standalone {
			return err
		}
		if err := c.call.Err(); err != nil {
			return err
		}
		return c.exec(keep)
	})
	c.sizes, c.writing = sizes{}, c.tx != nil
	if statement.Tier > syntax.TierWrite {
		// Even DDL that failed makes SQLite forget its virtual tables.
		c.schema.version, c.schemaUncommitted = unread, c.tx != nil
	}
	if err == nil {
		return wire.RowsAffected(affected), nil
	}
	if begun || c.tx == nil {
		c.rollBack(undo...)
	}
	return wire.WriteResult{}, err
}

func (c *conn) change(statement *wire.Statement, rows wire.RowSink) (int64, error) {
	err := c.pinSchema()
	c.version.reset()
	var stale error
	if err == nil && statement.Empty != nil {
		look := "SELECT 1 FROM main." + syntax.SQLite.QuoteName(statement.Empty.Table) + " LIMIT 1"
		err = c.each(look, func(cursor) { stale = wire.ErrStale })
	}
	if err := cmp.Or(err, stale); err != nil {
		return 0, err
	}
	write, err := c.compileCurrent(statement, statement.Tier)
	if err != nil {
		return 0, err
	}
	defer write.finalize()
	before := lib.Xsqlite3_total_changes64(c.tls, c.db)
	err = c.stream(write, rows)
	if errors.Is(err, wire.ErrEnough) {
		// Rows are counted, and constraints checked, only at the statement's end.
		for more := true; more; {
			more, err = write.step()
		}
	}
	if err != nil || statement.Tier != syntax.TierWrite {
		return 0, err
	}
	changed := lib.Xsqlite3_changes64(c.tls, c.db)
	if statement.Target != nil && statement.Target.Kind == catalog.View {
		// A view has no rows of its own, so those of its triggers count.
		changed = lib.Xsqlite3_total_changes64(c.tls, c.db) - before
	}
	if changed > statement.RowBound {
		return 0, &wire.BoundError{Changed: changed}
	}
	return changed, nil
}
