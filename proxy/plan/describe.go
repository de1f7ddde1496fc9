package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/placeholder"
	"github.com/locksql/locksql/proxy/report"
)

// Record describes a statement for the audit log.
func (p *Planner) Record(event audit.Event, c *Checked) *audit.Record {
	record := p.Report.Record(event, c.Caller, c.DB)
	record.Class, record.SQL, record.Unmasked = c.Class(), c.loggedSQL, c.Unmask
	record.Intent, record.AutoRule, record.Warnings = p.Report.Scrub(c.Intent), c.ruleText(), c.Warnings()
	if c.Weight != nil {
		record.Verdict = string(c.Weight.Verdict)
	}
	return record
}

var ticketKinds = [...]ticket.Kind{
	syntax.TierRead:  ticket.KindRead,
	syntax.TierWrite: ticket.KindWrite,
	syntax.TierDDL:   ticket.KindDDL,
	syntax.TierAdmin: ticket.KindDDL,
}

// Notice describes a statement that runs with no question, for the human's screen.
func (p *Planner) Notice(c *Checked) *ticket.Ticket {
	profile := c.Snapshot.Profile()
	t := &ticket.Ticket{
		Kind: ticketKinds[c.Tier()], Created: time.Now(), Profile: profile.Name, Production: profile.Production,
		Unmasked: c.Unmask, NeverAuto: c.NeedsHuman(), Rule: c.ruleText(), Requester: c.Caller,
		Header: p.header(c), Intent: c.Intent, Facts: c.facts(), Warnings: c.Warnings(),
		Private: ticket.Private{SQL: c.SQL, Preview: c.preview},
	}
	for _, use := range c.Analysis.MaskedUses {
		if use.Span.End > use.Span.Start {
			t.Private.Highlights = append(t.Private.Highlights, [2]int{use.Span.Start, use.Span.End})
		}
	}
	return t
}

// Question is Notice with all that it takes to decide the statement, and to store the decision.
func (p *Planner) Question(c *Checked) *ticket.Ticket {
	t := p.Notice(c)
	t.Intent, t.MaskedSQL = p.Report.Scrub(c.Intent), report.MaskAllLiterals(c.Snapshot.Dialect(), c.SQL)
	t.PlanHash, t.PolicyFingerprint = c.Hash(), c.Snapshot.Policy.Fingerprint
	for _, name := range c.literalHits.Names() {
		t.Touched = append(t.Touched, string(name))
	}
	if len(c.Analysis.MaskedUses) > 0 {
		t.Touched = append(t.Touched, "personal_column")
	}
	slices.Sort(t.Touched)
	t.Private.Facts = c.privateFacts()
	return t
}

func (p *Planner) header(c *Checked) string {
	profile, user := c.Snapshot.Profile(), p.Report.User()
	header := profile.Address() + " / " + c.DB
	if user != "" {
		header += " · user " + user
	}
	return header + " · tier " + profile.Tier.String()
}

func line(tone ticket.Tone, format string, args ...any) ticket.Line {
	return ticket.Line{Tone: tone, Text: fmt.Sprintf(format, args...)}
}

func (c *Checked) facts() []ticket.Line {
	a := c.Analysis
	facts := c.weightFacts()
	if len(a.Named) > 0 {
		verb := "reads"
		if !c.IsRead() {
			verb = "names"
		}
		facts = append(facts, line(ticket.Normal, "%s: %s", verb, report.Names(a.Named)))
	}
	if a.FilteredBy != nil {
		facts = append(facts, line(ticket.Warning, "%s", api.RowSecurityNote(a.FilteredBy)))
	}
	if c.IsRead() && !a.Explain {
		facts = append(facts, line(ticket.Normal, "returns at most %s", terminal.Count(a.Limit, "row")))
	}
	return slices.Concat(facts, c.reachFacts(), c.maskFacts())
}

func (c *Checked) weightFacts() []ticket.Line {
	first := ticket.Line{Text: "class " + c.Class()}
	if !c.IsRead() {
		first.Tone = ticket.Danger
	}
	var rest []ticket.Line
	if c.Weight != nil {
		first.Text += " · EXPLAIN: " + c.Weight.Summary + " · verdict " + string(c.Weight.Verdict)
		for _, reason := range c.Weight.Reasons {
			first.Tone = ticket.Danger
			rest = append(rest, line(ticket.Danger, "weight: %s", reason))
		}
	}
	if c.Withheld != nil {
		rest = append(rest, line(ticket.Danger, "it will not run, whatever you answer: %s", api.AsError(c.Withheld).Message))
	}
	return append([]ticket.Line{first}, rest...)
}

func (c *Checked) maskFacts() (facts []ticket.Line) {
	var uses, outputs []string
	for _, use := range c.Analysis.MaskedUses {
		text := use.Column.Table + "." + use.Column.Column + " (" + use.Clause + ")"
		if !slices.Contains(uses, text) {
			uses = append(uses, text)
		}
	}
	for i, output := range c.Analysis.Outputs {
		if output.Mask != "" && !c.Unmask {
			outputs = append(outputs, cmp.Or(output.Label, "column "+strconv.Itoa(i+1))+" → "+string(output.Mask))
		}
	}
	add := func(tone ticket.Tone, format string, items []string) {
		if len(items) > 0 {
			facts = append(facts, line(tone, format, strings.Join(items, ", ")))
		}
	}
	add(ticket.Danger, "PII columns touched: %s", uses)
	add(ticket.Normal, "masked outputs: %s", outputs)
	add(ticket.Warning, "probe: hidden values can steer it, through %s", c.Analysis.Steering)
	if c.Unmask {
		return append(facts, line(ticket.Danger, "PII: UNMASKED"))
	}
	return append(facts, line(ticket.Dim, "PII: masked (%s; detectors: %s)",
		terminal.Count(len(c.Snapshot.Policy.Rules.Masks), "column rule"), cmp.Or(c.Snapshot.Detectors.String(), "none")))
}

// privateFacts are the lines that follow from stored values, and are never kept.
func (c *Checked) privateFacts() (facts []ticket.Line) {
	if len(c.Values.Reused) > 0 {
		facts = append(facts, line(ticket.Warning, "uses the value that you kept for %s", placeholder.Names(c.Values.Reused)))
	}
	for _, n := range c.counts {
		facts = append(facts, line(ticket.Dim, "k-anonymity count (k=%d): %s", c.Snapshot.Limits().KAnonymity, n.SQL))
	}
	if c.Probe() {
		facts = append(facts, c.countFacts()...)
	}
	return facts
}

// Warnings are for the human and the audit log. They never refuse and never hold a value.
func (c *Checked) Warnings() []string {
	var counts []string
	k, tooFew := c.Snapshot.Limits().KAnonymity, false
	for _, n := range c.counts {
		switch {
		case n.err != nil:
			counts = append(counts, fmt.Sprintf("k-anonymity: %s could not be counted: %s", n.Subject, report.ForLog(n.err)))
		case n.rows < k:
			tooFew = true
			counts = append(counts, fmt.Sprintf("k-anonymity: %s covers fewer than k=%d rows (%d)", n.Subject, k, n.rows))
		}
	}
	warnings := slices.Concat(c.Analysis.Warnings, slices.Compact(counts), c.Values.Warnings)
	if tooFew {
		warnings = append(warnings, "so few rows can single out a person, or give a masked value away")
	}
	if c.literalHits.Any() {
		warnings = append(warnings, "the agent has a personal value in clear: a literal looks like "+c.literalHits.String())
	}
	return warnings
}
