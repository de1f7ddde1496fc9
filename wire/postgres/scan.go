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

// translator turns the server's plan into the neutral tree.
type translator struct {
	relations []*catalog.Relation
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
	exact := !n.Filtered && p.Type != "Foreign Scan"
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
	if exact && relation != nil && relation.EstimatedRows > 0 {
		return
	}
	size, measured := t.sizes[p.Table]
	switch {
	case t.sizes == nil:
		if t.unsized == nil {
			t.unsized = map[string]float64{}
		}
		t.unsized[p.Table] += p.Total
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
