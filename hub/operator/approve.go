package operator

import (
	"context"
	"errors"
	"sync"

	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// ErrGone withdraws the question of a ticket that no longer waits.
var ErrGone = errors.New("the ticket was decided elsewhere, withdrawn or expired")

// Approve asks for each pending ticket until ctx ends or, with once, until none is left.
func (r *Remote) Approve(ctx context.Context, device terminal.Device, once bool) error {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	open := map[string]context.CancelCauseFunc{}
	for version := int64(0); ; {
		queue, err := r.Queue(ctx, version)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return errors.New("the hub has stopped")
		}
		still := map[string]context.CancelCauseFunc{}
		for _, item := range queue.Tickets {
			still[item.ID] = open[item.ID]
			if still[item.ID] == nil {
				question, withdraw := context.WithCancelCause(ctx)
				still[item.ID] = withdraw
				asking.Go(func() { r.decideItem(question, Labelled{device, item.Instance + " "}, item) })
			}
			delete(open, item.ID)
		}
		for _, withdraw := range open {
			withdraw(ErrGone)
		}
		open, version = still, queue.Version
		if once && len(open) == 0 {
			return nil
		}
	}
}

func (r *Remote) decideItem(ctx context.Context, device terminal.Device, item server.Item) {
	signed, err := protocol.ParseTicket(item.Ticket)
	if err != nil {
		screen.New(device).Say(ticket.Danger, "ticket "+item.ID+" cannot be read: "+err.Error())
		return
	}
	AskAndDecide(ctx, device, signed, r.exact(ctx, item.Instance, item.ID), func(verdict server.Verdict) error {
		// The decision itself ends ctx.
		return r.Decide(context.WithoutCancel(ctx), item.Instance, item.ID, verdict)
	})
}

// AskAndDecide asks the human, and hands the verdict to decide. It asks again while the hub cannot store the answer,
// as on a full disk. A ticket that cannot be put to the human is denied.
func AskAndDecide(
	ctx context.Context, device terminal.Device, signed *protocol.Ticket, exact []byte, decide func(server.Verdict) error,
) {
	human, name := screen.New(device), "ticket "+signed.ID
	for {
		verdict, askErr := Ask(ctx, device, signed, exact)
		switch {
		case errors.Is(askErr, ErrGone):
			human.Say(ticket.Dim, name+" was decided elsewhere, withdrawn or expired")
			return
		case ctx.Err() != nil && askErr != nil, errors.Is(askErr, terminal.ErrClosed):
			return
		case askErr != nil:
			human.Say(ticket.Danger, name+" is denied: "+askErr.Error())
			verdict = server.Verdict{Reason: askErr.Error()}
		}
		err := decide(verdict)
		if err == nil {
			return
		}
		human.Reply(screen.Notice(ticket.Danger, "your answer to "+name+" did not count: "+err.Error()))
		// If the ticket has ended, ctx ends too, and withdraws the next question.
		if askErr != nil || ctx.Err() != nil {
			return
		}
	}
}
