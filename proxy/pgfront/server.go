// Package pgfront serves the gate to PostgreSQL clients, for postgres and sqlite
// profiles. Each statement is a query through the gate, never passed on as it came.
package pgfront

import (
	"context"
	"crypto/subtle"
	"net"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/proxy/socket"
	"github.com/locksql/locksql/wire"
)

// sqliteVersion is the PostgreSQL that a SQLite profile passes for.
const sqliteVersion = "15.0"

type server struct {
	gate *proxy.Gate
	// version is the database's, since clients choose their SQL by it.
	version string

	mu      sync.Mutex
	lastID  uint32
	clients map[uint32]*client
}

// Serve answers clients until ctx ends.
func Serve(ctx context.Context, listener *socket.Listener, gate *proxy.Gate, database wire.Server) {
	s := &server{gate: gate, version: sqliteVersion, clients: map[uint32]*client{}}
	if database.Engine == catalog.Postgres {
		s.version, _, _ = strings.Cut(database.Version, " ")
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

// cancel stops what another connection of the same account is running.
func (s *server) cancel(by *client, request *pgproto3.CancelRequest) {
	s.mu.Lock()
	target := s.clients[request.ProcessID]
	s.mu.Unlock()
	if target == nil || target.session.Caller.UID != by.session.Caller.UID || subtle.ConstantTimeCompare(target.key[:], request.SecretKey) != 1 {
		return
	}
	if cancel := target.cancel.Load(); cancel != nil {
		(*cancel)()
	}
}
