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

// Read lends a connection for work that changes nothing. If the connection is
// lost, the work is done once more on a new one.
func (s *Session) Read(ctx context.Context, db string, work func(wire.Conn) error) error {
	worked, err := s.use(ctx, db, work)
	if worked && worthRepeating(ctx, err) {
		_, err = s.use(ctx, db, work)
	}
	return err
}

// Write lends a connection for work that is never repeated.
func (s *Session) Write(ctx context.Context, db string, work func(wire.Conn) error) error {
	// A connection that died while the human decided must not cost the approval.
	lent, err := s.borrowAnswering(ctx, db, func(conn wire.Conn) error { return conn.Ping(ctx) })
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
		current.leave()
	}
	return err
}

// use reports whether it got as far as the work.
func (s *Session) use(ctx context.Context, db string, work func(wire.Conn) error) (worked bool, err error) {
	lent, err := s.borrow(ctx, db)
	if err != nil {
		return false, err
	}
	return true, lent.run(work)
}

// borrowAnswering returns a connection on which first has succeeded. It tries a new one if the first was lost.
func (s *Session) borrowAnswering(ctx context.Context, db string, first func(wire.Conn) error) (loan, error) {
	for retried := false; ; retried = true {
		lent, err := s.borrow(ctx, db)
		if err != nil {
			return lent, err
		}
		if err = first(lent.conn); err == nil {
			return lent, nil
		}
		lent.giveBack(err)
		if retried || !worthRepeating(ctx, err) {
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
	if served := s.served.Load(); served != profile {
		if !served.SameConnection(profile) {
			return nil, &UnavailableError{"the profile's connection changed, and the console must be started again: tell the user"}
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
			current.leave()
			return loan{}, err
		}
		conn, err := current.take(ctx, wanted, size)
		if err == nil {
			return loan{session: s, login: current, purpose: wanted, conn: conn, freeSlot: freeSlot}, nil
		}
		freeSlot()
		current.leave()
		if ctx.Err() != nil {
			return loan{}, ctx.Err()
		}
		// A refused secret has been rotated, and a broken route has to be opened again.
		if retried || !errors.Is(err, wire.ErrLoginRefused) && !current.route.broken() {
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
