package pgfront

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/proxy/native"
)

const (
	binaryHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	endOfData    = `\.`
	// The text format writes each of controls as a backslash and the letter at the same place.
	controls, controlLetters = "\b\f\n\r\t\v", "bfnrtv"
)

var errCopyData = native.Errorf("22P04", "the data is not in the format that COPY was given")

// copyFormat is how COPY writes rows.
type copyFormat struct {
	binary, csv, header      bool
	delimiter, quote, escape byte
	null                     string
	forceQuote               []string
}

// readCopyFormat reads COPY's options, in brackets or in the older form without.
func readCopyFormat(words native.Words) (*copyFormat, error) {
	f, given := &copyFormat{}, map[string]string{}
	words.Take("WITH")
	for len(words) > 0 {
		switch {
		case words.Take("(", ")", ",", "FORMAT", "TEXT", "FREEZE ON", "FREEZE"):
		case words.Take("FORCE QUOTE *", "FORCE_QUOTE *"):
			f.forceQuote = []string{"*"}
		case words.Take("FORCE QUOTE", "FORCE_QUOTE ("):
			for more := true; more; more = words.Take(",") {
				name, _ := words.Name()
				f.forceQuote = append(f.forceQuote, name)
			}
		case words.Take("HEADER"):
			rest := words
			value, _ := rest.Value()
			f.header = !slices.Contains(native.FalseWords, strings.ToLower(value))
			if !f.header || slices.Contains(native.TrueWords, strings.ToLower(value)) {
				words = rest
			}
		default:
			switch name, _ := words.Value(); name {
			case "text":
			case "csv", "binary":
				f.csv, f.binary = name == "csv", name == "binary"
			case "delimiter", "null", "quote", "escape", "encoding":
				words.Take("AS")
				given[name], _ = words.Value()
			default:
				return nil, native.Errorf("0A000", "the option %.64q of COPY is not served", name)
			}
		}
	}
	delimiter, quote := "\t", cmp.Or(given["quote"], `"`)
	f.null = `\N`
	if f.csv {
		delimiter, f.null = ",", ""
	}
	null, hasNull := given["null"]
	if hasNull {
		f.null = null
	}
	marks := cmp.Or(given["delimiter"], delimiter) + quote + cmp.Or(given["escape"], quote)
	encoding := strings.ReplaceAll(strings.ToLower(cmp.Or(given["encoding"], "utf8")), "-", "")
	if len(marks) != 3 || strings.ContainsAny(marks+f.null, "\r\n") || marks[0] == marks[1] || encoding != "utf8" {
		return nil, native.Errorf("22023", "COPY takes UTF-8, and one byte each as its delimiter, quote and escape")
	}
	f.delimiter, f.quote, f.escape = marks[0], marks[1], marks[2]
	return f, nil
}

func (f *copyFormat) code() uint16 {
	if f.binary {
		return binaryFormat
	}
	return textFormat
}

// appendField writes the field at a place in its line. A nil one is NULL.
func (f *copyFormat) appendField(out []byte, place int, field []byte, quoted bool) []byte {
	if place > 0 {
		out = append(out, f.delimiter)
	}
	needsQuotes := func(c byte) bool { return c == f.delimiter || c == f.quote || c == '\n' || c == '\r' }
	switch {
	case field == nil:
		return append(out, f.null...)
	case !f.csv:
		for _, c := range field {
			if c < ' ' && strings.IndexByte(controls, c) >= 0 {
				out, c = append(out, '\\'), controlLetters[strings.IndexByte(controls, c)]
			} else if c == '\\' || c == f.delimiter {
				out = append(out, '\\')
			}
			out = append(out, c)
		}
		return out
	case !quoted && string(field) != f.null && !slices.ContainsFunc(field, needsQuotes):
		return append(out, field...)
	}
	out = append(out, f.quote)
	for _, c := range field {
		if c == f.quote || c == f.escape {
			out = append(out, f.escape)
		}
		out = append(out, c)
	}
	return append(out, f.quote)
}

// eachRow reads the rows of data, with nil for NULL.
func (f *copyFormat) eachRow(data []byte, use func(fields [][]byte) error) error {
	read, skips := f.readLine, f.header
	if f.binary {
		// An empty COPY may have no header.
		rest, hasHeader := bytes.CutPrefix(data, []byte(binaryHeader))
		if !hasHeader && len(data) > 0 {
			return errCopyData
		}
		read, data, skips = readBinaryRow, rest, false
	}
	for ; len(data) > 0; skips = false {
		fields, rest, err := read(data)
		if err == nil && fields != nil && !skips {
			err = use(fields)
		}
		if err != nil {
			return err
		}
		data = rest
	}
	return nil
}

func readBinaryRow(data []byte) (fields [][]byte, rest []byte, err error) {
	if len(data) < 2 {
		return nil, nil, errCopyData
	}
	count, rest := int16(binary.BigEndian.Uint16(data)), data[2:]
	for range count {
		if len(rest) < 4 || int(int32(binary.BigEndian.Uint32(rest))) > len(rest)-4 {
			return nil, nil, errCopyData
		}
		size := int32(binary.BigEndian.Uint32(rest))
		var field []byte
		if size >= 0 {
			field = rest[4:][:size]
		}
		fields, rest = append(fields, field), rest[4+len(field):]
	}
	return fields, rest, nil
}

var (
	lastLine   = regexp.MustCompile(`^\\\.(\r?\n|$)`)
	textEscape = regexp.MustCompile(`(?s)^\\(x[0-9A-Fa-f]{1,2}|[0-7]{1,3})`)
)

// readLine reads a row of text or CSV.
func (f *copyFormat) readLine(data []byte) (fields [][]byte, rest []byte, err error) {
	if data[0] == '\\' && lastLine.Match(data[:min(len(data), 4)]) {
		return nil, nil, nil
	}
	field, start, quoted := []byte{}, 0, false
	for i := 0; ; i++ {
		c, next := byte('\n'), -1
		if i < len(data) {
			c = data[i]
		}
		if i+1 < len(data) {
			next = int(data[i+1])
		}
		switch {
		case quoted && i >= len(data), len(fields) > maxParameters:
			return nil, nil, errCopyData
		case quoted && c == f.escape && (next == int(f.quote) || next == int(f.escape)):
			i++
			field = append(field, data[i])
		case f.csv && c == f.quote:
			quoted = !quoted
		case !f.csv && c == '\\' && next >= 0:
			value, size := unescape(data[i:])
			field, i = append(field, value), i+size-1
		case quoted || c != f.delimiter && c != '\n' && c != '\r':
			field = append(field, c)
		default:
			if string(data[start:i]) == f.null {
				field = nil
			}
			fields, field, start = append(fields, field), []byte{}, i+1
			if c == '\r' && next == '\n' {
				start++
			}
			if c != f.delimiter {
				return fields, data[min(start, len(data)):], nil
			}
		}
	}
}

// unescape reads a backslash and what follows it.
func unescape(text []byte) (value byte, size int) {
	digits := textEscape.Find(text[:min(len(text), 4)])
	if digits != nil {
		number, _ := strconv.ParseUint("0"+string(digits[1:]), 0, 16)
		return byte(number), len(digits)
	}
	at := strings.IndexByte(controlLetters, text[1])
	if at >= 0 {
		return controls[at], 2
	}
	return text[1], 2
}
