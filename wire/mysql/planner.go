package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/wire"
)

var accessOps = map[string]wire.Op{
	"ALL": wire.OpScan, "index": wire.OpIndexScan,
	"system": wire.OpLookup, "const": wire.OpLookup, "eq_ref": wire.OpLookup, "ref": wire.OpLookup,
	"ref_or_null": wire.OpLookup, "range": wire.OpLookup, "index_merge": wire.OpLookup, "fulltext": wire.OpLookup,
	"unique_subquery": wire.OpLookup, "index_subquery": wire.OpLookup,
}

// keptByEquality is MySQL's own rule of thumb, in percent. MariaDB has none, and expects every row to match.
const keptByEquality = 10

// planner builds nodes from units, and keeps the first thing that it could not read.
type planner struct {
	*statementShape
	// resultRows holds, by the id of its first SELECT, the size of each result that is stored once.
	resultRows map[int]float64
	// reduced marks the results that are aggregated, which the servers size as if they were not.
	reduced map[int]bool
	err     error
}

// store notes the size of a result that other SELECTs read.
func (p *planner) store(u *unit, node *wire.Node) {
	steps := u.blocks[0].steps
	id, rows := steps[0].id, node.Rows
	if len(u.blocks) == 1 && rows > 0 {
		oneRow, groups := p.reduces(steps)
		switch {
		case oneRow:
			rows, p.reduced[id] = 1, true
		case groups:
			rows, p.reduced[id] = max(rows/wire.RowsPerGroup, 1), true
		}
	}
	p.resultRows[id] = rows
}

func above(op wire.Op, input *wire.Node) *wire.Node {
	return &wire.Node{Op: op, Rows: input.Rows, Children: []*wire.Node{input}}
}

func (p *planner) subquery(u *unit) *wire.Node {
	if len(u.blocks) > 1 {
		return p.unit(u, nil)
	}
	query := p.subqueryReading(u.blocks[0].steps)
	if query != nil && u.blocks[0].steps[0].role == "MATERIALIZED" {
		// An EXISTS that the server stores no longer stops at its first row.
		whole := *query
		whole.limit, query = wire.Unknown, &whole
	}
	return p.unit(u, query)
}

// unit builds a query. Without its shape, no LIMIT of it is known.
func (p *planner) unit(u *unit, query *queryShape) *wire.Node {
	var node *wire.Node
	if len(u.blocks) == 1 && (query == nil || !query.hasArms) {
		node = p.block(u.blocks[0], query)
	} else {
		node = &wire.Node{Op: wire.OpAppend}
		for _, b := range u.blocks {
			arm := p.block(b, nil)
			node.Children, node.Rows = append(node.Children, arm), min(node.Rows+max(arm.Rows, 0), mostRows)
			if u.recursive || slices.ContainsFunc(b.steps, func(s step) bool { return s.says("Recursive") }) {
				node.Op = wire.OpRecursive
			}
		}
		// MariaDB shows no step for the sort of a UNION ALL that it does not store.
		u.gathers = u.gathers || query != nil && query.gathers
	}
	if u.gathers {
		node = above(wire.OpGather, node)
	}
	if u.sortsRows {
		node = above(wire.OpSort, node)
	}
	if query != nil && query.limit != wire.Unknown {
		node = above(wire.OpLimit, node)
		node.Rows = query.limit
	}
	return node
}

func (p *planner) block(b *block, query *queryShape) *wire.Node {
	var node, last *wire.Node
	var sorts, gathers bool
	before := map[int]*wire.Node{}
	var earlier []step
	for _, s := range b.steps {
		sorts = sorts || s.says("Using filesort")
		gathers = gathers || s.says("Using temporary") && !s.says("Table function")
		if s.role == "INSERT" || s.role == "REPLACE" || s.table == "" && s.rows == wire.Unknown {
			continue
		}
		table := p.table(s, earlier, query, len(b.steps) == 1)
		if len(b.dependents) > 0 {
			before[s.source()] = last
		}
		node, last, earlier = p.join(node, table, s, earlier), table, append(earlier, s)
		// With no temporary table, the server sorts the first table and joins the others as rows are wanted.
		if s.says("Using filesort") && !gathers && len(earlier) == 1 && !looksUpRow(s) && len(b.steps) > 1 &&
			!slices.ContainsFunc(b.steps, usesJoinBuffer) {
			node, sorts = above(wire.OpSort, node), false
		}
	}
	if node == nil {
		node = &wire.Node{Op: wire.OpPass, Rows: 1}
		last = node
	}
	var late []*wire.Node
	for _, dependent := range b.dependents {
		sub := p.subquery(dependent)
		host := before[dependent.blocks[0].steps[0].id]
		switch {
		case host != nil:
			host.PerRow = append(host.PerRow, sub)
		case query != nil && query.plain && !query.filtersBySubquery:
			late = append(late, sub)
		default:
			last.PerRow = append(last.PerRow, sub)
		}
	}
	if late != nil {
		node = above(wire.OpPass, node)
		node.PerRow = late
	}
	if gathers || query != nil && query.gathers {
		node = above(wire.OpGather, node)
		if query != nil && query.oneRow {
			node.Rows = 1
		}
	}
	if sorts {
		node = above(wire.OpSort, node)
	}
	return node
}

func usesJoinBuffer(s step) bool { return s.says("join buffer") }

func (p *planner) table(s step, earlier []step, query *queryShape, alone bool) *wire.Node {
	// Rows that are read while planning come before the table that drives the join.
	first := !slices.ContainsFunc(earlier, func(s step) bool { return !looksUpRow(s) })
	// MariaDB writes "ref|filter" and "hash_ALL", and no type for a DELETE of every row.
	access, _, _ := strings.Cut(strings.TrimPrefix(s.access, "hash_"), "|")
	op, known := accessOps[access]
	switch {
	case s.says("Deleting all rows"):
		op = wire.OpScan
	case s.says("Table function"):
		return &wire.Node{Op: wire.OpPass, Rows: max(s.rows, 1)}
	case access == "" && s.rows == wire.Unknown:
		return &wire.Node{Op: wire.OpPass, Rows: 1} // read while planning
	case !known && p.err == nil:
		p.err = fmt.Errorf("%w: access of type %.32q", wire.ErrUnreadablePlan, s.access)
	}
	rows, stored := p.resultRows[s.source()]
	if stored && op == wire.OpScan && (s.rows == wire.Unknown || p.reduced[s.source()] && rows < s.rows) {
		s.rows = rows
	}
	node := &wire.Node{Op: op, Examined: s.rows}
	relation := p.relation(s.table)
	if query != nil {
		relation = cmp.Or(query.stored[s.table], relation)
	}
	if relation != nil {
		node.Relation = relation.Name
	}
	node.Filtered = s.says("Using where") || s.says("Using index condition") || s.says("Range checked")
	if node.Filtered && query != nil && (first || op == wire.OpLookup) && query.keyDecides(s, earlier) {
		node.Filtered = false
	}
	node.Unmeasured = node.Filtered
	if s.rows == wire.Unknown {
		// MariaDB gives no estimate for a full-text search or for some lookups in a subquery.
		if op != wire.OpLookup {
			node.Rows, node.Guessed = wire.Unknown, true
			return node
		}
		node.Examined = 1
	}
	if first && p.countsUpToLimit(s, op, query) && (node.Filtered || !alone || query != nil && query.looksAhead) {
		node.Examined = max(node.Examined, p.storedRows(relation))
	}
	if s.halved && relation != nil && !relation.NoRollback {
		node.Examined *= 2
	}
	// A write's row bound follows its estimate, so that is left high.
	if first && s.percent == 100 && node.Filtered && !p.write && query != nil && query.picksValue(s) {
		s.percent = keptByEquality
	}
	node.Rows = node.Examined
	if s.percent != wire.Unknown {
		node.Rows *= min(s.percent, 100) / 100
	}
	return node
}

// countsUpToLimit reports whether the server may have counted only the rows that it expects a LIMIT will need.
// It does so for an ordered scan, and MariaDB also for the range of a write.
func (p *planner) countsUpToLimit(s step, op wire.Op, query *queryShape) bool {
	if query == nil {
		return op == wire.OpIndexScan && p.innerLimit
	}
	return query.limit != wire.Unknown &&
		(op == wire.OpIndexScan || p.write && s.rows == query.limit && s.access == "range")
}

// join adds the next table to those before it.
func (p *planner) join(before, table *wire.Node, s step, earlier []step) *wire.Node {
	if before == nil {
		return table
	}
	// MySQL also calls it a hash join when there is nothing to hash on. Its row count for a real
	// one is a fixed share of all pairs.
	equates := usesJoinBuffer(s) && table.Filtered && p.joinsByEquality(s, earlier)
	if strings.HasPrefix(s.access, "hash_") || s.says("hash join") && equates {
		return &wire.Node{Op: wire.OpJoin, Rows: max(before.Rows, table.Examined), Children: []*wire.Node{before, table}}
	}
	unconditional := (table.Op == wire.OpScan || table.Op == wire.OpIndexScan) && !table.Filtered
	if s.says("FirstMatch") || s.says("Not exists") {
		table, unconditional = above(wire.OpLimit, table), false
		table.Rows = 1
	}
	rows := min(max(before.Rows, 1)*max(table.Rows, 0), mostRows)
	if equates && table.Op != wire.OpLookup {
		// MariaDB compares every pair, and also expects to keep them all.
		rows = min(rows, max(before.Rows, table.Examined))
	}
	return &wire.Node{
		Op: wire.OpLoop, Rows: rows, Children: []*wire.Node{before, table},
		Cartesian: unconditional && before.Rows > 1 && table.Rows > 1,
	}
}
