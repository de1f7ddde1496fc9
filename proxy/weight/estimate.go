package weight

import (
	"math"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

const (
	// most is where figures saturate; it converts to an integer exactly.
	most = 1e15
	// assumedRows stands in for a table of unknown size, which always warns.
	assumedRows = 1000
	maxDepth    = 1000
)

// An estimator works out how much of a plan runs. Rows flow up the tree, in
// supply; then demand for them flows down, in charge.
type estimator struct {
	facts Facts
	// trustFilters takes the engine's word for how many rows a measured filter keeps.
	trustFilters bool

	examined, rows float64
	reads          []read
	readAt         map[readKind]int
	// sorted and product are the largest sort and the largest join with no condition.
	sorted, product                                           float64
	cartesian, recursive, modifies, trustedFilter, unreadable bool
}

// read sums up the steps that read one table in one way, as those of its shards do.
type read struct {
	readKind
	// rows covers all executions, and perRun one of each step.
	rows, perRun float64
	unsized      bool
}

type readKind struct {
	relation catalog.Name
	op       wire.Op
}

// step is a node with every figure filled in.
type step struct {
	*wire.Node
	examined, received, rows float64
	unsized                  bool
	// filtered and unmeasured hold if they do for any step that streams into this one.
	filtered, unmeasured   bool
	children, once, perRow []step
}

func estimate(root *wire.Node, facts Facts, trustFilters bool) *estimator {
	e := &estimator{facts: facts, trustFilters: trustFilters, readAt: map[readKind]int{}}
	top := e.supply(root, 0)
	if e.unreadable {
		return e
	}
	share := 1.0
	if e.rows = top.rows; facts.Limit > 0 && root.Op != wire.OpModify {
		share = e.share(&top, float64(facts.Limit)+float64(facts.Offset))
		e.rows = min(top.rows, float64(facts.Limit))
	}
	e.charge(&top, 1, share)
	return e
}

func (e *estimator) supply(node *wire.Node, depth int) step {
	if node == nil || depth > maxDepth || math.IsNaN(node.Examined) || math.IsNaN(node.Rows) {
		e.unreadable = true
		return step{}
	}
	s := step{
		Node: node, examined: min(max(node.Examined, 0), most),
		filtered: node.Filtered, unmeasured: node.Filtered && node.Unmeasured,
		children: e.supplyAll(node.Children, depth), once: e.supplyAll(node.Once, depth), perRow: e.supplyAll(node.PerRow, depth),
	}
	sum, product, largest := 0.0, 1.0, 0.0
	for _, child := range s.children {
		sum, product, largest = min(sum+child.rows, most), min(product*child.rows, most), max(largest, child.rows)
		s.filtered, s.unmeasured = s.filtered || child.filtered, s.unmeasured || child.unmeasured
	}
	s.received = sum
	switch node.Op {
	case wire.OpScan, wire.OpIndexScan, wire.OpLookup:
		if node.Examined < 0 {
			s.examined, s.unsized = e.size(node)
		}
		s.received = s.examined
	case wire.OpLoop:
		s.received = product
	case wire.OpJoin:
		if s.received = largest; node.Cartesian {
			s.received = product
		}
	case wire.OpSort, wire.OpGather:
		// Nothing below is cut short, so how it filters no longer matters.
		s.filtered, s.unmeasured = false, false
	case wire.OpPass, wire.OpModify:
		if len(s.children) == 0 {
			s.received = min(max(s.examined, node.Rows, 1), most)
		}
	case wire.OpAppend, wire.OpLimit, wire.OpRecursive:
	default:
		e.unreadable = true
	}
	switch {
	case node.Rows < 0:
		s.rows, s.unmeasured = s.received, s.unmeasured || node.Filtered
	case node.Op == wire.OpLimit:
		s.rows = min(node.Rows, s.received)
	default:
		s.rows = min(node.Rows, most)
	}
	return s
}

func (e *estimator) supplyAll(nodes []*wire.Node, depth int) []step {
	steps := make([]step, len(nodes))
	for i, node := range nodes {
		steps[i] = e.supply(node, depth+1)
	}
	return steps
}

// catalogRows is taken for a relation of the server's own that has no estimate, as it is mostly read by name.
const catalogRows = 10

func (e *estimator) size(node *wire.Node) (rows float64, unsized bool) {
	if e.facts.OnlyCatalog {
		return catalogRows, false
	}
	if node.Op == wire.OpLookup && node.Rows >= 0 {
		return min(node.Rows, most), false
	}
	if relation := find(e.facts.Relations, node.Relation); relation != nil && relation.EstimatedRows > 0 {
		return float64(relation.EstimatedRows), false
	}
	return max(assumedRows, min(node.Rows, most)), true
}

// share is how much of a step must run to give the wanted rows.
func (e *estimator) share(s *step, wanted float64) float64 {
	if wanted >= s.rows || s.unmeasured || s.filtered && !e.trustFilters {
		return 1
	}
	e.trustedFilter = e.trustedFilter || s.filtered
	return wanted / s.rows
}

// charge counts the work of a step that starts `times` times, and each time gives that share of its rows.
func (e *estimator) charge(s *step, times, share float64) {
	switch s.Op {
	case wire.OpSort:
		e.sorted, share = max(e.sorted, s.received), 1
	case wire.OpGather:
		share = 1
	case wire.OpModify:
		e.modifies, share = true, 1
	case wire.OpRecursive:
		e.recursive = true
	}
	runs := times * share
	own := min(runs*s.examined, most)
	switch s.Op {
	case wire.OpScan, wire.OpIndexScan, wire.OpLookup:
		e.addRead(s, own)
	case wire.OpJoin:
		// A join that multiplies its input works for each row that it makes.
		if made := max(s.rows, s.received); made > s.inputRows() {
			own += runs * made
		}
	}
	e.examined = min(e.examined+own, most)
	if s.Cartesian && s.multiplies() {
		e.cartesian, e.product = true, max(e.product, runs*s.received)
	}
	e.chargeChildren(s, times, share)
	for i := range s.once {
		e.charge(&s.once[i], 1, 1)
	}
	for i := range s.perRow {
		e.charge(&s.perRow[i], min(runs*s.received, most), 1)
	}
}

func (e *estimator) addRead(s *step, rows float64) {
	kind := readKind{s.Relation, s.Op}
	at, found := e.readAt[kind]
	if !found {
		at, e.reads = len(e.reads), append(e.reads, read{readKind: kind})
		e.readAt[kind] = at
	}
	r := &e.reads[at]
	r.rows, r.perRun, r.unsized = min(r.rows+rows, most), r.perRun+max(s.Examined, 0), r.unsized || s.unsized
}

func (e *estimator) chargeChildren(s *step, times, share float64) {
	wanted := share * s.rows
	for i := range s.children {
		child := &s.children[i]
		if s.StopsEarly && share < 1 {
			if wanted > 0 {
				e.charge(child, times, e.share(child, wanted))
			}
			wanted -= child.rows
			continue
		}
		switch s.Op {
		case wire.OpLimit:
			e.charge(child, times, e.share(child, share*s.rows))
		case wire.OpLoop:
			e.charge(child, times, share)
			// The next child runs for each row given so far: in full, or in part for less than one row.
			given := share * child.rows
			times, share = min(times*max(given, 1), most), min(given, 1)
			if child.rows < 1 {
				times, share = times*child.rows, 1
			}
		default:
			e.charge(child, times, share)
		}
	}
}

func (s *step) inputRows() (rows float64) {
	for _, child := range s.children {
		rows += child.rows
	}
	return rows
}

// multiplies reports whether several inputs have several rows: pairing a table with one row is harmless.
func (s *step) multiplies() bool {
	several := 0
	for _, child := range s.children {
		if child.rows > 1 {
			several++
		}
	}
	return several > 1
}
