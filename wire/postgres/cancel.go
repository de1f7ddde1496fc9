package postgres

import (
	"context"
	"io"
	"sync"
	"time"
)

const (
	// drainTime is how long unwanted rows are skipped before their statement is cancelled.
	drainTime = 50 * time.Millisecond
	// cancelTimeout is how long a server has to stop a statement before it is hung up on.
	cancelTimeout = 5 * time.Second
	// A request that arrives between two steps is ignored, so it is repeated.
	cancelInterval = 250 * time.Millisecond
)

// watch stops an exchange on the server when its context ends.
type watch struct {
	conn     *conn
	finished chan struct{}
	stop     func() bool
	timer    *time.Timer
	// busy is held while cancel requests are on their way.
	busy sync.Mutex
}

func (c *conn) watch(ctx context.Context) *watch {
	w := &watch{conn: c, finished: make(chan struct{})}
	w.stop = context.AfterFunc(ctx, w.interrupt)
	return w
}

// cancelSoon stops the exchange unless it ends soon.
func (w *watch) cancelSoon() { w.timer = time.AfterFunc(drainTime, w.interrupt) }

// end waits for a request that is under way, which would else hit the next statement.
func (w *watch) end() {
	close(w.finished)
	w.stop()
	if w.timer != nil {
		w.timer.Stop()
	}
	w.busy.Lock()
	defer w.busy.Unlock()
}

func (w *watch) interrupt() {
	w.busy.Lock()
	defer w.busy.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	for ctx.Err() == nil {
		select {
		case <-w.finished:
			return
		default:
		}
		w.conn.requestCancel(ctx)
		select {
		case <-w.finished:
		case <-ctx.Done():
		case <-time.After(cancelInterval):
		}
	}
	_ = w.conn.socket.Close()
}

// requestCancel returns once the server has passed the request on, which it shows by hanging up.
func (c *conn) requestCancel(ctx context.Context) {
	socket, stream, err := open(ctx, c.target)
	if err != nil {
		return
	}
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	if _, err := stream.Write(c.cancelRequest); err == nil {
		_, _ = io.CopyN(io.Discard, stream, 1)
	}
}
