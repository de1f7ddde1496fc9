package session

import (
	"context"

	"github.com/locksql/locksql/wire"
)

// Transactions and streams keep their connection while they wait for a client or the human.
// They never get the pool's last one, so that other requests go on meanwhile.

// ErrSingleConnection says that the pool has no connection but its last. Work that waits for nobody,
// such as a script, can still begin a transaction on the connection that Write lends.
var ErrSingleConnection = &UnavailableError{
	"a transaction needs a connection of its own, and limits.connections is 1 " +
		"or the server grants only one: ask the user to raise it",
}

// takeHold waits until one more connection may be kept.
func (s *Session) takeHold(ctx context.Context) (release func(), err error) {
	size := s.config.Profile().Limits.Connections - 1
	if size < 1 {
		return nil, ErrSingleConnection
	}
	// A transaction lasts as long as its client stays busy, so a token leaves one place to the others.
	freeOwn, err := takeOwn(ctx, &s.holdQueues, max(size-1, 1))
	if err != nil {
		return nil, err
	}
	free, err := s.holds.take(ctx, size)
	if err != nil {
		freeOwn()
		return nil, err
	}
	return func() { free(); freeOwn() }, nil
}

// TryHold lets a read that has its connection keep it for a slow client, if it could not be the pool's last.
func (s *Session) TryHold() (release func(), ok bool) {
	size := s.config.Profile().Limits.Connections - 1
	if size < 1 {
		return nil, false
	}
	ended, end := context.WithCancel(context.Background())
	end()
	release, err := s.holds.take(ended, size)
	return release, err == nil
}

// Begin starts a transaction, which keeps its connection until Commit or Rollback.
func (s *Session) Begin(ctx context.Context, db string, options wire.TxOptions) (*wire.Tx, error) {
	releaseHold, err := s.takeHold(ctx)
	if err != nil {
		return nil, err
	}
	options.Spare = func(ctx context.Context, work func(wire.Conn) error) error { return s.Read(ctx, db, work) }
	var tx *wire.Tx
	lent, err := s.borrowChecked(ctx, db, func(lent loan) (err error) {
		if !options.ReadOnly && !lent.purpose.readOnly {
			err = lent.checkWritable(ctx)
		}
		if err == nil {
			err = lent.login.ensureSecond(ctx, lent.purpose)
		}
		if err == nil {
			tx, err = lent.conn.Begin(ctx, options)
		}
		return err
	})
	if err != nil {
		releaseHold()
		return nil, err
	}
	tx.AfterEnd(func(err error) {
		lent.giveBack(err)
		releaseHold()
	})
	return tx, nil
}
