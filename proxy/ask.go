package proxy

import (
	"cmp"
	"context"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/approval"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/plan"
	"github.com/locksql/locksql/wire"
)

// statementSubject is a statement as the subject of a ticket.
type statementSubject struct {
	gate *Gate
	plan *plan.Estimated
	// renews is the id of the ticket that this one replaces.
	renews string
	// unbounded says that auto mode has left a write to the human.
	unbounded bool
	// unfolded says that the human wants to see every statement of a script.
	unfolded bool
	// commits says that the plan lists the writes of a transaction, which have run.
	commits bool
	// masking is for a read that is reviewed. It is settled at once, so that its reference number tells nothing.
	masking mask.Options
	// checked is what the human was shown. It is final once the ticket is no longer waiting.
	checked *plan.Checked
}

// openTicket starts to get a statement decided.
func (g *Gate) openTicket(ctx context.Context, at *progress) error {
	if at.plan.Settings.Lock != "" && at.plan.ShowsRows() {
		return g.refuse(at.request, refusal.New(refusal.MaskedFilter, "a read whose rows the human must see first "+
			"cannot lock them").WithHint("find the rows first, and lock them by their keys"))
	}
	if at.plan.Tx != nil && at.plan.Tx.LocksReads && at.plan.Probe() && !at.plan.ReadsNoRows() {
		// What is read for the human's eyes would lock the rows that hidden values pick, before any decision.
		return g.refuse(at.request, refusal.New(refusal.MaskedFilter, "hidden values can steer this statement, "+
			"so it cannot wait for the human in a serializable transaction").WithHint("send it at a lower isolation level"))
	}
	pinned, err := g.planner.Pin(ctx, at.plan)
	if err != nil {
		return g.refuse(at.request, err)
	}
	subject := &statementSubject{gate: g, plan: pinned, checked: pinned.Unchecked(), unbounded: at.unbounded}
	if pinned.ShowsRows() {
		subject.masking = g.maskOptions(pinned.Analysed, nil)
	}
	if at.replaces != nil {
		subject.renews = at.replaces.ID
	}
	t := &approval.Ticket{Caller: pinned.Caller, Subject: subject, PlanID: at.planID, Renewable: true}
	if err := g.tickets.Open(t); err != nil {
		return err
	}
	if at.replaces != nil {
		g.tickets.RecordRenewal(at.replaces, t, nil)
	}
	at.ticket = t
	return nil
}

// awaitStatement waits for a statement's ticket and spends it. It returns nil while the ticket is undecided.
func (g *Gate) awaitStatement(ctx context.Context, call Call, at *progress) (*approved, error) {
	subject := at.ticket.Subject.(*statementSubject)
	wait := approval.Wait{For: call.waitLeft(), Notify: call.Waiting, Unannounced: !at.resumed}
	state, err := g.tickets.Await(ctx, at.ticket, wait)
	switch {
	case state == approval.Denied && subject.checked.TooHeavy():
		// The human was told that it could not run, so the agent learns why rather than that they said no.
		return nil, subject.checked.Withheld
	case state == approval.Waiting || err != nil:
		return nil, err
	case state == approval.Approved:
		// A connection that closed for idleness needs the human again, and must not cost the approval.
		if err := g.config.Session.Connect(ctx); err != nil {
			return nil, g.report.Failed("connecting", err)
		}
	}
	if err := g.tickets.Spend(at.ticket); err != nil {
		return nil, err
	}
	return &approved{Checked: subject.checked, by: at.ticket.Authority()}, nil
}

func (s *statementSubject) Record(event audit.Event) *audit.Record {
	return s.gate.planner.Record(event, s.checked)
}

func (s *statementSubject) Check() error { return s.gate.checkPlan(s.plan) }

// Decide checks the statement and asks the human, for as long as they want to type its values again.
func (s *statementSubject) Decide(ctx context.Context, t *approval.Ticket) (ticket.Decision, error) {
	ctx = wire.WithSearchPath(ctx, s.plan.Settings.SearchPath)
	if s.commits {
		return s.reviewAndAsk(ctx, t)
	}
	for {
		checked, err := s.gate.planner.Check(ctx, s.plan)
		if err != nil {
			return ticket.Decision{}, err
		}
		if s.gate.autoApproves(&checked.Estimated) && !s.unbounded {
			bounded := checked.Bounded(ctx)
			if bounded != nil {
				s.checked = bounded
				return autoDecision(&bounded.Estimated), nil
			}
			s.unbounded = true
		}
		s.checked = s.gate.planner.Preview(ctx, checked)
		decision, err := s.reviewAndAsk(ctx, t)
		if err != nil || decision.Choice != ticket.ChoiceRetype {
			return decision, err
		}
		s.gate.planner.Placeholders.Of(s.plan.Caller).Forget(s.plan.Caller, s.checked.Values)
	}
}

// reviewAndAsk first runs a read whose rows the human must see. If that is heavy work, they are asked before it too.
func (s *statementSubject) reviewAndAsk(ctx context.Context, t *approval.Ticket) (ticket.Decision, error) {
	for s.plan.ShowsRows() && s.checked.Reviewed == nil && s.checked.Withheld == nil {
		if s.checked.Heavy {
			decision, err := s.allowHeavyReview(ctx, t)
			if err != nil || !decision.Approved {
				return decision, err
			}
		}
		reviewed, err := s.gate.planner.Review(ctx, s.checked, s.masking)
		if err != nil {
			return ticket.Decision{}, err
		}
		s.checked = reviewed
	}
	for {
		decision, err := s.ask(ctx, t)
		switch {
		case err == nil && decision.Choice == ticket.ChoiceTry:
			err = s.try(ctx, t, decision)
		case err == nil && decision.Choice == ticket.ChoiceUnfold:
			s.unfolded = true
		default:
			return decision, err
		}
		if err != nil {
			return ticket.Decision{}, err
		}
	}
}

// try runs a change for the human's eyes, and rolls it back. Its failure is theirs alone to see.
func (s *statementSubject) try(ctx context.Context, t *approval.Ticket, decision ticket.Decision) error {
	record := s.Record(audit.Try)
	record.Ticket = t.ID
	record.Sign(decision)
	if err := cmp.Or(s.gate.planner.RecordScript(s.checked), s.gate.report.WriteSynced(record)); err != nil {
		return err
	}
	s.checked = s.gate.planner.Try(ctx, s.checked, s.Check)
	return ctx.Err()
}

// allowHeavyReview decides whether a heavy read may run for the human's eyes. That releases no row.
func (s *statementSubject) allowHeavyReview(ctx context.Context, t *approval.Ticket) (ticket.Decision, error) {
	allowed := ticket.Decision{Approved: true}
	if s.gate.Switches().Auto && s.plan.Snapshot.Profile().Auto.Heavy == policy.RuleAuto {
		return allowed, nil
	}
	grant, err := s.gate.claimGrant(ctx, &s.checked.Estimated)
	if grant != nil {
		grant.Release()
	}
	if grant != nil || err != nil {
		return allowed, err
	}
	decision, err := s.ask(ctx, t)
	if err == nil && decision.Approved {
		err = t.SpendStep(decision, "to run for the human's review")
	}
	return decision, err
}

func (s *statementSubject) ask(ctx context.Context, t *approval.Ticket) (ticket.Decision, error) {
	decision, err := t.Ask(ctx, s.question())
	if err == nil && decision.Approved {
		s.applyChoice(t, decision)
	}
	return decision, err
}

func (g *Gate) pending(t *approval.Ticket, next string) api.Pending {
	return api.Pending{Status: api.StatusPending, Ticket: t.ID, Lock: "locksql", Instance: g.config.Instance, Next: next}
}

// pendingStatement tells the agent how to wait, and how to spare the human the next question.
// It goes by the estimated plan alone, since what the checks find is not the agent's to know.
func (g *Gate) pendingStatement(at *progress) api.Pending {
	next := "The human has not decided yet. Call run with this ticket to wait again; nothing runs until you do."
	p := at.plan
	switch {
	case p.ShowsRows():
		next = "The human reviews the rows first. Call run with this ticket to wait for them; do not send the query again."
	case len(p.Analysis.Placeholders) > 0:
		next = "The human types the values at the console, then decides. Call run with this ticket to wait again."
	case p.Heavy && !p.Probe() && p.Weight != nil:
		next += " It is asked because it is heavy: " + p.Weight.Summary + "."
	case p.IsRead() && !p.Analysis.Inert() && g.Switches().Auto:
		next += " It is asked because hidden values can steer it, through " + strings.Join(p.Analysis.Reasons(), ", ") +
			". Where you can, filter, group and sort by keys and plain columns, and select the others bare."
	}
	return g.pending(at.ticket, next)
}

func (g *Gate) pendingAfterRollback(at *progress) api.Pending {
	answer := g.pending(at.ticket,
		"The write went beyond what was approved, and was rolled back. Call run with this new ticket.")
	answer.Status, answer.StaleTicket = api.StatusStale, at.rolledBack
	return answer
}
