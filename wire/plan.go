package wire

import "github.com/locksql/locksql/analyzer/catalog"

// Op is what a step of a plan does.
type Op string

// The steps of a plan.
const (
	// OpScan reads a whole table, and OpIndexScan a whole index in its order.
	OpScan      Op = "scan"
	OpIndexScan Op = "index scan"
	// OpLookup reads the part of an index that a key or a range selects.
	OpLookup Op = "lookup"
	// OpLoop runs each later child once for every row of those before it.
	OpLoop Op = "loop"
	// OpJoin is a hash or merge join, which reads each child once.
	OpJoin Op = "join"
	// OpAppend runs its children one after another.
	OpAppend Op = "append"
	// OpSort and OpGather read all their input before giving a row; OpGather
	// covers aggregates, hash tables and temporary tables.
	OpSort   Op = "sort"
	OpGather Op = "gather"
	// OpLimit stops its input after Rows rows, those skipped by OFFSET included.
	OpLimit Op = "limit"
	// OpRecursive repeats its children an unknown number of times.
	OpRecursive Op = "recursive"
	// OpModify changes the rows of its input.
	OpModify Op = "modify"
	// OpPass streams its input, or makes rows without reading a table.
	OpPass Op = "pass"
)

// Unknown stands for a figure that the engine did not give.
const Unknown = -1

// RowsPerGroup is a rule of thumb for GROUP BY, where the engine gives no figure.
const RowsPerGroup = 10

// Node is a step of an engine-neutral EXPLAIN tree. Figures are for one execution of the step.
type Node struct {
	Op       Op
	Relation catalog.Name
	// Examined is how many stored rows the step itself reads when it runs to its end.
	Examined float64
	// Rows is how many rows it passes on.
	Rows float64
	// Cost is the engine's total, on the root only.
	Cost float64
	// Filtered says that the step drops rows by a condition, so that a LIMIT may wait long for them.
	Filtered bool
	// Unmeasured says that the share of rows that the condition keeps is a rule of
	// thumb, with no column statistics behind it. A LIMIT then earns no credit.
	Unmeasured bool
	// Cartesian marks a join with no condition.
	Cartesian bool
	// StopsEarly marks an OpAppend that starts no further child once it has given the rows that are wanted.
	StopsEarly bool
	// Guessed says that the figures rest on the table's size on disk or on a default, not on statistics.
	Guessed  bool
	Children []*Node
	// Once holds subqueries that run one time however often the step does, and
	// PerRow those that run for each row examined or received.
	Once, PerRow []*Node
}
