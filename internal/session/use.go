package session

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/wire"
)

// maxQueue is how long a request waits for a free connection.
const maxQueue = 2 * time.Minute

// Read lends a connection for work that changes nothing. If the connection
// is to blame for a failure, the work is done once more on a new one.
func (s *Session) Read(ctx context.Context, db string, work func(wire.Conn) error) error {
	repeat, err := s.use(ctx, db, work)
	if repeat {
		_, err = s.use(ctx, db, work)
	}
	return err
}

// Write lends a connection for work that is never repeated.
func (s *Session) Write(ctx context.Context, db string, work func(wire.Conn) error) error {
	free, err := s.takeShare(ctx)
	if err != nil {
		return err
	}
	defer free()
	// A connection that died while the human decided, or that a failover left on a standby, must not cost the approval.
	lent, err := s.borrowChecked(ctx, db, func(lent loan) error { return lent.checkWritable(ctx) })
	if err != nil {
		return err
	}
	return lent.run(work)
}

// Connect logs in again if the session is suspended.
func (s *Session) Connect(ctx context.Context) error {
	s.touch()
	current, err := s.loggedIn(ctx)
	if err == nil {
		current.removeUser()
	}
	return err
}

// use reports whether the work is worth repeating on a new connection.
func (s *Session) use(ctx context.Context, db string, work func(wire.Conn) error) (repeat bool, err error) {
	free, err := s.takeShare(ctx)
	if err != nil {
		return false, err
	}
	defer free()
	lent, err := s.borrow(ctx, db)
	if err != nil {
		return false, err
	}
	err = lent.run(work)
	return lent.worthRepeating(ctx, err), err
}

// borrowChecked returns a connection on which check has succeeded. It tries a new one if the first is to blame.
func (s *Session) borrowChecked(ctx context.Context, db string, check func(loan) error) (loan, error) {
	for retried := false; ; retried = true {
		lent, err := s.borrow(ctx, db)
		if err != nil {
			return lent, err
		}
		lent.mayReplace = lent.mayReplace && !retried
		if err = check(lent); err == nil {
			return lent, nil
		}
		lent.giveBack(err)
		if retried || !lent.worthRepeating(ctx, err) {
			return lent, err
		}
	}
}

// loan is a connection that was taken from the pool.
type loan struct {
	session  *Session
	login    *login
	purpose  purpose
	conn     wire.Conn
	freeSlot func()
	// mayReplace says that the connection is an old one, so that a new one might lead elsewhere.
	mayReplace bool
}

// checkWritable fails on a connection that is lost, or that is read-only and worth replacing.
func (l loan) checkWritable(ctx context.Context) error {
	readOnly, err := l.conn.Ping(ctx)
	if err == nil && readOnly && l.mayReplace {
		return wire.ErrReadOnly
	}
	return err
}

func (l loan) worthRepeating(ctx context.Context, err error) bool {
	return l.login.blamesConnection(err) && !errors.Is(err, wire.ErrTimeout) && ctx.Err() == nil
}

// run does work on the connection, and gives it back.
func (l loan) run(work func(wire.Conn) error) (err error) {
	// Should the work panic, the connection is in no known state.
	err = wire.ErrConnectionLost
	defer func() { l.giveBack(err) }()
	return work(l.conn)
}

// giveBack ends a loan whose outcome was err.
func (l loan) giveBack(err error) {
	l.login.giveBack(l.purpose, l.conn, err)
	l.freeSlot()
	l.session.touch()
}

// profileServed fails once the profile names another database. The console then ends
// the session, but until it has, that database's rules must not be used on this one.
func (s *Session) profileServed() (*policy.Profile, error) {
	profile := s.config.Profile()
	served := s.served.Load()
	if served != profile {
		if !served.SameConnection(profile) {
			return nil, &UnavailableError{
				"the profile's connection changed, and the console must be started again: tell the user",
			}
		}
		s.served.Store(profile)
	}
	return profile, nil
}

// borrow waits for a place in the pool, and fills it with a connection.
func (s *Session) borrow(ctx context.Context, db string) (loan, error) {
	s.touch()
	profile, err := s.profileServed()
	if err != nil {
		return loan{}, err
	}
	wanted, size := purposeOf(profile, db), profile.Limits.Connections
	for retried := false; ; retried = true {
		current, err := s.loggedIn(ctx)
		if err != nil {
			return loan{}, err
		}
		freeSlot, err := s.slots.take(ctx, size)
		if err != nil {
			current.removeUser()
			return loan{}, err
		}
		conn, reused, err := current.take(ctx, wanted, size)
		if err == nil {
			current.lend()
			return loan{
				session: s, login: current, purpose: wanted, conn: conn, freeSlot: freeSlot, mayReplace: reused,
			}, nil
		}
		freeSlot()
		current.removeUser()
		if ctx.Err() != nil {
			return loan{}, ctx.Err()
		}
		if retried || !current.needsRenewal(err) {
			return loan{}, fmt.Errorf("%w: %s", wire.ErrConnectionLost, wire.ForHuman(err))
		}
		s.discard(current, "it can open no more connections")
	}
}

// semaphore counts places in the pool, whose number the policy can change.
type semaphore struct {
	mu     sync.Mutex
	places chan struct{}
}

var errBusy = &UnavailableError{"every database connection stayed busy (limits.connections); try again later"}

// take waits its turn for one of size places.
func (s *semaphore) take(ctx context.Context, size int) (free func(), err error) {
	s.mu.Lock()
	if cap(s.places) != size {
		s.places = make(chan struct{}, size)
	}
	places := s.places
	s.mu.Unlock()
	select {
	case places <- struct{}{}:
	default:
		select {
		case places <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(maxQueue):
			return nil, errBusy
		}
	}
	return func() { <-places }, nil
}

// UnavailableError says why there is no connection, in words fit for the agent.
type UnavailableError struct{ Reason string }

func (e *UnavailableError) Error() string { return e.Reason }
