// Package mask stands between the engine and a front end: it masks, cuts and
// counts each row as it streams. No stored value reaches a client by another way.
package mask

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/placeholder"
	"github.com/locksql/locksql/wire"
)

var redacted = []byte(pii.Redacted)

// Options say how one statement's result is masked.
type Options struct {
	Analysis  *analyzer.Analysis
	Analyzer  *analyzer.Analyzer
	Detectors pii.Detectors
	Caps      Caps
	// Kept bounds the rows that KeepClear and References keep.
	Kept Caps
	// Styled says that the client chooses the time zone or how values are written.
	Styled bool
	// Unmask passes every value in clear.
	Unmask bool
	// KeepClear also collects the rows in clear, for the human.
	KeepClear bool
	// References, when set, has redacted cells named and kept for later statements.
	References *placeholder.Result
}

// Caps bound a result. They count what is left after masking.
type Caps struct {
	Rows int64
	// Chars bounds a cell, and Bytes each rendering of the whole.
	Chars, Bytes int
	// Whole, when set, makes reaching a cap an error. It completes "the result is larger than".
	Whole string
}

// Tally is what a result has given so far.
type Tally struct {
	Rows     int64
	CutCells int
	// Truncated says that a cap cut rows.
	Truncated bool
	// Clear is the result as the human sees it, under KeepClear.
	Clear *ticket.Table
}

// Masker is the wire.RowSink of one statement.
type Masker struct {
	Options
	Tally
	output  Output
	columns []column
	cells   []Cell
	spare   []byte
	// watchesEmpty says that the scan saw no value in one of the columns.
	watchesEmpty bool
}

type column struct {
	analyzer.Output
	// detectors are those that apply to the column.
	detectors pii.Detectors
	// hit says that one of them matched.
	hit bool
}

// New returns a masker that writes to output.
func New(options Options, output Output) *Masker { return &Masker{Options: options, output: output} }

func errUnexpectedResult() error {
	return refusal.New(refusal.MaskUncertain, "the result was dropped: its columns are not the ones analysed")
}

// Columns refuses a result that is not the one analysed, since masks go by position.
func (m *Masker) Columns(columns []wire.Column) error {
	outputs := m.Analysis.Outputs
	if m.Analysis.Explain || m.Analysis.Labelled != nil {
		outputs = make([]analyzer.Output, len(columns))
		for i, column := range columns {
			outputs[i] = m.Analysis.LabelledOutput(column.Name, column.Kind)
		}
	}
	m.Tally, m.columns = Tally{}, nil
	if m.Analysis.Tier >= syntax.TierDDL && len(outputs) == 0 {
		return nil // whatever a procedure or a maintenance command returns has no lineage, and is dropped
	}
	if len(columns) == len(outputs)+m.Analysis.Tests {
		columns = columns[:len(outputs)]
	}
	if len(columns) != len(outputs) {
		return errUnexpectedResult()
	}
	m.columns, m.cells = make([]column, len(columns)), make([]Cell, len(columns))
	shown := make([]Column, len(columns))
	for i, stored := range columns {
		output := outputs[i]
		if output.Label != "" && !strings.EqualFold(output.Label, stored.Name) {
			return errUnexpectedResult()
		}
		if output.Label == "" && len(m.Analysis.Placeholders) > 0 {
			// Engines label an expression with its text, which now holds a typed value.
			stored.Name = "column" + strconv.Itoa(i+1)
		}
		m.columns[i] = m.protect(output, stored.Origin)
		// A write cannot be run again. Its columns were looked at when it was planned.
		m.watchesEmpty = m.watchesEmpty || m.columns[i].Empty != nil && m.Analysis.Tier == syntax.TierRead
		shown[i] = Column{
			Name: stored.Name, Kind: stored.Kind, Origin: stored.Origin, Native: stored.Native,
			Masked: m.columns[i].Mask != "",
		}
		// JSON can hold what a mask leaves, as a string.
		if shown[i].Masked && (stored.Kind != catalog.KindJSON || m.Caps.Whole == "") {
			shown[i].Kind, shown[i].Native = catalog.KindText, wire.NativeType{Alias: stored.Native.Alias}
		}
		// Under one time zone after another, a first digit and a length would give away all of a moment.
		if m.Styled && m.columns[i].Mask == catalog.MaskPartial && (stored.Kind != catalog.KindText || !output.Stored) {
			m.columns[i].Mask = catalog.MaskRedact
		}
	}
	if m.KeepClear {
		m.Clear = &ticket.Table{}
		for _, column := range shown {
			m.Clear.Columns = append(m.Clear.Columns, column.Name)
		}
	}
	return m.output.Columns(shown)
}

// protect settles how a column is hidden. The engine's word on its origin can only add a mask.
func (m *Masker) protect(output analyzer.Output, origin catalog.ColumnName) column {
	if m.Unmask {
		return column{}
	}
	if output.Mask == "" && origin.Column != "" {
		class, _ := m.Analyzer.Column(origin)
		if class == catalog.Masked {
			output.Mask, output.Referable = catalog.MaskRedact, false
		}
	}
	if output.Allowed {
		return column{Output: output}
	}
	return column{Output: output, detectors: m.Detectors}
}

// Row passes one row on, or ends the result at a cap.
func (m *Masker) Row(stored []wire.Cell) error {
	if m.columns == nil {
		return nil
	}
	if m.Rows == m.Caps.Rows {
		return m.truncate()
	}
	if len(stored) > len(m.columns) {
		stored = m.applyTests(stored)
	}
	if m.watchesEmpty {
		if err := m.checkEmpty(stored); err != nil {
			return err
		}
	}
	m.spare = m.spare[:0]
	cut := 0
	for i := range stored {
		m.hide(i, &stored[i])
		if m.cells[i].Cut {
			cut++
		}
	}
	if cut > 0 && m.Analysis.Explain {
		return refusal.New(refusal.Size, "the plan is longer than %d bytes", wire.MaxCell).WithHint("ask for it as text")
	}
	if cut > 0 && m.Caps.Whole != "" {
		return refusal.New(refusal.Size, "a value is longer than 64 KiB").WithHint("leave its column out, or select a part of it")
	}
	if err := m.output.Row(m.cells, m.Caps.Bytes); err != nil {
		if errors.Is(err, ErrFull) {
			return m.truncate()
		}
		return err
	}
	if (m.Clear != nil || m.References != nil) && m.keepsRow() {
		m.keepClear(stored)
	}
	m.Rows++
	m.CutCells += cut
	return nil
}

// applyTests lifts the mask of each group key whose test this row passed, and returns the row without the tests.
func (m *Masker) applyTests(stored []wire.Cell) []wire.Cell {
	for i := range m.columns {
		column := &m.columns[i]
		if column.ShownIf == 0 {
			continue
		}
		column.Mask = catalog.MaskRedact
		if string(stored[column.ShownIf].Data) == "1" {
			column.Mask = ""
		}
	}
	return stored[:len(m.columns)]
}

func (m *Masker) truncate() error {
	if m.Caps.Whole != "" {
		return refusal.New(refusal.Size, "the result is larger than %s, and a part of it could be taken for the whole", m.Caps.Whole).
			WithHint("narrow the query, or page with ORDER BY, LIMIT and OFFSET")
	}
	m.Truncated = true
	return wire.ErrEnough
}

func (m *Masker) keepsRow() bool { return m.Caps.Whole == "" || m.Rows < m.Kept.Rows }

// hide turns a stored value into the cell that the agent sees.
func (m *Masker) hide(i int, stored *wire.Cell) {
	column, cell, start := &m.columns[i], &m.cells[i], len(m.spare)
	cell.Data, cell.Kind, cell.Null, cell.Cut, cell.Redacted = stored.Data, stored.Kind, stored.Null, stored.Cut, false
	switch {
	case stored.Null || column.Null:
		cell.Data, cell.Null = nil, true
		return
	case column.Paths != nil:
		m.showPaths(column, cell)
	case column.Mask == catalog.MaskRedact:
		cell.Data, cell.Kind, cell.Cut = redacted, catalog.KindText, false
		if m.isReferenced(i) {
			m.spare = fmt.Appendf(m.spare, "<redacted:%s>", m.References.Reference(m.Rows+1, i+1))
			cell.Data = m.spare[start:]
		}
		return
	case column.Mask != "":
		m.spare = pii.AppendMask(m.spare, column.Mask, stored.Data, stored.Kind, stored.Cut)
		cell.Data, cell.Kind, cell.Cut = m.spare[start:], catalog.KindText, false
	case column.Scrub != "":
		// A part of a definition or of a plan is of no use, so only the limit on the whole result applies.
		text := []byte(m.Analyzer.Scrub(column.Scrub, string(stored.Data)))
		m.spare, _ = column.detectors.Append(m.spare, text, stored.Kind, stored.Cut, 0)
		cell.Data = m.spare[start:]
		if cell.Cut {
			m.spare = shorten(cell, wire.MaxCell, m.spare)
		}
		return
	case column.detectors.MayMatch(stored.Kind, len(stored.Data)) && (!column.Numeric || !pii.IsNumber(stored.Data)):
		var hits pii.Detectors
		m.spare, hits = column.detectors.Append(m.spare, stored.Data, stored.Kind, stored.Cut, m.Caps.Chars)
		cell.Data = m.spare[start:]
		if hits.Any() {
			cell.Kind, cell.Redacted, column.hit = catalog.KindText, true, true
		}
	}
	// Binary takes two characters a byte, and two more.
	if cell.Cut || 2*len(cell.Data)+2 > m.Caps.Chars {
		m.spare = shorten(cell, m.Caps.Chars, m.spare)
	}
}

// showPaths reduces a masked JSON cell to its plain paths, which pass the detectors as any plain value does.
func (m *Masker) showPaths(column *column, cell *Cell) {
	start := len(m.spare)
	m.spare = pii.AppendPaths(m.spare, column.Paths, cell.Data, cell.Cut)
	end := len(m.spare)
	var hits pii.Detectors
	m.spare, hits = column.detectors.Append(m.spare, m.spare[start:end:end], catalog.KindText, false, m.Caps.Chars)
	cell.Data, cell.Kind, cell.Cut, column.hit = m.spare[end:], catalog.KindText, false, column.hit || hits.Any()
}

// FilledError ends a read that has met values in columns that the scan saw empty, before they are shown.
type FilledError struct{ Values map[catalog.ColumnName][]byte }

func (*FilledError) Error() string { return "a column that was empty has values that are not scanned" }

func (m *Masker) checkEmpty(stored []wire.Cell) error {
	var filled map[catalog.ColumnName][]byte
	for i, cell := range stored {
		if m.columns[i].Empty == nil || cell.Null || len(bytes.Trim(cell.Data, " {}[]")) == 0 {
			continue
		}
		if filled == nil {
			filled = map[catalog.ColumnName][]byte{}
		}
		filled[*m.columns[i].Empty] = bytes.Clone(cell.Data)
	}
	if filled == nil {
		return nil
	}
	return &FilledError{filled}
}

func (m *Masker) isReferenced(i int) bool {
	return m.References != nil && m.keepsRow() && CanRefer(m.columns[i].Output)
}

// CanRefer reports whether an output's cells get references, in a profile that has them.
func CanRefer(output analyzer.Output) bool {
	return output.Referable && output.Mask == catalog.MaskRedact
}

// keepClear keeps a row's stored values for the human's screen and for cell references.
func (m *Masker) keepClear(stored []wire.Cell) {
	var row []ticket.Cell
	for i, value := range stored {
		shown := ticket.Cell{Masked: !value.Null && (m.columns[i].Mask != "" || m.cells[i].Redacted)}
		if !value.Null && m.isReferenced(i) {
			name := m.References.Reference(m.Rows+1, i+1)
			shown.Reference = name.String()
			m.References.Add(name, value)
		}
		if m.Clear != nil {
			shown.Text = ClearText(value, m.Kept.Chars)
			row = append(row, shown)
		}
	}
	if m.Clear != nil {
		m.Clear.Rows = append(m.Clear.Rows, row)
	}
}

// PlainHits lists the plain columns in which a detector hid a value. With
// storedOnly it leaves out computed values, whose match may be the statement's own text.
func (m *Masker) PlainHits(storedOnly bool) (columns []catalog.ColumnName) {
	for _, column := range m.columns {
		if column.hit && (column.Stored || !storedOnly) {
			columns = append(columns, column.Demotes...)
		}
	}
	return columns
}
