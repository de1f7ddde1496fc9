package browse

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/report"
	"github.com/locksql/locksql/proxy/schema"
)

// definitions shows the parts of one relation's definition without what they tell of hidden values.
type definitions struct {
	*schema.Snapshot
	report   *report.Reporter
	relation *catalog.Relation
}

// class is that of the column with a name, or empty if there is none.
func (d definitions) class(name string) catalog.Class {
	class, _ := d.Analyzer.Column(d.relation.ColumnName(name))
	return class
}

// prose is a comment as the catalog's own relations show it.
func (d definitions) prose(text string) string {
	if text == "" {
		return ""
	}
	return d.report.Scrub(d.Analyzer.Scrub(builtin.Definition, text))
}

// estimatedRows is unknown for a relation whose rows a masked column picks.
func (d definitions) estimatedRows() int64 {
	if (d.relation.Parents != nil || d.relation.Kind == catalog.MaterializedView) && d.Analyzer.Telling(d.relation) {
		return -1
	}
	return d.relation.EstimatedRows
}

// each shows every text in one way.
func each(texts []string, show func(string) string) (shown []string) {
	for _, text := range texts {
		shown = append(shown, show(text))
	}
	return shown
}

// typeOf leaves out the labels that MySQL spells out in the type of an enum or a set.
func (d definitions) typeOf(column catalog.Column) string {
	if name, _, hasLabels := strings.Cut(column.Type, "('"); hasLabels && d.class(column.Name) == catalog.Masked {
		return name
	}
	return d.report.Scrub(column.Type)
}

// keyPart is a column's name, ready to paste, or an expression.
func (d definitions) keyPart(part string) string {
	if slices.ContainsFunc(d.relation.Columns, func(c catalog.Column) bool { return c.Name == part }) {
		return d.Dialect().PasteName(part)
	}
	return d.expression(part)
}

// expression hides every literal of one that names a masked column, since they may be its values.
func (d definitions) expression(text string) string {
	var values []syntax.Span
	namesMasked, end := false, 0
	for token := range syntax.Tokens(d.Dialect(), text) {
		end = token.Span.End
		switch class := d.class(token.Text); {
		case token.Kind == syntax.TokenSign, token.Kind == syntax.TokenNumber && token.Text == "0":
		case token.Kind == syntax.TokenWord, token.Kind == syntax.TokenQuotedName && class != "":
			namesMasked = namesMasked || class == catalog.Masked
		default:
			// SQLite reads a quoted name that is no column's as a string.
			values = append(values, token.Span)
		}
	}
	if namesMasked {
		text = syntax.Replace(text[:end], values, func(int) string { return "'***'" })
	}
	return d.report.Scrub(text)
}
