package console

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

const applyChanges = "Apply these changes?"

// review takes the human through all that waits: a change of the files, agents' proposals, new columns.
func (c *console) review(ctx context.Context) error {
	c.poll(ctx)
	problem := c.keeper.Problem()
	c.fail(problem)
	change := cmp.Or(c.keeper.Pending(), c.keeper.Refused())
	if change != nil {
		applied, err := c.decideChange(ctx, change)
		if err != nil {
			return err
		}
		if applied {
			c.follow(ctx, change)
		}
	}
	proposals := c.gate.Requests.Proposals()
	for _, proposal := range proposals {
		if err := c.reviewProposal(ctx, proposal); err != nil {
			return err
		}
		c.gate.Requests.Dismiss(proposal)
	}
	if ctx.Err() != nil {
		return nil
	}
	scanned, err := c.scan(ctx, false)
	c.warnOfDeadRules()
	if err == nil && !scanned && change == nil && problem == nil && len(proposals) == 0 {
		c.tell(ticket.Normal, "nothing waits for review")
	}
	return err
}

// decideChange asks about a loosening. Without an answer it goes on waiting.
func (c *console) decideChange(ctx context.Context, change *policy.Change) (applied bool, err error) {
	var yes bool
	if change.First() {
		yes, err = c.confirmFirst(ctx, change.To)
	} else {
		lines := append(heading("Proposed changes to the policy of %s", c.Profile), changeLines(change)...)
		yes, err = c.screen.Confirm(ctx, applyChanges, lines...)
	}
	if err != nil {
		return false, err
	}
	if !yes {
		if !change.First() {
			c.tell(ticket.Normal, "the approved policy stays in force")
		}
		return false, c.keeper.Refuse(change)
	}
	name, err := c.nameFor(ctx, change)
	if err != nil {
		return false, err
	}
	if err := c.keeper.Approve(change, name); err != nil {
		return false, err
	}
	c.screen.Reply(terminal.Green.Line("✓ policy applied"))
	return true, nil
}

// confirmFirst sums up a whole policy, and lists it on request.
func (c *console) confirmFirst(ctx context.Context, first *policy.Policy) (bool, error) {
	const list = "l"
	lines := heading("The policy of %s, for you to approve once", c.Profile)
	for _, sentence := range first.Summary() {
		line := item(terminal.Dim.Span("· "), screen.Style(sentence.Tone).Span(sentence.Text))
		line.Hang = 2
		lines = append(lines, line)
	}
	lines = append(lines, terminal.Line{}, item(terminal.Bold.Span(list), terminal.Dim.Span(" lists every key and rule")))
	for {
		answer, err := c.screen.Consent(ctx, "Apply this policy? [y/N]", lines...)
		if !strings.EqualFold(answer, list) {
			return ticket.IsYes(answer), err
		}
		lines = append(heading("Every key and rule of %s; defaults are dim", c.Profile), items(first.Lines())...)
	}
}

// nameFor asks for the profile's name, if the change needs it.
func (c *console) nameFor(ctx context.Context, change *policy.Change) (string, error) {
	if !change.NeedsName() {
		return "", nil
	}
	return c.screen.AskName(ctx, screen.Notice(ticket.Danger, c.Profile+" is a production profile"))
}

// poll takes in what changed in the files.
func (c *console) poll(ctx context.Context) {
	update := c.keeper.Poll()
	if update.Applied != nil {
		c.follow(ctx, update.Applied)
	}
	c.report(update)
}

func (c *console) report(update policy.Update) {
	if update.Applied != nil {
		c.screen.Reply(capped(append(heading("The policy was tightened"), changeLines(update.Applied)...), maxListed)...)
	}
	if update.Pending != nil {
		c.tell(ticket.Warning, "the files loosen the policy: new statements are refused until you type :review")
	}
	if update.Problem != nil {
		c.tell(ticket.Danger, update.Problem.Error())
	}
	if update.Notice != "" {
		c.tell(ticket.Warning, update.Notice)
	}
}

// follow brings the running session in line with a change that is now in force.
func (c *console) follow(ctx context.Context, change *policy.Change) {
	c.gate.Refresh()
	from, to := &change.From.Profile, &change.To.Profile
	switch {
	case to.Auto.Connect == policy.RuleDeny:
		c.end(errors.New("the profile now refuses to connect (auto.connect = deny)"))
	case change.AltersConnection():
		c.end(ending("the profile's connection changed; start the console again"))
	case to.Production && !from.Production:
		c.end(ending("the profile is now a production one; start the console again"))
	case change.RepeatsStartChecks():
		c.spawn(func() { c.fail(c.inspectAgain(ctx)) })
	}
}
