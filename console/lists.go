package console

import (
	"fmt"

	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

const (
	// maxListed is the most items of a list that is only there to inform.
	maxListed = 20
	nameWidth = 12
)

func heading(format string, args ...any) []terminal.Line {
	return []terminal.Line{{}, terminal.Bold.Line(fmt.Sprintf(format, args...))}
}

func item(spans ...terminal.Span) terminal.Line {
	return terminal.Line{Margin: terminal.Plain.Span("  "), Hang: 4, Spans: spans}
}

func items(lines []ticket.Line) (drawn []terminal.Line) {
	for _, line := range lines {
		drawn = append(drawn, item(screen.Style(line.Tone).Span(line.Text)))
	}
	return drawn
}

// changeLines draws a change between two policies.
func changeLines(change *policy.Change) []terminal.Line {
	lines := items(change.Lines())
	for i, d := range change.Differences {
		lines[i].Diff = &terminal.Diff{Subject: d.Subject, Old: d.Old, New: d.New, Loosens: d.Loosens}
	}
	return lines
}

func field(name, value string) terminal.Line {
	return screen.Field(terminal.Dim.Span(name), nameWidth, terminal.Plain.Span(value))
}

func capped(lines []terminal.Line, limit int) []terminal.Line {
	if len(lines) <= limit+1 {
		return lines
	}
	return append(lines[:limit:limit], item(terminal.Dim.Span(fmt.Sprintf("and %d more", len(lines)-limit))))
}
