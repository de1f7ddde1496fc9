package native

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
)

// maxWords is far above any statement about a session.
const maxWords = 4096

// Words is what is left to read of a statement that is not the gate's to judge.
type Words []syntax.Token

// ReadWords lexes one statement, less its comments and its last semicolon.
func ReadWords(dialect syntax.Dialect, sql string) Words { return FirstWords(dialect, sql, maxWords) }

// FirstWords is ReadWords for the first few. Where there are more, an invalid token follows them.
func FirstWords(dialect syntax.Dialect, sql string, most int) (words Words) {
	for token := range syntax.Tokens(dialect, sql) {
		switch {
		case token.Kind == syntax.TokenComment:
		case len(words) == most:
			return append(words, syntax.Token{Kind: syntax.TokenInvalid, Span: token.Span})
		default:
			words = append(words, token)
		}
	}
	for len(words) > 0 && words[len(words)-1:].Is(";") {
		words = words[:len(words)-1]
	}
	return words
}

// Split cuts a text into its statements. A single one stays as it was written, and so does an empty text.
func Split(dialect syntax.Dialect, sql string) []string {
	if !strings.Contains(strings.TrimRight(sql, "; \t\r\n"), ";") {
		return []string{sql}
	}
	var statements []string
	for _, part := range syntax.Split(dialect, sql) {
		statements = append(statements, part.SQL)
	}
	if len(statements) < 2 {
		return []string{sql}
	}
	return statements
}

// Take reads the first of phrases that comes next. A phrase is keywords and signs, with spaces between.
func (w *Words) Take(phrases ...string) bool {
	for _, phrase := range phrases {
		rest, matches := *w, true
		for phrase != "" && matches {
			var word string
			word, phrase, _ = strings.Cut(phrase, " ")
			matches = len(rest) > 0 && (rest[0].Kind == syntax.TokenWord || rest[0].Kind == syntax.TokenSign) &&
				strings.EqualFold(rest[0].Text, word)
			rest = rest[min(len(rest), 1):]
		}
		if matches {
			*w = rest
			return true
		}
	}
	return false
}

// Is reports whether all that is left is one of phrases.
func (w Words) Is(phrases ...string) bool { return w.Take(phrases...) && len(w) == 0 }

// Starts reports whether one of phrases comes next.
func (w Words) Starts(phrases ...string) bool { return w.Take(phrases...) }

// Next reads one token, if it is of one of these kinds.
func (w *Words) Next(kinds ...syntax.TokenKind) (text string, ok bool) {
	if len(*w) == 0 || !slices.Contains(kinds, (*w)[0].Kind) {
		return "", false
	}
	text, *w = (*w)[0].Text, (*w)[1:]
	return text, true
}

// Name reads a name, in lower case unless it is quoted.
func (w *Words) Name() (string, bool) {
	name, bare := w.Next(syntax.TokenWord)
	if bare {
		return strings.ToLower(name), true
	}
	return w.Next(syntax.TokenQuotedName)
}

// Value reads a name, a string, or a number with its sign.
func (w *Words) Value() (string, bool) {
	sign := ""
	if !w.Take("+") && w.Take("-") {
		sign = "-"
	}
	text, isLiteral := w.Next(syntax.TokenString, syntax.TokenNumber)
	if isLiteral {
		return sign + text, true
	}
	return w.Name()
}

// Item reads up to the comma or the closing bracket that ends an item of a list.
func (w *Words) Item() Words {
	all := *w
	for depth := 0; len(*w) > 0 && (depth > 0 || !w.Starts(",", ")")); *w = (*w)[1:] {
		if w.Starts("(", "[") {
			depth++
		} else if w.Starts(")", "]") {
			depth--
		}
	}
	return all[:len(all)-len(*w)]
}

// Bracketed reads past the bracket that closes one just read, and returns what was inside.
func (w *Words) Bracketed() Words {
	all := *w
	for w.Item(); w.Take(","); {
		w.Item()
	}
	inside := all[:len(all)-len(*w)]
	if !w.Take(")") {
		*w = all
		return Words{{Kind: syntax.TokenInvalid}}
	}
	return inside
}

// Text is the part of sql that the words span.
func (w Words) Text(sql string) string {
	if len(w) == 0 {
		return ""
	}
	return sql[w[0].Span.Start:w[len(w)-1].Span.End]
}
