package pii

import (
	"bytes"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/catalog"
)

const (
	// shortestMatch is the length of a@b.co.
	shortestMatch = 6
	// shortestNumber is the fewest digits of a number cell that any detector matches.
	shortestNumber = 9
	// maxFragment bounds what is dropped from the end of a cut cell.
	maxFragment = 512
)

// Append appends a cell with each match replaced by Redacted, and returns the
// detectors that hit. It allocates only to grow dst.
//
// A value that is only the start of a longer one (cut) loses its last words, as
// they may be the start of a match. With a limit above zero, Append may stop once
// more than limit characters are out: the caller cuts them to its own limit. A
// number or a binary cell with a hit becomes the text Redacted as a whole.
func (d Detectors) Append(dst, value []byte, kind catalog.TypeKind, cut bool, limit int) (out []byte, hits Detectors) {
	if !d.MayMatch(kind, len(value)) && (!cut || d == 0) {
		return append(dst, value...), 0
	}
	switch kind {
	case catalog.KindInteger, catalog.KindDecimal, catalog.KindFloat:
		hits = d.inNumber(value)
		out = append(dst, value...)
	case catalog.KindBinary:
		out, hits = d.appendText(dst, value, cut, limit)
	default:
		return d.appendText(dst, value, cut, limit)
	}
	if hits != 0 {
		out = append(out[:len(dst)], Redacted...)
	}
	return out, hits
}

// shortestOfKind is the length from which a value of each kind can hold a match.
var shortestOfKind = [...]int{
	catalog.KindInteger: shortestNumber, catalog.KindDecimal: shortestNumber, catalog.KindFloat: shortestNumber,
	catalog.KindBoolean: math.MaxInt, catalog.KindTemporal: math.MaxInt, catalog.KindUUID: math.MaxInt, catalog.KindEnum: 0,
}

// MayMatch is false for a whole value that Append would leave as it is, whatever it holds.
func (d Detectors) MayMatch(kind catalog.TypeKind, length int) bool {
	return d != 0 && length >= max(shortestMatch, shortestOfKind[kind])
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
		if len(word) > 4 && !bytes.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf || isDigit(byte(r)) }) {
			break
		}
		start = before
	}
	return start
}

// inNumber looks at a number cell, which matches only if it is whole and positive.
func (d Detectors) inNumber(value []byte) Detectors {
	var room [maxDigits]byte
	digits, point, exponent := room[:0], -1, 0
	for i, c := range value {
		if c|0x20 == 'e' {
			exponent, _ = strconv.Atoi(string(value[i+1:])) // Zero, for what is no number, is right.
			break
		}
		switch {
		case c == '.':
			point = len(digits)
		case isDigit(c) && len(digits) < len(room):
			digits = append(digits, c)
		case c != '0' || point < 0:
			return 0
		}
	}
	if point < 0 {
		point = len(digits)
	}
	length := point + exponent
	if length < shortestNumber || length > len(room) || len(bytes.TrimRight(digits, "0")) > length {
		return 0
	}
	// A float keeps 15 digits for certain: too few for the checksum, and nearly the whole card.
	rounded := len(digits) >= 15 && len(digits) < length
	for len(digits) < length {
		digits = append(digits, '0')
	}
	if rounded && hasIssuer(digits) {
		return d & cardBit
	}
	return d.Find(digits[:length])
}
