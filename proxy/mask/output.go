package mask

import (
	"encoding/hex"
	"errors"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

// ErrFull, from an Output, ends a result that has reached its limit of bytes.
var ErrFull = errors.New("the result is full")

// Output is a front end's encoder of a result. It gets masked values only. It may block
// to slow the rows down, and any error but ErrFull fails the statement.
type Output interface {
	// Columns starts a result, and drops any begun before.
	Columns(columns []Column) error
	// Row adds a row, or returns ErrFull if one of the result's renderings would then
	// pass limit bytes. It may use cells only until it returns.
	Row(cells []Cell, limit int) error
	// Size is the bytes of all renderings together.
	Size() int
}

// Stream is an Output whose rows can leave before the statement has ended, or long after.
type Stream interface {
	Output
	// Allow comes before Columns. Only if early may a row leave before the end, and none once allowed has failed.
	Allow(early bool, allowed func() error)
}

// Column is a column of a result.
type Column struct {
	Name   string
	Origin catalog.ColumnName
	// A masked column is text, with no native type, unless it is JSON for a driver.
	Kind   catalog.TypeKind
	Native wire.NativeType
	Masked bool
}

// Cell is a value that the agent may see.
type Cell struct {
	// Data is the engine's own text, or raw bytes when Kind is binary.
	Data []byte
	// Kind is text for a cell that was masked or redacted, and for one cut that is not binary.
	Kind catalog.TypeKind
	Null bool
	// Redacted says that a detector hid all or part of the value.
	Redacted bool
	// Cut says that the value is longer than shown. Text then ends with Ellipsis.
	Cut bool
}

// Ellipsis ends a text that was cut.
const Ellipsis = "…"

// shorten cuts a cell to maxChars characters, copying it to spare if it must.
// Binary counts as its hexadecimal form.
func shorten(cell *Cell, maxChars int, spare []byte) []byte {
	if cell.Kind == catalog.KindBinary {
		maxBytes := max(maxChars/2-1, 0)
		if len(cell.Data) > maxBytes {
			cell.Data, cell.Cut = cell.Data[:maxBytes], true
		}
		return spare
	}
	end := len(cell.Data)
	if end > maxChars {
		end = 0
		for range maxChars {
			_, size := utf8.DecodeRune(cell.Data[end:])
			end += size
		}
	}
	if end == len(cell.Data) && !cell.Cut {
		return spare
	}
	last, _ := utf8.DecodeLastRune(cell.Data[:end])
	if last == utf8.RuneError && end == len(cell.Data) {
		// The engine's cut fell inside a character.
		for end > 0 && end > len(cell.Data)-utf8.UTFMax {
			end--
			if utf8.RuneStart(cell.Data[end]) {
				break
			}
		}
	}
	start := len(spare)
	spare = append(append(spare, cell.Data[:end]...), Ellipsis...)
	cell.Data, cell.Kind, cell.Cut = spare[start:], catalog.KindText, true
	return spare
}

// AppendBinary appends a binary cell as text: \x00ff.
func AppendBinary(dst []byte, cell Cell) []byte {
	dst = hex.AppendEncode(append(dst, `\x`...), cell.Data)
	if cell.Cut {
		dst = append(dst, Ellipsis...)
	}
	return dst
}

// ClearText is a stored value as the human sees it.
func ClearText(stored wire.Cell, maxChars int) string {
	if stored.Null {
		return "NULL"
	}
	cell := Cell{Data: stored.Data, Kind: stored.Kind, Cut: stored.Cut}
	shorten(&cell, maxChars, nil)
	if cell.Kind == catalog.KindBinary {
		return string(AppendBinary(nil, cell))
	}
	return string(cell.Data)
}

// WriteText writes a result of our own making. It returns ErrFull if that passes limit bytes.
func WriteText(output Output, headings []string, rows [][]string, limit int) error {
	columns, cells := make([]Column, len(headings)), make([]Cell, len(headings))
	for i, heading := range headings {
		columns[i] = Column{Name: heading, Kind: catalog.KindText}
	}
	if err := output.Columns(columns); err != nil {
		return err
	}
	for _, row := range rows {
		for i, text := range row {
			cells[i] = Cell{Data: []byte(text), Kind: catalog.KindText}
		}
		if err := output.Row(cells, limit); err != nil {
			return err
		}
	}
	return nil
}
