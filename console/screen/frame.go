package screen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// maxStatementLines bounds what drawing a statement takes. The last line holds all the rest, its line ends escaped.
const maxStatementLines = 1000

// frame draws a ticket, all but its last row. answers are the lines that go just above that row. On a terminal
// with a height the frame fits the screen, and whatever finds no room in it is printed before it.
func frame(t *ticket.Ticket, size terminal.Size, answers ...terminal.Line) []terminal.Line {
	const promptAndStatus = 2
	edge, top := border(t), title(t)
	columns := max(size.Columns-len("| "), 0)
	parts := sections(t, columns, answers)
	if size.Rows > 0 {
		fit(parts, columns, size.Rows-promptAndStatus-terminal.Height([]terminal.Line{top}, size.Columns))
	}
	var before []terminal.Line
	framed := []terminal.Line{{}, top}
	for _, s := range parts {
		inside, above := s.split(columns)
		if len(above) > 0 {
			at := len(before)
			if s.overflow == yields {
				at = 0 // farthest from the frame
			}
			heading := []terminal.Line{{}, edge.Line("For the ticket below, " + s.name + ":")}
			before = slices.Insert(before, at, append(heading, withMargin(edge.Span("┆ "), above)...)...)
		}
		if s.spaced {
			framed = append(framed, terminal.Line{Margin: edge.Span("│")})
		}
		framed = append(framed, withMargin(edge.Span("│ "), inside)...)
	}
	return append(before, framed...)
}

// sections lists the parts of a ticket in the order in which they are read.
func sections(t *ticket.Ticket, columns int, answers []terminal.Line) (parts []*section) {
	add := func(name string, how overflow, lines []terminal.Line) {
		if len(lines) == 0 {
			return
		}
		pointer := terminal.Yellow.Line("▲ scroll up to read all of " + name)
		if how == yields {
			pointer = terminal.Dim.Line("… more of " + name + " above")
		}
		pointer.MaxRows = 1
		parts = append(parts, &section{name: name, pointer: pointer, lines: lines, spaced: len(parts) > 0, overflow: how})
	}
	add("the summary", splits, summaryLines(t))
	add("the statement", repeats, statementLines(t, terminal.Plain.Span("  ")))
	var findings []terminal.Line
	for _, fact := range t.FactsIn(ticket.Finding) {
		findings = append(findings, Notice(fact.Tone, fact.Text))
	}
	add("the findings", splits, findings)
	add("the preview", moves, diffLines(t.Private.Diffs, columns))
	result := t.Private.Result
	if result != nil {
		add("the answer ("+terminal.Count(len(result.Rows), "row")+")", moves, tableLines(result, columns))
	}
	add("the details", yields, detailLines(t))
	add("the choices", splits, answers)
	return parts
}

// summaryLines say what an approval does, and why it is needed. The agent's own words come last.
func summaryLines(t *ticket.Ticket) (lines []terminal.Line) {
	for _, fact := range t.FactsIn(ticket.Headline) {
		style := Style(fact.Tone)
		if style == terminal.Plain {
			style = terminal.Bold
		}
		lines = append(lines, hanging(style, fact.Text))
	}
	if t.Why != "" {
		lines = append(lines, hanging(terminal.Plain, "why: "+t.Why))
	}
	if t.Intent != "" {
		lines = append(lines, hanging(terminal.Dim, "agent: "+t.Intent))
	}
	return lines
}

func detailLines(t *ticket.Ticket) (lines []terminal.Line) {
	if t.Requester != (ticket.Requester{}) {
		lines = append(lines, hanging(terminal.Dim, "requested by "+t.Requester.String()))
	}
	for _, fact := range t.FactsIn(ticket.Detail) {
		lines = append(lines, hanging(terminal.Dim, fact.Text))
	}
	return lines
}

func hanging(style terminal.Style, text string) terminal.Line {
	return terminal.Line{Hang: 2, Spans: []terminal.Span{style.Span(text)}}
}

// withMargin puts margin before the lines' own.
func withMargin(margin terminal.Span, lines []terminal.Line) []terminal.Line {
	lines = slices.Clone(lines)
	for i := range lines {
		lines[i].Margin = margin.Style.Span(margin.Text + lines[i].Margin.Text)
	}
	return lines
}

func border(t *ticket.Ticket) terminal.Style {
	switch {
	case t.Production, t.Unmasked:
		return terminal.Red
	case t.Kind == ticket.KindWrite, t.Kind == ticket.KindDDL:
		return terminal.Yellow
	}
	return terminal.Cyan
}

func title(t *ticket.Ticket) terminal.Line {
	spans := []terminal.Span{border(t).Span("╭─ ")}
	if t.Production {
		spans = append(spans, terminal.Alarm.Span(" PRODUCTION "), terminal.Plain.Span(" "))
	}
	spans = append(spans, terminal.Bold.Span(strings.ToUpper(t.Profile)))
	if t.Header != "" {
		spans = append(spans, terminal.Plain.Span(" · "+t.Header))
	}
	return terminal.Line{Margin: border(t).Span(""), Spans: spans, Hang: 3, Ruled: true}
}

// numberedStatements is a script's text, with a note for the statements that are folded.
func numberedStatements(groups []ticket.Group) string {
	var text strings.Builder
	for _, group := range groups {
		fmt.Fprintf(&text, "%d. %s;\n", group.First, group.SQL)
		if group.Count > 1 {
			fmt.Fprintf(&text, "   … and %d more with other values, up to statement %d\n", group.Count-1, group.Last)
		}
	}
	return text.String()
}

// statementLines draws the exact statement where the ticket has it, with its masked columns in red.
func statementLines(t *ticket.Ticket, margin terminal.Span) []terminal.Line {
	sql, highlights := t.Private.SQL, t.Private.Highlights
	if sql == "" {
		sql, highlights = t.MaskedSQL, nil
	}
	if t.Private.Groups != nil {
		sql = numberedStatements(t.Private.Groups)
	}
	styles := make([]terminal.Style, len(sql))
	for _, span := range highlights {
		for i := max(span[0], 0); i < min(span[1], len(sql)); i++ {
			styles[i] = terminal.Red
		}
	}
	var lines []terminal.Line
	offset := 0
	for _, row := range strings.SplitAfterN(sql, "\n", maxStatementLines) {
		if row == "" {
			break
		}
		text := strings.TrimSuffix(row, "\n")
		start := len(text) - len(strings.TrimLeft(text, "\t"))
		line := terminal.Line{Margin: margin, Hang: 2}
		if start > 0 {
			line.Spans = append(line.Spans, terminal.Dim.Span(strings.Repeat("→ ", start)))
		}
		for end := start + 1; end <= len(text); end++ {
			style := styles[offset+start]
			if end == len(text) || styles[offset+end] != style {
				line.Spans, start = append(line.Spans, style.Span(text[start:end])), end
			}
		}
		lines, offset = append(lines, line), offset+len(row)
	}
	return lines
}
