package proxy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
)

// minGrantBytes is the least budget that a covered run needs.
const minGrantBytes = 512

// grant is one human decision that covers many inert reads. It lives in memory only.
type grant struct {
	id       string
	caller   ticket.Requester
	scope    *scope
	decision ticket.Decision
	ends     time.Time
	timer    *time.Timer
	// running makes covered runs take turns, so that together they cannot pass the budget.
	running turn
	// left is guarded by grants.mu.
	left api.Budget
}

// grants holds the active grants, oldest first.
type grants struct {
	mu     sync.Mutex
	active []*grant
}

func (s *grants) holds(gr *grant) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.active, gr) && time.Now().Before(gr.ends)
}

func (gr *grant) describe() api.Grant {
	return api.Grant{ID: gr.id, DB: gr.scope.Database, Tables: gr.scope.Tables, EndsInS: int64(time.Until(gr.ends).Seconds()), Left: gr.left}
}

func (g *Gate) grantRecord(event audit.Event, gr *grant) *audit.Record {
	record := g.record(event, gr.caller, gr.scope.Database)
	record.Grant, record.Ticket, record.Scope = gr.id, gr.id, strings.Join(gr.scope.Tables, ", ")
	record.Sign(gr.decision)
	return record
}

// activate starts the grant that an approved ticket stands for.
func (g *Gate) activate(open *openTicket, s *scope) (api.Grant, error) {
	if err := g.checkScope(s); err != nil {
		g.recordUnused(open, err.Error())
		return api.Grant{}, err
	}
	gr := &grant{id: open.id, caller: open.caller, scope: s, decision: open.decision, ends: ticket.WallClock().Add(s.duration), left: s.budget()}
	if err := g.write(g.grantRecord(audit.Grant, gr), true); err != nil {
		return api.Grant{}, err
	}
	defer g.config.Changed()
	g.grants.mu.Lock()
	defer g.grants.mu.Unlock()
	gr.timer = time.AfterFunc(s.duration, func() { g.endGrants("expired", func(other *grant) bool { return other == gr }) })
	g.grants.active = append(g.grants.active, gr)
	g.config.Human.Say(ticket.Normal, gr.describe().String()+"; :revoke ends it")
	return gr.describe(), nil
}

func (g *Gate) grantTablesOf(open *openTicket) error {
	_, err := g.activate(open, promptScope(open.plan))
	return err
}

// claimGrant charges one statement to the first grant that covers a plan, and
// returns it with its turn taken.
func (g *Gate) claimGrant(ctx context.Context, p *plan) (*grant, error) {
	g.grants.mu.Lock()
	active := slices.Clone(g.grants.active)
	g.grants.mu.Unlock()
	if len(active) == 0 || !p.grantable() || p.lens.policy != g.config.Policy.InForce() {
		return nil, nil
	}
	for _, gr := range active {
		outside := func(relation *catalog.Relation) bool { return !slices.Contains(gr.scope.names, relation.Name) }
		if !sameAgent(gr.caller, p.caller) || gr.scope.Database != p.lens.db || slices.ContainsFunc(p.analysis.Named, outside) ||
			!onlyAddsRules(gr.scope.policy, p.lens.policy) {
			continue
		}
		if err := gr.running.take(ctx); err != nil {
			return nil, err
		}
		if g.chargeStatement(gr, p) {
			return gr, nil
		}
		gr.running.release()
	}
	return nil, nil
}

func (g *Gate) chargeStatement(gr *grant, p *plan) bool {
	expected := 1.0
	if p.weight != nil {
		expected = max(min(p.weight.Rows, float64(p.analysis.Limit)), 1)
	}
	if !g.grants.holds(gr) {
		return false
	}
	g.grants.mu.Lock()
	defer g.grants.mu.Unlock()
	if gr.left.Statements == 0 || gr.left.Bytes < minGrantBytes || float64(gr.left.Rows) < expected {
		return false
	}
	gr.left.Statements--
	return true
}

func (g *Gate) budgetLeft(gr *grant) api.Budget { return *g.chargeGrant(gr, 0, 0) }

// chargeGrant takes what the agent got off the budget, and returns what is left.
func (g *Gate) chargeGrant(gr *grant, rows, bytes int64) *api.Budget {
	g.grants.mu.Lock()
	defer g.grants.mu.Unlock()
	gr.left.Rows, gr.left.Bytes = gr.left.Rows-rows, max(gr.left.Bytes-bytes, 0)
	return new(gr.left)
}

// Grants lists the active grants.
func (g *Gate) Grants() (list []api.Grant) {
	g.grants.mu.Lock()
	defer g.grants.mu.Unlock()
	for _, gr := range g.grants.active {
		list = append(list, gr.describe())
	}
	return list
}

// Revoke ends the grant with this id, or every grant for an empty one, and says how many ended.
func (g *Gate) Revoke(id string) int {
	return g.endGrants("revoked", func(gr *grant) bool { return id == "" || strings.EqualFold(gr.id, id) })
}

// expireGrants ends the grants that were decided under another policy.
func (g *Gate) expireGrants() {
	g.endGrants("policy_changed", func(gr *grant) bool { return g.checkScope(gr.scope) != nil })
}

func (g *Gate) endGrants(why string, ends func(*grant) bool) int {
	var records []*audit.Record
	g.grants.mu.Lock()
	g.grants.active = slices.DeleteFunc(g.grants.active, func(gr *grant) bool {
		if !ends(gr) {
			return false
		}
		gr.timer.Stop()
		budget, record := gr.scope.budget(), g.grantRecord(audit.GrantEnd, gr)
		record.Reason, record.StatementsUsed = why, budget.Statements-gr.left.Statements
		record.Rows, record.BytesUsed = budget.Rows-gr.left.Rows, budget.Bytes-gr.left.Bytes
		records = append(records, record)
		return true
	})
	g.grants.mu.Unlock()
	for _, record := range records {
		g.note(record)
		g.config.Human.Say(ticket.Normal, fmt.Sprintf("grant %s ended: %s", record.Grant, why))
		g.config.Changed()
	}
	return len(records)
}
