package files

import (
	"errors"
	"regexp"
	"strings"
	"sync"
)

// ErrSecret refuses a key or a value that looks like a secret.
var ErrSecret = errors.New(
	"this looks like a secret, and no file or argument may hold one; remove it, and the console will ask for it")

// NamesSecret reports whether a key or a flag is named like a secret.
func NamesSecret(name string) bool {
	name = strings.ToLower(name)
	for _, word := range []string{
		"password", "passwd", "passphrase", "pwd", "secret", "token", "apikey", "api_key", "api-key",
	} {
		if strings.Contains(name, word) {
			return true
		}
	}
	return name == "pass"
}

// secretShapes is compiled on first use; HoldsSecret spares most commands that cost.
var secretShapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		`://[^/\s]*:[^\s]*@`,                // scheme://user:password@host
		`(^|[\s=])[^\s:/@=]+:[^\s/][^\s]*@`, // user:password@host
		`(?i:(password|passwd|passphrase|pwd|secret|secret_?(access_?)?key|token|api[_-]?key)\s*=)`,
		`-----BEGIN [A-Z ]*PRIVATE KEY`,
		`\b(hv[sb]\.|gh[pousr]_|github_pat_|glpat-|xox[abpr]-|sk_live_|AKIA|eyJ)[\w-]{16,}`,
	}, "|"))
})

// HoldsSecret reports whether text embeds a password or has the shape of a well-known token.
func HoldsSecret(text string) bool {
	const shortestToken = 19
	if len(text) < shortestToken && !strings.ContainsAny(text, "@=") {
		return false
	}
	return secretShapes().MatchString(text)
}
