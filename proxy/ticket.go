package proxy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/weight"
	"github.com/locksql/locksql/wire"
)

// openTicket is a ticket on its way through the approver. It asks for a statement or for a grant.
type openTicket struct {
	id      string
	created time.Time
	caller  ticket.Requester
	plan    *plan
	scope   *scope
	// neverAuto says that only a human may approve.
	neverAuto bool
	// overLimit is the limit that keeps the ticket from the human, so that only a hub's rule can approve it.
	overLimit error
	withdraw  context.CancelCauseFunc

	// done is closed once the fields below are final.
	done chan struct{}
	// asked is nil where the gate's own auto mode decided.
	asked    *ticket.Ticket
	decision ticket.Decision
	// err is the answer to every run of a ticket that was not approved.
	err error
}

func (t *openTicket) settled() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// openTicket starts to get a statement decided, and returns at once: how long
// the vetting takes must not show.
func (g *Gate) openTicket(p *plan, renews string) (*openTicket, error) {
	open := &openTicket{caller: p.caller, plan: p, neverAuto: p.neverAuto()}
	return open, g.start(open, func(ctx context.Context) error { return g.decideStatement(ctx, open, renews) })
}

// start books a ticket and has decide settle it in the background.
func (g *Gate) start(open *openTicket, decide func(context.Context) error) error {
	ctx, withdraw := context.WithCancelCause(g.life)
	open.id, open.created, open.withdraw, open.done = ticket.NewID(), time.Now(), withdraw, make(chan struct{})
	record := g.ticketRecord(audit.Pending, open)
	// A value that must be typed takes the human too.
	ruleMayDecide := g.config.Instance != "" && !open.neverAuto && open.plan != nil && len(open.plan.analysis.Placeholders) == 0
	dropped, err := g.book.admit(open, &g.Profile().Limits, ruleMayDecide)
	if err != nil {
		withdraw(err)
		g.config.Human.Say(ticket.Warning, err.Error())
		record.Event, record.Ticket, record.Error = audit.Refused, "", err.Error()
		g.note(record)
		return err
	}
	g.recordUnused(dropped, "too many decided tickets waited for their run")
	if err := g.write(record, false); err != nil {
		open.err = err
		close(open.done)
		withdraw(err)
		return err
	}
	g.waiters.Go(func() {
		defer g.config.Changed()
		defer close(open.done)
		defer withdraw(nil)
		defer func() {
			if cause := recover(); cause != nil {
				open.err = g.Crashed(cause)
			}
		}()
		// A policy that changed before the ticket was in the book has not withdrawn it.
		err := g.checkTicket(open)
		if err == nil {
			err = decide(ctx)
		}
		open.err = g.settle(ctx, open, err)
	})
	return nil
}

func (g *Gate) decideStatement(ctx context.Context, open *openTicket, renews string) (err error) {
	p := open.plan
	for {
		if err := g.vet(ctx, p); err != nil {
			return err
		}
		if g.runsAlone(p) {
			open.decision = autoDecision(p)
			return nil
		}
		g.previewWrite(ctx, p)
		open.asked = g.describePlan(p, open.id)
		open.asked.Renews, open.asked.RuleOnly = renews, open.overLimit != nil
		g.completeTicket(open.asked, p)
		if open.decision, err = g.config.Approver.Decide(ctx, open.asked); err != nil || open.decision.Choice != ticket.ChoiceRetype {
			return err
		}
		g.typed.forget(p.typedNames())
		if g.config.Instance != "" {
			return ticket.ErrRenew // a hub decides a ticket once
		}
	}
}

// settle records how a ticket ended, and returns what a run of it answers: nil if it may run.
func (g *Gate) settle(ctx context.Context, open *openTicket, err error) error {
	if errors.Is(err, ticket.ErrNoRule) {
		err = open.overLimit
		g.config.Human.Say(ticket.Warning, err.Error())
	}
	err = cmp.Or(err, open.decision.Check(open.neverAuto))
	switch {
	case ctx.Err() != nil:
		record := g.ticketRecord(audit.Abandoned, open)
		answer := context.Cause(ctx)
		if g.life.Err() != nil {
			answer = api.Errorf(api.Failed, "the console's session ended before the decision")
		}
		record.Reason = api.AsError(answer).Message
		g.note(record)
		return answer
	case errors.Is(err, ticket.ErrRenew) && open.plan != nil:
		return err
	case errors.Is(err, ticket.ErrExpired), errors.Is(err, ticket.ErrRenew), errors.Is(err, ticket.ErrNoAnswer):
		g.note(g.ticketRecord(audit.Timeout, open))
		return errNotInTime()
	case errors.Is(err, wire.ErrStale):
		_, _ = g.reload(ctx, open.plan.lens.db, open.plan.lens.catalog) // a failure shows at the next request
		return g.refusedIfStale(open.plan, err)
	case err != nil:
		record := g.ticketRecord(audit.Refused, open)
		record.Error = err.Error()
		g.note(record)
		if isWorded(err) {
			return err
		}
		return api.Errorf(api.Failed, "nothing ran: %v", err)
	case !open.decision.Approved:
		return g.denied(open)
	}
	g.applyChoice(open)
	return nil
}

func (g *Gate) denied(open *openTicket) error {
	reason := oneLine(open.decision.Reason, maxChange)
	record := g.ticketRecord(audit.Denied, open)
	record.Decision, record.Reason = "denied", g.scrubText(reason)
	_ = g.write(record, true) // the answer is a denial either way
	if p := open.plan; p != nil && p.weight != nil && p.weight.Verdict == weight.REFUSE {
		return p.withheld
	}
	if reason != "" {
		reason = ": " + reason
	}
	return api.Errorf(api.Denied, "denied by the human%s; do not retry unless asked", reason)
}

// applyChoice does what the human asked for beside approving.
func (g *Gate) applyChoice(open *openTicket) {
	if open.asked == nil || open.decision.AutoRule != "" ||
		!slices.ContainsFunc(open.asked.Offers, func(offer ticket.Offer) bool { return offer.Choice == open.decision.Choice }) {
		return
	}
	var err error
	switch open.decision.Choice {
	case ticket.ChoicePlain:
		err = g.markPlain(open.plan.analysis.Unvetted)
	case ticket.ChoiceGrant:
		err = g.grantTablesOf(open)
	}
	if err != nil {
		g.config.Human.Say(ticket.Danger, "the statement is approved, but the rest failed: "+err.Error())
	}
}

func errNotInTime() error {
	return api.Errorf(api.Timeout, "the ticket expired and nothing ran; ask the user before sending it again")
}
