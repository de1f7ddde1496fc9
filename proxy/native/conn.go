package native

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/locksql/locksql/proxy/api"
)

const (
	// loginTimeout drops a client that stalls in its login, and WriteTimeout one that stops reading its answer.
	loginTimeout = 10 * time.Second
	WriteTimeout = 30 * time.Second
	// MaxLogin bounds a message before the login, and FlushSize how much of an answer gathers before it is sent.
	MaxLogin  = 4 << 10
	FlushSize = 64 << 10
	// readAhead is how far a client can send past a running statement, and still have its departure noticed.
	readAhead = 16 << 10
	// watchDelay spares a quick statement the cost of watching for that.
	watchDelay = 10 * time.Millisecond
)

var errClientGone = api.Errorf(api.Failed, "the client left, or stopped reading the result")

// Login admits the client if it is known, or if knows, which may be nil, finds that it has proved a password.
func (s *Session) Login(knows func(password string) bool) bool {
	caller, known := s.identify(knows)
	if known {
		s.Caller = caller
		s.start()
		s.server.enrol(s.ID, s)
		_ = s.conn.SetReadDeadline(time.Time{})
	}
	return known
}

// Read gives what the client sends. While it waits, it ends a transaction that keeps a connection for too long.
func (s *Session) Read(p []byte) (int, error) {
	for s.in.Buffered() == 0 && s.tx.held != nil {
		_ = s.conn.SetReadDeadline(s.tx.nextCheck())
		_, err := s.in.Peek(1)
		_ = s.conn.SetReadDeadline(time.Time{})
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return 0, err
		}
		if err != nil {
			s.endIfIdle()
		}
	}
	return s.in.Read(p)
}

// Write sends to the client, and drops one that does not read.
func (s *Session) Write(p []byte) (int, error) {
	timeout := WriteTimeout
	if s.tx.held != nil {
		timeout = min(timeout, s.transactionWait())
		if !s.running {
			s.endIfIdle()
		}
	}
	_ = s.conn.SetWriteDeadline(time.Now().Add(timeout))
	n, err := s.conn.Write(p)
	if err != nil {
		s.Close()
		return n, errClientGone
	}
	return n, nil
}

// Close drops the client.
func (s *Session) Close() { _ = s.conn.Close() }

// Cancel stops the statement that is running, if any.
func (s *Session) Cancel() {
	cancel := s.cancel.Load()
	if cancel != nil {
		(*cancel)()
	}
}

// watched runs the gate's work under a context that Cancel or the client's departure ends.
func (s *Session) watched(ctx context.Context, work func(context.Context) error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.cancel.Store(&cancel)
	stopped := make(chan struct{})
	timer := time.AfterFunc(watchDelay, func() {
		defer close(stopped)
		for s.in.Buffered() < readAhead {
			if _, err := s.in.Peek(s.in.Buffered() + 1); err != nil {
				if !errors.Is(err, os.ErrDeadlineExceeded) {
					cancel()
				}
				return
			}
		}
	})
	// A client that keeps sending must not keep its locks for ever.
	overdue := s.isOverdue()
	s.running = true
	defer func() {
		s.running = false
		if s.tx.held != nil && !overdue {
			s.tx.idleSince = time.Now()
		}
		if !timer.Stop() {
			_ = s.conn.SetReadDeadline(time.Now())
			<-stopped
			_ = s.conn.SetReadDeadline(time.Time{})
		}
		if cause := recover(); cause != nil {
			err = s.Gate.Crashed(cause)
		}
	}()
	return work(ctx)
}
