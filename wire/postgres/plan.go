package postgres

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

type planEntry struct{ Plan *planNode }

// planNode is a node of EXPLAIN (FORMAT JSON).
type planNode struct {
	Type         string      `json:"Node Type"`
	Relationship string      `json:"Parent Relationship"`
	Subplan      string      `json:"Subplan Name"`
	Strategy     string      `json:"Strategy"`
	Join         string      `json:"Join Type"`
	InnerUnique  bool        `json:"Inner Unique"`
	Table        string      `json:"Relation Name"`
	Alias        string      `json:"Alias"`
	Index        string      `json:"Index Name"`
	Function     string      `json:"Function Name"`
	Startup      float64     `json:"Startup Cost"`
	Total        float64     `json:"Total Cost"`
	Rows         float64     `json:"Plan Rows"`
	Filter       string      `json:"Filter"`
	JoinFilter   string      `json:"Join Filter"`
	IndexCond    string      `json:"Index Cond"`
	HashCond     string      `json:"Hash Cond"`
	TIDCond      string      `json:"TID Cond"`
	Plans        []*planNode `json:"Plans"`

	// Provider names an extension's node. The two fields after it are TimescaleDB's.
	Provider     string   `json:"Custom Plan Provider"`
	VectorFilter string   `json:"Vectorized Filter"`
	Order        []string `json:"Order"`
	citusPlan
}

// operations lists every node that is understood.
var operations = map[string]wire.Op{
	"Seq Scan": wire.OpScan, "Sample Scan": wire.OpScan, "Foreign Scan": wire.OpScan, "Custom Scan": wire.OpScan,
	"Index Scan": wire.OpIndexScan, "Index Only Scan": wire.OpIndexScan,
	"Bitmap Heap Scan": wire.OpLookup, "Tid Scan": wire.OpLookup, "Tid Range Scan": wire.OpLookup,
	"Nested Loop": wire.OpLoop, "Hash Join": wire.OpJoin, "Merge Join": wire.OpJoin,
	"Append": wire.OpAppend, "Merge Append": wire.OpAppend, "Recursive Union": wire.OpRecursive,
	"Sort": wire.OpSort, "Hash": wire.OpGather, "Aggregate": wire.OpGather, "WindowAgg": wire.OpGather,
	"SetOp": wire.OpGather, tasksNode: wire.OpGather,
	"Limit": wire.OpLimit, "ModifyTable": wire.OpModify,
	"Result": wire.OpPass, "ProjectSet": wire.OpPass, "Unique": wire.OpPass, "Group": wire.OpPass,
	"LockRows":         wire.OpPass,
	"Incremental Sort": wire.OpPass, "Gather": wire.OpPass, "Gather Merge": wire.OpPass, "Materialize": wire.OpPass,
	"Memoize":       wire.OpPass,
	"Subquery Scan": wire.OpPass, "Function Scan": wire.OpPass, "Table Function Scan": wire.OpPass,
	"Values Scan": wire.OpPass,
	"CTE Scan":    wire.OpPass, "WorkTable Scan": wire.OpPass, "Named Tuplestore Scan": wire.OpPass,
}

func (t *translator) translate(root *planNode) (*wire.Node, error) {
	t.hashed, t.unsized = map[string]bool{}, map[string]float64{}
	node, err := t.node(root)
	if err != nil {
		return nil, err
	}
	node.Cost = root.Total
	return node, nil
}

func (t *translator) node(p *planNode) (*wire.Node, error) {
	if p == nil || slices.Contains(p.Plans, nil) {
		return nil, fmt.Errorf("%w: an empty node", wire.ErrUnreadablePlan)
	}
	op, known := operations[p.Type]
	if !known {
		return nil, fmt.Errorf("%w: unknown node %.40q", wire.ErrUnreadablePlan, p.Type)
	}
	n := &wire.Node{Op: op, Rows: p.Rows, Filtered: p.filters()}
	inputs, err := t.attach(n, p)
	if err != nil {
		return nil, err
	}
	switch {
	case op == wire.OpScan && len(inputs) > 0:
		t.extensionNode(n, p)
	case p.Type == tasksNode:
		joinTasks(n, p.copies)
	case p.Type == "Foreign Scan":
		t.foreignScan(n, p)
	case op == wire.OpScan || op == wire.OpIndexScan || op == wire.OpLookup:
		t.scan(n, p)
	case op == wire.OpLoop && len(inputs) == 2:
		loop(n, p, inputs[0], inputs[1])
	case op == wire.OpLimit && len(inputs) == 1:
		n.Rows += skipped(p, inputs[0])
	case op == wire.OpModify:
		n.Relation, n.Rows = t.name(p.Table), wire.Unknown
	case p.Type == "Materialize":
		// Its input runs once, however often it is read.
		n.Examined, n.Once, n.Children = p.Rows, append(n.Once, n.Children...), nil
	case p.Type == "Aggregate" && p.Strategy == "Sorted":
		n.Op = wire.OpPass
	case op == wire.OpPass && len(inputs) == 0 && p.Type != "Result", p.Type == "ProjectSet":
		n.Examined = p.Rows
	}
	return n, nil
}

func (p *planNode) filters() bool {
	return p.Filter != "" || p.JoinFilter != "" || p.VectorFilter != ""
}

// extensionNode reads an extension's node that has ordinary ones below it.
func (t *translator) extensionNode(n *wire.Node, p *planNode) {
	switch p.Provider {
	case "DecompressChunk", "ColumnarScan":
		// Its input counts batches. Its own figure is all the rows in them, whatever its filter keeps.
		n.Relation, n.Examined, n.Unmeasured, n.Children = t.name(p.Table), p.Rows, n.Filtered, nil
	case "VectorAgg":
		n.Op = wire.OpGather
	case "SkipScan":
		n.Op = wire.OpLimit
	default:
		n.Op = wire.OpAppend
		if p.Order != nil && !p.holds((*planNode).filters) {
			n.Rows, n.StopsEarly = wire.Unknown, true
		}
		takeOverWrites(n)
	}
}

// joinTasks has each of a node's children stand for several tasks.
func joinTasks(n *wire.Node, copies float64) {
	takeOverWrites(n)
	if copies > 1 {
		each := &wire.Node{Op: wire.OpGather, Rows: wire.Unknown, Children: n.Children}
		repeat := &wire.Node{Op: wire.OpPass, Rows: copies}
		n.Children = []*wire.Node{{Op: wire.OpLoop, Rows: wire.Unknown, Children: []*wire.Node{repeat, each}}}
	}
}

// takeOverWrites makes a node that only wraps writes the write itself.
func takeOverWrites(n *wire.Node) {
	if len(n.Children) > 0 && n.Children[0].Op == wire.OpModify {
		n.Op, n.Relation, n.Rows = wire.OpModify, n.Children[0].Relation, wire.Unknown
	}
}

// attach translates a node's children and subqueries, and returns the children.
func (t *translator) attach(n *wire.Node, p *planNode) (inputs []*planNode, err error) {
	t.noteHashed(p.Filter, p.JoinFilter, p.HashCond)
	for _, sub := range p.Plans {
		if p.Type == "Bitmap Heap Scan" && sub.Subplan == "" {
			continue
		}
		child, err := t.node(sub)
		if err != nil {
			return nil, err
		}
		switch {
		case stopsAtFirstRow(p, sub):
			n.Once = append(n.Once, &wire.Node{Op: wire.OpLimit, Rows: 1, Children: []*wire.Node{child}})
		case sub.Relationship == "InitPlan":
			n.Once = append(n.Once, child)
		case sub.Relationship != "SubPlan":
			n.Children, inputs = append(n.Children, child), append(inputs, sub)
		case t.hashed[sub.Subplan] || !chargedPerRow(p, sub):
			n.Once = append(n.Once, child)
		default:
			n.PerRow = append(n.PerRow, child)
		}
	}
	return inputs, nil
}

// stopsAtFirstRow tells an EXISTS by its cost: any other subquery that runs once is paid for in full.
// Below the limit, a cost can also go missing when the planner removes a node.
func stopsAtFirstRow(p, sub *planNode) bool {
	return p.Type == "Limit" && sub.Relationship == "InitPlan" && p.Startup < sub.Total
}

// noteHashed finds the subqueries that conditions read from a hash table, filled once.
func (t *translator) noteHashed(conditions ...string) {
	for _, condition := range conditions {
		if !strings.Contains(condition, "hashed SubPlan") {
			continue
		}
		// Quoted text is the agent's, and could say the same.
		tokens := slices.Collect(syntax.Tokens(syntax.Postgres, condition))
		for i := 2; i < len(tokens); i++ {
			text := condition[tokens[i-2].Span.Start:tokens[i].Span.End]
			if strings.HasPrefix(text, "hashed SubPlan ") {
				t.hashed[strings.TrimPrefix(text, "hashed ")] = true
			}
		}
	}
}

// chargedPerRow tells from the costs that a subquery outside the printed conditions
// is not hashed: a hashed one is paid for before the first row, and not again for each.
func chargedPerRow(p, sub *planNode) bool {
	return p.Startup < sub.Total || p.Total-p.Startup >= sub.Total*max(p.Rows/4, 1)
}

func loop(n *wire.Node, p, outer, inner *planNode) {
	if p.Join == "Semi" || p.Join == "Anti" {
		if p.JoinFilter == "" {
			n.Children[1] = &wire.Node{Op: wire.OpLimit, Rows: 1, Children: []*wire.Node{n.Children[1]}}
		}
		return
	}
	n.Cartesian = !n.Filtered && !p.InnerUnique && !refersTo(inner, aliases(outer, nil))
}

func aliases(p *planNode, found []string) []string {
	if p.Alias != "" {
		found = append(found, p.Alias)
	}
	for _, sub := range p.Plans {
		found = aliases(sub, found)
	}
	return found
}

// refersTo reports whether a plan depends on the rows of one of the aliases, as a function's arguments may unseen.
func refersTo(p *planNode, outer []string) bool {
	conditions := p.IndexCond + p.Filter + p.JoinFilter + p.TIDCond
	return p.Type == "Function Scan" || p.Type == "Table Function Scan" || p.Type == "Memoize" ||
		p.Type == "ProjectSet" ||
		slices.ContainsFunc(outer, func(alias string) bool {
			return strings.Contains(conditions, alias+".") || strings.Contains(conditions, alias+`".`)
		}) ||
		p.Type != "Materialize" && slices.ContainsFunc(p.Plans, func(sub *planNode) bool { return refersTo(sub, outer) })
}

// skipped works out a limit's OFFSET, which shows only as the part of its input's cost paid before the first row.
func skipped(limit, input *planNode) float64 {
	run := input.Total - input.Startup
	if run <= 0 {
		return 0
	}
	// The limit's costs include those of its own subqueries.
	paid := limit.Startup - input.Startup
	for _, sub := range limit.Plans {
		if sub.Relationship == "InitPlan" && !stopsAtFirstRow(limit, sub) {
			paid -= sub.Total
		}
	}
	return math.Round(input.Rows * min(max(paid/run, 0), 1))
}
