package plan

import (
	"context"
	"slices"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/wire"
)

// Each step of a script is estimated and counted, and the script gets the sums.

// eachStep takes a script's steps through a stage, for a stage of the whole that is still being made.
func (e *Estimated) eachStep(stage func(step *Checked) (*Checked, error)) error {
	whole := *e.Analysed
	whole.steps = slices.Clone(whole.steps)
	for i, step := range whole.steps {
		next, err := stage(step)
		if err != nil {
			return step.locate(err, "")
		}
		whole.steps[i], e.Heavy = next, e.Heavy || next.Heavy
	}
	e.Analysed = &whole
	return nil
}

func (p *Planner) estimateScript(ctx context.Context, e *Estimated) (*Estimated, error) {
	var hashes []byte
	err := e.eachStep(func(step *Checked) (*Checked, error) {
		ctx := step.along(ctx)
		if step.isForeseen {
			return step.withDropped(ctx), nil
		}
		next, err := p.Estimate(ctx, step.Analysed)
		if err == nil && !step.isInner {
			next, err = p.Pin(ctx, next)
		}
		if err != nil {
			return nil, err
		}
		hashes = append(hashes, next.Definitions.Hash...)
		return next.Unchecked(), nil
	})
	e.Definitions.Hash = Digest(hashes)
	if err == nil {
		err = p.Placeholders.Of(e.Caller).Check(e.Analysis.Placeholders)
	}
	return e, err
}

// withDropped asks what the CASCADE of foreseen DDL would take along now.
func (c *Checked) withDropped(ctx context.Context) *Checked {
	next := *c
	if c.Analysis.Cascade && c.Analysis.Write == nil {
		err := c.Snapshot.Read(ctx, func(conn wire.Runner) (err error) {
			next.Definitions, err = conn.Definitions(ctx, c.statement())
			return err
		})
		if err != nil {
			next.Definitions.Dropped = []string{"whatever depends on it by then"}
		}
	}
	return &next
}

func (c *Checked) boundedSteps(ctx context.Context) *Checked {
	steps := slices.Clone(c.steps)
	for i, step := range steps {
		if !step.isForeseen {
			steps[i] = step.Bounded(ctx)
		}
		if steps[i] == nil {
			return nil
		}
	}
	bounded := *c
	bounded.setSteps(steps)
	return &bounded
}

// countSteps counts as things stand. A step gets room for the rows that earlier ones may bring into its reach.
func (c *Checked) countSteps(ctx context.Context, withRoom bool) *Checked {
	type earlier struct {
		inserted, updated int64
		columns           []string
	}
	byTable, deadline := map[catalog.Name]earlier{}, time.Now().Add(allCountsTime)
	var steps []*Checked
	for _, step := range c.steps {
		if step.Analysis.Write == nil {
			steps = append(steps, step)
			continue
		}
		step = step.countChanges(ctx, withRoom, deadline, func(change *effect.Change) int64 {
			room := step.Exceeded
			for _, relation := range step.Analysis.Relations {
				before := byTable[relation.Name]
				room += before.inserted
				if before.updated > 0 && change.DependsOn(before.columns) {
					room += before.updated
				}
			}
			return room
		})
		for _, n := range step.changes {
			before := byTable[n.Table.Name]
			switch n.Event {
			case catalog.Insert:
				before.inserted += n.rows
			case catalog.Update:
				before.updated, before.columns = before.updated+n.rows, union(before.columns, n.Columns)
			default:
			}
			byTable[n.Table.Name] = before
		}
		steps = append(steps, step)
	}
	result := *c
	result.setSteps(steps)
	return &result
}

// setSteps gives a script other steps, and the sums of their counts for each table.
func (c *Checked) setSteps(steps []*Checked) {
	whole := *c.Analysed
	whole.steps = steps
	c.Analysed, c.changes = &whole, nil
	for _, step := range steps {
		for _, n := range step.changes {
			at := slices.IndexFunc(c.changes, func(sum counted) bool {
				return sum.isLike(n.Change) && (sum.err == nil) == (n.err == nil)
			})
			if at < 0 {
				at, c.changes = len(c.changes), append(c.changes, counted{Change: new(*n.Change), err: n.err})
			}
			sum := &c.changes[at]
			sum.rows, sum.room, sum.bound = sum.rows+n.rows, sum.room+n.room, sum.bound+n.bound
			sum.AtMost, sum.Columns = sum.AtMost || n.AtMost, union(slices.Clip(sum.Columns), n.Columns)
		}
	}
}

func (n counted) isLike(change *effect.Change) bool {
	return n.Table.Name == change.Table.Name && n.Event == change.Event && n.Cause == change.Cause
}
