package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

// Describe prepares the statement. The server resolves a prepared statement's names and types, and plans nothing.
func (c *conn) Describe(
	ctx context.Context, statement wire.Statement, declared []uint32, sink wire.RowSink,
) ([]uint32, error) {
	return declared, c.call(ctx, statement.Timeout, func() error {
		c.idle = false
		columns, err := c.prepare(statement.SQL)
		_, refused := errors.AsType[*packet.Failure](err)
		if err != nil && (!refused || endsConnection(err)) {
			return c.lose(translate(err))
		}
		stale := c.runVerified(relationsToVerify(statement), nil, c.lastRequests()...)
		if stale != nil {
			return stale
		}
		if err != nil {
			return translate(err)
		}
		if len(columns) == 0 {
			return nil
		}
		return sink.Columns(columns)
	})
}

// prepare returns a statement's columns. The next exchange closes it, which takes no reply.
func (l *link) prepare(sql string) (columns []wire.Column, err error) {
	l.out.Command(packet.ComPrepare, sql)
	if err := l.out.Flush(l.stream); err != nil {
		return nil, err
	}
	l.in.Sequence = 1
	payload, err := l.message()
	if err != nil {
		return nil, err
	}
	fields := packet.Decode(payload)
	mark, id, width, parameters := fields.Uint(1), string(fields.Bytes(4)), fields.Uint(2), fields.Uint(2)
	if fields.Err() != nil || mark != packet.MarkOK || width > maxColumns {
		return nil, fmt.Errorf("%w: the reply to a prepared statement", packet.ErrMalformed)
	}
	l.out.Command(packet.ComCloseStatement, id)
	if _, err := l.readDefinitions(int(parameters)); err != nil {
		return nil, err
	}
	return l.readDefinitions(int(width))
}

func (l *link) readDefinitions(count int) ([]wire.Column, error) {
	if count == 0 {
		return nil, nil
	}
	l.cells = slices.Grow(l.cells[:0], count)[:count]
	return l.readColumns(true)
}
