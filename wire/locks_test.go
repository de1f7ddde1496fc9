package wire_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

// application opens another program's transaction, which has changed the first account.
func application(t *testing.T, db *servers.Database) *sql.Tx {
	tx, err := db.DB.BeginTx(t.Context(), nil)
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback() })
	_, err = tx.Exec("UPDATE accounts SET email = 'x' WHERE id = 1")
	testkit.NoError(t, err)
	return tx
}

func impatient(t *testing.T, db *servers.Database) *client {
	target := db.Target(servers.Admin)
	target.LockTimeout = 20 * time.Millisecond // MySQL rounds it up to a second
	return connect(t, target)
}

func TestWritesGiveWayToALock(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		c := impatient(t, db)
		statements := []string{"ALTER TABLE accounts ADD extra integer"}
		if db.Engine == catalog.Postgres {
			statements = append(statements, "UPDATE accounts SET name = 'x' RETURNING id", "VACUUM FULL accounts")
		}
		held := application(t, db)
		for _, sql := range statements {
			_, err := c.Exec(t.Context(), c.statement(sql), &sink{})
			same(t, sql, wire.StateOf(err), wire.StateLocked)
		}
		if db.Engine != catalog.SQLite {
			tx, inside := c.begin(wire.TxOptions{})
			same(t, "in a transaction", wire.StateOf(inside.try("UPDATE accounts SET name = 'x'")), wire.StateLocked)
			testkit.NoError(t, tx.Rollback(t.Context()))
		}
		testkit.NoError(t, held.Rollback())
		same(t, "names", c.names(), "Ada Bo")
	})
}

func TestAWriteThatGaveWayTriesAgain(t *testing.T) {
	locked, attempts := &wire.ServerError{State: wire.StateLocked}, 0
	for _, test := range []struct {
		name     string
		attempt  func(wire.RowSink) error
		attempts int
	}{
		{"always locked", func(rows wire.RowSink) error { return errors.Join(rows.Columns(nil), locked) }, 4},
		{"freed", func(wire.RowSink) error { return map[int]error{1: locked}[attempts] }, 2},
		{"partly done", func(wire.RowSink) error { return errors.Join(locked, wire.ErrPartlyDone) }, 1},
		{"rows were sent", func(rows wire.RowSink) error { return errors.Join(rows.Row([]wire.Cell{{}}), locked) }, 1},
		{"timed out", func(wire.RowSink) error { return wire.ErrTimeout }, 1},
	} {
		attempts = 0
		_, _ = wire.RetryOnLock(t.Context(), time.Millisecond, &sink{}, func(rows wire.RowSink) (wire.WriteResult, error) {
			attempts++
			return wire.WriteResult{}, test.attempt(rows)
		})
		same(t, test.name, attempts, test.attempts)
	}
}

func TestAConcurrentIndexWaitsForOlderTransactions(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		c, held := impatient(t, db), application(t, db)
		time.AfterFunc(300*time.Millisecond, func() { _ = held.Rollback() })
		testkit.NoError(t, c.try("CREATE INDEX CONCURRENTLY by_name ON accounts (name)"))
	}, catalog.Postgres)
}

// One transaction falls silent between two calls, and another in the middle of a result.
func TestASuspendedConsoleLosesItsLocks(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		life, wake := context.WithCancel(t.Context())
		defer wake()
		target := db.Target(servers.Writer)
		idle, streaming := connect(t, target), connect(t, target)
		options := wire.TxOptions{IdleTimeout: 2 * time.Second}
		tx, inside := streaming.begin(options)
		inside.exec("UPDATE accounts SET name = 'x' WHERE id = 2")
		stopped := make(chan error, 1)
		wide := strings.Replace(endless(), "t0.d + t9.d", "repeat('x', 9999)", 1)
		go func() {
			stopped <- tx.Read(t.Context(), wire.Statement{SQL: wide}, &sink{onRow: func() error {
				<-life.Done()
				return wire.ErrEnough
			}})
		}()
		_, inside = idle.begin(options)
		inside.exec("UPDATE accounts SET name = 'x' WHERE id = 1")

		patience, cancel := context.WithTimeout(t.Context(), 25*time.Second)
		defer cancel()
		_, err := db.DB.ExecContext(patience, "UPDATE accounts SET email = NULL")
		wake()
		testkit.NoError(t, err)
		wantError(t, <-stopped, wire.ErrConnectionLost)
		same(t, "kept", db.Value(t, "SELECT count(*) FROM accounts WHERE name = 'x'"), "0")
	}, servers.Networked...)
}
