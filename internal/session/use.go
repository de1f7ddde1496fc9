package session

import (
	"context"
	"errors"
	"fmt"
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
	if worked && errors.Is(err, wire.ErrConnectionLost) && !errors.Is(err, wire.ErrTimeout) && ctx.Err() == nil {
		_, err = s.use(ctx, db, work)
	}
	return err
}

// Write lends a connection for work that is never repeated.
func (s *Session) Write(ctx context.Context, db string, work func(wire.Conn) error) error {
	// A connection that died while the human decided must not cost the approval.
	err := s.Read(ctx, db, func(conn wire.Conn) error {
		_, err := conn.Databases(ctx)
		return err
	})
	if err == nil {
		_, err = s.use(ctx, db, work)
	}
	return err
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
	s.touch()
	defer s.touch()
	profile, err := s.profileServed()
	if err != nil {
		return false, err
	}
	wanted := purposeOf(profile, db)
	current, conn, release, err := s.borrow(ctx, wanted)
	if err != nil {
		return false, err
	}
	defer release()
	// Should the work panic, the connection is in no known state.
	err = wire.ErrConnectionLost
	defer func() { current.giveBack(wanted, conn, err) }()
	return true, work(conn)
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

// borrow returns a connection, and what frees its place in the pool.
func (s *Session) borrow(ctx context.Context, wanted purpose) (*login, wire.Conn, func(), error) {
	for retried := false; ; retried = true {
		current, err := s.loggedIn(ctx)
		if err != nil {
			return nil, nil, nil, err
		}
		release, err := s.takeSlot(ctx)
		if err != nil {
			current.leave()
			return nil, nil, nil, err
		}
		conn, err := current.take(ctx, wanted, s.config.Profile().Limits.Connections)
		if err == nil {
			return current, conn, release, nil
		}
		release()
		current.leave()
		if ctx.Err() != nil {
			return nil, nil, nil, ctx.Err()
		}
		// A refused secret has been rotated, and a broken route has to be opened again.
		if retried || !errors.Is(err, wire.ErrLoginRefused) && !current.route.broken() {
			return nil, nil, nil, fmt.Errorf("%w: %s", wire.ErrConnectionLost, wire.ForHuman(err))
		}
		s.discard(current, "it can open no more connections")
	}
}

func (s *Session) takeSlot(ctx context.Context) (release func(), err error) {
	s.mu.Lock()
	if size := s.config.Profile().Limits.Connections; cap(s.slots) != size {
		s.slots = make(chan struct{}, size)
	}
	slots := s.slots
	s.mu.Unlock()
	select {
	case slots <- struct{}{}:
	default:
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(maxQueue):
			return nil, &UnavailableError{"every database connection stayed busy (limits.connections); try again later"}
		}
	}
	return func() { <-slots }, nil
}

// UnavailableError says why there is no connection, in words fit for the agent.
type UnavailableError struct{ Reason string }

func (e *UnavailableError) Error() string { return e.Reason }
