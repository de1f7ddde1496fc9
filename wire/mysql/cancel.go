package mysql

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/locksql/locksql/wire"
)

const (
	// cancelTimeout is how long a stopped statement may take to end before the connection is dropped.
	cancelTimeout = 5 * time.Second
	// timeoutGrace lets the server's own timeout act first. MySQL has one only for SELECT.
	timeoutGrace = 250 * time.Millisecond
	// killInterval spaces the attempts to stop a pipeline: each ends only the statement that is running.
	killInterval = 100 * time.Millisecond
)

// withTimeout runs body with the server's timeout set, and stops it on the server if ctx ends or it overruns.
func (c *conn) withTimeout(ctx context.Context, timeout time.Duration, body func() error) error {
	if c.broken {
		return wire.ErrConnectionLost
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	limited := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, timeout+timeoutGrace)
		defer cancel()
	}
	finished, killed := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(limited, func() {
		defer close(killed)
		c.kill(finished)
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
	if errors.Is(err, wire.ErrOutcomeUnknown) {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return wire.ErrTimeout
}

// kill stops this connection's statements from a second one until finished is
// closed. If that fails or takes too long, it drops the connection.
func (c *conn) kill(finished <-chan struct{}) {
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	target := c.target
	target.Database = ""
	killer, err := login(ctx, target)
	if err == nil {
		err = killer.closeIfDone(ctx, func() error { return c.killThrough(killer, finished) })
		_ = killer.Close()
	}
	if err != nil {
		_ = c.socket.Close()
	}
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
