package scan

import (
	"bytes"

	"github.com/locksql/locksql/analyzer/catalog"
)

// maxKeys bounds the keys that one sample remembers.
const maxKeys = 4096

// isStructured reports whether a value is JSON, an array, XML, hstore or key=value pairs.
func isStructured(value []byte) bool {
	switch value[0] {
	case '{', '[', '<':
		return len(value) > 1 && bytes.ContainsAny(value, "}]>\"")
	case '"':
		return bytes.Contains(value, []byte(`"=>`))
	}
	key, rest, _ := bytes.Cut(value, []byte("="))
	return len(bytes.Trim(rest, "=")) > 0 && len(key) > 0 && keyStart(key) == 0
}

// keyStart returns where the name that text ends with begins.
func keyStart(text []byte) int {
	return 1 + bytes.LastIndexAny(text, "\"\\{}[]<>,;:&?/= \t\r\n")
}

// personalKey returns what the first personal key in a structured value names.
// It goes by punctuation alone, since a sampled value may be cut anywhere.
func (r *reader) personalKey(value []byte) category {
	for {
		mark := bytes.IndexAny(value, ":=>")
		if mark < 0 {
			return ""
		}
		key := bytes.TrimRight(value[:mark], "\\\" ")
		value = value[mark+1:]
		if found := r.keyCategory(key[keyStart(key):]); found != "" && holdsData(value) {
			return found
		}
	}
}

// holdsData tells {"email": "a@b.co"} from the preference {"email": true}.
func holdsData(afterKey []byte) bool {
	afterKey = bytes.TrimLeft(afterKey, "> ")
	for _, blank := range []string{"true", "false", "null", "NULL", `""`, `"true"`, `"false"`} {
		if bytes.HasPrefix(afterKey, []byte(blank)) {
			return false
		}
	}
	return true
}

// keyCategory reads a key as it would a column's name.
func (r *reader) keyCategory(key []byte) category {
	if len(key) < 2 || len(key) > maxName || key[0] >= '0' && key[0] <= '9' {
		return ""
	}
	found, known := r.keys[string(key)]
	if known {
		return found
	}
	switch h := readName(string(key), catalog.KindText); {
	case h.category == anyName && h.owner == people:
		found = personName
	case h.certain && (!h.category.isQuasi() || h.category == birthDate):
		found = h.category
	}
	if len(r.keys) < maxKeys {
		r.keys[string(key)] = found
	}
	return found
}
