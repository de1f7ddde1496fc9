package files

import (
	"bytes"
	"fmt"

	"github.com/pelletier/go-toml/v2/unstable"
)

const (
	maxTOML = 8 << 20
	maxKeys = 20_000
	// maxMarks bounds memory: each key, part of a key and value follows one of the
	// marks, and costs the parser about 200 bytes. A mask rule has five.
	maxMarks = 750_000
	marks    = "=,.[{"
)

// checkCost refuses a document that would take a gigabyte, or keep the decoder busy for minutes: it
// compares each key with all earlier ones, but for those of finished [[items]].
func checkCost(name string, text []byte) error {
	if len(text) > maxTOML {
		return fmt.Errorf("%s: larger than %d MiB", name, maxTOML>>20)
	}
	count := 0
	for _, mark := range []byte(marks) {
		count += bytes.Count(text, []byte{mark})
	}
	if count > maxMarks {
		return fmt.Errorf("%s: too many values (at most %d of the characters %s)", name, maxMarks, marks)
	}
	var parser unstable.Parser
	parser.Reset(text)
	var cost keyCost
	// item counts the keys of the latest item of the list that is being read.
	items, item := map[string]*int{}, new(int)
	for parser.NextExpression() {
		expression := parser.Expression()
		switch expression.Kind {
		case unstable.Table:
			item = new(int)
		case unstable.ArrayTable:
			var header []byte
			for keys := expression.Key(); keys.Next(); {
				header = append(append(header, keys.Node().Data...), 0)
			}
			item = items[string(header)]
			if item == nil {
				item = new(int)
				items[string(header)] = item
			}
			cost.kept, *item = cost.kept-*item, 0
		default:
		}
		before := cost.kept
		cost.addKeys(expression)
		*item += cost.kept - before
		if cost.comparisons > maxKeys*maxKeys/2 {
			return fmt.Errorf("%s: too many keys (about %d at most, not counting [[list]] items)", name, maxKeys)
		}
	}
	// The decoder meets a syntax error at the same place, and reports it.
	return nil
}

type keyCost struct{ kept, comparisons int }

func (c *keyCost) addKeys(expression *unstable.Node) {
	for keys := expression.Key(); keys.Next(); c.kept++ {
		c.comparisons += c.kept
	}
	if expression.Kind == unstable.KeyValue {
		c.addValue(expression.Value())
	}
}

// addValue counts an inline table's keys against each other only.
func (c *keyCost) addValue(value *unstable.Node) {
	var inner keyCost
	if value.Kind == unstable.InlineTable || value.Kind == unstable.Array {
		c.kept++ // The decoder keeps a nameless key for each.
	}
	for children := value.Children(); children.Next(); {
		if value.Kind == unstable.InlineTable {
			inner.addKeys(children.Node())
		} else {
			inner.addValue(children.Node())
		}
	}
	c.kept, c.comparisons = c.kept+inner.kept, c.comparisons+inner.comparisons
}
