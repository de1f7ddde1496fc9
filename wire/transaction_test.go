package wire_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestATransactionSpansCalls(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		c, other := connect(t, db.Target(servers.Writer)), connect(t, db.Target(servers.Reader))
		for _, commit := range []bool{false, true} {
			tx, inside := c.begin(wire.TxOptions{})
			same(t, "result", inside.exec("UPDATE accounts SET name = 'Al' WHERE id = 1").Affected, 1)
			same(t, "inside", inside.names(), "Al Bo")
			for _, sql := range []string{"SELECT label FROM labels", "DELETE FROM accounts"} {
				_, err := tx.Explain(t.Context(), inside.statement(sql))
				testkit.NoError(t, err)
			}
			_, err := tx.Describe(t.Context(), inside.statement("SELECT label FROM labels"), nil, &sink{})
			testkit.NoError(t, err)
			inside.reload()

			mark, err := tx.Savepoint(t.Context())
			testkit.NoError(t, err)
			for range 2 {
				inside.exec("DELETE FROM accounts")
				same(t, "after the savepoint", inside.names(), "")
				testkit.NoError(t, tx.RollbackTo(t.Context(), mark))
			}
			inside.exec("INSERT INTO accounts VALUES (3, 'Cy', NULL)")
			testkit.NoError(t, tx.Release(t.Context(), mark))
			same(t, "inside", inside.names(), "Al Bo Cy")
			same(t, "outside", other.names(), "Ada Bo")

			if commit {
				testkit.NoError(t, tx.Commit(t.Context()))
				same(t, "committed", other.names(), "Al Bo Cy")
			} else {
				testkit.NoError(t, tx.Rollback(t.Context()))
				same(t, "rolled back", c.names(), "Ada Bo")
			}
			wantError(t, inside.try("DELETE FROM accounts"), wire.ErrTxEnded)
			wantError(t, tx.Rollback(t.Context()), wire.ErrTxEnded)
		}
		if err := c.Read(t.Context(), wire.Statement{SQL: "DELETE FROM accounts"}, &sink{}); err == nil {
			t.Error("a read could write after a transaction")
		}
	})
}

func TestAFailureDoesWhatTheEngineDoes(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		c := connect(t, db.Target(servers.Writer))
		overBound := c.statement("DELETE FROM accounts")
		overBound.RowBound = 1
		failures := map[string]func(*client) error{
			"constraint": func(c *client) error { return c.try("INSERT INTO accounts (id) VALUES (9), (1)") },
			"read":       func(c *client) error { return c.Read(t.Context(), c.statement("SELECT absent FROM accounts"), &sink{}) },
			"bound": func(c *client) error {
				_, err := c.Exec(t.Context(), overBound, nil)
				return err
			},
		}
		for name, fail := range failures {
			tx, inside := c.begin(wire.TxOptions{})
			inside.exec("UPDATE accounts SET name = 'Al' WHERE id = 1")
			mark, err := tx.Savepoint(t.Context())
			testkit.NoError(t, err)
			if fail(inside) == nil {
				t.Fatalf("%s did not fail", name)
			}
			if db.Engine == catalog.Postgres {
				same(t, name, tx.State(), wire.TxFailed)
				wantError(t, inside.try("DELETE FROM accounts"), wire.ErrTxAborted)
				testkit.NoError(t, tx.RollbackTo(t.Context(), mark))
			}
			same(t, name, tx.State(), wire.TxOpen)
			same(t, name, inside.names(), "Al Bo")
			if db.Engine == catalog.Postgres {
				_ = fail(inside)
				wantError(t, tx.Commit(t.Context()), wire.ErrTxAborted)
			} else {
				testkit.NoError(t, tx.Rollback(t.Context()))
			}
			same(t, name, c.names(), "Ada Bo")
		}
	})
}

func TestNoReadWritesInATransaction(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		c := connect(t, db.Target(servers.Admin))
		tx, inside := c.begin(wire.TxOptions{ReadOnly: true})
		same(t, "a write in a read-only transaction", wire.StateOf(inside.try("DELETE FROM accounts")), wire.StateReadOnly)
		testkit.NoError(t, tx.Rollback(t.Context()))

		hiddenWrite := "DELETE FROM accounts RETURNING id"
		if db.Engine == catalog.MySQL || db.Engine == catalog.MariaDB {
			db.Exec(t, "CREATE FUNCTION wipe() RETURNS int DETERMINISTIC MODIFIES SQL DATA BEGIN DELETE FROM accounts; RETURN 1; END")
			hiddenWrite = "SELECT wipe()"
		}
		tx, _ = c.begin(wire.TxOptions{})
		_ = tx.Read(t.Context(), wire.Statement{SQL: hiddenWrite}, &sink{})
		_ = tx.Commit(t.Context())
		same(t, "names", c.names(), "Ada Bo")
	})
}

func TestATransactionSeesItsOwnDDL(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		c := connect(t, db.Target(servers.Admin))
		for _, level := range []wire.Isolation{wire.ServerDefault, wire.Serializable} {
			tx, inside := c.begin(wire.TxOptions{Isolation: level})
			inside.exec("UPDATE accounts SET name = 'Al' WHERE id = 1")
			if !c.conn.Server().TransactionalDDL {
				wantError(t, inside.try("CREATE TABLE made (a integer)"), wire.ErrNotInTx)
				testkit.NoError(t, tx.Rollback(t.Context()))
				same(t, "names", c.names(), "Ada Bo")
				continue
			}
			// The second renaming must show although the same transaction made the first.
			for _, rename := range []string{"email TO x", "x TO y"} {
				inside.exec("ALTER TABLE accounts RENAME COLUMN " + rename)
				wantError(t, tx.Read(t.Context(), inside.statement("SELECT * FROM accounts"), &sink{}), wire.ErrStale)
				inside.reload()
			}
			inside.exec("CREATE TABLE made (a integer)")
			inside.reload()
			inside.exec("INSERT INTO made VALUES (7)")
			same(t, "made", inside.read("SELECT a FROM made"), "7")
			testkit.NoError(t, tx.Rollback(t.Context()))

			wantError(t, c.Read(t.Context(), inside.statement("SELECT * FROM accounts"), &sink{}), wire.ErrStale)
			same(t, "names", c.names(), "Ada Bo")
		}
	})
}

func TestIsolationIsTheOneAskedFor(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		c := connect(t, db.Target(servers.Writer))
		for level, want := range map[wire.Isolation]string{wire.ReadCommitted: "Al Bo", wire.RepeatableRead: "Ada Bo"} {
			tx, inside := c.begin(wire.TxOptions{Isolation: level})
			same(t, "first", inside.names(), "Ada Bo")
			db.Exec(t, "UPDATE accounts SET name = 'Al' WHERE id = 1")
			same(t, string(level), inside.names(), want)
			testkit.NoError(t, tx.Commit(t.Context()))
			db.Exec(t, "UPDATE accounts SET name = 'Ada' WHERE id = 1")
		}
		if _, err := c.conn.Begin(t.Context(), wire.TxOptions{Isolation: wire.Serializable}); err == nil {
			t.Error("a snapshot was kept with no way to see migrations")
		}
	}, servers.Networked...)
}

// A snapshot hides a migration from the system catalogs, while statements follow it.
func TestASnapshotHidesNoMigration(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		db.Exec(t, "CREATE TABLE other (a integer)")
		c := connect(t, db.Target(servers.Admin))
		for _, level := range []wire.Isolation{wire.ReadCommitted, wire.RepeatableRead} {
			for _, ownDDL := range []bool{false, c.conn.Server().TransactionalDDL} {
				db.Exec(t, "CREATE OR REPLACE VIEW labels AS SELECT id, name AS label FROM accounts")
				c.reload()
				tx, inside := c.begin(wire.TxOptions{Isolation: level})
				statement := inside.statement("SELECT label FROM labels")
				inside.read("SELECT a FROM other")
				if ownDDL {
					inside.exec("CREATE TABLE made (a integer)")
				}
				db.Exec(t, "CREATE OR REPLACE VIEW labels AS SELECT id, email AS label FROM accounts")
				var got sink
				_, planErr := tx.Explain(t.Context(), statement)
				for _, err := range []error{planErr, tx.Read(t.Context(), statement, &got)} {
					if got.started || !errors.Is(err, wire.ErrStale) && wire.StateOf(err) != "40001" {
						t.Errorf("%s, own DDL %t: got %v and %q", level, ownDDL, err, got.values)
					}
				}
				testkit.NoError(t, tx.Rollback(t.Context()))
			}
		}
	}, servers.Networked...)
}

func TestAStaleStatementLeavesEarlierWrites(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		db.Exec(t, "CREATE TABLE other (a integer)")
		c := connect(t, db.Target(servers.Admin))
		c.read("SELECT a FROM other")
		db.Exec(t, "ALTER TABLE other ADD b integer")
		tx, inside := c.begin(wire.TxOptions{})
		inside.exec("UPDATE accounts SET name = 'Al' WHERE id = 1")
		wantError(t, tx.Read(t.Context(), inside.statement("SELECT a FROM other"), &sink{}), wire.ErrStale)
		wantError(t, inside.try("DELETE FROM other"), wire.ErrStale)
		testkit.NoError(t, tx.Commit(t.Context()))
		same(t, "names", c.names(), "Al Bo")
	})
}

func TestDeferredConstraintsWaitForTheCommit(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		db.Exec(t, "CREATE TABLE orders (owner integer REFERENCES accounts DEFERRABLE INITIALLY DEFERRED)")
		c := connect(t, db.Target(servers.Admin))
		tx, inside := c.begin(wire.TxOptions{})
		inside.exec("INSERT INTO orders VALUES (3)")
		same(t, "an orphan at the commit", wire.StateOf(tx.Commit(t.Context())), "23503")
		tx, inside = c.begin(wire.TxOptions{})
		inside.exec("INSERT INTO orders VALUES (3)")
		inside.exec("INSERT INTO accounts (id) VALUES (3)")
		testkit.NoError(t, tx.Commit(t.Context()))
		same(t, "orders", c.read("SELECT count(*) FROM orders"), "1")
	}, catalog.Postgres, catalog.SQLite)
}

func TestADeadlockEndsAMySQLTransaction(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		const update = "UPDATE accounts SET name = 'x' WHERE id = %d"
		var txs [2]*wire.Tx
		var clients [2]*client
		for i := range 2 {
			txs[i], clients[i] = connect(t, db.Target(servers.Writer)).begin(wire.TxOptions{})
			clients[i].exec(fmt.Sprintf(update, i+1))
		}
		first := make(chan error)
		go func() { first <- clients[0].try(fmt.Sprintf(update, 2)) }()
		second := clients[1].try(fmt.Sprintf(update, 1))
		for i, err := range []error{<-first, second} {
			if err == nil {
				testkit.NoError(t, txs[i].Rollback(t.Context()))
				continue
			}
			same(t, "state", txs[i].State(), wire.TxRolledBack)
			wantError(t, txs[i].Commit(t.Context()), wire.ErrTxAborted)
		}
	}, catalog.MySQL, catalog.MariaDB)
}

func TestACancelledCallKeepsTheConnection(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		c := connect(t, db.Target(servers.Writer))
		tx, inside := c.begin(wire.TxOptions{})
		inside.exec("UPDATE accounts SET name = 'Al' WHERE id = 1")
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		wantError(t, tx.Read(ctx, c.statement("SELECT count(*) FROM ("+endless()+") e"), &sink{}), context.DeadlineExceeded)
		if tx.State() == wire.TxOpen {
			same(t, "inside", inside.names(), "Al Bo")
		}
		testkit.NoError(t, tx.Rollback(ctx))
		same(t, "names", c.names(), "Ada Bo")
	})
}
