package proxy

import (
	"context"
	"errors"
	"time"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
	"github.com/locksql/locksql/wire"
)

// Call is one request that may run a statement or wait for a decision.
type Call struct {
	Caller ticket.Requester
	// Wait is how long to wait for a decision before answering api.Pending.
	Wait time.Duration
	// Output receives the rows, which count only when the answer is an api.Summary.
	Output Output
	// Waiting, when set, is told of each ticket that the call waits for. Such a
	// client cannot resume a ticket, so one that is undecided after Wait is withdrawn.
	Waiting func(ticketID string)
}

// Query tidies, plans and runs a statement. It answers api.Summary or api.Pending.
func (g *Gate) Query(ctx context.Context, call Call, params rpc.PlanParams) (api.Result, error) {
	profile := g.Profile()
	tidied := syntax.Tidy(profile.Engine.Dialect(), params.SQL, profile.Limits.MaxRows)
	if tidied.Browse != nil {
		return g.browse(ctx, call, params.DB, tidied.Browse)
	}
	params.SQL = tidied.SQL
	for reloads := 0; ; reloads++ {
		p, err := g.prepare(ctx, call.Caller, params)
		if err != nil {
			return nil, g.refused(call.Caller, params, err)
		}
		p.tidied, p.addedLimit = true, tidied.AddedLimit
		result, err := g.submit(ctx, call, p)
		// Nobody has seen this plan, so a migration only means planning again.
		if !errors.Is(err, wire.ErrStale) || reloads == maxReloads {
			return result, g.refusedIfStale(p, err)
		}
	}
}

// Run runs a plan or resumes a ticket. It answers api.Summary or api.Pending.
func (g *Gate) Run(ctx context.Context, call Call, id string) (api.Result, error) {
	p, open, err := g.book.take(id, call.Caller)
	if err != nil {
		return nil, err
	}
	if open != nil {
		if open.plan == nil {
			return nil, api.Errorf(api.Usage, "this ticket asks for a grant: resume it with grant")
		}
		return g.resume(ctx, call, open, false)
	}
	g.config.Changed()
	p.caller = call.Caller
	if err := g.checkPlan(p); err != nil {
		return nil, g.refused(p.caller, p.params(), err)
	}
	result, err := g.submit(ctx, call, p)
	return result, g.refusedIfStale(p, err)
}

// submit runs a plan at once where auto mode or a grant allows, and else opens
// its ticket. It returns wire.ErrStale only if no ticket was opened.
func (g *Gate) submit(ctx context.Context, call Call, p *plan) (api.Result, error) {
	// Typing a value takes the human's time, which only a ticket can wait for.
	if g.runsAlone(p) && len(p.analysis.Placeholders) == 0 {
		return g.execute(ctx, call, p, authority{decision: autoDecision(p), autoMode: true})
	}
	covering, err := g.claimGrant(ctx, p)
	if err != nil {
		return nil, err
	}
	if covering != nil {
		defer covering.running.release()
		return g.execute(ctx, call, p, authority{decision: covering.decision, ticket: covering.id, grant: covering})
	}
	// A read that a hub approves by rule is checked as it runs, like one in the gate's own auto mode.
	if immediate := g.config.Instance != "" && p.analysis.Tier == syntax.TierRead && !p.neverAuto(); !immediate && p.definitions.Hash == "" {
		pinned, err := g.pin(ctx, p)
		if err != nil {
			return nil, g.refused(p.caller, p.params(), err)
		}
		p = pinned
	}
	open, err := g.openTicket(p, "")
	if err != nil {
		return nil, err
	}
	return g.resume(ctx, call, open, true)
}
