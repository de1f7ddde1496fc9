package screen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

const columnGap = "  "

// tableLines draws aligned columns or, when they do not fit, one block a row. No value is cut.
func tableLines(table *ticket.Table, width int) []terminal.Line {
	var lines []terminal.Line
	if table.Title != "" {
		lines = append(lines, Notice(ticket.Normal, table.Title))
	}
	widths := make([]int, len(table.Columns))
	header := make([]terminal.Span, len(table.Columns))
	for i, name := range table.Columns {
		header[i], widths[i] = terminal.Bold.Span(name), terminal.Width(name)
	}
	nameWidth := slices.Max(append([]int{0}, widths...))
	rows := make([][]terminal.Span, len(table.Rows))
	for r, row := range table.Rows {
		for i, cell := range row[:min(len(row), len(widths))] {
			span := cellSpan(cell)
			rows[r], widths[i] = append(rows[r], span), max(widths[i], terminal.Width(span.Text))
		}
	}
	total := 0
	for _, w := range widths {
		total += len(columnGap) + w
	}
	if width == 0 || total < width {
		lines = append(lines, alignedLines(header, rows, widths)...)
	} else {
		lines = append(lines, blockLines(header, rows, min(nameWidth, width/3))...)
	}
	return append(lines, terminal.Dim.Line(columnGap+terminal.Count(len(rows), "row")))
}

func cellSpan(cell ticket.Cell) terminal.Span {
	switch {
	case cell.Reference != "":
		return terminal.Yellow.Span(cell.Text + " ‹" + cell.Reference + "›")
	case cell.Masked:
		return terminal.Yellow.Span(cell.Text)
	}
	return terminal.Plain.Span(cell.Text)
}

func alignedLines(header []terminal.Span, rows [][]terminal.Span, widths []int) []terminal.Line {
	rule := make([]terminal.Span, len(widths))
	for i, w := range widths {
		rule[i] = terminal.Dim.Span(strings.Repeat("─", w))
	}
	var lines []terminal.Line
	for _, row := range append([][]terminal.Span{header, rule}, rows...) {
		var line terminal.Line
		gap := columnGap
		for i, cell := range row {
			line.Spans = append(line.Spans, terminal.Plain.Span(gap), cell)
			gap = padding(cell.Text, widths[i])
		}
		lines = append(lines, line)
	}
	return lines
}

func blockLines(header []terminal.Span, rows [][]terminal.Span, nameWidth int) []terminal.Line {
	var lines []terminal.Line
	for r, row := range rows {
		lines = append(lines, terminal.Dim.Line(fmt.Sprintf("%s── row %d", columnGap, r+1)))
		for i, cell := range row {
			lines = append(lines, Field(header[i], nameWidth, cell))
		}
	}
	return lines
}

// Field draws an indented name, padded to nameWidth, and its value.
func Field(name terminal.Span, nameWidth int, value ...terminal.Span) terminal.Line {
	spans := []terminal.Span{terminal.Plain.Span(columnGap), name, terminal.Plain.Span(padding(name.Text, nameWidth))}
	return terminal.Line{Spans: append(spans, value...), Hang: nameWidth + 2*len(columnGap)}
}

func padding(text string, width int) string {
	return strings.Repeat(" ", max(width-terminal.Width(text), 0)) + columnGap
}
