package pgfront

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/proxy/rpc"
)

// column is a column as a client is told of it.
type column struct {
	name     string
	typeID   uint32
	modifier int32
	kind     catalog.TypeKind
}

// result is the gate's output. It holds the rows, within the gate's caps, because
// they count only once the statement has succeeded.
type result struct {
	columns []mask.Column
	cells   []heldCell
	data    []byte
	size    int

	summary api.Summary
	tag     string
	// encode turns data into messages. rowEnds says where each ends.
	rowEnds []int
}

// heldCell is a mask.Cell whose value ends at an offset of the data. With no pointer, it costs the collector nothing.
type heldCell struct {
	end                 int
	kind                catalog.TypeKind
	null, redacted, cut bool
}

func (r *result) Columns(columns []mask.Column) error {
	*r = result{columns: append([]mask.Column{}, columns...)}
	return nil
}

func (r *result) Size() int { return r.size }

func (r *result) Row(cells []mask.Cell, limit int) error {
	const rowOverhead, cellOverhead = 7, 4
	size := r.size + rowOverhead
	for _, cell := range cells {
		if size += cellOverhead + len(cell.Data); cell.Kind == catalog.KindBinary {
			size += len(cell.Data) + len(`\x`)
		}
	}
	if size > limit {
		return mask.ErrFull
	}
	r.data, r.cells = rpc.WithRoom(r.data, size-r.size), rpc.WithRoom(r.cells, len(cells))
	for _, cell := range cells {
		r.data = append(r.data, cell.Data...)
		r.cells = append(r.cells, heldCell{len(r.data), cell.Kind, cell.Null, cell.Redacted, cell.Cut})
	}
	r.size, r.rowEnds = size, append(r.rowEnds, 0)
	return nil
}

// storageTypes gives SQLite's kinds of value a type.
var storageTypes = map[catalog.TypeKind]uint32{
	catalog.KindInteger: pgtype.Int8OID, catalog.KindFloat: pgtype.Float8OID, catalog.KindBinary: pgtype.ByteaOID, catalog.KindText: textOID,
}

// describe types the columns, or returns nil if there is no result. Where SQLite
// gives no type, the values choose one if it ran, and else it stays unspecified.
func (r *result) describe(ran bool) []column {
	if r.columns == nil {
		return nil
	}
	columns := make([]column, len(r.columns))
	for i, from := range r.columns {
		to := column{name: strings.ReplaceAll(from.Name, "\x00", ""), typeID: from.Native.ID, modifier: int32(from.Native.Size), kind: from.Kind}
		switch {
		case to.typeID >= firstUserOID:
			// A client could not look it up.
			to.typeID, to.modifier, to.kind = textOID, -1, catalog.KindText
		case to.typeID == 0:
			if ran && to.kind == catalog.KindUnknown {
				to.kind = r.commonKind(i)
			}
			if to.typeID, to.modifier = storageTypes[to.kind], -1; to.typeID == 0 {
				to.kind = catalog.KindText
			}
		}
		columns[i] = to
	}
	return columns
}

func (r *result) commonKind(column int) catalog.TypeKind {
	isNumber := func(kind catalog.TypeKind) bool { return kind == catalog.KindInteger || kind == catalog.KindFloat }
	common := catalog.KindUnknown
	for i := column; i < len(r.cells); i += len(r.columns) {
		switch cell := r.cells[i]; {
		case cell.null || cell.kind == common:
		case common == catalog.KindUnknown:
			common = cell.kind
		case isNumber(common) && isNumber(cell.kind):
			common = catalog.KindFloat
		default:
			return catalog.KindText
		}
	}
	return max(common, catalog.KindText)
}

// errChangedResult has the state on which drivers prepare a statement again.
var errChangedResult = newError("0A000", "the statement's columns are no longer those that were described: prepare it again")

// encode writes the cells as the types and in the formats that the client expects.
func (r *result) encode(columns []column, formats []int16) (err error) {
	now := r.describe(false)
	if !slices.EqualFunc(columns, now, func(told, found column) bool { return readsAs(found, told) }) {
		return errChangedResult
	}
	if !validFormats(formats, len(columns)) && len(columns) > 0 {
		return newError("08P01", "the format codes do not fit the statement")
	}
	messages, start := make([]byte, 0, r.size), 0
	message := pgproto3.DataRow{Values: make([][]byte, len(columns))}
	for row := range r.rowEnds {
		for i, held := range r.cells[row*len(columns) : (row+1)*len(columns)] {
			cell := mask.Cell{Data: r.data[start:held.end:held.end], Kind: held.kind, Null: held.null, Redacted: held.redacted, Cut: held.cut}
			start = held.end
			if err := native.Fit(columns[i].kind, &cell); err != nil {
				return err
			}
			if message.Values[i], err = encodeCell(&cell, columns[i], now[i].typeID == 0, formatAt(formats, i)); err != nil {
				return err
			}
		}
		if messages, err = message.Encode(messages); err != nil {
			return err
		}
		r.rowEnds[row] = len(messages)
	}
	r.data, r.cells = messages, nil
	return nil
}

// messages returns the encoded rows from one up to another.
func (r *result) messages(from, to int) []byte {
	offset := func(row int) int {
		if row == 0 {
			return 0
		}
		return r.rowEnds[row-1]
	}
	return r.data[offset(from):offset(to)]
}

// readsAs reports whether a column can be sent as it was described. A literal in a
// parameter's place may give another type, but only a new mask or a migration gives text.
func readsAs(found, told column) bool {
	return found.typeID == told.typeID || found.typeID == 0 || told.kind == catalog.KindText || found.kind != catalog.KindText
}

// encodeCell returns nil for NULL. loose says that the value need not be of the column's type, as on SQLite.
func encodeCell(cell *mask.Cell, to column, loose bool, format int16) ([]byte, error) {
	if cell.Null {
		return nil, nil
	}
	text := cell.Data
	switch {
	case to.kind == catalog.KindBinary && format == pgtype.BinaryFormatCode:
		return notNull(text), nil
	case to.kind == catalog.KindBinary || cell.Kind == catalog.KindBinary:
		text = hex.AppendEncode([]byte(`\x`), text)
	case loose && to.kind != catalog.KindText && cell.Kind != to.kind && (cell.Kind != catalog.KindInteger || to.kind != catalog.KindFloat):
		return nil, newError("42804", "a value of column %.64q is not of its declared type: cast the column to text", to.name)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		text = escapeBytes(text)
	}
	if format == pgtype.TextFormatCode {
		return notNull(text), nil
	}
	encoded, err := toBinary(to.typeID, text)
	if err != nil {
		return nil, newError("0A000", "column %.64q cannot be sent in binary: ask for text, or cast it to text", to.name)
	}
	return notNull(encoded), nil
}

func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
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
