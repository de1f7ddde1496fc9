package files

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// errLayout is SetTOML's answer for a document in which it finds no sound place for the key.
var errLayout = errors.New("the key cannot be set without rewriting the file")

// SetTOML gives the key at path a value, written as TOML, and leaves every other byte of the document as it
// is. A new key goes after the last one of its table, spelled like it. Names match in any letter case.
func SetTOML(document []byte, path []string, value string) ([]byte, error) {
	text := bytes.TrimPrefix(document, []byte("\ufeff"))
	e := tomlEdit{text: text, path: path, value: value, newline: "\n"}
	if bytes.Contains(text, []byte("\r\n")) {
		e.newline = "\r\n"
	}
	header := "[" + dotted(path[:len(path)-1]) + "]"
	e.insert(len(text), e.newline+header+e.newline+e.pair(len(path)-1)+e.newline)

	var parser unstable.Parser
	parser.Reset(text)
	var table []string
	for parser.NextExpression() {
		expression := parser.Expression()
		if expression.Kind == unstable.KeyValue {
			e.visit(table, expression, false)
			continue
		}
		var end int
		table, end = keyOf(nil, expression)
		if sameKey(table, path[:len(path)-1]) {
			e.insert(e.lineEnd(end), e.newline+e.pair(len(table)))
		}
	}
	edited := slices.Concat(document[:len(document)-len(text)], text[:e.start], []byte(e.with), text[e.end:])
	if _, err := ParseTOML("", edited); err != nil || parser.Error() != nil {
		return nil, errLayout
	}
	return edited, nil
}

// tomlEdit looks for the best place for a key: the bytes from start to end are to be replaced.
type tomlEdit struct {
	text           []byte
	path           []string
	value, newline string

	start, end int
	with       string
	// found says that the key is there already.
	found bool
}

func (e *tomlEdit) visit(table []string, pair *unstable.Node, inline bool) {
	path, keyEnd := keyOf(table, pair)
	end := int(pair.Raw.Offset + pair.Raw.Length)
	switch sibling := sameKey(path[:len(path)-1], e.path[:len(e.path)-1]); {
	case sameKey(path, e.path):
		e.start, e.end, e.with, e.found = end-len(bytes.TrimLeft(e.text[keyEnd:end], " \t=")), end, e.value, true
	case sibling && inline:
		e.insert(end, ", "+e.pair(len(table)))
	case sibling:
		before := e.text[:pair.Raw.Offset]
		indent := before[len(bytes.TrimRight(before, " \t")):]
		e.insert(e.lineEnd(end), e.newline+string(indent)+e.pair(len(table)))
	}
	for members := pair.Value().Children(); pair.Value().Kind == unstable.InlineTable && members.Next(); {
		e.visit(path, members.Node(), true)
	}
}

func (e *tomlEdit) insert(at int, text string) {
	if !e.found {
		e.start, e.end, e.with = at, at, text
	}
}

// pair spells the key and its value, inside a table that gives the first depth names of the path.
func (e *tomlEdit) pair(depth int) string { return dotted(e.path[depth:]) + " = " + e.value }

func (e *tomlEdit) lineEnd(from int) int {
	line, _, _ := bytes.Cut(e.text[from:], []byte("\n"))
	return from + len(bytes.TrimSuffix(line, []byte("\r")))
}

// keyOf returns the path of a pair or a header inside table, and where its key ends.
func keyOf(table []string, node *unstable.Node) (path []string, end int) {
	path = slices.Clone(table)
	for keys := node.Key(); keys.Next(); {
		path, end = append(path, string(keys.Node().Data)), int(keys.Node().Raw.Offset+keys.Node().Raw.Length)
	}
	return path, end
}

func sameKey(a, b []string) bool { return slices.EqualFunc(a, b, strings.EqualFold) }

const bareKeyLetters = "abcdefghijklmnopqrstuvwxyz0123456789_-"

func dotted(path []string) string {
	names := slices.Clone(path)
	for i, name := range names {
		if strings.Trim(strings.ToLower(name), bareKeyLetters) != "" {
			names[i] = strconv.Quote(name)
		}
	}
	return strings.Join(names, ".")
}
