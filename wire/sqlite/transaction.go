package sqlite

import (
	"context"
	"errors"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/wire"
)

// transaction is the state of a wire.Tx.
type transaction struct {
	*conn
	readOnly bool
}

// Begin takes the file's write lock at once, unless the transaction is read-only: a reader cannot wait for it later.
func (c *conn) Begin(ctx context.Context, options wire.TxOptions) (*wire.Tx, error) {
	tx := &transaction{conn: c, readOnly: options.ReadOnly || c.readOnly}
	c.writing = !tx.readOnly
	err := c.withTimeout(ctx, 0, func() error {
		if tx.readOnly {
			return c.exec("BEGIN")
		}
		return c.exec("BEGIN IMMEDIATE")
	})
	if err != nil {
		c.rollBack("ROLLBACK")
		c.writing = false
		return nil, err
	}
	c.tx = tx
	return wire.NewTx(tx), nil
}

func (c *conn) inTransaction() bool {
	return c.db != 0 && lib.Xsqlite3_get_autocommit(c.tls, c.db) == 0
}

func (t *transaction) State() wire.TxState {
	if t.inTransaction() {
		return wire.TxOpen
	}
	return wire.TxRolledBack
}

func (t *transaction) Control(ctx context.Context, sql string) error {
	defer t.forgetUncommitted()
	return t.withTimeout(ctx, 0, func() error { return t.exec(sql) })
}

func (t *transaction) End(ctx context.Context, commit bool) (err error) {
	t.tx = nil
	if commit {
		err = t.withTimeout(ctx, 0, func() error { return t.exec("COMMIT") })
	}
	t.rollBack("ROLLBACK")
	if t.db == 0 {
		return errors.Join(err, wire.ErrConnectionLost)
	}
	t.forgetUncommitted()
	t.schemaUncommitted, t.writing = false, false
	return err
}

// rollBack runs statements that undo open work, or else closes the file. It must run where no interrupt can come.
func (c *conn) rollBack(statements ...string) {
	for _, sql := range statements {
		if c.inTransaction() && c.exec(sql) != nil {
			_ = c.Close()
		}
	}
}

// forgetUncommitted drops what was learnt from changes that may have been undone.
// After a rollback, other DDL can reach the same schema version.
func (c *conn) forgetUncommitted() {
	c.sizes = sizes{}
	if c.schemaUncommitted {
		c.schema.version = unread
	}
}
