package wire

import (
	"errors"

	"github.com/locksql/locksql/analyzer/catalog"
)

// MaxCell is the most bytes kept of a cell, or of any other message, as it is read.
const MaxCell = 64 << 10

// ErrEnough, from a RowSink, ends the rows early without failing the statement.
var ErrEnough = errors.New("enough rows")

// RowSink receives a result as it streams. While it blocks, the server waits and the statement's
// timeout runs on, so it must return when the call's context ends. After it fails it is not
// called again, the statement is stopped on the server, and the call returns its error.
type RowSink interface {
	// Columns comes once, before any row, for a statement that returns rows.
	Columns(columns []Column) error
	// Row may use cells and their data only until it returns.
	Row(cells []Cell) error
}

// RowFunc is a RowSink that needs no columns and never fails.
type RowFunc func(cells []Cell)

// Columns implements RowSink.
func (RowFunc) Columns([]Column) error { return nil }

// Row implements RowSink.
func (f RowFunc) Row(cells []Cell) error {
	f(cells)
	return nil
}

// WholeSink is a RowSink that stores values, and so needs more than MaxCell bytes of each.
type WholeSink interface{ CellLimit() int }

// CellLimit is the most bytes of a cell that a sink gets.
func CellLimit(sink RowSink) int {
	whole, isWhole := sink.(WholeSink)
	if isWhole {
		return whole.CellLimit()
	}
	return MaxCell
}

// Column describes one column of a result.
type Column struct {
	Name string
	Kind catalog.TypeKind
	// Origin is the stored column that the engine says this is, when it says so.
	Origin catalog.ColumnName
	Native NativeType
}

// NativeType is a column's type in the engine's own protocol, for native clients.
type NativeType struct {
	// ID is the PostgreSQL type OID or the MySQL field type; zero on SQLite.
	ID uint32
	// Size is PostgreSQL's type modifier or MySQL's column length.
	Size int64
	// Width is the bytes of a PostgreSQL type. Table and Attribute number the stored column, if it is one.
	Width, Attribute int16
	Table            uint32
	// Alias is MySQL's name for the column's table in the statement.
	Alias string
	// Extended is what MariaDB adds, such as that a text is JSON.
	Extended string
	// Flags, Charset and Decimals are MySQL's.
	Flags    uint16
	Charset  uint16
	Decimals uint8
}

// Cell is one value.
type Cell struct {
	// Data is the engine's own text, or the raw bytes when Kind is KindBinary.
	// A boolean is "t" or "f".
	Data []byte
	// Kind is the column's kind, or on SQLite this value's.
	Kind catalog.TypeKind
	Null bool
	// Cut says that Data is only the start of a value longer than MaxCell.
	Cut bool
}

// WatchedSink lets a statement that failed before its first row be run again into the same sink.
type WatchedSink struct {
	Sink                RowSink
	hasColumns, HasRows bool
}

// Columns passes on only the first call.
func (w *WatchedSink) Columns(columns []Column) error {
	if w.hasColumns {
		return nil
	}
	w.hasColumns = true
	return w.Sink.Columns(columns)
}

// Row implements RowSink.
func (w *WatchedSink) Row(cells []Cell) error {
	w.HasRows = true
	return w.Sink.Row(cells)
}
