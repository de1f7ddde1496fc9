package supervisor

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/locksql/locksql/hub/gateway"
	"github.com/locksql/locksql/hub/web"
	"github.com/locksql/locksql/internal/terminal"
)

func (s *supervisor) openPage() (err error) {
	if s.Web != nil {
		s.fromPage = make(chan []string)
		s.page, err = web.Open(web.Config{
			Options: *s.Web, Project: s.Project, SameUser: !s.Separated,
			Hub: s.hub, Data: s.data, Audit: s.audit, Consoles: s, Say: s.screen.Say,
		})
	}
	return err
}

// Locks implements web.Consoles.
func (s *supervisor) Locks() (locks []web.Lock) {
	for _, l := range s.all() {
		now := l.current()
		locks = append(locks, web.Lock{
			Name: l.name, Profile: now.profile, Phase: string(now.state), Progress: now.progress, Call: now.call,
		})
	}
	return locks
}

// Offered implements web.Consoles.
func (s *supervisor) Offered(id string) (exact []byte, offered bool) {
	stored, offered := s.exact.Load(id)
	exact, _ = stored.([]byte)
	return exact, offered
}

// OwnsToken implements web.Consoles. A file that cannot be read leaves everyone in doubt.
func (s *supervisor) OwnsToken(person, lock string) bool {
	tokens, err := gateway.TokensOf(s.data).List()
	return err != nil || slices.ContainsFunc(tokens, func(t gateway.Token) bool {
		return strings.EqualFold(t.Owner, person) && slices.Contains(t.Locks, lock)
	})
}

// Command implements web.Consoles.
func (s *supervisor) Command(words []string) {
	select {
	case s.fromPage <- words:
	case <-s.life.Done():
	}
}

// Ask implements terminal.Device. The question stands on the terminal and on the page, and the first answer counts.
func (l *lock) Ask(ctx context.Context, question terminal.Question) ([]byte, error) {
	if l.owner.page == nil {
		return l.askTerminal(ctx, question)
	}
	open, fromPage := l.owner.page.Post(ctx, l.name, question)
	answer, err := l.askTerminal(open, question)
	if errors.Is(err, terminal.ErrClosed) {
		l.main.Show(terminal.Message{Lines: []terminal.Line{terminal.Yellow.Line("a question waits on the page")}})
		<-open.Done() // there is no terminal
	}
	first, answered := fromPage()
	if answered {
		return first, nil
	}
	return answer, err
}
