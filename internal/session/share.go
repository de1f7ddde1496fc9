package session

import (
	"context"
	"sync"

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
	return takeOwn(ctx, &s.shares, max(s.config.Profile().Limits.Connections-1, 1))
}

// takeOwn waits for one of the places that the context's token has in semaphores. An account waits for none.
func takeOwn(ctx context.Context, semaphores *sync.Map, places int) (free func(), err error) {
	token := ctx.Value(tokenKey{})
	if token == nil {
		return func() {}, nil
	}
	own, _ := semaphores.LoadOrStore(token, new(semaphore))
	return own.(*semaphore).take(ctx, places)
}

// InUse counts the connections that statements and transactions have.
func (s *Session) InUse() int {
	s.slots.mu.Lock()
	defer s.slots.mu.Unlock()
	return len(s.slots.places)
}
