package syntax

import (
	"regexp"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
)

// The limits on a script.
const (
	MaxScriptLength     = 4 << 20
	MaxScriptStatements = 20_000
	// MaxScriptDDL is lower, since the schema is read again after each.
	MaxScriptDDL = 1000
)

// Part is one statement of a script, with its comments blanked, and the line on which it starts.
type Part struct {
	SQL  string
	Line int
}

var (
	begins  = regexp.MustCompile(`(?i)^(BEGIN(\s+(DEFERRED|IMMEDIATE|EXCLUSIVE))?(\s+(WORK|TRANSACTION))?|START\s+TRANSACTION)$`)
	commits = regexp.MustCompile(`(?i)^(COMMIT|END)(\s+(WORK|TRANSACTION))?$`)
	// goesBack is the comment with which a migration tool starts the part of a file that reverts it.
	goesBack = regexp.MustCompile(`(?i)^[-#\s]+((\+goose\s+|\+migrate\s+|migrate:|!)downs?\b|//@UNDO|create above / drop below)`)
)

// Script splits a file of statements, and leaves out each BEGIN with its COMMIT.
func Script(d Dialect, script string) (parts []Part, err error) {
	if len(script) > MaxScriptLength {
		return nil, refusal.New(refusal.TooComplex, "the script is longer than %d MiB", MaxScriptLength>>20).
			WithHint("send it in several parts")
	}
	l := lexer{dialect: d, sql: strings.TrimPrefix(script, "\ufeff")}
	for kind, started := l.next(), false; kind != endOfText; kind = l.next() {
		if started && kind == TokenComment && goesBack.MatchString(l.raw()) {
			return nil, refusal.New(refusal.StatementKind, "the script holds a migration and also the part that reverts it").
				WithHint("send only what stands above line %d", 1+strings.Count(l.sql[:l.start], "\n"))
		}
		started = started || kind != TokenComment
	}
	open := false
	for _, part := range Split(d, script) {
		switch {
		case !open && begins.MatchString(part.SQL), open && commits.MatchString(part.SQL):
			open = !open
		default:
			parts = append(parts, part)
		}
	}
	switch {
	case open:
		return nil, refusal.New(refusal.Forbidden, "the script has a BEGIN with no COMMIT, so it may be cut short").
			WithHint("end it with COMMIT, or leave both out")
	case parts == nil:
		return nil, refusal.New(refusal.StatementKind, "the script holds no statement")
	case len(parts) > MaxScriptStatements:
		return nil, refusal.New(refusal.TooComplex, "the script holds more than %d statements", MaxScriptStatements).
			WithHint("put many rows in one INSERT, or send it in several parts")
	}
	return parts, nil
}

// Split cuts a text at each semicolon outside a routine's body, or at what MySQL's DELIMITER names.
// It refuses nothing: whatever it cannot read ends up in a part, for Parse to refuse.
func Split(d Dialect, script string) (parts []Part) {
	l := lexer{dialect: d, sql: strings.TrimPrefix(script, "\ufeff")}
	var text strings.Builder
	var body bodyDepth
	delimiter, line, counted, copied := ";", 1, 0, 0
	finish := func() {
		if text.Len() > 0 {
			parts = append(parts, Part{SQL: strings.TrimSpace(text.String()), Line: line})
		}
		text, body = strings.Builder{}, bodyDepth{}
	}
	for kind := l.next(); kind != endOfText; kind = l.next() {
		if text.Len() == 0 && d == MySQL && strings.EqualFold(l.raw(), "DELIMITER") {
			rest, _, _ := strings.Cut(l.sql[l.pos:], "\n")
			delimiter, l.pos = append(strings.Fields(rest), ";")[0], l.pos+len(rest)
			continue
		}
		raw, ends := l.raw(), l.raw() == ";" && delimiter == ";" && body.depth <= 0
		isQuoted := kind == TokenString || kind == TokenQuotedName || kind == TokenComment || kind == TokenInvalid && !isDigit(raw[0])
		if delimiter != ";" && !isQuoted {
			// The lexer takes END$$ for one word, and 1$$ for a fault.
			raw, _, ends = strings.Cut(l.sql[l.start:min(l.pos+len(delimiter)-1, len(l.sql))], delimiter)
			raw = raw[:min(len(raw), l.pos-l.start)]
		} else if ends {
			raw = ""
		}
		if kind == TokenComment {
			raw = blank(raw)
		}
		if text.Len() > 0 {
			text.WriteString(strings.ReplaceAll(l.sql[copied:l.start], "\r\n", "\n") + raw)
		} else if kind != TokenComment {
			line, counted = line+strings.Count(l.sql[counted:l.start], "\n"), l.start
			text.WriteString(raw)
		}
		if ends {
			l.pos = l.start + len(raw) + len(delimiter)
			finish()
		} else if kind != TokenComment {
			body.follow(d, upper(raw))
		}
		copied = l.pos
	}
	finish()
	return parts
}

// bodyDepth counts the blocks that are open in a statement which creates a routine.
type bodyDepth struct {
	first, previous string
	isRoutine       bool
	depth           int
}

func (b *bodyDepth) follow(d Dialect, word string) {
	switch {
	case b.first == "":
		b.first = word
	case b.first != "CREATE" || b.previous == ".":
	case !b.isRoutine:
		b.isRoutine = listed(word, "FUNCTION PROCEDURE TRIGGER") || word == "EVENT" && listed(b.previous, "CREATE REPLACE")
	case word == "BEGIN" && d != Postgres, word == "ATOMIC" && b.previous == "BEGIN" && d == Postgres,
		word == "CASE" && b.previous != "END", b.previous == "END" && d == MySQL && listed(word, "IF LOOP WHILE REPEAT FOR"):
		b.depth++
	case word == "END":
		b.depth--
	}
	b.previous = word
}
