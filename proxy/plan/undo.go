package plan

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/undo"
	"github.com/locksql/locksql/wire"
)

// Owner names the principal that a change belongs to.
func Owner(caller ticket.Requester) string { return fmt.Sprint(caller.Kind, " ", caller.ID) }

// analyseUndo needs no analyzer: its statements are ours, and store only what we kept. So
// it may write masked columns. All that depends on the rows is left to previewUndo.
func (p *Planner) analyseUndo(ctx context.Context, request Request) (*Analysed, error) {
	snapshot, err := p.Schemas.Current(ctx, request.DB)
	if err != nil {
		return nil, err
	}
	if snapshot.Profile().Tier < syntax.TierWrite {
		return nil, refusal.New(refusal.Tier, "undo needs tier write, and this profile has tier read")
	}
	analysis := &analyzer.Analysis{Tier: syntax.TierWrite, Verb: "UNDO", Run: request.SQL, NeedsHuman: true}
	return &Analysed{Request: request, Snapshot: snapshot, Analysis: analysis, loggedSQL: request.SQL, ChangeID: ticket.NewID()}, nil
}

// reversal returns the opposite of the change, and a statement with the settings that its rows were read under.
func (p *Planner) reversal(c *Checked, known *catalog.Catalog) (*undo.Reversal, wire.Statement, error) {
	like := c.related("")
	like.Catalog = known
	change, err := p.Changes.Load(c.Undo.ID)
	if err != nil {
		return nil, like, err
	}
	like.Settings = change.Settings
	reversal, err := undo.Reverse(change, known)
	return reversal, like, err
}

func (p *Planner) previewUndo(ctx context.Context, c *Checked) {
	reversal, like, err := p.reversal(c, c.Snapshot.Catalog)
	if err == nil {
		err = c.Snapshot.Read(ctx, func(on wire.Runner) error { return reversal.Check(ctx, on, like) })
	}
	if err != nil {
		c.Withheld = p.Report.Failed("checking the rows", err)
		return
	}
	for _, part := range undo.Parts(reversal.Steps) {
		change := &effect.Change{Table: part.Relation, Event: part.Event}
		c.changes = append(c.changes, counted{Change: change, rows: part.Rows})
		c.RowBound += part.Rows
	}
	c.diffs = undo.Diffs(reversal.Steps, c.Snapshot.Limits().MaxCellChars)
}

// reverse is an undo's one step. What it does is kept in turn, so that it can be undone too.
func (r *runner) reverse(ctx context.Context, tx *Tx, c *Checked) (wire.WriteResult, error) {
	current, err := tx.Snapshot(ctx)
	if err != nil {
		return wire.WriteResult{}, err
	}
	reversal, like, err := r.reversal(c, current.Catalog)
	if err != nil {
		return wire.WriteResult{}, err
	}
	tx.keeper, tx.change.Undoes, tx.change.Settings = undo.Keeper{Steps: reversal.Steps}, c.Undo.ID, like.Settings
	return wire.RowsAffected(c.RowBound), reversal.Run(ctx, tx.Tx.Tx, like)
}

// write is a statement as the keeper of its rows needs it.
func (c *Checked) write(statement wire.Statement) undo.Write {
	a := c.Analysis
	return undo.Write{
		Statement: statement, Reach: a.Reach, TargetName: a.Write.TargetName, Returns: len(a.Outputs) > 0,
		Bind: func(sql string) string { return c.Values.Bind(c.Snapshot.Dialect(), sql) },
	}
}

// foresee reads the first rows that a change reaches, and finds out whether they can all be kept.
func (c *Checked) foresee(ctx context.Context) {
	limits, total, deadline := c.Snapshot.Limits(), int64(0), time.Now().Add(allCountsTime)
	for _, n := range c.changes {
		total += n.rows
	}
	sample := undo.Keeper{Sample: true}
	all := undo.Keeper{MaxRows: limits.UndoRows, NotKept: cmp.Or(c.neverKept(), undo.TooMany(total, limits.UndoRows))}
	for _, step := range c.statements() {
		if step.Analysis.Write == nil || step.isInner || time.Now().After(deadline) {
			continue
		}
		write := step.write(step.rowsQuery("", countTime))
		write.Verb = step.Analysis.Verb
		// The statement itself shows the rows that it lists, but for values that the human typed unseen.
		isListed := len(write.Reach.Changes) == 1 && write.Reach.Changes[0].Listed > 0 && step.Analysis.Placeholders == nil
		err := c.Snapshot.Read(ctx, func(on wire.Runner) error {
			if !isListed {
				_ = sample.Foresee(ctx, on, write) // it may name a column that earlier DDL will add
			}
			return all.Foresee(ctx, on, write)
		})
		if err != nil {
			all.GiveUp("its rows could not be read beforehand")
		}
	}
	c.diffs, c.noUndo, c.promisesUndo = undo.Diffs(sample.Steps, limits.MaxCellChars), all.NotKept, all.NotKept == ""
}

func (p *Planner) undoFact(c *Checked) ticket.Line {
	switch {
	case c.noUndo != "":
		return line(ticket.Warning, "it cannot be undone: %s", c.noUndo)
	case p.Changes.Lasts():
		return line(ticket.Normal, "it can be undone for %d days, unless its rows change again", undo.Life/(24*time.Hour))
	}
	return line(ticket.Normal, "it can be undone until this console ends, unless its rows change again")
}
