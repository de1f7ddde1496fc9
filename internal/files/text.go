package files

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns a text file as UTF-8, without its byte order mark.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// adviceOnSaving names what an editor or a paste did to a line that does not parse, or is empty.
func adviceOnSaving(text []byte, row int) string {
	var line []byte
	lines := bytes.SplitN(text, []byte("\n"), row+1)
	if row <= len(lines) {
		line = bytes.TrimSuffix(lines[row-1], []byte("\r"))
	}
	switch {
	case !utf8.Valid(line) || bytes.ContainsRune(line, 0):
		return "save the file as UTF-8"
	case bytes.ContainsRune(line, '\r'):
		return "end lines with LF or CRLF, not a lone CR"
	case bytes.HasPrefix(line, []byte("```")):
		return "remove the Markdown fence"
	case bytes.ContainsAny(line, "“”‘’"):
		return "use straight quotes, not typographic ones"
	case bytes.ContainsAny(line, "\u00a0\u202f\u200b\ufeff"):
		return "the line holds a no-break or invisible space; retype it"
	}
	return ""
}
