package console

import (
	"context"
	"fmt"
	"strings"

	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/pii/scan"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// maxTables is the most tables that a proposal lists one by one.
const maxTables = 40

const scanPrompt = "Accept all, review or skip? [a/r/s]"

// propose asks about a scan's findings and returns the rules accepted. Once a
// question times out, nobody is there, and no other is asked.
func (c *console) propose(ctx context.Context, found scan.Result) (rules pii.Rules, masksAnswered bool) {
	if c.Brief && !c.serving.Load() {
		if rules, answered, settled := c.proposeAtOnce(ctx, found); settled {
			return rules, answered
		}
	}
	masks, masksAnswered, err := c.choose(ctx, found.Masks, maskLines(found.Masks), "Mask %s?", true)
	rules = scan.MaskRules(masks...)
	if err != nil {
		return rules, false
	}
	plains, _, err := c.choose(ctx, found.Plains, plainLines(found.Plains), "Count %s as plain?", false)
	rules = rules.With(scan.PlainRules(plains...))
	if err == nil {
		rules = rules.With(c.chooseQuasi(ctx, found.Quasi))
	}
	return rules, masksAnswered
}

// proposeAtOnce takes one answer for masks and plain columns, and leaves quasi-identifiers
// to :scan. It settles nothing if the human wants to review.
func (c *console) proposeAtOnce(ctx context.Context, found scan.Result) (rules pii.Rules, answered, settled bool) {
	var body []terminal.Line
	if len(found.Masks) > 0 {
		body = maskLines(found.Masks)
	}
	if len(found.Plains) > 0 {
		body = append(body, plainLines(found.Plains)...)
	}
	answer := "s"
	if len(body) > 0 {
		answer, _ = c.screen.Consent(ctx, scanPrompt, body...)
	}
	switch strings.ToLower(answer) {
	case "a", "all", "accept":
		rules = scan.MaskRules(found.Masks...).With(scan.PlainRules(found.Plains...))
	case "", "s", "skip":
	default:
		return rules, false, false
	}
	if len(found.Quasi) > 0 {
		c.screen.Say(ticket.Warning, terminal.Count(len(found.Quasi), "quasi-identifier")+" left readable, in "+tablesOf(found.Quasi)+"; :scan reviews them")
	}
	return rules, answer != "", true
}

// choose returns the findings that the human accepts, together or one name at a time.
func (c *console) choose(ctx context.Context, findings []scan.Finding, body []terminal.Line, question string, byDefault bool) (accepted []scan.Finding, answered bool, err error) {
	for len(findings) > 0 {
		answer, err := c.screen.Consent(ctx, scanPrompt, body...)
		switch strings.ToLower(answer) {
		case "":
			return nil, false, err
		case "a", "all", "accept":
			return findings, true, nil
		case "s", "skip":
			return nil, true, nil
		case "r", "review":
			accepted, _, err = c.oneByOne(ctx, findings, question, byDefault)
			return accepted, err == nil, err
		}
		body = []terminal.Line{terminal.Dim.Line("type a, r or s")}
	}
	return nil, true, nil
}

// oneByOne asks once for all the columns of a name. An answer that it does not know settles nothing, where no is the default.
func (c *console) oneByOne(ctx context.Context, findings []scan.Finding, question string, byDefault bool) (yes, no []scan.Finding, err error) {
	choices := " [y/N]"
	if byDefault {
		choices = " [Y/n]"
	}
	body := []terminal.Line{terminal.Dim.Line("all or none answers for every column that is left")}
	answer := ""
	for _, group := range scan.ByColumn(findings) {
		if answer != "all" && answer != "none" {
			if answer, err = c.screen.Consent(ctx, fmt.Sprintf(question, subjectOf(group))+choices, body...); err != nil {
				return yes, no, err
			}
			answer, body = strings.ToLower(answer), nil
		}
		switch {
		case answer == "n", answer == "no", answer == "none", answer == "" && !byDefault:
			no = append(no, group.Findings...)
		case answer == "all", ticket.IsYes(answer), byDefault:
			yes = append(yes, group.Findings...)
		}
	}
	return yes, no, nil
}

func (c *console) chooseQuasi(ctx context.Context, findings []scan.Finding) pii.Rules {
	if len(findings) == 0 {
		return pii.Rules{}
	}
	body := proposal(findings, "could help to single out a person", true,
		"Masking one rules out ranges, LIKE and ORDER BY on it; one that you decline to mask counts as plain. "+
			"Until you review them they are readable, and filtering on them may ask you.")
	if yes, _ := c.screen.Confirm(ctx, fmt.Sprintf("Review %d quasi-identifiers?", len(findings)), body...); !yes {
		return pii.Rules{}
	}
	// What was answered before a time-out still counts.
	masks, plains, _ := c.oneByOne(ctx, findings, "Mask %s?", false)
	return scan.MaskRules(masks...).With(scan.PlainRules(plains...))
}

func maskLines(findings []scan.Finding) []terminal.Line {
	return proposal(findings, "may hold personal data or secrets", true,
		"Accepting masks them: the agent reads "+pii.Redacted+". Skipping leaves them readable, behind the detectors alone.")
}

func plainLines(findings []scan.Finding) []terminal.Line {
	return proposal(findings, "showed nothing personal in a sample", false,
		"Accepting counts them as plain: in auto mode the agent filters, sorts and groups by them without asking you.")
}

// proposal lists findings by table or, for a large schema, by what they have in common.
func proposal(findings []scan.Finding, verdict string, withReasons bool, consequence string) []terminal.Line {
	tables := scan.ByTable(findings)
	lines := heading("%s in %s %s", terminal.Count(len(findings), "column"), terminal.Count(len(tables), "table"), verdict)
	switch {
	case len(tables) <= maxTables:
		for _, table := range tables {
			lines = append(lines, tableLine(table, withReasons))
		}
	case withReasons:
		for _, group := range scan.ByReason(findings) {
			lines = append(lines, item(terminal.Cyan.Span(group.Label+": "), terminal.Plain.Span(commonNames(group.Findings, 8))))
		}
	default:
		lines = append(lines, item(terminal.Plain.Span(commonNames(findings, 150))))
	}
	return append(lines, terminal.Dim.Line(consequence))
}

func tableLine(table scan.Group, withReasons bool) terminal.Line {
	spans := []terminal.Span{terminal.Cyan.Span(table.Label)}
	separator := ": "
	for _, finding := range table.Findings {
		spans = append(spans, terminal.Plain.Span(separator), terminal.Plain.Span(finding.Column.Column))
		if withReasons && finding.Reason != "" {
			spans = append(spans, terminal.Dim.Span(" ("+finding.Reason+")"))
		}
		separator = ", "
	}
	return item(spans...)
}

// commonNames lists column names, the most frequent first.
func commonNames(findings []scan.Finding, limit int) string {
	var names []string
	for _, group := range scan.ByColumn(findings) {
		if n := len(group.Findings); n > 1 {
			group.Label += fmt.Sprintf(" ×%d", n)
		}
		names = append(names, group.Label)
	}
	return someOf(names, limit)
}

func subjectOf(group scan.Group) string {
	if len(group.Findings) == 1 {
		return group.Findings[0].Column.String()
	}
	return group.Label + " in " + tablesOf(group.Findings)
}

func tablesOf(findings []scan.Finding) string {
	var names []string
	for _, table := range scan.ByTable(findings) {
		names = append(names, table.Label)
	}
	return someOf(names, 4)
}
