package scan

import (
	"maps"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
)

// This file judges each path of a JSON column as if it were a column.

// leaf presents the values under a JSON path as a column of the same table.
func (j *judge) leaf(c *column, path catalog.JSONPath) *column {
	keys := strings.Split(c.Name+"."+string(path), ".")
	key, parent := keys[len(keys)-1], keys[len(keys)-2]
	leaf := &column{Column: &catalog.Column{Name: key}, table: c.table, name: j.names.read(key, ""),
		values: c.values.leaves[path]}
	// The key around it says whose a name or a line is: shipping.name, address.line1.
	outer := j.names.read(parent, "")
	if leaf.name.reason == anyName || outer.reason != "" && outer.reason != anyName && leaf.name.reason == "" {
		leaf.name = j.names.read(parent+"_"+key, "")
	}
	switch values := leaf.values; {
	case !slices.ContainsFunc(values.values, func(value uint64) bool { return !slices.Contains(booleans, value) }):
		leaf.kind = catalog.KindBoolean
	case values.all(numberShape) && values.longest < 8:
		leaf.kind = catalog.KindDecimal
	}
	return leaf
}

func (j *judge) isPersonal(leaf *column) bool {
	return leaf.personal() != "" || j.repeats(leaf) != "" || leaf.values.hits > 0
}

func (j *judge) hasPersonalLeaf(c *column) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.values.leaves)),
		func(path catalog.JSONPath) bool { return j.isPersonal(j.leaf(c, path)) })
}

// plainPaths returns the paths of a JSON column that would be plain as columns of a table with this subject.
func (j *judge) plainPaths(c *column, as subject) (open []catalog.JSONPath) {
	inTable, moved := *c.table, *c
	inTable.subject, moved.table = as, &inTable
	paths := slices.Sorted(maps.Keys(c.values.leaves))
	for _, path := range paths {
		leaf := j.leaf(&moved, path)
		// A rule shows its keys, so they must be the application's own, and not data.
		var keys profile
		keys.addWords([]byte(path), keywordShape)
		isData := strings.Contains(string(path), anyKey) || j.masked.overlap(&keys).weak > 0 ||
			leaf.values.count < min(2, c.values.count)
		isObject := slices.ContainsFunc(paths,
			func(other catalog.JSONPath) bool { return other != path && path.Contains(other) })
		if isData || isObject || leaf.values.count == 0 || j.isPersonal(leaf) {
			continue
		}
		advice, _ := j.judgeRest(leaf)
		if advice == Plain || advice == "" && leaf.isHarmless() {
			open = append(open, path)
		}
	}
	return open
}
