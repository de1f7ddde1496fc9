// Package mysqlfront serves the gate to MySQL and MariaDB clients. None of a
// client's bytes reach the database: each statement is a query through the gate.
package mysqlfront

import (
	"context"
	"net"
	"sync"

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

	mu      sync.Mutex
	lastID  uint32
	clients map[uint32]*client
}

// Serve answers clients until ctx ends.
func Serve(ctx context.Context, listener *socket.Listener, gate *proxy.Gate, database wire.Server) {
	s := &server{version: database.Version + "-locksql", clients: map[uint32]*client{}}
	if database.Engine == catalog.MariaDB {
		s.version = database.Version + "-MariaDB-locksql"
	}
	listener.Serve(ctx, func(ctx context.Context, conn net.Conn, peer socket.Peer) {
		defer func() {
			if cause := recover(); cause != nil {
				_ = gate.Crashed(cause)
			}
		}()
		c := newClient(s, conn, native.NewSession(gate, peer.Requester()))
		defer s.enrol(c)()
		c.serve(ctx)
	})
}

func (s *server) enrol(c *client) (leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	c.id, s.clients[s.lastID] = s.lastID, c
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.clients, c.id)
	}
}

// kill stops what another connection of the same account is running, or closes it.
func (s *server) kill(by *client, id uint32, queryOnly bool) error {
	s.mu.Lock()
	target := s.clients[id]
	s.mu.Unlock()
	switch {
	case target == nil || target.session.Caller.UID != by.session.Caller.UID:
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
