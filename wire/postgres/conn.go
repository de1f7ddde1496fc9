// Package postgres is the PostgreSQL back end.
//
// It logs in with pgconn (login.go), and then speaks the extended protocol itself: a call is a list of steps
// (step.go) that leave in one write, and whose replies are read through a framer that cuts long cells
// (exchange.go, framer.go). A statement goes through these phases, a read in a single round trip:
//
//  1. Begin a transaction, or a savepoint inside a wire.Tx, and apply our settings to it alone (call.go).
//  2. Bind the statement, which takes its locks without running it.
//  3. Check that the relations it relies on still have their fingerprints (verify.go).
//  4. Execute it, and roll a read back (read.go) or commit a write that kept to its bound (write.go).
//
// explain.go, plan.go and scan.go turn EXPLAIN's JSON into the neutral tree.
package postgres

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

const (
	oldestVersion  = 130000
	connectTimeout = 10 * time.Second
	// ownTimeout bounds our own queries, and a statement that states no timeout.
	ownTimeout = time.Minute
)

// The statuses of a transaction that we tell apart.
const (
	statusIdle    = 'I'
	statusAborted = 'E'
)

type conn struct {
	target wire.Target
	server wire.Server
	// socket is what was dialled, and stream the same under TLS.
	socket, stream net.Conn
	in             *framer
	out            []byte
	ownCells       []wire.Cell
	ownLimits      []int
	cancelRequest  []byte
	lost           bool
	// status is the transaction's, as the server last reported it.
	status byte
	// tx is set while a wire.Tx is open.
	tx *transaction

	version  int
	encoding string
	// direct says that no pooler stands in between, so that the session is ours alone.
	direct bool
	// prefix goes before the text of every statement.
	prefix string
	citus  bool
	// prepared names each text that the server has kept, and statements counts the names used.
	prepared   map[string]string
	statements int
	// settings is the query that opens every transaction.
	settings string
	verified verifiedState
	kept     keptPlan
	// templates holds those that the server has prepared, the oldest at nextTemplate.
	templates    [wire.MaxTemplates]keptTemplate
	nextTemplate int
}

// Connect logs in, and learns what the server can do.
func Connect(ctx context.Context, target wire.Target) (wire.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	c := &conn{target: target, status: statusIdle, prepared: map[string]string{}}
	pid, err := c.login(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.identify(ctx, pid); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

const identifySQL = `SELECT pg_catalog.current_setting('server_version_num'),
	pg_catalog.current_setting('server_version'), pg_catalog.current_setting('server_encoding'),
	pg_catalog.pg_backend_pid(), pg_catalog.current_setting('search_path'),
	pg_catalog.current_setting('default_transaction_isolation'),
	pg_catalog.current_setting('citus.version', true) IS NOT NULL`

// toPrimary keeps Pgpool-II from sending a statement to a standby. Settings, locks and checks
// hold only on the server that they reached, so all of a call must reach the same one.
const toPrimary = "/*NO LOAD BALANCE*/ "

func (c *conn) identify(ctx context.Context, loginPID uint32) error {
	var pid string
	findBalancer := step{sql: toPrimary + "SELECT pg_catalog.pg_backend_pid()", width: 1, each: func(r row) error {
		if r.text(0) != pid {
			c.prefix = toPrimary
		}
		return nil
	}}
	// A standby refuses any query at the default isolation level, where that is serializable.
	err := c.exchange(ctx, beginRead, step{sql: identifySQL, width: 7, each: func(r row) error {
		c.version, c.encoding, c.citus = int(r.number(0)), r.text(2), r.flag(6)
		c.server.Engine, c.server.Version = catalog.Postgres, r.text(1)
		c.server.TransactionalDDL = true
		c.server.Settings["search_path"], c.server.Settings["default_transaction_isolation"] = r.text(4), r.text(5)
		pid = r.text(3)
		return nil
	}}, findBalancer, rollback)
	if err != nil {
		return err
	}
	if c.version < oldestVersion {
		return fmt.Errorf("PostgreSQL %.20q is too old: version 13 or later is needed", c.server.Version)
	}
	// Not every version and operating system can notice a vanished client.
	watches := c.version >= 140000 && c.transact(ctx, connectTimeout, func(ctx context.Context) error {
		return c.exchange(ctx, beginRead, step{sql: "SELECT " + watchClient}, rollback)
	}) == nil
	// A pooler that shares sessions makes up the process id that it gives at login.
	c.direct = pid == strconv.FormatUint(uint64(loginPID), 10) && c.prefix == ""
	c.settings = settingsSQL(c.encoding, watches)
	if c.lost {
		return wire.ErrConnectionLost
	}
	return nil
}

func (c *conn) Server() wire.Server { return c.server }

const readOnlySQL = `SELECT pg_catalog.pg_is_in_recovery() OR ` +
	`pg_catalog.current_setting('default_transaction_read_only')::bool`

func (c *conn) Ping(ctx context.Context) (readOnly bool, err error) {
	defer time.AfterFunc(wire.PingTimeout, func() { _ = c.socket.Close() }).Stop()
	ask := step{sql: readOnlySQL, reused: true, width: 1, each: func(r row) error {
		readOnly = r.flag(0)
		return nil
	}}
	err = c.endCall(ctx, c.exchange(ctx, beginRead, ask, rollback))
	return readOnly, err
}

func (c *conn) Close() error {
	if c.lost {
		return nil
	}
	// Tunnels have no deadlines, so a goodbye that blocks is ended by closing.
	defer time.AfterFunc(time.Second, func() { _ = c.socket.Close() }).Stop()
	_, _ = c.stream.Write([]byte{'X', 0, 0, 0, 4})
	c.lost = true
	return c.socket.Close()
}

// lose gives the connection up.
func (c *conn) lose(cause error) error {
	c.lost = true
	_ = c.socket.Close()
	return fmt.Errorf("%w: %w", wire.ErrConnectionLost, cause)
}

const databasesSQL = `SELECT datname FROM pg_database
	WHERE datallowconn AND NOT datistemplate AND has_database_privilege(oid, 'CONNECT') ORDER BY 1`

func (c *conn) Databases(ctx context.Context) (names []string, err error) {
	err = c.inspect(ctx, step{sql: databasesSQL, width: 1, each: func(r row) error {
		names = append(names, r.text(0))
		return nil
	}})
	return names, err
}
