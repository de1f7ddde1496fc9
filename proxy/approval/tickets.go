package approval

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/report"
)

// maxDecided is how many decided tickets of one principal wait to be spent, or to repeat their answer.
const maxDecided = 256

// Tickets holds the tickets that wait for a decision or for their use. It is safe for concurrent use.
type Tickets struct {
	Approver ticket.Approver
	Report   *report.Reporter
	// Changed is called when a ticket has been decided. It must not block.
	Changed func()

	deciding sync.WaitGroup
	mu       sync.Mutex
	closed   bool
	// open is in order of age.
	open []*Ticket
	// recent holds when each ticket of a principal's current window was opened.
	recent map[ticket.Principal][]time.Time
}

// Open gives t an id and starts to get it decided. It returns at once, since how long
// the subject's checks take must not show.
func (ts *Tickets) Open(t *Ticket) error {
	ctx, withdraw := context.WithCancelCause(session.WithCaller(context.Background(), t.Caller.Principal))
	t.ID, t.created, t.owner, t.withdraw, t.done = ticket.NewID(), time.Now(), ts, withdraw, make(chan struct{})
	record := t.record(audit.Pending)
	dropped, err := ts.admit(t, &ts.Report.Profile().Limits)
	if err != nil {
		withdraw(err)
		ts.Report.Say(ticket.Warning, err.Error())
		record.Event, record.Ticket, record.Error = audit.Refused, "", err.Error()
		ts.Report.Note(record)
		return err
	}
	if dropped != nil {
		ts.RecordUnused(dropped, "too many decided tickets waited for their run")
	}
	if err := ts.Report.Write(record); err != nil {
		ts.finish(t, Failed, err)
		return err
	}
	go ts.decide(ctx, t)
	return nil
}

func (ts *Tickets) decide(ctx context.Context, t *Ticket) {
	defer func() {
		if cause := recover(); cause != nil {
			ts.finish(t, Failed, ts.Report.Crashed(cause))
		}
	}()
	// The policy may have changed before WithdrawOutdated could find the ticket.
	err := t.Subject.Check()
	if err == nil {
		t.decision, err = t.Subject.Decide(ctx, t)
	}
	state, err := ts.conclude(ctx, t, err)
	ts.finish(t, state, err)
}

func (ts *Tickets) finish(t *Ticket, state State, err error) {
	t.state, t.err = state, err
	t.withdraw(nil)
	close(t.done)
	ts.Changed()
	ts.deciding.Done()
}

// admit adds a ticket unless its principal would flood the human. It returns the decided ticket that made room, if any.
func (ts *Tickets) admit(t *Ticket, limits *policy.Limits) (dropped *Ticket, err error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.recent == nil {
		ts.recent = map[ticket.Principal][]time.Time{}
	}
	who := t.Caller.Principal
	recent := slices.DeleteFunc(ts.recent[who], func(at time.Time) bool { return t.created.Sub(at) >= limits.TicketWindow })
	ts.recent[who] = recent
	own := ts.openOf(who)
	decided := slices.DeleteFunc(slices.Clone(own), func(other *Ticket) bool { return other.State() == Waiting })
	waiting := len(own) - len(decided)
	switch {
	case ts.closed:
		return nil, errSessionEnded()
	case waiting >= limits.MaxPending:
		return nil, api.Errorf(api.Failed, "not submitted: %d tickets wait for a decision (limit %d, raised by "+
			"limits.max_pending); send it again once one is decided", waiting, limits.MaxPending)
	case len(recent) >= limits.TicketsPerWindow:
		frees := recent[len(recent)-limits.TicketsPerWindow].Add(limits.TicketWindow)
		return nil, api.Errorf(api.Failed, "not submitted: too many tickets: %d in %s (limit %d, raised by "+
			"limits.tickets_per_window); send it again in %s", len(recent), limits.TicketWindow, limits.TicketsPerWindow,
			time.Until(frees).Truncate(time.Second)+time.Second)
	case len(decided) >= maxDecided:
		dropped = decided[0]
		ts.open = slices.DeleteFunc(ts.open, func(other *Ticket) bool { return other == dropped })
	}
	ts.open, ts.recent[who] = append(ts.open, t), append(recent, t.created)
	ts.deciding.Add(1)
	return dropped, nil
}

// openOf lists a principal's tickets. The caller holds mu.
func (ts *Tickets) openOf(who ticket.Principal) []*Ticket {
	return slices.DeleteFunc(slices.Clone(ts.open), func(t *Ticket) bool { return !t.Caller.Is(who) })
}

// Forget withdraws a principal's tickets, approved ones included.
func (ts *Tickets) Forget(who ticket.Principal, cause error) {
	ts.mu.Lock()
	own := ts.openOf(who)
	delete(ts.recent, who)
	ts.mu.Unlock()
	for _, t := range own {
		ts.abandon(t, cause)
	}
}

// Find returns the caller's ticket that has this id, or that was opened for the plan with this id.
func (ts *Tickets) Find(id string, caller ticket.Requester) (*Ticket, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	index := slices.IndexFunc(ts.open, func(t *Ticket) bool { return t.ID == id || id != "" && t.PlanID == id })
	switch {
	case index < 0:
		return nil, errNoSuchTicket()
	case !ts.open[index].Caller.SameAgent(caller):
		return nil, api.ErrWrongRequester()
	}
	return ts.open[index], nil
}

// Wait says how a call waits for a ticket.
type Wait struct {
	For time.Duration
	// Notify, when set, is told of the ticket before the wait. Such a client cannot
	// resume a ticket, so one that is still undecided after For is withdrawn.
	Notify func(ticketID string)
	// Unannounced says that the client has not been told the ticket's id, and so could not come back for it.
	Unannounced bool
}

// Await waits for the decision, and returns nil if the ticket is then Waiting, Approved or Lapsed.
func (ts *Tickets) Await(ctx context.Context, t *Ticket, wait Wait) (State, error) {
	if t.State() == Waiting {
		if wait.Notify != nil {
			wait.Notify(t.ID)
		}
		select {
		case <-t.done:
		case <-ctx.Done():
		case <-time.After(wait.For):
			if wait.Notify == nil {
				return Waiting, nil
			}
			ts.abandon(t, errNotInTime())
			return Failed, errNotInTime()
		}
	}
	if ctx.Err() != nil {
		if wait.Unannounced {
			ts.abandon(t, api.Errorf(api.NoSuchPlan, "the client left before the decision"))
		}
		return Failed, ctx.Err()
	}
	if t.state == Lapsed {
		return Lapsed, nil
	}
	return t.state, t.err
}

// Spend uses up a ticket that is Approved or Lapsed, so that only this call can act on it.
// It returns ticket.ErrRenew if the subject must be asked for again.
func (ts *Tickets) Spend(t *Ticket) error {
	if !ts.remove(t) {
		return errNoSuchTicket()
	}
	if t.state != Approved || t.asked == nil {
		return t.err
	}
	_, err := ts.conclude(context.Background(), t, ts.Approver.Spend(t.asked))
	return err
}

// remove reports whether this call was the one to remove the ticket.
func (ts *Tickets) remove(t *Ticket) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	index := slices.Index(ts.open, t)
	if index >= 0 {
		ts.open = slices.Delete(ts.open, index, index+1)
	}
	return index >= 0
}

func (ts *Tickets) abandon(t *Ticket, cause error) {
	removed := ts.remove(t)
	t.withdraw(cause)
	<-t.done
	if removed {
		ts.RecordUnused(t, cause.Error())
	}
}

// WithdrawOutdated withdraws the undecided tickets that can no longer take effect.
// Approved ones meet the same check when they are used.
func (ts *Tickets) WithdrawOutdated() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.open {
		if err := t.Subject.Check(); err != nil {
			t.withdraw(err)
		}
	}
}

// Close withdraws every ticket, and takes no more.
func (ts *Tickets) Close(reason string) {
	ts.mu.Lock()
	open := ts.open
	ts.open, ts.closed = nil, true
	ts.mu.Unlock()
	for _, t := range open {
		t.withdraw(errSessionEnded())
	}
	ts.deciding.Wait()
	for _, t := range open {
		ts.RecordUnused(t, reason)
	}
}

func errSessionEnded() error {
	return api.Errorf(api.Failed, "the console's session ended before the decision")
}

func errNoSuchTicket() error {
	return api.Errorf(api.NoSuchPlan, "no such plan or ticket: it has run, expired or never existed")
}
