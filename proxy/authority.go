package proxy

import (
	"reflect"
	"slices"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
)

// rule returns the strictest of the auto rules that apply to the statement, and its action.
func (p *plan) rule() (policy.AutoRule, policy.Action) {
	var others []policy.Action
	if p.probe() {
		others = append(others, policy.ActionProbe)
	}
	if p.unmask {
		others = append(others, policy.ActionUnmask)
	}
	return p.lens.profile().Auto.Strictest(tierActions[p.analysis.Tier], others...)
}

var tierActions = [...]policy.Action{
	syntax.TierRead: policy.ActionRead, syntax.TierWrite: policy.ActionWrite, syntax.TierDDL: policy.ActionDDL, syntax.TierAdmin: policy.ActionDDL,
}

// ruleText names the rule as tickets and the audit log do.
func (p *plan) ruleText() string {
	_, action := p.rule()
	return p.lens.profile().Auto.Describe(action)
}

// neverAuto reports whether only a human may approve the statement.
func (p *plan) neverAuto() bool {
	rule, _ := p.rule()
	return rule != policy.RuleAuto || p.analysis.NeedsHuman
}

// runsAlone reports whether the gate's own auto mode approves the statement.
func (g *Gate) runsAlone(p *plan) bool { return g.Switches().Auto && !p.neverAuto() }

// authority is what lets a statement run: a ticket's decision, the gate's auto mode, or a grant.
type authority struct {
	decision ticket.Decision
	// ticket is the statement's or the grant's; it is empty where no ticket was opened.
	ticket string
	grant  *grant
	// autoMode says that the gate decided by itself.
	autoMode bool
}

func autoDecision(p *plan) ticket.Decision {
	_, action := p.rule()
	return ticket.Decision{Approved: true, AutoRule: "profile:" + string(action)}
}

// human reports whether a human saw this very statement.
func (a authority) human() bool { return a.grant == nil && a.decision.AutoRule == "" }

// checkAuthority fails once what let a statement run has lapsed.
func (g *Gate) checkAuthority(p *plan, by authority) error {
	switch {
	case by.autoMode && !g.Switches().Auto:
		return api.Errorf(api.NoSuchPlan, "the human turned auto mode off: send the statement again")
	case by.grant != nil && !g.grants.holds(by.grant):
		return api.Errorf(api.NoSuchPlan, "the grant that covered this read has ended: send the statement again")
	}
	return g.checkPlan(p)
}

// checkTicket fails for a ticket that no approval could put into effect.
func (g *Gate) checkTicket(open *openTicket) error {
	if open.plan != nil {
		return g.checkPlan(open.plan)
	}
	return g.checkScope(open.scope)
}

func (g *Gate) checkScope(s *scope) error {
	if !onlyAddsRules(s.policy, g.config.Policy.InForce()) {
		return api.Errorf(api.NoSuchPlan, "the policy changed after this grant was asked for: ask again")
	}
	return nil
}

func (g *Gate) checkReview() error {
	if g.config.Policy.Pending() != nil {
		return api.Errorf(api.PolicyPending, "a policy change waits for the human: ask the user to type :review at the console")
	}
	return nil
}

func (g *Gate) checkUnmask(unmask bool) error {
	if unmask && !g.Switches().Unmask {
		return refusal.New(refusal.UnmaskOff, "unmasked output is off; the human turns it on with :unmask")
	}
	return nil
}

// checkPlan fails when a plan's policy, or its leave to unmask, is no longer in force.
// Added plain rules change nothing for it: it was analysed under stricter ones.
func (g *Gate) checkPlan(p *plan) error {
	if err := g.checkUnmask(p.unmask); err != nil {
		return err
	}
	planned, current := p.lens.policy, g.config.Policy.InForce()
	if planned == current || onlyAddsRules(planned, current) && slices.Equal(planned.Rules.Masks, current.Rules.Masks) {
		return nil
	}
	return api.Errorf(api.NoSuchPlan, "the policy changed after this was planned: send the statement again")
}

// onlyAddsRules reports whether two policies differ by added mask and plain rules at most.
func onlyAddsRules(old, current *policy.Policy) bool {
	return old == current || reflect.DeepEqual(old.Profile, current.Profile) && slices.Equal(old.Rules.Allows, current.Rules.Allows) &&
		old.Rules.Without(current.Rules).Len() == 0
}
