package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

const explainPrefix = "EXPLAIN (FORMAT JSON) "

// keptPlan is the statement that the server holds under keptName.
type keptPlan struct {
	sql      string
	settings []wire.Setting
	catalog  *catalog.Catalog
	at       time.Time
}

// serves reports whether a statement was planned just now. Any later, a literal such as 'now' would be out of date.
func (k keptPlan) serves(statement wire.Statement) bool {
	return k.sql == statement.SQL && k.catalog == statement.Catalog && time.Since(k.at) < recentTime &&
		slices.Equal(k.settings, statement.Settings)
}

// serialPlan makes every figure a total, and not one worker's share.
var serialPlan = step{sql: "SET LOCAL max_parallel_workers_per_gather = 0", reused: true}

// sizesSQL works out how many rows tables $1 hold now, as the planner does: from
// their last known density, or failing that from a guess, and their size on disk.
// A foreign table whose plans come from its own server needs no size, and has no bound.
const sizesSQL = `SELECT n.nspname, c.relname,
	f.remote IS NOT TRUE AND (` + estimateSQL + ` < 0 OR c.relpages = 0 AND s.pages > 0),
	CASE WHEN f.remote THEN 'Infinity' WHEN c.relkind = 'f' THEN c.reltuples
	WHEN c.relpages > 0 AND c.reltuples > 0 THEN c.reltuples / c.relpages * s.pages
	ELSE s.pages * 8168 / (28 + (SELECT coalesce(sum(CASE WHEN attlen > 0 THEN attlen ELSE 16 END), 0)
		FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0)) END
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
	LATERAL (SELECT pg_relation_size(c.oid) / current_setting('block_size')::int AS pages OFFSET 0) s,
	LATERAL (SELECT (SELECT option_value::bool FROM pg_foreign_table JOIN pg_foreign_server v ON v.oid = ftserver,
		pg_options_to_table(ftoptions || srvoptions) WHERE ftrelid = c.oid AND option_name = 'use_remote_estimate'
		LIMIT 1) AS remote) f
	WHERE c.relname = ANY ($1::name[]) AND c.relkind IN ('r', 'm', 'f')
	AND ($2::oid[] = '{}' OR c.oid = ANY ($2::oid[]))`

func (c *conn) Explain(ctx context.Context, statement wire.Statement) (*wire.Node, error) {
	root, err := c.explainKeeping(ctx, statement)
	allTasks := err == nil && root.holds((*planNode).hidesTasks)
	if allTasks || err == nil && root.holds((*planNode).parallel) {
		var steps []step
		if c.citus {
			steps = append(steps, passSettingsOn)
		}
		if allTasks {
			steps = append(steps, explainAllTasks)
		}
		root, err = c.explain(ctx, statement, append(steps, serialPlan, step{sql: explainPrefix + statement.SQL})...)
	}
	if err != nil {
		return nil, err
	}
	lowerDefaultSizes(root, defaultSizeTest(statement.SQL))
	t := &translator{relations: statement.Relations, version: c.version}
	node, err := t.translate(root)
	if err != nil || len(t.unsized) == 0 {
		return node, err
	}
	if err := c.measure(ctx, t, statement.Catalog); err != nil {
		return nil, err
	}
	return t.translate(root)
}

// explainKeeping leaves a read's plan on the server, where the session is ours, so that it is planned only once.
func (c *conn) explainKeeping(ctx context.Context, statement wire.Statement) (*planNode, error) {
	c.kept = keptPlan{}
	if !c.direct || statement.Tier != syntax.TierRead {
		return c.explain(ctx, statement, step{sql: explainPrefix + statement.SQL})
	}
	root, err := c.explain(ctx, statement, step{sql: statement.SQL, phase: keepOnly, name: keptName}, step{
		sql: explainPrefix + "EXECUTE " + keptName, reused: true,
	})
	if err == nil {
		c.kept = keptPlan{sql: statement.SQL, settings: statement.Settings, catalog: statement.Catalog, at: time.Now()}
	}
	return root, err
}

// explain runs steps, and reads the plan that the last one gives.
func (c *conn) explain(ctx context.Context, statement wire.Statement, steps ...step) (root *planNode, err error) {
	last := &steps[len(steps)-1]
	last.width, last.each = 1, func(r row) (err error) {
		root, err = readPlan(r[0].Data)
		return err
	}
	if err = c.runVerified(ctx, statement, true, steps, nil); err == nil && root == nil {
		err = fmt.Errorf("%w: the server gave none", wire.ErrUnreadablePlan)
	}
	return root, err
}

func (p *planNode) parallel() bool { return strings.HasPrefix(p.Type, "Gather") }

// holds reports whether a node, or one below it, passes a test.
func (p *planNode) holds(test func(*planNode) bool) bool {
	return p != nil && (test(p) || slices.ContainsFunc(p.Plans, func(sub *planNode) bool { return sub.holds(test) }))
}

// measure fills in the sizes that a plan lacks. A table whose scans cost just what they did before has not grown.
func (c *conn) measure(ctx context.Context, t *translator, known *catalog.Catalog) error {
	remembered := map[*catalog.Relation]tableSize{}
	if known != nil {
		remembered = c.verified.forCatalog(known).sizes
	}
	t.sizes = map[string]tableSize{}
	for table, cost := range t.unsized {
		size, ok := remembered[t.relation(table)]
		if ok && size.cost == cost {
			t.sizes[table] = size
		}
	}
	if len(t.sizes) == len(t.unsized) {
		return nil
	}
	var err error
	t.sizes, err = c.sizes(ctx, slices.Collect(maps.Keys(t.unsized)), t.relations)
	for table, size := range t.sizes {
		relation := t.relation(table)
		if relation != nil && !size.guessed {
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
		unfoldTasks(entry.Plan)
		root.Plans, root.Rows, root.Total = append(root.Plans, entry.Plan), root.Rows+entry.Plan.Rows, root.Total+
			entry.Plan.Total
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
			oids = append(oids, fingerprintOf(relation).oid)
		}
	}
	sizes := map[string]tableSize{}
	err := c.inspect(ctx, step{sql: sizesSQL, reused: true, args: []string{array(names), array(oids)}, width: 4,
		each: func(r row) error {
			size := tableSize{
				name: catalog.Name{Schema: r.text(0), Table: r.text(1)}, guessed: r.flag(2), rows: r.number(3),
			}
			other, taken := sizes[size.name.Table]
			if !taken || size.rows > other.rows {
				sizes[size.name.Table] = size
			}
			return nil
		}})
	return sizes, err
}
