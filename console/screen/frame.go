package screen

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// maxStatementLines bounds what drawing a statement takes. The last line holds all the rest, its line ends escaped.
const maxStatementLines = 1000

// frame draws a ticket, all but its last row, for a terminal of that width.
func frame(t *ticket.Ticket, width int) []terminal.Line {
	edge := border(t)
	lines := []terminal.Line{{}, title(t)}
	if t.Requester != (ticket.Requester{}) {
		lines = append(lines, inside(t, Notice(ticket.Normal, "requested by "+t.Requester.String()))...)
	}
	if t.Intent != "" {
		lines = append(lines, inside(t, Notice(ticket.Dim, "agent: "+t.Intent))...)
	}
	statement := statementLines(t, edge.Span("│   "))
	if len(statement) > 0 {
		lines = append(append(lines, terminal.Line{Margin: edge.Span("│")}), statement...)
	}
	return append(lines, factLines(t, width)...)
}

// factLines is the part of a frame under the statement.
func factLines(t *ticket.Ticket, width int) []terminal.Line {
	var lines []terminal.Line
	// The rows come first: wide ones would push "whole table" and the cascades off the screen.
	if t.Private.Preview != nil {
		lines = append(tableLines(t.Private.Preview, max(width-2, 0)), terminal.Line{})
	}
	for _, fact := range slices.Concat(t.Facts, t.Private.Facts) {
		lines = append(lines, terminal.Line{Hang: 2, Spans: []terminal.Span{Style(fact.Tone).Span(fact.Text)}})
	}
	for _, warning := range t.Warnings {
		lines = append(lines, Notice(ticket.Danger, warning))
	}
	return append([]terminal.Line{{Margin: border(t).Span("│")}}, inside(t, lines...)...)
}

func inside(t *ticket.Ticket, lines ...terminal.Line) []terminal.Line {
	for i := range lines {
		lines[i].Margin = border(t).Span("│ ")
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

// statementLines draws the exact statement where the ticket has it, with its masked columns in red.
func statementLines(t *ticket.Ticket, margin terminal.Span) []terminal.Line {
	sql, highlights := t.Private.SQL, t.Private.Highlights
	if sql == "" {
		sql, highlights = t.MaskedSQL, nil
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
