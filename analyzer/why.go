package analyzer

import (
	"fmt"

	"github.com/locksql/locksql/analyzer/catalog"
)

// Hiding tells an agent why a column is not plain, and what it can ask of the user.
type Hiding struct {
	Why, Remedy string
	// Paths are the parts of a JSON column that are plain all the same.
	Paths []catalog.JSONPath
}

const (
	reviewRemedy = "the user can type :review at the console"
	ruleRemedy   = "the user can add an [[allow]] rule for it, or a [[plain]] rule with paths for parts of JSON"
)

// Hiding explains a masked or unvetted column. It is zero for any other.
func (a *Analyzer) Hiding(name catalog.ColumnName) Hiding {
	t := a.table(catalog.Name{Schema: name.Schema, Table: name.Table})
	if t == nil {
		return Hiding{}
	}
	f := a.fieldNamed(a.lineage(t).fields, name.Column)
	if f == nil || !f.hidden() {
		return Hiding{}
	}
	source := f.maskedSource()
	for _, other := range f.sources {
		if !f.masked() && other.class == catalog.Unvetted {
			source = other
		}
	}
	hiding := source.hiding()
	if hiding.Paths = f.plainPaths(); source.name != name && source.name.Column != "" {
		hiding.Why = "it comes from " + source.String() + ": " + hiding.Why
	}
	return hiding
}

// hintToOpen ends the hint of a refusal for a masked column.
func (c *column) hintToOpen() string {
	hiding := c.hiding()
	hint := fmt.Sprintf("; %s is masked because %s, and %s", c, hiding.Why, hiding.Remedy)
	if c.paths != nil {
		hint += fmt.Sprintf("; these JSON paths of it are plain: %s", c.paths[:min(len(c.paths), 20)])
	}
	return hint
}

func (c *column) hiding() Hiding {
	scanned := ""
	if c.finding.Why != "" {
		scanned = " (" + c.finding.Why + ")"
	}
	switch {
	case c.ruled:
		return Hiding{Why: "a mask rule covers it" + scanned, Remedy: ruleRemedy}
	case c.unseen && c.finding.State == catalog.Unscanned && len(c.origins) == 0:
		return Hiding{Why: "it has not been scanned", Remedy: reviewRemedy}
	case c.unseen && c.finding.State >= catalog.Suspected:
		return Hiding{Why: "the scan proposes to mask it" + scanned, Remedy: reviewRemedy}
	case c.class != catalog.Unvetted:
		return Hiding{Why: "it is computed from a masked column, or by code that cannot be traced", Remedy: ruleRemedy}
	case c.finding.State == catalog.Matched:
		return Hiding{Why: "a detector has hidden a value in it", Remedy: ruleRemedy}
	}
	return Hiding{
		Why: "no rule makes it plain", Remedy: "the user can accept what :review proposes, or add a [[plain]] rule for it",
	}
}
