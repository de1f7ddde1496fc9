package weight

import (
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

var (
	limits = Limits{Warn: 100_000, Refuse: 1_000_000, Cost: 5e6}
	events = &catalog.Relation{
		Name: catalog.Name{Schema: "app", Table: "events"}, EstimatedRows: -1,
		Indexes: []catalog.Index{{Columns: []string{"id"}}, {Columns: []string{"user_id", "at"}}},
	}
)

func reads(op wire.Op, rows float64) *wire.Node {
	return &wire.Node{Op: op, Relation: events.Name, Examined: rows, Rows: rows}
}

func scan(rows float64) *wire.Node { return reads(wire.OpScan, rows) }

func over(op wire.Op, rows float64, children ...*wire.Node) *wire.Node {
	return &wire.Node{Op: op, Rows: rows, Children: children}
}

func keeping(rows float64, node *wire.Node) *wire.Node {
	node.Rows, node.Filtered = rows, true
	return node
}

func with(node *wire.Node, change func(*wire.Node)) *wire.Node {
	change(node)
	return node
}

func TestRules(t *testing.T) {
	const huge, unknown = 50e6, wire.Unknown
	five := Facts{Limit: 5}
	cartesian := func(n *wire.Node) { n.Cartesian = true }
	for _, test := range []struct {
		name     string
		plan     *wire.Node
		facts    Facts
		verdict  Verdict
		examined float64
		reason   string
	}{
		{"at the warning limit", scan(1e5), Facts{}, OK, 1e5, ""},
		{"at the refusal limit", scan(1e6), Facts{}, WARN, 1e6, "events scan ~1000000"},
		{"past it", scan(1e6 + 1), Facts{}, REFUSE, 1e6 + 1, "explain_rows_refuse"},
		{"LIMIT stops an ordered scan", reads(wire.OpIndexScan, huge), five, OK, 5, ""},
		{"a limit step is not credited twice", over(wire.OpLimit, 5, scan(huge)), five, OK, 5, ""},
		{"OFFSET is read", scan(huge), Facts{Limit: 5, Offset: 2e6}, REFUSE, 2e6 + 5, ""},
		{"the largest OFFSET", scan(huge), Facts{Limit: 5, Offset: math.MaxInt64}, REFUSE, huge, ""},
		{"a sort reads all", over(wire.OpSort, huge, scan(huge)), five, REFUSE, huge, "sorts"},
		{"an aggregate reads all", over(wire.OpGather, 1000, scan(huge)), five, REFUSE, huge, ""},
		{"a common match", keeping(huge/2, scan(huge)), five, WARN, 10, "only if enough rows match"},
		{"a common match in a small table", keeping(500, scan(1000)), five, OK, 10, ""},
		{"a rare match", keeping(2, scan(huge)), five, REFUSE, huge, ""},
		{"an unmeasured match", with(keeping(huge/2, scan(huge)), func(n *wire.Node) { n.Unmeasured = true }), five, REFUSE, huge, ""},
		{"a match of unknown rows", keeping(unknown, scan(huge)), five, REFUSE, huge, ""},
		{"loops multiply", over(wire.OpLoop, unknown, scan(2000), reads(wire.OpLookup, 1000)), Facts{}, REFUSE, 2_002_000, ""},
		{"LIMIT stops a loop", over(wire.OpLoop, unknown, scan(huge), reads(wire.OpLookup, 1)), five, OK, 10, ""},
		{"hash joins add", over(wire.OpJoin, 2000, scan(2000), over(wire.OpGather, 1000, scan(1000))), Facts{}, OK, 3000, ""},
		{"a hash table is built whole", over(wire.OpJoin, huge, scan(huge), over(wire.OpGather, 2e6, scan(2e6))), five, REFUSE, 2e6 + 5, ""},
		{"a join that explodes", over(wire.OpJoin, 4e6, scan(2000), scan(2000)), Facts{}, REFUSE, 4_004_000, ""},
		{"a correlated subquery", with(scan(2000), func(n *wire.Node) { n.PerRow = []*wire.Node{scan(1000)} }), Facts{}, REFUSE, 2_002_000, ""},
		{"a subquery run once", over(wire.OpLoop, 10, scan(10), with(reads(wire.OpLookup, 1), func(n *wire.Node) { n.Once = []*wire.Node{scan(1000)} })), Facts{}, OK, 1020, ""},
		{"a small product", with(over(wire.OpLoop, 100, scan(10), scan(10)), cartesian), Facts{}, WARN, 110, "no condition"},
		{"a large product", with(over(wire.OpLoop, 25e4, scan(500), scan(500)), cartesian), Facts{}, REFUSE, 250_500, "no condition"},
		{"a product with one row", with(over(wire.OpLoop, 500, scan(1), scan(500)), cartesian), Facts{}, OK, 501, ""},
		{"unknown size", scan(unknown), five, WARN, 5, "size of events is unknown"},
		{"recursion", over(wire.OpRecursive, 10, scan(10)), Facts{}, WARN, 10, "recursive"},
		{"cost", with(scan(10), func(n *wire.Node) { n.Cost = 6e6 }), Facts{}, REFUSE, 10, "explain_cost_refuse"},
		{"a whole table", over(wire.OpModify, unknown, scan(10)), Facts{WholeTable: true}, WARN, 10, "no WHERE"},
		{"figures saturate", over(wire.OpLoop, unknown, scan(1e300), scan(math.Inf(1))), Facts{}, REFUSE, most, ""},
		{"no plan", nil, Facts{}, REFUSE, 0, "could not be read"},
		{"an unknown step", over(wire.OpPass, 1, over("teleport", 1)), Facts{}, REFUSE, 0, "could not be read"},
		{"not a number", scan(math.NaN()), Facts{}, REFUSE, 0, "could not be read"},
	} {
		got := Weigh(test.plan, test.facts, limits)
		if got.Verdict != test.verdict || got.Examined != test.examined || !strings.Contains(strings.Join(got.Reasons, "\n"), test.reason) {
			t.Errorf("%s: got %+v, want %s at %.0f rows with %q", test.name, got, test.verdict, test.examined, test.reason)
		}
	}
}

func TestWriteShowsRowsExaminedAndChangedApart(t *testing.T) {
	got := Weigh(over(wire.OpModify, wire.Unknown, keeping(12, scan(2e6))), Facts{Relations: []*catalog.Relation{events}}, limits)
	if want := "events scan ~2000000 · est. 2000000 rows examined · est. 12 rows changed"; got.Summary != want || got.Rows != 12 {
		t.Errorf("got %+v", got)
	}
	if !strings.HasSuffix(got.Hint, "events is indexed on (id), (user_id, at)") {
		t.Errorf("hint %q", got.Hint)
	}
}

func randomPlan(t *rapid.T, depth int) *wire.Node {
	figure := rapid.SampledFrom([]float64{wire.Unknown, 0, 0.1, 1, 7, 1e4, 1e9, math.Inf(1)})
	node := &wire.Node{
		Op: rapid.SampledFrom([]wire.Op{
			wire.OpScan, wire.OpLookup, wire.OpLoop, wire.OpJoin, wire.OpAppend, wire.OpSort, wire.OpGather, wire.OpLimit, wire.OpPass,
		}).Draw(t, "op"),
		Examined: figure.Draw(t, "examined"), Rows: figure.Draw(t, "rows"),
		Filtered: rapid.Bool().Draw(t, "filtered"), Cartesian: rapid.Bool().Draw(t, "cartesian"),
	}
	for _, list := range []*[]*wire.Node{&node.Children, &node.Once, &node.PerRow} {
		for range rapid.IntRange(0, min(depth, 2)).Draw(t, "inputs") {
			*list = append(*list, randomPlan(t, depth-1))
		}
	}
	return node
}

func TestLimitNeverAddsWeight(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan := randomPlan(t, 3)
		whole, limited := Weigh(plan, Facts{}, limits), Weigh(plan, Facts{Limit: 5}, limits)
		if !(0 <= limited.Examined && limited.Examined <= whole.Examined && whole.Examined <= most) {
			t.Fatalf("%v rows with a LIMIT, %v without", limited.Examined, whole.Examined)
		}
	})
}

func BenchmarkPointRead(b *testing.B) {
	plan := over(wire.OpLimit, 1, reads(wire.OpLookup, 1))
	for b.Loop() {
		Weigh(plan, Facts{Limit: 1}, limits)
	}
}
