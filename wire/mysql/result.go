package mysql

import (
	"errors"
	"fmt"
	"slices"

	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

// readResult reads one OK message or one set of rows.
func (l *link) readResult(r *request) error {
	payload, err := l.message()
	if err != nil {
		return err
	}
	switch payload[0] {
	case packet.MarkOK:
		r.ok, err = packet.ParseOK(payload)
		return err
	case packet.MarkNull:
		return fmt.Errorf("%w: the server asked for a local file", packet.ErrMalformed)
	}
	fields := packet.Decode(payload)
	width := fields.Length()
	if fields.Err() != nil || fields.Len() > 0 || width > maxColumns || width < uint64(max(r.width, 1)) {
		return fmt.Errorf("%w: a result of %d columns", packet.ErrMalformed, width)
	}
	sink := r.sink
	if r.hasRows || r.unwanted {
		sink = nil
	}
	r.hasRows = true
	l.cells = slices.Grow(l.cells[:0], int(width))[:width]
	defer clear(l.cells)
	columns, err := l.readColumns(sink != nil)
	if err != nil {
		return err
	}
	if sink != nil && !l.accept(r, sink.Columns(columns)) {
		sink = nil
	}
	return l.readRows(r, sink)
}

func (l *link) readColumns(wanted bool) (columns []wire.Column, err error) {
	if wanted {
		columns = make([]wire.Column, len(l.cells))
	}
	for i := range l.cells {
		payload, err := l.message()
		if err != nil {
			return nil, err
		}
		if wanted {
			if columns[i], err = packet.ParseColumn(payload); err != nil {
				return nil, err
			}
			l.cells[i].Kind = columns[i].Kind
		}
	}
	payload, err := l.message()
	if err == nil && payload[0] != packet.MarkEOF {
		err = fmt.Errorf("%w: more columns than announced", packet.ErrMalformed)
	}
	return columns, err
}

// readRows reads to the end even after the sink has had enough, since other replies follow.
func (l *link) readRows(r *request, sink wire.RowSink) error {
	for {
		limit := wire.CellLimit(sink)
		if r.each != nil {
			limit = maxOwnCell
		}
		end, err := l.in.Row(l.cells, limit)
		if err != nil {
			return err
		}
		if end != nil {
			if err := packet.ParseFailure(end); err != nil {
				return err
			}
			r.ok, err = packet.ParseOK(end)
			return err
		}
		r.rows++
		switch {
		case sink != nil && !l.accept(r, sink.Row(l.cells)):
			sink = nil
		case r.each == nil || r.unwanted:
		case r.rows > maxOwnRows || slices.ContainsFunc(l.cells, func(cell wire.Cell) bool { return cell.Cut }):
			return wire.ErrTooBig
		default:
			r.each(l.cells)
		}
	}
}

// accept notes the sink's answer and reports whether it wants more.
func (l *link) accept(r *request, err error) bool {
	if err != nil && (!r.toTheEnd || !errors.Is(err, wire.ErrEnough)) {
		r.err = err
		// Killing a write could undo more than its own statement.
		if !r.toTheEnd {
			l.stopSoon()
		}
	}
	return err == nil
}
