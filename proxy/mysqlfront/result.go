package mysqlfront

import (
	"cmp"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

// textType is the type of masked columns and of our own answers.
var textType = wire.NativeType{ID: uint32(packet.TypeVarString), Size: 1024, Charset: packet.CharsetUTF8}

// result frames rows into its client's buffer, where they stay until the gate has vouched for them.
type result struct {
	client   *client
	binary   bool
	sequence uint8
	columns  []wire.Column
	size     int
	nulled   int
	scratch  []byte
}

func (r *result) start(binary bool) {
	r.binary, r.sequence, r.columns, r.size, r.nulled = binary, r.client.out.Sequence, r.columns[:0], 0, 0
}

func (r *result) Columns(columns []proxy.Column) {
	out := &r.client.out
	out.Truncate(0, r.sequence)
	r.start(r.binary)
	out.Message(packet.AppendLength(r.scratch[:0], uint64(len(columns))))
	for _, column := range columns {
		shown := asSent(column)
		r.columns, r.scratch = append(r.columns, shown), packet.AppendColumn(r.scratch[:0], shown)
		out.Message(r.scratch)
	}
	r.client.eof()
}

// asSent is a column as a client is told of it.
func asSent(column proxy.Column) wire.Column {
	shown := wire.Column{Name: column.Name, Kind: column.Kind, Native: cmp.Or(column.Native, textType)}
	// A hidden value may become NULL, and not every client knows every collation.
	if shown.Native.Flags &^= packet.FlagNotNull; shown.Native.Charset != packet.CharsetBinary {
		shown.Native.Charset = packet.CharsetUTF8
	}
	if packet.Type(shown.Native.ID) == packet.TypeGeometry {
		shown.Kind = catalog.KindUnknown // clients parse it, so a part of one is of no use
	}
	return shown
}

func (r *result) Row(cells []proxy.Cell, limit int) bool {
	row, nulled := r.scratch[:0], 0
	if r.binary {
		row = append(row, make([]byte, 1+(len(cells)+nullOffset+7)/8)...)
	}
	for i, cell := range cells {
		if native.Fit(r.columns[i].Kind, &cell) {
			nulled++
		}
		switch {
		case cell.Null && r.binary:
			row[1+(i+nullOffset)/8] |= 1 << ((i + nullOffset) % 8)
		case cell.Null:
			row = append(row, packet.MarkNull)
		case r.binary:
			row = appendBinary(row, r.columns[i].Native, cell.Data)
		default:
			row = packet.AppendSized(row, cell.Data)
		}
	}
	if r.scratch = row; r.size+len(row) > limit {
		return false
	}
	r.size, r.nulled = r.size+len(row), r.nulled+nulled
	r.client.out.Message(row)
	return true
}

// nullOffset is how many bits precede the first column's in a binary row's map of NULLs.
const nullOffset = 2

func (r *result) Size() int { return r.size }

// finish ends the rows, or answers OK to a statement that gave none.
func (r *result) finish(summary api.Summary) {
	c := r.client
	c.warnings = append(c.warnings, native.Notices(summary, r.nulled)...)
	switch {
	case len(r.columns) > 0:
		c.eof()
	case summary.Affected != nil:
		c.ok(*summary.Affected)
	default:
		c.ok(0)
	}
}
