package supervisor

import (
	"time"

	"github.com/locksql/locksql/hub/gateway"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// teamPending is how many tickets of one lock may wait, where each token has its own limits.max_pending.
const teamPending = 1000

// openGateway starts to serve agents elsewhere, if that was asked for. It comes before any console starts.
func (s *supervisor) openGateway() error {
	if s.Listen.Address == "" {
		return nil
	}
	opened, err := gateway.Open(s.life, gateway.Config{
		Options: s.Listen, Tokens: gateway.TokensOf(s.data), Hub: s.hub, Locks: s.gatewayLocks, Say: s.say,
	})
	if err != nil {
		return err
	}
	s.gateway.Store(opened)
	go opened.Serve()
	s.screen.Show(terminal.Line{Unbroken: true, Spans: []terminal.Span{
		terminal.Bold.Span("Gateway: "), terminal.Cyan.Span(opened.URL()),
		terminal.Dim.Span(" `lox token add NAME` admits an agent"),
	}})
	return nil
}

func (s *supervisor) gatewayLocks() (locks []gateway.Lock) {
	for _, l := range s.all() {
		now := l.current()
		offered := gateway.Lock{Name: l.name, Profile: now.profile}
		if now.state == serving {
			offered.Door, offered.Call = now.door, now.call
		}
		locks = append(locks, offered)
	}
	return locks
}

// drainAndQuit is the answer to a signal.
func (s *supervisor) drainAndQuit() {
	serving := s.gateway.Load()
	if serving != nil {
		s.say(ticket.Normal, "stopping, once the statements under way have their answers")
		serving.Drain()
	}
	s.end(errQuit)
}

// rotateAudit keeps the log's current file under its size until the run ends.
func (s *supervisor) rotateAudit() {
	for s.RotateMiB > 0 && s.life.Err() == nil {
		if err := s.audit.RotateOver(s.RotateMiB << 20); err != nil {
			s.say(ticket.Danger, "the audit log is no longer rotated: "+err.Error())
			return
		}
		time.Sleep(time.Second)
	}
}
