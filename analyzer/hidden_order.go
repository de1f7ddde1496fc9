package analyzer

import (
	"fmt"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
)

// hiddenOrder is one way in which a table's rows can come in the order of hidden values.
type hiddenOrder struct {
	by value
	// index is nil where the rows are stored in that order, so that every plan follows it.
	index *catalog.Index
	// partitioned says that the hidden values decide which partition a row is in.
	partitioned bool
	// columns are those of the index's key and predicate. A filter or a sort on one lets a planner use the index.
	columns []*column
}

// hiddenOrders finds those of the owner, and of the tables whose rows it shows.
func (w *walker) hiddenOrders(l *lineage) (orders []hiddenOrder) {
	if !slices.ContainsFunc(l.fields, isHidden) {
		return nil
	}
	// Partitions mostly repeat one another's keys.
	var known orderedSet[string]
	for _, t := range withDescendants(w.owner) {
		keys := splittingKeys(t, t != w.owner)
		if known.addNew(fmt.Sprintf("%q", keys)) {
			by, _ := w.keyLineage(l, keys)
			if by.hidden() {
				orders = append(orders, hiddenOrder{by: by, partitioned: true})
			}
		}
		for i, index := range t.Indexes {
			if t != w.owner {
				index.Name = ""
			}
			if index.Disabled || !known.addNew(fmt.Sprintf("%#v", index)) {
				continue
			}
			by, columns := w.keyLineage(l, index.Columns)
			switch {
			case !by.hidden():
			case index.Clustered && !t.NoRollback: // MyISAM, Aria and MEMORY keep their rows in a heap
				orders = append(orders, hiddenOrder{by: by})
			default:
				_, tested := w.keyLineage(l, []string{index.Predicate})
				orders = append(orders, hiddenOrder{by: by, index: &t.Indexes[i], columns: append(columns, tested...)})
			}
		}
	}
	return orders
}

func isHidden(f field) bool { return f.hidden() }

// keyLineage returns the value of a key, and the columns that it reads. A part that cannot be parsed may read any.
func (w *walker) keyLineage(l *lineage, parts []string) (key value, columns []*column) {
	reader := w.keyReader(w.owner)
	for _, part := range parts {
		var v value
		f := w.fieldNamed(l.fields, part)
		if f != nil {
			v = f.value
		} else if part != "" {
			// The brackets make one expression of MySQL's list of partition columns.
			v = reader.storedExpr(l, "("+part+")")
		}
		if v.is(untraced) && len(v.sources) == 0 {
			v = reader.anyOf(l.fields).value
		}
		reader.absorb(&key, &v)
	}
	reader.noteCompared(&key)
	return key, reader.compared.items
}

// splittingKeys lists what decides which table a row goes to. An heir is taken to be split off by its checks.
func splittingKeys(t *table, isChild bool) []string {
	keys := slices.Clip(t.PartitionKey)
	if isChild && !t.IsPartition {
		for _, check := range t.Checks {
			keys = append(keys, check.Expression)
		}
	}
	return keys
}

func withDescendants(t *table) []*table {
	var found orderedSet[*table]
	found.add(t)
	for i := 0; i < len(found.items); i++ {
		found.add(found.items[i].children...)
	}
	return found.items
}

// withOrigins adds the columns behind those of views, and behind generated ones.
func withOrigins(columns []*column) []*column {
	var all orderedSet[*column]
	for _, c := range columns {
		all.add(c)
		all.add(c.origins...)
	}
	return all.items
}

// noteOrigins records what a column of the owner is derived from.
func (w *walker) noteOrigins(v *value, name string, derived *value) {
	if derived != nil && len(v.sources) > 0 && v.sources[0].name == w.owner.ColumnName(name) {
		v.sources[0].origins = withOrigins(derived.sources)
	}
}
