// Package plan learns what there is to know of a statement before it runs. It does so in
// stages, each of which returns a new value and leaves the one before it unchanged:
//
//  1. Analyse resolves names and traces hidden values, against the cached schema. It gives an Analysed.
//  2. Estimate has the engine plan a statement that no hidden value steers, and weighs
//     that plan. It gives an Estimated, all of which the agent may know.
//  3. Pin notes the definitions that an Estimated relies on, when its run may come much later.
//  4. Check does the work whose outcome could tell of hidden values: it fills in placeholders, weighs
//     a probe and counts rows. It gives a Checked, which is for the human alone until they have decided.
package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/longrun"
	"github.com/locksql/locksql/proxy/placeholder"
	"github.com/locksql/locksql/proxy/queue"
	"github.com/locksql/locksql/proxy/report"
	"github.com/locksql/locksql/proxy/schema"
	"github.com/locksql/locksql/proxy/undo"
	"github.com/locksql/locksql/proxy/weight"
	"github.com/locksql/locksql/wire"
)

// Planner takes statements through the stages. It is safe for concurrent use.
type Planner struct {
	Schemas      *schema.Cache
	Placeholders *placeholder.Stores
	Report       *report.Reporter
	LongRuns     *longrun.Runs
	Changes      *undo.Store
	// AddRules puts rules in force that came with an approval.
	AddRules func(pii.Rules) error

	parsing   parseQueue
	rechecks  recheckLimit
	timeouts  timeouts
	shapes    shapes
	reviewing queue.Lock
}

// Request is a statement, with who sent it and how.
type Request struct {
	Caller ticket.Requester
	api.Statement
	// Tidied marks a statement from query, and AddedLimit one whose LIMIT is ours.
	Tidied, AddedLimit bool
	// Whole asks for all of a result or an error, as drivers and export need.
	Whole    bool
	Settings Settings
	// parsed is the tree of SQL, if Tidy has kept it.
	parsed *syntax.Statement
	// Unattended says that an inert read would run at once, and so can be planned again unnoticed.
	Unattended bool
	// MustWeigh says that it has failed to run unweighed.
	MustWeigh bool
	// FoundEmpty says that it was let through for an empty table, which the engine then could not confirm.
	FoundEmpty bool
	// Rollbacks counts the write's runs that passed a bound. Exceeded is how many rows
	// the last one changed in its target, if that was the bound.
	Rollbacks int
	Exceeded  int64
	// Tx is the client's transaction, if it runs in one.
	Tx *Tx
	// Script says that SQL holds several statements. With Undo, SQL only names that change for the human.
	Script     bool
	ReadScript ScriptReader
	Undo       *ticket.Change
	// reached holds, by step, the rows that earlier runs of a script went to, and notKept why one could not be undone.
	reached map[int]int64
	notKept string
	place
}

// Settings are what a native client has set for its own statements.
type Settings struct {
	SearchPath string
	Values     []wire.Setting
	// Timeout can shorten the profile's, and Limit is given to a read that has no LIMIT.
	Timeout time.Duration
	Limit   int64
	// Lossy says that under Values a value's text may not give the value back.
	Lossy bool
	// Lock is the clause, such as " FOR UPDATE", that was taken off this read. It makes the rule for writes apply.
	Lock string
}

// String lists those that can change what a statement means.
func (s Settings) String() string {
	var listed []string
	if s.SearchPath != "" {
		listed = append(listed, "search_path = "+s.SearchPath)
	}
	for _, setting := range s.Values {
		listed = append(listed, setting.Name+" = "+setting.Value)
	}
	return strings.Join(listed, "; ")
}

// Analysed is a statement that the analyzer accepted.
type Analysed struct {
	Request
	Snapshot *schema.Snapshot
	Analysis *analyzer.Analysis
	// loggedSQL is the statement less its personal literals, and literalHits the detectors that those matched.
	loggedSQL   string
	literalHits pii.Detectors
	// template is set for a read that may come to run unweighed.
	template *syntax.Template
	// ChangeID names the change that a write or DDL will be, or be a part of.
	ChangeID string
	// steps and groups are a script's.
	steps  []*Checked
	groups []ticket.Group
}

// Estimated is an Analysed with what the engine says of it.
type Estimated struct {
	*Analysed
	// Weight is nil for a probe, until it is checked, and for what engines do not plan.
	Weight      *weight.Weight
	Definitions wire.Definitions
	// RowBound is the most rows that the engine may report for a write.
	RowBound int64
	// Heavy marks a statement that is over the weight limit, or that timed out.
	Heavy bool
	// Brief is the time limit of a read that is not weighed, and weighing how long that took for one that is.
	Brief, weighing time.Duration
	// empty is the table that holds all that could steer it, if it may run only while that has no rows.
	empty *catalog.Relation
}

// Tier is the statement's.
func (a *Analysed) Tier() syntax.Tier { return a.Analysis.Tier }

// IsRead reports whether the statement changes nothing.
func (a *Analysed) IsRead() bool { return a.Analysis.Tier == syntax.TierRead }

// Class names the tier as answers and the audit log do.
func (a *Analysed) Class() string { return strings.ToUpper(a.Tier().String()) }

// ShowsInsertID reports whether the agent may learn the key that the engine gives a new row.
// It may not if the column that holds it could be a masked one.
func (a *Analysed) ShowsInsertID() bool {
	if a.Analysis.Write == nil || a.Analysis.Write.Target == nil {
		return false
	}
	target := a.Analysis.Write.Target
	hasKey := slices.ContainsFunc(target.Columns, func(column catalog.Column) bool { return column.GeneratedKey })
	return !slices.ContainsFunc(target.Columns, func(column catalog.Column) bool {
		class, _ := a.Snapshot.Analyzer.Column(target.ColumnName(column.Name))
		return class == catalog.Masked && (column.GeneratedKey || !hasKey && column.Kind == catalog.KindInteger)
	})
}

// ShowsUnchanged reports whether the agent may learn how many rows of an UPDATE held the new values already.
func (a *Analysed) ShowsUnchanged() bool {
	return a.Analysis.Verb == "UPDATE" && !a.Probe() && !slices.ContainsFunc(a.Analysis.Reach.Changes, func(c *effect.Change) bool {
		return slices.ContainsFunc(c.Columns, func(name string) bool {
			class, _ := a.Snapshot.Analyzer.Column(c.Table.ColumnName(name))
			return class != catalog.Plain
		})
	})
}

// Probe reports whether hidden values can steer the statement. The engine may
// then say nothing of it to the agent before the decision.
func (a *Analysed) Probe() bool {
	return !a.Analysis.Inert() || a.Analysis.Reviewed || len(a.Analysis.Counts) > 0 || len(a.Analysis.Placeholders) > 0
}

// MayStream reports whether rows may leave before the statement has ended: it holds no lock, and cannot be undone,
// planned again for a column that was empty or for its weight, or timed to learn of hidden values.
func (e *Estimated) MayStream() bool {
	return e.IsRead() && e.Tx == nil && !e.Probe() && !e.Snapshot.Profile().Production && !e.showsEmpty() &&
		e.Brief == 0 && e.Settings.Lock == ""
}

func (a *Analysed) showsEmpty() bool {
	return slices.ContainsFunc(a.Analysis.Outputs, func(output analyzer.Output) bool { return output.Empty != nil })
}

// weighable reports whether an engine can plan the statement.
func (a *Analysed) weighable() bool {
	return a.Tier() <= syntax.TierWrite && !a.Analysis.IsListing() || a.Analysis.Timed != ""
}

var tierActions = [...]policy.Action{
	syntax.TierRead:  policy.ActionRead,
	syntax.TierWrite: policy.ActionWrite,
	syntax.TierDDL:   policy.ActionDDL,
	syntax.TierAdmin: policy.ActionDDL,
}

// Rule returns the strictest of the auto rules that apply to the statement, and its action.
func (e *Estimated) Rule() (policy.AutoRule, policy.Action) {
	return e.Snapshot.Profile().Auto.Strictest(tierActions[e.Tier()], e.actions()...)
}

// actions are those whose rules apply beside that of the statement's tier.
func (e *Estimated) actions() (others []policy.Action) {
	// A trigger makes a probe, and so one that cannot be seen takes the same rule.
	if e.Probe() && e.empty == nil || e.Analysis.Reach != nil && e.Analysis.Reach.HiddenTriggers {
		others = append(others, policy.ActionProbe)
	}
	for _, step := range e.steps {
		others = union(others, append(step.actions(), tierActions[step.Tier()]))
	}
	if e.Settings.Lock != "" {
		others = append(others, policy.ActionWrite)
	}
	if e.Heavy {
		others = append(others, policy.ActionHeavy)
	}
	if e.Unmask {
		others = append(others, policy.ActionUnmask)
	}
	return others
}

// ruleText names that rule as tickets and the audit log do.
func (e *Estimated) ruleText() string {
	_, action := e.Rule()
	return e.Snapshot.Profile().Auto.Describe(action)
}

// NeedsHuman reports whether no rule may approve the statement.
func (e *Estimated) NeedsHuman() bool {
	rule, _ := e.Rule()
	return rule != policy.RuleAuto || e.Analysis.NeedsHuman
}

// Hash binds a decision to this statement, this policy and these definitions.
func (e *Estimated) Hash() string {
	profile := e.Snapshot.Profile()
	return Digest(fmt.Appendf(nil, "%q %q %q %q %q %t %q %q", profile.Name, profile.Engine, profile.Address(),
		e.Snapshot.DB, e.Settings.String()+e.SQL, e.Unmask, e.Snapshot.Policy.Fingerprint, e.Definitions.Hash))
}

// Digest is the form of hash that a ticket carries.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// Answer is what the agent is told of a plan that is kept under id.
func (e *Estimated) Answer(id string) api.Plan {
	profile := e.Snapshot.Profile()
	answer := api.Plan{
		PlanID: id, Profile: profile.Name, Host: profile.Address(), DB: e.Snapshot.DB, SQL: e.SQL, Class: e.Class(),
		Verdict: string(weight.OK), Summary: "not weighed", Unmask: e.Unmask, PlanHash: e.Hash(),
	}
	switch {
	case e.Weight != nil:
		answer.Verdict, answer.Summary, answer.Reasons = string(e.Weight.Verdict), e.Weight.Summary, e.Weight.Reasons
	case e.Probe():
		answer.Summary = "hidden values can steer this statement, so only the human sees its estimates"
	}
	return answer
}

// related is a read that was made from the statement, such as a count, as the engine gets it.
func (a *Analysed) related(sql string) wire.Statement {
	limits := a.Snapshot.Limits()
	return wire.Statement{
		SQL: sql, Tier: syntax.TierRead, Verb: "SELECT", Timeout: limits.StatementTimeout, Catalog: a.Snapshot.Catalog,
		Relations: a.Analysis.Relations, Calls: a.Analysis.Calls, Costed: limits.ExplainCostRefuse > 0,
		Settings: a.Settings.Values,
	}
}

// statement is the statement as the engine gets it, but for its placeholders.
func (e *Estimated) statement() wire.Statement {
	statement := e.related(e.Analysis.Run)
	statement.Access, statement.Empty = e.Analysis.Access, e.empty
	statement.Tier, statement.Verb, statement.Cascade = e.Tier(), e.Analysis.Verb, e.Analysis.Cascade
	statement.Hash, statement.RowBound, statement.Timeout = e.Definitions.Hash, e.RowBound, e.timeout()
	if e.Brief > 0 {
		statement.Brief, statement.Template = e.Brief, e.template
	}
	if e.Analysis.Write != nil {
		statement.Target = e.Analysis.Write.Target
	}
	if e.Analysis.Write != nil && statement.Verb == "SELECT" {
		statement.RowBound = wire.NoBound // the engine counts the rows that it returns
	}
	return statement
}
