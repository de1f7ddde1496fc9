package plan

import (
	"context"
	"slices"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/wire"
)

// The human may let a client's transaction run its inert writes unasked, and then decides on them all at its commit.

// writeList holds the writes that the question at the commit would show.
type writeList struct {
	steps []*Checked
	size  int
	// hasUnasked says that nobody has approved one of them.
	hasUnasked bool
}

// MayDefer reports whether a statement is of the kind that can wait for the commit, and has room in its list.
func (e *Estimated) MayDefer() bool {
	if e.Tx == nil || e.Tier() != syntax.TierWrite || e.Analysis.NeedsHuman {
		return false
	}
	return !slices.ContainsFunc(e.actions(), func(action policy.Action) bool { return action != policy.ActionWrite }) &&
		e.Tx.listed.hasRoom(e.SQL)
}

func (l writeList) hasRoom(sql string) bool {
	return len(l.steps) < syntax.MaxScriptStatements && l.size+len(sql) <= syntax.MaxScriptLength
}

// list notes a write that has run, with its true count.
func (t *Tx) list(step *Checked, written wire.WriteResult, unasked bool) {
	if !unasked && !t.listed.hasRoom(step.SQL) {
		return
	}
	ran := *step
	ran.Analysed, ran.changes = new(*step.Analysed), slices.Clone(step.changes)
	ran.diffs = nil
	ran.place = place{number: len(t.listed.steps) + 1, shape: shapeOf(step.Analysed)}
	if step.Analysis.Write != nil {
		ran.settle(written)
	}
	t.listed = writeList{append(t.listed.steps, &ran), t.listed.size + len(ran.SQL), t.listed.hasUnasked || unasked}
}

// Unapproved returns the transaction's writes as one script, if it may not commit until the human has seen them.
func (t *Tx) Unapproved(ctx context.Context) (*Checked, error) {
	if !t.listed.hasUnasked {
		return nil, nil
	}
	snapshot, err := t.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	last := t.listed.steps[len(t.listed.steps)-1]
	whole := &Analysed{
		Request:  Request{Caller: last.Caller, Settings: last.Settings, Script: true, Tx: t},
		Snapshot: snapshot, Analysis: &analyzer.Analysis{Verb: "COMMIT"}, ChangeID: t.change.ID, steps: t.listed.steps,
	}
	whole.sumUp()
	list := (&Estimated{Analysed: whole}).Unchecked()
	list.setSteps(whole.steps)
	list.noUndo, list.promisesUndo = t.keeper.NotKept, t.keeper.NotKept == ""
	return list, nil
}
