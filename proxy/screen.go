package proxy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
)

// describePlan puts a statement in the human's terms.
func (g *Gate) describePlan(p *plan, id string) *ticket.Ticket {
	profile := p.lens.profile()
	t := &ticket.Ticket{
		ID: id, Kind: ticketKinds[p.analysis.Tier], Created: time.Now(), Profile: profile.Name, Production: profile.Production,
		Unmasked: p.unmask, NeverAuto: p.neverAuto(), Rule: p.ruleText(), Requester: p.caller,
		Header: g.header(p.lens), Intent: p.intent, Facts: g.facts(p), Warnings: p.warnings(),
		Private: ticket.Private{SQL: p.sql, Preview: p.preview},
	}
	for _, use := range p.analysis.MaskedUses {
		if use.Span.End > use.Span.Start {
			t.Private.Highlights = append(t.Private.Highlights, [2]int{use.Span.Start, use.Span.End})
		}
	}
	return t
}

var ticketKinds = [...]ticket.Kind{
	syntax.TierRead: ticket.KindRead, syntax.TierWrite: ticket.KindWrite, syntax.TierDDL: ticket.KindDDL, syntax.TierAdmin: ticket.KindDDL,
}

// completeTicket adds what only a ticket that is really asked needs.
func (g *Gate) completeTicket(t *ticket.Ticket, p *plan) {
	a := p.analysis
	t.Intent = g.scrubText(p.intent)
	t.MaskedSQL, t.PlanHash, t.PolicyFingerprint = maskAllLiterals(p.lens.dialect(), p.sql), p.hash(), p.lens.policy.Fingerprint
	for _, name := range p.clearValues.Names() {
		t.Touched = append(t.Touched, string(name))
	}
	if len(a.MaskedUses) > 0 {
		t.Touched = append(t.Touched, "personal_column")
	}
	slices.Sort(t.Touched)

	for _, count := range a.Counts {
		t.Private.Facts = append(t.Private.Facts, line(ticket.Dim, "k-anonymity count (k=%d): %s", p.lens.limits().KAnonymity, count.SQL))
	}
	if p.matching != "" {
		t.Private.Facts = append(t.Private.Facts, line(ticket.Warning, "%s", p.matching))
	}

	if len(a.Unvetted) > 0 {
		t.Offers = append(t.Offers, ticket.Offer{Choice: ticket.ChoicePlain, Description: "approve, and count as plain from now on: " + joinNames(a.Unvetted)})
	}
	if scope := promptScope(p); scope != nil {
		t.Offers = append(t.Offers, ticket.Offer{Choice: ticket.ChoiceGrant,
			Description: fmt.Sprintf("approve, and let this agent read %s for %s", strings.Join(scope.Tables, ", "), policy.ShortDuration(scope.duration))})
	}
	if len(p.typedNames()) > 0 {
		t.Offers = append(t.Offers, ticket.Offer{Choice: ticket.ChoiceRetype, Description: "type the values again"})
	}
}

func (g *Gate) header(l *lens) string {
	header := l.profile().Address() + " / " + l.db
	if user := g.config.Session.User(); user != "" {
		header += " · user " + user
	}
	return header + " · tier " + l.profile().Tier.String()
}

func line(tone ticket.Tone, format string, args ...any) ticket.Line {
	return ticket.Line{Tone: tone, Text: fmt.Sprintf(format, args...)}
}

func (g *Gate) facts(p *plan) []ticket.Line {
	a := p.analysis
	facts := weightFacts(p)
	if len(a.Named) > 0 {
		verb := "reads"
		if a.Tier != syntax.TierRead {
			verb = "names"
		}
		facts = append(facts, line(ticket.Normal, "%s: %s", verb, joinNames(a.Named)))
	}
	if a.Tier == syntax.TierRead && !a.Explain {
		facts = append(facts, line(ticket.Normal, "returns at most %s", terminal.Count(a.Limit, "row")))
	}
	facts = append(facts, writeFacts(p)...)
	facts = append(facts, maskFacts(p)...)
	if g.Switches().ShowResults {
		facts = append(facts, line(ticket.Warning, "result: shown here in clear"))
	}
	return facts
}

func weightFacts(p *plan) []ticket.Line {
	first := ticket.Line{Text: "class " + class(p.analysis.Tier)}
	if p.analysis.Tier != syntax.TierRead {
		first.Tone = ticket.Danger
	}
	var rest []ticket.Line
	if p.weight != nil {
		first.Text += " · EXPLAIN: " + p.weight.Summary + " · verdict " + string(p.weight.Verdict)
		for _, reason := range p.weight.Reasons {
			first.Tone = ticket.Danger
			rest = append(rest, line(ticket.Danger, "weight: %s", reason))
		}
	}
	if p.withheld != nil {
		rest = append(rest, line(ticket.Danger, "it will not run, whatever you answer: %s", api.AsError(p.withheld).Message))
	}
	return append([]ticket.Line{first}, rest...)
}

func writeFacts(p *plan) (facts []ticket.Line) {
	if write := p.analysis.Write; write != nil && p.weight != nil {
		if write.WholeTable {
			facts = append(facts, line(ticket.Danger, "whole table: %s", terminal.Count(int64(math.Round(p.weight.Rows)), "row")))
		}
		if p.exceeded > 0 {
			facts = append(facts, line(ticket.Danger, "its last run would have changed %d rows, and was rolled back", p.exceeded))
		}
		facts = append(facts, line(ticket.Danger, "rows changed: at most %d in %s", p.rowBound, write.Target))
	}
	for _, effect := range p.definitions.Effects {
		facts = append(facts, line(ticket.Warning, "also runs, beyond the row bound: %s", effect))
	}
	return facts
}

func maskFacts(p *plan) (facts []ticket.Line) {
	a := p.analysis
	var uses, outputs []string
	for _, use := range a.MaskedUses {
		if text := use.Column.Table + "." + use.Column.Column + " (" + use.Clause + ")"; !slices.Contains(uses, text) {
			uses = append(uses, text)
		}
	}
	for i, output := range a.Outputs {
		if output.Mask != "" && !p.unmask {
			outputs = append(outputs, cmp.Or(output.Label, "column "+strconv.Itoa(i+1))+" → "+string(output.Mask))
		}
	}
	if len(uses) > 0 {
		facts = append(facts, line(ticket.Danger, "PII columns touched: %s", strings.Join(uses, ", ")))
	}
	if len(outputs) > 0 {
		facts = append(facts, line(ticket.Normal, "masked outputs: %s", strings.Join(outputs, ", ")))
	}
	if len(a.Steering) > 0 {
		facts = append(facts, line(ticket.Warning, "probe: hidden values can steer it, through %s", strings.Join(a.Steering, ", ")))
	}
	if p.unmask {
		return append(facts, line(ticket.Danger, "PII: UNMASKED"))
	}
	return append(facts, line(ticket.Dim, "PII: masked (%s; detectors: %s)",
		terminal.Count(len(p.lens.policy.Rules.Masks), "column rule"), cmp.Or(p.lens.detectors.String(), "none")))
}

// warnings never refuse and never hold a value.
func (p *plan) warnings() []string {
	warnings := slices.Concat(p.analysis.Warnings, slices.Compact(slices.Clone(p.underK)), p.referenceWarnings)
	if len(p.underK) > 0 {
		warnings = append(warnings, "so few rows can single out a person, or give a masked value away")
	}
	if p.clearValues.Any() {
		warnings = append(warnings, fmt.Sprintf("the agent has a personal value in clear: a literal looks like %s", p.clearValues))
	}
	return warnings
}
