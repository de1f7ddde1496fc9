package plan

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/proxy/weight"
	"github.com/locksql/locksql/wire"
)

// minBoundSlack is the least room that a write's row bound leaves above the rows expected.
const minBoundSlack = 10

const stateNoSuchFunction = "42883"

// Estimate weighs a statement that hidden values cannot steer, and refuses it if it is too heavy
// and nobody may be asked. It also refuses what the profile's auto rules deny.
func (p *Planner) Estimate(ctx context.Context, a *Analysed) (*Estimated, error) {
	e := &Estimated{Analysed: a, Heavy: a.mayAskHeavy() && p.timeouts.has(a.Request)}
	if a.Exceeded > 0 {
		e.RowBound = boundFor(a.Exceeded)
	}
	rule, _ := e.Rule()
	if rule == policy.RuleDeny {
		return nil, refusal.New(refusal.AutoDeny, "the profile refuses this kind of statement (%s)", e.ruleText())
	}
	switch {
	case a.hidesInsertID():
		return nil, refusal.New(refusal.MaskedWrite, "the new row's insert id could be a masked key, and no other may stand for it").
			WithHint("send it with query, which gives no insert id, or ask the user to allow the key")
	case a.Script:
		return p.estimateScript(ctx, e)
	case a.Undo != nil:
		e.Definitions.Hash = a.Undo.ID // its run goes by the schema of that moment
		return e, nil
	case a.Analysis.Write != nil && !a.isInner:
		// A new trigger or foreign key is not always a change to the tables that a run checks.
		var err error
		if e, err = p.Pin(ctx, e); err != nil {
			return nil, err
		}
	}
	if a.Analysis.ReadsDefinitions {
		if err := e.Snapshot.Verify(ctx, e.SQL); err != nil {
			return nil, err
		}
	}
	if e.Probe() {
		return e, p.Placeholders.Of(a.Caller).Check(a.Analysis.Placeholders)
	}
	brief, started := e.briefLimit(), time.Now()
	if brief > 0 && !a.MustWeigh && p.shapes.isLight(e) {
		e.Brief = brief
		return e, nil
	}
	err := p.weigh(ctx, e, e.statement())
	e.weighing = time.Since(started)
	return e, err
}

// Pin returns the plan with a hash of the definitions that it relies on, which its run checks.
func (p *Planner) Pin(ctx context.Context, e *Estimated) (*Estimated, error) {
	if e.Definitions.Hash != "" {
		return e, nil
	}
	// What cannot be weighed may depend on more of the schema than the relations that it names.
	if !e.weighable() {
		if err := e.Snapshot.Verify(ctx, e.SQL); err != nil {
			return nil, err
		}
	}
	pinned := *e
	err := e.Snapshot.Read(ctx, func(conn wire.Runner) (err error) {
		pinned.Definitions, err = conn.Definitions(ctx, e.statement())
		return err
	})
	if err != nil {
		return nil, p.Report.PlanningFailed(err, e.Probe())
	}
	return &pinned, nil
}

// weigh fills in the weight and the row bound of a stage that is still being made.
func (p *Planner) weigh(ctx context.Context, e *Estimated, statement wire.Statement) error {
	if !e.weighable() {
		return nil
	}
	a := e.Analysis
	if e.isInner && len(a.Reach.Changes) == 1 && a.Reach.Changes[0].Listed > 0 &&
		!strings.Contains(strings.ToUpper(e.shape), "SELECT") {
		// It only lists rows, as the first of its shape did.
		e.RowBound = a.Reach.Changes[0].Listed
		return nil
	}
	statement.SQL = cmp.Or(a.Timed, statement.SQL)
	facts := weight.Facts{
		Limit: a.Limit, Offset: a.Offset, WholeTable: a.Write != nil && a.Write.WholeTable, Relations: a.Relations,
		OnlyCatalog: (a.OnlyStructure || a.OnlyCounts()) && len(a.Relations) == 0,
	}
	weighed, err := e.explain(ctx, statement, facts)
	failure, isServers := errors.AsType[*wire.ServerError](err)
	if isServers && failure.State == stateNoSuchFunction && a.Pinned != nil {
		return a.Pinned
	}
	if err != nil {
		return p.Report.PlanningFailed(err, e.Probe())
	}
	e.Weight = &weighed
	if a.Write != nil {
		listed := a.Reach.Affected(func(change *effect.Change) int64 { return change.Listed })
		e.RowBound = max(e.RowBound, boundFor(int64(min(weighed.Rows, math.MaxInt32))), listed)
	}
	switch {
	case weighed.Verdict != weight.REFUSE:
	case e.mayAskHeavy() && !weighed.Hopeless:
		e.Heavy = true
	default:
		return e.refuseHeavy()
	}
	return nil
}

// boundFor is the row bound of a write that has not been counted, and is expected to change so many rows.
func boundFor(expected int64) int64 { return max(2*expected, expected+minBoundSlack) }

func (a *Analysed) explain(ctx context.Context, statement wire.Statement, facts weight.Facts) (weight.Weight, error) {
	// Planning is never long work.
	statement.Timeout = a.Snapshot.Limits().StatementTimeout
	var root *wire.Node
	err := a.Snapshot.Read(ctx, func(conn wire.Runner) (err error) {
		root, err = conn.Explain(ctx, statement)
		return err
	})
	if err != nil {
		return weight.Weight{}, err
	}
	limits := a.Snapshot.Limits()
	return weight.Weigh(root, facts, weight.Limits{
		Warn: limits.ExplainRowsWarn, Refuse: limits.ExplainRowsRefuse, Cost: limits.ExplainCostRefuse,
	}), nil
}
