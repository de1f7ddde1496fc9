package approval

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/report"
)

// console plays the audit log, the human and the approver.
type console struct {
	ticket.Human
	policy  policy.Policy
	answers chan outcome
	// spendErr is what the approver says to the use of an approval.
	spendErr error

	mu     sync.Mutex
	events []audit.Event
}

type outcome struct {
	decision ticket.Decision
	err      error
}

func newConsole() *console {
	c := &console{answers: make(chan outcome, 1)}
	c.policy.Profile.Limits = policy.Limits{
		MaxPending: 2, TicketsPerWindow: 3, TicketWindow: time.Hour,
		GrantMaxDuration: time.Hour, GrantMaxStatements: 2, GrantMaxRows: 10, GrantMaxBytes: 1000,
	}
	return c
}

func (c *console) reporter() *report.Reporter {
	return &report.Reporter{
		Human: c, Log: c, Profile: func() *policy.Profile { return &c.policy.Profile }, User: func() string { return "" },
	}
}

func (c *console) tickets(t *testing.T) *Tickets {
	tickets := &Tickets{Approver: c, Report: c.reporter(), Changed: func() {}}
	t.Cleanup(func() { tickets.Close("test") })
	return tickets
}

func (*console) Say(ticket.Tone, string)                  {}
func (c *console) Spend(*ticket.Ticket) error             { return c.spendErr }
func (c *console) AppendSynced(record audit.Record) error { return c.Append(record) }

func (c *console) Append(record audit.Record) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events = append(c.events, record.Event)
	return nil
}

func (c *console) Decide(ctx context.Context, _ *ticket.Ticket) (ticket.Decision, error) {
	select {
	case answer := <-c.answers:
		return answer.decision, answer.err
	case <-ctx.Done():
		return ticket.Decision{}, ctx.Err()
	}
}

// question is a subject that only a human may approve.
type question struct{}

func (question) Record(event audit.Event) *audit.Record { return &audit.Record{Event: event} }
func (question) Check() error                           { return nil }

func (question) Decide(ctx context.Context, t *Ticket) (ticket.Decision, error) {
	return t.Ask(ctx, &ticket.Ticket{NeverAuto: true})
}

func TestHowATicketEnds(t *testing.T) {
	yes := ticket.Decision{Approved: true}
	for name, c := range map[string]struct {
		outcome
		renewable bool
		state     State
		event     audit.Event
	}{
		"approved":           {outcome{decision: yes}, false, Approved, audit.Pending},
		"denied":             {outcome{}, false, Denied, audit.Denied},
		"expired":            {outcome{err: ticket.ErrExpired}, true, Failed, audit.Timeout},
		"lapsed":             {outcome{err: ticket.ErrRenew}, true, Lapsed, audit.Pending},
		"lapsed for good":    {outcome{err: ticket.ErrRenew}, false, Failed, audit.Timeout},
		"approved by a rule": {outcome{decision: ticket.Decision{Approved: true, AutoRule: "any"}}, true, Failed, audit.Refused},
	} {
		t.Run(name, func(t *testing.T) {
			console := newConsole()
			tickets, opened := console.tickets(t), &Ticket{Subject: question{}, Renewable: c.renewable}
			testkit.NoError(t, tickets.Open(opened))
			if state, err := tickets.Await(t.Context(), opened, Wait{}); state != Waiting || err != nil {
				t.Fatalf("before the answer: state %d, %v", state, err)
			}
			console.answers <- c.outcome
			state, err := tickets.Await(t.Context(), opened, Wait{For: time.Minute})
			last := console.events[len(console.events)-1]
			if state != c.state || last != c.event || (err == nil) != (state == Approved || state == Lapsed) {
				t.Errorf("state %d, last event %s, error %v", state, last, err)
			}
		})
	}
}

func TestAnApprovalIsSpentOnceAndOnlyByItsAgent(t *testing.T) {
	console := newConsole()
	owner := ticket.Requester{Principal: ticket.Principal{Kind: ticket.Account, ID: 1}}
	tickets, opened := console.tickets(t), &Ticket{Caller: owner, Subject: question{}}
	console.answers <- outcome{decision: ticket.Decision{Approved: true, Choice: ticket.ChoiceGrant}}
	testkit.NoError(t, tickets.Open(opened))
	testkit.Get(tickets.Await(t.Context(), opened, Wait{For: time.Minute}))(t)
	if opened.Authority().Decision.Choice != "" {
		t.Error("a choice that was never offered was kept")
	}
	other := owner
	other.ID++
	if _, err := tickets.Find(opened.ID, other); err == nil || api.AsError(err).Kind != api.WrongRequester {
		t.Errorf("another principal found the ticket: %v", err)
	}
	testkit.NoError(t, tickets.Spend(opened))
	if tickets.Spend(opened) == nil {
		t.Error("an approval was spent twice")
	}
}

func TestAnOldApprovalIsAskedAgain(t *testing.T) {
	console := newConsole()
	console.spendErr = ticket.ErrRenew
	console.answers <- outcome{decision: ticket.Decision{Approved: true}}
	tickets, opened := console.tickets(t), &Ticket{Subject: question{}, Renewable: true}
	testkit.NoError(t, tickets.Open(opened))
	testkit.Get(tickets.Await(t.Context(), opened, Wait{For: time.Minute}))(t)
	if err := tickets.Spend(opened); !errors.Is(err, ticket.ErrRenew) {
		t.Errorf("got %v", err)
	}
}

func TestTheHumanIsNotFlooded(t *testing.T) {
	tickets := newConsole().tickets(t)
	open := func() (*Ticket, error) {
		opened := &Ticket{Subject: question{}}
		return opened, tickets.Open(opened)
	}
	withdraw := func(opened *Ticket) { tickets.abandon(opened, errNotInTime()) }
	first, second := testkit.Get(open())(t), testkit.Get(open())(t)
	_, err := open()
	testkit.Contains(t, api.AsError(err).Message, "limits.max_pending")
	withdraw(first)
	withdraw(second)
	testkit.Get(open())(t)
	_, err = open()
	testkit.Contains(t, api.AsError(err).Message, "limits.tickets_per_window")
}

func TestWhatAGrantCovers(t *testing.T) {
	console := newConsole()
	grants := &Grants{Report: console.reporter(), Changed: func() {}}
	orders := []*catalog.Relation{{Name: catalog.Name{Schema: "s", Table: "orders"}}}
	both := append(slices.Clone(orders), &catalog.Relation{Name: catalog.Name{Schema: "s", Table: "users"}})
	scope := NewScope(&console.policy, "shop", orders, 0, api.Budget{})
	testkit.Get(grants.Activate(&Ticket{ID: "G"}, ticket.Decision{Approved: true}, scope))(t)
	defer grants.Close("test")

	for _, c := range []struct {
		name    string
		read    Read
		covered bool
	}{
		{"another table", Read{DB: "shop", Tables: both}, false},
		{"another database", Read{DB: "crm", Tables: orders}, false},
		{"another agent", Read{DB: "shop", Tables: orders, Caller: ticket.Requester{Session: "other"}}, false},
		{"more rows than are left", Read{DB: "shop", Tables: orders, Rows: 11}, false},
		{"the first statement", Read{DB: "shop", Tables: orders, Rows: 10}, true},
		{"the last statement", Read{DB: "shop", Tables: orders}, true},
		{"one more", Read{DB: "shop", Tables: orders}, false},
	} {
		c.read.Policy = &console.policy
		grant := testkit.Get(grants.Claim(t.Context(), c.read))(t)
		if (grant != nil) != c.covered {
			t.Errorf("%s: covered is %t", c.name, grant != nil)
		}
		if grant != nil {
			grant.Release()
		}
	}
}
