package analyzer

import (
	"strings"
	"unicode/utf8"

	"github.com/locksql/locksql/analyzer/catalog"
)

// equalFoldASCII is the only folding that SQLite does, and all that is certain of MySQL's.
func equalFoldASCII(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		x, y := a[i], b[i]
		if x != y && (x|0x20 != y|0x20 || x|0x20 < 'a' || x|0x20 > 'z') {
			return false
		}
	}
	return true
}

// confusable reports whether MySQL or MariaDB might take two different names for
// one: they ignore the case, and in places the accents, of letters outside ASCII.
func confusable(a, b string) bool {
	const firstCaseless = 0x2E80
	for a != "" && b != "" {
		x, m := utf8.DecodeRuneInString(a)
		y, n := utf8.DecodeRuneInString(b)
		high := max(x, y)
		if !strings.EqualFold(a[:m], b[:n]) && (high < utf8.RuneSelf || high >= firstCaseless) {
			return false
		}
		a, b = a[m:], b[n:]
	}
	return a == "" && b == ""
}

func isASCII(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf })
}

func (a *Analyzer) sameColumn(x, y string) bool {
	return x == y || a.does(foldsColumnNames) && equalFoldASCII(x, y)
}

func (a *Analyzer) sameTable(x, y string) bool {
	return x == y || a.catalog.FoldsTableNames && equalFoldASCII(x, y)
}

func (a *Analyzer) tableKey(name catalog.Name) catalog.Name {
	if !a.catalog.FoldsTableNames {
		return name
	}
	return catalog.Name{Schema: lowerASCII(name.Schema), Table: lowerASCII(name.Table)}
}

func lowerASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r | 0x20
		}
		return r
	}, name)
}

func (a *Analyzer) table(name catalog.Name) *table { return a.tables[a.tableKey(name)] }

func (a *Analyzer) fieldNamed(fields []field, name string) *field {
	for i := range fields {
		if a.sameColumn(fields[i].name, name) {
			return &fields[i]
		}
	}
	return nil
}
