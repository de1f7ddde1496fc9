package console

import (
	"context"

	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
)

// reviewProposal shows an agent's note, or asks about the change that it proposes. Unanswered, it goes on waiting.
func (c *console) reviewProposal(ctx context.Context, proposal *proxy.Proposal) error {
	from := item(terminal.Dim.Span("from " + proposal.Caller.String()))
	if proposal.Request == nil {
		c.screen.Reply(append(heading("The agent leaves a note"), item(terminal.Plain.Span(proposal.Text)), from,
			item(terminal.Dim.Span("A note changes nothing. To act on it, edit the profile or its rule set.")))...)
		return nil
	}
	request, lines := *proposal.Request, append(heading("The agent proposes %s", proposal.Text), from)
	change, err := c.keeper.Preview(request)
	if change == nil {
		outcome := "that is in force already"
		if err != nil {
			outcome = "that cannot be applied: " + err.Error()
		}
		c.screen.Reply(append(lines, item(terminal.Plain.Span(outcome)))...)
		return nil
	}
	where := "y writes it into " + c.keeper.RuleFile()
	if request.Key != "" {
		where = "y writes it into " + c.keeper.ConfigFile()
		if c.keeper.ConfigFile() == "" {
			where = "y keeps it in this console's own state, until the config changes that key " +
				"or you type :revoke " + request.Key
		}
	}
	lines = append(append(lines, changeLines(change)...), item(terminal.Dim.Span(where)))
	yes, err := c.screen.Confirm(ctx, applyChanges, lines...)
	if err != nil {
		return err
	}
	if !yes {
		c.tell(ticket.Normal, "the approved policy stays in force")
		c.fail(c.keeper.Reject(change))
		return nil
	}
	name, err := c.nameFor(ctx, change)
	if err != nil {
		return err
	}
	before := c.keeper.InForce()
	c.fail(c.keeper.Accept(request, change, name))
	if c.keeper.InForce() != before {
		c.screen.Reply(terminal.Green.Line("✓ policy applied"))
		c.follow(ctx, change)
		c.poll(ctx)
	}
	return nil
}
