package sqlite

import (
	"context"
	"errors"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

func (c *conn) Read(ctx context.Context, statement wire.Statement, rows wire.RowSink) error {
	return c.reading(ctx, statement.Timeout, func() error {
		query, err := c.compileCurrent(&statement, syntax.TierRead)
		if err != nil {
			return err
		}
		defer query.finalize()
		// The authorizer hears nothing of VACUUM.
		if lib.Xsqlite3_stmt_readonly(c.tls, query.stmt) == 0 {
			return failure(readOnlyState, "a read may not change the database")
		}
		if err = c.stream(query, rows); errors.Is(err, wire.ErrEnough) {
			return nil
		}
		return err
	})
}

func (c *conn) Write(ctx context.Context, statement wire.Statement, rows wire.RowSink) (changed int64, err error) {
	if c.readOnly {
		return 0, failure(readOnlyState, "the connection is read-only")
	}
	defer c.endWrite(statement.Tier)
	err = c.withTimeout(ctx, statement.Timeout, func() error {
		// VACUUM is atomic by itself, and refuses to run in a transaction.
		standalone := statement.Tier == syntax.TierAdmin && statement.Verb == "VACUUM"
		if !standalone {
			if err := c.exec("BEGIN IMMEDIATE"); err != nil {
				return err
			}
		}
		if changed, err = c.change(&statement, rows); err != nil || standalone {
			return err
		}
		if err := c.call.Err(); err != nil {
			return err
		}
		return c.exec("COMMIT")
	})
	if err != nil {
		return 0, err
	}
	return changed, nil
}

func (c *conn) change(statement *wire.Statement, rows wire.RowSink) (int64, error) {
	err := c.pinSchema()
	if c.version.reset(); err != nil {
		return 0, err
	}
	write, err := c.compileCurrent(statement, statement.Tier)
	if err != nil {
		return 0, err
	}
	defer write.finalize()
	before := lib.Xsqlite3_total_changes64(c.tls, c.db)
	if err = c.stream(write, rows); errors.Is(err, wire.ErrEnough) {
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

// endWrite rolls back a write that did not commit. It runs once no interrupt can come.
func (c *conn) endWrite(tier syntax.Tier) {
	if c.db == 0 {
		return
	}
	if tier > syntax.TierWrite {
		// Even DDL that failed makes SQLite forget its virtual tables.
		c.schema.version = unread
	}
	if lib.Xsqlite3_get_autocommit(c.tls, c.db) == 0 && c.exec("ROLLBACK") != nil {
		_ = c.Close()
	}
}
