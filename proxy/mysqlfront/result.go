package mysqlfront

import (
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

// The types of masked columns and of our own answers.
var (
	textType    = wire.NativeType{ID: uint32(packet.TypeVarString), Size: 1024, Charset: packet.CharsetUTF8}
	integerType = wire.NativeType{ID: uint32(packet.TypeLong), Size: 4, Charset: packet.CharsetBinary}
)

// encoder is the stream.Sink of one statement.
type encoder struct {
	*client
	binary  bool
	columns []wire.Column
}

func (e *encoder) Columns(columns []mask.Column) error {
	e.send(packet.AppendLength(e.scratch[:0], uint64(len(columns))))
	e.columns = e.announce(columns)
	return nil
}

// announce sends the definitions of columns or parameters, and returns them as the client has them.
func (c *client) announce(columns []mask.Column) []wire.Column {
	sent := make([]wire.Column, len(columns))
	for i, column := range columns {
		shown := wire.Column{Name: column.Name, Kind: column.Kind, Origin: column.Origin, Native: column.Native}
		if shown.Native.Charset == 0 {
			shown.Native = textType
			shown.Native.Alias = column.Native.Alias
		}
		// Not every client knows every collation.
		if shown.Native.Charset != packet.CharsetBinary {
			shown.Native.Charset = packet.CharsetUTF8
		}
		if packet.Type(shown.Native.ID) == packet.TypeGeometry {
			shown.Kind = catalog.KindUnknown // clients parse it, so a part of one is of no use
		}
		sent[i] = shown
		c.send(packet.AppendColumn(c.scratch[:0], shown, c.capabilities&packet.CapExtendedColumns != 0))
	}
	if len(columns) > 0 {
		c.eof()
	}
	return sent
}

// nullOffset is how many bits precede the first column's in a binary row's map of NULLs.
const nullOffset = 2

func (e *encoder) Row(cells []mask.Cell) error {
	row := e.scratch[:0]
	if e.binary {
		row = append(row, make([]byte, 1+(len(cells)+nullOffset+7)/8)...)
	}
	for i := range cells {
		cell := &cells[i]
		if err := native.Fit(e.columns[i].Kind, cell); err != nil {
			return err
		}
		switch {
		case cell.Null && e.binary:
			row[1+(i+nullOffset)/8] |= 1 << ((i + nullOffset) % 8)
		case cell.Null:
			row = append(row, packet.MarkNull)
		case e.binary:
			row = appendBinary(row, e.columns[i].Native, cell.Data)
		default:
			row = packet.AppendSized(row, cell.Data)
		}
	}
	e.send(row)
	if e.out.Pending() < native.FlushSize {
		return nil
	}
	return e.flush()
}
