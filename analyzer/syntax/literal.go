package syntax

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// stringValue decodes a string token as the engine does.
func (d Dialect) stringValue(raw string) string {
	if raw[0] == '$' {
		tag := strings.IndexByte(raw[1:], '$') + 2
		return raw[tag : len(raw)-tag]
	}
	backslashes := d.has(backslashEscapes) || raw[0]|0x20 == 'e'
	if isLetter(raw[0]) {
		raw = raw[1:]
	}
	quote, body := raw[0], raw[1:len(raw)-1]
	if strings.IndexByte(body, quote) < 0 && (!backslashes || strings.IndexByte(body, '\\') < 0) {
		return body
	}
	value := make([]byte, 0, len(body))
	for i := 0; i < len(body); i++ {
		switch c := body[i]; {
		case c == quote && body[i+1] == quote:
			value = append(value, c)
			i++
		case c == quote:
			i = continuation(body, i+1)
		case c != '\\' || !backslashes:
			value = append(value, c)
		case d.has(backslashEscapes):
			i++
			value = appendMySQLEscape(value, body[i])
		default:
			var used int
			value, used = appendPostgresEscape(value, body[i+1:])
			i += used
		}
	}
	return string(value)
}

func appendMySQLEscape(value []byte, c byte) []byte {
	if c == '%' || c == '_' {
		return append(value, '\\', c)
	}
	i := strings.IndexByte("0bnrtZ", c)
	if i >= 0 {
		c = "\x00\b\n\r\t\x1a"[i]
	}
	return append(value, c)
}

// appendPostgresEscape decodes what follows a backslash, and says how many bytes that was.
func appendPostgresEscape(value []byte, text string) ([]byte, int) {
	c := text[0]
	octal, digits := leadingNumber(text, 8, 3)
	if digits > 0 {
		return append(value, byte(octal)), digits
	}
	switch c {
	case 'x':
		code, n := leadingNumber(text[1:], 16, 2)
		if n > 0 {
			return append(value, byte(code)), n + 1
		}
	case 'U':
		code, n := leadingNumber(text[1:], 16, 8)
		return utf8.AppendRune(value, code), n + 1
	case 'u':
		code, n := leadingNumber(text[1:], 16, 4)
		rest, paired := strings.CutPrefix(text[n+1:], `\u`)
		if paired && utf16.IsSurrogate(code) {
			low, more := leadingNumber(rest, 16, 4)
			code, n = utf16.DecodeRune(code, low), n+2+more
		}
		return utf8.AppendRune(value, code), n + 1
	}
	i := strings.IndexByte("bfnrtv", c)
	if i >= 0 {
		c = "\b\f\n\r\t\v"[i]
	}
	return append(value, c), 1
}

func leadingNumber(text string, base, most int) (code rune, n int) {
	for n < min(most, len(text)) && (base == 16 && isHex(text[n]) || text[n]-'0' < 8) {
		n++
	}
	number, _ := strconv.ParseInt(text[:n], base, 32)
	return rune(number), n
}

// QuoteString returns value as one string literal. PostgreSQL and SQLite cannot
// spell a NUL, so Parse refuses the literal of a value that holds one.
func (d Dialect) QuoteString(value string) string {
	if d.has(backslashEscapes) {
		value = strings.ReplaceAll(strings.ReplaceAll(value, `\`, `\\`), "\x00", `\0`)
	}
	return "'" + strings.ReplaceAll(value, "'", "''") + "'"
}
