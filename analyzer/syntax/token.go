package syntax

import (
	"iter"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
)

// TokenKind says what a Token is.
type TokenKind uint8

// The kinds of token.
const (
	endOfText TokenKind = iota
	// TokenInvalid is where the text stops being SQL; it reaches to the end.
	TokenInvalid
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

func (k TokenKind) isLiteral() bool { return k == TokenString || k == TokenNumber || k == TokenBits }

func (k TokenKind) isName() bool { return k == TokenWord || k == TokenQuotedName }

// Token is one lexical unit. Text is a string's value, a quoted name without its
// quotes, or else the text as written.
type Token struct {
	Kind TokenKind
	Span Span
	Text string
}

// Tokens yields the tokens of sql, comments included.
func Tokens(d Dialect, sql string) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		l := lexer{dialect: d, sql: sql}
		for kind := l.next(); kind != endOfText; kind = l.next() {
			if !yield(Token{kind, Span{l.start, l.pos}, d.decode(kind, l.raw())}) {
				return
			}
		}
	}
}

type literal struct {
	kind TokenKind
	span Span
}

// Literals yields the statement's strings, numbers and bit strings in order, without reading its text again.
func (s *Statement) Literals() iter.Seq[Token] {
	return func(yield func(Token) bool) {
		for _, l := range s.literals {
			if !yield(Token{l.kind, l.span, s.Dialect.decode(l.kind, s.SQL[l.span.Start:l.span.End])}) {
				return
			}
		}
	}
}

// Parameter is a $n or a ?, which are numbered in order. Numbers start at 1.
type Parameter struct {
	Span   Span
	Number int
}

// maxParameters is the most that the PostgreSQL and MySQL protocols can bind.
const maxParameters = 65535

// Parameters lists the bind parameters of sql.
func Parameters(d Dialect, sql string) ([]Parameter, error) {
	var found []Parameter
	l := lexer{dialect: d, sql: sql}
	for kind := l.next(); kind != endOfText; kind = l.next() {
		if kind == TokenInvalid {
			return nil, l.refusal()
		}
		if kind != TokenParameter {
			continue
		}
		number := len(found) + 1
		if l.raw() != "?" {
			number, _ = strconv.Atoi(l.raw()[1:])
		}
		if number < 1 || max(number, len(found)+1) > maxParameters {
			return nil, refusal.New(refusal.InvalidSQL, "parameters are numbered from 1 to %d", maxParameters).
				At(sql, l.start, "")
		}
		found = append(found, Parameter{Span{l.start, l.pos}, number})
	}
	return found, nil
}

// decode returns what a token stands for.
func (d Dialect) decode(kind TokenKind, raw string) string {
	switch {
	case kind == TokenString:
		return d.stringValue(raw)
	case kind != TokenQuotedName:
		return raw
	case raw[0] == '[':
		return raw[1 : len(raw)-1]
	}
	return strings.ReplaceAll(raw[1:len(raw)-1], raw[len(raw)-1:]+raw[:1], raw[:1])
}

// recase shifts the ASCII letters that start at from. Other letters stay, since
// no engine reads them as part of a keyword.
func recase(text string, from, to byte) string {
	for i := range len(text) {
		if text[i]-from < 26 {
			var out strings.Builder
			out.Grow(len(text))
			out.WriteString(text[:i])
			for _, c := range []byte(text[i:]) {
				if c-from < 26 {
					c += to - from
				}
				out.WriteByte(c)
			}
			return out.String()
		}
	}
	return text
}

func upper(text string) string { return recase(text, 'a', 'A') }

func lower(text string) string { return recase(text, 'A', 'a') }

// IsParameter reports whether a token stands for a bound value. SQLite's clients
// speak PostgreSQL's protocol, and number their parameters its way.
func (d Dialect) IsParameter(token Token) bool {
	return token.Kind == TokenParameter || d.has(namedParameters) && token.Kind == TokenVariable && token.Text[0] == '$'
}
