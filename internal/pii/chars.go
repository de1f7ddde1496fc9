package pii

import (
	"unicode"
	"unicode/utf8"
)

// escapeSize is the length of \u0040.
const escapeSize = 6

func isDigit(c byte) bool  { return c-'0' < 10 }
func isUpper(c byte) bool  { return c-'A' < 26 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }
func isAlnum(c byte) bool  { return isDigit(c) || isLetter(c) }
func isHex(c byte) bool    { return isDigit(c) || (c|0x20)-'a' < 6 }

// char returns the character at an offset as ASCII, or 0 if it has no such
// form, and the offset of the next one.
func (s *scanner) char(at int) (c byte, next int) {
	if at >= len(s.text) {
		return 0, at
	}
	if c = s.text[at]; c < utf8.RuneSelf && c != '\\' && c != '%' {
		return c, at + 1
	}
	r, next := s.runeAt(at)
	return toASCII(r), next
}

// charBefore is char, backwards. It never looks into the last match.
func (s *scanner) charBefore(at int) (c byte, start int) {
	r, start := s.runeBefore(at)
	if start > s.floor && s.text[start-1] == '\\' && (r == 't' || r == 'n' || r == 'r') {
		return '\n', start - 1
	}
	return toASCII(r), start
}

// runeAt reads JSON's \u escapes too, and the marks that a URL encodes.
func (s *scanner) runeAt(at int) (r rune, next int) {
	if r, ok := s.escape(at); ok {
		return r, at + escapeSize
	}
	if r, next := s.percent(at); r != 0 {
		return r, next
	}
	r, size := utf8.DecodeRune(s.text[at:])
	return r, at + size
}

func (s *scanner) runeBefore(at int) (r rune, start int) {
	if at <= s.floor {
		return 0, at
	}
	if start = at - escapeSize; start >= s.floor && s.text[start] == '\\' {
		if r, ok := s.escape(start); ok {
			return r, start
		}
	}
	for _, start := range [...]int{at - len("%40"), at - len("%2540")} {
		if start >= s.floor && s.text[start] == '%' {
			if r, next := s.percent(start); r != 0 && next == at {
				return r, start
			}
		}
	}
	r, size := utf8.DecodeLastRune(s.text[s.floor:at])
	return r, at - size
}

func (s *scanner) escape(at int) (r rune, ok bool) {
	if len(s.text)-at < escapeSize || s.text[at] != '\\' || s.text[at+1] != 'u' {
		return 0, false
	}
	for _, c := range s.text[at+2 : at+escapeSize] {
		if !isHex(c) {
			return 0, false
		}
		r = r<<4 | rune(alnumValue(c))
	}
	return r, true
}

// percent reads a space or a mark that is URL-encoded, once or twice, and returns 0 for anything else.
func (s *scanner) percent(at int) (r rune, next int) {
	if !s.has(at, "%") {
		return 0, at
	}
	if next = at + len("%40"); s.has(at, "%25") {
		next += len("25")
	}
	if next > len(s.text) || !isHex(s.text[next-2]) || !isHex(s.text[next-1]) {
		return 0, at
	}
	if c := byte(alnumValue(s.text[next-2])<<4 | alnumValue(s.text[next-1])); c < utf8.RuneSelf && !isAlnum(c) {
		return rune(c), next
	}
	return 0, at
}

// alnumValue counts 0 to 9, then A as 10 and on.
func alnumValue(c byte) int {
	if isDigit(c) {
		return int(c - '0')
	}
	return int(c|0x20-'a') + 10
}

// toASCII folds full-width forms, Arabic digits, odd spaces and dashes.
func toASCII(r rune) byte {
	switch {
	case r < utf8.RuneSelf:
		return byte(r)
	case r >= '！' && r <= '～':
		return byte(r - '！' + '!')
	case r >= 0x660 && r <= 0x669, r >= 0x6F0 && r <= 0x6F9:
		return byte(r&0xF) + '0'
	case r >= '‐' && r <= '―', r == '−', r == 'ー', r == 0xAD:
		return '-'
	case r == '’':
		return '\''
	case r == 0x200B, r == 0x2060, r == 0xFEFF, unicode.Is(unicode.Zs, r):
		return ' '
	}
	return 0
}
