package proxy

import (
	"context"
	"slices"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/approval"
	"github.com/locksql/locksql/proxy/plan"
)

// standingAuthority finds what lets a statement run with no ticket: auto mode, or a grant.
func (g *Gate) standingAuthority(ctx context.Context, at *progress) (by approval.Authority, found bool, err error) {
	p := at.plan
	switch {
	case p.Brief > 0 && at.replaces == nil && g.autoApproves(p):
		return approval.Authority{Decision: autoDecision(p), AutoMode: true}, true, nil
	case p.Brief > 0:
		// A human or a grant decides by the weight.
		return by, false, plan.ErrWeigh
	case at.replaces != nil || p.Rollbacks > 0:
		// The agent is told of a second attempt, by its ticket.
		return by, false, nil
	case p.Analysis.OnlyStructure && !p.Heavy && !p.Unmask && !p.Probe() && p.Settings.Lock == "":
		// Like tables and describe, it holds no row of any table.
		return approval.Authority{Decision: ticket.Decision{Approved: true, AutoRule: "catalog"}}, true, nil
	case g.autoApproves(p) && len(p.Analysis.Placeholders) == 0:
		// Typing a value takes the human's time, which only a ticket can wait for.
		return approval.Authority{Decision: autoDecision(p), AutoMode: true}, true, nil
	case p.MayDefer() && p.Tx.DeferredBy != "":
		decision := ticket.Decision{Approved: true, AutoRule: "transaction"}
		return approval.Authority{Decision: decision, Ticket: p.Tx.DeferredBy, Deferred: true}, true, nil
	case p.Tier() == syntax.TierDDL && g.Switches().Auto:
		unasked, err := p.IfEmpty(ctx)
		if unasked == nil {
			return by, false, err
		}
		at.plan, at.request.FoundEmpty = unasked, true
		return approval.Authority{Decision: autoDecision(unasked), AutoMode: true}, true, nil
	case !grantable(p):
		return by, false, nil
	}
	grant, err := g.claimGrant(ctx, p)
	if grant == nil {
		return by, false, err
	}
	return grant.Authority(), true, nil
}

// claimGrant returns the first grant that covers a read, or nil. The caller releases it.
func (g *Gate) claimGrant(ctx context.Context, p *plan.Estimated) (*approval.Grant, error) {
	if !g.Grants.Any() || p.Snapshot.Policy != g.config.Policy.InForce() {
		return nil, nil
	}
	read := approval.Read{Caller: p.Caller, Policy: p.Snapshot.Policy, DB: p.DB, Tables: p.Analysis.Named, Rows: 1}
	if p.Weight != nil {
		read.Rows = max(min(p.Weight.Rows, float64(p.Analysis.Limit)), 1)
	}
	if p.Heavy && p.Weight != nil {
		read.Examined = max(p.Weight.Examined, 1)
		if g.Switches().Auto && p.Snapshot.Profile().Auto.Read == policy.RuleAuto {
			read.Large = p.Weight.TooLarge
		}
	}
	return g.Grants.Claim(ctx, read)
}

func (g *Gate) autoApproves(p *plan.Estimated) bool { return g.Switches().Auto && !p.NeedsHuman() }

func autoDecision(p *plan.Estimated) ticket.Decision {
	_, action := p.Rule()
	return ticket.Decision{Approved: true, AutoRule: "profile:" + string(action)}
}

// grantable reports whether any grant could cover the statement.
func grantable(p *plan.Estimated) bool {
	return p.IsRead() && (!p.Probe() || p.Analysis.OnlyCounts()) && !p.Unmask && !p.Analysis.NeedsHuman && len(p.Analysis.Named) > 0 &&
		p.Settings.Lock == "" && len(p.Unchecked().Warnings()) == 0
}

// checkAuthority fails once what let a statement run has ended.
func (g *Gate) checkAuthority(s approved) error {
	switch {
	case s.by.AutoMode && !g.Switches().Auto:
		return api.Errorf(api.NoSuchPlan, "the human turned auto mode off: send the statement again")
	case s.by.Grant != nil && !g.Grants.Holds(s.by.Grant):
		return api.Errorf(api.NoSuchPlan, "the grant that covered this read has ended: send the statement again")
	}
	return g.checkPlan(&s.Estimated)
}

// checkPlan fails when a plan's policy, or its permission to unmask, is no longer in force.
// Added plain rules change nothing for it, since it was analysed under stricter ones.
func (g *Gate) checkPlan(p *plan.Estimated) error {
	if err := g.Switches().checkUnmask(p.Request); err != nil {
		return err
	}
	planned, current := p.Snapshot.Policy, g.config.Policy.InForce()
	if planned == current || approval.OnlyAddsRules(planned, current) && slices.Equal(planned.Rules.Masks, current.Rules.Masks) {
		return nil
	}
	return api.Errorf(api.NoSuchPlan, "the policy changed after this was planned: send the statement again")
}

// checkRequest fails for a request that is not worth analysing now.
func (g *Gate) checkRequest(request plan.Request) error {
	if err := g.checkReview(); err != nil {
		return err
	}
	return g.Switches().checkUnmask(request)
}

// highestTier is what a caller's token allows, whatever the profile does.
func highestTier(caller ticket.Requester) syntax.Tier {
	tier := syntax.TierAdmin
	if caller.Kind == ticket.Token && tier.UnmarshalText([]byte(caller.Tier)) != nil {
		return syntax.TierRead
	}
	return tier
}

func checkTier(a *plan.Analysed) error {
	if a.Tier() > highestTier(a.Caller) {
		return refusal.New(refusal.Tier, "this needs tier %s, and the %s has tier %s", a.Tier(), a.Caller.Principal, a.Caller.Tier).
			WithHint("ask the user for a token with a higher tier")
	}
	return nil
}

func (g *Gate) checkReview() error {
	if g.config.Policy.Pending() != nil {
		return api.Errorf(api.PolicyPending, "a policy change waits for the human: ask the user to type :review at the console")
	}
	return nil
}

func (s Switches) checkUnmask(request plan.Request) error {
	if request.Unmask && !s.Unmask {
		return refusal.New(refusal.UnmaskOff, "unmasked output is off; the human turns it on with :unmask")
	}
	return nil
}
