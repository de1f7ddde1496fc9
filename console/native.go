package console

import (
	"context"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/mysqlfront"
	"github.com/locksql/locksql/proxy/pgfront"
	"github.com/locksql/locksql/proxy/socket"
)

// serveNative opens the socket for the database's own clients, under the same peer check as the agent's.
func (c *console) serveNative(ctx context.Context) (closeSocket func() error, err error) {
	place := c.Isolation.Place.Stem(c.Project, c.Profile)
	listen, serve := pgfront.Listen, pgfront.Serve
	if c.profile().Engine.Dialect() == syntax.MySQL {
		place, listen, serve = mysqlfront.SocketPath(place), socket.Listen, mysqlfront.Serve
	}
	listener, err := listen(place, c.Isolation.Access)
	if err != nil {
		return nil, err
	}
	c.spawn(func() { serve(ctx, listener, c.gate, c.session.Server()) })
	return listener.Close, nil
}
