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

// review takes the human through all that waits: agents' proposals, a change of the files, new columns.
func (c *console) review(ctx context.Context) error {
	c.poll(ctx)
	requests := c.gate.Requests.Proposals()
	if len(requests) > 0 {
		lines := heading("The agent proposes")
		for _, request := range requests {
			lines = append(lines, item(terminal.Plain.Span(request)))
		}
		c.screen.Reply(append(lines, terminal.Dim.Line(
			"A proposal changes nothing. To take one, edit the profile or its rule set, then :review."))...)
		c.gate.Requests.Dismiss(len(requests))
	}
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
	if ctx.Err() != nil {
		return nil
	}
	scanned, err := c.scan(ctx, newColumns)
	c.warnOfDeadRules()
	if err == nil && !scanned && change == nil && problem == nil && len(requests) == 0 {
		c.tell(ticket.Normal, "nothing waits for review")
	}
	return err
}

// decideChange asks about a loosening. Without an answer it goes on waiting.
func (c *console) decideChange(ctx context.Context, change *policy.Change) (applied bool, err error) {
	question, lines := "Apply these changes?", heading("The files of %s have changed", c.Profile)
	if change.First() {
		question, lines = "Apply this policy?", heading("The policy of %s, for you to approve once", c.Profile)
	}
	yes, err := c.screen.Confirm(ctx, question, append(lines, changeLines(change)...)...)
	if err != nil {
		return false, err
	}
	if !yes {
		if !change.First() {
			c.tell(ticket.Normal, "the approved policy stays in force")
		}
		return false, c.keeper.Refuse(change)
	}
	name := ""
	if change.NeedsName() {
		if name, err = c.screen.AskName(ctx,
			screen.Notice(ticket.Danger, c.Profile+" is a production profile")); err != nil {
			return false, err
		}
	}
	if err := c.keeper.Approve(change, name); err != nil {
		return false, err
	}
	c.screen.Reply(terminal.Green.Line("✓ policy applied"))
	return true, nil
}

// changeLines runs the defaults of a first policy together, by table, so that what was set stands out.
func changeLines(change *policy.Change) []terminal.Line {
	var lines []terminal.Line
	var tables []string
	defaults := map[string][]string{}
	for _, line := range change.Lines() {
		if line.Tone != ticket.Dim {
			lines = append(lines, item(screen.Style(line.Tone).Span(line.Text)))
			continue
		}
		key, value, _ := strings.Cut(line.Text, ": ")
		table, name, nested := strings.Cut(key, ".")
		if !nested {
			table, name = "keys", key
		}
		if defaults[table] == nil {
			tables = append(tables, table)
		}
		defaults[table] = append(defaults[table], name+"="+strings.ReplaceAll(value, ", ", ","))
	}
	for _, table := range tables {
		lines = append(lines, item(terminal.Dim.Span("default "+table+": "+strings.Join(defaults[table], "  "))))
	}
	return lines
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
