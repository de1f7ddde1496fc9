// Package mysql is the back end for MySQL 8.0 and later and MariaDB 10.6 and later.
//
// It drives the protocol itself, to pipeline its checks with each statement, to cut cells as they arrive and
// to decide who may see a password. After the login (login.go, auth.go) the session is made read-only, with
// the settings that the lexer assumes (session.go). A call sends its requests in one write (link.go):
//
//  1. Lock the relations that the statement relies on, and check their definitions (verify.go).
//  2. Run the statement. A second connection kills it if it must stop early (cancel.go).
//  3. Roll a read back (read.go). A write has lifted the read-only mode, and commits if it kept to its bound
//     (write.go). Inside a wire.Tx, a savepoint takes the place of the transaction (transaction.go).
//
// EXPLAIN's table (plan.go) and what the statement's text adds to it (shape.go) become the neutral tree (planner.go).
package mysql

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

const (
	connectTimeout = 10 * time.Second
	// endTimeout bounds a commit or the rollback of a write.
	endTimeout = time.Minute
)

type conn struct {
	*link
	target wire.Target
	session
	// known remembers, for each relation, the last definition that this connection verified.
	known map[catalog.Name]knownDefinition
	// tx is set while a wire.Tx is open.
	tx *transaction
	// inWriteMode says that the session may write until its transaction ends, and hasWritten that a write was sent.
	inWriteMode, hasWritten bool
	// restore is the request that undoes a client's settings, until the call ends.
	restore *request
	// callContext is the context of the call in progress.
	callContext context.Context
}

// Connect logs in and pins the session. The target's password must outlive the
// connection: stopping a statement takes a second login.
func Connect(ctx context.Context, target wire.Target) (wire.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	link, err := login(ctx, target)
	if err != nil {
		return nil, err
	}
	c := &conn{link: link, target: target, known: map[catalog.Name]knownDefinition{}}
	if err := link.closeIfDone(ctx, c.start); err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("setting up the session: %w", err)
	}
	return c, nil
}

func (c *conn) Server() wire.Server {
	certificate := c.encrypted && (len(c.target.TLS.Certificates) > 0 || c.target.TLS.GetClientCertificate != nil)
	return wire.Server{
		Engine:    c.flavour.engine,
		Version:   c.versionText,
		Encrypted: c.encrypted,
		MayAsk:    c.mayAsk,
		Settings:  c.reported,
		NoSecret:  len(c.target.Password.Reveal()) == 0 && !certificate,
	}
}

func (c *conn) Ping(ctx context.Context) (readOnly bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	// A query of no table begins no transaction.
	ask := &request{sql: "SELECT " + c.readOnlySQL(), endsCall: true, each: func(r row) { readOnly = r.text(0) == "1" }}
	err = c.closeAfter(wire.PingTimeout, func() error { return c.run(ask) })
	return readOnly, err
}

// call runs body under the timeout and ctx, and keeps nothing of what it did.
func (c *conn) call(ctx context.Context, timeout time.Duration, body func() error) error {
	return c.endCall(c.withTimeout(ctx, timeout, body))
}

// lastRequests roll a call back: its own transaction, or its savepoint in a Tx.
// A call that sends them with its work saves a round trip.
func (c *conn) lastRequests() []*request {
	switch {
	case c.tx != nil:
		return c.tx.undo
	case c.inWriteMode:
		return []*request{{sql: rollback}, {sql: c.readModeSQL(), endsCall: true}}
	}
	return []*request{{sql: rollback, endsCall: true}}
}

// endCall rolls back whatever is still open after work that ended with err.
func (c *conn) endCall(err error) error {
	if c.idle && c.tx == nil {
		return c.endCallWith(nil, err)
	}
	return c.endCallWith(c.lastRequests(), err)
}

// endCallWith is endCall for a caller that wants to see the replies to lastRequests.
func (c *conn) endCallWith(last []*request, err error) error {
	c.restoreSettings()
	if c.tx != nil {
		c.tx.undoCall()
	} else {
		if c.runToTheEnd(last...) != nil {
			c.abandon()
		}
		c.inWriteMode, c.hasWritten = false, false
	}
	if c.broken && err != nil && !errors.Is(err, wire.ErrConnectionLost) && !errors.Is(err, wire.ErrOutcomeUnknown) {
		return errors.Join(err, wire.ErrConnectionLost)
	}
	return err
}

// runToTheEnd runs requests that nothing may interrupt, such as a commit or a rollback.
func (c *conn) runToTheEnd(requests ...*request) error {
	if len(requests) == 0 {
		return nil
	}
	limit := cancelTimeout
	if c.inWriteMode {
		limit = endTimeout
	}
	return c.closeAfter(limit, func() error { return c.run(requests...) })
}

func (l *link) Close() error {
	if l.broken {
		return nil
	}
	// Without a goodbye the server logs an aborted connection.
	l.out.Command(packet.ComQuit, "")
	_ = l.closeAfter(time.Second, func() error { return l.out.Flush(l.stream) })
	l.abandon()
	return nil
}

var textEscaper = strings.NewReplacer(`\`, `\\`, `'`, `''`)

func quoteText(text string) string { return "'" + textEscaper.Replace(text) + "'" }
