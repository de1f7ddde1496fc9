package native

import (
	"context"
	"net"
	"sync"

	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/socket"
)

// Clients numbers a front end's connections, so that one can name another to cancel.
type Clients[C any] struct {
	mu     sync.Mutex
	lastID uint32
	byID   map[uint32]enrolled[C]
}

type enrolled[C any] struct {
	client C
	owner  ticket.Principal
}

// Serve opens and serves a client for each connection, until ctx ends.
func (cs *Clients[C]) Serve(ctx context.Context, listener *socket.Listener, gate *proxy.Gate, open func(net.Conn, *Session) C, serve func(C, context.Context)) {
	cs.byID = map[uint32]enrolled[C]{}
	listener.Serve(ctx, func(ctx context.Context, conn net.Conn, peer socket.Peer) {
		defer func() {
			if cause := recover(); cause != nil {
				_ = gate.Crashed(cause)
			}
		}()
		session := newSession(gate, peer.Requester())
		client := open(conn, session)
		defer cs.enrol(client, session)()
		serve(client, ctx)
	})
}

func (cs *Clients[C]) enrol(client C, session *Session) (leave func()) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.lastID++
	session.ID, cs.byID[cs.lastID] = cs.lastID, enrolled[C]{client, session.Caller.Principal}
	return func() {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		delete(cs.byID, session.ID)
	}
}

// Find returns a connection by its id, if it is of the same principal as the session that asks.
func (cs *Clients[C]) Find(asking *Session, id uint32) (client C, found bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if other, open := cs.byID[id]; open && other.owner.Is(asking.Caller.Principal) {
		return other.client, true
	}
	return client, false
}
