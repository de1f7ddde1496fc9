package undo

import (
	"cmp"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// shownRows and shownDiffs bound what a ticket shows of the rows.
const shownRows, shownDiffs = 5, 8

// Part is all the edits of one kind to one table.
type Part struct {
	Relation *catalog.Relation
	Event    catalog.Event
	Rows     int64

	first Table
}

// Parts sums steps up, in the order in which they reach each table.
func Parts(steps []Step) (parts []*Part) {
	for _, t := range slices.Concat(steps...) {
		byEvent := map[catalog.Event]*Part{}
		for _, part := range parts {
			if part.Relation.Name == t.relation.Name && slices.Equal(part.first.Columns, t.Columns) {
				byEvent[part.Event] = part
			}
		}
		for _, edit := range t.Edits {
			part := byEvent[edit.event()]
			if part == nil {
				part = &Part{Relation: t.relation, Event: edit.event(), first: *t}
				part.first.Edits, byEvent[part.Event], parts = nil, part, append(parts, part)
			}
			part.Rows++
			if part.Rows <= shownRows {
				part.first.Edits = append(part.first.Edits, edit)
			}
		}
	}
	return parts
}

// Diffs gives the first rows of each part. Of updated rows it shows the key and the columns that change.
func Diffs(steps []Step, maxChars int) (diffs []ticket.Diff) {
	parts := Parts(steps)
	for _, part := range parts[:min(len(parts), shownDiffs)] {
		t := &part.first
		diff := ticket.Diff{Relation: part.Relation.String(), Action: part.Event.String()}
		diff.Rows = make([][]ticket.Cell, len(t.Edits))
		for at, name := range t.Columns {
			if part.Event == catalog.Update && at >= t.KeyWidth && t.KeyWidth > 0 && !differIn(t.Edits, at) {
				continue
			}
			diff.Columns = append(diff.Columns, name)
			for i, edit := range t.Edits {
				cell := ticket.Cell{Text: t.shown(cmp.Or(edit.New, edit.Old).values()[at], maxChars)}
				if part.Event == catalog.Update && differIn(t.Edits[i:i+1], at) {
					cell.Was = new(t.shown(edit.Old.values()[at], maxChars))
				}
				diff.Rows[i] = append(diff.Rows[i], cell)
			}
		}
		diffs = append(diffs, diff)
	}
	return diffs
}

// differIn reports whether any of some updates changes the column at an index.
func differIn(edits []Edit, at int) bool {
	return slices.ContainsFunc(edits, func(edit Edit) bool { return edit.Old.values()[at] != edit.New.values()[at] })
}

// shown is a literal as the human reads it.
func (t *Table) shown(literal string, maxChars int) string {
	for token := range syntax.Tokens(t.sql.Dialect, literal) {
		if token.Span.Start == 0 && token.Kind == syntax.TokenString && token.Text != "" && token.Text != "NULL" {
			literal = token.Text
		}
	}
	return terminal.Head(literal, maxChars)
}
