package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// stateNeedsNoTransaction is how the server turns down VACUUM and its like before doing anything.
const stateNeedsNoTransaction = "25001"

// abandonIdle frees the locks of a console that stalls or vanishes between two round trips.
var abandonIdle = step{sql: "SET LOCAL idle_in_transaction_session_timeout = '30s'"}

func (c *conn) Write(ctx context.Context, statement wire.Statement, rows wire.RowSink) (changed int64, err error) {
	switch {
	case c.target.ReadOnly:
		return 0, &wire.ServerError{State: "25006", Message: "the connection is read-only"}
	case statement.Verb == "SET" && !c.direct:
		return 0, &wire.ServerError{State: "0A000", Message: "behind a pooler, SET would reach other clients' sessions"}
	}
	// The checks around the statement have time of their own.
	err = c.transact(ctx, timeoutOf(statement)+ownTimeout, func(ctx context.Context) error {
		if err := c.lockAndVerify(ctx, statement, beginWrite); err != nil {
			return err
		}
		if changed, err = c.change(ctx, statement, rows); err != nil {
			return err
		}
		return c.commit(ctx, step{sql: "COMMIT"})
	})
	// A procedure may have got far before it met such a statement, and must not run again.
	if hasState(err, stateNeedsNoTransaction) && statement.Tier >= syntax.TierDDL && statement.Verb != "CALL" {
		err = c.writeWithoutTransaction(ctx, statement)
	}
	if err != nil {
		return 0, err
	}
	return changed, nil
}

// lockAndVerify opens a transaction, has the statement take its locks, and checks what it relies on.
func (c *conn) lockAndVerify(ctx context.Context, statement wire.Statement, begin step) error {
	if err := c.checkNames(statement); err != nil {
		return err
	}
	var pathChanged bool
	steps := []step{begin, c.settingsFor(statement, &pathChanged), abandonIdle, {sql: statement.SQL, phase: bindOnly}}
	// A hash covers all that the check does, and lets an identical definition pass.
	k := &check{passed: true}
	if statement.Catalog != nil && statement.Hash == "" {
		k = c.newCheck(statement, false, &pathChanged)
		steps = append(steps, k.step)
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
	case pathChanged:
		return wire.ErrStale
	case !k.passed:
		return c.lose(errMalformed)
	}
	return c.checkHash(ctx, statement)
}

// change runs the held statement, and finds what must keep it from being committed.
func (c *conn) change(ctx context.Context, statement wire.Statement, rows wire.RowSink) (int64, error) {
	var tag string
	err := timed(ctx, timeoutOf(statement), func(ctx context.Context) error {
		return c.exchange(ctx,
			step{phase: executeOnly, tag: &tag, result: &result{sink: rows, relations: statement.Relations, toTheEnd: true}},
			// Deferred triggers would else run in the commit, past the timeout and the last check.
			step{sql: "SET CONSTRAINTS ALL IMMEDIATE"})
	})
	if err != nil {
		return 0, err
	}
	changed, err := strconv.ParseInt(tag[strings.LastIndexByte(tag, ' ')+1:], 10, 64)
	switch {
	case statement.Tier != syntax.TierWrite:
		return changed, nil
	case err != nil:
		return 0, errors.New("rolled back: the server did not say how many rows the write changed")
	case changed > statement.RowBound:
		return 0, &wire.BoundError{Changed: changed}
	}
	// No lock keeps a function from being replaced while the statement runs.
	return changed, c.checkHash(ctx, statement)
}

// commit runs the step that makes a change last.
func (c *conn) commit(ctx context.Context, last step) error {
	if c.lost {
		return wire.ErrConnectionLost
	}
	err := c.exchange(ctx, last)
	if errors.Is(err, wire.ErrConnectionLost) {
		return fmt.Errorf("%w (%s)", wire.ErrOutcomeUnknown, err.Error())
	}
	return err
}

// writeWithoutTransaction runs a statement that allows no transaction around it, and has just passed its checks.
// A setting would have to be the session's, so behind a pooler only our own cancel request times it out.
func (c *conn) writeWithoutTransaction(ctx context.Context, statement wire.Statement) error {
	timeout := timeoutOf(statement)
	if c.direct {
		if err := c.exchange(ctx, step{sql: "SET statement_timeout = " + milliseconds(timeout)}); err != nil {
			return err
		}
		defer c.cleanUp(ctx, step{sql: "RESET statement_timeout"})
	}
	err := c.transact(ctx, timeout, func(ctx context.Context) error { return c.commit(ctx, step{sql: statement.SQL}) })
	if err != nil && mayLeaveRemains(statement, err) {
		return errors.Join(err, wire.ErrPartlyDone)
	}
	return err
}

// mayLeaveRemains reports whether a statement commits in stages, and failed on more than its form.
func mayLeaveRemains(statement wire.Statement, failure error) bool {
	if server, ok := errors.AsType[*wire.ServerError](failure); ok && strings.HasPrefix(server.State, "42") {
		return false
	}
	return slices.ContainsFunc(slices.Collect(syntax.Tokens(syntax.Postgres, statement.SQL)), func(token syntax.Token) bool {
		return token.Kind == syntax.TokenWord && strings.EqualFold(token.Text, "concurrently")
	})
}
