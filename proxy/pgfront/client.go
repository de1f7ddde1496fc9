// Package pgfront speaks PostgreSQL's protocol to the clients of postgres and sqlite profiles.
//
// After the login (login.go), client.go reads messages. A statement becomes a portal, by the simple protocol or the
// extended one (extended.go), and runs in execute.go. Most go to the native.Session. Those that need the protocol's
// own objects are answered here: cursors and prepared statements (commands.go), and COPY (copy.go).
package pgfront

import (
	"context"
	"errors"
	"io"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/native"
)

// maxMessage leaves room for a message's own bytes around the longest statement.
const maxMessage = syntax.MaxLength + 1024

type client struct {
	*native.Session
	backend *pgproto3.Backend
	// ahead is a message that was looked at but not yet handled.
	ahead pgproto3.FrontendMessage
	out   []byte
	// broken is why the connection cannot go on.
	broken error
	// skipping says that an error came, so that all up to the next Sync is ignored.
	skipping bool

	statements map[string]*statement
	portals    map[string]*portal
	// keptBytes counts the prepared statements.
	keptBytes int
	// described holds the relations that psql's \d is working through, on SQLite.
	described []relationEntry
}

// Speak answers a client until it leaves.
func Speak(ctx context.Context, session *native.Session) {
	c := &client{
		Session: session, backend: pgproto3.NewBackend(session, io.Discard),
		statements: map[string]*statement{}, portals: map[string]*portal{},
	}
	c.Notify = c.notice
	if !c.login(ctx) {
		return
	}
	defer c.closePortals(func(*portal) bool { return true })
	for ctx.Err() == nil && c.peek() != nil && c.broken == nil {
		if err := c.handle(ctx, c.receive()); err != nil {
			c.fail(ctx, err)
			c.skipping = true
		}
	}
	_, tooLong := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](c.broken)
	if tooLong {
		c.hangUp("54000", "a message is longer than 1 MiB")
	} else if c.broken != nil && !errors.Is(c.broken, io.EOF) {
		c.hangUp("08P01", "a message was not understood")
	}
}

func (c *client) handle(ctx context.Context, message pgproto3.FrontendMessage) error {
	switch message.(type) {
	case *pgproto3.Terminate:
		c.broken = io.EOF
		return nil
	case *pgproto3.Sync:
		c.ready(ctx)
		return nil
	case *pgproto3.Flush:
		c.flush()
		return nil
	case *pgproto3.CopyData, *pgproto3.CopyDone, *pgproto3.CopyFail:
		return nil // the rest of a COPY that has failed
	}
	if c.skipping {
		return nil
	}
	switch m := message.(type) {
	case *pgproto3.Query:
		c.simpleQuery(ctx, m.String)
		return nil
	case *pgproto3.Parse:
		return c.acknowledge(c.prepare(m.Name, m.Query, m.ParameterOIDs), &pgproto3.ParseComplete{})
	case *pgproto3.Bind:
		return c.acknowledge(c.bind(ctx, m), &pgproto3.BindComplete{})
	case *pgproto3.Describe:
		return c.describe(ctx, m.ObjectType, m.Name)
	case *pgproto3.Execute:
		return c.execute(ctx, m.Portal, m.MaxRows, false)
	case *pgproto3.Close:
		if m.ObjectType == 'S' {
			c.forget(m.Name)
		} else {
			c.closePortal(m.Name)
		}
		return c.acknowledge(nil, &pgproto3.CloseComplete{})
	case *pgproto3.FunctionCall:
		c.fail(ctx, native.Errorf("0A000", "fast-path function calls are not served"))
		c.ready(ctx)
		return nil
	}
	c.broken = errors.ErrUnsupported
	return nil
}

func (c *client) acknowledge(err error, message pgproto3.BackendMessage) error {
	if err == nil {
		c.send(message)
	}
	return err
}

// peek returns the next message, or nil once the connection is broken. It overwrites the one before.
func (c *client) peek() pgproto3.FrontendMessage {
	if c.ahead == nil && c.broken == nil {
		c.ahead, c.broken = c.backend.Receive()
	}
	return c.ahead
}

func (c *client) receive() pgproto3.FrontendMessage {
	message := c.peek()
	c.ahead = nil
	return message
}

func (c *client) send(message pgproto3.BackendMessage) {
	out, err := message.Encode(c.out)
	if err != nil {
		c.broken = err
		return
	}
	c.out = out
	_ = c.flushIfFull() // the next message finds the connection broken
}

func (c *client) flushIfFull() error {
	if len(c.out) < native.FlushSize {
		return nil
	}
	_, err := c.Write(c.out)
	c.out = c.out[:0]
	if err != nil {
		c.broken = io.EOF
	}
	return err
}

func (c *client) flush() {
	if _, err := c.Write(c.out); err != nil {
		c.broken = io.EOF
	}
	c.out = c.out[:0]
	if cap(c.out) > native.FlushSize {
		c.out = nil
	}
}

// ready ends a query or a batch.
func (c *client) ready(ctx context.Context) {
	if err := c.EndBatch(ctx); err != nil {
		c.fail(ctx, err)
	}
	c.skipping = false
	status := byte('T')
	switch open, failed := c.Status(); {
	case failed:
		status = 'E'
	case !open:
		status = 'I'
		c.endPortals(true)
	}
	for name, value := range c.Changes() {
		c.send(&pgproto3.ParameterStatus{Name: name, Value: value})
	}
	c.out = append(c.out, 'Z', 0, 0, 0, 5, status)
	c.flush()
}

func (c *client) hangUp(state, message string) {
	c.send(&pgproto3.ErrorResponse{Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: state, Message: message})
	c.flush()
}
