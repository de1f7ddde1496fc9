package screen

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

const columnGap = "  "

// column is one of a table's, ready to draw.
type column struct {
	name  terminal.Span
	cells []terminal.Span
	// width is that of the widest cell.
	width int
}

func (c column) fullWidth() int { return max(c.width, terminal.Width(c.name.Text)) }

func (c column) allRedacted() bool {
	shows := func(cell terminal.Span) bool { return cell.Text != pii.Redacted }
	return len(c.cells) > 0 && !slices.ContainsFunc(c.cells, shows)
}

// tableLines draws aligned columns or, when they do not fit, one record a row. No value is cut.
func tableLines(table *ticket.Table, width int) []terminal.Line {
	var lines []terminal.Line
	if table.Title != "" {
		lines = append(lines, Notice(ticket.Normal, table.Title))
	}
	columns, footer := columnsOf(table), terminal.Count(len(table.Rows), "row")
	if !fitSideBySide(columns, width) {
		var redacted []string
		columns = slices.DeleteFunc(columns, func(c column) bool {
			if c.allRedacted() {
				redacted = append(redacted, c.name.Text)
			}
			return c.allRedacted()
		})
		if redacted != nil {
			footer += "; " + pii.Redacted + " in every row: " + strings.Join(redacted, ", ")
		}
	}
	switch {
	case len(columns) == 0:
	case fitSideBySide(columns, width):
		lines = append(lines, alignedLines(columns)...)
	default:
		lines = append(lines, recordLines(columns, width)...)
	}
	return append(lines, hanging(terminal.Dim, columnGap+footer))
}

// diffLines draws the first rows that a change reaches, which go to nobody else.
func diffLines(diffs []ticket.Diff, width int) (lines []terminal.Line) {
	for _, diff := range diffs {
		lines = append(lines, Notice(ticket.Normal, diff.Relation+": the first rows to "+diff.Action+" (shown here only)"))
		rows := tableLines(&diff.Table, width)
		lines = append(lines, rows[:len(rows)-1]...)
	}
	return lines
}

func columnsOf(table *ticket.Table) []column {
	columns := make([]column, len(table.Columns))
	for i, name := range table.Columns {
		c := column{name: terminal.Bold.Span(name), cells: make([]terminal.Span, len(table.Rows))}
		noted := i < len(table.Notes) && table.Notes[i] != ""
		if noted {
			c.name.Style = terminal.Yellow
		}
		for r, row := range table.Rows {
			if i < len(row) {
				c.cells[r] = cellSpan(row[i])
				c.width = max(c.width, terminal.Width(c.cells[r].Text))
			}
		}
		columns[i] = c
	}
	return columns
}

func fitSideBySide(columns []column, width int) bool {
	total := 0
	for _, c := range columns {
		total += len(columnGap) + c.fullWidth()
	}
	return width == 0 || total < width
}

func cellSpan(cell ticket.Cell) terminal.Span {
	switch {
	case cell.Reference != "":
		return terminal.Yellow.Span(cell.Text + " ‹" + cell.Reference + "›")
	case cell.Was != nil:
		return terminal.Yellow.Span(*cell.Was + " → " + cell.Text)
	case cell.Masked:
		return terminal.Yellow.Span(cell.Text)
	}
	return terminal.Plain.Span(cell.Text)
}

func alignedLines(columns []column) []terminal.Line {
	const nameAndRule = 2
	lines := make([]terminal.Line, nameAndRule+len(columns[0].cells))
	for r := range lines {
		gap := columnGap
		for _, c := range columns {
			cell := c.name
			if r >= nameAndRule {
				cell = c.cells[r-nameAndRule]
			} else if r > 0 {
				cell = terminal.Dim.Span(strings.Repeat("─", c.fullWidth()))
			}
			lines[r].Spans = append(lines[r].Spans, terminal.Plain.Span(gap), cell)
			gap = padding(cell.Text, c.fullWidth())
		}
	}
	return lines
}

// recordLines gives each row a number, and puts as many named cells on a line as fit. Every record has the same
// shape, so that the eye can follow a column. One cell a line would overflow a terminal's scrollback.
func recordLines(columns []column, width int) (lines []terminal.Line) {
	rows := len(columns[0].cells)
	indent := len(columnGap) + len(strconv.Itoa(rows))
	for r := range rows {
		number, room, gap := strconv.Itoa(r+1), 0, ""
		for _, c := range columns {
			needs := len(columnGap) + terminal.Width(c.name.Text) + len(": ") + c.width
			if needs >= room {
				spans := []terminal.Span{terminal.Cyan.Span(fmt.Sprintf("%*s", indent, number))}
				lines = append(lines, terminal.Line{Hang: indent + 2*len(columnGap), Spans: spans})
				number, room, gap = "", width-indent, columnGap
			}
			name := c.name.Style
			if name == terminal.Bold {
				name = terminal.Dim
			}
			line := &lines[len(lines)-1]
			line.Spans = append(line.Spans, name.Span(gap+c.name.Text+": "), c.cells[r])
			room, gap = room-needs, padding(c.cells[r].Text, min(c.width, width))
		}
	}
	return lines
}

// Field draws an indented name, padded to nameWidth, and its value.
func Field(name terminal.Span, nameWidth int, value ...terminal.Span) terminal.Line {
	spans := []terminal.Span{terminal.Plain.Span(columnGap), name, terminal.Plain.Span(padding(name.Text, nameWidth))}
	return terminal.Line{Spans: append(spans, value...), Hang: nameWidth + 2*len(columnGap)}
}

// Help draws keys and commands, each with what it does.
func Help(entries [][2]string, nameWidth int) (lines []terminal.Line) {
	for _, entry := range entries {
		lines = append(lines, Field(terminal.Bold.Span(entry[0]), nameWidth, terminal.Plain.Span(entry[1])))
	}
	return lines
}

func padding(text string, width int) string {
	return strings.Repeat(" ", max(width-terminal.Width(text), 0)) + columnGap
}
