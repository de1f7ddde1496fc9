package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/placeholder"
	"github.com/locksql/locksql/proxy/report"
)

// Record describes a statement for the audit log.
func (p *Planner) Record(event audit.Event, c *Checked) *audit.Record {
	record := p.Report.Record(event, c.Caller, c.DB)
	record.Settings = p.Report.Scrub(c.Settings.String())
	record.Class, record.SQL, record.Unmasked = c.Class(), c.loggedSQL+c.Settings.Lock, c.Unmask
	record.Intent, record.AutoRule, record.Warnings = p.Report.Scrub(c.Intent), c.ruleText(), c.Warnings()
	record.Change, record.Reviewed = c.ChangeID, c.Analysis.Reviewed
	if c.Weight != nil {
		record.Verdict = string(c.Weight.Verdict)
	} else if c.Brief > 0 {
		record.Verdict = "BRIEF"
	}
	if c.Undo != nil {
		record.Undoes = c.Undo.ID
	}
	if c.Script {
		record.SQL = terminal.Head(record.SQL, scriptHead)
	}
	for i := 0; event == audit.Run && i < len(c.Analysis.Named); i++ {
		record.Tables = append(record.Tables, c.Analysis.Named[i].String())
	}
	return record
}

// scriptHead is how much of a script each of its records holds.
const scriptHead = 16 << 10

// RecordScript puts the whole of a longer script in the log, in parts that each fit a record.
func (p *Planner) RecordScript(c *Checked) (err error) {
	var part strings.Builder
	for i := 0; err == nil && len(c.loggedSQL) > scriptHead && i < len(c.steps); i++ {
		part.WriteString(c.steps[i].loggedSQL + ";\n")
		if part.Len() > scriptHead || i == len(c.steps)-1 {
			record := p.Report.Record(audit.Script, c.Caller, c.DB)
			record.Change, record.SQL = c.ChangeID, part.String()
			part, err = strings.Builder{}, p.Report.Write(record)
		}
	}
	return err
}

var ticketKinds = [...]ticket.Kind{
	syntax.TierRead:  ticket.KindRead,
	syntax.TierWrite: ticket.KindWrite,
	syntax.TierDDL:   ticket.KindDDL,
	syntax.TierAdmin: ticket.KindDDL,
}

// Notice describes a statement that runs with no question, for the human's screen.
func (p *Planner) Notice(c *Checked) *ticket.Ticket { return p.describe(c, false) }

func (p *Planner) describe(c *Checked, isQuestion bool) *ticket.Ticket {
	profile := c.Snapshot.Profile()
	t := &ticket.Ticket{
		Kind: ticketKinds[c.Tier()], Created: time.Now(), Profile: profile.Name, Production: profile.Production,
		Unmasked: c.Unmask, NeverAuto: c.NeedsHuman(), Rule: c.ruleText(), Requester: c.Caller,
		Intent: c.Intent, Warnings: c.Warnings(),
		Private: ticket.Private{SQL: c.SQL + c.Settings.Lock, Groups: c.groups, Diffs: c.diffs, Result: c.resultTable()},
	}
	for _, use := range c.Analysis.MaskedUses {
		if use.Span.End > use.Span.Start {
			t.Private.Highlights = append(t.Private.Highlights, [2]int{use.Span.Start, use.Span.End})
		}
	}
	if !isQuestion && t.IsRoutine() {
		return t
	}
	t.Header, t.Facts = p.header(c), c.facts()
	if c.Settings.String() != "" && c.ReadScript == nil {
		t.Facts = append(t.Facts, line(ticket.Normal, "the client's settings: %s", c.Settings))
	}
	return t
}

// Question is Notice with all that it takes to decide the statement, and to store the decision.
func (p *Planner) Question(c *Checked) *ticket.Ticket {
	t := p.describe(c, true)
	t.Intent, t.MaskedSQL = p.Report.Scrub(c.Intent), report.MaskAllLiterals(c.Snapshot.Dialect(), c.SQL+c.Settings.Lock)
	if c.Script {
		t.MaskedSQL = ""
		for _, group := range c.groups {
			t.MaskedSQL += report.MaskAllLiterals(c.Snapshot.Dialect(), group.SQL) + ";\n"
		}
	}
	t.PlanHash, t.PolicyFingerprint = c.Hash(), c.Snapshot.Policy.Fingerprint
	for _, name := range c.literalHits.Names() {
		t.Touched = append(t.Touched, string(name))
	}
	if len(c.Analysis.MaskedUses) > 0 {
		t.Touched = append(t.Touched, "personal_column")
	}
	slices.Sort(t.Touched)
	t.Private.Facts = c.privateFacts()
	if c.promisesUndo || c.noUndo != "" {
		t.Private.Facts = append(t.Private.Facts, p.undoFact(c))
	}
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

// privateFacts are the lines that follow from stored values, and are never kept.
func (c *Checked) privateFacts() (facts []ticket.Line) {
	if len(c.Values.Reused) > 0 {
		facts = append(facts, line(ticket.Warning, "uses the value that you kept for %s", placeholder.Names(c.Values.Reused)))
	}
	for _, n := range c.matches {
		if n.err == nil {
			facts = append(facts, line(ticket.Warning, "%s matches %s", n.Subject, terminal.Count(n.rows, "row")))
		}
	}
	for _, n := range c.counts {
		facts = append(facts, detail("k-anonymity count (k=%d): %s", c.Snapshot.Limits().KAnonymity, n.SQL))
	}
	if c.tried.Text != "" {
		facts = append(facts, c.tried)
	}
	if c.hidesCounts() {
		facts = append(facts, c.countFacts()...)
	}
	return append(facts, c.lost...)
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
