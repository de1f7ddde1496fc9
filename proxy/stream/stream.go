// Package stream carries a whole masked result from the gate to a client, in constant memory.
//
// A small result waits in memory until its statement has succeeded. A larger one flows to the client as it
// comes, at the client's pace, if the gate allows that and the pool can spare the connection. Otherwise it
// waits in a temporary file, as a cursor's rows do, so that no lock and no last connection waits for a reader.
package stream

import (
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/wire"
)

// Sink is a front end's encoder. It gets Columns once, and may block.
type Sink interface {
	Columns(columns []mask.Column) error
	Row(cells []mask.Cell) error
}

// Rows is the mask.Stream of one statement. It must be closed.
type Rows struct {
	Owner ticket.Principal
	// To, when set, may get rows before the statement has ended, for as long as Hold lends the connection.
	To   Sink
	Hold func() (release func(), ok bool)
	// Most, when set, ends the result after so many rows.
	Most int64

	columns []mask.Column
	// untyped lists SQLite's columns that have no declared type, and so take that of their values.
	untyped []int
	spool   spool
	// count is how many rows have come, and position how many were sent or skipped.
	count, position int64
	size            int

	early   bool
	allowed func() error
	// flowing says that rows go straight to To.
	flowing bool
	release func()
}

// Allow implements mask.Stream.
func (r *Rows) Allow(early bool, allowed func() error) { r.early, r.allowed = early, allowed }

// Columns implements mask.Output.
func (r *Rows) Columns(columns []mask.Column) error {
	if r.flowing {
		return api.Errorf(api.ConnectionLost, "the result broke off after some of its rows: send the statement again")
	}
	r.spool.close()
	r.columns, r.untyped, r.count, r.size = slices.Clone(columns), nil, 0, 0
	for i, column := range columns {
		if column.Kind == catalog.KindUnknown && column.Native == (wire.NativeType{}) {
			r.untyped = append(r.untyped, i)
		}
	}
	return nil
}

// Row implements mask.Output.
func (r *Rows) Row(cells []mask.Cell, limit int) error {
	size := r.size
	for i := range cells {
		size += len(cells[i].Data) + 1
	}
	switch {
	case size > limit:
		return mask.ErrFull
	case r.Most > 0 && r.count == r.Most:
		return wire.ErrEnough
	}
	r.size = size
	r.count++
	if r.flowing {
		return r.send(r.To, cells)
	}
	for _, i := range r.untyped {
		r.columns[i].Kind = commonKind(r.columns[i].Kind, cells[i])
	}
	if !r.spool.add(cells) {
		return nil
	}
	if r.early && r.To != nil && r.untyped == nil {
		r.release, r.flowing = r.Hold()
	}
	r.early = false
	if !r.flowing {
		return r.spool.save(r.Owner)
	}
	return r.sendAll()
}

func commonKind(kind catalog.TypeKind, cell mask.Cell) catalog.TypeKind {
	isNumber := func(kind catalog.TypeKind) bool { return kind == catalog.KindInteger || kind == catalog.KindFloat }
	switch {
	case cell.Null || cell.Kind == kind:
		return kind
	case kind == catalog.KindUnknown:
		return cell.Kind
	case isNumber(kind) && isNumber(cell.Kind):
		return catalog.KindFloat
	}
	return catalog.KindText
}

// Size implements mask.Output.
func (r *Rows) Size() int { return r.size }

// Heading is the columns, or nil for a statement that returns no rows.
func (r *Rows) Heading() []mask.Column { return r.columns }

// Count is how many rows the result has.
func (r *Rows) Count() int64 { return r.count }

// Position is how many rows were sent or skipped.
func (r *Rows) Position() int64 { return r.position }

// Finish gives To all that it has not had, once the statement has succeeded.
func (r *Rows) Finish() error {
	if r.flowing || r.columns == nil {
		return nil
	}
	return r.sendAll()
}

func (r *Rows) sendAll() error {
	if err := r.To.Columns(r.columns); err != nil {
		return err
	}
	_, err := r.Send(r.To, r.count)
	return err
}

// Send gives a sink the next rows, up to most.
func (r *Rows) Send(to Sink, most int64) (sent int64, err error) {
	cells := make([]mask.Cell, len(r.columns))
	for ; sent < most && r.position < r.count; sent++ {
		if err := r.spool.next(cells); err != nil {
			return sent, err
		}
		if err := r.send(to, cells); err != nil {
			return sent, err
		}
	}
	return sent, nil
}

// send lets a row leave, unless what allowed the statement has ended.
func (r *Rows) send(to Sink, cells []mask.Cell) error {
	r.position++
	if to == nil {
		return nil
	}
	if r.allowed != nil {
		if err := r.allowed(); err != nil {
			return err
		}
	}
	return to.Row(cells)
}

// MoveTo makes the row after position the next.
func (r *Rows) MoveTo(position int64) error {
	if position < r.position {
		r.position = 0
		r.spool.rewind()
	}
	_, err := r.Send(nil, position-r.position)
	return err
}

// Close frees the file and the hold on the connection.
func (r *Rows) Close() {
	r.spool.close()
	if r.release != nil {
		r.release()
		r.release = nil
	}
}
