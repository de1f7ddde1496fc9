package pgfront

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/wire"
)

// column is a column as a client is told of it.
type column struct {
	name string
	kind catalog.TypeKind
	wire.NativeType
}

// ownTypes gives a type to SQLite's kinds of value, and to what has become text.
var ownTypes = map[catalog.TypeKind]wire.NativeType{
	catalog.KindInteger: {ID: pgtype.Int8OID, Size: -1, Width: 8},
	catalog.KindFloat:   {ID: pgtype.Float8OID, Size: -1, Width: 8},
	catalog.KindBinary:  {ID: pgtype.ByteaOID, Size: -1, Width: -1},
	catalog.KindText:    {ID: pgtype.TextOID, Size: -1, Width: -1},
}

// describeColumns returns nil for a statement that has no result. Until a statement
// has run, a column to which SQLite gives no type stays unspecified.
func describeColumns(from []mask.Column, ran bool) []column {
	if from == nil {
		return nil
	}
	columns := make([]column, len(from))
	for i, found := range from {
		to := column{name: strings.ReplaceAll(found.Name, "\x00", ""), kind: found.Kind, NativeType: found.Native}
		if to.ID == 0 {
			if ownTypes[to.kind].ID == 0 {
				to.kind = catalog.KindText
			}
			to.NativeType = ownTypes[to.kind]
			if found.Kind == catalog.KindUnknown && !ran {
				to.ID = 0
			}
		}
		columns[i] = to
	}
	return columns
}

func (c *client) sendColumns(columns []column, formats []int16) {
	if columns == nil {
		c.send(&pgproto3.NoData{})
		return
	}
	order, start := binary.BigEndian, len(c.out)
	out := order.AppendUint16(append(c.out, 'T', 0, 0, 0, 0), uint16(len(columns)))
	for i, column := range columns {
		out = order.AppendUint16(order.AppendUint32(append(append(out, column.name...), 0), column.Table),
			uint16(column.Attribute))
		out = order.AppendUint16(order.AppendUint32(out, column.ID), uint16(column.Width))
		out = order.AppendUint16(order.AppendUint32(out, uint32(column.Size)), uint16(formatAt(formats, i)))
	}
	c.out = sealed(out, start+1, 0)
}

// sealed writes the length of what starts at a place, less some bytes, into its first four.
func sealed(out []byte, start, less int) []byte {
	binary.BigEndian.PutUint32(out[start:], uint32(len(out)-start-less))
	return out
}

// encoder is the stream.Sink of one Execute.
type encoder struct {
	*client
	ctx    context.Context
	portal *portal
	// describes asks for the columns to be sent first, and saysNoData for that even where there are none.
	describes, saysNoData bool
	// isLast says that the portal ends with this Execute.
	isLast bool

	started bool
	sent    int64
	binary  converter
}

// errChangedResult has the state on which drivers prepare a statement again.
var errChangedResult = native.Errorf("0A000", "cached plan must not change result type")

func (e *encoder) Columns(found []mask.Column) error {
	p := e.portal
	if e.started {
		return nil
	}
	e.started = true
	switch {
	case p.columns == nil:
		p.columns = describeColumns(found, true)
	case !slices.EqualFunc(found, p.columns, readsAs):
		return errChangedResult
	}
	if !validFormats(p.formats, len(p.columns)) && len(p.columns) > 0 {
		return errFormats
	}
	if e.describes && (p.columns != nil || e.saysNoData) {
		e.sendColumns(p.columns, p.formats)
	}
	return nil
}

// readsAs reports whether a column can be sent as it was described. A literal in a
// parameter's place may give another type, but only a new mask or a migration gives text.
// SQLite's columns have no type of their own, so there each value is checked.
func readsAs(found mask.Column, told column) bool {
	hasChanged := found.Masked || found.Native.ID != 0 && found.Native.ID != told.ID
	return !hasChanged || told.kind == catalog.KindText || found.Kind != catalog.KindText
}

func (e *encoder) Row(cells []mask.Cell) error {
	out, err := e.appendFields(append(e.out, 'D', 0, 0, 0, 0), cells)
	if err != nil {
		return err
	}
	e.out = sealed(out, len(e.out)+1, 0)
	e.sent++
	return e.flushIfFull()
}

// appendFields encodes a row as DataRow and binary COPY both have it.
func (e *encoder) appendFields(out []byte, cells []mask.Cell) (_ []byte, err error) {
	out = binary.BigEndian.AppendUint16(out, uint16(len(cells)))
	for i := range cells {
		start := len(out)
		out = append(out, 0xff, 0xff, 0xff, 0xff)
		if cells[i].Null {
			continue
		}
		if out, err = e.appendCell(out, &cells[i], &e.portal.columns[i], formatAt(e.portal.formats, i)); err != nil {
			return nil, err
		}
		sealed(out, start, 4)
	}
	return out, nil
}

func (e *encoder) appendCell(out []byte, cell *mask.Cell, to *column, format int16) ([]byte, error) {
	if err := native.Fit(to.kind, cell); err != nil {
		return nil, err
	}
	text := cell.Data
	switch {
	case to.kind == catalog.KindBinary && format == binaryFormat:
		return append(out, text...), nil
	case to.kind == catalog.KindBinary || cell.Kind == catalog.KindBinary:
		return hex.AppendEncode(append(out, `\x`...), text), nil
	case e.Dialect == syntax.SQLite && to.kind != catalog.KindText && cell.Kind != to.kind &&
		(cell.Kind != catalog.KindInteger || to.kind != catalog.KindFloat):
		return nil, native.Errorf("42804", "a value of column %.64q is not of its declared type: cast the column to text",
			to.name)
	case !utf8.Valid(text) || e.Dialect == syntax.SQLite && bytes.IndexByte(text, 0) >= 0:
		text = escapeBytes(text)
	}
	if format != binaryFormat || to.kind == catalog.KindEnum {
		return append(out, text...), nil
	}
	encoded, err := e.binary.appendBinary(e.ctx, e.Session, out, to.ID, text)
	if err != nil {
		return nil, cmp.Or(e.ctx.Err(),
			native.Errorf("0A000", "column %.64q cannot be sent in binary: ask for text", to.name))
	}
	return encoded, nil
}

// escapeBytes shows as \xNN each byte that UTF-8 text cannot hold.
func escapeBytes(text []byte) (escaped []byte) {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == 0 || r == utf8.RuneError && size == 1 {
			escaped = hex.AppendEncode(append(escaped, `\x`...), text[:1])
		} else {
			escaped = append(escaped, text[:size]...)
		}
		text = text[size:]
	}
	return escaped
}
