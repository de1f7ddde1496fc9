package approval

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/report"
)

// Subject is what a ticket asks for, such as a statement or a grant.
type Subject interface {
	// Record describes the subject for the audit log.
	Record(event audit.Event) *audit.Record
	// Check fails once no approval could put the subject into effect.
	Check() error
	// Decide gets the subject decided, usually through t.Ask. It runs in the background.
	Decide(ctx context.Context, t *Ticket) (ticket.Decision, error)
}

// State is how far a ticket has come. It changes once, from Waiting.
type State uint8

// The states.
const (
	Waiting State = iota
	Approved
	Denied
	// Lapsed is a ticket that expired, and whose subject the next call may ask for again.
	Lapsed
	// Failed is any other end: it expired for good, was withdrawn, or could not be asked.
	Failed
)

// Ticket is one request on its way through the approver.
type Ticket struct {
	ID      string
	Caller  ticket.Requester
	Subject Subject
	// PlanID is the plan that the ticket was opened for, by whose id it can be resumed too.
	PlanID string
	// Renewable says that the subject can be asked for again when an approver lets its ticket lapse.
	Renewable bool

	created  time.Time
	owner    *Tickets
	withdraw context.CancelCauseFunc

	// done is closed once the fields below are final.
	done  chan struct{}
	state State
	// asked is what the approver saw. It is nil if the subject asked nobody.
	asked    *ticket.Ticket
	decision ticket.Decision
	// err is the answer to every call that resumes a ticket which was not approved.
	err error
}

// State returns the ticket's state.
func (t *Ticket) State() State {
	select {
	case <-t.done:
		return t.state
	default:
		return Waiting
	}
}

// Authority is what an approved ticket gives its statement.
func (t *Ticket) Authority() Authority {
	return Authority{Decision: t.decision, Ticket: t.currentID(), AutoMode: t.asked == nil}
}

// currentID is the id under which the approver and the audit log know the ticket's latest question.
func (t *Ticket) currentID() string {
	if t.asked != nil {
		return t.asked.ID
	}
	return t.ID
}

// Ask puts a question to the approver, and again for as long as the approval is one that the profile does not count.
func (t *Ticket) Ask(ctx context.Context, question *ticket.Ticket) (ticket.Decision, error) {
	needsOther := func() bool { return t.Caller.Kind == ticket.Token && t.owner.Report.Profile().SecondPerson }
	wanted := "the passkey of someone other than " + t.Caller.Owner
	for note := "an approval needs " + wanted; ; {
		asked := *question
		if needsOther() {
			asked.Facts = append(slices.Clone(asked.Facts), ticket.Line{Role: ticket.Headline, Text: note})
		}
		decision, err := t.askOnce(ctx, &asked)
		name, isNamed := strings.CutPrefix(decision.Approver, "passkey:")
		byOther := isNamed && !strings.EqualFold(name, t.Caller.Owner)
		if err != nil || !decision.Approved || decision.Choice == ticket.ChoiceUnfold || byOther || !needsOther() {
			return decision, err
		}
		note = "that approval does not count: it needs " + wanted
		record := t.record(audit.Refused)
		record.Error = note
		record.Sign(decision)
		t.owner.Report.Note(record)
	}
}

// askOnce gives a further question a new id, since an id is decided once.
// A choice that the question did not offer, or that no human made, is dropped from the decision.
func (t *Ticket) askOnce(ctx context.Context, question *ticket.Ticket) (ticket.Decision, error) {
	isFirst := t.asked == nil
	question.ID, t.asked = t.ID, question
	if !isFirst {
		question.ID = ticket.NewID()
		record := t.record(audit.Pending)
		record.Reason = "a further question of ticket " + t.ID
		if err := t.owner.Report.Write(record); err != nil {
			return ticket.Decision{}, err
		}
	}
	decision, err := t.owner.Approver.Decide(ctx, question)
	offered := slices.ContainsFunc(question.Offers, func(offer ticket.Offer) bool { return offer.Choice == decision.Choice })
	if !offered || decision.AutoRule != "" {
		decision.Choice = ""
	}
	if err != nil {
		return decision, err
	}
	return decision, errors.Join(decision.Check(question.NeverAuto), ctx.Err())
}

// SpendStep uses up and records the approval of a question that is not the ticket's last.
func (t *Ticket) SpendStep(decision ticket.Decision, what string) error {
	if err := t.owner.Approver.Spend(t.asked); err != nil {
		return err
	}
	record := t.record(audit.Approved)
	record.Decision, record.Reason = "approved", what
	record.Sign(decision)
	return t.owner.Report.WriteSynced(record)
}

func (t *Ticket) record(event audit.Event) *audit.Record {
	record := t.Subject.Record(event)
	record.Ticket = t.currentID()
	if t.decision != (ticket.Decision{}) {
		record.Sign(t.decision)
	}
	return record
}

// conclude records how a ticket ended, and returns its state with the answer to its calls.
func (ts *Tickets) conclude(ctx context.Context, t *Ticket, err error) (State, error) {
	switch {
	case ctx.Err() != nil:
		answer := context.Cause(ctx)
		record := t.record(audit.Abandoned)
		record.Reason = api.AsError(answer).Message
		ts.Report.Note(record)
		return Failed, answer
	case errors.Is(err, ticket.ErrRenew) && t.Renewable:
		return Lapsed, err
	case errors.Is(err, ticket.ErrExpired), errors.Is(err, ticket.ErrRenew), errors.Is(err, ticket.ErrNoAnswer):
		ts.Report.Note(t.record(audit.Timeout))
		return Failed, errNotInTime()
	case err != nil:
		record := t.record(audit.Refused)
		record.Error = err.Error()
		ts.Report.Note(record)
		if api.ForAgent(err) {
			return Failed, err
		}
		return Failed, api.Errorf(api.Failed, "nothing ran: %v", err)
	case !t.decision.Approved:
		return Denied, ts.recordDenial(t)
	}
	return Approved, nil
}

func (ts *Tickets) recordDenial(t *Ticket) error {
	reason := report.OneLine(t.decision.Reason, report.MaxReason)
	record := t.record(audit.Denied)
	record.Decision, record.Reason = "denied", ts.Report.Scrub(reason)
	_ = ts.Report.WriteSynced(record) // the answer is a denial either way
	if reason != "" {
		reason = ": " + reason
	}
	return api.Errorf(api.Denied, "denied by the human%s; do not retry unless asked", reason)
}

// RecordUnused puts on record an approval that took no effect. Other endings are there already.
func (ts *Tickets) RecordUnused(t *Ticket, why string) {
	if t.State() == Approved {
		record := t.record(audit.Abandoned)
		record.Reason = why
		ts.Report.Note(record)
	}
}

// RecordRenewal notes that a lapsed ticket was replaced by another, or why it could not be.
func (ts *Tickets) RecordRenewal(lapsed, next *Ticket, err error) {
	record := lapsed.record(audit.Renew)
	if err != nil {
		record.Decision, record.Error = "refused", api.AsError(err).Message
	} else {
		record.Decision, record.Reason = "renewed", next.ID
	}
	ts.Report.Note(record)
}

func errNotInTime() error {
	return api.Errorf(api.Timeout, "the ticket expired and nothing ran; ask the user before sending it again")
}
