package mysql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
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
	stream    io.ReadWriter
	in        *packet.Reader
	out       packet.Writer
	id        uint32
	encrypted bool
	broken    bool
	// idle says that the last request ended its transaction.
	idle  bool
	cells []wire.Cell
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

	// sequence is the number of the reply's first frame, which follows the command's last.
	sequence uint8

	ok      packet.OK
	hasRows bool
	rows    int64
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
func (l *link) exchange(requests ...*request) error {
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
		r.sequence = l.out.Sequence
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
	for _, r := range requests {
		if err := l.readReply(r); err != nil {
			return l.lose(err)
		}
		if endsConnection(r.err) {
			return l.lose(translate(r.err))
		}
	}
	last := requests[len(requests)-1]
	l.idle = last.err == nil && (last.sql == rollback || last.sql == commit)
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
