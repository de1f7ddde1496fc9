package session

import (
	"context"

	"github.com/locksql/locksql/internal/ticket"
)

type tokenKey struct{}

// WithCaller makes the work under ctx take turns with that of other tokens.
func WithCaller(ctx context.Context, caller ticket.Principal) context.Context {
	if caller.Kind != ticket.Token {
		return ctx
	}
	return context.WithValue(ctx, tokenKey{}, caller.ID)
}

// takeShare lets a token use, or queue for, one connection fewer than the pool has.
// The rest of its requests wait here, behind one another, and so delay nobody else.
func (s *Session) takeShare(ctx context.Context) (free func(), err error) {
	token := ctx.Value(tokenKey{})
	if token == nil {
		return func() {}, nil
	}
	share, _ := s.shares.LoadOrStore(token, new(semaphore))
	return share.(*semaphore).take(ctx, max(s.config.Profile().Limits.Connections-1, 1))
}

// InUse counts the connections that statements and transactions have.
func (s *Session) InUse() int {
	s.slots.mu.Lock()
	defer s.slots.mu.Unlock()
	return len(s.slots.places)
}
