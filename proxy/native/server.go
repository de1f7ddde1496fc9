// Package native holds all that the PostgreSQL and MySQL front ends share, which is all but their messages.
//
// A Server gives each connection a Session (server.go, conn.go). The database has no session of the client's, so
// the Session stands for one: it keeps the settings (settings.go, set.go) and the transaction (transaction.go),
// and puts literals in place of parameters (bind.go) and of what only it knows (substitute.go). Every other
// statement is a query through the gate (session.go). None of a client's bytes reach the database as they came.
package native

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/socket"
)

// Identify says who a client is. It is first called with nil, which is enough where the kernel knows.
// Otherwise the client is challenged, and knows reports whether its answer proves a password.
type Identify func(knows func(password string) bool) (ticket.Requester, bool)

// Server serves one profile's native clients.
type Server struct {
	Gate *proxy.Gate
	// Speak answers a client in the database's protocol, until it leaves.
	Speak func(context.Context, *Session)

	mu       sync.Mutex
	lastID   uint32
	sessions map[uint32]*Session
	// port is the loopback port, once open, and passwords stand for the accounts that have asked for it.
	port      int
	passwords []password
	// queued counts the transactions that wait for a connection, and locking the clients that hold advisory locks.
	queued, locking atomic.Int32
}

type password struct {
	text  string
	owner ticket.Requester
}

// Serve answers a Unix socket's clients until ctx ends.
func (s *Server) Serve(ctx context.Context, listener *socket.Listener) {
	listener.Serve(ctx, func(ctx context.Context, conn net.Conn, peer socket.Peer) {
		s.ServeConn(ctx, conn, func(func(string) bool) (ticket.Requester, bool) { return peer.Requester(), true })
	})
}

// ServeConn answers one client. The caller closes the connection.
func (s *Server) ServeConn(ctx context.Context, conn net.Conn, identify Identify) {
	defer func() {
		if cause := recover(); cause != nil {
			_ = s.Gate.Crashed(cause)
		}
	}()
	session := newSession(s, conn, identify)
	defer session.Reset(ctx)
	s.mu.Lock()
	s.lastID++
	session.ID = s.lastID
	s.mu.Unlock()
	defer s.enrol(session.ID, nil)
	s.Speak(ctx, session)
}

// enrol lets other connections find a session that has logged in. With nil, it forgets the id.
func (s *Server) enrol(id uint32, session *Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if session == nil {
		delete(s.sessions, id)
		return
	}
	if s.sessions == nil {
		s.sessions = map[uint32]*Session{}
	}
	s.sessions[id] = session
}

// Other returns another connection's session, or nil. Only its Caller, Key, Cancel and Close may be used.
func (s *Session) Other(id uint32) *Session {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	return s.server.sessions[id]
}

// OpenPort returns a loopback port, with a password that stands there for the caller's account.
// The first call opens the port, and has spawn serve it until ctx ends.
func (s *Server) OpenPort(ctx context.Context, caller ticket.Principal, spawn func(func())) (api.Port, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.port == 0 {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
		if err != nil {
			return api.Port{}, fmt.Errorf("opening a loopback port: %w", err)
		}
		s.port = listener.Addr().(*net.TCPAddr).Port
		context.AfterFunc(ctx, func() { _ = listener.Close() })
		spawn(func() {
			socket.Serve(ctx, listener.Accept, func(ctx context.Context, conn net.Conn) { s.ServeConn(ctx, conn, s.byPassword) })
		})
	}
	at := slices.IndexFunc(s.passwords, func(p password) bool { return p.owner.Is(caller) })
	if at < 0 {
		at = len(s.passwords)
		s.passwords = append(s.passwords, password{rand.Text(), ticket.Requester{Principal: caller, Program: "over TCP"}})
	}
	return api.Port{Port: s.port, Password: s.passwords[at].text}, nil
}

func (s *Server) byPassword(knows func(string) bool) (ticket.Requester, bool) {
	s.mu.Lock()
	passwords := s.passwords
	s.mu.Unlock()
	for _, p := range passwords {
		if knows != nil && knows(p.text) {
			return p.owner, true
		}
	}
	return ticket.Requester{}, false
}
