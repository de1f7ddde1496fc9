package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

// serialPlan makes every figure a total, and not one worker's share.
var serialPlan = step{sql: "SET LOCAL max_parallel_workers_per_gather = 0", reused: true}

// sizesSQL works out how many rows tables $1 hold now, as the planner does: from
// their last known density, or failing that from a guess, and their size on disk.
const sizesSQL = `SELECT n.nspname, c.relname, ` + estimateSQL + ` < 0 OR c.relpages = 0 AND s.pages > 0,
	CASE WHEN c.relkind = 'f' THEN c.reltuples WHEN c.relpages > 0 AND c.reltuples > 0 THEN c.reltuples / c.relpages * s.pages
	ELSE s.pages * 8168 / (28 + (SELECT coalesce(sum(CASE WHEN attlen > 0 THEN attlen ELSE 16 END), 0) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0)) END
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
	LATERAL (SELECT pg_relation_size(c.oid) / current_setting('block_size')::int AS pages OFFSET 0) s
	WHERE c.relname = ANY ($1::name[]) AND c.relkind IN ('r', 'm', 'f') AND ($2::oid[] = '{}' OR c.oid = ANY ($2::oid[]))`

func (c *conn) Explain(ctx context.Context, statement wire.Statement) (*wire.Node, error) {
	var root *planNode
	explain := step{sql: "EXPLAIN (FORMAT JSON) " + statement.SQL, width: 1, each: func(r row) (err error) {
		root, err = readPlan(r[0].Data)
		return err
	}}
	if err := c.checked(ctx, statement, true, []step{serialPlan, explain}, nil); err != nil {
		return nil, err
	}
	if root == nil {
		return nil, fmt.Errorf("%w: the server gave none", wire.ErrUnreadablePlan)
	}
	lowerGuesses(root, guessesIn(statement.SQL))
	t := &translator{relations: statement.Relations}
	node, err := t.translate(root)
	if err != nil || len(t.unsized) == 0 {
		return node, err
	}
	if err := c.measure(ctx, t, statement.Catalog); err != nil {
		return nil, err
	}
	return t.translate(root)
}

// measure fills in the sizes that a plan lacks. A table whose scans cost just what they did before has not grown.
func (c *conn) measure(ctx context.Context, t *translator, known *catalog.Catalog) error {
	remembered := map[*catalog.Relation]tableSize{}
	if known != nil {
		remembered = c.seen.about(known).sizes
	}
	t.sizes = map[string]tableSize{}
	for table, cost := range t.unsized {
		if size, ok := remembered[t.relation(table)]; ok && size.cost == cost {
			t.sizes[table] = size
		}
	}
	if len(t.sizes) == len(t.unsized) {
		return nil
	}
	var err error
	t.sizes, err = c.sizes(ctx, slices.Collect(maps.Keys(t.unsized)), t.relations)
	for table, size := range t.sizes {
		if relation := t.relation(table); relation != nil && !size.guessed {
			size.cost = t.unsized[table]
			remembered[relation] = size
		}
	}
	return err
}

// readPlan reads EXPLAIN's JSON. A rule can turn one statement into several, or none.
func readPlan(text []byte) (*planNode, error) {
	var entries []planEntry
	if err := json.Unmarshal(text, &entries); err != nil {
		return nil, fmt.Errorf("%w: %w", wire.ErrUnreadablePlan, err)
	}
	root := &planNode{Type: "Append"}
	for _, entry := range entries {
		if entry.Plan == nil {
			return nil, errors.Join(wire.ErrUnreadablePlan, errors.New("an entry has no plan"))
		}
		root.Plans, root.Rows, root.Total = append(root.Plans, entry.Plan), root.Rows+entry.Plan.Rows, root.Total+entry.Plan.Total
	}
	if len(entries) == 1 {
		return entries[0].Plan, nil
	}
	return root, nil
}

// sizes measures tables by their bare names, which is all that a plan gives. Of namesakes, the largest counts.
func (c *conn) sizes(ctx context.Context, names []string, among []*catalog.Relation) (map[string]tableSize, error) {
	var oids []string
	for _, relation := range among {
		if slices.Contains(names, relation.Table) {
			oids = append(oids, stampOf(relation).oid)
		}
	}
	sizes := map[string]tableSize{}
	err := c.inspect(ctx, step{sql: sizesSQL, reused: true, args: []string{array(names), array(oids)}, width: 4, each: func(r row) error {
		size := tableSize{name: catalog.Name{Schema: r.text(0), Table: r.text(1)}, guessed: r.flag(2), rows: r.number(3)}
		if other, taken := sizes[size.name.Table]; !taken || size.rows > other.rows {
			sizes[size.name.Table] = size
		}
		return nil
	}})
	return sizes, err
}
