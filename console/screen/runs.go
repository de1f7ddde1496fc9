package screen

import (
	"fmt"
	"time"

	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// Statements that ran with no question are drawn in batches, off the path of the
// read. Nobody reads faster than maxRuns in runDelay, so the rest are only counted.
const (
	runDelay = 100 * time.Millisecond
	maxRuns  = 20
	// maxRunBytes is how much is shown of such a read.
	maxRunBytes = 2000
)

type run struct {
	ticket    *ticket.Ticket
	authority string
}

// ShowRun implements ticket.Human. It keeps t, which must not change afterwards.
func (s *Screen) ShowRun(t *ticket.Ticket, authority string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.runs) == 0 {
		time.AfterFunc(runDelay, s.Flush)
	}
	if len(s.runs) >= maxRuns && t.IsRoutine() {
		s.skipped++
		return
	}
	s.runs = append(s.runs, run{t, authority})
}

// Flush hands the device the statements that wait to be drawn, so that nothing overtakes them.
func (s *Screen) Flush() {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.mu.Lock()
	runs, skipped := s.runs, s.skipped
	s.runs, s.skipped = nil, 0
	s.mu.Unlock()
	for _, r := range runs {
		s.device.Show(terminal.Message{Lines: r.lines(s.device.Size().Columns), HoldsData: true})
	}
	if skipped > 0 {
		text := fmt.Sprintf("… and %s with no question; locksql audit show lists them",
			terminal.Count(skipped, "more read"))
		s.device.Show(terminal.Message{Lines: []terminal.Line{terminal.Dim.Line(text)}, HoldsData: true})
	}
}

func (r run) lines(width int) []terminal.Line {
	t := r.ticket
	if !t.IsRoutine() {
		end := terminal.Line{Spans: []terminal.Span{border(t).Span("╰─ "), terminal.Green.Span(r.authority)}}
		return append(frame(t, terminal.Size{Columns: width}), end)
	}
	title := []terminal.Span{terminal.Green.Span("● "), terminal.Dim.Span(r.authority + " · " + t.Requester.String())}
	if t.Intent != "" {
		title = append(title, terminal.Dim.Span(" · agent: "+t.Intent))
	}
	lines := []terminal.Line{{Spans: title, Hang: 2}}
	sql := t.Private.SQL
	if len(sql) > maxRunBytes {
		start := terminal.Head(sql, maxRunBytes)
		t = &ticket.Ticket{
			Private: ticket.Private{
				SQL: fmt.Sprintf("%s … (%d bytes in all)", start, len(sql)), Highlights: t.Private.Highlights,
			},
		}
	}
	return append(lines, statementLines(t, terminal.Dim.Span("  "))...)
}
