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
