package sqlite

import (
	"slices"
	"strings"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/wire"
)

// query is the parts of one SELECT.
type query struct {
	// loops are nested, the outermost first.
	loops []*loop
	// arms stand in for loops in a compound or recursive query.
	arms       []*wire.Node
	recursive  bool
	once       []*wire.Node
	correlated []subquery
	temporary  []*line
}

// loop is the reading of one FROM item.
type loop struct {
	*line
	node *wire.Node
	// size is the rows of the whole item.
	size       float64
	correlated []subquery
}

type subquery struct {
	address int
	node    *wire.Node
}

// placeCorrelated gives each correlated subquery to the last loop that starts before it.
func (q *query) placeCorrelated() {
	for _, s := range q.correlated {
		var around *loop
		for _, l := range q.loops {
			if l.address < s.address {
				around = l
			}
		}
		if around == nil {
			q.once = append(q.once, s.node)
		} else {
			around.correlated = append(around.correlated, s)
		}
	}
}

func (p *planner) addLoop(q *query, l *line) {
	outerSize := 0.0
	if len(q.loops) > 0 {
		outerSize = q.loops[len(q.loops)-1].size
	}
	next := p.access(l, outerSize)
	check := l.end - 1
	switch {
	case !p.is(check, lib.OP_FkCounter):
		q.loops = append(q.loops, next)
	case p.program[check].Fp2 > 0:
		// A search for the rows that refer to a deleted one. That for an inserted row is skipped.
		q.correlated = append(q.correlated, subquery{l.address, next.node})
	}
}

func (p *planner) assemble(q *query) *wire.Node {
	node := &wire.Node{Op: wire.OpPass, Rows: 1}
	var body effects
	q.placeCorrelated()
	switch {
	case len(q.arms) == 1:
		node = q.arms[0]
	case len(q.arms) > 1:
		node = &wire.Node{Op: wire.OpAppend, Children: q.arms}
		for _, arm := range q.arms {
			node.Rows += arm.Rows
		}
		if q.recursive {
			node.Op = wire.OpRecursive
		}
	case len(q.loops) > 0:
		node, body = p.nest(q.loops), p.effects(q.loops)
	}
	node.Once = append(node.Once, q.once...)

	switch {
	case body.limited:
		node = above(wire.OpLimit, node, min(body.limit, node.Rows))
	case body.aggregates && !body.groups:
		node = above(wire.OpGather, node, 1)
	case body.groups:
		node = above(wire.OpGather, node, max(node.Rows/wire.RowsPerGroup, 1))
	case body.holdsRows:
		node = above(wire.OpGather, node, node.Rows)
	}
	for _, l := range q.temporary {
		switch {
		case strings.HasSuffix(l.text, "GROUP BY"):
			node = above(wire.OpSort, node, max(node.Rows/wire.RowsPerGroup, 1))
		case strings.HasSuffix(l.text, "ORDER BY"):
			node = above(wire.OpSort, node, node.Rows)
			limit := p.sortLimit(l.address)
			if limit >= 0 {
				node = above(wire.OpLimit, node, min(limit, node.Rows))
			}
		}
	}
	return node
}

func (p *planner) nest(loops []*loop) *wire.Node {
	join := &wire.Node{Op: wire.OpLoop, Rows: 1}
	for i, l := range loops {
		stop := l.end
		if i+1 < len(loops) {
			stop = loops[i+1].address
		} else if stop == nowhere {
			stop = lastEnd(loops)
		}
		node := l.node
		lastFilter, kept := p.filters(l.line, stop)
		if lastFilter != nowhere {
			node.Filtered, node.Unmeasured, node.Rows = true, true, max(node.Rows*kept, min(node.Rows, 1))
		} else if i > 0 && l.has("SCAN ") && node.Relation.Table != "" && mayBeCartesian(loops[i+1:]) {
			join.Cartesian = true
		}
		if strings.Contains(l.text, " EXISTS") && i > 0 && (l.end == nowhere || p.is(l.end-1, lib.OP_Goto)) {
			// EXISTS was turned into a join that stops at the first match, and may find none.
			node = above(wire.OpLimit, node, 1)
			join.Filtered, join.Unmeasured = true, true
		}
		for _, s := range l.correlated {
			if s.address < lastFilter {
				l.node.PerRow = append(l.node.PerRow, s.node)
				continue
			}
			node = above(wire.OpPass, node, node.Rows)
			node.PerRow = []*wire.Node{s.node}
		}
		join.Children, join.Rows = append(join.Children, node), join.Rows*node.Rows
	}
	if len(loops) == 1 {
		return join.Children[0]
	}
	return join
}

// mayBeCartesian is false if inner loops follow, since a condition on them may tie the outer ones together.
func mayBeCartesian(inner []*loop) bool {
	return !slices.ContainsFunc(inner, func(l *loop) bool { return !l.has("SCAN ") })
}

func lastEnd(loops []*loop) int {
	end := nowhere
	for _, l := range loops {
		end = max(end, l.end)
		for _, member := range l.members {
			end = max(end, member)
		}
	}
	return end
}

// filters finds the jumps before stop that drop a loop's row, and guesses the share of rows that they keep.
func (p *planner) filters(l *line, stop int) (last int, kept float64) {
	const keptByEquality, keptByOthers = 0.1, 1.0 / 3
	last, kept = nowhere, 1
	for address := l.start + 1; l.start != nowhere && address < stop; address++ {
		// IfPos skips the rows of OFFSET, and the others are the loop's own machinery.
		if !p.jumps(address) || p.positions(address) || p.is(address, lib.OP_IfPos, lib.OP_Once, lib.OP_MustBeInt,
			lib.OP_FkIfZero, lib.OP_RowSetTest) {
			continue
		}
		if p.is(address-2, lib.OP_IfNotZero) {
			continue // a sort with a LIMIT drops the rows that rank too low
		}
		target := p.target(address)
		if target == l.end || l.end == nowhere && target > address && p.resumesOuterLoop(target, l.start) {
			last, kept = address, min(kept, keptByOthers)
			if p.is(address, lib.OP_Ne) {
				kept = keptByEquality
			}
		}
	}
	return last, kept
}

// effects is what the innermost loop of a query does with each row.
type effects struct {
	aggregates, groups bool
	// holdsRows says that no row leaves the loop while it runs.
	holdsRows bool
	limited   bool
	limit     float64
}

func (p *planner) effects(loops []*loop) effects {
	innermost, end := loops[len(loops)-1], lastEnd(loops)
	if p.is(innermost.address-2, lib.OP_Count) {
		return effects{aggregates: true}
	}
	if end == nowhere {
		return effects{}
	}
	e, skips := effects{holdsRows: true}, false
	for address := max(innermost.start, innermost.address); address < end; address++ {
		op := &p.program[address]
		switch op.Fopcode {
		case lib.OP_BeginSubrtn:
			address = p.subroutineEnd(address)
		case lib.OP_ResultRow:
			e.holdsRows = false
		case lib.OP_Yield:
			e.holdsRows = e.holdsRows && op.Fp2 != 0
		case lib.OP_IfPos:
			skips = skips || op.Fp3 == 1
		case lib.OP_AggStep:
			e.aggregates = true
		case lib.OP_Jump:
			e.groups = true
		case lib.OP_DecrJumpZero:
			if p.target(address) > end {
				e.limit = p.limit(op.Fp1)
				e.limited = e.limit >= 0
			}
		case lib.OP_Goto:
			// min and max of an indexed column stop at the first row.
			if e.aggregates && !e.groups && p.target(address) > end && innermost.has("SEARCH ") {
				e.limited, e.limit = true, 1
			}
		}
	}
	// An OFFSET with no known LIMIT may skip any number of rows first.
	e.holdsRows = e.holdsRows || skips
	return e
}

func (p program) subroutineEnd(start int) int {
	for address := start; address < len(p); address++ {
		if p.is(address, lib.OP_Return) && p[address].Fp1 == p[start].Fp2 {
			return address
		}
	}
	return start
}
