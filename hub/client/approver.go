package client

import (
	"context"
	"crypto/ecdh"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/ticket"
)

const (
	// A connection's ticket, and its approval, last less than their risk allows.
	connectWait, connectApproval = 10 * time.Minute, 5 * time.Minute
	// ruleApproval is how long an approval lasts that a rule of another kind of hub gave. Ours has no rules.
	ruleApproval = 5 * time.Minute
	// maxOpen is how many tickets are remembered. The oldest unused approval makes room.
	maxOpen = 1024
	// clockInterval is how often a waiting ticket looks at the wall clock.
	clockInterval = time.Second
)

// request is a ticket from its signing until its use.
type request struct {
	signed *protocol.Ticket
	salt   string
	// recipient opens the secret that a connection asked for.
	recipient *ecdh.PrivateKey
	decided   chan protocol.Raw

	// approval is set, under Approver.mu, once it has been verified.
	approval *protocol.Decision
	// spent marks an approval that was found too old, kept for the renewal to name.
	spent bool
}

// Decide implements ticket.Approver.
func (a *Approver) Decide(ctx context.Context, t *ticket.Ticket) (decision ticket.Decision, err error) {
	r, exact, err := a.translate(t)
	if err != nil {
		return decision, err
	}
	wire, err := r.signed.Sign(a.config.Key)
	if err != nil {
		return decision, fmt.Errorf("the ticket cannot be signed: %w", err)
	}
	a.remember(r)
	ctx, cancel := context.WithTimeoutCause(ctx, r.signed.Deadline().Sub(a.now()), ticket.ErrRenew)
	defer cancel()
	var answer protocol.Raw
	if err = a.submit(ctx, wire); err == nil {
		a.config.Waiting(t, exact)
		answer, err = a.await(ctx, r)
	}
	if err == nil {
		decision, err = a.accept(r, answer)
	}
	if !decision.Approved {
		a.mu.Lock()
		delete(a.open, t.ID)
		a.mu.Unlock()
	}
	if err != nil && !errors.Is(err, ticket.ErrRenew) {
		a.notify(t.ID, "withdraw")
	}
	return decision, err
}

func (a *Approver) remember(r *request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.open) >= maxOpen {
		oldest := ""
		for id, old := range a.open {
			if old.approval != nil && (oldest == "" || id < oldest) {
				oldest = id
			}
		}
		delete(a.open, oldest)
	}
	a.open[r.signed.ID] = r
}

func (r *request) lapsed(now time.Time) bool {
	life := r.signed.Risk.TTL()
	if r.signed.Kind == protocol.KindConnect {
		life = connectApproval
	} else if r.approval.AutoRule() != "" {
		life = ruleApproval
	}
	return now.Sub(r.approval.At.Time) > life
}

func (a *Approver) submit(ctx context.Context, wire []byte) error {
	err := a.post(ctx, "/v1/tickets", wire)
	refusal, answered := errors.AsType[*protocol.Error](err)
	if answered && refusal.Code == "expired" {
		return ticket.ErrRenew
	}
	return err
}

// await returns what the hub offers as a ticket's decision. A hub does not announce an expiry,
// and timers stand still while a laptop sleeps, so it follows the wall clock as the hub does.
func (a *Approver) await(ctx context.Context, r *request) (protocol.Raw, error) {
	for a.now().Before(r.signed.Deadline()) || len(r.decided) > 0 {
		select {
		case answer := <-r.decided:
			return answer, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(clockInterval):
		}
	}
	return nil, ticket.ErrRenew
}

// accept makes every check of a decision, and puts it in the gate's terms.
func (a *Approver) accept(r *request, wire protocol.Raw) (ticket.Decision, error) {
	d, err := protocol.ParseDecision(wire, a.config.HubKey)
	if err == nil {
		err = d.Answers(r.signed, a.now())
	}
	if errors.Is(err, protocol.ErrTooOld) {
		return ticket.Decision{}, ticket.ErrRenew
	}
	var opened []byte
	if err == nil && d.Secret != nil {
		opened, err = r.signed.Unseal(d.Secret, r.recipient)
	}
	if err != nil {
		err = fmt.Errorf("the hub's decision on ticket %s was refused: %w", r.signed.ID, err)
		a.config.Say(ticket.Danger, err.Error())
		return ticket.Decision{}, err
	}
	decision := ticket.Decision{
		Approved: d.Outcome == protocol.Approved, Reason: d.Reason, AutoRule: d.AutoRule(),
		Approver: d.Approver.ID, Facade: d.Facade, Signature: d.Sig,
	}
	choice, chosen := strings.CutPrefix(d.Reason, protocol.Chosen)
	if chosen && decision.AutoRule == "" {
		decision.Reason, decision.Choice = "", ticket.Choice(choice)
	}
	if d.Secret != nil {
		decision.Secret = new(secret.New(opened))
	}
	if decision.Approved {
		a.mu.Lock()
		defer a.mu.Unlock()
		r.approval, r.recipient = d, nil
	}
	return decision, nil
}

// Spend implements ticket.Approver. An approval lives only here, and is gone with its one use.
func (a *Approver) Spend(t *ticket.Ticket) error {
	a.mu.Lock()
	r := a.open[t.ID]
	usable := r != nil && r.approval != nil && !r.spent && !r.lapsed(a.now())
	if usable {
		delete(a.open, t.ID)
	} else if r != nil {
		r.spent = true
	}
	a.mu.Unlock()
	if !usable {
		return ticket.ErrRenew
	}
	if hash, _, err := planHash(t, r); err != nil || hash != r.approval.PlanHash || policyHash(t) != r.signed.PolicyFP {
		return errors.New("the plan is not the one that was approved")
	}
	a.notify(t.ID, "consumed")
	return nil
}

// renewal describes the ticket that a new one replaces, and forgets it.
func (a *Approver) renewal(of string) *protocol.Renewal {
	renewal := &protocol.Renewal{Of: of, Reason: protocol.RenewExpired, Changes: []protocol.Change{}}
	a.mu.Lock()
	defer a.mu.Unlock()
	old := a.open[of]
	if old != nil && old.approval != nil {
		renewal.Reason, renewal.ApprovedAt = protocol.RenewApprovalExpired, &old.approval.At
		delete(a.open, of)
	}
	return renewal
}
