package analyzer

import (
	"github.com/locksql/locksql/analyzer/catalog"
)

// CauseKind says in which way hidden values can affect a statement.
type CauseKind uint8

// The kinds of cause.
const (
	// Steers is a hidden column that is filtered, joined, grouped, sorted or computed on.
	Steers CauseKind = iota + 1
	// OrdersRows is a hidden column in whose order the rows may come.
	OrdersRows
	// Constrains is a hidden column that a key, a check or a cascade compares with what a write stores.
	Constrains
	// RunsCode is a function, an operator, a type, a routine or a trigger that may read anything.
	RunsCode
	// Untraced is a relation or a definition that cannot be followed.
	Untraced
	// ShowsStorage is a sample of pages or a row's address, which follow from the sizes of hidden values.
	ShowsStorage
	// Counts is one of the server's counters, which the reads of hidden values move too.
	Counts
)

// Cause is one reason why a statement is a probe.
type Cause struct {
	Kind CauseKind
	// Column and Class are set for the kinds that are about one column.
	Column catalog.ColumnName
	Class  catalog.Class
	// Unscanned says that the column is masked only until a scan has passed it, or the human has answered.
	// Demoted says that a detector hit has made it unvetted, which no plain rule undoes.
	Unscanned, Demoted bool
	// Detail is for the human: the clause in which Column stands, or else the whole reason.
	Detail string
}

// String words the cause for the human: "customers.note (where)".
func (c Cause) String() string {
	name := c.Column.Table + "." + c.Column.Column
	switch {
	case c.Class == "":
		return c.Detail
	case c.Unscanned:
		return name + " (" + c.Detail + "; masked until :review)"
	}
	return name + " (" + c.Detail + ")"
}

// Inert reports whether hidden values reach the result only as bare outputs and steer nothing.
func (a *Analysis) Inert() bool { return len(a.Causes) == 0 }

// OnlyCounts reports whether the statement is a probe for no reason but that it reads counters.
func (a *Analysis) OnlyCounts() bool {
	return !a.Inert() && all(a.Causes, func(cause Cause) bool { return cause.Kind == Counts })
}

const maxCausesShown = 32

// Reasons words the first of the causes.
func (a *Analysis) Reasons() (reasons []string) {
	for _, cause := range a.Causes[:min(len(a.Causes), maxCausesShown)] {
		reasons = append(reasons, cause.String())
	}
	return reasons
}

// UnvettedColumns lists the columns among the causes that a plain rule would clear.
func (a *Analysis) UnvettedColumns() []catalog.ColumnName {
	var columns orderedSet[catalog.ColumnName]
	for _, cause := range a.Causes {
		if cause.Class == catalog.Unvetted && !cause.Demoted {
			columns.add(cause.Column)
		}
	}
	return columns.items
}
