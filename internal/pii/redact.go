package pii

import (
	"bytes"
	"regexp"
	"sync"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/catalog"
)

const (
	// shortestMatch is the length of a@b.co.
	shortestMatch = 6
	// maxFragment bounds what is dropped from the end of a cut cell.
	maxFragment = 512
)

// Append appends a cell with each match replaced by Redacted, and returns the
// detectors that hit. It allocates only to grow dst.
//
// A value that is only the start of a longer one (cut) loses its last words, as
// they may be the start of a match. With a limit above zero, Append may stop once
// more than limit characters are out: the caller cuts them to its own limit. A
// binary cell with a hit becomes the text Redacted as a whole.
func (d Detectors) Append(dst, value []byte, kind catalog.TypeKind, cut bool, limit int) (out []byte, hits Detectors) {
	if !d.MayMatch(kind, len(value)) && (!cut || d == 0) {
		return append(dst, value...), 0
	}
	// The spaces that fill a char(n) would tell how long a match was, so a cell with a hit loses them.
	text, padded := value, isPaddedArray(value)
	if !cut {
		text = bytes.TrimRight(value, " ")
	}
	if padded {
		limit = 0
	}
	out, hits = d.appendText(dst, text, cut, limit)
	switch {
	case hits == 0 && len(out)-len(dst) == len(text):
		return append(out, value[len(text):]...), 0
	case hits == 0:
		return out, 0
	case kind == catalog.KindBinary:
		return append(out[:len(dst)], Redacted...), hits
	case padded:
		return append(out[:len(dst)], elementPadding().ReplaceAll(out[len(dst):], []byte("$1"))...), hits
	}
	return out, hits
}

// isPaddedArray reports whether a value is a PostgreSQL array or row with an element that ends in a space.
func isPaddedArray(value []byte) bool {
	return len(value) > 0 && (value[0] == '{' || value[0] == '(') &&
		(bytes.Contains(value, []byte(`  "`)) || bytes.Contains(value, []byte(` ",`)) ||
			bytes.Contains(value, []byte(` "}`)))
}

var elementPadding = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` +("[,})])`) })

// MayMatch is false for a whole value that Append would leave as it is, whatever it holds.
// Detectors read text: a column of numbers is masked or shown as a whole.
func (d Detectors) MayMatch(kind catalog.TypeKind, length int) bool {
	return d != 0 && length >= shortestMatch && !kind.HoldsNoText()
}

// IsNumber reports whether text is one number and nothing else: digits, with perhaps
// a minus sign, a fraction, or the X that ends an ISBN.
func IsNumber(text []byte) bool {
	text = bytes.TrimPrefix(bytes.TrimRight(text, " "), []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	if len(text) >= 10 {
		whole = bytes.TrimSuffix(whole, []byte("X"))
	}
	return len(whole) > 0 && countDigits(whole) == len(whole) && countDigits(fraction) == len(fraction)
}

// Find returns the detectors that match somewhere in text.
func (d Detectors) Find(text []byte) (hits Detectors) {
	s := scanner{text: text, on: d}
	for found := s.next(len(text)); found.by != 0; found = s.next(len(text)) {
		hits |= found.by
	}
	return hits
}

func (d Detectors) appendText(dst, value []byte, cut bool, limit int) (out []byte, hits Detectors) {
	keep := len(value)
	if cut {
		keep = fragmentStart(value)
	}
	limited := limit > 0 && limit < len(value)
	enough := len(dst) + (limit+1)*utf8.UTFMax
	s := scanner{text: value, on: d, cut: cut}
	for copied := 0; copied < keep && (!limited || len(dst) < enough); {
		end := keep
		if limited {
			end = runeStart(value[:keep], min(keep, copied+enough-len(dst)))
		}
		found := s.next(end)
		if found.by == 0 || found.start >= end {
			return append(dst, value[copied:end]...), hits
		}
		dst = append(append(dst, value[copied:found.start]...), Redacted...)
		copied, hits = found.end, hits|found.by
	}
	return dst, hits
}

// runeStart moves at forward, out of the middle of a character.
func runeStart(text []byte, at int) int {
	for stop := min(len(text), at+utf8.UTFMax-1); at < stop && !utf8.RuneStart(text[at]); {
		at++
	}
	return at
}

// fragmentStart returns where a match that the end of text splits could begin:
// at the last word, or at the groups of a number or an IBAN that lead up to it.
func fragmentStart(text []byte) int {
	floor := runeStart(text, max(0, len(text)-maxFragment))
	start := floor + bytes.LastIndexByte(text[floor:], ' ') + 1
	for start > floor {
		before := floor + bytes.LastIndexByte(text[floor:start-1], ' ') + 1
		word := text[before : start-1]
		if len(word) > 4 && !bytes.ContainsFunc(word,
			func(r rune) bool { return r >= utf8.RuneSelf || isDigit(byte(r)) }) {
			break
		}
		start = before
	}
	return start
}
