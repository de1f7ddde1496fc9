package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/report"
)

// line is a finding.
func line(tone ticket.Tone, format string, args ...any) ticket.Line {
	return ticket.Line{Tone: tone, Text: fmt.Sprintf(format, args...)}
}

func headline(tone ticket.Tone, format string, args ...any) ticket.Line {
	return ticket.Line{Role: ticket.Headline, Tone: tone, Text: fmt.Sprintf(format, args...)}
}

func detail(format string, args ...any) ticket.Line {
	return ticket.Line{Role: ticket.Detail, Tone: ticket.Dim, Text: fmt.Sprintf(format, args...)}
}

// facts are the lines that may be stored.
func (c *Checked) facts() (facts []ticket.Line) {
	a := c.Analysis
	if c.Withheld != nil {
		facts = append(facts,
			headline(ticket.Danger, "it will not run, whatever you answer: %s", api.AsError(c.Withheld).Message))
	}
	reach := c.reachFacts()
	saysWhatChanges := c.isCounted() || a.Write == nil && slices.ContainsFunc(reach, isHeadline)
	if c.Reviewed != nil {
		reach = append(reach, detail("reads: %s", report.Names(a.Named)))
	} else if !saysWhatChanges {
		facts = append(facts, c.outline())
	} else if len(a.Named) > 1 {
		reach = append(reach, detail("names: %s", report.Names(a.Named)))
	}
	if a.FilteredBy != nil {
		facts = append(facts, line(ticket.Warning, "%s", api.RowSecurityNote(a.FilteredBy)))
	}
	return slices.Concat(facts, reach, c.weightFacts(), c.maskFacts())
}

func isHeadline(fact ticket.Line) bool { return fact.Role == ticket.Headline }

// outline is the headline of a statement whose changes, if it makes any, are not listed one by one.
func (c *Checked) outline() ticket.Line {
	tables := ""
	if len(c.Analysis.Named) > 0 {
		tables = ": " + report.Names(c.Analysis.Named)
	}
	switch {
	case c.Tier() == syntax.TierAdmin:
		return headline(ticket.Danger, "it administers the database%s", tables)
	case c.Tier() == syntax.TierDDL:
		return headline(ticket.Warning, "it changes the schema%s", tables)
	case !c.IsRead():
		return headline(ticket.Warning, "it changes data%s", tables)
	case c.ShowsRows() && c.Withheld == nil:
		return headline(ticket.Normal, "it runs for your eyes only, and you decide on its rows next%s", tables)
	case c.Analysis.Timed != "":
		return headline(ticket.Normal, "it runs the query, and returns its plan with timings%s", tables)
	case c.Analysis.Verb == "SHOW":
		return headline(ticket.Normal, "it shows the server's own state%s", tables)
	case c.Analysis.Explain:
		return headline(ticket.Normal, "it returns a query plan%s", tables)
	}
	rows := terminal.Count(min(c.Analysis.Limit, max(c.Snapshot.Limits().StreamRows, c.Snapshot.Limits().MaxRows)), "row")
	return headline(ticket.Normal, "it returns at most %s%s", rows, strings.Replace(tables, ":", " from", 1))
}

func (c *Checked) weightFacts() (facts []ticket.Line) {
	if c.Heavy && c.Reviewed == nil {
		facts = append(facts, line(ticket.Warning, "heavy: it may run for up to %s", policy.ShortDuration(c.timeout())))
	}
	if c.Weight == nil {
		return facts
	}
	if c.Heavy && c.IndexAdvice() != "" {
		facts = append(facts, line(ticket.Normal, "%s", c.IndexAdvice()))
	}
	for _, reason := range c.Weight.Reasons {
		facts = append(facts, line(ticket.Danger, "weight: %s", reason))
	}
	return append(facts, detail("EXPLAIN: %s · verdict %s", c.Weight.Summary, c.Weight.Verdict))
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
		if output.Mask != "" && output.ShownIf == 0 {
			outputs = append(outputs, cmp.Or(output.Label, "column "+strconv.Itoa(i+1))+" → "+string(output.Mask))
		}
	}
	if !c.Analysis.Inert() {
		facts = append(facts,
			line(ticket.Warning, "probe: hidden values can steer it, through %s", listed(c.Analysis.Reasons())))
	}
	if c.Analysis.Run != c.SQL && !c.Analysis.Reviewed && !c.Analysis.Explain && !c.Analysis.OnlyStructure &&
		!c.Analysis.OnlyCounts() && c.Analysis.Pinned == nil {
		facts = append(facts, line(ticket.Dim, "runs with added sort keys or index hints, which hide the rows' stored order"))
	}
	touched := "PII columns: " + strings.Join(uses, ", ")
	switch {
	case uses == nil:
	case c.Unmask, !c.IsRead():
		facts = append(facts, line(ticket.Warning, "%s", touched))
	default:
		facts = append(facts, detail("%s", touched))
	}
	switch {
	case c.Unmask:
		facts = append(facts, headline(ticket.Danger, "PII: UNMASKED, so the agent gets personal data in clear"))
	case outputs != nil:
		facts = append(facts, detail("masked: %s", strings.Join(outputs, ", ")))
	}
	if !c.Unmask && len(c.Analysis.Outputs) > 0 && !c.Snapshot.Detectors.Any() {
		facts = append(facts, detail("no detector is on: only columns with a rule are masked"))
	}
	return facts
}
