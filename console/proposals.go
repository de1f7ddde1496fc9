package console

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/pii/scan"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

const (
	scanPrompt = "Accept all, review or skip? [a/r/s]"
	// namesPerScreen is about how many names a list of proposals shows, and reasonsPerScreen how many lines it has.
	namesPerScreen, reasonsPerScreen = 60, 16
)

// answers is what the human has made of some proposals.
type answers struct {
	rules, dropped pii.Rules
	// settled lists the proposals that were accepted or declined. The others are asked again.
	settled []scan.Proposal
}

func (a *answers) accept(as scan.Advice, proposals []scan.Proposal) {
	a.rules, a.settled = a.rules.With(scan.Rules(as, proposals...)), append(a.settled, proposals...)
}

func withAdvice(proposals []scan.Proposal, advice scan.Advice) []scan.Proposal {
	return slices.DeleteFunc(slices.Clone(proposals), func(p scan.Proposal) bool { return p.Advice != advice })
}

// propose asks about the masks, the plain columns and the quasi-identifiers in
// turn. Once a question times out, nobody is there, and no other is asked.
func (c *console) propose(ctx context.Context, proposals []scan.Proposal) (given answers) {
	masks, plains := withAdvice(proposals, scan.Mask), withAdvice(proposals, scan.Plain)
	quasi := withAdvice(proposals, scan.Quasi)
	if c.Brief && !c.serving.Load() {
		_ = c.choose(ctx, &given, masks, plains) // What was answered before a time-out still counts.
	} else if c.choose(ctx, &given, masks) == nil && c.choose(ctx, &given, plains) == nil && len(quasi) > 0 {
		c.chooseQuasi(ctx, quasi, &given)
	}
	return given
}

// choose takes one answer for some lists of proposals, each of which has one advice.
func (c *console) choose(ctx context.Context, given *answers, lists ...[]scan.Proposal) error {
	var body []terminal.Line
	var groups []scan.Group
	for _, proposals := range lists {
		body, groups = append(body, proposalLines(proposals)...), append(groups, scan.ByReason(proposals)...)
	}
	for ; len(body) > 0; body = []terminal.Line{terminal.Dim.Line("type a, r or s")} {
		answer, err := c.screen.Consent(ctx, scanPrompt, body...)
		review := &proposalReview{console: c, given: given}
		switch strings.ToLower(answer) {
		case "":
			return err
		case "a", "all", "accept":
			review.forRest = "all"
		case "s", "skip":
			review.forRest = "none"
		case "r", "review":
		default:
			continue
		}
		return review.ask(ctx, groups)
	}
	return nil
}

func (c *console) chooseQuasi(ctx context.Context, proposals []scan.Proposal, given *answers) {
	question := fmt.Sprintf("Review %d quasi-identifiers?", len(proposals))
	yes, _ := c.screen.Confirm(ctx, question, proposalLines(proposals)...)
	if yes {
		// What was answered before a time-out still counts.
		_ = (&proposalReview{console: c, given: given}).ask(ctx, scan.ByColumn(proposals))
	}
}

// proposalReview asks about one reason at a time and, where the human wants, about each name under it.
type proposalReview struct {
	*console
	given *answers
	// forRest is "all" or "none" once the human has answered for everything that is left.
	forRest string
	// explained is set once the human has been told of those two answers.
	explained bool
}

func (r *proposalReview) ask(ctx context.Context, groups []scan.Group) error {
	for i := 0; i < len(groups); i++ {
		proposals, answer := groups[i].Proposals, r.forRest
		advice, names := proposals[0].Advice, scan.ByColumn(proposals)
		if answer == "" {
			typed, err := r.askGroup(ctx, groups[i], names)
			if err != nil {
				return err
			}
			answer = strings.ToLower(typed)
		}
		if answer == "all" || answer == "none" {
			r.forRest = answer
		}
		isNo := answer == "n" || answer == "no" || answer == "none" || answer == "" && advice != scan.Mask
		switch {
		case (answer == "e" || answer == "each") && len(names) > 1:
			if err := r.ask(ctx, names); err != nil {
				return err
			}
		case isNo && advice == scan.Quasi:
			r.given.accept(scan.Plain, proposals)
		case isNo:
			r.given.settled = append(r.given.settled, proposals...)
		case answer != "" && answer != "all" && !ticket.IsYes(answer):
			i, r.explained = i-1, false // It is asked again, with the answers that are known.
		case advice == scan.Plain:
			r.given.accept(scan.Plain, proposals)
		default:
			r.given.accept(scan.Mask, proposals)
		}
	}
	return nil
}

func (r *proposalReview) askGroup(ctx context.Context, group scan.Group, names []scan.Group) (string, error) {
	var body []terminal.Line
	if !r.explained {
		const help = "e asks about each name of a group; all or none answers for everything that is left"
		body = append(body, terminal.Dim.Line(help))
		r.explained = true
	}
	first := group.Proposals[0]
	subject, each := ruleText(first), ""
	switch {
	case len(names) > 1:
		subject, each = "these "+terminal.Count(len(columnsOf(group.Proposals)), "column"), "/e"
		body = append(body, reasonLine(group, 5*namesPerScreen))
	case len(group.Proposals) > 1:
		subject = names[0].Label + " in " + tablesOf(columnsOf(group.Proposals))
	}
	question := map[scan.Advice]string{
		scan.Mask: "Mask %s? [Y/n%s]", scan.Plain: "Count %s as plain? [y/N%s]", scan.Quasi: "Mask %s? [y/N%s]",
	}[first.Advice]
	if len(names) == 1 && first.Advice == scan.Mask {
		body = append(body, item(terminal.Cyan.Span(first.Reason.Text())))
	}
	return r.screen.Consent(ctx, fmt.Sprintf(question, subject, each), body...)
}

// adviceTexts say what the scan makes of some columns, and what each answer does.
var adviceTexts = map[scan.Advice][2]string{
	scan.Mask: {"may hold personal data or secrets",
		"Accepting masks them: the agent reads " + pii.Redacted +
			". Skipping leaves them readable, behind the detectors alone."},
	scan.Plain: {"showed only ordinary values",
		"Accepting counts them as plain: in auto mode the agent filters, sorts and groups by them without asking you."},
	scan.Quasi: {"could help to single out a person",
		"Masking one rules out ranges, LIKE and ORDER BY on it; one that you decline to mask counts as plain. " +
			"Until you review them they are readable, and filtering on them may ask you."},
}

// proposalLines fits proposals that have the same advice on one screen, by their reason.
func proposalLines(proposals []scan.Proposal) []terminal.Line {
	if len(proposals) == 0 {
		return nil
	}
	columns, texts, groups := columnsOf(proposals), adviceTexts[proposals[0].Advice], scan.ByReason(proposals)
	lines := heading("%s in %s %s", terminal.Count(len(columns), "column"),
		terminal.Count(len(tableNames(columns)), "table"), texts[0])
	names := max(3, namesPerScreen/len(groups))
	for _, group := range groups[:min(len(groups), reasonsPerScreen)] {
		lines = append(lines, reasonLine(group, names))
	}
	var rest []string
	for _, group := range groups[min(len(groups), reasonsPerScreen):] {
		rest = append(rest, fmt.Sprintf("%s (%d)", group.Label, len(columnsOf(group.Proposals))))
	}
	if len(rest) > 0 {
		lines = append(lines, item(terminal.Cyan.Span("also: "), terminal.Plain.Span(strings.Join(rest, ", "))))
	}
	return append(lines, terminal.Dim.Line(texts[1]))
}

// reasonLine lists some of a group's columns, the commonest names first. A doubtful reason stands out.
func reasonLine(group scan.Group, limit int) terminal.Line {
	var names []string
	for _, same := range scan.ByColumn(group.Proposals) {
		if len(same.Proposals) > 1 && len(group.Proposals) > limit {
			names = append(names, fmt.Sprintf("%s ×%d", same.Label, len(columnsOf(same.Proposals))))
			continue
		}
		for _, proposal := range same.Proposals {
			names = append(names, strings.TrimPrefix(ruleText(proposal), proposal.Columns[0].Schema+"."))
		}
	}
	style := terminal.Cyan
	if group.Proposals[0].Reason.Doubtful() {
		style = terminal.Yellow
	}
	return item(style.Span(group.Label+": "), terminal.Plain.Span(terminal.Some(names, limit)))
}

func ruleText(proposal scan.Proposal) string {
	var paths []string
	for _, path := range proposal.Paths {
		paths = append(paths, string(path))
	}
	if len(paths) == 0 {
		return string(proposal.Rule)
	}
	return fmt.Sprintf("%s (%s)", proposal.Rule, terminal.Some(paths, 8))
}

func columnsOf(proposals []scan.Proposal) (columns []catalog.ColumnName) {
	for _, proposal := range proposals {
		columns = append(columns, proposal.Columns...)
	}
	return columns
}

func tableNames(columns []catalog.ColumnName) (names []string) {
	for _, column := range columns {
		names = append(names, column.Schema+"."+column.Table)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func tablesOf(columns []catalog.ColumnName) string { return terminal.Some(tableNames(columns), 4) }
