package syntax

import (
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
)

// lexer cuts text where the engine would. Wherever engines or their versions
// disagree on a cut, it stops with a fault.
type lexer struct {
	dialect    Dialect
	sql        string
	start, pos int
	// qualifierEnd is the dot of MySQL's t.2nd, which starts no number.
	qualifierEnd int
	fault        fault
}

type fault struct {
	code          refusal.Code
	message, hint string
}

func (l *lexer) raw() string { return l.sql[l.start:l.pos] }

// at returns the byte n places ahead, or 0 past the end.
func (l *lexer) at(n int) byte {
	if l.pos+n < len(l.sql) {
		return l.sql[l.pos+n]
	}
	return 0
}

func (l *lexer) take(n int, kind TokenKind) TokenKind {
	l.pos += n
	return kind
}

func (l *lexer) skip(wanted func(byte) bool) {
	for l.pos < len(l.sql) && wanted(l.sql[l.pos]) {
		l.pos++
	}
}

func (l *lexer) fail(code refusal.Code, message, hint string) TokenKind {
	l.fault, l.pos = fault{code, message, hint}, len(l.sql)
	return TokenInvalid
}

func (l *lexer) unclosed(what string) TokenKind {
	if strings.ContainsAny(l.sql[l.start:], smartQuotes) {
		return l.fail(refusal.UnsupportedSyntax, what+" is never closed, since a smart quote does not close it",
			plainQuotesHint)
	}
	return l.fail(refusal.UnsupportedSyntax, what+" is never closed", "close it; a quote inside quotes is written twice")
}

func (l *lexer) refusal() *refusal.Refusal {
	return refusal.New(l.fault.code, "%s", l.fault.message).WithHint("%s", l.fault.hint).At(l.sql, l.start, "")
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' || c == '\f' }

func isDigit(c byte) bool { return c-'0' < 10 }

func isHex(c byte) bool { return isDigit(c) || c|0x20-'a' < 6 }

func isLetter(c byte) bool { return c|0x20-'a' < 26 || c == '_' || c >= 0x80 }

func isNamePart(c byte) bool { return isLetter(c) || isDigit(c) || c == '$' }

// next moves to the next token, which then lies between start and pos.
func (l *lexer) next() TokenKind {
	l.skip(isSpace)
	l.start = l.pos
	c := l.at(0)
	switch {
	case l.pos == len(l.sql):
		return endOfText
	case isLetter(c):
		return l.word()
	case isDigit(c) && l.nameWithDigitsAt(0):
		return l.word()
	case isDigit(c), c == '.' && isDigit(l.at(1)) && (l.pos == 0 || l.pos != l.qualifierEnd):
		return l.number()
	}
	switch c {
	case '(', ')', ',', '.', ';':
		return l.take(1, TokenSign)
	case '\'':
		return l.quoted(TokenString, l.has(backslashEscapes))
	case '"':
		if l.has(doubleQuotedStrings) {
			return l.quoted(TokenString, true)
		}
		return l.quoted(TokenQuotedName, false)
	case '`':
		if !l.has(backticks) {
			return l.fail(refusal.UnsupportedSyntax, "PostgreSQL has no backticks", `quote a name as "name"`)
		}
		return l.quoted(TokenQuotedName, false)
	case '\\':
		return l.fail(refusal.ForbiddenToken, "a backslash stands outside a string",
			"remove it; a quote inside a string is written twice")
	case '-':
		// MySQL reads 1--1 as a subtraction.
		if l.at(1) == '-' && (!l.has(spacedDashComments) || l.at(2) <= ' ' || l.at(2) == 0x7f) {
			return l.lineComment()
		}
	case '/':
		if l.at(1) == '*' {
			return l.blockComment()
		}
	}
	if c < ' ' || c == 0x7f {
		return l.fail(refusal.ForbiddenToken, "the statement holds a control character", "remove it")
	}
	if l.has(openOperators) {
		return l.postgresSign()
	}
	return l.fixedSign()
}

func (l *lexer) word() TokenKind {
	if l.at(1) == '\'' {
		switch prefix := l.at(0) | 0x20; {
		case prefix == 'x', prefix == 'b' && l.has(binaryLiterals):
			return l.bits()
		case prefix == 'n' && l.has(nationalStrings), prefix == 'e' && l.has(escapeStrings):
			l.pos++
			return l.quoted(TokenString, prefix == 'e' || l.has(backslashEscapes))
		}
	}
	if l.has(escapeStrings) && l.at(0)|0x20 == 'u' && l.at(1) == '&' && (l.at(2) == '\'' || l.at(2) == '"') {
		return l.fail(refusal.ForbiddenToken, "U& escapes are not accepted", "write the characters themselves")
	}
	l.skip(isNamePart)
	if l.has(digitsStartNames) && l.at(0) == '.' && isDigit(l.at(1)) {
		if !l.nameWithDigitsAt(1) {
			return l.runOn()
		}
		l.qualifierEnd = l.pos
	}
	return TokenWord
}

// nameWithDigitsAt reports whether the digits n places ahead start a MySQL name, such as 2nd.
// Those that could start 1e5, 0x1f or 0b1 do not count.
func (l *lexer) nameWithDigitsAt(n int) bool {
	if !l.has(digitsStartNames) || l.at(n) == '0' && (l.at(n+1)|0x20 == 'x' || l.at(n+1)|0x20 == 'b') {
		return false
	}
	for isDigit(l.at(n)) {
		n++
	}
	return isLetter(l.at(n)) && l.at(n)|0x20 != 'e'
}

func (l *lexer) runOn() TokenKind {
	return l.fail(refusal.UnsupportedSyntax, "a number runs into a name",
		"put a space between them, or quote a name that starts with a digit")
}

func (l *lexer) number() TokenKind {
	kind := TokenNumber
	if l.at(0) == '0' &&
		(l.at(1) == 'x' && isHex(l.at(2)) || l.at(1) == 'b' && l.has(binaryLiterals) && l.at(2)|1 == '1') {
		l.pos += 2
		if l.at(-1) == 'x' {
			l.skip(isHex)
		} else {
			l.skip(func(c byte) bool { return c|1 == '1' })
		}
		if l.has(hexStrings) {
			kind = TokenBits
		}
	} else {
		l.digits()
		if l.at(0) == '.' {
			l.pos++
			l.digits()
		}
		signed := l.at(1) == '+' || l.at(1) == '-'
		if l.at(0)|0x20 == 'e' && (isDigit(l.at(1)) || signed && isDigit(l.at(2))) {
			l.pos += 2
			l.skip(isDigit)
		}
	}
	if isNamePart(l.at(0)) || l.at(0) == '.' {
		return l.runOn()
	}
	return kind
}

func (l *lexer) digits() {
	for isDigit(l.at(0)) {
		l.pos++
		if l.has(digitSeparators) && l.at(0) == '_' && isDigit(l.at(1)) {
			l.pos++
		}
	}
}

func (l *lexer) bits() TokenKind {
	l.pos += 2
	l.skip(isHex)
	if l.at(0) != '\'' || l.at(1) == '\'' || l.has(continuedStrings) && continuation(l.sql, l.pos+1) > 0 {
		return l.fail(refusal.UnsupportedSyntax, "a bit string is malformed",
			"write digits only, between one pair of quotes")
	}
	return l.take(1, TokenBits)
}

func (l *lexer) quoted(kind TokenKind, backslashes bool) TokenKind {
	quote := l.at(0)
	for l.pos++; l.pos < len(l.sql); l.pos++ {
		c := l.sql[l.pos]
		switch {
		case c == '\\' && backslashes, c == quote && l.at(1) == quote:
			l.pos++
		case c == quote:
			resumed := 0
			if quote == '\'' && l.has(continuedStrings) {
				resumed = continuation(l.sql, l.pos+1)
			}
			if resumed == 0 {
				return l.take(1, kind)
			}
			l.pos = resumed
		}
	}
	if kind == TokenString {
		return l.unclosed("a string")
	}
	return l.unclosed("a quoted name")
}

// continuation returns the offset of the quote at which PostgreSQL resumes a
// string that ended before from, or 0: it does so across a line break.
func continuation(text string, from int) int {
	broken := false
	for ; from < len(text) && isSpace(text[from]); from++ {
		broken = broken || text[from] == '\n' || text[from] == '\r'
	}
	if broken && from < len(text) && text[from] == '\'' {
		return from
	}
	return 0
}

func (l *lexer) lineComment() TokenKind {
	l.skip(func(c byte) bool { return c != '\n' && (c != '\r' || !l.has(commentsEndAtReturn)) })
	return TokenComment
}

func (l *lexer) blockComment() TokenKind {
	if l.has(executableComments) && (l.at(2) == '!' || l.at(2) == '+' || l.at(2) == 'M' && l.at(3) == '!') {
		return l.fail(refusal.ForbiddenToken, "the server would act on this comment",
			"remove the executable comment or optimizer hint")
	}
	depth := 1
	for l.pos += 2; l.pos < len(l.sql); l.pos++ {
		if l.at(0) == '*' && l.at(1) == '/' {
			depth--
			if depth == 0 {
				return l.take(2, TokenComment)
			}
			l.pos++
		} else if l.has(nestedComments) && l.at(0) == '/' && l.at(1) == '*' {
			depth++
			l.pos++
		}
	}
	return l.fail(refusal.ForbiddenToken, "a comment is never closed", "remove the comment")
}
