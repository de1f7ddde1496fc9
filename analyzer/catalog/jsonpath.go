package catalog

import (
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// JSONPath names a part of a JSON value by its keys, joined with dots. It passes
// through arrays: items.sku is the sku of every item.
type JSONPath string

// ParseJSONPath checks a path. It may start with "$.", as in SQL.
func ParseJSONPath(text string) (JSONPath, error) {
	text = strings.TrimPrefix(strings.TrimSpace(text), "$.")
	for key := range strings.SplitSeq(text, ".") {
		if !IsPathKey(key) {
			return "", errors.New("want keys joined by dots, such as error.type, each of up to 64 letters, digits, _ or -; " +
				"a path passes through arrays with no index")
		}
	}
	return JSONPath(text), nil
}

// IsPathKey reports whether a key can be part of a path. Every engine reads such a key alike.
func IsPathKey(key string) bool {
	first, _ := utf8.DecodeRuneInString(key)
	isOther := func(r rune) bool { return r != '_' && r != '-' && !unicode.In(r, unicode.L, unicode.M, unicode.Nd) }
	return (first == '_' || unicode.IsLetter(first)) && utf8.RuneCountInString(key) <= 64 &&
		!strings.ContainsFunc(key, isOther)
}

// Child returns the path of a key inside p, which is empty for the whole value.
func (p JSONPath) Child(key string) JSONPath {
	if p == "" {
		return JSONPath(key)
	}
	return p + "." + JSONPath(key)
}

// Contains reports whether other is p, or lies inside it.
func (p JSONPath) Contains(other JSONPath) bool {
	rest, found := strings.CutPrefix(string(other), string(p))
	return found && (rest == "" || p == "" || rest[0] == '.')
}

// Within reports whether any of the paths contains p.
func (p JSONPath) Within(paths []JSONPath) bool {
	return slices.ContainsFunc(paths, func(open JSONPath) bool { return open.Contains(p) })
}
