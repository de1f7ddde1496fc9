package proxy

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/approval"
	"github.com/locksql/locksql/proxy/placeholder"
	"github.com/locksql/locksql/proxy/plan"
	"github.com/locksql/locksql/proxy/report"
)

// offeredGrant is how long a grant lasts that the human gives along with a read's approval.
const offeredGrant = 30 * time.Minute

// statementSubject is a statement as the subject of a ticket.
type statementSubject struct {
	gate *Gate
	plan *plan.Estimated
	// renews is the id of the ticket that this one replaces.
	renews string
	// unbounded says that auto mode has left a write to the human.
	unbounded bool
	// checked is what the human was shown. It is final once the ticket is no longer waiting.
	checked *plan.Checked
}

// openTicket starts to get a statement decided.
func (g *Gate) openTicket(ctx context.Context, at *progress) error {
	pinned, err := g.planner.Pin(ctx, at.plan)
	if err != nil {
		return g.refuse(at.request, err)
	}
	subject := &statementSubject{gate: g, plan: pinned, checked: pinned.Unchecked(), unbounded: at.unbounded}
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
	g := s.gate
	for {
		checked, err := g.planner.Check(ctx, s.plan)
		if err != nil {
			return ticket.Decision{}, err
		}
		if g.autoApproves(s.plan) && !s.unbounded {
			if bounded := checked.Bounded(ctx); bounded != nil {
				s.checked = bounded
				return autoDecision(s.plan), nil
			}
			s.unbounded = true
		}
		s.checked = checked.Preview(ctx)
		decision, err := t.Ask(ctx, s.question())
		if decision.Choice == ticket.ChoiceRetype {
			g.planner.Placeholders.Forget(s.plan.Caller, s.checked.Values)
		}
		switch {
		case err != nil:
			return decision, err
		case decision.Approved:
			s.applyChoice(t, decision)
			return decision, nil
		case decision.Choice != ticket.ChoiceRetype:
			return decision, nil
		}
	}
}

func (s *statementSubject) question() *ticket.Ticket {
	question := s.gate.planner.Question(s.checked)
	question.Renews = s.renews
	if s.unbounded {
		question.NeverAuto = true
		question.Facts = append(question.Facts, ticket.Line{
			Tone: ticket.Warning, Text: "asked in auto mode: it reaches rows that cannot be counted, or more than limits.explain_rows_refuse",
		})
	}
	if s.gate.Switches().ShowResults {
		question.Facts = append(question.Facts, ticket.Line{Tone: ticket.Warning, Text: "result: shown here in clear"})
	}
	offer := func(choice ticket.Choice, format string, args ...any) {
		question.Offers = append(question.Offers, ticket.Offer{Choice: choice, Description: fmt.Sprintf(format, args...)})
	}
	unvetted, values, scope := s.plan.Analysis.UnvettedColumns(), s.checked.Values, s.offeredScope()
	if len(unvetted) > 0 {
		offer(ticket.ChoicePlain, "approve, and count as plain from now on: %s", report.Names(unvetted))
	}
	if scope != nil {
		offer(ticket.ChoiceGrant, "approve, and let this agent read %s for %s",
			strings.Join(scope.Tables, ", "), policy.ShortDuration(scope.Duration))
	}
	if len(values.Typed) > 0 {
		offer(ticket.ChoiceKeep, "approve, and keep %s for this agent's later statements", placeholder.Names(values.Typed))
	}
	if len(values.Typed)+len(values.Reused) > 0 {
		offer(ticket.ChoiceRetype, "type the values again")
	}
	return question
}

// offeredScope is the grant that the human may give along with a read's approval, if any.
func (s *statementSubject) offeredScope() *approval.Scope {
	p := s.plan
	if !grantable(p) || p.Snapshot.Limits().GrantMaxDuration == 0 || len(p.Analysis.Named) > approval.MaxTables {
		return nil
	}
	return approval.NewScope(p.Snapshot.Policy, p.DB, p.Analysis.Named, offeredGrant, api.Budget{})
}

// applyChoice does what the human asked for beside approving.
func (s *statementSubject) applyChoice(t *approval.Ticket, decision ticket.Decision) {
	g := s.gate
	var err error
	switch decision.Choice {
	case ticket.ChoicePlain:
		err = g.markPlain(s.plan.Analysis.UnvettedColumns())
	case ticket.ChoiceGrant:
		_, err = g.activate(t, decision, s.offeredScope())
	case ticket.ChoiceKeep:
		g.planner.Placeholders.Keep(s.plan.Caller, s.checked.Values)
	}
	if err != nil {
		g.report.Say(ticket.Danger, "the statement is approved, but the rest failed: "+err.Error())
	}
}

func (g *Gate) pending(t *approval.Ticket, next string) api.Pending {
	return api.Pending{Status: api.StatusPending, Ticket: t.ID, Lock: "locksql", Instance: g.config.Instance, Next: next}
}

func (g *Gate) pendingStatement(at *progress) api.Pending {
	next := "The human has not decided yet. Call run with this ticket to wait again; nothing runs until you do."
	p := at.plan
	if p.IsRead() && !p.Analysis.Inert() && len(p.Analysis.Placeholders) == 0 && g.Switches().Auto {
		next += " It is asked because hidden values can steer it, through " + strings.Join(p.Analysis.Reasons(), ", ") +
			". Where you can, filter, group and sort by keys and plain columns, and select the others bare."
	}
	return g.pending(at.ticket, next)
}

func (g *Gate) pendingAfterRollback(at *progress) api.Pending {
	answer := g.pending(at.ticket,
		"The write reached more rows than were approved, and was rolled back. Call run with this new ticket.")
	answer.Status, answer.StaleTicket = api.StatusStale, at.rolledBack
	return answer
}
