package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// checkDeferred runs deferred triggers now. In the commit they would run past the timeout and the last check.
var checkDeferred = step{sql: "SET CONSTRAINTS ALL IMMEDIATE"}

// idleLimitSQL frees the locks of a console that stalls or vanishes: between two round trips, or in a long result.
const idleLimitSQL = `SELECT pg_catalog.set_config('idle_in_transaction_session_timeout', $1, true),
	pg_catalog.set_config('tcp_user_timeout', $1, true)`

// lockLimitSQL bounds each wait for a lock, unless the server's own bound is tighter.
const lockLimitSQL = `SELECT pg_catalog.set_config('lock_timeout', $1, $2)
	WHERE pg_catalog.current_setting('lock_timeout')::interval NOT BETWEEN '1ms' AND ($1::text || 'ms')::interval`

// readOnlyDefaultSQL obeys a role or a database that was made read-only after this session began, as a new one would.
const readOnlyDefaultSQL = `SELECT pg_catalog.set_config('transaction_read_only', 'on', true) WHERE (
	SELECT pg_catalog.split_part(setting, '=', 2)::bool
	FROM pg_catalog.pg_db_role_setting s, pg_catalog.unnest(s.setconfig) setting
	WHERE pg_catalog.starts_with(setting, 'default_transaction_read_only=')
	AND s.setdatabase IN (0::oid, (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()))
	AND s.setrole IN (0::oid, (SELECT oid FROM pg_catalog.pg_roles WHERE rolname = session_user))
	ORDER BY s.setrole DESC, s.setdatabase DESC LIMIT 1)`

// limitSteps bound what a transaction that takes several round trips can do to other sessions.
func (c *conn) limitSteps(idle time.Duration, writes bool) []step {
	steps := []step{{sql: idleLimitSQL, reused: true, args: []string{milliseconds(idle)}}}
	if writes {
		steps = append(steps, step{sql: readOnlyDefaultSQL, reused: true})
	}
	if writes && c.target.LockTimeout > 0 {
		steps = append(steps, c.lockLimit(true))
	}
	return steps
}

func (c *conn) lockLimit(local bool) step {
	return step{
		sql: lockLimitSQL, reused: true, args: []string{milliseconds(c.target.LockTimeout), strconv.FormatBool(local)},
	}
}

func (c *conn) Exec(ctx context.Context, statement wire.Statement, rows wire.RowSink) (wire.WriteResult, error) {
	attempt := func(rows wire.RowSink) (wire.WriteResult, error) { return c.writeOnce(ctx, statement, rows) }
	// A transaction would keep its other locks through the pauses.
	if c.tx != nil {
		return attempt(rows)
	}
	return wire.RetryOnLock(ctx, c.target.LockTimeout, rows, attempt)
}

func (c *conn) writeOnce(ctx context.Context, statement wire.Statement, rows wire.RowSink) (wire.WriteResult, error) {
	switch {
	case c.target.ReadOnly:
		return wire.WriteResult{}, wire.ErrReadOnly
	case statement.Verb == "SET" && !c.direct:
		const why = "behind a pooler, SET would reach other clients' sessions"
		return wire.WriteResult{}, &wire.ServerError{State: "0A000", Message: why}
	}
	var affected int64
	var started bool
	// The checks around the statement have time of their own.
	err := c.transact(ctx, timeoutOf(statement)+ownTimeout, func(ctx context.Context) (err error) {
		if c.tx != nil && statement.Tier > syntax.TierWrite {
			if err := c.tx.beforeDDL(ctx); err != nil {
				return err
			}
		}
		if err := c.lockAndVerify(ctx, statement, beginWrite); err != nil {
			return err
		}
		started = true
		affected, err = c.change(ctx, statement, rows)
		if err != nil || c.tx != nil {
			return err
		}
		return c.commit(ctx, step{sql: "COMMIT"})
	})
	switch {
	case c.tx != nil:
		c.tx.failed = err != nil && (started || !statement.Own && !errors.Is(err, wire.ErrStale))
		c.tx.commitTimeout = timeoutOf(statement)
	// The server turns down VACUUM and its like before doing anything. A procedure,
	// though, may have got far before it met such a statement, and must not run again.
	case hasState(err, wire.StateNotInTx) && statement.Tier >= syntax.TierDDL && statement.Verb != "CALL":
		err = c.writeWithoutTransaction(ctx, statement)
	}
	if err != nil {
		return wire.WriteResult{}, err
	}
	return wire.RowsAffected(affected), nil
}

// lockAndVerify begins a call, has the statement take its locks, and checks what it relies on.
func (c *conn) lockAndVerify(ctx context.Context, statement wire.Statement, begin step) error {
	if err := c.checkNames(statement); err != nil {
		return err
	}
	var pathChanged bool
	steps := append([]step{begin, c.settingsFor(statement, &pathChanged)}, c.workerAccess(statement.Access)...)
	if c.tx == nil {
		steps = append(steps, c.limitSteps(wire.DefaultIdleTimeout, begin.role == beginsWrite)...)
	}
	var hasRows bool
	if statement.Empty != nil {
		steps = append(steps, lockAndLook(statement.Empty, &hasRows)...)
	}
	steps = append(steps, step{sql: statement.SQL, phase: bindOnly})
	// A hash covers all that the check does, and lets an identical definition pass.
	check := &check{passed: true}
	if statement.Catalog != nil && statement.Hash == "" {
		check = c.newCheck(statement, false, &pathChanged)
		steps = append(steps, check.step)
	}
	err := timed(ctx, timeoutOf(statement), func(ctx context.Context) error { return c.exchange(ctx, steps...) })
	switch {
	case hasState(err):
		if failure := c.exchange(ctx, rollback); failure != nil {
			return failure
		}
		return c.staleIfChanged(ctx, statement, err)
	case err != nil:
		return err
	case pathChanged, hasRows, statement.Empty != nil && (c.citus || isConcurrent(statement)):
		return wire.ErrStale
	case !check.passed:
		return c.lose(errMalformed)
	}
	if err := c.checkHash(ctx, statement); err != nil {
		return err
	}
	return c.verifyOutside(ctx, statement)
}

// lockAndLook goes by the table's size too, since DDL also meets rows that were deleted or that a snapshot hides.
func lockAndLook(table *catalog.Relation, hasRows *bool) []step {
	name := syntax.Postgres.QuoteName(table.Schema) + "." + syntax.Postgres.QuoteName(table.Table)
	return []step{{sql: "LOCK TABLE " + name + " IN SHARE MODE"}, {
		sql:  "SELECT pg_catalog.pg_relation_size($1::pg_catalog.regclass) > 0 OR EXISTS (SELECT FROM " + name + ")",
		args: []string{name}, width: 1, each: func(r row) error {
			*hasRows = r.flag(0)
			return nil
		},
	}}
}

// change runs the statement that lockAndVerify left bound, and finds what must keep it from being committed.
func (c *conn) change(ctx context.Context, statement wire.Statement, rows wire.RowSink) (int64, error) {
	var tag string
	run := step{
		phase: executeOnly, tag: &tag, result: &result{sink: rows, relations: statement.Relations, toTheEnd: true},
	}
	var steps []step
	switch {
	case c.tx == nil:
		steps = []step{run, checkDeferred}
	case statement.Tier == syntax.TierWrite:
		// More than 64 subtransactions that write slow down every other session, so rows change outside the savepoint.
		steps = []step{c.tx.release(), run}
	default:
		// Fingerprints sum the ids of the transactions that changed a definition, so each DDL needs an id of its own.
		steps = []step{run, c.tx.release()}
	}
	err := timed(ctx, timeoutOf(statement), func(ctx context.Context) error { return c.exchange(ctx, steps...) })
	if err != nil {
		return 0, err
	}
	affected, err := strconv.ParseInt(tag[strings.LastIndexByte(tag, ' ')+1:], 10, 64)
	switch {
	case statement.Tier != syntax.TierWrite:
		return affected, nil
	case err != nil:
		return 0, errors.New("rolled back: the server did not say how many rows the write changed")
	case affected > statement.RowBound:
		return 0, &wire.BoundError{Changed: affected}
	}
	// No lock keeps a function from being replaced while the statement runs.
	return affected, c.checkHash(ctx, statement)
}

// commit runs the steps that make a change last.
func (c *conn) commit(ctx context.Context, steps ...step) error {
	if c.lost {
		return wire.ErrConnectionLost
	}
	err := c.exchange(ctx, steps...)
	if errors.Is(err, wire.ErrConnectionLost) {
		return fmt.Errorf("%w (%s)", wire.ErrOutcomeUnknown, err.Error())
	}
	return err
}

// writeWithoutTransaction runs a statement that allows no transaction around it, and has just passed its checks.
// A setting would have to be the session's, so behind a pooler only our own cancel request times it out.
func (c *conn) writeWithoutTransaction(ctx context.Context, statement wire.Statement) error {
	timeout, settings := timeoutOf(statement), slices.Clone(statement.Settings)
	if statement.Catalog != nil && parseFingerprint(statement.Catalog).askedPath != "" {
		settings = append(settings, wire.Setting{Name: "search_path", Value: parseFingerprint(statement.Catalog).pinnedPath})
	}
	switch {
	case c.direct:
		settings = append(settings, wire.Setting{Name: "statement_timeout", Value: milliseconds(timeout)})
	case len(settings) > 0:
		return &wire.ServerError{State: "0A000", Message: "behind a pooler, it cannot have the client's settings"}
	}
	for _, setting := range settings {
		set := step{sql: "SELECT pg_catalog.set_config($1, $2, false)", args: []string{setting.Name, setting.Value}}
		defer c.cleanUp(ctx, step{sql: "RESET " + setting.Name})
		if err := c.exchange(ctx, set); err != nil {
			return err
		}
	}
	// A concurrent build blocks nobody while it waits for older transactions, and giving way would leave it half done.
	if c.direct && c.target.LockTimeout > 0 && !isConcurrent(statement) {
		if err := c.exchange(ctx, c.lockLimit(false)); err != nil {
			return err
		}
		defer c.cleanUp(ctx, step{sql: "RESET lock_timeout"})
	}
	err := c.transact(ctx, timeout, func(ctx context.Context) error { return c.commit(ctx, step{sql: statement.SQL}) })
	// Class 42 is a mistake in the statement, which is found before its first stage.
	if err != nil && isConcurrent(statement) && !strings.HasPrefix(wire.StateOf(err), "42") {
		return errors.Join(err, wire.ErrPartlyDone)
	}
	return err
}

// isConcurrent reports whether a statement commits in stages, so as not to block other sessions.
func isConcurrent(statement wire.Statement) bool {
	tokens := slices.Collect(syntax.Tokens(syntax.Postgres, statement.SQL))
	return slices.ContainsFunc(tokens, func(token syntax.Token) bool {
		return token.Kind == syntax.TokenWord && strings.EqualFold(token.Text, "concurrently")
	})
}
