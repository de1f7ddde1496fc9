package proxy

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/wire"
)

var errUnexpectedResult = errors.New("the result's columns differ from the analysis")

var redacted = []byte(pii.Redacted)

// masker stands between the engine and the front end: it masks, cuts and caps each row as it streams.
type masker struct {
	plan   *plan
	output Output
	caps
	// resultID numbers the result for cell references, or is zero.
	resultID    int64
	showResults bool

	columns []maskedColumn
	cells   []Cell
	spare   []byte
	tally
}

type caps struct {
	maxRows  int64
	maxChars int
	maxBytes int
}

// tally is what a result has given so far.
type tally struct {
	count, bytes int64
	cutCells     int
	truncated    bool
	// clear is the result as the human sees it, when they asked to.
	clear      *ticket.Table
	referenced *referencedResult
}

type maskedColumn struct {
	analyzer.Output
	// scan is the detectors that apply to the column.
	scan     pii.Detectors
	plainHit bool
}

func (g *Gate) newMasker(p *plan, output Output, charged *grant) *masker {
	limits := p.lens.limits()
	m := &masker{plan: p, output: output, showResults: p.unmask || g.Switches().ShowResults}
	m.caps = caps{maxRows: limits.MaxRows, maxChars: limits.MaxCellChars, maxBytes: limits.MaxOutputBytes}
	if charged != nil {
		left := g.budgetLeft(charged)
		m.maxRows, m.maxBytes = min(m.maxRows, left.Rows), min(m.maxBytes, int(left.Bytes/2))
	}
	referable := func(output analyzer.Output) bool { return output.Referable && output.Mask == catalog.MaskRedact }
	if p.lens.profile().References && !p.unmask && slices.ContainsFunc(p.analysis.Outputs, referable) {
		m.resultID = g.references.lastResult.Add(1)
	}
	return m
}

// Columns refuses a result that is not the one analysed, since masks go by position.
func (m *masker) Columns(columns []wire.Column) error {
	analysis := m.plan.analysis
	outputs := analysis.Outputs
	if analysis.Explain {
		outputs = make([]analyzer.Output, len(columns))
	}
	m.tally, m.columns = tally{}, nil
	if analysis.Tier >= syntax.TierDDL && len(outputs) == 0 {
		return nil // whatever a procedure or a maintenance command returns has no lineage, and is dropped
	}
	if len(columns) != len(outputs) {
		return errUnexpectedResult
	}
	m.columns, m.cells = make([]maskedColumn, len(columns)), make([]Cell, len(columns))
	shown := make([]Column, len(columns))
	for i, column := range columns {
		output := outputs[i]
		if output.Label != "" && !strings.EqualFold(output.Label, column.Name) {
			return errUnexpectedResult
		}
		if output.Label == "" && len(analysis.Placeholders) > 0 {
			// Engines label an expression with its text, which now holds a typed value.
			column.Name = "column" + strconv.Itoa(i+1)
		}
		m.columns[i] = m.protect(output, column.Origin)
		shown[i] = Column{Name: column.Name, Kind: column.Kind, Native: column.Native}
		if m.columns[i].Mask != "" {
			shown[i] = Column{Name: column.Name, Kind: catalog.KindText, Masked: true}
		}
	}
	if m.showResults {
		m.clear = &ticket.Table{}
		for _, column := range shown {
			m.clear.Columns = append(m.clear.Columns, column.Name)
		}
	}
	if m.resultID != 0 {
		m.referenced = &referencedResult{id: m.resultID, cells: map[reference]referencedCell{}}
	}
	m.output.Columns(shown)
	return nil
}

// protect settles how a column is hidden. The engine's word on its origin can only add a mask.
func (m *masker) protect(output analyzer.Output, origin catalog.ColumnName) maskedColumn {
	l := m.plan.lens
	if m.plan.unmask {
		return maskedColumn{}
	}
	if output.Mask == "" && origin.Column != "" {
		if class, _ := l.analyzer.Column(origin); class == catalog.Masked {
			output.Mask, output.Referable = catalog.MaskRedact, false
		}
	}
	if output.Allowed {
		return maskedColumn{Output: output}
	}
	return maskedColumn{Output: output, scan: l.detectors}
}

// Row passes one row on, or ends the result at a cap.
func (m *masker) Row(stored []wire.Cell) error {
	if m.columns == nil {
		return nil
	}
	if m.count == m.maxRows {
		m.truncated = true
		return wire.ErrEnough
	}
	m.spare = m.spare[:0]
	cut := 0
	for i := range stored {
		m.hide(i, &stored[i])
		if m.cells[i].Cut {
			cut++
		}
	}
	if !m.output.Row(m.cells, m.maxBytes) {
		m.truncated = true
		return wire.ErrEnough
	}
	m.count++
	m.cutCells += cut
	if m.clear != nil || m.referenced != nil {
		m.keepClear(stored)
	}
	return nil
}

// hide turns a stored value into the cell that the agent sees. Caps count what is left after masking.
func (m *masker) hide(i int, stored *wire.Cell) {
	column, cell, start := &m.columns[i], &m.cells[i], len(m.spare)
	cell.Data, cell.Kind, cell.Null, cell.Cut, cell.Redacted = stored.Data, stored.Kind, stored.Null, stored.Cut, false
	switch {
	case stored.Null:
		return
	case column.Mask == catalog.MaskRedact:
		if cell.Data, cell.Kind, cell.Cut = redacted, catalog.KindText, false; m.refers(i) {
			m.spare = fmt.Appendf(m.spare, "<redacted:%s>", m.reference(m.count+1, i))
			cell.Data = m.spare[start:]
		}
		return
	case column.Mask != "":
		m.spare = pii.AppendMask(m.spare, column.Mask, stored.Data, stored.Kind, stored.Cut)
		cell.Data, cell.Kind, cell.Cut = m.spare[start:], catalog.KindText, false
	case column.scan.MayMatch(stored.Kind, len(stored.Data)):
		var hits pii.Detectors
		m.spare, hits = column.scan.Append(m.spare, stored.Data, stored.Kind, stored.Cut, m.maxChars)
		cell.Data = m.spare[start:]
		if hits.Any() {
			cell.Kind, cell.Redacted = catalog.KindText, true
			column.plainHit = column.Plain
		}
	}
	if cell.Cut || 2*len(cell.Data)+2 > m.maxChars {
		m.spare = shorten(cell, m.maxChars, m.spare)
	}
}

func (m *masker) refers(column int) bool {
	return m.resultID != 0 && m.columns[column].Referable && m.columns[column].Mask == catalog.MaskRedact
}

func (m *masker) reference(row int64, column int) reference {
	return reference{result: m.resultID, row: row, column: int64(column + 1)}
}

// keepClear keeps the last row's stored values for the human's screen and for cell references.
func (m *masker) keepClear(stored []wire.Cell) {
	var row []ticket.Cell
	for i, value := range stored {
		shown := ticket.Cell{Masked: !value.Null && (m.columns[i].Mask != "" || m.cells[i].Redacted)}
		if !value.Null && m.refers(i) {
			name := m.reference(m.count, i)
			shown.Reference = name.String()
			m.referenced.add(name, value)
		}
		if m.clear != nil {
			shown.Text = clearText(value, m.maxChars)
			row = append(row, shown)
		}
	}
	if m.clear != nil {
		m.clear.Rows = append(m.clear.Rows, row)
	}
}

func (m *masker) summary(affected int64) api.Summary {
	p := m.plan
	m.bytes = int64(m.output.Size())
	summary := api.Summary{Truncated: m.truncated, CutCells: m.cutCells}
	if p.analysis.Tier != syntax.TierRead {
		summary.Affected = &affected
	} else if !m.truncated && m.count == p.lens.limits().MaxRows {
		summary.Truncated, summary.LimitReached = p.addedLimit, !p.addedLimit
	}
	if p.tidied {
		summary.SQL = p.sql
	}
	return summary
}
