package policy

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/ticket"
)

// Difference is one key or one rule that differs between two policies.
type Difference struct {
	// Subject is a key's dotted name, or a rule's kind and pattern.
	Subject string
	// Old is empty for something added, and New for something removed.
	Old, New string
	Loosens  bool
	// NewDefault says that no edit asks for it: a release added the key, with this default.
	NewDefault bool

	// rule is empty for a key.
	rule pii.RuleKind
}

func (d Difference) String() string {
	switch {
	case d.NewDefault:
		return d.Subject + ": " + d.Old + " → " + d.New + " (the new default)"
	case d.Old == "":
		return d.Subject + ": " + d.New + " (new)"
	case d.New == "":
		return d.Subject + ": " + d.Old + " (removed)"
	}
	return d.Subject + ": " + d.Old + " → " + d.New
}

// Line words the difference for the human, with its direction.
func (d Difference) Line() ticket.Line {
	if d.Loosens {
		return ticket.Line{Tone: ticket.Danger, Text: "loosens   " + d.String()}
	}
	return ticket.Line{Text: "tightens  " + d.String()}
}

// diffPolicies lists what differs, keys first.
func diffPolicies(from, to *Policy) []Difference {
	return append(diffProfiles(&from.Profile, &to.Profile), diffRules(from.Rules, to.Rules)...)
}

func diffProfiles(from, to *Profile) (all []Difference) {
	for _, k := range keys() {
		if !k.same(from, to) {
			all = append(all, Difference{
				Subject: k.name, Old: from.show(&k), New: to.show(&k), Loosens: loosens(&k, from, to),
			})
		}
	}
	return all
}

// show is empty for a key that the profile does not have.
func (p *Profile) show(k *key) string {
	if !p.has(k) {
		return ""
	}
	value := reflect.ValueOf(k.encoded(p))
	if value.Kind() == reflect.Float64 {
		return strconv.FormatFloat(value.Float(), 'f', -1, 64)
	}
	if value.Kind() != reflect.Slice {
		// Quotes keep a value from posing as the rest of a line.
		plain := fmt.Sprint(value)
		if strings.Contains(plain, " ") {
			return strconv.Quote(plain)
		}
		return plain
	}
	items := make([]string, value.Len())
	for i := range items {
		items[i] = value.Index(i).String()
		if k.sharing == localCommand {
			items[i] = strconv.Quote(items[i])
		}
	}
	if k.sharing == localCommand {
		return strings.Join(items, " ")
	}
	return "[" + strings.Join(items, ", ") + "]"
}

var exceptionEffects = map[pii.RuleKind]string{
	pii.AllowRule: "shown in clear, with no detector",
	pii.PlainRule: "may steer reads that nobody sees",
}

func diffRules(from, to pii.Rules) (all []Difference) {
	oldModes, newModes := modesOf(from), modesOf(to)
	for _, rule := range to.Without(from).List() {
		d := Difference{
			Subject: subjectOf(rule), New: exceptionEffects[rule.Kind], Loosens: rule.Mode != catalog.MaskRedact,
			rule: rule.Kind,
		}
		if rule.Kind == pii.MaskRule {
			d.Old, d.New = string(oldModes[rule.Column]), string(rule.Mode)
		}
		all = append(all, d)
	}
	for _, rule := range from.Without(to).List() {
		switch {
		case rule.Kind != pii.MaskRule:
			all = append(all, Difference{Subject: subjectOf(rule), Old: exceptionEffects[rule.Kind], rule: rule.Kind})
		case newModes[rule.Column] == "":
			all = append(all, Difference{
				Subject: subjectOf(rule), Old: string(rule.Mode), Loosens: true, rule: rule.Kind,
			})
		}
	}
	return all
}

func subjectOf(rule pii.Rule) string { return string(rule.Kind) + " " + rule.Subject() }

func anyLoosens(differences []Difference) bool {
	return slices.ContainsFunc(differences, func(d Difference) bool { return d.Loosens })
}

// Change leads from one policy to another.
type Change struct {
	// From is nil at a profile's first start.
	From, To    *Policy
	Differences []Difference
}

// changeBetween is nil for equal policies.
func changeBetween(from, to *Policy) *Change {
	switch {
	case from == nil:
		return &Change{To: to}
	case from.Fingerprint == to.Fingerprint:
		return nil
	}
	return &Change{From: from, To: to, Differences: diffPolicies(from, to)}
}

// First reports whether this is the review of a whole policy.
func (c *Change) First() bool { return c.From == nil }

// Loosens reports whether the change needs a human.
func (c *Change) Loosens() bool { return c.First() || anyLoosens(c.Differences) }

// NeedsName reports whether approving takes the profile's name. Leaving production does too.
func (c *Change) NeedsName() bool {
	return c.Loosens() && (c.To.Profile.Production || !c.First() && c.From.Profile.Production)
}

// AltersConnection reports whether the target or the transport differs, which ends the session.
func (c *Change) AltersConnection() bool {
	return !c.First() && !c.From.Profile.SameConnection(&c.To.Profile)
}

// SameConnection reports whether two profiles have one target and one transport.
func (p *Profile) SameConnection(other *Profile) bool {
	return p == other || !slices.ContainsFunc(keys(), func(k key) bool { return k.part == target && !k.same(p, other) })
}

// RepeatsStartChecks reports whether the privilege audit and the production
// checks no longer hold: the tier differs, or production was turned on.
func (c *Change) RepeatsStartChecks() bool {
	return !c.First() && (c.From.Profile.Tier != c.To.Profile.Tier ||
		c.To.Profile.Production && !c.From.Profile.Production)
}
