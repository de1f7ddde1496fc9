package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/wire"
)

// A step that was only foreseen is checked in its turn. A failure says which step it was, and what stays.

// prepare returns a step as it will run. One that was foreseen goes through the stages now, in tx unless that is nil.
func (r *runner) prepare(ctx context.Context, tx *Tx, step *Checked) (*Checked, error) {
	fresh := *step
	if step.isForeseen {
		request := step.Request
		ctx = request.along(ctx)
		request.Tx, request.isForeseen = tx, false
		analysed, err := r.Analyse(ctx, request)
		if err != nil {
			return nil, err
		}
		estimated, err := r.Estimate(ctx, analysed)
		if err != nil {
			return nil, err
		}
		checked, err := r.checkFilled(ctx, estimated, r.whole.Values)
		if err == nil {
			err = checked.Withheld
		}
		if err != nil {
			return nil, err
		}
		if fresh, err = r.carryBounds(ctx, step, checked); err != nil {
			return nil, err
		}
	}
	fresh.Heavy = fresh.Heavy || r.whole.Heavy || r.whole.Script && r.whole.Tier() >= syntax.TierDDL
	return &fresh, nil
}

// carryBounds holds a step to the counts that the human saw of it, or with no human to those of a write alone.
func (r *runner) carryBounds(ctx context.Context, foreseen, fresh *Checked) (Checked, error) {
	if r.Unattended {
		fresh = fresh.Bounded(ctx)
		if fresh == nil || fresh.NeedsHuman() || fresh.CheckAnonymity() != nil {
			return Checked{}, &overrun{needsHuman: true}
		}
		return *fresh, nil
	}
	fresh.RowBound = foreseen.RowBound
	for _, change := range fresh.Analysis.Reach.Changes {
		n := counted{Change: change, bound: fresh.Exceeded}
		at := slices.IndexFunc(foreseen.changes, func(seen counted) bool { return seen.isLike(change) })
		switch {
		case fresh.Analysis.Write == nil:
			continue
		case foreseen.isDeferred:
			n.err, fresh.RowBound = errDepends, wire.NoBound
		case at >= 0:
			n = foreseen.changes[at]
			n.Change = change
		}
		if change.Uncounted != "" {
			n.err = errors.New(change.Uncounted)
		}
		fresh.changes = append(fresh.changes, n)
	}
	return *fresh, nil
}

var errDepends = errors.New("it depends on earlier DDL")

// scriptError is a script's failure, with the statements before it that are committed.
type scriptError struct {
	err  error
	step *Checked
	kept []api.Ran
}

func (e *scriptError) Error() string { return fmt.Sprintf("statement %d: %v", e.step.number, e.err) }

// Unwrap hides the cause once a part is committed, since nothing may then lead to a second run.
func (e *scriptError) Unwrap() error {
	if len(e.kept) > 0 {
		return nil
	}
	return e.err
}

// locate says in which statement of a script a failure for the agent lies, and then what became of the rest.
func (r Request) locate(err error, rest string) error {
	if r.number == 0 || !api.ForAgent(err) {
		return err
	}
	failure := *api.AsError(err)
	failure.Message = fmt.Sprintf("statement %d (line %d): %s%s", r.number, r.line, failure.Message, rest)
	if failure.Refusal == nil {
		return &failure
	}
	refused := *failure.Refusal
	refused.Message = failure.Message
	if refused.Span != nil {
		refused.Span = new(*refused.Span)
		refused.Span.Line += r.line - 1
	}
	return &refused
}

// scriptFailed words a script's failure, and says what of it stays.
func (p *Planner) scriptFailed(c *Checked, failure *scriptError) error {
	// The step's timeouts count against the script, and its errors are as secret as the script's.
	step, analysis := *failure.step, *failure.step.Analysis
	step.Analysed = new(*step.Analysed)
	step.Analysis, step.SQL, analysis.Causes = &analysis, c.SQL, c.Analysis.Causes
	if errors.Is(failure.err, wire.ErrPartlyDone) {
		step.SQL = failure.step.SQL
	}
	rest := "; the script changed nothing"
	switch {
	case len(failure.kept) > 0:
		rest = fmt.Sprintf("; statements 1 to %d ran and stay, and no later one does", len(failure.kept))
	case errors.Is(failure.err, wire.ErrOutcomeUnknown), errors.Is(failure.err, wire.ErrPartlyDone),
		errors.Is(failure.err, wire.ErrNoRollback):
		rest = ""
	}
	err := step.locate(p.RunFailed(&step, failure.err), rest)
	if len(failure.kept) == 0 {
		return err
	}
	// As an api.Error, not even a stale schema can have it planned again.
	final := api.AsError(err)
	final.Ran = failure.kept
	return final
}
