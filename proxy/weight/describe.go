package weight

import (
	"cmp"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

// maxListed bounds the tables in a summary or a hint; twice as many reasons and indexes are listed.
const maxListed = 5

// A lookup that gives more than one part in wideLookup of its table suggests old statistics.
const wideLookup = 4

func (r read) table() string { return cmp.Or(r.relation.Table, "a subquery") }

func (r read) String() string { return r.table() + " " + string(r.op) + " ~" + count(r.rows) }

// summary also puts the heaviest reads first.
func summary(e *estimator, w Weight) string {
	slices.SortStableFunc(e.reads, func(a, b read) int { return cmp.Compare(b.rows, a.rows) })
	var parts []string
	for _, read := range e.reads[:min(len(e.reads), maxListed)] {
		parts = append(parts, read.String())
	}
	if more := len(e.reads) - maxListed; more > 0 {
		parts = append(parts, count(float64(more))+" more")
	}
	parts = append(parts, "est. "+countRows(w.Examined)+" examined")
	if e.modifies {
		parts = append(parts, "est. "+countRows(w.Rows)+" changed")
	}
	return strings.Join(parts, " · ")
}

func countRows(rows float64) string {
	if text := count(rows); text != "1" {
		return text + " rows"
	}
	return "1 row"
}

func hint(e *estimator, relations []*catalog.Relation, warn float64) string {
	var advice, indexed []string
	if e.cartesian {
		advice = append(advice, "give every join a condition")
	}
	if len(e.reads) > 0 {
		heaviest := e.reads[0]
		switch relation := find(relations, heaviest.relation); {
		case heaviest.perRun <= 0 || heaviest.rows <= heaviest.perRun:
		case heaviest.op != wire.OpLookup:
			advice = append(advice, heaviest.table()+
				" is read again for each row: try a window function, or GROUP BY in a CTE and a join on =")
		case relation != nil && heaviest.perRun*wideLookup > float64(relation.EstimatedRows):
			advice = append(advice, "the engine expects each key to match much of "+heaviest.table()+
				": if that is wrong, ask the user to ANALYZE it")
		}
	}
	for i, read := range e.reads {
		if relation := find(relations, read.relation); relation != nil && (i == 0 || read.rows > warn) {
			if keys := indexKeys(relation); len(indexed) < maxListed && !slices.Contains(indexed, keys) {
				indexed = append(indexed, keys)
			}
		}
	}
	use := "filter or join on an indexed column, or narrow the range at both ends"
	if e.sorted > warn {
		use = "filter, join or order on an indexed column, or narrow the range at both ends"
	}
	return strings.Join(slices.Concat(advice, []string{use}, indexed), "; ")
}

func indexKeys(relation *catalog.Relation) string {
	var keys []string
	for _, index := range relation.Indexes {
		if key := "(" + strings.Join(index.Columns, ", ") + ")"; len(keys) < maxListed*2 && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return relation.Table + " has no index"
	}
	return relation.Table + " is indexed on " + strings.Join(keys, ", ")
}

// find accepts a name with no schema, as some plans give.
func find(relations []*catalog.Relation, name catalog.Name) *catalog.Relation {
	for _, relation := range relations {
		if relation.Table == name.Table && (name.Schema == "" || relation.Schema == name.Schema) {
			return relation
		}
	}
	return nil
}
