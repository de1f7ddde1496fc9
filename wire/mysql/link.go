package mysql

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

const (
	// maxColumns is above what either server allows in a table.
	maxColumns = 4096
	// maxOwnCell and maxOwnRows bound the answers to our own queries. A
	// definition is of no use when cut, so it may be longer than a user's cell.
	maxOwnCell = 16 << 20
	maxOwnRows = 5_000_000
	// maxInlineWrite fits any socket's buffer. A longer pipeline is written while
	// its replies are read, or each end would wait for the other.
	maxInlineWrite = 4 << 10
)

const (
	rollback = "ROLLBACK"
	commit   = "COMMIT"
)

// link is a stream to the server that answers requests in order.
type link struct {
	// socket is closed to end any wait, as tunnels take no deadline; stream adds TLS to it.
	socket    net.Conn
	stream    net.Conn
	in        *packet.Reader
	out       packet.Writer
	id        uint32
	encrypted bool
	broken    bool
	// mayAsk is wire.Server's MayAsk.
	mayAsk *wire.WeakLogin
	// idle says that the last request left nothing of its call open.
	idle bool
	// rolledBack says that the server undid the whole transaction by itself.
	rolledBack bool
	// stopSoon is called when the rest of a result is not wanted.
	stopSoon func()
	cells    []wire.Cell
}

// request is one command and, after an exchange, its outcome.
type request struct {
	// command is ComQuery when zero.
	command packet.Command
	sql     string
	// sink takes a user's rows; each takes those of our own query, which has at least width columns.
	sink  wire.RowSink
	each  func(row)
	width int
	// toTheEnd lets the statement finish once the sink has had enough, as a write must.
	toTheEnd bool
	// endsCall says that nothing of the call is open after this request.
	endsCall bool

	outcome
}

type outcome struct {
	// sequence is the number of the reply's first frame, which follows the command's last.
	sequence uint8
	// unwanted drops the reply's rows.
	unwanted bool
	answered bool

	ok      packet.OK
	hasRows bool
	rows    int64
	// generatedID is what LAST_INSERT_ID() gave after an INSERT.
	generatedID uint64
	// err is the server's *packet.Failure, or the sink's error.
	err error
}

// row is a row of one of our own queries.
type row []wire.Cell

func (r row) text(column int) string { return string(r[column].Data) }

// run exchanges requests and returns the first failure.
func (l *link) run(requests ...*request) error {
	if err := l.exchange(requests...); err != nil {
		return err
	}
	return firstFailure(requests)
}

func firstFailure(requests []*request) error {
	for _, r := range requests {
		if r.err != nil {
			return translate(r.err)
		}
	}
	return nil
}

// exchange sends requests in one write and reads every reply. It fails only when the link is lost.
func (l *link) exchange(requests ...*request) error { return l.exchangeIf(requests, 0, nil) }

// exchangeIf calls verdict after the first checks replies. If it fails, the rows of the others are dropped.
func (l *link) exchangeIf(requests []*request, checks int, verdict func() error) error {
	if l.broken {
		return wire.ErrConnectionLost
	}
	if len(requests) == 0 {
		return nil
	}
	for _, r := range requests {
		if r.command == 0 {
			r.command = packet.ComQuery
		}
		l.out.Command(r.command, r.sql)
		r.outcome = outcome{sequence: l.out.Sequence}
	}
	if l.out.Pending() > maxInlineWrite {
		written := make(chan struct{})
		defer func() { <-written }()
		go func() {
			defer close(written)
			// A failed write shows as a failed read, after any reason that the server gave.
			_ = l.out.Flush(l.stream)
		}()
	} else if err := l.out.Flush(l.stream); err != nil {
		return l.lose(err)
	}
	if err := l.readReplies(requests[:checks], false); err != nil {
		return err
	}
	unwanted := verdict != nil && verdict() != nil
	if err := l.readReplies(requests[checks:], unwanted); err != nil {
		return err
	}
	// A kill can hit any request, so each of those that end the call must have passed.
	last := requests[len(requests)-1]
	l.idle = last.endsCall && last.err == nil &&
		!slices.ContainsFunc(requests, func(r *request) bool { return r.sql == rollback && r.err != nil })
	return nil
}

func (l *link) readReplies(requests []*request, unwanted bool) error {
	for _, r := range requests {
		r.unwanted = unwanted
		if err := l.readReply(r); err != nil {
			return l.lose(err)
		}
		if endsConnection(r.err) {
			return l.lose(translate(r.err))
		}
		r.answered = true
		l.rolledBack = l.rolledBack || r.err != nil && hasCode(r.err, codeDeadlock)
	}
	return nil
}

func (l *link) lose(cause error) error {
	l.abandon()
	return fmt.Errorf("%w: %w", wire.ErrConnectionLost, cause)
}

func (l *link) abandon() {
	l.broken = true
	_ = l.socket.Close()
}

// closeIfDone drops the link if ctx ends during work.
func (l *link) closeIfDone(ctx context.Context, work func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = l.socket.Close() })
	err := work()
	if !stop() {
		return l.lose(fmt.Errorf("the server did not answer: %w", context.Cause(ctx)))
	}
	return err
}

// closeAfter drops the link if work outlasts limit.
func (l *link) closeAfter(limit time.Duration, work func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return l.closeIfDone(ctx, work)
}

// readReply reads every result of r. Only CALL gives several, and its first rows alone are kept.
func (l *link) readReply(r *request) error {
	l.in.Sequence = r.sequence
	for {
		failure := l.readResult(r)
		var refused *packet.Failure
		if errors.As(failure, &refused) {
			if r.err == nil {
				r.err = refused
			}
			return nil
		}
		if failure != nil || r.ok.Status&packet.StatusMoreResults == 0 {
			return failure
		}
	}
}

func (l *link) message() ([]byte, error) {
	payload, _, err := l.in.Message(wire.MaxCell)
	if err != nil {
		return nil, err
	}
	return payload, packet.ParseFailure(payload)
}
