package postgres

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// The analyzer reads names as a UTF-8 database does. One in another encoding cuts a long name
// at another character, and may fold letters beyond ASCII. Where that could make it take
// one name for another, and so a masked column for a harmless one, the statement does not run.

const (
	maxNameBytes = 63
	// stemLength is how many characters survive the cut in any encoding.
	stemLength = maxNameBytes / utf8.UTFMax
)

// spelling is a name, and whether the server may lower a letter in it that the analyzer does not.
type spelling struct {
	text  string
	folds bool
}

// checkNames fails if a name that the server may read differently resembles any other.
func (c *conn) checkNames(statement wire.Statement) error {
	if c.encoding == "UTF8" {
		return nil
	}
	doubtful := map[string]spelling{}
	for name := range writtenNames(statement.SQL) {
		if name.folds || isRespelled(name.text, c.encoding) {
			doubtful[stem(name.text)] = name
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	for _, names := range []iter.Seq[spelling]{writtenNames(statement.SQL), storedNames(statement)} {
		for name := range names {
			other, found := doubtful[stem(name.text)]
			if found && other != name {
				return &wire.ServerError{State: "42602", Message: "in " + c.encoding + ", " + other.text +
					" could be taken for " + name.text}
			}
		}
	}
	return nil
}

func writtenNames(sql string) iter.Seq[spelling] {
	return func(yield func(spelling) bool) {
		for token := range syntax.Tokens(syntax.Postgres, sql) {
			bare := token.Kind == syntax.TokenWord
			folds := bare && strings.ContainsFunc(token.Text, func(r rune) bool {
				return r >= utf8.RuneSelf && unicode.ToLower(r) != r
			})
			if (bare || token.Kind == syntax.TokenQuotedName) && !yield(spelling{token.Text, folds}) {
				return
			}
		}
	}
}

// storedNames yields the names that a statement could reach without spelling them.
func storedNames(statement wire.Statement) iter.Seq[spelling] {
	return func(yield func(spelling) bool) {
		for _, relation := range statement.Relations {
			for _, column := range relation.Columns {
				if !yield(spelling{text: column.Name}) {
					return
				}
			}
		}
		if statement.Catalog == nil {
			return
		}
		for _, relation := range statement.Catalog.Relations {
			if !yield(spelling{text: relation.Schema}) || !yield(spelling{text: relation.Table}) {
				return
			}
		}
	}
}

// isRespelled reports whether a name beyond ASCII may be cut by either side, or has EUC_JP's second broken bar.
func isRespelled(name, encoding string) bool {
	size, multibyte := 0, strings.HasPrefix(encoding, "EUC")
	for _, r := range name {
		if multibyte && r >= utf8.RuneSelf {
			size += utf8.UTFMax
		} else {
			size += utf8.RuneLen(r)
		}
	}
	return size > maxNameBytes && size > utf8.RuneCountInString(name) || multibyte && strings.ContainsRune(name, '¦')
}

// stem is what two names share if either side can take them for the same.
func stem(name string) string {
	runes := []rune(strings.ReplaceAll(strings.ToLower(name), "¦", "￤"))
	return string(runes[:min(len(runes), stemLength)])
}
