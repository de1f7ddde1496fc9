package sqlite

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

// result holds the buffers of one row, which are reused.
type result struct {
	cells  []wire.Cell
	digits []byte
}

// stream runs a statement and gives its rows to the sink.
func (c *conn) stream(query cursor, sink wire.RowSink) error {
	width := int(lib.Xsqlite3_column_count(c.tls, query.stmt))
	deliver := width > 0 && sink != nil
	if deliver {
		if err := sink.Columns(c.columns(query, width)); err != nil {
			return err
		}
	}
	c.result.cells = slices.Grow(c.result.cells[:0], width)[:width]
	for {
		more, err := query.step()
		if more && deliver {
			if err = c.result.read(query, wire.CellLimit(sink)); err == nil {
				err = sink.Row(c.result.cells)
			}
		}
		if !more || err != nil {
			return err
		}
	}
}

func (c *conn) columns(query cursor, width int) []wire.Column {
	columns := make([]wire.Column, width)
	for i := range int32(width) {
		column := &columns[i]
		column.Name = strings.Clone(borrowed(lib.Xsqlite3_column_name(c.tls, query.stmt, i)))
		table := c.schema.relations[fold(borrowed(lib.Xsqlite3_column_table_name(c.tls, query.stmt, i)))]
		if table != nil {
			column.Origin = catalog.ColumnName{Schema: mainSchema, Table: table.name, Column: column.Name}
			name := borrowed(lib.Xsqlite3_column_origin_name(c.tls, query.stmt, i))
			if name != column.Name {
				column.Origin.Column = strings.Clone(name)
			}
		}
	}
	return columns
}

// read points the cells at SQLite's own copy of the current row.
func (r *result) read(row cursor, limit int) error {
	r.digits = r.digits[:0]
	for i := range r.cells {
		value := lib.Xsqlite3_column_value(row.tls, row.stmt, int32(i))
		kind, content := catalog.KindText, lib.Xsqlite3_value_text
		switch lib.Xsqlite3_value_type(row.tls, value) {
		case lib.SQLITE_NULL:
			r.cells[i] = wire.Cell{Null: true}
			continue
		case lib.SQLITE_INTEGER:
			start := len(r.digits)
			r.digits = strconv.AppendInt(r.digits, lib.Xsqlite3_value_int64(row.tls, value), 10)
			r.cells[i] = wire.Cell{Kind: catalog.KindInteger, Data: slices.Clip(r.digits[start:])}
			continue
		case lib.SQLITE_FLOAT:
			kind = catalog.KindFloat
			number := lib.Xsqlite3_value_double(row.tls, value)
			if number == 0 && math.Signbit(number) {
				r.cells[i] = wire.Cell{Kind: kind, Data: []byte("-0.0")} // SQLite's own text drops the sign
				continue
			}
		case lib.SQLITE_BLOB:
			kind, content = catalog.KindBinary, lib.Xsqlite3_value_blob
		}
		data := content(row.tls, value)
		size := int(lib.Xsqlite3_value_bytes(row.tls, value))
		if data == 0 && (size > 0 || kind != catalog.KindBinary) {
			return row.check(lib.SQLITE_NOMEM)
		}
		r.cells[i] = wire.Cell{
			Kind: kind, Data: unsafe.Slice(at[byte](data), min(size, limit)), Cut: size > limit,
		}
	}
	return nil
}
