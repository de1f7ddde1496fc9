package pii

import (
	"bytes"
	"strings"
)

const (
	tokenMarks    = "._~+/=-"
	hashMarks     = "$./+=,:-"
	shortestDrawn = 16
)

// secret matches the well-known key format that the byte here belongs to.
func (s *scanner) secret(at int) match {
	switch s.text[at] {
	case '_', '-':
		if s.has(at, "-----BEGIN ") {
			return s.privateKey(at)
		}
		return s.prefixedToken(at)
	case '$':
		return s.passwordHash(at)
	case ':':
		if found := s.afterColon(at); found.by != 0 {
			return found
		}
		return s.setting(at)
	case '=':
		return s.setting(at)
	case 'B':
		if s.has(at, "Bearer ") {
			return s.token(at+len("Bearer "), 20, tokenMarks)
		}
	case 'G':
		if s.has(at-1, "SG.") {
			return s.token(at-1, 60, "._-")
		}
	case 'I':
		if s.has(at-1, "AIza") {
			return s.token(at-1, 39, "_-")
		}
		if s.has(at-2, "AKIA") || s.has(at-2, "ASIA") {
			return s.accessKey(at - 2)
		}
	case 'J':
		if s.has(at-2, "eyJ") {
			return s.webToken(at - 2)
		}
	}
	return match{}
}

// accessKey matches an AWS key id: exactly twenty capitals and digits.
func (s *scanner) accessKey(start int) match {
	const length = 20
	end := start
	for end < len(s.text) && end-start <= length && (isUpper(s.text[end]) || isDigit(s.text[end])) {
		end++
	}
	if end-start != length {
		return match{}
	}
	return match{start, end, secretBit}
}

// tokenEnd returns the end of the letters, digits and marks that start here, less a full stop.
func (s *scanner) tokenEnd(at int, marks string) int {
	for at < len(s.text) && (isAlnum(s.text[at]) || strings.IndexByte(marks, s.text[at]) >= 0) {
		at++
	}
	if at > 0 && s.text[at-1] == '.' {
		at--
	}
	return at
}

// token matches a word of at least this length that looks drawn at random: sk-learn-and-friends does not.
func (s *scanner) token(start, shortest int, marks string) match {
	if c, _ := s.charBefore(start); isAlnum(c) {
		return match{}
	}
	end := max(start, s.tokenEnd(start, marks))
	if end-start < shortest {
		return match{}
	}
	if !bytes.ContainsFunc(s.text[start:end], func(r rune) bool { return isDigit(byte(r)) || isUpper(byte(r)) }) {
		return match{end: end - shortest} // Nor can a later part of this word be one.
	}
	return match{start, end, secretBit}
}

// prefixedToken matches the tokens that start with their issuer's mark, which ends here.
func (s *scanner) prefixedToken(mark int) match {
	const longestPrefix = 8
	start := mark
	for start > s.floor && mark-start < longestPrefix && isLetter(s.text[start-1]) {
		start--
	}
	if start > s.floor && start < mark && s.text[start-1] == '\\' {
		start++
	}
	switch string(s.text[start : mark+1]) {
	case "sk_", "rk_", "whsec_", "glpat-", "glrt-", "gldt-", "xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-",
		"GOCSPX-":
		return s.token(start, 24, "_-")
	case "sk-", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "pypi-", "shpat_", "shpss_", "shpca_", "dop_", "dckr_", "xkeysib-":
		return s.token(start, 32, "_-")
	case "npm_", "hf_", "gsk_", "lsq_":
		// No mark follows the prefix, as one does in npm_config_registry.
		found := s.token(mark+1, 32, "")
		found.start = start
		return found
	case "github_":
		if s.has(mark, "_pat_") {
			return s.token(start, 40, "_")
		}
	case "AGE-":
		if s.has(mark, "-SECRET-KEY-") {
			return s.token(start, 40, "-")
		}
	}
	return match{}
}

// webToken matches a JSON Web Token: a header, then parts that follow dots.
func (s *scanner) webToken(start int) match {
	header := s.tokenEnd(start, "_-")
	if header-start >= 16 && s.has(header, ".") {
		if end := s.tokenEnd(header, "._-"); end-header >= 16 || s.cut {
			return match{start, end, secretBit}
		}
	}
	return match{end: header}
}

// privateKey matches a PEM block, to the end of the text if it is not closed.
func (s *scanner) privateKey(start int) match {
	const dashes = "-----"
	rest := s.text[start+len(dashes):]
	label, _, _ := bytes.Cut(rest[:min(len(rest), 64)], []byte(dashes))
	if !bytes.Contains(label, []byte("PRIVATE KEY")) {
		return match{}
	}
	_, rest, _ = bytes.Cut(rest, []byte(dashes+"END "))
	_, rest, _ = bytes.Cut(rest, []byte(dashes))
	return match{start, len(s.text) - len(rest), secretBit}
}

// passwordHash matches the crypt formats, WordPress's, Django's and PostgreSQL's.
func (s *scanner) passwordHash(at int) match {
	for _, scheme := range [...]string{"pbkdf2_sha256", "pbkdf2_sha1", "bcrypt_sha256", "argon2", "SCRAM-SHA-256"} {
		if start := at - len(scheme); start >= s.floor && s.has(start, scheme) {
			return s.token(start, 48, hashMarks+"_")
		}
	}
	scheme, _, closed := bytes.Cut(s.text[at+1:min(len(s.text), at+16)], []byte("$"))
	switch string(scheme) {
	case "1", "2a", "2b", "2x", "2y", "5", "6", "7", "y", "P", "H", "S", "wp", "apr1", "argon2i", "argon2d",
		"argon2id", "scrypt", "pbkdf2", "pbkdf2-sha256", "pbkdf2-sha512":
		if closed {
			found := s.token(at, 30, hashMarks)
			if found.by != 0 && s.has(found.end, ".") {
				found.end++ // A hash may end in a dot.
			}
			return found
		}
	}
	return match{}
}

// afterColon matches the secrets in URLs, and Werkzeug's password hashes.
func (s *scanner) afterColon(at int) match {
	const slack = "://hooks.slack.com/services/"
	switch {
	case s.has(at, slack):
		return s.token(at+len(slack), 32, "/")
	case s.has(at, "://"):
		return s.urlPassword(at + len("://"))
	case s.has(at, `:\/\/`):
		return s.urlPassword(at + len(`:\/\/`))
	case s.has(at-len("pbkdf2"), "pbkdf2:"), s.has(at-len("scrypt"), "scrypt:") && s.digitsEnd(at+1) > at+1:
		return s.token(at-len("pbkdf2"), 48, hashMarks)
	}
	return match{}
}

// urlPassword matches the user and the password of user:password@host.
func (s *scanner) urlPassword(at int) match {
	authority := s.text[at:min(len(s.text), at+maxWord)]
	if end := bytes.IndexAny(authority, "/ \t\r\n\"<>"); end >= 0 {
		authority = authority[:end]
	}
	colon, sign := bytes.IndexByte(authority, ':'), bytes.LastIndexByte(authority, '@')
	if colon < 0 || sign <= colon+1 {
		return match{}
	}
	// The user goes too, as it may be an address.
	return match{at, at + sign, secretBit}
}
