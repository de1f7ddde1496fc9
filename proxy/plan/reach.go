package plan

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/wire"
)

const (
	// countTime bounds one count before the decision, and allCountsTime all those of one write.
	countTime, allCountsTime = 5 * time.Second, 15 * time.Second
	// maxAutoRollbacks is how often auto mode runs a write again that passed its bound.
	maxAutoRollbacks = 2
	// stateSerialization is how an engine says that another transaction changed what this one has read.
	stateSerialization = "40001"
)

var errReachedMore = errors.New("rolled back: the write would reach more rows than were counted, or they changed meanwhile")

// PassedBound reports whether a write was rolled back for reaching too many rows, and how
// many its target would have had changed, if that was the reason.
func PassedBound(err error) (changed int64, passed bool) {
	if exceeded, ok := errors.AsType[*wire.BoundError](err); ok {
		return exceeded.Changed, true
	}
	return 0, errors.Is(err, errReachedMore)
}

// counted is a change with its number of rows, or the reason why that is not known.
type counted struct {
	*effect.Change
	rows, bound int64
	err         error
}

func isCascade(change *effect.Change) bool { return change.Cause == effect.Cascade }

// Bounded returns the plan for a run that no human sees, or nil if one must. The weight check has bounded the
// write's own rows at no further cost. Only a cascade is counted, and held to the same limit.
func (c *Checked) Bounded(ctx context.Context) *Checked {
	limit := c.Snapshot.Limits().ExplainRowsRefuse
	switch {
	case c.Analysis.Write == nil || c.Withheld != nil:
		return c
	case c.Rollbacks > maxAutoRollbacks || c.Exceeded > limit:
		return nil
	case !slices.ContainsFunc(c.Analysis.Reach.Changes, isCascade):
		return c
	}
	bounded, total := c.countChanges(ctx, true), int64(0)
	for _, change := range bounded.changes {
		total += change.rows
		if total > limit || isCascade(change.Change) && change.err != nil || change.Outside && change.rows > 0 {
			return nil
		}
	}
	return bounded
}

// Preview returns the plan with what only the approval screen needs: how many rows
// its placeholders match, all that a write changes, and the first rows that it matches.
func (c *Checked) Preview(ctx context.Context) *Checked {
	if c.Withheld != nil {
		return c
	}
	c = new(*c)
	for _, wanted := range c.Analysis.Matches {
		rows, err := c.count(ctx, wanted.SQL)
		c.matches = append(c.matches, count{Count: wanted, rows: rows, err: err})
	}
	if c.Analysis.Write == nil {
		return c
	}
	// On a table that keeps growing, an exact bound might never hold.
	shown := c.countChanges(ctx, c.Rollbacks > 0)
	at := slices.IndexFunc(shown.changes, func(n counted) bool { return n.rows > 0 && n.Event != catalog.Insert })
	if at < 0 {
		return shown
	}
	first := &firstRows{maxChars: c.Snapshot.Limits().MaxCellChars}
	if c.read(ctx, c.rowsQuery(shown.changes[at].Rows("*")+" LIMIT 5", countTime), first) == nil {
		first.table.Title = "the first rows that match (shown here only)"
		shown.preview = &first.table
	}
	return shown
}

// countChanges counts each change, and bounds the write by those counts.
func (c *Checked) countChanges(ctx context.Context, withRoom bool) *Checked {
	result, deadline := *c, time.Now().Add(allCountsTime)
	bounds, ownCounted := map[*effect.Change]int64{}, true
	for _, change := range c.Analysis.Reach.Changes {
		n := counted{Change: change, rows: change.Listed}
		switch left := time.Until(deadline); {
		case change.Uncounted != "":
			n.err = errors.New(change.Uncounted)
		case change.Listed > 0:
		case left <= 0:
			n.err = wire.ErrTimeout
		default:
			var rows number
			n.err = c.read(ctx, c.rowsQuery(change.Count(), min(left, countTime)), &rows)
			n.rows = int64(rows)
		}
		n.bound = n.rows
		if withRoom && change.Listed == 0 {
			n.bound += max(n.rows/10, minBoundSlack)
		}
		bounds[change], ownCounted = n.bound, ownCounted && (n.err == nil || isCascade(change))
		result.changes = append(result.changes, n)
	}
	own := max(c.Analysis.Reach.Affected(func(change *effect.Change) int64 { return bounds[change] }), c.Exceeded)
	// The engine's number for a view may be that of its triggers' rows.
	if !ownCounted || c.Analysis.Write.Target.Kind == catalog.View && c.Analysis.Reach.Triggers != nil {
		own = max(own, c.RowBound)
	}
	result.RowBound = own
	return &result
}

// rowsQuery is a query for a change's rows. The write's own run checks the definitions.
func (c *Checked) rowsQuery(sql string, timeout time.Duration) wire.Statement {
	statement := c.bind(c.related(sql))
	statement.Relations, statement.Timeout = nil, min(c.timeout(), timeout)
	statement.Access.NoCompiling = true
	return statement
}

// Exec runs a write or DDL. It calls permit once it has a connection, and rolls back a write that passes a bound.
func (c *Checked) Exec(ctx context.Context, permit func() error, rows wire.RowSink) (written wire.WriteResult, err error) {
	run := func(on wire.Runner) error {
		if err := permit(); err != nil {
			return err
		}
		if err := c.recount(ctx, on); err != nil {
			return err
		}
		written, err = on.Exec(ctx, c.Statement(), rows)
		return err
	}
	if !slices.ContainsFunc(c.changes, c.needsRecount) {
		err = c.Snapshot.Write(ctx, func(conn wire.Conn) error { return run(conn) })
		return written, err
	}
	// A transaction makes no second attempt at a lock by itself.
	written, err = wire.RetryOnLock(ctx, c.Snapshot.Limits().LockTimeout, rows,
		func(watched wire.RowSink) (wire.WriteResult, error) {
			rows = watched
			err := c.Snapshot.Serializably(ctx, run)
			return written, err
		})
	if server, ok := errors.AsType[*wire.ServerError](err); ok && server.State == stateSerialization {
		err = errReachedMore
	}
	return written, err
}

// needsRecount reports whether the engine's own number of affected rows would not show that a change has grown.
func (c *Checked) needsRecount(n counted) bool {
	isOnlyOwn := n.Cause == effect.Direct && (len(c.changes) == 1 || c.changes[1].Cause != effect.Direct)
	return n.err == nil && n.Event != catalog.Insert && !isOnlyOwn
}

// recount counts again inside the write's transaction, which keeps those rows as they are until the write meets them.
func (c *Checked) recount(ctx context.Context, on wire.Runner) error {
	for _, n := range c.changes {
		if !c.needsRecount(n) {
			continue
		}
		var rows number
		if err := on.Read(ctx, c.rowsQuery(n.Count(), c.timeout()), &rows); err != nil {
			return err
		}
		if int64(rows) > n.bound {
			return errReachedMore
		}
	}
	return nil
}
