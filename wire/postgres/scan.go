package postgres

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// With the server's default settings, what it charges to reach the first row of an index scan, and
// for each row in sequence.
const (
	descentCost  = 8.0
	indexRowCost = 0.03
)

// What it charges at the least for a row, for a row with one condition, and for postgres_fdw to start a query.
const (
	rowCost         = 0.01
	filteredRowCost = 0.0125
	remoteQueryCost = 100.0
)

// translator turns the server's plan into the neutral tree.
type translator struct {
	relations []*catalog.Relation
	version   int
	// sizes is nil on a first pass, which notes in unsized the tables that it needs
	// to measure, each with the cost of its scans.
	sizes   map[string]tableSize
	unsized map[string]float64
	hashed  map[string]bool
}

type tableSize struct {
	name    catalog.Name
	rows    float64
	guessed bool
	// cost is what the planner charged for scanning it when it was measured.
	cost float64
}

// relation finds a plan's table among the statement's, unless several have its name.
func (t *translator) relation(table string) (found *catalog.Relation) {
	for _, relation := range t.relations {
		if relation.Table == table && relation.Kind != catalog.View {
			if found != nil {
				return nil
			}
			found = relation
		}
	}
	return found
}

func (t *translator) name(table string) catalog.Name {
	relation := t.relation(table)
	if relation != nil {
		return relation.Name
	}
	size, measured := t.sizes[table]
	if measured {
		return size.name
	}
	return catalog.Name{Table: table}
}

// scan works out how many rows a scan reads: the plan gives only those that it keeps.
func (t *translator) scan(n *wire.Node, p *planNode) {
	relation := t.relation(p.Table)
	n.Relation, n.Examined = t.name(p.Table), p.Rows
	whole := n.Op != wire.OpLookup && p.IndexCond == ""
	exact := !n.Filtered && p.Distributed == nil
	switch {
	case p.IndexCond != "":
		n.Op = wire.OpLookup
		leads, unique := keyUse(relation, p)
		if unique {
			return
		}
		exact = exact && leads
		if !exact {
			n.Examined = max(p.Rows, rowsForCost(p))
		}
	case n.Op == wire.OpLookup:
		n.Examined, exact = max(p.Rows, bitmapRows(relation, p)), true
	}
	if p.onShard {
		if whole && !exact {
			n.Examined = shardRows(relation, p)
		}
		return
	}
	if exact && relation != nil && relation.EstimatedRows > 0 {
		return
	}
	size, measured := t.size(p.Table, p.Total)
	switch {
	case !measured || size.rows < 0:
		n.Guessed, n.Unmeasured = true, n.Filtered
		if whole {
			n.Examined = wire.Unknown
		}
	default:
		n.Guessed, n.Unmeasured = size.guessed, size.guessed && n.Filtered
		if whole && !exact {
			n.Examined = max(p.Rows, size.rows)
		} else if !whole {
			n.Examined = max(p.Rows, min(n.Examined, size.rows))
		}
	}
}

// size returns what is known of a table, and on the first pass notes that it is wanted.
func (t *translator) size(table string, cost float64) (size tableSize, measured bool) {
	if t.sizes == nil {
		t.unsized[table] += cost
	}
	size, measured = t.sizes[table]
	return size, measured
}

// shardRows works out a shard's size, which only its worker knows, from the cost of filtering all of it.
func shardRows(relation *catalog.Relation, p *planNode) float64 {
	if relation == nil || p.Provider != "" {
		return wire.Unknown
	}
	const pageBytes, rowHeaderBytes, columnBytes = 8168, 28, 4
	pagesPerRow := float64(rowHeaderBytes+columnBytes*len(relation.Columns)) / pageBytes
	return max(p.Rows, p.Total/(filteredRowCost+pagesPerRow))
}

// foreignScan weighs the other server's work by its cost, which covers the joins and aggregates that are sent there.
func (t *translator) foreignScan(n *wire.Node, p *planNode) {
	stored, sized := 0.0, true
	for _, relation := range t.relations {
		if relation.Kind == catalog.Foreign && (p.Table == "" || p.Table == relation.Table) {
			size, measured := t.size(relation.Table, p.Total)
			n.Relation, stored, sized = relation.Name, stored+size.rows, sized && measured && !size.guessed
		}
	}
	if !sized || n.Relation.Table == "" {
		n.Examined, n.Guessed, n.Unmeasured = wire.Unknown, true, n.Filtered
		return
	}
	// This is the default of fdw_tuple_cost.
	fetchCost := 0.2
	if t.version < 170000 {
		fetchCost = 0.01
	}
	work := p.Total - remoteQueryCost - descentCost - p.Rows*fetchCost
	n.Examined = max(p.Rows, min(work/rowCost, stored))
}

func rowsForCost(p *planNode) float64 { return (p.Total - p.Startup - descentCost) / indexRowCost }

// bitmapRows is how many index entries are read to build a bitmap.
func bitmapRows(relation *catalog.Relation, p *planNode) (rows float64) {
	if p.Type == "Bitmap Index Scan" {
		leads, _ := keyUse(relation, p)
		if !leads {
			return max(p.Rows, rowsForCost(p))
		}
		return p.Rows
	}
	for _, sub := range p.Plans {
		if sub != nil && sub.Subplan == "" {
			rows += bitmapRows(relation, sub)
		}
	}
	return rows
}

// keyUse reports whether an index condition narrows the index's first column, without which
// all of it is read, and whether it fixes every column of a unique one.
func keyUse(relation *catalog.Relation, p *planNode) (leads, unique bool) {
	if relation == nil {
		return true, false
	}
	i := slices.IndexFunc(relation.Indexes, func(index catalog.Index) bool { return index.Name == p.Index })
	if i < 0 {
		return true, false
	}
	index := relation.Indexes[i]
	uses := func(column, followedBy string) bool {
		for _, name := range []string{column, syntax.Postgres.QuoteName(column)} {
			if strings.Contains(p.IndexCond, "("+name+followedBy) ||
				strings.Contains(p.IndexCond, "(("+name+")::text"+followedBy) {
				return true
			}
		}
		return false
	}
	first := index.Columns[0]
	leads = len(index.Columns) == 1 || strings.Contains(first, "(") || uses(first, " ") || uses(first, ", ")
	unique = index.Unique && !strings.Contains(p.IndexCond, " ANY (") &&
		!slices.ContainsFunc(index.Columns, func(column string) bool { return !uses(column, " = ") })
	return leads, unique
}
