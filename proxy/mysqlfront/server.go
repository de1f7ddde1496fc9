// Package mysqlfront serves the gate to MySQL and MariaDB clients. None of a
// client's bytes reach the database: each statement is a query through the gate.
package mysqlfront

import (
	"context"
	"net"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/proxy/socket"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

// SocketPath is where the front end listens, given the stem of the console's sockets.
func SocketPath(stem string) string { return stem + ".mysql" }

type server struct {
	// version is the database's, since clients choose their SQL by it.
	version string
	clients native.Clients[*client]
}

// Serve answers clients until ctx ends.
func Serve(ctx context.Context, listener *socket.Listener, gate *proxy.Gate, database wire.Server) {
	s := &server{version: database.Version + "-locksql"}
	if database.Engine == catalog.MariaDB {
		s.version = database.Version + "-MariaDB-locksql"
	}
	open := func(conn net.Conn, session *native.Session) *client { return newClient(s, conn, session) }
	s.clients.Serve(ctx, listener, gate, open, (*client).serve)
}

// kill stops what another connection of the same account is running, or closes it.
func (s *server) kill(by *client, id uint32, queryOnly bool) error {
	target, found := s.clients.Find(by.session, id)
	switch {
	case !found:
		return &packet.Failure{Code: 1094, State: "HY000", Message: "this account has no such connection to locksql"}
	case !queryOnly:
		_ = target.conn.Close()
	default:
		if cancel := target.cancel.Load(); cancel != nil {
			(*cancel)()
		}
	}
	return nil
}
