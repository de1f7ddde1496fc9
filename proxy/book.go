package proxy

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
)

const (
	maxPlans = 64
	planLife = 10 * time.Minute
	// maxDecided is how many decided tickets wait for their run, or to repeat their answer.
	maxDecided = 256
)

// book holds the plans that wait for a run and the tickets that wait for a
// decision or a run. Each is handed out once.
type book struct {
	mu sync.Mutex
	// plans and tickets are in order of age.
	plans   []keptPlan
	tickets []*openTicket
	// opened holds when each ticket of the current window was opened, and forHuman those that no rule decided.
	opened   []time.Time
	forHuman []*openTicket
}

type keptPlan struct {
	expires time.Time
	plan    *plan
}

// keep stores a plan, in place of the oldest if there are too many.
func (b *book) keep(p *plan) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.plans) == maxPlans {
		b.plans = slices.Delete(b.plans, 0, 1)
	}
	p.id = ticket.NewID()
	b.plans = append(b.plans, keptPlan{expires: ticket.WallClock().Add(planLife), plan: p})
	return p.id
}

// take hands out a plan, or finds a ticket by its own id or its plan's.
func (b *book) take(id string, caller ticket.Requester) (*plan, *openTicket, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.dropExpiredPlans()
	id = canonicalID(id)
	for i, kept := range b.plans {
		if kept.plan.id == id {
			if !sameAgent(kept.plan.caller, caller) {
				return nil, nil, errWrongRequester()
			}
			b.plans = slices.Delete(b.plans, i, i+1)
			return kept.plan, nil, nil
		}
	}
	open, err := b.find(id, caller)
	return nil, open, err
}

// findGrant finds a grant's ticket, and spends no plan that has its id.
func (b *book) findGrant(id string, caller ticket.Requester) (*openTicket, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	open, err := b.find(canonicalID(id), caller)
	if err == nil && open.scope == nil {
		return nil, api.Errorf(api.Usage, "this ticket asks for a statement: resume it with run")
	}
	return open, err
}

func (b *book) find(id string, caller ticket.Requester) (*openTicket, error) {
	for _, open := range b.tickets {
		if open.id == id || id != "" && open.plan != nil && open.plan.id == id {
			if !sameAgent(open.caller, caller) {
				return nil, errWrongRequester()
			}
			return open, nil
		}
	}
	return nil, errNoSuchPlan()
}

func canonicalID(id string) string { return strings.ToUpper(strings.TrimSpace(id)) }

func (b *book) dropExpiredPlans() {
	now := time.Now()
	b.plans = slices.DeleteFunc(b.plans, func(kept keptPlan) bool { return now.After(kept.expires) })
}

// spend removes a ticket, and reports whether this call was the one to do so.
func (b *book) spend(open *openTicket) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	index := slices.Index(b.tickets, open)
	if index >= 0 {
		b.tickets = slices.Delete(b.tickets, index, index+1)
	}
	return index >= 0
}

// admit adds a ticket unless that would flood the human, and returns the decided one that made room for it, if any.
func (b *book) admit(open *openTicket, limits *policy.Limits, ruleMayDecide bool) (dropped *openTicket, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.opened) > 0 && open.created.Sub(b.opened[0]) >= limits.TicketWindow {
		b.opened = b.opened[1:]
	}
	b.forHuman = slices.DeleteFunc(b.forHuman, func(t *openTicket) bool {
		return open.created.Sub(t.created) >= limits.TicketWindow || t.settled() && t.decision.AutoRule != ""
	})
	undecided := slices.DeleteFunc(slices.Clone(b.tickets), (*openTicket).settled)
	if open.overLimit = b.checkHumanLimits(undecided, limits); open.overLimit != nil && !ruleMayDecide {
		return nil, open.overLimit
	}
	if count, limit := len(b.opened), limits.AutoTicketsPerWindow; count >= limit {
		return nil, errTooMany(count, limit, "auto_tickets_per_window", b.opened[count-limit], limits.TicketWindow)
	}
	if len(b.tickets)-len(undecided) >= maxDecided {
		oldest := slices.IndexFunc(b.tickets, (*openTicket).settled)
		dropped = b.tickets[oldest]
		b.tickets = slices.Delete(b.tickets, oldest, oldest+1)
	}
	if b.tickets, b.opened = append(b.tickets, open), append(b.opened, open.created); open.overLimit == nil {
		b.forHuman = append(b.forHuman, open)
	}
	return dropped, nil
}

func (b *book) checkHumanLimits(undecided []*openTicket, limits *policy.Limits) error {
	waiting := 0
	for _, open := range undecided {
		if open.overLimit == nil {
			waiting++
		}
	}
	if waiting >= limits.MaxPending {
		return api.Errorf(api.Failed, "not submitted: %d tickets wait for a decision (limit %d, raised by limits.max_pending); send it again once one is decided",
			waiting, limits.MaxPending)
	}
	if count, limit := len(b.forHuman), limits.TicketsPerWindow; count >= limit {
		return errTooMany(count, limit, "tickets_per_window", b.forHuman[count-limit].created, limits.TicketWindow)
	}
	return nil
}

func errTooMany(count, limit int, key string, oldest time.Time, window time.Duration) error {
	retry := time.Until(oldest.Add(window)).Truncate(time.Second) + time.Second
	return api.Errorf(api.Failed, "not submitted: too many tickets: %d in %s (limit %d, raised by limits.%s); send it again in %s",
		count, window, limit, key, retry)
}

// OpenPlans counts the plans that wait for a run.
func (g *Gate) OpenPlans() int {
	g.book.mu.Lock()
	defer g.book.mu.Unlock()
	g.book.dropExpiredPlans()
	return len(g.book.plans)
}

// withdrawOutdated withdraws the undecided tickets that can no longer take effect.
// Plans and approvals meet the same check when they are run.
func (g *Gate) withdrawOutdated() {
	g.book.mu.Lock()
	defer g.book.mu.Unlock()
	for _, open := range g.book.tickets {
		if err := g.checkTicket(open); err != nil {
			open.withdraw(err)
		}
	}
}

// clear empties the book, and returns the tickets that it held.
func (b *book) clear() (tickets []*openTicket) {
	b.mu.Lock()
	defer b.mu.Unlock()
	tickets, b.tickets, b.plans, b.forHuman = b.tickets, nil, nil, nil
	return tickets
}

func sameAgent(a, b ticket.Requester) bool { return a.SameAgent(b) }

func errNoSuchPlan() error {
	return api.Errorf(api.NoSuchPlan, "no such plan or ticket: it has run, expired or never existed")
}

func errWrongRequester() error {
	return api.Errorf(api.WrongRequester, "this plan or ticket belongs to another agent")
}
