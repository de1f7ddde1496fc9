package console

import (
	"context"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mysqlfront"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/proxy/pgfront"
	"github.com/locksql/locksql/proxy/socket"
)

// serveNative opens the socket for the database's own clients, under the same peer check as the agent's.
func (c *console) serveNative(ctx context.Context) (closeSocket func() error, err error) {
	place := c.Isolation.Place.Stem(c.Project, c.Profile)
	listen, server := pgfront.Listen, &native.Server{Gate: c.gate, Speak: pgfront.Speak}
	purpose := socket.ForPostgres
	if c.profile().Engine.Dialect() == syntax.MySQL {
		place, listen, server.Speak = mysqlfront.SocketPath(place), socket.Listen, mysqlfront.Speak
		purpose = socket.ForMySQL
	}
	listener, err := listen(place, c.Isolation.Access)
	if err != nil {
		return nil, err
	}
	c.gate.Drivers.Port = func(caller ticket.Principal) (api.Port, error) { return server.OpenPort(ctx, caller, c.spawn) }
	c.spawn(func() { server.Serve(ctx, listener) })
	if c.Door != nil {
		c.spawn(func() { c.serveGuests(ctx, server, purpose) })
	}
	return listener.Close, nil
}
