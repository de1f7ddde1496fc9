package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

// transaction is the state of a wire.Tx.
type transaction struct {
	*conn
	// spare is set when information_schema shows the transaction's snapshot, and so no later migration.
	spare func(context.Context, func(wire.Conn) error) error
	// savepoint is the request that made the current call's savepoint, and undo holds those that go back to it.
	savepoint *request
	undo      []*request
}

func (c *conn) Begin(ctx context.Context, options wire.TxOptions) (*wire.Tx, error) {
	level, err := options.Level()
	if err != nil {
		return nil, err
	}
	// The session's own level may be lower than the server's default.
	if level == wire.ServerDefault && c.reported[c.flavour.isolation] == "SERIALIZABLE" {
		level = wire.Serializable
	}
	options.Isolation = level
	tx := &transaction{conn: c}
	if c.flavour.snapshotsMetadata && level != wire.ReadCommitted {
		tx.spare = options.Spare
	}
	// Keeping the present timeout saves a round trip.
	err = c.withTimeout(ctx, max(c.timeout, 0), func() error { return c.run(c.beginRequests(options)...) })
	if err != nil {
		return nil, c.endCall(err)
	}
	c.tx, c.rolledBack = tx, false
	return wire.NewTx(tx), nil
}

// beginRequests start a transaction that may write. The requests that end it put the session back.
func (c *conn) beginRequests(options wire.TxOptions) []*request {
	c.inWriteMode = true
	requests := []*request{{sql: rollback}, {sql: c.writeModeSQL(cmp.Or(options.IdleTimeout, wire.DefaultIdleTimeout))}}
	if options.Isolation != wire.ServerDefault {
		requests = append(requests, &request{sql: "SET TRANSACTION ISOLATION LEVEL " + string(options.Isolation)})
	}
	var modes []string
	if options.ReadOnly || c.target.ReadOnly {
		modes = append(modes, " READ ONLY")
	}
	if options.SnapshotNow {
		modes = append(modes, " WITH CONSISTENT SNAPSHOT")
	}
	return append(requests, &request{sql: "START TRANSACTION" + strings.Join(modes, ",")})
}

// writeModeSQL lets the session write if the server does. It bounds the wait for a lock, and has
// the server hang up on a console that stalls while it holds some. These are counted in whole seconds.
func (c *conn) writeModeSQL(idle time.Duration) string {
	seconds := func(d time.Duration) time.Duration { return (d + time.Second - 1) / time.Second }
	return fmt.Sprintf("SET SESSION %s = %s, wait_timeout = %d, net_write_timeout = %[3]d, "+
		"lock_wait_timeout = CAST(LEAST(%d, @@global.lock_wait_timeout) AS UNSIGNED), "+
		"innodb_lock_wait_timeout = CAST(LEAST(%[4]d, @@global.innodb_lock_wait_timeout) AS UNSIGNED)",
		c.flavour.readOnly, c.readOnlySQL(), seconds(idle), seconds(cmp.Or(c.target.LockTimeout, lockWait)))
}

// readModeSQL undoes writeModeSQL.
func (c *conn) readModeSQL() string {
	return "SET SESSION " + c.flavour.readOnly + " = 1, wait_timeout = DEFAULT, net_write_timeout = DEFAULT, " +
		readLockWaits
}

// readOnlySQL is 1 while the server's administrator wants no writes: on a replica, even from an account that could.
func (c *conn) readOnlySQL() string {
	if c.readOnlyAtLogin {
		return "1"
	}
	return "(@@global." + c.flavour.readOnly + " OR CONCAT(@@global.read_only) NOT IN ('0', 'OFF'))"
}

func (t *transaction) State() wire.TxState {
	if t.broken || t.rolledBack {
		return wire.TxRolledBack
	}
	return wire.TxOpen
}

func (t *transaction) Control(ctx context.Context, sql string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return t.runToTheEnd(&request{sql: sql})
}

func (t *transaction) End(ctx context.Context, commit bool) error {
	t.tx = nil
	if commit && ctx.Err() == nil {
		return t.endCall(t.commit())
	}
	return t.endCall(errors.Join(ctx.Err(), t.runToTheEnd(t.lastRequests()...)))
}

// undoable puts a savepoint before a statement inside a Tx. A read needs one too, since
// the server cannot make one statement read-only: whatever a function wrote is undone.
func (c *conn) undoable(requests []*request) []*request {
	if c.tx == nil {
		return requests
	}
	// A write that succeeds leaves its savepoint behind, where a read must never find it.
	name := "locksql_read"
	if requests[0].toTheEnd {
		name = "locksql_write"
	}
	c.tx.savepoint = &request{sql: "SAVEPOINT " + name}
	c.tx.undo = []*request{{sql: "ROLLBACK TO " + name}, {sql: "RELEASE SAVEPOINT " + name}}
	return append([]*request{c.tx.savepoint}, requests...)
}

// undoCall goes back to the call's savepoint, unless that is done. If it cannot, the whole transaction is lost.
func (t *transaction) undoCall() {
	pending := slices.ContainsFunc(t.undo, func(r *request) bool { return !r.answered || r.err != nil })
	if pending && t.savepoint.answered && (t.savepoint.err != nil || t.runToTheEnd(t.undo...) != nil) {
		t.rolledBack = true
	}
	t.savepoint, t.undo = nil, nil
}

// Catalog needs nothing of the transaction, which can hold no DDL.
func (t *transaction) Catalog(ctx context.Context) (found *catalog.Catalog, err error) {
	err = t.outside(ctx, func(c *conn) error {
		found, err = c.Catalog(ctx)
		return err
	})
	return found, err
}

func (t *transaction) Definitions(ctx context.Context, statement wire.Statement) (found wire.Definitions, err error) {
	err = t.outside(ctx, func(c *conn) error {
		found, err = c.Definitions(ctx, statement)
		return err
	})
	return found, err
}

// outside lends a connection whose information_schema is up to date.
func (t *transaction) outside(ctx context.Context, work func(*conn) error) error {
	if t.spare == nil {
		return work(t.conn)
	}
	return t.spare(ctx, func(spare wire.Conn) error { return work(spare.(*conn)) })
}

// readMetadata runs queries on information_schema, in the middle of a call, where they see the latest definitions.
func (c *conn) readMetadata(queries func(*conn) error) error {
	if c.tx == nil || c.tx.spare == nil {
		return queries(c)
	}
	return c.tx.outside(c.callContext, func(other *conn) error {
		return other.call(c.callContext, c.timeout, func() error { return queries(other) })
	})
}
