package proxy

import (
	"context"
	"sync/atomic"

	"github.com/locksql/locksql/proxy/api"
)

const (
	// largeSQL is the size from which statements are parsed one at a time: a tree can take 100 times its text.
	largeSQL = 16 << 10
	// maxQueuedSQL is how many bytes of them may wait.
	maxQueuedSQL = 16 << 20
)

type parsing struct {
	turn   turn
	queued atomic.Int64
}

// QueueToParse waits until there is memory to parse sql. The caller calls done when it has dropped the tree.
func (g *Gate) QueueToParse(ctx context.Context, sql string) (done func(), err error) {
	size := int64(len(sql))
	if size < largeSQL {
		return func() {}, nil
	}
	defer g.parsing.queued.Add(-size)
	if g.parsing.queued.Add(size) > maxQueuedSQL {
		return nil, api.Errorf(api.Failed, "not submitted: %d MiB of large statements wait already; send it again later", maxQueuedSQL>>20)
	}
	if err := g.parsing.turn.take(ctx); err != nil {
		return nil, err
	}
	return g.parsing.turn.release, nil
}
