package scan

import (
	"cmp"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/pii"
)

// Result is what a scan found, in the catalog's order. A column is in one list at most.
type Result struct {
	// Masks look personal or secret.
	Masks []Finding
	// Plains had values, and nothing in them looked personal, secret or free-form.
	Plains []Finding
	// Quasi are birth dates, postal codes and genders. They come back, seen or not, until a rule names them.
	Quasi []Finding
	// Quiet columns were looked at, and there is nothing to ask about them.
	Quiet []Finding
	// Unreached columns are those that the budget left out, and Failed those that
	// cannot be judged, for the reason that each gives. Both stay unseen.
	Unreached, Failed []Finding
}

// Finding is one column. Its reason is in the scan's own words, never a sampled value.
type Finding struct {
	Column catalog.ColumnName
	Reason string
	// empty columns are sampled again by the next scan.
	empty bool
}

func (r *Result) add(c *column, proposePlain bool) {
	finding := Finding{Column: c.name, Reason: c.reason}
	unsampled := c.state == wanted || c.state == failed
	switch {
	case c.category != "" && !c.category.isQuasi():
		r.Masks = append(r.Masks, finding)
	case unsampled && c.seenBefore:
	case c.state == wanted:
		r.Unreached = append(r.Unreached, finding)
	case c.state == failed && !c.blanketed:
		finding.Reason = "the database gave no sample"
		r.Failed = append(r.Failed, finding)
	case c.category.isQuasi() && !c.blanketed:
		r.Quasi = append(r.Quasi, finding)
	case c.state == sampled && proposePlain && !c.blanketed && c.isPlain():
		r.Plains = append(r.Plains, finding)
	case !c.seenBefore || c.values.count > 0:
		finding.empty = c.state == sampled && c.values.count == 0
		r.Quiet = append(r.Quiet, finding)
	}
}

// MaskRules returns rules that redact the columns.
func MaskRules(findings ...Finding) (rules pii.Rules) {
	for _, finding := range findings {
		rules.Masks = append(rules.Masks, pii.Mask{Column: pii.Exact(finding.Column), Mode: catalog.MaskRedact})
	}
	return rules
}

// PlainRules returns rules that make the columns plain.
func PlainRules(findings ...Finding) (rules pii.Rules) {
	for _, finding := range findings {
		rules.Plains = append(rules.Plains, pii.Exact(finding.Column))
	}
	return rules
}

// Group is findings that can share a line and an answer.
type Group struct {
	// Label is what they have in common.
	Label    string
	Findings []Finding
}

// ByReason groups findings by their reason, the largest group first. There are a few dozen reasons at most.
func ByReason(findings []Finding) []Group {
	return largestFirst(groupBy(findings, func(f Finding) string { return f.Reason }))
}

// ByColumn groups the columns that have one name, the largest group first.
func ByColumn(findings []Finding) []Group {
	return largestFirst(groupBy(findings, func(f Finding) string { return f.Column.Column }))
}

// ByTable groups findings under schema.table, in their order.
func ByTable(findings []Finding) []Group {
	return groupBy(findings, func(f Finding) string {
		return catalog.Name{Schema: f.Column.Schema, Table: f.Column.Table}.String()
	})
}

func groupBy(findings []Finding, label func(Finding) string) (groups []Group) {
	places := map[string]int{}
	for _, finding := range findings {
		name := label(finding)
		place, known := places[name]
		if !known {
			place, places[name] = len(groups), len(groups)
			groups = append(groups, Group{Label: name})
		}
		groups[place].Findings = append(groups[place].Findings, finding)
	}
	return groups
}

func largestFirst(groups []Group) []Group {
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(len(b.Findings), len(a.Findings)) })
	return groups
}
