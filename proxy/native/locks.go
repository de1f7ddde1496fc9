package native

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/wire"
)

const (
	maxLocks = 64
	// lockLife is how many times limits.transaction_wait a client may hold locks without a break.
	lockLife = 10
	// lockPoll spaces the attempts of a client that waits, and that keeps no connection for it meanwhile.
	lockPoll = 200 * time.Millisecond
	null     = "NULL"
)

// advisory holds a client's advisory locks, on a connection that does nothing else. Its open
// transaction has no snapshot, and only keeps a pooler from lending the server's session to another.
type advisory struct {
	tx     *wire.Tx
	held   []lock
	expiry *time.Timer
}

// lock is SQL that tests, takes and frees one lock, and never waits.
type lock struct {
	test, take, free string
	untilCommit      bool
}

func (c *ownCall) takesLock() bool {
	return c.name == "get_lock" || strings.Contains(c.name, "advisory") && !strings.Contains(c.name, "unlock")
}

func (s *Session) mayLock() error {
	if s.Gate.StatusFor(s.Caller).Tier < syntax.TierDDL {
		return refusal.New(refusal.Tier, "advisory locks are served for migrations, and need tier ddl")
	}
	if s.Gate.Profile().Limits.Connections < 3 || s.transactionWait() == 0 {
		return notServed("advisory locks need limits.connections of 3 or more, and a limits.transaction_wait above 0")
	}
	return nil
}

func (s *Session) lockOrUnlock(ctx context.Context, call *ownCall, arguments []string) (string, error) {
	if len(arguments) == 0 {
		return "", s.unlock(ctx, func(held lock) bool { return !held.untilCommit })
	}
	key, yes, no := "("+strings.Join(arguments, ", ")+")", "t", "f"
	if strings.HasSuffix(call.name, "_shared") {
		key = "_shared" + key
	}
	wanted := lock{
		"pg_catalog.pg_try_advisory_xact_lock" + key, "pg_catalog.pg_try_advisory_lock" + key,
		"pg_catalog.pg_advisory_unlock" + key, strings.Contains(call.name, "xact"),
	}
	most := min(s.transactionWait(), cmp.Or(s.forGate.Timeout, time.Hour), cmp.Or(duration(s.settings.now["lock_timeout"], "ms"), time.Hour))
	wait := time.Duration(0)
	switch {
	case s.Dialect == syntax.MySQL:
		key, yes, no = s.Dialect.QuoteString(arguments[0]), "1", "0"
		wanted = lock{test: "IS_FREE_LOCK(" + key + ")", take: "GET_LOCK(" + key + ", 0)", free: "RELEASE_LOCK(" + key + ")"}
		if err := s.checkLockName(ctx, wanted); err != nil {
			return "", err
		}
		if wait = duration(arguments[len(arguments)-1], "s"); strings.HasPrefix(arguments[len(arguments)-1], "-") {
			wait = most + 1
		}
	case call.takesLock() && !strings.Contains(call.name, "try"):
		wait, yes = most+1, ""
	}
	if !call.takesLock() {
		at := slices.Index(s.locks.held, wanted)
		switch {
		case at >= 0:
			return yes, s.unlockAt(ctx, at)
		case s.Dialect == syntax.MySQL:
			return s.ask(ctx, "NULLIF("+wanted.test+", 1)")
		}
		return no, nil
	}
	answer := no
	err := s.watched(ctx, func(ctx context.Context) error {
		for started := time.Now(); ; {
			got, crowded, err := s.tryLock(ctx, wanted)
			switch waited := time.Since(started); {
			case got || err != nil:
				answer = yes
				return err
			case crowded && waited >= min(max(wait, time.Second), most):
				return Errorf("53300", "other clients keep the connections that advisory locks may take (limits.connections)")
			case waited >= most && wait > most:
				return Errorf(wire.StateLocked, "the advisory lock was still taken after %s", most)
			case !crowded && waited >= wait:
				return nil
			}
			select {
			case <-time.After(lockPoll):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	if err == nil && !s.tx.open {
		err = s.endLocks(ctx)
	}
	return answer, err
}

// checkLockName has MySQL judge a name away from the client's locks, which a failure beside them would end.
func (s *Session) checkLockName(ctx context.Context, wanted lock) error {
	if slices.Contains(s.locks.held, wanted) {
		return nil
	}
	_, err := s.Gate.Drivers.Ask(ctx, s.DB, nil, wanted.test)
	if err != nil && strings.HasPrefix(api.AsError(err).State, "42") {
		return Errorf("22023", "the server takes no lock of this name: it is empty or too long")
	}
	return err
}

// tryLock makes one attempt. A lock that is free may still be crowded out: two connections stay for other work.
func (s *Session) tryLock(ctx context.Context, wanted lock) (got, crowded bool, err error) {
	if len(s.locks.held) == maxLocks {
		return false, false, Errorf("54000", "a client holds at most %d advisory locks: release some", maxLocks)
	}
	if s.locks.tx == nil {
		if free, err := s.ask(ctx, wanted.test); !isTrue(free) {
			return false, false, err
		}
		life := lockLife * s.transactionWait()
		if int(s.server.locking.Add(1)) <= s.Gate.Profile().Limits.Connections-2 {
			s.locks.tx, err = s.Gate.Drivers.Keep(ctx, s.DB, life+wire.PingTimeout)
		}
		if s.locks.tx == nil {
			s.server.locking.Add(-1)
			return false, true, err
		}
		// The client is dropped, so that it cannot go on as if it had its locks.
		s.locks.expiry = time.AfterFunc(life, s.Close)
	}
	answer, err := s.ask(ctx, wanted.take)
	if isTrue(answer) {
		s.locks.held = append(s.locks.held, wanted)
	}
	s.giveBackIfIdle(ctx)
	return isTrue(answer), false, err
}

// ask evaluates an expression where the client's locks are, if it has any. A failure there ends them and the client.
func (s *Session) ask(ctx context.Context, expression string) (string, error) {
	value, err := s.Gate.Drivers.Ask(ctx, s.DB, s.locks.tx, expression)
	if err != nil && s.locks.tx != nil {
		if len(s.locks.held) > 0 {
			s.Close()
		}
		s.locks.tx.Abandon()
		s.locks.held = nil
		s.giveBackIfIdle(ctx)
	}
	return cmp.Or(value, null), err
}

// checkLocks keeps a client from going on with locks that the server no longer has.
func (s *Session) checkLocks(ctx context.Context) (err error) {
	if s.locks.tx != nil {
		_, err = s.ask(ctx, "1")
	}
	return err
}

func (s *Session) unlockAt(ctx context.Context, at int) error {
	free := s.locks.held[at].free
	s.locks.held = slices.Delete(s.locks.held, at, at+1)
	_, err := s.ask(ctx, free)
	s.giveBackIfIdle(ctx)
	return err
}

func (s *Session) unlock(ctx context.Context, which func(lock) bool) (err error) {
	for err == nil && slices.ContainsFunc(s.locks.held, which) {
		err = s.unlockAt(ctx, slices.IndexFunc(s.locks.held, which))
	}
	return err
}

// endLocks frees those that last as long as a transaction.
func (s *Session) endLocks(ctx context.Context) error {
	return s.unlock(ctx, func(held lock) bool { return held.untilCommit })
}

func (s *Session) giveBackIfIdle(ctx context.Context) {
	if s.locks.tx != nil && len(s.locks.held) == 0 {
		s.locks.expiry.Stop()
		_ = s.locks.tx.Rollback(ctx) // a connection that cannot roll back is closed
		s.locks = advisory{}
		s.server.locking.Add(-1)
	}
}
