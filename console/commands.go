package console

import (
	"context"
	"strings"
	"time"

	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

var help = [][2]string{
	{"Shift+Tab", "switch between manual and auto mode (or :mode)"},
	{"Ctrl-O", "show results here in clear, or stop (or :results)"},
	{"Ctrl-X", "cancel the heavy statements and the DDL that are running (or :cancel)"},
	{":unmask", "let the agent ask for unmasked output, or stop"},
	{":review", "go through policy changes, and what the agent and the scan propose"},
	{":scan", "scan again every column that no rule names"},
	{":undo [ID]", "list the recent changes, or undo one"},
	{":status", "show the connection, the limits and the grants"},
	{":revoke [ID]", "end every grant, or one; or a KEY that a proposal set outside the config"},
	{":quit", "end the session (or Ctrl-C)"},
}

// handleInput acts on the human's keys and commands. Until the console serves, only quitting counts.
func (c *console) handleInput(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-c.device.Events():
			c.lastKey.Store(time.Now().UnixNano())
			switch {
			case event.Kind == terminal.EventQuit:
				c.end(ending("quit"))
			case !c.serving.Load():
			case event.Kind == terminal.EventShiftTab:
				c.fail(c.flip(&autoMode, event.Asking))
			case event.Kind == terminal.EventCtrlO:
				c.fail(c.flip(&clearResults, event.Asking))
			case event.Kind == terminal.EventCtrlX:
				c.cancelLongRuns()
			default:
				c.command(ctx, event.Command)
			}
		}
	}
}

func (c *console) command(ctx context.Context, line string) {
	name, argument, _ := strings.Cut(line, " ")
	switch strings.ToLower(name) {
	case "":
	case ":mode":
		c.fail(c.flip(&autoMode, false))
	case ":results":
		c.fail(c.flip(&clearResults, false))
	case ":cancel":
		c.cancelLongRuns()
	case ":unmask":
		c.runDialogue(ctx, c.flipUnmask)
	case ":review":
		c.runDialogue(ctx, c.review)
	case ":scan":
		c.runDialogue(ctx, c.rescan)
	case ":undo":
		c.undo(ctx, strings.TrimSpace(argument))
	case ":status":
		c.screen.Reply(c.statusLines()...)
	case ":revoke":
		c.revoke(ctx, strings.TrimSpace(argument))
	case ":quit", ":q":
		c.end(ending("quit"))
	case ":help", ":?":
		c.screen.Reply(screen.Help(help, nameWidth)...)
	default:
		c.tell(ticket.Dim, "that is not a command, and no question is open; :help lists the commands")
	}
}

// runDialogue runs a command that asks questions, while keys and other commands go on working.
func (c *console) runDialogue(ctx context.Context, dialogue func(context.Context) error) {
	if !c.inDialogue.CompareAndSwap(false, true) {
		c.tell(ticket.Normal, "another command is still at work")
		return
	}
	c.spawn(func() {
		err := dialogue(ctx)
		c.inDialogue.Store(false)
		c.lastKey.Store(time.Now().UnixNano())
		if ctx.Err() == nil {
			c.fail(err)
		}
		c.redraw()
	})
}

func (c *console) revoke(ctx context.Context, id string) {
	if c.keeper.Withdraw(strings.ToLower(id)) {
		c.tell(ticket.Normal, "the config decides "+id+" again")
		c.poll(ctx)
		return
	}
	ended := c.gate.Grants.Revoke(id)
	switch {
	case ended > 0:
		c.tell(ticket.Normal, terminal.Count(ended, "grant")+" revoked")
	case id == "":
		c.tell(ticket.Normal, "no grant is active")
	default:
		c.tell(ticket.Normal, "no active grant has that id; :status lists them")
	}
}
