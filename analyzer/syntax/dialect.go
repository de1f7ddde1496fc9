// Package syntax is the one lexer, parser and tree for the three SQL dialects.
// Nothing else in locksql reads SQL, and what it does not understand it refuses.
package syntax

import "strings"

// Dialect selects the lexical rules and the grammar. MariaDB speaks MySQL.
type Dialect uint8

// The dialects.
const (
	Postgres Dialect = iota + 1
	MySQL
	SQLite
)

// Span is a half-open range of byte offsets in a statement.
type Span struct{ Start, End int }

// QuoteName returns name as an identifier that the dialect reads back unchanged.
func (d Dialect) QuoteName(name string) string {
	quote := `"`
	if d.has(doubleQuotedStrings) {
		quote = "`"
	}
	return quote + strings.ReplaceAll(name, quote, quote+quote) + quote
}

// QuoteQualified returns the quoted name of a table in a schema, or of a column in a table.
func (d Dialect) QuoteQualified(qualifier, name string) string {
	return d.QuoteName(qualifier) + "." + d.QuoteName(name)
}
