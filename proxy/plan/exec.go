package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/schema"
	"github.com/locksql/locksql/proxy/undo"
	"github.com/locksql/locksql/wire"
)

// A write, a script and an undo all run here, as steps in a Tx. Only what an engine cannot roll back runs outside one.

// Run is what the gate gives a change to run with.
type Run struct {
	// Permit is asked when the first step has its connection.
	Permit func() error
	Rows   wire.RowSink
	// Unattended says that no human has seen it, and Deferred that one will at the commit.
	Unattended, Deferred bool
}

type runner struct {
	Run
	*Planner
	whole *Checked
	// trying lifts the bounds, and rolls everything back. It leaves the steps with their true counts in tried.
	trying  bool
	tried   []*Checked
	sample  []undo.Step
	results []wire.WriteResult
	// committed is how many steps nothing can take back any more.
	committed int
}

// overrun rolls a change back for going beyond what was approved, so that it is asked again.
type overrun struct {
	step int
	rows int64
	// own says that rows is the step's own count, notKept that undo was promised in vain, and
	// needsHuman that a step turned out to be one that no rule approves.
	own, needsHuman bool
	notKept         string
}

func (o *overrun) Error() string {
	return "rolled back: it would go beyond what was approved, or its rows changed meanwhile"
}

// Again returns the request for the next attempt at a change that was rolled back with err, if one is due.
func Again(request Request, err error) (next Request, due bool) {
	passed, due := errors.AsType[*overrun](err)
	if !due {
		return request, false
	}
	request.Rollbacks++
	request.Exceeded, request.notKept = 0, cmp.Or(request.notKept, passed.notKept)
	switch {
	case passed.needsHuman:
		request.Rollbacks = maxAutoRollbacks + 1
	case request.Script:
		reached := map[int]int64{}
		maps.Copy(reached, request.reached)
		reached[passed.step] = max(reached[passed.step], passed.rows)
		request.reached = reached
	case passed.own:
		request.Exceeded = passed.rows
	}
	return request, true
}

// Exec runs a write, DDL, a script or an undo, and returns the result of each statement.
func (p *Planner) Exec(ctx context.Context, c *Checked, run Run) ([]wire.WriteResult, error) {
	r := &runner{Run: run, Planner: p, whole: c}
	err := r.runAll(ctx)
	if err != nil && c.Script {
		err = &scriptError{err: err, step: c.steps[min(len(r.results), len(c.steps)-1)], kept: Ran(r.results[:r.committed])}
	}
	return r.results, err
}

// Ran is what the agent is told of each statement of a script.
func Ran(results []wire.WriteResult) (ran []api.Ran) {
	for _, written := range results {
		ran = append(ran, api.Ran{Affected: written.Affected})
	}
	return ran
}

// CanTry reports whether all of a change can be rolled back, and is not a part of a client's transaction.
func (c *Checked) CanTry() bool {
	return !c.IsRead() && c.Tier() < syntax.TierAdmin && c.Withheld == nil && c.Tx == nil && c.Undo == nil &&
		!slices.ContainsFunc(c.statements(), (*Checked).runsAlone) &&
		!slices.ContainsFunc(c.statements(), (*Checked).mayLeaveRows)
}

// mayLeaveRows reports whether a write's triggers could reach a table that has no transactions.
func (c *Checked) mayLeaveRows() bool {
	reach := c.Analysis.Reach
	return reach != nil && (reach.Triggers != nil || reach.HiddenTriggers) &&
		slices.ContainsFunc(c.Snapshot.Catalog.Relations, func(r *catalog.Relation) bool { return r.NoRollback })
}

// Try runs a change and rolls it back. It returns the plan with the true counts, which become its bounds.
func (p *Planner) Try(ctx context.Context, c *Checked, permit func() error) *Checked {
	r := &runner{Run: Run{Permit: permit}, Planner: p, whole: c, trying: true}
	err := p.Watch(ctx, c, r.runAll)
	tried := *c
	switch {
	case err != nil:
		tried.tried = line(ticket.Danger, "tried: statement %d failed: %s",
			min(len(r.results)+1, len(c.statements())), wire.ForHuman(err))
		return &tried
	case c.Script:
		tried.setSteps(r.tried)
	default:
		tried.changes, tried.RowBound = r.tried[0].changes, r.tried[0].RowBound
	}
	tried.tried = line(ticket.Normal, "tried and rolled back: it ran to its end, and these are its true counts and rows")
	tried.diffs = undo.Diffs(r.sample, c.Snapshot.Limits().MaxCellChars)
	return &tried
}

// runsAlone reports whether the engine commits a statement by itself.
func (c *Checked) runsAlone() bool {
	return slices.ContainsFunc(c.costs(), func(cost effect.Cost) bool { return cost.Alone })
}

func (r *runner) runAll(ctx context.Context) (err error) {
	steps := r.whole.statements()
	if r.whole.Script {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.whole.timeout(), wire.ErrTimeout)
		defer cancel()
	}
	if r.whole.Tx != nil {
		return r.whole.Snapshot.Write(ctx, func(wire.Runner) error { return r.inClientTx(ctx, r.whole.Tx, steps) })
	}
	// Lone DDL goes to the engine as it is, which knows best whether it fits in a transaction.
	isLoneDDL := len(steps) == 1 && r.whole.Tier() >= syntax.TierDDL && !r.trying
	for r.committed < len(steps) {
		rest := steps[r.committed:]
		switch until := slices.IndexFunc(rest, (*Checked).runsAlone); {
		case until == 0 || isLoneDDL:
			err = r.alone(ctx, rest[0])
		case until > 0:
			err = r.transact(ctx, rest[:until])
		default:
			err = r.transact(ctx, rest)
		}
		if r.whole.Tier() >= syntax.TierDDL && !r.trying {
			r.Schemas.Reload(context.WithoutCancel(ctx), r.whole.DB)
		}
		if err != nil {
			return err
		}
		r.committed = len(r.results)
		r.reloadAlong(ctx, steps[r.committed:])
	}
	return nil
}

// reloadAlong follows committed DDL under each other search path that a script's remaining steps have set.
func (r *runner) reloadAlong(ctx context.Context, rest []*Checked) {
	done := map[string]bool{r.whole.Settings.SearchPath: true}
	for _, step := range rest {
		if !done[step.Settings.SearchPath] {
			done[step.Settings.SearchPath] = true
			r.Schemas.Reload(step.along(ctx), r.whole.DB)
		}
	}
}

// inClientTx leaves nothing of a script that fails.
func (r *runner) inClientTx(ctx context.Context, tx *Tx, steps []*Checked) error {
	if len(steps) == 1 {
		return r.inTx(ctx, tx, steps)
	}
	start, err := tx.Savepoint(ctx)
	if err != nil {
		return err
	}
	if err = r.inTx(ctx, tx, steps); err != nil {
		_ = tx.RollbackTo(context.WithoutCancel(ctx), start) // if that fails, so does all that follows
	}
	return err
}

func (r *runner) alone(ctx context.Context, step *Checked) error {
	step, err := r.prepare(ctx, nil, step)
	if err != nil {
		return err
	}
	tx := &Tx{}
	tx.take(r.whole)
	tx.change.NotKept = IsDDL
	return step.Snapshot.Write(ctx, func(conn wire.Runner) error {
		if err := r.permit(step); err != nil {
			return err
		}
		return r.Changes.Keep(tx.change, func() error {
			written, err := conn.Exec(ctx, step.Statement(), r.Rows)
			if err == nil {
				r.results = append(r.results, written)
			}
			return err
		})
	})
}

// transact runs steps in a transaction of their own, and again if it gave way to a lock.
func (r *runner) transact(ctx context.Context, steps []*Checked) error {
	current, err := r.Schemas.Get(ctx, r.whole.DB)
	if err == nil && r.whole.Undo != nil {
		current, err = r.Schemas.Current(ctx, r.whole.DB)
	} else if err == nil && r.whole.Tier() >= syntax.TierDDL {
		// The transaction may have the only connection, so the new columns that its later steps may need are scanned first.
		current, err = current.ScanFor(ctx, r.whole.SQL)
	}
	if err != nil {
		return err
	}
	// DDL above read committed would have the whole schema compared for each statement.
	serializable := r.whole.Tier() == syntax.TierWrite && !r.trying &&
		slices.ContainsFunc(steps, func(step *Checked) bool { return slices.ContainsFunc(step.changes, step.needsRecount) })
	_, err = wire.RetryOnLock(ctx, r.whole.Snapshot.Limits().LockTimeout, r.Rows, func(rows wire.RowSink) (wire.WriteResult, error) {
		r.Rows, r.results, r.tried = rows, r.results[:r.committed], nil
		return wire.WriteResult{}, current.Transact(ctx, serializable, func(begun *schema.Tx) error {
			tx := &Tx{Tx: begun, planner: r.Planner}
			tx.keeper.Sample = r.trying
			if err := r.inTx(ctx, tx, steps); err != nil || r.trying {
				r.sample = tx.keeper.Steps
				return err
			}
			return tx.Commit(ctx)
		})
	})
	if wire.StateOf(err) == stateSerialization && r.whole.Undo == nil {
		return &overrun{}
	}
	return err
}

func (r *runner) inTx(ctx context.Context, tx *Tx, steps []*Checked) error {
	before := tx.change
	tx.take(r.whole)
	for _, step := range steps {
		step, err := r.prepare(ctx, tx, step)
		var written wire.WriteResult
		if err == nil {
			written, err = r.runStep(ctx, tx, step)
		}
		if passed, ok := errors.AsType[*wire.BoundError](err); ok {
			err = &overrun{step: len(r.results), rows: passed.Changed, own: true}
		}
		if err != nil {
			tx.change.SQL = before.SQL
			return err
		}
		r.results = append(r.results, written)
		tx.change.Affected += written.Affected
		if tx == r.whole.Tx && (r.Deferred || !r.Unattended) {
			tx.list(step, written, r.Deferred)
		}
	}
	why := tx.keeper.NotKept
	if why != "" && r.whole.promisesUndo && tx != r.whole.Tx {
		return &overrun{notKept: why}
	} else if why != "" && r.whole.promisesUndo {
		r.Report.Say(ticket.Warning, "this transaction cannot be undone after all: "+why)
	}
	return nil
}

// permit comes before each step. A copy's masks are in force before the copy exists.
func (r *runner) permit(step *Checked) error {
	if r.Permit != nil {
		if err := r.Permit(); err != nil {
			return err
		}
		r.Permit = nil
	}
	var rules pii.Rules
	for _, copied := range step.Analysis.Copies {
		rules.Masks = append(rules.Masks, pii.Mask{Column: pii.Exact(copied.Column), Mode: copied.Mask})
	}
	if rules.Masks == nil || r.trying {
		return nil
	}
	if err := r.AddRules(rules); err != nil {
		return fmt.Errorf("the copy's masks cannot be saved: %w", err)
	}
	return nil
}

func (r *runner) runStep(ctx context.Context, tx *Tx, step *Checked) (written wire.WriteResult, err error) {
	if err := r.permit(step); err != nil {
		return written, err
	}
	ran, statement := *step, step.Statement()
	if step.isInner && statement.Target.Kind == catalog.Table {
		statement.Relations, statement.Target = nil, nil
	}
	switch {
	case step.Undo != nil:
		return r.reverse(ctx, tx, step)
	case step.Analysis.Write == nil:
		written, err = tx.Exec(ctx, statement, r.Rows)
		tx.Altered(step.Analysis.Added)
	default:
		if ran.changes, err = r.recount(ctx, tx, step); err != nil {
			return written, err
		}
		if r.trying {
			statement.RowBound = wire.NoBound
		}
		written, err = tx.keeper.Exec(ctx, tx.Tx.Tx, step.write(statement), r.Rows)
		step.readKey(ctx, tx, &written)
	}
	if r.trying {
		ran.settle(written)
		r.tried = append(r.tried, &ran)
	}
	return written, err
}

// recount counts again inside the transaction, which keeps those rows as they are until the write meets them.
func (r *runner) recount(ctx context.Context, tx *Tx, step *Checked) ([]counted, error) {
	changes := slices.Clone(step.changes)
	for i, n := range changes {
		isWanted := r.trying && n.Count() != "" && !step.isOnlyOwn(n)
		if !isWanted && !step.needsRecount(n) {
			continue
		}
		var rows number
		if err := tx.Read(ctx, step.rowsQuery(n.Count(), step.timeout()), &rows); err != nil {
			return nil, err
		}
		if int64(rows) > n.bound && !r.trying {
			return nil, &overrun{step: len(r.results), rows: int64(rows)}
		}
		changes[i] = counted{Change: n.Change, rows: int64(rows), bound: int64(rows)}
	}
	return changes, nil
}

// settle makes the engine's own count that of a step which was tried.
func (c *Checked) settle(written wire.WriteResult) {
	c.RowBound = max(written.Affected, 0)
	for i, n := range c.changes {
		if c.isOnlyOwn(n) && (n.Event != catalog.Insert || !n.AtMost) {
			exact := *n.Change
			exact.AtMost = false
			c.changes[i] = counted{Change: &exact, rows: written.Affected, bound: written.Affected}
		}
	}
}
