package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// deadlineSlack lets the server's own timeout come first.
const deadlineSlack = 500 * time.Millisecond

// Under READ COMMITTED a check sees every migration that committed before it, whatever the server's default.
// A write does not say READ WRITE, which would override a server that its administrator has made read-only.
var (
	beginRead  = step{sql: "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY", role: beginsRead, reused: true}
	beginWrite = step{sql: "BEGIN ISOLATION LEVEL READ COMMITTED", role: beginsWrite}
	rollback   = step{sql: "ROLLBACK", role: rollsBack, reused: true}
	// beginSnapshot gives all queries one snapshot, so that a catalog's fingerprints describe exactly what was read.
	beginSnapshot = step{sql: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", role: beginsRead}
	// noJIT keeps the server from spending seconds on compiling a catalog query.
	noJIT = step{sql: "SET LOCAL jit = off"}
)

// systemPath resolves no name to a user's object.
const systemPath = "pg_catalog, pg_temp"

const sessionPathSQL = "pg_catalog.current_schemas(false)"

const watchClient = `pg_catalog.set_config('client_connection_check_interval', '1s', true)`

// settingsSQL pins what the lexer and the row reader assume, for one transaction
// only, since a session's settings would reach a pooler's other clients. It
// answers with the session's own search path, as it was before.
func settingsSQL(serverEncoding string, watchesClient bool) string {
	encoding := "'UTF8'"
	if serverEncoding == "SQL_ASCII" {
		// Such a database holds any bytes, and would refuse to send those that are not UTF-8.
		encoding = "'SQL_ASCII'"
	}
	var calls []string
	for _, setting := range [][2]string{
		{"search_path", "$1"}, {"statement_timeout", "$2"}, {"client_encoding", encoding},
		{"standard_conforming_strings", "'on'"}, {"bytea_output", "'hex'"}, {"DateStyle", "'ISO'"},
		{"IntervalStyle", "'postgres'"}, {"extra_float_digits", "'1'"}, {"quote_all_identifiers", "'off'"},
	} {
		calls = append(calls, "pg_catalog.set_config('"+setting[0]+"', "+setting[1]+", true)")
	}
	if watchesClient {
		calls = append(calls, watchClient)
	}
	return "SELECT " + sessionPathSQL + ", pg_catalog.num_nulls(" + strings.Join(calls, ", ") + ")"
}

// settingsStep is the step that applies the settings. each, if set, receives the search path that it replaced.
func (c *conn) settingsStep(path string, timeout time.Duration, each func(row) error) step {
	return step{sql: c.settings, reused: true, args: []string{path, milliseconds(timeout)}, width: 2, each: each}
}

// settingsFor applies a statement's settings. Names resolve along the path that it was analysed with.
func (c *conn) settingsFor(statement wire.Statement, pathChanged *bool) step {
	if statement.Catalog == nil {
		return step{
			sql: strings.Replace(c.settings, "$1",
				"COALESCE(NULLIF($1, ''), pg_catalog.current_setting('search_path'))", 1),
			args: []string{"", milliseconds(timeoutOf(statement))},
		}.with(statement.Settings)
	}
	known := parseFingerprint(statement.Catalog)
	settings := c.settingsStep(known.pinnedPath, timeoutOf(statement), func(r row) error {
		*pathChanged = string(r[0].Data) != known.sessionPath
		return nil
	})
	limits := accessSettings(statement.Access)
	if limits != "" {
		settings.sql = strings.TrimSuffix(settings.sql, ")") + limits + ")"
	}
	return settings.along(known.askedPath).with(statement.Settings)
}

// accessSettings gives the further arguments of settingsSQL that limit the planner.
func accessSettings(access catalog.Access) string {
	const set = ", pg_catalog.set_config"
	switch {
	case access.NoCompiling:
		access.NoCompiling = false
		return set + "('jit', 'off', true)" + accessSettings(access)
	case access.NoIndexScans:
		// The planner still takes a disabled kind of scan when every other kind is disabled too.
		return set + "('enable_indexscan', 'off', true)" + set + "('enable_seqscan', 'on', true)"
	case access.NoIndexOnlyScans:
		return set + "('enable_indexonlyscan', 'off', true)"
	}
	return ""
}

// pinnedPath puts the system's objects before the schemas, and a pooled session's temporary tables after them.
func pinnedPath(schemas []string) string {
	if len(schemas) == 0 {
		return systemPath
	}
	var path strings.Builder
	for _, schema := range schemas {
		path.WriteString(syntax.Postgres.QuoteName(schema) + ", ")
	}
	return path.String() + "pg_temp"
}

func timeoutOf(statement wire.Statement) time.Duration { return cmp.Or(statement.Timeout, ownTimeout) }

// milliseconds never gives zero, which would turn the timeout off.
func milliseconds(d time.Duration) string {
	return strconv.FormatInt(min(max(d.Milliseconds(), 1), 1<<31-1), 10)
}

// timed runs work under a deadline, and tells the server's timeout from another's cancellation.
func timed(ctx context.Context, timeout time.Duration, work func(context.Context) error) error {
	started := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, timeout+deadlineSlack, wire.ErrTimeout)
	defer cancel()
	err := work(ctx)
	if hasState(err, stateCanceled) && time.Since(started) >= timeout.Truncate(time.Millisecond) {
		return wire.ErrTimeout
	}
	return err
}

// transact runs one call under a deadline.
func (c *conn) transact(ctx context.Context, timeout time.Duration, work func(context.Context) error) error {
	return c.endCall(ctx, timed(ctx, timeout, work))
}

// endCall rolls back whatever a call that ended with err has left open: its transaction, or its savepoint in a Tx.
func (c *conn) endCall(ctx context.Context, err error) error {
	if c.lost || c.status == statusIdle || c.tx != nil && !c.tx.inSavepoint() {
		return err
	}
	c.cleanUp(ctx, rollback)
	if c.lost {
		return errors.Join(err, wire.ErrConnectionLost)
	}
	return err
}

// cleanUp runs a step even though ctx has ended, or else gives the connection up.
func (c *conn) cleanUp(ctx context.Context, last step) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	if err := c.exchange(ctx, last); err != nil {
		_ = c.lose(err)
	}
}

// inspect runs our own queries in one read-only transaction.
func (c *conn) inspect(ctx context.Context, queries ...step) error {
	return c.transact(ctx, ownTimeout, func(ctx context.Context) error {
		return c.exchange(ctx, slices.Concat([]step{beginRead, c.settingsStep(systemPath, ownTimeout, nil), noJIT},
			queries, []step{rollback})...)
	})
}

// hasState reports whether err is the server's own error in a session that lives on, with one of
// the states if any is given.
func hasState(err error, states ...string) bool {
	server, ok := errors.AsType[*wire.ServerError](err)
	return ok && !errors.Is(err, wire.ErrConnectionLost) && (len(states) == 0 || slices.Contains(states, server.State))
}
