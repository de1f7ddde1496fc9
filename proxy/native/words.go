package native

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
)

// maxWords is far above any driver's own statement; a longer one is for the gate.
const maxWords = 512

// Words is what is left to read of a statement that a front end may answer itself.
type Words []syntax.Token

// ReadWords lexes one statement, less its comments and its last semicolon. It
// reports false for several statements, a long one, or one that does not lex.
func ReadWords(dialect syntax.Dialect, sql string) (words Words, ok bool) {
	ended := false
	for token := range syntax.Tokens(dialect, sql) {
		switch {
		case token.Kind == syntax.TokenComment:
		case token.Kind == syntax.TokenSign && token.Text == ";":
			ended = true
		case ended || token.Kind == syntax.TokenInvalid || len(words) == maxWords:
			return nil, false
		default:
			words = append(words, token)
		}
	}
	return words, true
}

// Take reads the first of phrases that comes next. A phrase is keywords and signs, with spaces between.
func (w *Words) Take(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool {
		rest := *w
		for word := range strings.SplitSeq(phrase, " ") {
			if len(rest) == 0 || rest[0].Kind != syntax.TokenWord && rest[0].Kind != syntax.TokenSign || !strings.EqualFold(rest[0].Text, word) {
				return false
			}
			rest = rest[1:]
		}
		*w = rest
		return true
	})
}

// Next reads one token, if it is of one of these kinds.
func (w *Words) Next(kinds ...syntax.TokenKind) (text string, ok bool) {
	if len(*w) == 0 || !slices.Contains(kinds, (*w)[0].Kind) {
		return "", false
	}
	text, *w = (*w)[0].Text, (*w)[1:]
	return text, true
}

// Control is a statement about the client's transaction.
type Control string

// The controls, named as PostgreSQL tags them.
const (
	Begin    Control = "BEGIN"
	Commit   Control = "COMMIT"
	Rollback Control = "ROLLBACK"
	// SetTransaction chooses an isolation level, to no effect, or the session's access mode.
	SetTransaction Control = "SET"
)

// Control reads a whole statement about the transaction and applies it, or returns "".
func (s *Session) Control(words Words) Control {
	var control Control
	forSession, readOnly := false, s.ReadOnly
	switch {
	case words.Take("BEGIN", "START TRANSACTION"):
		control = Begin
	case words.Take("COMMIT", "END"):
		control = Commit
	case words.Take("ROLLBACK", "ABORT"):
		control = Rollback
	case words.Take("SET TRANSACTION"):
		control = SetTransaction
	case words.Take("SET SESSION TRANSACTION", "SET SESSION CHARACTERISTICS AS TRANSACTION"):
		control, forSession = SetTransaction, true
	default:
		return ""
	}
	for len(words) > 0 {
		switch {
		case words.Take("READ ONLY"):
			readOnly = true
		case words.Take("READ WRITE"):
			readOnly = false
		case !words.Take("WORK", "TRANSACTION", ",", "ISOLATION LEVEL", "SERIALIZABLE", "REPEATABLE READ",
			"READ COMMITTED", "READ UNCOMMITTED", "DEFERRABLE", "NOT DEFERRABLE", "AND NO CHAIN", "NO RELEASE"):
			return ""
		}
	}
	if forSession {
		s.ReadOnly = readOnly
	} else if control != SetTransaction {
		s.InTransaction = control == Begin
	}
	return control
}
