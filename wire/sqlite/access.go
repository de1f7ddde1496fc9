package sqlite

import (
	"fmt"
	"strings"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/wire"
)

// Rules of thumb, for where there are no statistics. The first two are SQLite's own.
const (
	defaultRowsPerKey = 10
	keptByOneBound    = 0.25
	keptByTwoBounds   = 1.0 / 64
	virtualTableRows  = 25
)

// locate finds the loop of a SCAN or SEARCH line, among the instructions that no other line has taken.
func (p *planner) locate(l *line, taken []bool) {
	// A line holds an alias, which can be any text, so the bytecode must agree with it.
	next := l.address + 1
	for p.is(next, lib.OP_Integer, lib.OP_InitCoroutine) {
		next++
	}
	// A recursive step reads its CTE one row at a time, with no loop.
	fed := l.recursive && l.has("SCAN ") && !strings.Contains(l.text, " INDEX ")
	l.loopless = (fed || listedRows(l.text) > 0) && !p.positions(next)
	if l.loopless || p.is(l.address-2, lib.OP_Count) {
		return
	}
	byEquality := strings.Contains(constraints(l.text), "=?") && !strings.Contains(l.text, "ANY(")
	for address := l.from + 1; address < len(p.program); address++ {
		if taken[address] || !p.positions(address) {
			continue
		}
		taken[address] = true
		if byEquality && p.is(address, lib.OP_Rewind, lib.OP_Last) {
			l.members = append(l.members, p.loopEnd(address))
			continue
		}
		l.start, l.end = address, p.loopEnd(address)
		return
	}
}

// constraints returns the "a=? AND b>?" that ends a SEARCH line.
func constraints(text string) string {
	text = strings.TrimSuffix(text, " LEFT-JOIN")
	start := strings.LastIndex(text, " USING ")
	if start >= 0 && strings.HasPrefix(text, "SEARCH ") && strings.HasSuffix(text, "?)") {
		_, terms, _ := strings.Cut(text[start:], " (")
		return terms
	}
	return ""
}

// access plans the reading of one FROM item, given the size of the item before it, or 0.
func (p *planner) access(l *line, outerSize float64) *loop {
	if l.has("MULTI-INDEX OR") {
		return p.anyOf(l)
	}
	node := p.whole(l)
	result := &loop{line: l, node: node, size: node.Rows}
	terms := constraints(l.text)
	if terms == "" || l.start == nowhere {
		return result
	}
	var index *object
	s := p.cursors[p.program[l.start].Fp1]
	if s != nil {
		index = s.stored
	}
	rows := p.matches(l, terms, index, result.size, outerSize)
	for _, end := range l.members {
		if end != nowhere {
			rows *= max(p.read(p.cursors[p.program[end].Fp1]).Rows, 1)
		}
	}
	rows = min(rows, max(result.size, 1))
	result.node = &wire.Node{Op: wire.OpLookup, Relation: node.Relation, Examined: rows, Rows: rows}
	if index == nil {
		// An automatic index is built first, from the whole item.
		result.node.Once = []*wire.Node{node}
	}
	return result
}

// whole plans reading all of a line's FROM item.
func (p *planner) whole(l *line) *wire.Node {
	start := l.start
	if p.is(l.address-2, lib.OP_Count) {
		start = l.address - 2
	} else if p.searchesAutomaticIndex(l) {
		for start = max(p.before(l.address, lib.OP_OpenAutoindex), 0); start < l.address && !p.positions(start); {
			start++
		}
	}
	listed := &wire.Node{Op: wire.OpPass, Rows: max(listedRows(l.text), 1)}
	if start == nowhere {
		p.unreadable = p.unreadable || !l.loopless
		return listed
	}
	op := &p.program[start]
	switch op.Fopcode {
	case lib.OP_VFilter:
		return p.virtual(l, op.Fp1)
	case lib.OP_Yield:
		s := p.coroutines[op.Fp1]
		if s != nil {
			return above(wire.OpPass, s.result, s.result.Rows)
		}
		return listed
	default:
		return p.read(p.cursors[op.Fp1])
	}
}

func (p *planner) searchesAutomaticIndex(l *line) bool {
	if l.start == nowhere || !l.has("SEARCH ") || !strings.Contains(l.text, " USING AUTOMATIC ") {
		return false
	}
	s := p.cursors[p.program[l.start].Fp1]
	return s == nil || s.stored == nil
}

// listedRows returns the rows of a line that scans a VALUES list, or 0.
func listedRows(text string) (rows float64) {
	if text == "SCAN CONSTANT ROW" {
		return 1
	}
	if strings.HasSuffix(text, "-ROW VALUES CLAUSE") || strings.HasSuffix(text, " CONSTANT ROWS") {
		_, _ = fmt.Sscanf(text, "SCAN %g", &rows)
	}
	return rows
}

func (p *planner) read(s *source) *wire.Node {
	switch {
	case s == nil:
		return &wire.Node{Op: wire.OpPass, Rows: 1}
	case s.stored != nil:
		return p.scan(s.stored)
	case s.result != nil:
		return &wire.Node{Op: wire.OpPass, Examined: s.result.Rows, Rows: s.result.Rows}
	}
	return &wire.Node{Op: wire.OpPass, Rows: max(s.inserts, 1)}
}

func (p *planner) scan(stored *object) *wire.Node {
	op, table := wire.OpScan, p.conn.schema.relations[fold(stored.table)]
	if stored != table {
		op = wire.OpIndexScan
	}
	if table == nil {
		p.unreadable = true
		return &wire.Node{}
	}
	rows := p.conn.tableSize(table)
	return &wire.Node{Op: op, Relation: table.relationName(), Examined: rows, Rows: max(rows, 0), Guessed: true}
}

// virtual sizes a virtual table by its shadow table, if it has one.
func (p *planner) virtual(l *line, cursor int32) *wire.Node {
	var table *object
	for _, op := range p.program {
		if op.Fopcode == lib.OP_VOpen && op.Fp1 == cursor {
			table = p.conn.schema.byVirtualTable[operand(&op)]
		}
	}
	if table == nil {
		return &wire.Node{Op: wire.OpPass, Examined: virtualTableRows, Rows: virtualTableRows}
	}
	node := &wire.Node{
		Op: wire.OpScan, Relation: table.relationName(), Examined: wire.Unknown, Rows: virtualTableRows, Guessed: true,
	}
	// After the colon, a module lists the constraints that it will use.
	text := strings.TrimSuffix(l.text, " LEFT-JOIN")
	if !strings.HasSuffix(text, ":") || strings.HasSuffix(text, "INDEX 1:") {
		node.Op, node.Examined = wire.OpLookup, virtualTableRows
		return node
	}
	for _, suffix := range []string{"_docsize", "_content", "_rowid"} {
		shadow := p.conn.schema.relations[fold(table.name)+suffix]
		if shadow != nil && shadow.shadow {
			node.Examined = p.conn.tableSize(shadow)
			node.Rows = max(node.Examined, 0)
			break
		}
	}
	return node
}

// anyOf plans an OR whose branches each search an index.
func (p *planner) anyOf(l *line) *loop {
	result := &loop{line: l, node: &wire.Node{Op: wire.OpAppend}}
	for _, branch := range l.children {
		if !branch.has("INDEX ") {
			result.node.Once = append(result.node.Once, p.block(&line{children: []*line{branch}}))
			continue
		}
		node := p.block(branch)
		result.node.Children, result.node.Rows = append(result.node.Children, node), result.node.Rows+node.Rows
	}
	return result
}

// matches estimates the rows that one search of an index finds.
func (p *planner) matches(l *line, terms string, index *object, size, outerSize float64) float64 {
	if p.is(l.start, lib.OP_SeekRowid) {
		return 1
	}
	skipped := strings.Count(terms, "ANY(")
	equalities := strings.Count(terms, "=?")
	bounds := strings.Count(terms, "<?") + strings.Count(terms, ">?") + strings.Count(terms, "<(") +
		strings.Count(terms, ">(")
	rows := size
	if equalities > 0 {
		var known selectivity
		if index != nil {
			known = p.conn.selectivityOf(index)
		}
		switch {
		case skipped > 0:
			rows = size * keptByTwoBounds
		case known.uniqueAt > 0 && equalities >= known.uniqueAt && l.end == nowhere:
			return 1
		case equalities <= len(known.rowsPerKey):
			rows = known.rowsPerKey[equalities-1]
		case outerSize > 1:
			// A join is taken to follow a foreign key, one way or the other.
			rows = size / outerSize
		default:
			rows = defaultRowsPerKey
		}
	} else if span, ok := p.rowidRange(l, terms, index); ok {
		return span
	}
	switch {
	case bounds == 1:
		rows *= keptByOneBound
	case bounds > 1:
		rows *= keptByTwoBounds
	}
	return max(rows, 1)
}

// rowidRange counts the rowids between constant bounds, or between one and the table's end.
func (p *planner) rowidRange(l *line, terms string, table *object) (float64, bool) {
	if !strings.HasPrefix(terms, "rowid") || table == nil || table.kind != "table" {
		return 0, false
	}
	extent := p.conn.extentOf(table)
	first, last := extent.first, extent.last
	known := last > first
	narrow := func(lower bool, register int32) {
		value, ok := p.constant(register, l.from)
		known = known && ok
		if lower {
			first = max(first, value)
		} else {
			last = min(last, value)
		}
	}
	if !p.is(l.start, lib.OP_Rewind, lib.OP_Last) {
		narrow(p.is(l.start, lib.OP_SeekGE, lib.OP_SeekGT), p.program[l.start].Fp3)
	}
	for address := l.start; address < l.end; address++ {
		if p.is(address, lib.OP_Rowid) && p.is(address+1, lib.OP_Lt, lib.OP_Le, lib.OP_Gt, lib.OP_Ge) &&
			p.target(address+1) > l.end {
			narrow(p.is(address+1, lib.OP_Lt, lib.OP_Le), p.program[address+1].Fp1)
			break
		}
	}
	return max((last-first+1)*extent.rows/(extent.last-extent.first+1), 1), known
}
