package sqlite

import (
	"context"
	"slices"
	"strings"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

func (c *conn) Explain(ctx context.Context, statement wire.Statement) (root *wire.Node, err error) {
	err = c.reading(ctx, statement.Timeout, func() error {
		if err := c.schema.checkCurrent(&statement); err != nil {
			return err
		}
		compiled, err := c.compile("EXPLAIN QUERY PLAN "+statement.SQL, statement.Tier, statement.Access, nil)
		if err != nil {
			return err
		}
		defer compiled.finalize()
		p := newPlanner(c, compiled.program())
		root = p.block(p.top)
		if statement.Tier > syntax.TierRead {
			root = p.modify(root)
		}
		if p.unreadable {
			return wire.ErrUnreadablePlan
		}
		return c.call.Err()
	})
	if err != nil {
		return nil, err
	}
	return root, nil
}

// line is one line of EXPLAIN QUERY PLAN.
type line struct {
	// address is the line's own, and its code begins after from.
	address, from int
	text          string
	children      []*line
	// A SCAN or a SEARCH has the first and last instruction of its loop, and of
	// the loops around it that feed it the members of an IN. A search for one row has no end.
	start, end int
	members    []int
	// recursive marks the lines of a recursive step, and loopless a SCAN that has no loop by nature.
	recursive, loopless bool
}

func (l *line) has(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(l.text, prefix) })
}

// planner turns one program into a plan.
type planner struct {
	program
	conn  *conn
	top   *line
	lines []*line
	// cursors and coroutines map a number to what it reads.
	cursors, coroutines map[int32]*source
	unreadable          bool
}

// source is a stored table or index, or else the result of a subquery, if known.
type source struct {
	stored *object
	result *wire.Node
	// inserts counts the places that add a row to a temporary table.
	inserts float64
}

func newPlanner(c *conn, code program) *planner {
	p := &planner{program: code, conn: c, top: &line{}, cursors: map[int32]*source{}}
	for address, op := range code {
		switch op.Fopcode {
		case lib.OP_Explain:
			l, parent := &line{
				address: address, from: address, text: code.text(address), start: nowhere, end: nowhere,
			}, p.top
			i, ok := slices.BinarySearchFunc(p.lines, int(op.Fp2), func(l *line, address int) int {
				return l.address - address
			})
			if ok {
				parent = p.lines[i]
			}
			l.recursive = parent.recursive || l.has("RECURSIVE STEP")
			if parent.has("INDEX ") && l.has("SEARCH ") {
				l.from = parent.address // a branch of an OR is printed after its loop has begun
			}
			p.lines, parent.children = append(p.lines, l), append(parent.children, l)
		case lib.OP_OpenRead, lib.OP_OpenWrite, lib.OP_ReopenIdx:
			p.cursors[op.Fp1] = &source{stored: c.schema.byRoot[op.Fp2]}
		case lib.OP_OpenEphemeral, lib.OP_OpenAutoindex:
			p.cursors[op.Fp1] = &source{}
		case lib.OP_OpenDup:
			p.cursors[op.Fp1] = p.cursors[op.Fp2]
		case lib.OP_IdxInsert:
			s := p.cursors[op.Fp1]
			if s != nil {
				s.inserts++
			}
		}
	}
	// A subquery's code can lie between a line and its loop, so later lines choose first.
	taken := make([]bool, len(code))
	for _, l := range slices.Backward(p.lines) {
		if l.has("SCAN ", "SEARCH ") {
			p.locate(l, taken)
		}
	}
	return p
}

// block plans one SELECT, whose lines are the children of parent.
func (p *planner) block(parent *line) *wire.Node {
	var q query
	var loops []*line
	for _, l := range parent.children {
		switch {
		case l.has("SCAN ", "SEARCH ", "MULTI-INDEX OR"):
			loops = append(loops, l)
		case l.has("CO-ROUTINE "):
			if p.coroutines == nil {
				p.coroutines = map[int32]*source{}
			}
			start := p.before(l.address, lib.OP_InitCoroutine)
			if start != nowhere {
				p.coroutines[p.program[start].Fp1] = &source{result: p.block(l)}
			}
		case l.has("MATERIALIZE "):
			// The subquery's code ends where a jump around it lands, and its last insert fills the table.
			end := p.target(max(p.before(l.address, lib.OP_Goto), 0))
			q.once = append(q.once, p.fills(p.before(end, lib.OP_Insert), p.block(l)))
		case l.has("LIST SUBQUERY"):
			q.once = append(q.once, p.fills(p.before(l.address, lib.OP_OpenEphemeral), p.block(l)))
		case l.has("CORRELATED LIST SUBQUERY"):
			q.correlated = append(q.correlated, subquery{
				l.address, p.fills(p.before(l.address, lib.OP_OpenEphemeral), p.block(l)),
			})
		case l.has("CORRELATED SCALAR SUBQUERY"):
			q.correlated = append(q.correlated, subquery{l.address, p.block(l)})
		case l.has("SCALAR SUBQUERY", "RIGHT-JOIN "):
			q.once = append(q.once, p.block(l))
		case l.has("COMPOUND QUERY", "MERGE ("):
			q.arms = append(q.arms, p.compound(l))
		case l.has("SETUP", "RECURSIVE STEP"):
			q.arms, q.recursive = append(q.arms, p.block(l)), true
		case l.has("USE TEMP B-TREE FOR "):
			q.temporary = append(q.temporary, l)
		case l.has("BLOOM FILTER ON ", "CREATE BLOOM FILTER", "REUSE ", "USING "):
			// A filter costs less than the loop that it serves, and the others are charged where they are used.
		default:
			p.unreadable = true
		}
	}
	// Loops come last, since they can read the result of a subquery that is printed after them.
	for _, l := range loops {
		p.addLoop(&q, l)
	}
	return p.assemble(&q)
}

// fills notes that a subquery's rows go to the cursor of the instruction at an address.
func (p *planner) fills(address int, result *wire.Node) *wire.Node {
	if address != nowhere {
		s := p.cursors[p.program[address].Fp1]
		if s != nil && s.stored == nil {
			s.result = result
		}
	}
	return result
}

func (p *planner) compound(l *line) *wire.Node {
	node := &wire.Node{Op: wire.OpAppend}
	streams := true
	for _, arm := range l.children {
		if !arm.has("LEFT", "RIGHT", "UNION", "INTERSECT", "EXCEPT") {
			// The text of a LIMIT or an ORDER BY can hold subqueries.
			node.Once = append(node.Once, p.block(&line{children: []*line{arm}}))
			continue
		}
		child := p.block(arm)
		node.Children, node.Rows = append(node.Children, child), node.Rows+child.Rows
		streams = streams && !strings.HasSuffix(arm.text, "TEMP B-TREE")
	}
	if !streams || l.has("MERGE (") && l.text != "MERGE (UNION ALL)" {
		return above(wire.OpGather, node, node.Rows)
	}
	return node
}

// modify plans a write, given the query that finds or makes its rows.
func (p *planner) modify(input *wire.Node) *wire.Node {
	// Emptying a table and copying one whole take short cuts that print no line.
	for address := 0; address < len(p.program) && len(p.lines) == 0; address++ {
		var stored *object
		op := &p.program[address]
		if op.Fopcode == lib.OP_Clear {
			stored = p.conn.schema.byRoot[op.Fp1]
		} else if s := p.cursors[op.Fp1]; s != nil && op.Fopcode == lib.OP_Rewind && p.loopEnd(address) != nowhere {
			stored = s.stored
		}
		if stored != nil {
			input = p.scan(stored)
			input.Op = wire.OpScan // the copy's cursor goes on to each index
			break
		}
	}
	return above(wire.OpModify, input, input.Rows)
}

func above(op wire.Op, input *wire.Node, rows float64) *wire.Node {
	return &wire.Node{Op: op, Rows: rows, Children: []*wire.Node{input}}
}
