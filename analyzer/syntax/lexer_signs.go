package syntax

import (
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
)

// maxOperator is PostgreSQL's longest operator.
const maxOperator = 63

func (l *lexer) postgresSign() TokenKind {
	switch l.at(0) {
	case '$':
		return l.dollar()
	case ':':
		if l.at(1) == ':' || l.at(1) == '=' {
			l.pos++
		}
		return l.take(1, TokenSign)
	case '[', ']', '{', '}':
		return l.take(1, TokenSign)
	}
	// An operator is the longest run of these signs that holds no comment, and
	// ends in + or - only if it has a sign that standard SQL lacks.
	n := 1
	for ; strings.IndexByte("+-*/<>=~!@#%^&|?", l.at(n)) >= 0; n++ {
		if l.at(n) == '-' && l.at(n+1) == '-' || l.at(n) == '/' && l.at(n+1) == '*' {
			break
		}
		if n == maxOperator {
			return l.fail(refusal.UnsupportedSyntax, "an operator is too long", "put spaces between operators")
		}
	}
	if n > 1 && !strings.ContainsAny(l.sql[l.pos:l.pos+n], "~!@#%^&|?") {
		n = max(1, len(strings.TrimRight(l.sql[l.pos:l.pos+n], "+-")))
	}
	return l.take(n, TokenSign)
}

func (l *lexer) dollar() TokenKind {
	l.pos++
	if isDigit(l.at(0)) {
		l.skip(isDigit)
		if isNamePart(l.at(0)) {
			return l.runOn()
		}
		return TokenParameter
	}
	l.skip(func(c byte) bool { return isLetter(c) || isDigit(c) })
	if l.at(0) != '$' {
		return TokenVariable
	}
	l.pos++
	length := strings.Index(l.sql[l.pos:], l.raw())
	if length < 0 {
		return l.unclosed("a dollar-quoted string")
	}
	return l.take(length+len(l.raw()), TokenString)
}

// longSigns are tried in order. Those that an engine lacks are refused by the parser.
var longSigns = [...]string{"<=>", "->>", "<=", ">=", "<>", "!=", "==", "<<", ">>", "||", "&&", "->", ":=", "::"}

// fixedSign reads a sign of MySQL or SQLite.
func (l *lexer) fixedSign() TokenKind {
	c := l.at(0)
	switch {
	case c == '#' && l.has(hashComments):
		return l.lineComment()
	case c == '[' && l.has(bracketedNames):
		length := strings.IndexByte(l.sql[l.pos:], ']')
		if length < 0 {
			return l.unclosed("a quoted name")
		}
		return l.take(length+1, TokenQuotedName)
	case c == '?':
		l.pos++
		if l.has(namedParameters) {
			l.skip(isDigit)
		}
		return TokenParameter
	case c == '@', c == '$', c == '#', c == ':' && l.has(namedParameters) && isNamePart(l.at(1)):
		l.pos++
		l.skip(func(part byte) bool { return isNamePart(part) || c == '@' && (part == '@' || part == '.') })
		return TokenVariable
	}
	if l.at(1) != ' ' {
		for _, sign := range &longSigns {
			if strings.HasPrefix(l.sql[l.pos:], sign) {
				return l.take(len(sign), TokenSign)
			}
		}
	}
	return l.take(1, TokenSign)
}
