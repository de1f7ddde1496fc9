package screen

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// answer is a result whose second column is computed, and whose every third column is redacted.
func answer(rows, columns int) *ticket.Table {
	table := &ticket.Table{Notes: make([]string, columns), Rows: make([][]ticket.Cell, rows)}
	table.Notes[1] = "customers.email"
	for c := range columns {
		table.Columns = append(table.Columns, fmt.Sprint("column", c))
		for r := range rows {
			text := fmt.Sprintf("cell %d/%d;", r, c)
			if c%3 == 2 {
				text = pii.Redacted
			}
			table.Rows[r] = append(table.Rows[r], ticket.Cell{Text: text})
		}
	}
	return table
}

// uncut joins the lines that are drawn whole.
func uncut(lines []terminal.Line, columns int) string {
	var text strings.Builder
	for _, line := range lines {
		whole := line
		whole.MaxRows = 0
		if line.MaxRows > 0 && terminal.Height([]terminal.Line{whole}, columns) > line.MaxRows {
			continue
		}
		for _, span := range line.Spans {
			text.WriteString(span.Text)
		}
		text.WriteString("\n")
	}
	return text.String()
}

func TestAFrameFitsTheScreenAndNothingIsLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := terminal.Size{Columns: rapid.IntRange(60, 200).Draw(t, "columns"), Rows: rapid.IntRange(20, 60).Draw(t, "rows")}
		var want []string
		text := func(label string) string {
			words := strings.Repeat(" word", rapid.SampledFrom([]int{0, 0, 0, 5, 40, 900}).Draw(t, "words"))
			want = append(want, fmt.Sprint(label, len(want), words, "."))
			return want[len(want)-1]
		}
		asked := readTicket()
		asked.Why, asked.Intent, asked.Offers[0].Description = text("why"), text("intent"), text("offer")
		for range rapid.IntRange(0, 40).Draw(t, "facts") {
			asked.Facts = append(asked.Facts, ticket.Line{Role: ticket.Role(rapid.IntRange(0, 2).Draw(t, "role")), Text: text("fact")})
		}
		for range rapid.IntRange(0, 40).Draw(t, "statement lines") {
			asked.Private.SQL += "\n" + text("sql")
		}
		want = append(want, asked.Private.SQL)
		asked.Private.Diffs = []ticket.Diff{{Table: *answer(rapid.IntRange(0, 5).Draw(t, "preview rows"), 30)}}
		asked.Private.Result = answer(rapid.IntRange(0, 30).Draw(t, "result rows"), rapid.IntRange(2, 20).Draw(t, "width"))
		for _, cell := range slices.Concat(asked.Private.Result.Rows...) {
			want = append(want, cell.Text)
		}

		lines := frame(asked, size, answerLines(asked)...)
		top := slices.IndexFunc(lines, func(line terminal.Line) bool { return line.Ruled })
		height := terminal.Height(lines[top:], size.Columns)
		if height+2 > size.Rows {
			t.Fatalf("the frame takes %d rows", height)
		}
		framed, all := uncut(lines[top:], size.Columns), uncut(lines, size.Columns)
		for _, part := range want {
			if !strings.Contains(all, part) {
				t.Fatalf("%.40q is nowhere whole", part)
			}
		}
		if !strings.Contains(framed, asked.Private.SQL) && !strings.Contains(framed, "read all of the statement") {
			t.Fatal("the frame does not say that the statement is above it")
		}
		if !strings.Contains(framed, "it returns at most 20 rows from public.customers") || !strings.Contains(framed, "y approves") {
			t.Fatalf("the frame lost its headline or its answers:\n%s", framed)
		}
	})
}

func TestATerminalWithNoHeightGetsAllInTheFrame(t *testing.T) {
	asked := edited(func(t *ticket.Ticket) { t.Private.Result = answer(200, 30) })
	lines := frame(asked, terminal.Size{})
	if !lines[1].Ruled || !strings.Contains(uncut(lines, 0), "cell 199/28;  <redacted>") {
		t.Error("the rows are not inside the frame")
	}
}
