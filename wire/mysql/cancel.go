package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/locksql/locksql/wire"
)

const (
	// drainTime is how long unwanted rows are skipped before their statement is killed.
	drainTime = 50 * time.Millisecond
	// cancelTimeout is how long a stopped statement may take to end before the connection is dropped.
	cancelTimeout = 5 * time.Second
	// timeoutGrace lets the server's own timeout act first. MySQL has one only for SELECT.
	timeoutGrace = 250 * time.Millisecond
	// killInterval spaces the attempts to stop a pipeline: each ends only the statement that is running.
	killInterval = 100 * time.Millisecond
)

// withTimeout runs body with the server's timeout set. It stops body on the server
// if ctx ends, if it overruns, or if it goes on sending rows that are not wanted.
func (c *conn) withTimeout(ctx context.Context, timeout time.Duration, body func() error) error {
	if c.broken {
		return wire.ErrConnectionLost
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	limit := time.Duration(math.MaxInt64)
	if timeout > 0 {
		limit = timeout + timeoutGrace
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	c.callContext, c.stopSoon = limited, func() { time.AfterFunc(drainTime, cancel) }
	onlyUnwanted := func() bool { return ctx.Err() == nil && errors.Is(limited.Err(), context.Canceled) }
	finished, killed := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(limited, func() {
		defer close(killed)
		c.kill(finished, onlyUnwanted())
	})
	err := c.limitTime(timeout)
	if err == nil {
		err = body()
	}
	if stop() {
		return err
	}
	close(finished)
	<-killed
	// A kill that came late must not hit the next statement.
	_ = c.closeAfter(cancelTimeout, func() error { return c.exchange(&request{sql: "DO 0"}) })
	if errors.Is(err, wire.ErrOutcomeUnknown) || onlyUnwanted() {
		return err
	}
	return cmp.Or(ctx.Err(), wire.ErrTimeout)
}

// kill stops this connection's statements from a second one until finished is closed. If that fails or
// takes too long, it drops the connection. With patient, the statements may first end by themselves.
func (c *conn) kill(finished <-chan struct{}, patient bool) {
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	target := c.target
	target.Database = ""
	killer, err := login(ctx, target)
	if err == nil {
		err = killer.closeIfDone(ctx, func() error { return c.killThrough(killer, finished) })
		_ = killer.Close()
	}
	if err == nil {
		return
	}
	if patient {
		select {
		case <-finished:
			return
		case <-ctx.Done():
		}
	}
	_ = c.socket.Close()
}

func (c *conn) killThrough(killer *link, finished <-chan struct{}) error {
	var identity string
	err := killer.run(&request{sql: "SELECT " + identitySQL + " LIMIT 1", each: func(r row) { identity = r.text(0) }})
	if err == nil && identity != c.identity {
		return errors.New("another server answered, where our connection's number is someone else's")
	}
	for err == nil {
		err = killer.run(&request{sql: fmt.Sprintf("KILL QUERY %d", c.id)})
		select {
		case <-finished:
			return err
		case <-time.After(killInterval):
		}
	}
	return err
}
