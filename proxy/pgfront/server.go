// Package pgfront serves the gate to PostgreSQL clients, for postgres and sqlite
// profiles. Each statement is a query through the gate, never passed on as it came.
package pgfront

import (
	"cmp"
	"context"
	"crypto/subtle"
	"net"
	"strings"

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
	// timeZone is the one that the database writes its timestamps in.
	timeZone string
	clients  native.Clients[*client]
}

// Serve answers clients until ctx ends.
func Serve(ctx context.Context, listener *socket.Listener, gate *proxy.Gate, database wire.Server) {
	s := &server{gate: gate, version: sqliteVersion, timeZone: cmp.Or(database.Settings["TimeZone"], "UTC")}
	if database.Engine == catalog.Postgres {
		s.version, _, _ = strings.Cut(database.Version, " ")
	}
	open := func(conn net.Conn, session *native.Session) *client { return newClient(s, conn, session) }
	s.clients.Serve(ctx, listener, gate, open, (*client).serve)
}

// cancel stops what another connection of the same account is running.
func (s *server) cancel(by *client, request *pgproto3.CancelRequest) {
	target, found := s.clients.Find(by.session, request.ProcessID)
	if !found || subtle.ConstantTimeCompare(target.key[:], request.SecretKey) != 1 {
		return
	}
	if cancel := target.cancel.Load(); cancel != nil {
		(*cancel)()
	}
}
