package plan

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/ticket"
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

// counted is a change with its number of rows, or the reason why that is not known.
type counted struct {
	*effect.Change
	// room is how many more rows a script's earlier statements may bring.
	rows, room, bound int64
	err               error
}

func isCascade(change *effect.Change) bool { return change.Cause == effect.Cascade }

// Bounded returns the plan for a run that no human sees, or nil if one must. The weight check has bounded the
// write's own rows at no further cost. Only a cascade is counted, and held to the same limit.
func (c *Checked) Bounded(ctx context.Context) *Checked {
	limit := c.Snapshot.Limits().ExplainRowsRefuse
	switch {
	case c.Analysis.Write == nil && !c.Script || c.Withheld != nil:
		return c
	case c.Rollbacks > maxAutoRollbacks || c.Exceeded > limit:
		return nil
	case c.Script:
		return c.boundedSteps(ctx)
	case !slices.ContainsFunc(c.Analysis.Reach.Changes, isCascade):
		return c
	}
	bounded, total := c.countChanges(ctx, true, time.Now().Add(allCountsTime), nil), int64(0)
	for _, change := range bounded.changes {
		total += change.rows
		if total > limit || isCascade(change.Change) && change.err != nil || change.Outside && change.rows > 0 {
			return nil
		}
	}
	return bounded
}

// Preview returns the plan with what only the approval screen needs: how many rows its placeholders
// match, all that a change reaches or destroys, its first rows, and whether it can be undone.
func (p *Planner) Preview(ctx context.Context, c *Checked) *Checked {
	if c.Withheld != nil {
		return c
	}
	c = new(*c)
	for _, wanted := range c.Analysis.Matches {
		rows, err := c.count(ctx, wanted.SQL)
		c.matches = append(c.matches, count{Count: wanted, rows: rows, err: err})
	}
	// On a table that keeps growing, an exact bound might never hold.
	deadline, withRoom := time.Now().Add(allCountsTime), c.Rollbacks > 0
	switch {
	case c.IsRead():
		return c
	case c.Undo != nil:
		p.previewUndo(ctx, c)
		return c
	case c.Script:
		c = c.countSteps(ctx, withRoom)
	case c.Analysis.Write != nil:
		c = c.countChanges(ctx, withRoom, deadline, nil)
	}
	for _, step := range c.statements() {
		if step.Tier() >= syntax.TierDDL {
			c.lost = append(c.lost, step.losses(ctx, deadline)...)
		} else if c.Script && step.Exceeded > 0 {
			c.lost = append(c.lost, line(ticket.Danger, "statement %d reached %d rows of one table in its last run, and "+
				"may now reach as many in each", step.number, step.Exceeded))
		}
	}
	c.foresee(ctx)
	return c
}

// countChanges counts each change, and bounds the write by those counts. Room may be nil.
func (c *Checked) countChanges(ctx context.Context, withRoom bool, deadline time.Time, room func(*effect.Change) int64) *Checked {
	result := *c
	result.changes = nil
	bounds, ownCounted := map[*effect.Change]int64{}, true
	for _, change := range c.Analysis.Reach.Changes {
		n := c.countChange(ctx, change, deadline)
		if room != nil && change.Listed == 0 && n.err == nil {
			n.room = room(change)
		}
		n.bound = n.rows + n.room
		if (withRoom || c.isForeseen && n.err == nil) && change.Listed == 0 {
			n.bound += max(n.rows/10, minBoundSlack)
		}
		bounds[change], ownCounted = n.bound, ownCounted && (n.err == nil || isCascade(change) || change.InWith)
		result.changes = append(result.changes, n)
	}
	own := max(c.Analysis.Reach.Affected(func(change *effect.Change) int64 { return bounds[change] }), c.Exceeded)
	switch {
	case !ownCounted && c.isForeseen:
		own = wire.NoBound
	// The engine's number for a view may be that of its triggers' rows.
	case !ownCounted, c.Analysis.Write.Target.Kind == catalog.View && c.Analysis.Reach.Triggers != nil:
		own = max(own, c.RowBound)
	}
	result.RowBound = own
	return &result
}

func (c *Checked) countChange(ctx context.Context, change *effect.Change, deadline time.Time) counted {
	n := counted{Change: change, rows: change.Listed}
	switch {
	case change.Uncounted != "":
		n.err = errors.New(change.Uncounted)
	case change.Listed == 0:
		n.rows, n.err = c.countBefore(ctx, change.Count(), deadline)
	}
	if c.isForeseen && wire.StateOf(n.err) != "" {
		// It names what earlier DDL will make. It cannot reach more rows than its table has.
		n.Change = new(*change)
		n.AtMost = true
		if n.rows, n.err = c.total(ctx, change.Table, "", deadline); n.err != nil || change.Event == catalog.Insert {
			n.rows, n.err = 0, errDepends
		}
	}
	return n
}

func (c *Checked) countBefore(ctx context.Context, sql string, deadline time.Time) (int64, error) {
	left := time.Until(deadline)
	if left <= 0 {
		return 0, wire.ErrTimeout
	}
	var rows number
	err := c.read(ctx, c.rowsQuery(sql, min(left, countTime)), &rows)
	return int64(rows), err
}

// rowsQuery is a query for a change's rows. The write's own run checks the definitions.
func (c *Checked) rowsQuery(sql string, timeout time.Duration) wire.Statement {
	statement := c.bind(c.related(sql))
	statement.Relations, statement.Timeout = nil, min(c.timeout(), timeout)
	statement.Access.NoCompiling, statement.Own = true, true
	return statement
}

// isOnlyOwn reports whether the engine's number of affected rows is that of one change.
func (c *Checked) isOnlyOwn(n counted) bool {
	isOwn := func(n counted) bool { return n.Cause == effect.Direct && !n.InWith }
	return isOwn(n) && !slices.ContainsFunc(c.changes, func(other counted) bool { return other.Change != n.Change && isOwn(other) })
}

// needsRecount reports whether that number would not show that a change has grown.
func (c *Checked) needsRecount(n counted) bool {
	return n.err == nil && (n.Event != catalog.Insert || n.InWith && n.Listed == 0) && !c.isOnlyOwn(n)
}
