package session

import (
	"context"
	"sync"
	"time"

	"github.com/locksql/locksql/internal/secret"
)

// usualWait is how long a request that states no wait of its own waits for a login. It is under
// the time-outs of agent clients. A question to the human stays up for the next request.
const usualWait = 40 * time.Second

type waitKey struct{}

// WithWait tells the session until when a request is willing to wait for the human to reconnect it.
func WithWait(ctx context.Context, until time.Time) context.Context {
	return context.WithValue(ctx, waitKey{}, until)
}

// attempt is a login under way, which every waiting request shares.
type attempt struct {
	// asking is closed once the login has had a question for the human, and done when it has ended.
	asking, done chan struct{}
	startAsking  func()
	err          error
}

func newAttempt() *attempt {
	a := &attempt{asking: make(chan struct{}), done: make(chan struct{})}
	a.startAsking = sync.OnceFunc(func() { close(a.asking) })
	return a
}

var (
	errAwaitsHuman = &UnavailableError{"the console waits for the human to reconnect it: tell the user, then try again"}
	errConnecting  = &UnavailableError{"the console is still connecting to the database: try again"}
)

// await returns the login's outcome, if that comes within the request's wait. A login
// that needs nobody gets the time of one connection, even from a request that waits for no human.
func (a *attempt) await(ctx context.Context) error {
	until, stated := ctx.Value(waitKey{}).(time.Time)
	if !stated {
		until = time.Now().Add(usualWait)
	}
	asking, timeout, failure := a.asking, time.After(max(time.Until(until), connectTimeout)), errConnecting
	for {
		select {
		case <-a.done:
			return a.err
		case <-ctx.Done():
			return ctx.Err()
		case <-asking:
			asking, timeout, failure = nil, time.After(time.Until(until)), errAwaitsHuman
		case <-timeout:
			return failure
		}
	}
}

// noteQuestion tells the requests that wait for a login that it now waits for the human.
func (s *Session) noteQuestion() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.attempt != nil {
		s.attempt.startAsking()
	}
}

func (s *Session) ask(ctx context.Context, prompt string) (string, error) {
	s.noteQuestion()
	return s.config.Human.Ask(ctx, prompt)
}

func (s *Session) askSecret(ctx context.Context, prompt string) (secret.Value, error) {
	s.noteQuestion()
	return s.config.Human.AskSecret(ctx, prompt)
}
