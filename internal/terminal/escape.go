package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const hexDigits = "0123456789abcdef"

// Escape makes visible whatever could move the cursor, reorder text or hide:
// \t, \n and \r; \xNN for other ASCII controls and for bytes that are not UTF-8;
// \uNNNN or \UNNNNNNNN for the rest. Backslashes stay as they are.
func Escape(text string) string {
	if safePrefix(text) == len(text) {
		return text
	}
	return string(AppendEscape(make([]byte, 0, len(text)+16), text))
}

// AppendEscape appends Escape(text) to dst.
func AppendEscape[T string | []byte](dst []byte, text T) []byte {
	for {
		safe := safePrefix(text)
		dst = append(dst, text[:safe]...)
		text = text[safe:]
		if len(text) == 0 {
			return dst
		}
		r, size := decode(text)
		switch {
		case r == '\t':
			dst = append(dst, `\t`...)
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case size == 1:
			dst = appendHex(append(dst, `\x`...), rune(text[0]), 2)
		case r <= 0xffff:
			dst = appendHex(append(dst, `\u`...), r, 4)
		default:
			dst = appendHex(append(dst, `\U`...), r, 8)
		}
		text = text[size:]
	}
}

// AppendEscapeJSON appends one line of JSON, with \u escapes for what Escape would make visible. Its value stays the same.
func AppendEscapeJSON(dst, line []byte) []byte {
	for {
		safe := safePrefix(line)
		dst, line = append(dst, line[:safe]...), line[safe:]
		if len(line) == 0 {
			return dst
		}
		r, size := decode(line)
		for _, unit := range utf16.AppendRune(nil, r) {
			dst = appendHex(append(dst, `\u`...), rune(unit), 4)
		}
		line = line[size:]
	}
}

// PrintJSON writes a value as one line of JSON that is safe to show.
func PrintJSON(out io.Writer, value any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := out.Write(append(AppendEscapeJSON(nil, bytes.TrimSpace(line.Bytes())), '\n'))
	return err
}

// safePrefix returns how many leading bytes need no escape.
func safePrefix[T string | []byte](text T) int {
	for i := 0; i < len(text); {
		b := text[i]
		if b-' ' < 0x7f-' ' {
			i++
			continue
		}
		r, size := decode(text[i:])
		if size == 1 || hidden(r) {
			return i
		}
		i += size
	}
	return len(text)
}

func decode[T string | []byte](text T) (rune, int) {
	var head [utf8.UTFMax]byte
	return utf8.DecodeRune(head[:copy(head[:], text)])
}

// hidden reports whether a character beyond ASCII controls the display or has no shape.
func hidden(r rune) bool {
	switch r {
	case '\u200c', '\u200d': // Persian, Indic scripts and emoji are spelled with these joiners.
		return false
	case '\u2028', '\u2029':
		return true
	}
	return r < 0xa0 || unicode.Is(unicode.Cf, r)
}

func appendHex(dst []byte, value rune, digits int) []byte {
	for shift := 4 * (digits - 1); shift >= 0; shift -= 4 {
		dst = append(dst, hexDigits[value>>shift&0xf])
	}
	return dst
}

// Say prints text that may come from the agent, escaped line by line.
func Say(out io.Writer, format string, args ...any) {
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		_, _ = fmt.Fprintln(out, Escape(line))
	}
}
