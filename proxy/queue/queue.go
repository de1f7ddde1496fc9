// Package queue has a lock for slow work, such as reading a catalog or asking the human.
package queue

import (
	"context"
	"sync"
	"time"

	"github.com/locksql/locksql/proxy/api"
)

// maxWait is longer than any question to the human.
const maxWait = 10 * time.Minute

// Lock is a mutex whose wait has a limit and ends with its context. The zero value is unlocked.
type Lock struct {
	once sync.Once
	held chan struct{}
}

// Acquire waits for the lock.
func (l *Lock) Acquire(ctx context.Context) error {
	l.once.Do(func() { l.held = make(chan struct{}, 1) })
	select {
	case l.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(maxWait):
		return api.Errorf(api.Timeout, "earlier requests kept the console busy, and nothing ran: try again later")
	}
}

// Release frees the lock.
func (l *Lock) Release() { <-l.held }
