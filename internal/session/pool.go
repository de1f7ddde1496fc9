package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/wire"
)

// login is one set of credentials over one route, and the connections opened with them.
type login struct {
	target wire.Target
	route  *route
	// expires is when the credentials must be fetched again, or zero.
	expires time.Time

	mu    sync.Mutex
	idle  []idleConn
	users int
	// retired logins serve no new request, and close with their last one.
	retired bool
}

// purpose is what a connection was opened for.
type purpose struct {
	db       string
	readOnly bool
}

func purposeOf(profile *policy.Profile, db string) purpose {
	return purpose{db: db, readOnly: profile.Tier == syntax.TierRead}
}

type idleConn struct {
	purpose purpose
	conn    wire.Conn
}

// connectTimeout bounds a login, from the first byte to the last.
const connectTimeout = 10 * time.Second

func (l *login) connect(ctx context.Context, wanted purpose) (wire.Conn, error) {
	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	target := l.target
	target.Database, target.ReadOnly = wanted.db, wanted.readOnly
	conn, err := connectors[target.Engine](limited, target)
	if err == nil {
		return conn, nil
	}
	if ctx.Err() == nil && limited.Err() != nil {
		err = fmt.Errorf("the server did not answer within %s: check host, port and the network", connectTimeout)
	}
	return nil, l.route.explain(err)
}

func (l *login) enter() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users++
}

func (l *login) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users--
	l.closeIfDone()
}

func (l *login) retire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retired = true
	l.closeIfDone()
}

func (l *login) closeIfDone() {
	if l.retired && l.users == 0 {
		l.closeIdle(0)
		l.route.close()
		l.target.Password.Wipe()
	}
}

// closeIdle closes all but the keep most recently used.
func (l *login) closeIdle(keep int) {
	for len(l.idle) > max(keep, 0) {
		_ = l.idle[0].conn.Close()
		l.idle = slices.Delete(l.idle, 0, 1)
	}
}

// take returns the most recently used connection that fits, or opens one within size.
func (l *login) take(ctx context.Context, wanted purpose, size int) (wire.Conn, error) {
	l.mu.Lock()
	for i, idle := range slices.Backward(l.idle) {
		if idle.purpose == wanted {
			l.idle = slices.Delete(l.idle, i, i+1)
			l.mu.Unlock()
			return idle.conn, nil
		}
	}
	l.closeIdle(size - l.users)
	l.mu.Unlock()
	return l.connect(ctx, wanted)
}

// giveBack ends a use, whose outcome was err.
func (l *login) giveBack(used purpose, conn wire.Conn, err error) {
	defer l.leave()
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(err, wire.ErrConnectionLost) || errors.Is(err, wire.ErrOutcomeUnknown) {
		_ = conn.Close()
		l.closeIdle(0) // what ended one has most likely ended all
		return
	}
	l.idle = append(l.idle, idleConn{purpose: used, conn: conn})
}
