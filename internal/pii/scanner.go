package pii

import "bytes"

// maxWord bounds how far a match may begin before the byte that reveals it.
const maxWord = 1024

// scanner finds matches in one pass: it skips to the next byte that a match
// must hold, and only there looks around.
type scanner struct {
	text []byte
	on   Detectors
	cut  bool
	// at is where the search goes on, and floor the end of the last match.
	at, floor int
	// wordEnd and localEnd remember looks ahead, so that none is repeated.
	wordEnd, localEnd int
}

// match is a range of the text. Without a detector, end is where to go on.
type match struct {
	start, end int
	by         Detectors
}

// triggers marks the bytes that deserve a look; those above ASCII start
// Arabic digits and full-width forms.
var triggers = [256]bool{
	'0': true, '1': true, '2': true, '3': true, '4': true, '5': true, '6': true, '7': true, '8': true, '9': true,
	'@': true, '%': true, '\\': true, 0xD9: true, 0xDB: true, 0xEF: true,
	'_': true, '-': true, '$': true, ':': true, '=': true, 'B': true, 'G': true, 'I': true, 'J': true,
}

// next returns the next match. It finds all that start before end, and perhaps one more.
func (s *scanner) next(end int) match {
	text := s.text[:s.horizon(end)]
	for at := s.at; ; {
		for at < len(text) && !triggers[text[at]] {
			at++
		}
		if at >= len(text) {
			s.at = at
			return match{}
		}
		found := s.look(at)
		if found.by != 0 {
			found = s.withEnclosingEmail(found)
			found.start = max(found.start, s.floor)
			s.at, s.floor = found.end, found.end
			return found
		}
		at = max(at+1, found.end)
	}
}

// horizon returns how far triggers must be followed for the text before end to be settled.
func (s *scanner) horizon(end int) int {
	const longestLead = 32 // "(+ " or a country code and a space, in any encoding
	if end += longestLead; end >= len(s.text) {
		return len(s.text)
	}
	if end > s.wordEnd {
		s.wordEnd = len(s.text)
		if space := bytes.IndexByte(s.text[end:], ' '); space >= 0 {
			s.wordEnd = end + space
		}
	}
	return min(s.wordEnd, end+maxWord+longestLead)
}

func (s *scanner) look(at int) match {
	c, next := s.char(at)
	switch {
	case isDigit(c):
		if s.on.readsDigits() {
			return s.number(at)
		}
	case s.text[at] == '%' && next > at+1:
		// In LIKE '%4012888888881881%', the sign encodes nothing.
		if isDigit(s.text[at+1]) && s.on.readsDigits() {
			if found := s.number(at + 1); found.by == cardBit {
				return found
			}
		}
		if c == '@' {
			return s.email(at, next)
		}
	case c == '@':
		return s.email(at, next)
	case next == at+1 && s.on&secretBit != 0:
		return s.secret(at)
	}
	return match{end: next}
}

// has reports whether the text at this offset starts with prefix.
func (s *scanner) has(at int, prefix string) bool {
	return at >= 0 && len(s.text)-at >= len(prefix) && string(s.text[at:at+len(prefix)]) == prefix
}
