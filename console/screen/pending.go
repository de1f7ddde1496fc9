package screen

import (
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// ShowPending shows in full a ticket that is decided elsewhere.
func (s *Screen) ShowPending(t *ticket.Ticket) {
	end := terminal.Line{
		Spans: []terminal.Span{border(t).Span("╰─ "), terminal.Yellow.Span("pending in the hub: ticket " + t.ID)},
	}
	s.Show(append(frame(t, s.device.Size()), end)...)
}
