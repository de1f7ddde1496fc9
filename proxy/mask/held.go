package mask

import (
	"bytes"
	"math"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/wire"
)

// Held is an Output that keeps a masked result, so that a human can see the very rows that the agent then gets.
type Held struct {
	columns []Column
	rows    [][]Cell
	size    int
}

// Columns implements Output.
func (h *Held) Columns(columns []Column) error {
	*h = Held{columns: slices.Clone(columns)}
	for _, column := range columns {
		h.size += encodedSize(Cell{Data: []byte(column.Name)})
	}
	return nil
}

// Row implements Output.
func (h *Held) Row(cells []Cell, limit int) error {
	row, size := slices.Clone(cells), h.size+len(`[],`)
	for i := range row {
		row[i].Data = bytes.Clone(row[i].Data)
		size += encodedSize(row[i])
	}
	if size > limit {
		return ErrFull
	}
	h.rows, h.size = append(h.rows, row), size
	return nil
}

// Size implements Output.
func (h *Held) Size() int { return h.size }

// encodedSize is about what a cell takes as JSON.
func encodedSize(cell Cell) int {
	if cell.Kind == catalog.KindBinary {
		return 2*len(cell.Data) + len(`"\\x",`)
	}
	size := len(cell.Data) + len(`null,`)
	for _, b := range cell.Data {
		if b < ' ' || b == '"' || b == '\\' {
			size += len(`u0000`)
		}
	}
	return size
}

// Table is the rows as the human sees them.
func (h *Held) Table() *ticket.Table {
	table := &ticket.Table{Rows: make([][]ticket.Cell, len(h.rows))}
	for _, column := range h.columns {
		table.Columns = append(table.Columns, column.Name)
	}
	for i, row := range h.rows {
		for _, cell := range row {
			text := ClearText(wire.Cell{Data: cell.Data, Kind: cell.Kind, Null: cell.Null}, math.MaxInt)
			table.Rows[i] = append(table.Rows[i], ticket.Cell{Text: text, Masked: cell.Redacted || text == pii.Redacted})
		}
	}
	return table
}

// Release gives every row to a front end.
func (h *Held) Release(output Output) error {
	if err := output.Columns(h.columns); err != nil {
		return err
	}
	for _, row := range h.rows {
		if err := output.Row(row, math.MaxInt); err != nil {
			return err
		}
	}
	return nil
}
