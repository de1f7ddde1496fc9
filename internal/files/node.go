package files

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
)

// Node is a value in a document, read strictly: each accessor fails, naming the
// file, line and key, on anything but what it asks for. The zero Node is an
// absent value, which reads as an empty table or list.
type Node struct {
	value  any
	source *source
	parent *Node
	// key is the name in the parent table, or the place from 1 in the parent list.
	key string
}

type source struct {
	name string
	toml []byte
}

// Present reports whether the document holds the node.
func (n Node) Present() bool { return n.source != nil }

// Key is the node's name in its table, as written.
func (n Node) Key() string { return n.key }

// Errorf returns an error placed at the node.
func (n Node) Errorf(format string, args ...any) error {
	problem := fmt.Errorf(format, args...)
	if !n.Present() {
		return problem
	}
	var path, shown []string
	for at := &n; at.parent != nil; at = at.parent {
		path, shown = append(path, at.key), append(shown, showKey(at.key))
	}
	slices.Reverse(path)
	slices.Reverse(shown)
	place := n.source.name
	line := lineOf(n.source.toml, path)
	if line > 0 {
		place += ":" + strconv.Itoa(line)
	}
	if len(shown) > 0 {
		place += ": " + strings.Join(shown, ".")
	}
	return fmt.Errorf("%s: %w", place, problem)
}

// showKey hides a key that is too odd to be a name: it may be pasted text.
func showKey(key string) string {
	const ordinary = "abcdefghijklmnopqrstuvwxyz0123456789_-."
	if len(key) > 64 || strings.Trim(strings.ToLower(key), ordinary) != "" || HoldsSecret(key) {
		return "(key not shown)"
	}
	return key
}

// Entries returns the members of a table whose keys are the user's own names, sorted.
func (n Node) Entries() ([]Node, error) {
	table, ok := n.value.(map[string]any)
	if !ok && n.Present() {
		return nil, n.Errorf("want a table")
	}
	entries := make([]Node, 0, len(table))
	for _, key := range slices.Sorted(maps.Keys(table)) {
		entries = append(entries, Node{value: table[key], source: n.source, parent: &n, key: key})
	}
	return entries, nil
}

// Fields returns the members of a table by their lower-case names. Letter case
// is free, but a key outside known, or one in two spellings, is an error.
func (n Node) Fields(known ...string) (map[string]Node, error) {
	entries, err := n.Entries()
	if err != nil {
		return nil, err
	}
	fields := make(map[string]Node, len(entries))
	for _, entry := range entries {
		name := strings.ToLower(entry.key)
		if fields[name].Present() {
			return nil, entry.Errorf("the key is there twice, in different letter case; keep one")
		}
		if !slices.Contains(known, name) {
			return nil, entry.unknown(known)
		}
		fields[name] = entry
	}
	return fields, nil
}

func (n Node) unknown(known []string) error {
	closest := refusal.Closest(n.key, slices.Values(known))
	switch {
	case NamesSecret(n.key) && !NamesSecret(closest):
		return n.Errorf("%w", ErrSecret)
	case closest != "":
		return n.Errorf("unknown key; did you mean %s?", closest)
	}
	return n.Errorf("unknown key (want %s)", Alternatives(known))
}

// Alternatives words a list of choices: "a, b or c".
func Alternatives[T ~string](choices []T) string {
	var text strings.Builder
	for i, choice := range choices {
		switch {
		case i > 0 && i == len(choices)-1:
			text.WriteString(" or ")
		case i > 0:
			text.WriteString(", ")
		}
		text.WriteString(string(choice))
	}
	return text.String()
}

// List returns the items of an array, or of an array of tables.
func (n Node) List() ([]Node, error) {
	list, ok := n.value.([]any)
	_, isTable := n.value.(map[string]any)
	if isTable {
		return nil, n.Errorf("want a list; a list of tables is written [[%s]]", showKey(n.key))
	}
	if !ok && n.Present() {
		return nil, n.Errorf("want a list, in square brackets")
	}
	items := make([]Node, len(list))
	for i, value := range list {
		items[i] = Node{value: value, source: n.source, parent: &n, key: strconv.Itoa(i + 1)}
	}
	return items, nil
}

// Text returns a string as written, or "" for an absent node.
func (n Node) Text() (string, error) { return scalar[string](n, "text in quotes") }

// Bool returns a boolean, or false for an absent node.
func (n Node) Bool() (bool, error) { return scalar[bool](n, "true or false, without quotes") }

// Int returns a whole number, or 0 for an absent node.
func (n Node) Int() (int64, error) {
	number, ok := n.value.(json.Number)
	if ok {
		if whole, err := number.Int64(); err == nil {
			return whole, nil
		}
	}
	return scalar[int64](n, "a whole number, without quotes or a point")
}

// Float returns a finite or infinite number, whole or not, or 0 for an absent node.
func (n Node) Float() (float64, error) {
	switch number := n.value.(type) {
	case int64:
		return float64(number), nil
	case json.Number:
		if value, err := number.Float64(); err == nil {
			return value, nil
		}
	}
	return scalar[float64](n, "a number, without quotes")
}

// IsText reports whether the node is a string, for keys that take two forms.
func (n Node) IsText() bool {
	_, ok := n.value.(string)
	return ok
}

func scalar[T any](n Node, want string) (T, error) {
	value, ok := n.value.(T)
	if !ok && n.Present() {
		return value, n.Errorf("want %s", want)
	}
	return value, nil
}
