package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	// agreements is nil for a server that the human cannot vouch for, since it is not on loopback.
	agreements *agreements
	// expires is when the credentials must be fetched again, or zero.
	expires time.Time
	// revocable says that the issuer may withdraw the credentials sooner. Open connections do not notice that.
	revocable bool
	// handOver passes a connection straight to a request that the server has no room for.
	handOver chan idleConn

	mu    sync.Mutex
	idle  []idleConn
	users int
	// lent counts the connections in use. Users may also be waiting for one.
	lent int
	// acceptedAt is when the server last accepted the credentials.
	acceptedAt time.Time
	// retired logins serve no new request, and close with their last one.
	retired bool
}

// purpose is what a connection was opened for.
type purpose struct {
	db          string
	readOnly    bool
	lockTimeout time.Duration
}

func purposeOf(profile *policy.Profile, db string) purpose {
	return purpose{db: db, readOnly: profile.Tier == syntax.TierRead, lockTimeout: profile.Limits.LockTimeout}
}

type idleConn struct {
	purpose purpose
	conn    wire.Conn
}

const (
	// connectTimeout bounds a login, from the first byte to the last.
	connectTimeout = 10 * time.Second
	// revocationCheck is how long revocable credentials are used before a new connection tests them.
	revocationCheck = 10 * time.Second
	// fullServerPause spaces the attempts to connect to a server that has no room.
	fullServerPause = time.Second
)

func (l *login) connect(ctx context.Context, wanted purpose) (wire.Conn, error) {
	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	target := l.target
	target.Database, target.ReadOnly, target.LockTimeout = wanted.db, wanted.readOnly, wanted.lockTimeout
	conn, err := connectors[target.Engine](limited, target)
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.acceptedAt = time.Now()
		return conn, nil
	}
	if ctx.Err() == nil && limited.Err() != nil {
		err = fmt.Errorf("the server did not answer within %s: check host, port and the network", connectTimeout)
	}
	return nil, l.route.explain(err)
}

func (l *login) addUser() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users++
}

func (l *login) removeUser() {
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

// take returns a connection that was used before, or else opens one within size. If the
// server limits connections to fewer, it waits for one of ours, or briefly for another program's.
func (l *login) take(ctx context.Context, wanted purpose, size int) (conn wire.Conn, reused bool, err error) {
	for started := time.Now(); ; size = 0 {
		conn, shared := l.takeIdle(wanted, size)
		if conn != nil {
			return conn, true, nil
		}
		conn, err = l.connect(ctx, wanted)
		waited := time.Since(started)
		if wire.StateOf(err) != wire.StateTooManyConnections || waited > maxQueue || !shared && waited > connectTimeout {
			return conn, false, err
		}
		conn, _ = l.takeIdle(wanted, 0)
		if conn != nil {
			return conn, true, nil
		}
		select {
		case given := <-l.handOver:
			if given.purpose == wanted {
				return given.conn, true, nil
			}
			_ = given.conn.Close()
		case <-time.After(fullServerPause):
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
}

// takeIdle returns the most recently used connection that fits, or else makes room
// for a new one within size. It also reports whether other requests share the login.
func (l *login) takeIdle(wanted purpose, size int) (conn wire.Conn, shared bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	mustTest := l.revocable && time.Since(l.acceptedAt) > revocationCheck
	for i, idle := range slices.Backward(l.idle) {
		if idle.purpose == wanted && !mustTest {
			l.idle = slices.Delete(l.idle, i, i+1)
			return idle.conn, l.users > 1
		}
	}
	l.closeIdle(size - l.users)
	return nil, l.users > 1
}

func (l *login) lend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lent++
}

// ensureSecond makes sure, for a caller that has one connection, that the server grants another.
func (l *login) ensureSecond(ctx context.Context, wanted purpose) error {
	l.mu.Lock()
	open := l.lent + len(l.idle)
	l.mu.Unlock()
	if open > 1 {
		return nil
	}
	conn, err := l.connect(ctx, wanted)
	if wire.StateOf(err) == wire.StateTooManyConnections {
		return ErrSingleConnection
	}
	// Any other failure will meet the request that needs the connection.
	if err == nil {
		l.addUser()
		l.lend()
		l.giveBack(wanted, conn, nil)
	}
	return nil
}

// needsRenewal reports whether a failure to connect calls for logging in again: the secret was
// rotated or revoked, the route has to be opened again, or the human must agree to a login method.
func (l *login) needsRenewal(err error) bool {
	_, weak := errors.AsType[wire.WeakLogin](err)
	return errors.Is(err, wire.ErrLoginRefused) || l.route.broken() || weak && l.agreements != nil ||
		l.revocable && strings.HasPrefix(wire.StateOf(err), "28")
}

// blamesConnection reports whether a new connection might not meet err: it was
// lost, it leads to a standby, or its account may have been dropped.
func (l *login) blamesConnection(err error) bool {
	if err == nil {
		return false
	}
	state := wire.StateOf(err)
	revoked := l.revocable && (errors.Is(err, wire.ErrStale) || strings.HasPrefix(state, "42"))
	return revoked || state == wire.StateReadOnly ||
		errors.Is(err, wire.ErrConnectionLost) || errors.Is(err, wire.ErrOutcomeUnknown)
}

// giveBack ends a use, whose outcome was err.
func (l *login) giveBack(used purpose, conn wire.Conn, err error) {
	defer l.removeUser()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lent--
	if l.blamesConnection(err) {
		_ = conn.Close()
		l.closeIdle(0) // what is wrong with one is most likely wrong with all
		return
	}
	select {
	case l.handOver <- idleConn{purpose: used, conn: conn}:
	default:
		l.idle = append(l.idle, idleConn{purpose: used, conn: conn})
	}
}
