package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/ticket"
)

// namedRules is the most rules that a summary names one by one.
const namedRules = 3

var tierPowers = [...]string{
	syntax.TierRead:  "read, and change nothing",
	syntax.TierWrite: "read and change rows, but not the schema",
	syntax.TierDDL:   "read, and change rows and the schema",
	syntax.TierAdmin: "read, change rows and the schema, and administer the database",
}

// Summary says in a few sentences what a policy lets the agent do. It leaves out only defaults, and what is
// stricter than they are. What loosens comes last, where a long list cannot push it off the screen.
func (p *Policy) Summary() (lines []ticket.Line) {
	profile, limits := &p.Profile, &p.Profile.Limits
	add := func(tone ticket.Tone, format string, args ...any) {
		lines = append(lines, ticket.Line{Tone: tone, Text: fmt.Sprintf(format, args...)})
	}
	add(ticket.Normal, "The agent may %s.", tierPowers[profile.Tier])
	add(ticket.Normal, "In manual mode you approve every statement. In auto mode%s.", profile.unasked())
	detectors := "No detector reads the other text."
	if len(profile.Detectors) > 0 {
		names := strings.Trim(profile.show(findKey("detectors")), "[]")
		detectors = "In other text, detectors hide " + names + "."
	}
	add(ticket.Normal, "Columns under a mask rule (%d so far; a scan proposes more) reach it masked. %s",
		len(p.Rules.Masks), detectors)
	if profile.MaskedReads == MaskedReadsReview {
		add(ticket.Normal, "It may ask to search or group by a masked column. You then see the answer first.")
	}
	add(ticket.Normal, "An answer holds at most %d rows. A statement gets %s, or %s if it is approved as a long one.",
		limits.MaxRows, ShortDuration(limits.StatementTimeout), ShortDuration(limits.LongTimeout))

	var connection, looser []string
	for _, k := range keys() {
		setting := k.name + " = " + profile.show(&k)
		switch {
		case !profile.has(&k), slices.Contains([]string{"engine", "path", "host", "port", "database"}, k.name):
		case k.sharing == localCommand:
			add(ticket.Warning, "It makes this console run a program: %s", setting)
		case profile.standsOut(&k), k.name == "pii_rules" && !k.isDefault(profile):
			looser = append(looser, setting)
		case k.part != guard && (k.name == "tls" || !k.isDefault(profile)):
			connection = append(connection, setting)
		}
	}
	looser = append(looser, looserRules(p.Rules)...)
	stage := "not marked as production"
	if profile.Production {
		stage = "PRODUCTION"
	}
	target := profile.Address()
	if profile.Path == "" {
		target = cmp.Or(profile.show(findKey("database")), "every database") + " at " + target
	}
	connection = append([]string{string(profile.Engine), stage}, connection...)
	add(ticket.Normal, "Target: %s (%s).", target, strings.Join(connection, ", "))
	if looser == nil {
		add(ticket.Dim, "No limit or rule is looser than its default.")
	} else {
		add(ticket.Warning, "Looser than the defaults: %s.", strings.Join(looser, "; "))
	}
	return lines
}

// unasked says what auto mode runs with no question, of the things that the tier allows.
func (p *Profile) unasked() string {
	var names []string
	add := func(holds bool, name string) {
		if holds {
			names = append(names, name)
		}
	}
	reads := p.Auto.Read == RuleAuto
	add(reads && p.Auto.Probe != RuleAuto, "reads that no hidden value steers")
	add(reads && p.Auto.Probe == RuleAuto, "reads, even those that hidden values steer,")
	add(p.Tier >= syntax.TierWrite && p.Auto.Write == RuleAuto, "writes")
	add(p.Tier >= syntax.TierDDL && p.Auto.DDL == RuleAuto, "schema changes")
	if names == nil {
		return " you do too"
	}
	return ", " + strings.Join(names, " and ") + " run without you"
}

func looserRules(rules pii.Rules) (parts []string) {
	loosening := slices.DeleteFunc(diffRules(pii.Rules{}, rules), func(d Difference) bool { return !d.Loosens })
	if len(loosening) > namedRules {
		return []string{summarize(loosening)}
	}
	for _, d := range loosening {
		parts = append(parts, d.Subject+" ("+d.New+")")
	}
	return parts
}
