package proxy

import (
	"context"
	"sync"
	"time"

	"github.com/locksql/locksql/proxy/api"
)

// maxTurnWait is above the longest question to the human.
const maxTurnWait = 10 * time.Minute

// turn is a mutex for slow work: a wait for it ends with its context, and has a limit.
type turn struct {
	once  sync.Once
	taken chan struct{}
}

func (t *turn) take(ctx context.Context) error {
	t.once.Do(func() { t.taken = make(chan struct{}, 1) })
	select {
	case t.taken <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(maxTurnWait):
		return api.Errorf(api.Timeout, "earlier requests kept the console busy, and nothing ran: try again later")
	}
}

func (t *turn) release() { <-t.taken }
