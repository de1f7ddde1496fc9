package pii

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// email matches an address around the at sign between these offsets.
func (s *scanner) email(sign, after int) match {
	if s.on&emailBit != 0 {
		if end := s.domainEnd(after); end > 0 && !isImageScale(s.text[after:end]) {
			if start := s.localStart(sign); start < sign {
				return match{start, end, emailBit}
			}
		}
	}
	return match{end: after}
}

// isImageScale reports whether a domain is the end of a name such as logo@2x.png.
func isImageScale(domain []byte) bool {
	format, scaled := bytes.CutPrefix(bytes.TrimLeft(domain, "0123456789."), []byte("x."))
	return scaled && isDigit(domain[0]) && len(format) <= len("webp") &&
		endsIn(format, "png", "jpg", "jpeg", "gif", "svg", "webp", "avif")
}

// withEnclosingEmail widens a match that stands in the local part of an address.
func (s *scanner) withEnclosingEmail(found match) match {
	beforeHost := found.by == secretBit && s.has(found.end, "@")
	if s.on&emailBit == 0 || found.end < s.localEnd || beforeHost {
		return found
	}
	sign := found.end
	for sign < len(s.text) {
		r, next := s.runeAt(sign)
		if !inLocalPart(r) {
			break
		}
		sign = next
	}
	s.localEnd = sign
	if c, after := s.char(sign); c == '@' && sign-found.start < maxWord {
		if address := s.email(sign, after); address.by != 0 && address.start < found.end {
			return match{min(found.start, address.start), address.end, found.by | emailBit}
		}
	}
	return found
}

func (s *scanner) localStart(sign int) int {
	start := sign
	last, _ := s.runeBefore(sign)
	for at := sign; sign-at < maxWord; {
		r, before := s.runeBefore(at)
		if r == '\\' && at == start && at < sign {
			// The t of \t cannot be told from a first letter, so the backslash goes with it.
			start = before
			for start > s.floor && sign-start < maxWord && s.text[start-1] == '\\' {
				start--
			}
			break
		}
		if !inLocalPart(r) || unspaced(r) && !unspaced(last) {
			break
		}
		if at = before; toASCII(r) != '\'' && r != '.' {
			start = at
		}
	}
	return start
}

// domainEnd returns the end of a domain name that starts here, or 0.
func (s *scanner) domainEnd(at int) (end int) {
	dotted, label, letters := false, 0, 0
	for last := rune(0); at < len(s.text); {
		r, next := s.runeAt(at)
		switch c := toASCII(r); {
		case c == '.' && label > 0:
			dotted, label, letters = true, 0, 0
		case isDigit(c) || r == '-' || r == '_':
			label++
		case isWordRune(r) && (label == 0 || unspaced(r) == unspaced(last)):
			label, letters = label+1, letters+1
			if dotted && letters >= 2 {
				end = next
			}
		default:
			return end
		}
		last, at = r, next
	}
	return end
}

func inLocalPart(r rune) bool {
	switch c := toASCII(r); c {
	case '.', '_', '%', '+', '\'':
		return true
	default:
		return r == '-' || isDigit(c) || isWordRune(r)
	}
}

func isWordRune(r rune) bool {
	if r < utf8.RuneSelf {
		return isLetter(byte(r))
	}
	return unicode.IsLetter(r) || unicode.IsMark(r)
}

// unspaced reports whether r is of a script that puts no space before an address.
func unspaced(r rune) bool {
	return r >= 0xE00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}
