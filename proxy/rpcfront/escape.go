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

// isPlain reports whether text is printable ASCII that neither rendering escapes. It looks at eight bytes at a time.
func isPlain(text []byte) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		if (word|(word+ones)|(word-ones*' ')|((word^ones*'"')-ones)|((word^ones*'\\')-ones))&highs != 0 {
			return false
		}
	}
	for _, c := range text {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			return false
		}
	}
	return true
}

// appendQuoting appends text that has no control character as the inside of a JSON string.
func appendQuoting(dst, text []byte) []byte {
	for _, c := range text {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return dst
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
