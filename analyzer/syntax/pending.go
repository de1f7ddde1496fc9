package syntax

import (
	"iter"

	"github.com/locksql/locksql/analyzer/refusal"
)

var errUnread = refusal.New(refusal.UnsupportedSyntax, "the statement was not understood")

// Parse reads one statement. Its error, like every error here, is a *refusal.Refusal.
// The tree is at most about 1,000 nodes high, so it can be walked recursively.
func Parse(d Dialect, sql string) (*Statement, error) { return nil, errUnread }

// ParseView reads a view's query as the engine stores it.
func ParseView(d Dialect, definition string) (*Query, error) { return nil, errUnread }

// ParseExpr reads a generated column, row policy or partition key as the engine stores it.
func ParseExpr(d Dialect, definition string) (*Expr, error) { return nil, errUnread }

// ParseName reads a table's name, qualified or not, quoted or not.
func ParseName(d Dialect, name string) (Path, error) { return nil, errUnread }

// SQLiteViewQuery cuts the query out of a stored CREATE VIEW.
func SQLiteViewQuery(create string) (string, error) { return "", errUnread }

// SQLiteGenerated maps each generated column of a stored CREATE TABLE to its expression.
func SQLiteGenerated(create string) (map[string]string, error) { return nil, errUnread }

// Tidied is a statement after Tidy.
type Tidied struct {
	SQL        string
	AddedLimit bool
	// Browse is set when the catalog answers the statement.
	Browse *Browse
}

// BrowseKind says what a Browse asks for.
type BrowseKind uint8

// The kinds of Browse.
const (
	BrowseTables BrowseKind = iota + 1
	BrowseDatabases
	BrowseColumns
)

// Browse is SHOW TABLES, SHOW DATABASES, SHOW COLUMNS or DESCRIBE.
type Browse struct {
	Kind BrowseKind
	// Database follows FROM or IN in SHOW TABLES, and Like is the LIKE pattern.
	Database, Like string
	// Table is the name as written, for ParseName.
	Table string
}

// Tidy blanks plain comments, drops a trailing semicolon and gives a read with no
// top-level limit one of maxRows. What it cannot read it leaves for Parse to refuse.
func Tidy(d Dialect, sql string, maxRows int64) Tidied { return Tidied{SQL: sql} }

// QuoteString returns value as one string literal.
func (d Dialect) QuoteString(value string) string { panic(errUnread) }

// PasteName returns name as an identifier, quoted only where it must be.
func (d Dialect) PasteName(name string) string { return d.QuoteName(name) }

// Replace returns sql with text(i) in place of spans[i]. The spans do not overlap.
func Replace(sql string, spans []Span, text func(i int) string) string { panic(errUnread) }

// MaskLiterals returns sql without its comments, and with the SQL text that mask
// gives in place of a literal. Whatever follows a lexical fault is dropped.
func MaskLiterals(d Dialect, sql string, mask func(span Span, value string) (replacement string, replace bool)) string {
	return ""
}

// Shape returns sql with nothing of the user's in it: keywords, signs and known functions only.
func Shape(d Dialect, sql string, knownFunction func(string) bool) string { return "" }

// ShapeToken does the same for the token of a refusal's place.
func ShapeToken(d Dialect, token string, knownFunction func(string) bool) string { return "" }

// TokenKind says what a Token is.
type TokenKind uint8

// The kinds of token.
const (
	// TokenInvalid is where the text stops being SQL; it reaches to the end.
	TokenInvalid TokenKind = iota + 1
	TokenWord
	TokenQuotedName
	TokenString
	TokenNumber
	TokenBits
	TokenSign
	TokenParameter
	TokenVariable
	TokenComment
)

// Token is one lexical unit. Text is a string's value, a quoted name without its
// quotes, or else the text as written.
type Token struct {
	Kind TokenKind
	Span Span
	Text string
}

// Tokens yields the tokens of sql, comments included.
func Tokens(d Dialect, sql string) iter.Seq[Token] { return func(func(Token) bool) {} }

// Parameter is a $n or a ?, which are numbered in order. Numbers start at 1.
type Parameter struct {
	Span   Span
	Number int
}

// Parameters lists the bind parameters of sql.
func Parameters(d Dialect, sql string) ([]Parameter, error) { return nil, errUnread }
