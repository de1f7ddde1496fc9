package rpcfront

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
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

// plainLength measures the printable ASCII, which neither rendering escapes, that text starts with.
func plainLength(text []byte) int {
	if len(text) < 8 {
		var word uint64 // its zeros end the run
		for i, c := range text {
			word |= uint64(c) << (8 * i)
		}
		return bits.TrailingZeros64(special(word)) / 8
	}
	for at := 0; ; at += 8 {
		last := at >= len(text)-8
		if last {
			at = len(text) - 8
		}
		if found := special(binary.LittleEndian.Uint64(text[at:])); found != 0 || last {
			return at + bits.TrailingZeros64(found)/8
		}
	}
}

const ones, highs = 0x0101010101010101, 0x8080808080808080

// special sets the high bit of the first of eight bytes that is a control, a quote, a backslash
// or beyond ASCII. Later bytes may be marked wrongly.
func special(word uint64) uint64 {
	return (word | (word + ones) | (word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) & highs
}

// appendString appends any bytes so that they are safe to print: inside the JSON string text as a terminal
// shows them, and to json as a string of their own. A byte that is not UTF-8, which JSON cannot carry, is spelled \xNN.
func appendString(text, json, data []byte) (longerText, longerJSON []byte) {
	var spare [16]byte
	json = append(json, '"')
	for {
		plain := plainLength(data)
		text, json = append(text, data[:plain]...), append(json, data[:plain]...)
		if data = data[plain:]; len(data) == 0 {
			return text, append(json, '"')
		}
		char, size := utf8.DecodeRune(data)
		if char == '\\' {
			text = append(text, `\\`...) // doubled in TSV, so that it cannot be read as the start of an escape
		}
		if char == '"' || char == '\\' {
			text, json, data = append(text, '\\', data[0]), append(json, '\\', data[0]), data[1:]
			continue
		}
		shown := terminal.AppendEscape(spare[:0], data[:size])
		if data = data[size:]; shown[0] != '\\' {
			text, json = append(text, shown...), append(json, shown...)
			continue
		}
		text = append(append(text, '\\'), shown...)
		switch char {
		case '\n', '\t', '\r':
			json = append(json, shown...)
		case utf8.RuneError:
			json = append(append(json, '\\'), shown...)
		default:
			for _, unit := range utf16.AppendRune(nil, char) {
				json = fmt.Appendf(json, `\u%04x`, unit)
			}
		}
	}
}
