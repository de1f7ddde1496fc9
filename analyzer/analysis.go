package analyzer

import (
	"slices"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// Config is the part of a policy that analysis depends on.
type Config struct {
	// Ruling says what the rule set holds for a column.
	Ruling func(catalog.ColumnName) catalog.Ruling
	// Finding says what the scan knows of it.
	Finding func(catalog.ColumnName) catalog.Finding
	// Detectors says that any detector is on.
	Detectors      bool
	Tier           syntax.Tier
	MaxRows        int64
	AllowFunctions []string
	// WriteDenylist checks a write's functions against the denylist only.
	WriteDenylist bool
	// MaskedWriteLiterals lets a human approve literals into masked columns.
	MaskedWriteLiterals bool
	// References allows '${rN.R.C}'.
	References bool
	// KAnonymity is how many different values a group must stand for, for a reviewed read to show its key.
	KAnonymity int64
}

// Analysis is what the gate needs to know of an acceptable statement.
type Analysis struct {
	Tier syntax.Tier
	// Verb is the main keyword in upper case: SELECT, UPDATE, CREATE.
	Verb string
	// Explain marks EXPLAIN SELECT, whose result is the engine's plan and has no Outputs.
	Explain bool
	// Timed is the query that EXPLAIN ANALYZE runs.
	Timed string
	// Labelled lists the columns of a SHOW that has no Outputs; see LabelledOutput.
	Labelled *builtin.Entry
	// OnlyStructure marks an inert read of the server's own state, and of nothing else.
	OnlyStructure bool
	// ReadsDefinitions says that what is scrubbed from the result depends on the whole catalog.
	ReadsDefinitions bool
	// Run is the text that the engine gets. It is the statement's own, but for the sort keys, index hints
	// and EXPLAIN options that keep hidden values from showing.
	Run string
	// Access holds the limits that the engine must run it under.
	Access catalog.Access
	// Limit and Offset are the top-level ones of a read.
	Limit, Offset int64
	Outputs       []Output
	// Named lists the relations that the statement names, and Relations those and
	// every one behind them that the analysis relied on.
	Named, Relations []*catalog.Relation
	// Calls lists the functions and operators used, implicit ones included.
	Calls []string
	// Pinned is the refusal to give if the engine has no built-in for a call that a user's overload might take.
	Pinned *refusal.Refusal
	// Causes says why this is a probe. It is empty when no hidden value can affect the statement.
	Causes []Cause
	// NeedsScan says that it uses a column which the scan has not seen, or saw empty. An Output's Empty does not count.
	NeedsScan bool
	// MaskedUses lists where masked columns appear.
	MaskedUses []Use
	// Counts are the k-anonymity counts, and Matches count the rows that hold a placeholder's value.
	Counts, Matches []Count
	Placeholders    []Placeholder
	// Sensitive holds the literals that are compared with, or stored in, masked columns.
	Sensitive []syntax.Span
	// Warnings are for the human, and hold no literal.
	Warnings []string
	// NeedsHuman rules out any automatic approval, as a routine's body does.
	NeedsHuman bool
	// Reviewed marks a read that may leave only once a human has seen its rows. Tests is how many
	// columns of our own follow its Outputs; see Output.ShownIf.
	Reviewed bool
	Tests    int
	// Write is set at tier write.
	Write *Write
	// Reach is all that a write or DDL changes. It is nil for a read.
	Reach *effect.Reach
	// Added lists the unmasked columns that DDL makes or renames, and Copies the masks that its new table needs first.
	Added  []catalog.ColumnName
	Copies []Copy
	// FilteredBy lists the tables whose row security keeps rows from the statement.
	FilteredBy []catalog.Name
	// Cascade marks DDL with CASCADE, and a write that deletes rows or sets keys.
	Cascade bool

	planScrub builtin.Class

	searched orderedSet[*column]
}

// IsListing reports whether the result is a plan or that of a SHOW, whose rows no LIMIT counts.
func (a *Analysis) IsListing() bool { return a.Explain || a.Verb == "SHOW" }

// Unindexed lists the columns that the statement filters or sorts on, and that lead no index of relation.
func (a *Analysis) Unindexed(relation *catalog.Relation) (names []string) {
	for _, c := range a.searched.items {
		leads := func(index catalog.Index) bool { return len(index.Columns) > 0 && index.Columns[0] == c.name.Column }
		if c.name == relation.ColumnName(c.name.Column) && !c.unique && !slices.ContainsFunc(relation.Indexes, leads) {
			names = append(names, c.name.Column)
		}
	}
	return names
}

// Output is one column of the result.
type Output struct {
	// Label is the name that the engine must give it, or "" where engines make one up.
	Label string
	// Mask is empty when no masked column reaches this output.
	Mask catalog.MaskMode
	// Allowed turns the detectors off: every source is under an allow rule, or of a type that holds no text.
	Allowed bool
	// Numeric says that every source holds numbers, dates or UUIDs, so that a cell that is one number is no match.
	Numeric bool
	// Demotes lists the sources that are plain and hold text, which a detector hit makes unvetted.
	Demotes []catalog.ColumnName
	// Stored says that nothing was computed: each cell is a value of the one source.
	Stored bool
	// Empty names that source if the scan saw no value in it. Any value that shows up is then unscanned.
	Empty *catalog.ColumnName
	// Paths are the parts of a masked JSON value that are shown.
	Paths []catalog.JSONPath
	// Referable says that each cell is a stored value of a masked column, never one the agent chose.
	Referable bool
	Sources   []catalog.ColumnName
	// Scrub is the class of the server's text that the output holds, for Analyzer.Scrub.
	Scrub builtin.Class
	// Null says that the mask is NULL, and not a text.
	Null bool
	// Computed says that a reviewed read computes the output from masked values.
	Computed bool
	// ShownIf, when not zero, is the index of a further column of the result. Where that is 1, the mask is lifted.
	ShownIf int
}

// Use is one appearance of a masked column.
type Use struct {
	Column catalog.ColumnName
	// Clause is "select", "where", "join", "group by" and so on.
	Clause string
	Span   syntax.Span
}

// Count is a query that returns one number: how many rows stand behind a use of a masked column.
type Count struct {
	SQL string
	// Subject completes "... covers fewer than k rows": "the filter on customers.email".
	Subject string
}

// Placeholder is a '${name}' literal that stands for a value the agent does not know.
type Placeholder struct {
	Name string
	Span syntax.Span
}

// Copy is a new column that gets a masked one's values.
type Copy struct {
	Column catalog.ColumnName
	Mask   catalog.MaskMode
}

func (c Copy) String() string { return c.Column.String() }

// Write describes an INSERT, UPDATE, DELETE or MERGE.
type Write struct {
	// Target is the first table that it changes, and TargetName what it calls that.
	Target     *catalog.Relation
	TargetName string
	// WholeTable marks an UPDATE or DELETE that nothing narrows.
	WholeTable bool
}
