package policy

import (
	"slices"
	"strings"
)

// AutoRule says who decides an action in auto mode.
type AutoRule string

// The auto rules.
const (
	RuleDeny AutoRule = "deny"
	RuleAsk  AutoRule = "ask"
	RuleAuto AutoRule = "auto"
)

// autoRules runs from the strictest to the loosest.
var autoRules = []AutoRule{RuleDeny, RuleAsk, RuleAuto}

// Action is something that an auto rule covers.
type Action string

// The actions. ActionDDL covers admin statements too.
const (
	ActionConnect Action = "connect"
	ActionRead    Action = "read"
	ActionProbe   Action = "probe"
	ActionHeavy   Action = "heavy"
	ActionWrite   Action = "write"
	ActionDDL     Action = "ddl"
	ActionUnmask  Action = "unmask"
)

var actions = []Action{ActionConnect, ActionRead, ActionProbe, ActionHeavy, ActionWrite, ActionDDL, ActionUnmask}

// Auto holds the rule of each action.
type Auto struct {
	Connect AutoRule `json:"connect"`
	Read    AutoRule `json:"read"`
	Probe   AutoRule `json:"probe"`
	Heavy   AutoRule `json:"heavy"`
	Write   AutoRule `json:"write"`
	DDL     AutoRule `json:"ddl"`
	Unmask  AutoRule `json:"unmask"`
}

func (a *Auto) rule(action Action) *AutoRule {
	return [...]*AutoRule{&a.Connect, &a.Read, &a.Probe, &a.Heavy, &a.Write, &a.DDL, &a.Unmask}[slices.Index(actions, action)]
}

// Strictest returns the rule for a request that is all of the given actions, and
// the action that it comes from: the first one, among equals.
func (a Auto) Strictest(first Action, others ...Action) (AutoRule, Action) {
	for _, action := range others {
		if slices.Index(autoRules, *a.rule(action)) < slices.Index(autoRules, *a.rule(first)) {
			first = action
		}
	}
	return *a.rule(first), first
}

// Describe names an action's rule as tickets and the audit log do: "auto.write = ask".
func (a Auto) Describe(action Action) string {
	return "auto." + string(action) + " = " + string(*a.rule(action))
}

// String lists every action with its rule.
func (a Auto) String() string {
	parts := make([]string, len(actions))
	for i, action := range actions {
		parts[i] = string(action) + " " + string(*a.rule(action))
	}
	return strings.Join(parts, " · ")
}
