package proxy

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
)

// hubGrace is how long even a call that will not wait gives a hub's auto mode to answer.
const hubGrace = 250 * time.Millisecond

// resume waits for a ticket's decision, and runs its statement if it was approved.
func (g *Gate) resume(ctx context.Context, call Call, open *openTicket, fresh bool) (api.Result, error) {
	p := open.plan
	pending, err := g.await(ctx, call, open, fresh)
	switch {
	case errors.Is(err, ticket.ErrRenew):
		return g.renew(ctx, call, open)
	case err != nil:
		return nil, err
	case pending:
		return g.pending(api.StatusPending, open), nil
	}
	result, err := g.execute(ctx, call, p, authority{decision: open.decision, ticket: open.id, autoMode: open.asked == nil})
	return result, g.refusedIfStale(p, err)
}

// await waits for a ticket's decision. With no error and nothing pending, the
// ticket is spent and the caller alone may act on it. A fresh ticket is one whose
// id the client has not been told.
func (g *Gate) await(ctx context.Context, call Call, open *openTicket, fresh bool) (pending bool, err error) {
	wait := call.Wait
	if g.config.Instance != "" && !open.neverAuto {
		select {
		case <-open.done:
		case <-time.After(hubGrace):
			wait -= hubGrace
		}
	}
	if !open.settled() {
		if call.Waiting != nil {
			call.Waiting(open.id)
		}
		select {
		case <-open.done:
		case <-time.After(wait):
			if call.Waiting == nil {
				return true, nil
			}
			g.abandon(open, errNotInTime())
			return false, errNotInTime()
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		if fresh {
			g.abandon(open, api.Errorf(api.NoSuchPlan, "the client left before the decision"))
		}
		return false, ctx.Err()
	}
	if open.err != nil && !errors.Is(open.err, ticket.ErrRenew) {
		return false, open.err
	}
	// A connection that closed for idleness needs the human again, and must not cost the approval.
	if !fresh && open.err == nil && open.plan != nil {
		if err := g.config.Session.Connect(ctx); err != nil {
			return false, g.operationFailure("connecting", err)
		}
	}
	if !g.book.spend(open) {
		return false, errNoSuchPlan()
	}
	if open.err != nil || open.asked == nil {
		return false, open.err
	}
	if err = g.config.Approver.Spend(open.asked); err == nil || errors.Is(err, ticket.ErrRenew) && open.plan != nil {
		return false, err
	}
	return false, g.settle(g.life, open, err)
}

func (g *Gate) abandon(open *openTicket, cause error) {
	spent := g.book.spend(open)
	open.withdraw(cause)
	if <-open.done; spent {
		g.recordUnused(open, cause.Error())
	}
}

// renew asks again for a statement whose ticket or approval expired.
func (g *Gate) renew(ctx context.Context, call Call, expired *openTicket) (api.Result, error) {
	record := g.ticketRecord(audit.Renew, expired)
	open, err := g.reopen(ctx, expired.plan, expired.id)
	if err != nil {
		record.Decision, record.Error = "refused", api.AsError(err).Message
		g.note(record)
		return nil, err
	}
	record.Decision, record.Reason = "renewed", open.id
	g.note(record)
	return g.resume(ctx, call, open, true)
}

// reopen plans a statement again and opens a ticket in place of an earlier one.
func (g *Gate) reopen(ctx context.Context, old *plan, replaces string) (*openTicket, error) {
	p, err := g.prepareAgain(ctx, old)
	if err == nil {
		p, err = g.pin(ctx, p)
	}
	if err != nil {
		return nil, g.refused(old.caller, old.params(), err)
	}
	return g.openTicket(p, replaces)
}

func (g *Gate) pending(status api.TicketStatus, open *openTicket) api.Pending {
	next := "The human has not decided yet. Call run with this ticket to wait again; nothing runs until you do."
	if status == api.StatusStale {
		next = "The write changed more rows than were approved, and was rolled back. Call run with this new ticket."
	} else if open.scope != nil {
		next = "The human has not decided yet. Call grant with this ticket to wait again."
	} else if a := open.plan.analysis; a.Tier == syntax.TierRead && len(a.Steering) > 0 && len(a.Placeholders) == 0 && g.Switches().Auto {
		next += " It is asked because hidden values can steer it, through " + strings.Join(a.Steering, ", ") +
			". Where you can, filter, group and sort by keys and plain columns, and select the others bare."
	}
	return api.Pending{Status: status, Ticket: open.id, Lock: "locksql", Instance: g.config.Instance, Next: next}
}
