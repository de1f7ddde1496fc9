// Package mysql is the back end for MySQL 8.0 and later and MariaDB 10.6 and
// later. It drives the protocol itself, to pipeline its guards around each
// statement, to cut cells as they arrive and to decide who may see a password.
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

const connectTimeout = 10 * time.Second

type conn struct {
	*link
	target wire.Target
	session
	// known remembers, for each relation, the last definition that this connection verified.
	known map[catalog.Name]knownDefinition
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
		NoSecret:  len(c.target.Password.Reveal()) == 0 && !certificate,
	}
}

// call runs body under the timeout and ctx, and leaves no transaction open.
func (c *conn) call(ctx context.Context, timeout time.Duration, body func() error) error {
	return c.endCall(c.withTimeout(ctx, timeout, body))
}

// lastRequests end a call in the round trip that does its work.
func (c *conn) lastRequests() []*request { return []*request{{sql: rollback}} }

// endCall rolls back whatever is open after work that ended with err.
func (c *conn) endCall(err error) error {
	if !c.idle && !c.broken {
		end := &request{sql: rollback}
		if c.closeAfter(cancelTimeout, func() error { return c.run(end) }) != nil {
			c.abandon()
		}
	}
	if c.broken && err != nil && !errors.Is(err, wire.ErrConnectionLost) && !errors.Is(err, wire.ErrOutcomeUnknown) {
		return errors.Join(err, wire.ErrConnectionLost)
	}
	return err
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
