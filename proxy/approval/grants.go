package approval

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/queue"
	"github.com/locksql/locksql/proxy/report"
)

// minBytes is the least budget that a covered run needs.
const minBytes = 512

// Grant is one human decision that covers many reads. It lives in memory only.
type Grant struct {
	ID       string
	caller   ticket.Requester
	scope    *Scope
	decision ticket.Decision
	ends     time.Time
	timer    *time.Timer
	// running makes covered reads take turns, so that together they cannot pass the budget.
	running queue.Lock
	// left is guarded by Grants.mu.
	left api.Budget
}

// Grants holds the active grants. It is safe for concurrent use.
type Grants struct {
	Report *report.Reporter
	// Changed is called when a grant starts or ends. It must not block.
	Changed func()

	mu sync.Mutex
	// active is in order of age.
	active []*Grant
}

// Read is what decides whether a grant covers a statement.
type Read struct {
	Caller ticket.Requester
	Policy *policy.Policy
	DB     string
	Tables []*catalog.Relation
	// Rows is how many it is expected to return.
	Rows float64
	// Examined is the weight of a heavy read, and zero for any other.
	Examined float64
	// Large is set when only its weight keeps the read from running unasked. A grant then need cover only these tables.
	Large []*catalog.Relation
}

// Activate starts the grant that a ticket's approval stands for.
func (gs *Grants) Activate(t *Ticket, decision ticket.Decision, scope *Scope) (api.Grant, error) {
	g := &Grant{
		ID: t.currentID(), caller: t.Caller, scope: scope, decision: decision,
		ends: ticket.WallClock().Add(scope.Duration), left: scope.Budget,
	}
	if err := gs.Report.WriteSynced(gs.record(audit.Grant, g)); err != nil {
		return api.Grant{}, err
	}
	defer gs.Changed()
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g.timer = time.AfterFunc(scope.Duration, func() { gs.end("expired", func(other *Grant) bool { return other == g }) })
	gs.active = append(gs.active, g)
	gs.Report.Say(ticket.Normal, g.describe().String()+"; :revoke ends it")
	return g.describe(), nil
}

// Any reports whether a grant is active.
func (gs *Grants) Any() bool {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	return len(gs.active) > 0
}

// Claim charges one statement to the first grant that covers a read, or returns nil.
// The grant then serves no other read until it is released.
func (gs *Grants) Claim(ctx context.Context, read Read) (*Grant, error) {
	gs.mu.Lock()
	active := slices.Clone(gs.active)
	gs.mu.Unlock()
	for _, g := range active {
		if !g.caller.SameAgent(read.Caller) || !g.scope.covers(read) {
			continue
		}
		if err := g.running.Acquire(ctx); err != nil {
			return nil, err
		}
		if gs.Holds(g) && gs.chargeStatement(g, read.Rows) {
			return g, nil
		}
		g.Release()
	}
	return nil, nil
}

// Authority is what the grant gives a read that it covers.
func (g *Grant) Authority() Authority { return Authority{Decision: g.decision, Ticket: g.ID, Grant: g} }

// Release ends a claim.
func (g *Grant) Release() { g.running.Release() }

// Holds reports whether a grant is still active.
func (gs *Grants) Holds(g *Grant) bool {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	return slices.Contains(gs.active, g) && time.Now().Before(g.ends)
}

func (gs *Grants) chargeStatement(g *Grant, rows float64) bool {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if g.left.Statements == 0 || g.left.Bytes < minBytes || float64(g.left.Rows) < rows {
		return false
	}
	g.left.Statements--
	return true
}

// Left is a grant's remaining budget.
func (gs *Grants) Left(g *Grant) api.Budget { return gs.Charge(g, 0, 0) }

// Charge takes what the agent got off the budget, and returns what is left.
func (gs *Grants) Charge(g *Grant, rows, bytes int64) api.Budget {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g.left.Rows, g.left.Bytes = g.left.Rows-rows, max(g.left.Bytes-bytes, 0)
	return g.left
}

// List describes the active grants.
func (gs *Grants) List() []api.Grant { return gs.list(func(*Grant) bool { return true }) }

// Of describes those of one principal.
func (gs *Grants) Of(who ticket.Principal) []api.Grant {
	return gs.list(func(g *Grant) bool { return g.caller.Is(who) })
}

func (gs *Grants) list(wanted func(*Grant) bool) (list []api.Grant) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	for _, g := range gs.active {
		if wanted(g) {
			list = append(list, g.describe())
		}
	}
	return list
}

func (g *Grant) describe() api.Grant {
	return api.Grant{
		ID: g.ID, DB: g.scope.DB, Tables: g.scope.Tables, EndsInS: int64(time.Until(g.ends).Seconds()), Left: g.left,
		MaxExamined: int64(g.scope.MaxExamined),
	}
}

// Revoke ends the grant with this id, or every grant for an empty one, and says how many ended.
func (gs *Grants) Revoke(id string) int {
	return gs.end("revoked", func(g *Grant) bool { return id == "" || strings.EqualFold(g.ID, id) })
}

// Forget ends a principal's grants.
func (gs *Grants) Forget(who ticket.Principal) {
	gs.end("revoked", func(g *Grant) bool { return g.caller.Is(who) })
}

// EndOutdated ends the grants that were decided under another policy.
func (gs *Grants) EndOutdated(current *policy.Policy) {
	gs.end("policy_changed", func(g *Grant) bool { return g.scope.Check(current) != nil })
}

// Close ends every grant.
func (gs *Grants) Close(reason string) { gs.end(reason, func(*Grant) bool { return true }) }

func (gs *Grants) end(why string, ends func(*Grant) bool) int {
	var records []*audit.Record
	gs.mu.Lock()
	gs.active = slices.DeleteFunc(gs.active, func(g *Grant) bool {
		if !ends(g) {
			return false
		}
		g.timer.Stop()
		budget, record := g.scope.Budget, gs.record(audit.GrantEnd, g)
		record.Reason, record.StatementsUsed = why, budget.Statements-g.left.Statements
		record.Rows, record.BytesUsed = budget.Rows-g.left.Rows, budget.Bytes-g.left.Bytes
		records = append(records, record)
		return true
	})
	gs.mu.Unlock()
	for _, record := range records {
		gs.Report.Note(record)
		gs.Report.Say(ticket.Normal, fmt.Sprintf("grant %s ended: %s", record.Grant, why))
		gs.Changed()
	}
	return len(records)
}

func (gs *Grants) record(event audit.Event, g *Grant) *audit.Record {
	record := gs.Report.Record(event, g.caller, g.scope.DB)
	record.Grant, record.Ticket, record.Scope = g.ID, g.ID, strings.Join(g.scope.Tables, ", ")
	record.Sign(g.decision)
	return record
}
