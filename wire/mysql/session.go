package mysql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/wire/mysql/packet"
)

// keptModes are the SQL modes that leave the meaning of a statement's text
// alone. Any other is switched off, known or not.
var keptModes = []string{
	"ALLOW_INVALID_DATES", "ERROR_FOR_DIVISION_BY_ZERO", "NO_AUTO_CREATE_USER", "NO_AUTO_VALUE_ON_ZERO",
	"NO_DIR_IN_CREATE", "NO_ENGINE_SUBSTITUTION", "NO_UNSIGNED_SUBTRACTION", "NO_ZERO_DATE", "NO_ZERO_IN_DATE",
	"ONLY_FULL_GROUP_BY", "PAD_CHAR_TO_FULL_LENGTH", "REAL_AS_FLOAT", "SIMULTANEOUS_ASSIGNMENT",
	"STRICT_ALL_TABLES", "STRICT_TRANS_TABLES", "TIME_ROUND_FRACTIONAL", "TIME_TRUNCATE_FRACTIONAL", "TRADITIONAL",
}

const (
	// identitySQL tells apart the servers behind one address.
	identitySQL = "CONCAT_WS(' ', @@hostname, @@port, @@server_id)"
	// unknownTimeout makes the next statement set its timeout again.
	unknownTimeout = -1
	// lockWait bounds the wait for a lock where no tighter limit does, as readLockWaits says in seconds.
	lockWait      = time.Minute
	readLockWaits = "lock_wait_timeout = 60, innodb_lock_wait_timeout = 60"
)

// session is what is known of the server's side of a connection.
type session struct {
	flavour     *flavour
	version     int
	versionText string
	identity    string
	foldsNames  bool
	sqlMode     string
	timeout     time.Duration
	// readOnlyAtLogin says that something other than the global setting, such as init_connect, made
	// the session read-only.
	readOnlyAtLogin bool
	// reported is wire.Server's Settings.
	reported map[string]string
}

// start identifies the server and pins the session.
func (c *conn) start() error {
	var modes []string
	// The LIMIT overrides any sql_select_limit, and SET NAMES any init_connect.
	identify := &request{
		sql:   "SELECT @@version, @@sql_mode, @@lower_case_table_names, " + identitySQL + " LIMIT 1",
		width: 4,
		each: func(r row) {
			c.versionText, modes = r.text(0), strings.Split(r.text(1), ",")
			c.foldsNames, c.identity = r.text(2) != "0", r.text(3)
		},
	}
	err := c.run(&request{sql: "SET NAMES utf8mb4"}, identify)
	if hasCode(identify.err, codePasswordExpired) {
		// MariaDB lets such an account in, and refuses its queries.
		return loginError(identify.err)
	}
	if err != nil {
		return err
	}
	c.flavour = mysqlFlavour
	if strings.Contains(c.versionText, "MariaDB") {
		c.flavour = mariadbFlavour
	}
	var major, minor, patch int
	_, _ = fmt.Sscanf(c.versionText, "%d.%d.%d", &major, &minor, &patch)
	c.version = major*10000 + minor*100 + patch
	if c.version < c.flavour.oldest {
		return errTooOld
	}
	c.versionText = fmt.Sprintf("%d.%d.%d", major, minor, patch)
	modes = slices.DeleteFunc(modes, func(mode string) bool { return !slices.Contains(keptModes, mode) })
	c.sqlMode = strings.Join(modes, ",")
	// This comes first, since applySettings lowers the isolation level for single statements.
	return c.applySettings(c.readReported())
}

// readReported asks for the settings that a client starts with.
func (c *conn) readReported() *request {
	names := append([]string{c.flavour.isolation}, clientVariables...)
	c.reported = map[string]string{}
	sql := fmt.Sprintf("SELECT @@%s, @@session.%s > @@global.%[2]s LIMIT 1", strings.Join(names, ", @@"),
		c.flavour.readOnly)
	return &request{sql: sql, width: len(names) + 1, each: func(r row) {
		for i, name := range names {
			c.reported[name] = r.text(i)
		}
		c.reported["sql_mode"] = c.sqlMode
		c.readOnlyAtLogin = r.text(len(names)) == "1"
	}}
}

// applySettings sets the session and reads it back. With autocommit off, every statement
// opens a read-only transaction that holds its metadata locks until we end it.
func (c *conn) applySettings(first ...*request) error {
	assignments := "sql_mode = '" + c.sqlMode + "', autocommit = 0, completion_type = 'NO_CHAIN', " +
		"sql_select_limit = 18446744073709551615, sql_auto_is_null = 0, sql_quote_show_create = 1, " + readLockWaits
	for _, setting := range settings {
		if setting.engine == c.flavour.engine && c.version >= setting.since {
			assignments += ", " + setting.assignment
		}
	}
	var pinned bool
	readBack := &request{
		sql: "SELECT CONCAT_WS(' ', @@sql_mode, @@character_set_client, @@character_set_connection, " +
			"@@character_set_results, @@autocommit + 0, @@" + c.flavour.readOnly + " + 0)",
		each: func(r row) { pinned = r.text(0) == c.sqlMode+" utf8mb4 utf8mb4 utf8mb4 0 1" },
	}
	c.timeout = unknownTimeout
	err := c.run(append(first, &request{sql: "SET NAMES utf8mb4"}, &request{sql: "SET SESSION " + assignments},
		&request{sql: rollback}, &request{sql: "SET SESSION TRANSACTION READ ONLY"}, readBack,
		&request{sql: rollback, endsCall: true})...)
	if err == nil && !pinned {
		err = errors.New("the server did not keep the session's sql_mode, character set or read-only mode: " +
			"connect to it directly, not through a proxy that rewrites them")
	}
	return err
}

// reset drops whatever a statement may have left in the session, such as a
// temporary table that hides a real one.
func (c *conn) reset() {
	c.rolledBack, c.inWriteMode = true, false
	err := c.closeAfter(cancelTimeout, func() error {
		if err := c.run(&request{command: packet.ComResetConnection}); err != nil {
			return err
		}
		if c.target.Database != "" {
			if err := c.run(&request{command: packet.ComInitDB, sql: c.target.Database}); err != nil {
				return err
			}
		}
		return c.applySettings()
	})
	if err != nil {
		c.abandon()
	}
}

// limitTime makes the server enforce timeout from now on; zero lifts it.
func (c *conn) limitTime(timeout time.Duration) error {
	if timeout == c.timeout {
		return nil
	}
	err := c.run(&request{sql: "SET SESSION " + c.flavour.limitTime(timeout)})
	if err == nil {
		c.timeout = timeout
	}
	return err
}
