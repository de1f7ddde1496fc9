package console

import (
	"context"
	"errors"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/console/view"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/pii/scan"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// maxDifferences is how many lines the question about a change of columns lists.
const maxDifferences = 200

// classify does what the human chose on the page for some columns. It asks first if that loosens anything.
func (c *console) classify(ctx context.Context, verb view.Verb, columns []*view.Column) error {
	if !c.classifying.CompareAndSwap(false, true) {
		return errors.New("another change of columns waits for your answer")
	}
	defer c.classifying.Store(false)
	// An answer to the scan's own question would no longer be about what it showed.
	withdraw := c.withdrawProposals.Load()
	if withdraw != nil {
		(*withdraw)()
	}
	given, differences := c.answersFor(verb, columns)
	change, err := c.keeper.Preview(policy.Request{Rules: given.rules, Drop: given.dropped})
	if err != nil {
		return err
	}
	if change != nil {
		differences = append(differences, change.Differences...)
	}
	change = &policy.Change{From: c.keeper.InForce(), To: c.keeper.InForce(), Differences: differences}
	if change.Loosens() {
		confirmed, err := c.confirmColumns(ctx, change, len(columns))
		if !confirmed {
			return err
		}
	}
	c.applyAnswers(given)
	c.saveFindings()
	c.warnOfUnchanged(ctx, verb, columns)
	return nil
}

// answersFor turns a verb into rules. It also returns the loosenings that no rule shows: masks that are declined.
func (c *console) answersFor(verb view.Verb, columns []*view.Column) (given answers, declined []policy.Difference) {
	chosen, exact := map[catalog.ColumnName]bool{}, []scan.Proposal{}
	var patterns []pii.Pattern
	for _, column := range columns {
		chosen[column.ColumnName], patterns = true, append(patterns, pii.Exact(column.ColumnName))
		exact = append(exact, scan.Proposal{Rule: pii.Exact(column.ColumnName)})
	}
	open := proposalsAbout(c.proposals(), chosen)
	masks := scan.Rules(scan.Mask, exact...)
	switch verb {
	case view.Accept:
		given.accept(scan.Mask, withAdvice(open, scan.Mask))
		given.accept(scan.Plain, withAdvice(open, scan.Plain))
		return given, nil
	case view.Mask:
		given.rules = masks
	case view.Plain:
		given.rules.Plains = patterns
	case view.Allow:
		given.rules.Allows = patterns
	}
	given.settled = open
	given.dropped = c.keeper.Removable(masks.With(pii.Rules{Plains: patterns, Allows: patterns}).Without(given.rules))
	for _, proposal := range withAdvice(open, scan.Mask) {
		if verb != view.Mask {
			declined = append(declined, policy.Difference{
				Subject: string(proposal.Rule), Old: "redacted (" + proposal.Reason.Text() + ")", New: "readable", Loosens: true,
			})
		}
	}
	return given, declined
}

// proposalsAbout narrows proposals to some columns. One that is about others too gives way to exact rules.
func proposalsAbout(proposals []scan.Proposal, chosen map[catalog.ColumnName]bool) (about []scan.Proposal) {
	for _, proposal := range proposals {
		if !slices.ContainsFunc(proposal.Columns, func(name catalog.ColumnName) bool { return !chosen[name] }) {
			about = append(about, proposal)
			continue
		}
		for _, name := range proposal.Columns {
			if chosen[name] {
				proposal.Rule, proposal.Columns = pii.Exact(name), []catalog.ColumnName{name}
				about = append(about, proposal)
			}
		}
	}
	return about
}

func (c *console) confirmColumns(ctx context.Context, change *policy.Change, columns int) (bool, error) {
	// The tightenings are left out, so that they cannot push a loosening out of sight.
	change.Differences = slices.DeleteFunc(change.Differences, func(d policy.Difference) bool { return !d.Loosens })
	lines := heading("Your change of %s loosens the policy", terminal.Count(columns, "column"))
	listed := changeLines(change)
	lines = append(append(lines, capped(listed[:len(listed)-1], maxDifferences)...), listed[len(listed)-1])
	yes, err := c.screen.Confirm(ctx, applyChanges, lines...)
	if !yes {
		return false, err
	}
	name, err := c.nameFor(ctx, change)
	if err == nil && change.NeedsName() && name != c.Profile {
		err = errors.New("that is not the profile's name, so nothing has changed")
	}
	return err == nil, err
}

// warnOfUnchanged tells of the columns whose class a rule of their own does not decide.
func (c *console) warnOfUnchanged(ctx context.Context, verb view.Verb, columns []*view.Column) {
	wanted := map[view.Verb]catalog.Class{view.Mask: catalog.Masked, view.Plain: catalog.Plain, view.Allow: catalog.Plain}
	filter := &view.Filter{Tab: view.All}
	for _, column := range columns {
		filter.Keys = append(filter.Keys, column.Key())
	}
	now := c.listColumns(ctx).find(filter)
	others := now.Total - now.Tabs[string(wanted[verb])]
	if wanted[verb] != "" && len(columns) > 0 && others > 0 {
		c.tell(ticket.Warning, terminal.Count(others, "column")+" did not become "+string(wanted[verb])+
			": see the reason beside each. Rules that locksql did not write are changed in "+c.keeper.RuleFile())
	}
}
