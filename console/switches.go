package console

import (
	"context"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
)

// toggle is one of the gate's switches. On is always the setting that allows more.
type toggle struct {
	field   func(*proxy.Switches) *bool
	event   audit.Event
	on, off position
}

// position is one side of a toggle: its name in the audit log, and what it means.
type position struct{ name, meaning string }

var (
	autoMode = toggle{
		field: func(s *proxy.Switches) *bool { return &s.Auto }, event: audit.Mode,
		on:  position{"auto", "auto mode: what the profile's auto rules allow runs with no question"},
		off: position{"manual", "manual mode: every statement asks"},
	}
	clearResults = toggle{
		field: func(s *proxy.Switches) *bool { return &s.ShowResults }, event: audit.Results,
		on: position{
			"clear", "results are shown here in clear, and stay in this terminal's scrollback; " +
				"the agent still gets them masked",
		},
		off: position{"masked", "results are no longer shown here"},
	}
	unmasking = toggle{
		field: func(s *proxy.Switches) *bool { return &s.Unmask }, event: audit.Unmask,
		on:  position{"allowed", "the agent may now ask for unmasked output"},
		off: position{"off", "unmasked output is off, and open requests for it are refused"},
	}
)

func (c *console) isOn(t *toggle) bool { return *t.field(new(c.gate.Switches())) }

// set turns a switch on only once that is audited, and off whatever happens.
func (c *console) set(t *toggle, on bool) error {
	c.switching.Lock()
	defer c.switching.Unlock()
	to, tone := t.off, ticket.Normal
	if on {
		to, tone = t.on, ticket.Warning
		if c.profile().Production {
			tone = ticket.Danger
		}
	}
	record := audit.Record{Event: t.event, Decision: to.name, DecidedBy: "human"}
	if t == &autoMode && c.HubModes != nil {
		record.Reason = "following the hub"
	}
	err := c.record(record)
	if err != nil && on {
		return err
	}
	switches := c.gate.Switches()
	*t.field(&switches) = on
	c.gate.SetSwitches(switches)
	c.tell(tone, to.meaning)
	c.redraw()
	return err
}

// followHubMode keeps the console in the mode that its hub sets. It waits for the first, so that no read comes before it.
func (c *console) followHubMode(ctx context.Context) error {
	if c.HubModes == nil {
		return nil
	}
	applyNext := func() {
		select {
		case auto := <-c.HubModes:
			if auto != c.isOn(&autoMode) {
				c.fail(c.set(&autoMode, auto))
			}
		case <-ctx.Done():
		}
	}
	applyNext()
	c.spawn(func() {
		for ctx.Err() == nil {
			applyNext()
		}
	})
	return nil
}

// flip turns a switch over, but never on while one of the console's own questions waits.
func (c *console) flip(t *toggle, asking bool) error {
	on := !c.isOn(t)
	switch {
	case t == &autoMode && c.Instance != "":
		c.tell(ticket.Normal, "the hub sets this console's mode: switch it there")
	case on && asking:
		c.tell(ticket.Normal, "answer the question first")
	default:
		return c.set(t, on)
	}
	return nil
}

func (c *console) flipUnmask(ctx context.Context) error {
	if c.isOn(&unmasking) {
		return c.set(&unmasking, false)
	}
	yes, err := c.screen.Confirm(ctx, "Allow unmasked output?", terminal.Plain.Line(
		"The agent could then ask for personal data in clear. What it gets leaves this machine with its conversation."))
	if !yes {
		return err
	}
	return c.set(&unmasking, true)
}
