package plan

import (
	"context"
	"errors"
	"slices"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/report"
	"github.com/locksql/locksql/proxy/schema"
	"github.com/locksql/locksql/wire"
)

// analyseForReview is the second try at a read that broke a rule on masked columns.
func analyseForReview(
	snapshot *schema.Snapshot, parsed *syntax.Statement, request Request, options analyzer.Options, err error,
) (*analyzer.Analysis, error) {
	refused, isRefusal := errors.AsType[*refusal.Refusal](err)
	profile := snapshot.Profile()
	if !isRefusal || request.Unmask || !analyzer.Reviewable(parsed, refused) || profile.Auto.Probe == policy.RuleDeny {
		return nil, err
	}
	options.Review = true
	analysis, reviewErr := snapshot.Analyzer.AnalyzeParsed(parsed, options)
	allowed := profile.MaskedReads == policy.MaskedReadsReview
	switch {
	case allowed && request.Tidied:
		return analysis, reviewErr
	case allowed && reviewErr == nil:
		return nil, refused.WithHint("send it with query, and the human reviews its rows; or %s", refused.Hint)
	}
	return nil, err
}

// Reviewed is a read's result, held until the human has seen it.
type Reviewed struct {
	// Masker has the tally of the rows.
	Masker *mask.Masker
	Rows   mask.Held
}

// ShowsRows reports whether the statement's ticket shows the very rows that an approval releases.
func (a *Analysed) ShowsRows() bool { return a.Analysis.Reviewed || a.Unmask && a.IsRead() }

// Review runs a read for the human's eyes, and returns the plan with its rows or with the failure withheld.
// One that times out comes back as heavy, with neither, if the human may be asked about that.
func (p *Planner) Review(ctx context.Context, c *Checked, options mask.Options) (*Checked, error) {
	// These reads need no approval to start, so they must not be able to take every connection.
	if !c.Heavy {
		if err := p.reviewing.Acquire(ctx); err != nil {
			return nil, err
		}
		defer p.reviewing.Release()
	}
	result, held := *c, &Reviewed{}
	held.Masker = mask.New(options, &held.Rows)
	err := p.Watch(ctx, c, func(ctx context.Context) error { return c.read(ctx, c.Statement(), held.Masker) })
	switch {
	case err == nil:
		result.Reviewed = held
	case schema.IsStale(err):
		return nil, err
	case errors.Is(err, wire.ErrTimeout) && !c.Heavy && c.mayAskHeavy():
		result.Heavy = true
	default:
		result.Withheld = p.RunFailed(c, err)
	}
	return &result, nil
}

// resultTable is the held rows, with a note on each column that is computed from masked ones.
func (c *Checked) resultTable() *ticket.Table {
	if c.Reviewed == nil {
		return nil
	}
	var used []catalog.ColumnName
	for _, use := range c.Analysis.MaskedUses {
		if !slices.Contains(used, use.Column) {
			used = append(used, use.Column)
		}
	}
	table := c.Reviewed.Rows.Table()
	table.Notes = make([]string, len(table.Columns))
	for i, output := range c.Analysis.Outputs {
		// A count has no sources of its own.
		from := slices.DeleteFunc(slices.Clone(used), func(name catalog.ColumnName) bool {
			return output.Mask != "" && !slices.Contains(output.Sources, name)
		})
		if output.Computed {
			table.Notes[i] = report.Names(from)
		}
	}
	return table
}

// KeysHidden reports whether a reviewed read redacts a computed output that another form of the query might show.
func (a *Analysed) KeysHidden() bool {
	return slices.ContainsFunc(a.Analysis.Outputs, func(output analyzer.Output) bool {
		return output.Computed && output.Mask != ""
	})
}
