package rpcfront

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/locksql/locksql/internal/terminal"
)

// maxSafeInteger is 2^53, up to which a JSON client that has only floats keeps every digit.
const maxSafeInteger = "9007199254740992"

// isSafeInteger reports whether text can stand as a JSON number. ZEROFILL's cannot.
func isSafeInteger(text []byte) bool {
	digits := bytes.TrimPrefix(text, []byte("-"))
	if len(digits) == 0 || len(digits) > 1 && digits[0] == '0' {
		return false
	}
	for _, digit := range digits {
		if digit-'0' > 9 {
			return false
		}
	}
	return len(digits) < len(maxSafeInteger) || len(digits) == len(maxSafeInteger) && string(digits) <= maxSafeInteger
}

// isPlain reports whether text is printable ASCII that neither rendering escapes.
func isPlain(text []byte) bool {
	if len(text) < 8 {
		word := uint64(ones * 'a')
		for _, c := range text {
			word = word<<8 | uint64(c)
		}
		return special(word) == 0
	}
	found := special(binary.LittleEndian.Uint64(text[len(text)-8:]))
	for ; len(text) > 8; text = text[8:] {
		found |= special(binary.LittleEndian.Uint64(text))
	}
	return found == 0
}

const ones, highs = 0x0101010101010101, 0x8080808080808080

// special is not zero if one of eight bytes is a control, a quote, a backslash or beyond ASCII.
func special(word uint64) uint64 {
	return (word | (word + ones) | (word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) & highs
}

// appendQuoting appends text that has no control character as the inside of a JSON string.
func appendQuoting(dst, text []byte) []byte {
	start := 0
	for i, c := range text {
		if c == '"' || c == '\\' {
			dst, start = append(append(dst, text[start:i]...), '\\'), i
		}
	}
	return append(dst, text[start:]...)
}

// appendJSON appends any text as the inside of a JSON string that is safe to
// print. A byte that is not UTF-8, which JSON cannot carry, is spelled \xNN.
func appendJSON(dst, text []byte) []byte {
	var spare [16]byte
	for len(text) > 0 {
		char, size := utf8.DecodeRune(text)
		switch {
		case char == '"', char == '\\':
			dst = append(dst, '\\', byte(char))
		case ' ' <= char && char <= '~':
			dst = append(dst, byte(char))
		case char == '\n':
			dst = append(dst, `\n`...)
		case char == '\t':
			dst = append(dst, `\t`...)
		case char == utf8.RuneError && size == 1:
			dst = hex.AppendEncode(append(dst, `\\x`...), text[:1])
		case terminal.AppendEscape(spare[:0], text[:size])[0] != '\\':
			dst = append(dst, text[:size]...)
		default:
			for _, unit := range utf16.AppendRune(nil, char) {
				dst = fmt.Appendf(dst, `\u%04x`, unit)
			}
		}
		text = text[size:]
	}
	return dst
}
