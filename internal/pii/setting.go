package pii

import (
	"bytes"
	"slices"
	"strings"
)

// secrecy is what the name of a setting says of its value.
type secrecy uint8

const (
	public secrecy = iota
	// chosen values are passwords, and may look like anything.
	chosen
	// drawn values are secret only if they look random: token=ETH is not.
	drawn
	// schemed values are drawn ones that follow a word such as Basic.
	schemed
)

// setting matches the value after the = or : here, if its name is a secret's: in a
// connection string, a query string, a header, JSON, YAML or PHP's serialised form.
func (s *scanner) setting(sign int) match {
	nameEnd, start := sign, sign+1
	if s.has(sign-len(`";s`), `";s:`) {
		nameEnd, start = sign-len(`;s`), s.digitsEnd(start)+1
	}
	for nameEnd > s.floor && sign-nameEnd < 3 && isPadding(s.text[nameEnd-1]) {
		nameEnd--
	}
	if nameEnd <= s.floor {
		return match{}
	}
	kind := secrecyOf(s.text[s.floor:nameEnd])
	if kind == public {
		return match{}
	}
	if s.has(sign, "=>") {
		start++
	}
	// In "password= user=ann", the password is empty.
	for mayPad := s.text[sign] == ':' || nameEnd < sign; mayPad && s.has(start, " "); {
		start++
	}
	quote := s.quoteAt(start)
	start = min(start+len(quote), len(s.text))
	switch {
	case kind == schemed:
		if scheme := s.tokenEnd(start, ""); s.has(scheme, " ") && scheme-start < shortestDrawn {
			start = scheme + 1
		}
		return s.token(start, shortestDrawn, tokenMarks)
	case kind == drawn:
		return s.token(start, shortestDrawn, tokenMarks)
	case quote != "":
		return s.password(start, s.quoteEnd(start, quote))
	}
	return s.barePassword(nameEnd, sign, start)
}

func isPadding(c byte) bool { return c == '"' || c == ' ' || c == '\'' || c == '\\' }

// secrecyOf reads the end of a name. The last letter rules most names out.
func secrecyOf(name []byte) secrecy {
	switch last := name[len(name)-1] | 0x20; {
	case last == 'd' && endsIn(name, "password", "passwd", "pwd"), last == 'e' && endsIn(name, "passphrase"),
		last == 't' && endsIn(name, "secret"):
		return chosen
	case last == 'n' && endsIn(name, "authorization"):
		return schemed
	case last == 'n' && endsIn(name, "token"):
		return drawn
	case last == 'y' && endsIn(name, "key"):
		stem := bytes.TrimRight(name[:len(name)-len("key")], "_- ")
		if endsIn(stem, "api", "access", "secret", "private", "account", "auth", "signing", "encryption") {
			return drawn
		}
	}
	return public
}

// endsIn ignores letter case.
func endsIn(name []byte, endings ...string) bool {
	for _, ending := range endings {
		if at := len(name) - len(ending); at >= 0 && name[at]|0x20 == ending[0] &&
			bytes.EqualFold(name[at:], []byte(ending)) {
			return true
		}
	}
	return false
}

// quoteAt returns the quote that opens here, which is escaped in JSON inside JSON.
func (s *scanner) quoteAt(at int) string {
	for _, quote := range [...]string{`"`, `'`, `\"`} {
		if s.has(at, quote) {
			return quote
		}
	}
	return ""
}

// quoteEnd returns where a quote closes, or else the end of the text.
func (s *scanner) quoteEnd(at int, quote string) int {
	for at < len(s.text) && !s.has(at, quote) {
		switch {
		case quote == `\"` && s.has(at, `\\\"`):
			at += len(`\\\"`)
		case s.text[at] == '\\':
			at += 2
		default:
			at++
		}
	}
	return min(at, len(s.text))
}

// barePassword matches a value with no quotes, whose end depends on the format around it.
func (s *scanner) barePassword(nameEnd, sign, start int) match {
	const longestWord = 64
	name := bytes.TrimRightFunc(s.text[max(s.floor, nameEnd-longestWord):nameEnd],
		func(r rune) bool { return r < 0x80 && isLetter(byte(r)) })
	stops, inProse := " \t\r\n\"", false
	switch {
	case s.has(start, "-----"), s.has(start, "/") && endsIn(s.text[:nameEnd], "pwd"):
		return match{} // A PEM block has its own detector, and PWD is a folder.
	case s.quoteAt(nameEnd) != "":
		stops += `,{}[]\`
	case s.text[sign] == ':':
		inProse = true
	case bytes.HasSuffix(name, []byte(";")):
		stops = "\r\n\";"
	default:
		stops += "&"
	}
	value := s.text[start:]
	if stop := bytes.IndexAny(value, stops); stop >= 0 {
		value = value[:stop]
	}
	// "Forgot password: cannot log in" holds none.
	if inProse && len(value) < longestWord && !bytes.ContainsAny(value, "0123456789@#$%^&_") {
		return match{}
	}
	end := start + len(value)
	if len(value) > 0 && isDigit(value[len(value)-1]) {
		end = s.groupsEnd(end)
	}
	return s.password(start, end)
}

var notPasswords = []string{"true", "false", "null", "none", "[filtered]", "[redacted]", Redacted}

// password matches anything but a flag, or a value that was hidden already.
func (s *scanner) password(start, end int) match {
	const shortest = 4
	value := s.text[start:end]
	if len(value) < shortest || len(bytes.Trim(value, "*")) == 0 ||
		slices.ContainsFunc(notPasswords, func(word string) bool {
			return len(word) == len(value) && strings.EqualFold(word, string(value))
		}) {
		return match{}
	}
	return match{start, end, secretBit}
}
