package pii

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/catalog"
)

// maxPattern bounds a pattern, in bytes.
const maxPattern = 1024

// Pattern names columns as schema.table.column. A star may fill, start or end a
// part. Inside double quotes, dots and stars are ordinary characters.
type Pattern string

// ParsePattern checks text and returns it in its one canonical spelling.
func ParsePattern(text string) (Pattern, error) {
	if len(text) > maxPattern {
		return "", fmt.Errorf("a column pattern is at most %d bytes long", maxPattern)
	}
	parts, err := splitPattern(text)
	if err != nil {
		return "", fmt.Errorf("not a column pattern: %w", err)
	}
	return parts.pattern(), nil
}

// Exact returns the pattern that names this column and no other.
func Exact(name catalog.ColumnName) Pattern {
	return segments{{text: name.Schema}, {text: name.Table}, {text: name.Column}}.pattern()
}

// InSchemas returns the pattern that names this table's column in every schema that starts with prefix.
func InSchemas(prefix string, name catalog.ColumnName) Pattern {
	return segments{{text: prefix, openEnd: true}, {text: name.Table}, {text: name.Column}}.pattern()
}

// UnmarshalText refuses a stored pattern that is not valid.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePattern(string(text))
	return err
}

// segment is one part of a pattern. A lone star is an empty text with openEnd.
type segment struct {
	text               string
	openStart, openEnd bool
}

type segments [3]segment

func (s segment) wild() bool { return s.openStart || s.openEnd }

func (s segments) wild() bool { return s[0].wild() || s[1].wild() || s[2].wild() }

func (s segments) pattern() Pattern {
	return Pattern(s[0].String() + "." + s[1].String() + "." + s[2].String())
}

func (s segment) String() string {
	text := s.text
	if text == "" && !s.wild() || strings.ContainsAny(text, ".*\"`") ||
		strings.TrimSpace(text) != text || strings.ContainsFunc(text, invisible) {
		text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	if s.openStart {
		text = "*" + text
	}
	if s.openEnd {
		text += "*"
	}
	return text
}

func invisible(r rune) bool {
	return unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.Is(unicode.Cf, r)
}

var errParts = errors.New("want three parts, schema.table.column (the database comes first on MySQL, main on SQLite)")

func splitPattern(text string) (parts segments, err error) {
	if !utf8.ValidString(text) {
		return parts, errors.New("it is not valid UTF-8")
	}
	for i := range parts {
		if parts[i], text, err = cutSegment(text); err != nil {
			return parts, err
		}
		var dotted bool
		if text, dotted = strings.CutPrefix(text, "."); dotted == (i == len(parts)-1) {
			return parts, errParts
		}
	}
	return parts, nil
}

// cutSegment reads one part, up to the dot that ends it.
func cutSegment(text string) (part segment, rest string, err error) {
	text, part.openStart = strings.CutPrefix(strings.TrimSpace(text), "*")
	quoted := strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "`")
	if quoted {
		part.text, rest, err = cutQuoted(text)
	} else {
		part.text, rest, err = cutBare(text)
	}
	if err != nil {
		return part, "", err
	}
	rest, part.openEnd = strings.CutPrefix(rest, "*")
	rest = strings.TrimSpace(rest)
	switch {
	case rest != "" && rest[0] != '.':
		return part, "", errors.New("a star or a quote may only start or end a part")
	case part.text == "" && part.wild():
		return segment{openEnd: true}, rest, nil
	case part.text == "" && !quoted:
		return part, "", errors.New("a part is empty")
	}
	return part, rest, nil
}

func cutBare(text string) (name, rest string, err error) {
	end := strings.IndexAny(text, ".*\"`")
	if end < 0 {
		end = len(text)
	}
	name = strings.TrimSpace(text[:end])
	if strings.ContainsFunc(name, invisible) {
		return "", "", errors.New("it holds an invisible character")
	}
	return name, text[end:], nil
}

// cutQuoted reads a name in the quotes that text starts with; a doubled quote stands for one.
func cutQuoted(text string) (name, rest string, err error) {
	quote := text[:1]
	for rest = text[1:]; ; rest = rest[1:] {
		piece, after, closed := strings.Cut(rest, quote)
		if !closed {
			return "", "", errors.New("a quote is not closed")
		}
		name, rest = name+piece, after
		if !strings.HasPrefix(rest, quote) {
			return name, rest, nil
		}
		name += quote
	}
}
