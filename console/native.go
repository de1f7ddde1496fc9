package console

import (
	"context"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/mysqlfront"
	"github.com/locksql/locksql/proxy/socket"
)

// serveNative opens the socket for the database's own clients, under the same peer check as the agent's.
func (c *console) serveNative(ctx context.Context) (closeSocket func() error, err error) {
	if c.profile().Engine.Dialect() != syntax.MySQL {
		return func() error { return nil }, nil
	}
	listener, err := socket.Listen(mysqlfront.SocketPath(c.Isolation.Place.Stem(c.Project, c.Profile)), c.Isolation.Access)
	if err != nil {
		return nil, err
	}
	c.spawn(func() { mysqlfront.Serve(ctx, listener, c.gate, c.session.Server()) })
	return listener.Close, nil
}
