package files

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// ParseTOML reads the document that errors will call name. No error from it or
// from its nodes quotes a value, which could be a secret in the wrong place.
func ParseTOML(name string, data []byte) (Node, error) {
	text, err := Text(data)
	if err != nil {
		return Node{}, fmt.Errorf("%s: %w", name, err)
	}
	if err := checkCost(name, text); err != nil {
		return Node{}, err
	}
	root := map[string]any{}
	if err := toml.Unmarshal(text, &root); err != nil {
		return Node{}, syntaxError(name, text, err)
	}
	return Node{value: root, source: &source{name: name, toml: text}}, nil
}

// syntaxError replaces the library's message, which may quote the document.
func syntaxError(name string, text []byte, err error) error {
	located, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: not valid TOML", name)
	}
	row, column := located.Position()
	advice := adviceOnSaving(text, row)
	switch {
	case strings.Contains(located.Error(), "already"):
		advice = "this key or table is defined twice"
	case advice != "":
	case strings.Contains(located.Error(), "escape"):
		advice = "double each backslash, or use 'single quotes'"
	default:
		advice = `write key = "text", key = 123, key = true or [table], and close every quote and bracket`
	}
	return fmt.Errorf("%s:%d:%d: not valid TOML: %s", name, row, column, advice)
}

// lineOf returns the line that defines most of path, or 0. Only errors need
// it, so the document is parsed again rather than indexed.
func lineOf(text []byte, path []string) int {
	finder := lineFinder{want: path}
	var parser unstable.Parser
	parser.Reset(text)
	var table []string
	items := map[string]int{}
	for parser.NextExpression() {
		expression := parser.Expression()
		if expression.Kind == unstable.KeyValue {
			finder.visitPair(table, expression)
			continue
		}
		table = nil
		for keys := expression.Key(); keys.Next(); {
			table = append(table, string(keys.Node().Data))
			finder.visit(table, keys.Node())
			id := strings.Join(table, "\x00")
			if keys.IsLast() && expression.Kind == unstable.ArrayTable {
				items[id]++
			}
			if items[id] > 0 {
				table = append(table, strconv.Itoa(items[id]))
				finder.visit(table, keys.Node())
			}
		}
	}
	if finder.depth == 0 {
		return 0
	}
	return bytes.Count(text[:finder.offset], []byte("\n")) + 1
}

type lineFinder struct {
	want          []string
	depth, offset int
}

func (f *lineFinder) visit(path []string, at *unstable.Node) {
	if len(path) > f.depth && len(path) <= len(f.want) && slices.Equal(path, f.want[:len(path)]) && at.Raw.Length > 0 {
		f.depth, f.offset = len(path), int(at.Raw.Offset)
	}
}

func (f *lineFinder) visitPair(path []string, pair *unstable.Node) {
	for keys := pair.Key(); keys.Next(); {
		path = append(path, string(keys.Node().Data))
		f.visit(path, keys.Node())
	}
	f.visitValue(path, pair.Value())
}

func (f *lineFinder) visitValue(path []string, value *unstable.Node) {
	for children, index := value.Children(), 1; children.Next(); index++ {
		if value.Kind == unstable.InlineTable {
			f.visitPair(path, children.Node())
			continue
		}
		item := append(slices.Clip(path), strconv.Itoa(index))
		f.visit(item, children.Node())
		f.visitValue(item, children.Node())
	}
}
