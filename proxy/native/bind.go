package native

import (
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// Value is what a client binds to a parameter.
type Value struct {
	Null bool
	// Kind chooses the literal: a number, a boolean ("t" or "f"), raw bytes, or else a string.
	Kind catalog.TypeKind
	Text string
	// Type, when set, is a type of the front end's choosing that the literal is cast to.
	Type string
}

// Bind returns sql with one literal in place of each parameter: the text that
// is analysed, approved and run. Each ? takes the next value, and $n the nth.
func Bind(dialect syntax.Dialect, sql string, values []Value) (string, error) {
	var bound strings.Builder
	var previous syntax.TokenKind
	done, count := 0, 0
	for token := range syntax.Tokens(dialect, sql) {
		if token.Kind == syntax.TokenComment {
			continue
		}
		if dialect.IsParameter(token) {
			token.Kind = syntax.TokenParameter
		}
		// Engines join neighbouring strings into one.
		if isQuotable(previous) && isQuotable(token.Kind) &&
			(previous == syntax.TokenParameter || token.Kind == syntax.TokenParameter) {
			return "", refusal.New(refusal.InvalidSQL, "a parameter stands right beside another value").
				At(sql, token.Span.Start, "")
		}
		if previous = token.Kind; token.Kind != syntax.TokenParameter {
			continue
		}
		count++
		number := count
		if token.Text != "?" {
			number, _ = strconv.Atoi(token.Text[1:])
		}
		if number < 1 || number > len(values) {
			return "", refusal.New(refusal.InvalidSQL, "a parameter has no value").At(sql, token.Span.Start, "")
		}
		literal, ok := values[number-1].literal(dialect)
		if !ok {
			return "", refusal.New(refusal.InvalidSQL, "the value of parameter %d is not one that its type can hold", number)
		}
		bound.WriteString(sql[done:token.Span.Start])
		if done = token.Span.End; token.Span.Start > 0 && !separates(sql[token.Span.Start-1]) {
			bound.WriteByte(' ')
		}
		if bound.WriteString(literal); done < len(sql) && !separates(sql[done]) {
			bound.WriteByte(' ')
		}
		if bound.Len() > syntax.MaxLength {
			return "", refusal.New(refusal.TooComplex, "with its values, the statement is longer than %d bytes",
				syntax.MaxLength).
				WithHint("bind smaller or fewer values")
		}
	}
	bound.WriteString(sql[done:])
	return bound.String(), nil
}

func isQuotable(kind syntax.TokenKind) bool {
	return kind == syntax.TokenString || kind == syntax.TokenParameter
}

// separates reports whether a literal may touch c and stay a token of its own.
func separates(c byte) bool { return strings.IndexByte(" \t\r\n(),=", c) >= 0 }

func (v Value) literal(dialect syntax.Dialect) (text string, ok bool) {
	numeric := v.Kind == catalog.KindInteger || v.Kind == catalog.KindDecimal || v.Kind == catalog.KindFloat
	unspellable := !utf8.ValidString(v.Text) || dialect != syntax.MySQL && strings.IndexByte(v.Text, 0) >= 0
	switch {
	case v.Null:
		text = "NULL"
	case v.Kind == catalog.KindBoolean && (v.Text == "t" || v.Text == "f"):
		text = strings.ToUpper(strconv.FormatBool(v.Text == "t"))
	case numeric && isNumber(dialect, v.Text):
		text = v.Text
	case numeric && strings.HasPrefix(v.Text, "-") && isNumber(dialect, v.Text[1:]):
		text = "(" + v.Text + ")"
	case (numeric || v.Kind == catalog.KindBoolean) && v.Type == "":
		return "", false // with a type to read it, NaN is a string like any other
	case v.Kind == catalog.KindBinary && dialect == syntax.Postgres:
		text, v.Type = `'\x`+hex.EncodeToString([]byte(v.Text))+"'", "bytea"
	case v.Kind == catalog.KindBinary || unspellable && dialect == syntax.MySQL:
		text = "X'" + hex.EncodeToString([]byte(v.Text)) + "'"
	case unspellable:
		return "", false
	default:
		text = dialect.QuoteString(v.Text)
	}
	if v.Type != "" {
		text = "CAST(" + text + " AS " + v.Type + ")"
	}
	return text, true
}

func isNumber(dialect syntax.Dialect, text string) bool {
	for token := range syntax.Tokens(dialect, text) {
		return token.Kind == syntax.TokenNumber && token.Span == syntax.Span{End: len(text)}
	}
	return false
}
