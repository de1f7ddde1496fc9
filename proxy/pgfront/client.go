package pgfront

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/native"
)

const (
	// maxMessage leaves room for a message's own bytes around the longest statement.
	maxMessage = syntax.MaxLength + 1024
	// bufferSize is how much is read ahead of a running statement, and kept of answers before they are sent.
	bufferSize = 64 << 10
	// watchDelay spares a quick statement the cost of watching for its client's departure.
	watchDelay = 10 * time.Millisecond
)

type client struct {
	server  *server
	conn    net.Conn
	key     [4]byte
	session *native.Session
	dialect syntax.Dialect
	// cancel stops the running statement.
	cancel atomic.Pointer[context.CancelFunc]

	in      *bufio.Reader
	backend *pgproto3.Backend
	// ahead is a message that was looked at but not yet handled.
	ahead pgproto3.FrontendMessage
	out   []byte
	// broken is why the connection cannot go on.
	broken error
	// skipping says that an error came, so that all up to the next Sync is ignored.
	skipping bool
	// committed says that a write has committed since the last Sync, which an error would seem to undo.
	committed bool

	settings, defaults map[string]string
	statements         map[string]*statement
	portals            map[string]*portal
	// keptBytes counts the prepared statements.
	keptBytes int
	// described holds the relations that psql's \d is working through.
	described []relationEntry
}

func newClient(s *server, conn net.Conn, session *native.Session) *client {
	c := &client{
		server: s, conn: conn, session: session, dialect: s.gate.Profile().Engine.Dialect(), in: bufio.NewReaderSize(conn, bufferSize),
		settings: map[string]string{}, defaults: map[string]string{}, statements: map[string]*statement{}, portals: map[string]*portal{},
	}
	_, _ = rand.Read(c.key[:]) // it never fails
	c.backend = pgproto3.NewBackend(c.in, io.Discard)
	c.backend.SetMaxBodyLen(maxMessage)
	return c
}

func (c *client) serve(ctx context.Context) {
	if !c.login() {
		return
	}
	for ctx.Err() == nil {
		message := c.peek()
		if c.ahead = nil; c.broken != nil {
			break
		}
		if err := c.handle(ctx, message); err != nil {
			c.fail(err)
			c.skipping = true
		}
	}
	if _, tooLong := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](c.broken); tooLong {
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
		c.ready()
		return nil
	case *pgproto3.Flush:
		c.flush()
		return nil
	}
	if c.skipping {
		return nil
	}
	switch m := message.(type) {
	case *pgproto3.Query:
		c.simpleQuery(ctx, m.String)
		return nil
	case *pgproto3.Parse:
		return c.parse(m)
	case *pgproto3.Bind:
		return c.bind(m)
	case *pgproto3.Describe:
		return c.describe(ctx, m.ObjectType, m.Name)
	case *pgproto3.Execute:
		return c.execute(ctx, m.Portal, m.MaxRows, false)
	case *pgproto3.Close:
		if m.ObjectType == 'S' {
			c.forget(m.Name)
		} else {
			delete(c.portals, m.Name)
		}
		c.send(&pgproto3.CloseComplete{})
		return nil
	case *pgproto3.FunctionCall:
		c.send(failure(newError("0A000", "fast-path function calls are not served")))
		c.ready()
		return nil
	}
	c.broken = errors.ErrUnsupported
	return nil
}

// peek returns the next message, or nil once the connection is broken. It overwrites the one before.
func (c *client) peek() pgproto3.FrontendMessage {
	if c.ahead == nil && c.broken == nil {
		c.ahead, c.broken = c.backend.Receive()
	}
	return c.ahead
}

func (c *client) send(messages ...pgproto3.BackendMessage) {
	for _, message := range messages {
		if out, err := message.Encode(c.out); err == nil {
			c.out = out
		} else {
			c.broken = err
		}
	}
	if len(c.out) > bufferSize {
		c.flush()
	}
}

func (c *client) flush() {
	_ = c.conn.SetWriteDeadline(time.Now().Add(native.ClientTimeout))
	if _, err := c.conn.Write(c.out); err != nil {
		c.broken = io.EOF
		_ = c.conn.Close()
	}
	c.out = c.out[:0]
}

func (c *client) ready() {
	status := byte('T')
	if c.skipping, c.committed = false, false; !c.session.InTransaction {
		status = 'I'
		clear(c.portals)
	}
	c.send(&pgproto3.ReadyForQuery{TxStatus: status})
	c.flush()
}

func (c *client) hangUp(state, message string) {
	c.send(&pgproto3.ErrorResponse{Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: state, Message: message})
	c.flush()
}

// watched runs work under a context that a cancel request or the client's departure ends.
func (c *client) watched(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.cancel.Store(&cancel)
	stopped := make(chan struct{})
	timer := time.AfterFunc(watchDelay, func() {
		defer close(stopped)
		for c.in.Buffered() < bufferSize {
			if _, err := c.in.Peek(c.in.Buffered() + 1); err != nil {
				if !errors.Is(err, os.ErrDeadlineExceeded) {
					cancel()
				}
				return
			}
		}
	})
	defer func() {
		if !timer.Stop() {
			_ = c.conn.SetReadDeadline(time.Now())
			<-stopped
			_ = c.conn.SetReadDeadline(time.Time{})
		}
	}()
	return work(ctx)
}
