package console

import (
	"context"
	"time"

	"github.com/locksql/locksql/internal/command"
	"github.com/locksql/locksql/internal/ticket"
)

// notifyPause is the least time between two runs of notify_command.
const notifyPause = 30 * time.Second

// desktopVariables let a program such as notify-send reach the human's desktop.
var desktopVariables = []string{"DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY"}

// waitKind is what waits for the human. It is all that notify_command learns of it.
type waitKind string

const (
	ticketWaits   waitKind = "ticket"
	questionWaits waitKind = "question"
)

// notifier runs a command when something waits for the human. Nothing ever waits for the notifier.
type notifier struct {
	// waits has a blocked sender for each wait that has not been announced.
	waits chan waitKind
	run   func(context.Context, waitKind) error
	fail  func(error)
}

// announce has a wait announced, unless done is called before its turn.
func (n *notifier) announce(kind waitKind) (done func()) {
	ended := make(chan struct{})
	go func() {
		select {
		case n.waits <- kind:
		case <-ended:
		}
	}()
	return func() { close(ended) }
}

// serve runs the command once for all that waits, and then pauses. It reports a failure once, until it changes.
func (n *notifier) serve(ctx context.Context) {
	reported := ""
	for {
		var kind waitKind
		select {
		case <-ctx.Done():
			return
		case kind = <-n.waits:
		}
		for more := true; more; {
			select {
			case <-n.waits:
			default:
				more = false
			}
		}
		pause := time.After(notifyPause)
		err := n.run(ctx, kind)
		if err == nil {
			reported = ""
		} else if err.Error() != reported && ctx.Err() == nil {
			reported = err.Error()
			n.fail(err)
		}
		select {
		case <-ctx.Done():
		case <-pause:
		}
	}
}

func (c *console) newNotifier() *notifier {
	return &notifier{
		waits: make(chan waitKind), run: c.runNotifyCommand,
		fail: func(err error) { c.screen.Say(ticket.Warning, err.Error()) },
	}
}

// notifyOf is for a console that serves. During the start-up, and in a command's dialogue, the human is there.
func (c *console) notifyOf(kind waitKind) (done func()) {
	humanAsked := c.inDialogue.Load() || c.classifying.Load()
	if !c.serving.Load() || c.profile().NotifyCommand == nil || kind == questionWaits && humanAsked {
		return func() {}
	}
	return c.notifier.announce(kind)
}

func (c *console) runNotifyCommand(ctx context.Context, kind waitKind) error {
	profile := c.profile()
	if profile.NotifyCommand == nil {
		return nil
	}
	_, err := command.Command{
		Key: "notify_command", Argv: profile.NotifyCommand, Check: c.session.CheckCommand, Inherit: desktopVariables,
		Env: []string{"LOCKSQL_PROFILE=" + profile.Name, "LOCKSQL_WAITING=" + string(kind)},
	}.Output(ctx)
	return err
}

// notifyingApprover is an approver whose tickets are announced, wherever they are decided.
type notifyingApprover struct {
	ticket.Approver
	console *console
}

func (a notifyingApprover) Decide(ctx context.Context, t *ticket.Ticket) (ticket.Decision, error) {
	defer a.console.notifyOf(ticketWaits)()
	return a.Approver.Decide(ctx, t)
}
