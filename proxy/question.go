package proxy

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/approval"
	"github.com/locksql/locksql/proxy/placeholder"
	"github.com/locksql/locksql/proxy/report"
)

const (
	// offeredGrant is how long a grant lasts that the human gives along with a read's approval.
	offeredGrant = 30 * time.Minute
	// weightMargin lets such a grant cover the next heavy read too, whose estimate is seldom the very same.
	weightMargin = 1.5
)

// question is the statement as the human is asked about it, with the answers that they can give.
func (s *statementSubject) question() *ticket.Ticket {
	question := s.gate.planner.Question(s.checked)
	question.Renews, question.Why = s.renews, s.why()
	question.NeverAuto = question.NeverAuto || s.unbounded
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
		weight := ""
		if scope.MaxExamined > 0 {
			weight = fmt.Sprintf(", up to %.0f rows examined at a time", scope.MaxExamined)
		}
		offer(ticket.ChoiceGrant, "approve, and let this agent read %s for %s%s",
			strings.Join(scope.Tables, ", "), policy.ShortDuration(scope.Duration), weight)
	}
	if !s.commits && s.plan.MayDefer() && s.plan.Tx.DeferredBy == "" {
		offer(ticket.ChoiceAll, "approve, let this transaction's further writes run, and decide on them all at its COMMIT")
	}
	if s.checked.CanTry() {
		offer(ticket.ChoiceTry, "try it: run it, show the true counts and rows, and roll it back")
	}
	if s.unfolded {
		question.Private.Groups = nil
	} else if slices.ContainsFunc(question.Private.Groups, func(group ticket.Group) bool { return group.Count > 1 }) {
		offer(ticket.ChoiceUnfold, "view every statement")
	}
	if len(values.Typed) > 0 {
		offer(ticket.ChoiceKeep, "approve, and keep %s for this agent's later statements", placeholder.Names(values.Typed))
	}
	if len(values.Typed)+len(values.Reused) > 0 {
		offer(ticket.ChoiceRetype, "type the values again")
	}
	return question
}

var whyByAction = map[policy.Action]string{
	policy.ActionRead:   "this profile asks for every read",
	policy.ActionProbe:  "its answer can depend on hidden values",
	policy.ActionHeavy:  "it is heavy work for the database",
	policy.ActionWrite:  "it changes data",
	policy.ActionDDL:    "it changes the database itself",
	policy.ActionUnmask: "the agent wants masked values in clear",
}

func (s *statementSubject) why() string {
	c := s.checked
	rule, action := c.Rule()
	switch {
	case c.ShowsRows() && c.Heavy && c.Reviewed == nil:
		return whyByAction[policy.ActionHeavy]
	case c.Analysis.Reviewed:
		return "it searches, sorts or computes on masked values, so its rows may tell of them"
	case s.commits:
		return "the transaction wants to commit these writes, which have run; no rolls them all back"
	case c.Undo != nil:
		return "only a human can approve an undo"
	case s.unbounded:
		return "it reaches rows that cannot be counted, or more than limits.explain_rows_refuse"
	case rule != policy.RuleAuto:
		return whyByAction[action] + " (" + c.Snapshot.Profile().Auto.Describe(action) + ")"
	case c.Analysis.NeedsHuman:
		return "no auto rule may approve a statement like this one"
	}
	return "the console is in manual mode"
}

// offeredScope is the grant that the human may give along with a read's approval, if any.
// For a read that is reviewed, it covers the weight alone: its rows are still shown each time.
func (s *statementSubject) offeredScope() *approval.Scope {
	c := s.checked
	isHeavyStep := c.ShowsRows() && c.Heavy && c.Reviewed == nil && c.Withheld == nil
	if !grantable(&c.Estimated) && !isHeavyStep || c.Snapshot.Limits().GrantMaxDuration == 0 {
		return nil
	}
	tables, examined := c.Analysis.Named, 0.0
	if c.Heavy && c.Weight != nil {
		examined = math.Ceil(max(c.Weight.Examined, 1) * weightMargin)
		if len(tables)+len(c.Weight.Large) <= approval.MaxTables {
			tables = slices.Concat(tables, c.Weight.Large)
		}
	}
	if len(tables) == 0 || len(tables) > approval.MaxTables {
		return nil
	}
	scope := approval.NewScope(c.Snapshot.Policy, c.DB, tables, offeredGrant, api.Budget{})
	scope.MaxExamined = examined
	return scope
}

// applyChoice does what the human asked for beside approving.
func (s *statementSubject) applyChoice(t *approval.Ticket, decision ticket.Decision) {
	g := s.gate
	var err error
	switch decision.Choice {
	case ticket.ChoicePlain:
		err = g.addRules(plainRules(s.plan.Analysis.UnvettedColumns()))
	case ticket.ChoiceGrant:
		_, err = g.activate(t, decision, s.offeredScope())
	case ticket.ChoiceAll:
		s.plan.Tx.DeferredBy = t.ID
	case ticket.ChoiceKeep:
		g.planner.Placeholders.Of(s.plan.Caller).Keep(s.plan.Caller, s.checked.Values)
	}
	if err != nil {
		g.report.Say(ticket.Danger, "the statement is approved, but the rest failed: "+err.Error())
	}
}
