package policy

import (
	"fmt"
	"strings"

	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/ticket"
)

// screenful is how many lines can push what matters out of sight. A longer list
// ends with a summary, so that padding it hides nothing.
const screenful = 20

// Lines is what the human reviews: every difference, or the whole of a first policy.
func (c *Change) Lines() (lines []ticket.Line) {
	if c.First() {
		return c.To.Lines()
	}
	for _, d := range c.Differences {
		lines = append(lines, d.Line())
	}
	if len(lines) > screenful && c.Loosens() {
		lines = append(lines, ticket.Line{
			Tone: ticket.Danger, Text: "in all, this loosens: " + summarize(c.Differences),
		})
	}
	return lines
}

// Lines lists every key and rule. What is looser than its default stands out.
func (p *Policy) Lines() (lines []ticket.Line) {
	var unusual []Difference
	for _, k := range keys() {
		if !p.Profile.has(&k) {
			continue
		}
		line := ticket.Line{Text: k.name + ": " + p.Profile.show(&k)}
		switch {
		case p.Profile.standsOut(&k):
			line.Tone = ticket.Warning
			unusual = append(unusual, Difference{Subject: k.name, New: p.Profile.show(&k), Loosens: true})
		case k.part == guard && k.isDefault(&p.Profile):
			line.Tone = ticket.Dim
		}
		lines = append(lines, line)
	}
	rules := diffRules(pii.Rules{}, p.Rules)
	for _, d := range rules {
		line := ticket.Line{Text: d.Subject + ": " + d.New}
		if d.rule == pii.AllowRule {
			line.Tone = ticket.Warning
		}
		lines = append(lines, line)
	}
	switch {
	case len(rules) == 0:
		lines = append(lines, ticket.Line{Text: "PII rules: none yet"})
	case len(rules) > screenful:
		lines = append(lines, ticket.Line{Tone: ticket.Warning,
			Text: fmt.Sprintf("in all, %s at %s; beyond the defaults: %s",
				p.Profile.Engine, p.Profile.Address(), summarize(append(unusual, rules...)))})
	}
	return lines
}

// standsOut is true of a command, and of an ordered key that is looser than its default.
func (p *Profile) standsOut(k *key) bool {
	usual := *p
	k.reset(&usual)
	return k.sharing == localCommand || k.loosensWhen() != whenChanged && loosens(k, &usual, p)
}

// summarize names the loosened keys, and counts the loosened rules.
func summarize(differences []Difference) string {
	var parts []string
	counts, wild := map[pii.RuleKind]int{}, map[pii.RuleKind]int{}
	for _, d := range differences {
		switch {
		case !d.Loosens:
		case d.rule == "":
			parts = append(parts, d.String())
		case strings.Contains(d.Subject, "*"):
			wild[d.rule]++
			fallthrough
		default:
			counts[d.rule]++
		}
	}
	for _, kind := range []struct {
		rule  pii.RuleKind
		label string
	}{{pii.MaskRule, "masks removed or partly shown"}, {pii.AllowRule, "allow rules"}, {pii.PlainRule, "plain rules"}} {
		if counts[kind.rule] > 0 {
			parts = append(parts, fmt.Sprintf("%s: %d (%d with a wildcard)", kind.label, counts[kind.rule],
				wild[kind.rule]))
		}
	}
	if parts == nil {
		return "nothing"
	}
	return strings.Join(parts, "; ")
}
