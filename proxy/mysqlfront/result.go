package mysqlfront

import (
	"cmp"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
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
	scratch  []byte
}

func (r *result) start(binary bool) {
	r.binary, r.sequence, r.columns, r.size = binary, r.client.out.Sequence, r.columns[:0], 0
}

func (r *result) Columns(columns []mask.Column) error {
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
	return nil
}

// asSent is a column as a client is told of it.
func asSent(column mask.Column) wire.Column {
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

func (r *result) Row(cells []mask.Cell, limit int) error {
	row := r.scratch[:0]
	if r.binary {
		row = append(row, make([]byte, 1+(len(cells)+nullOffset+7)/8)...)
	}
	for i, cell := range cells {
		if err := native.Fit(r.columns[i].Kind, &cell); err != nil {
			return err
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
		return mask.ErrFull
	}
	r.size += len(row)
	r.client.out.Message(row)
	return nil
}

// nullOffset is how many bits precede the first column's in a binary row's map of NULLs.
const nullOffset = 2

func (r *result) Size() int { return r.size }

// finish ends the rows, or answers OK to a statement that gave none.
func (r *result) finish(summary api.Summary) {
	c := r.client
	switch {
	case len(r.columns) > 0:
		c.eof()
	case summary.Affected != nil:
		ok := c.status()
		ok.Affected, ok.InsertID = uint64(*summary.Affected), summary.InsertID
		c.out.Message(ok.Append(nil))
	default:
		c.ok()
	}
}
