package scan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/pii"
)

// Proposal is one rule that waits for the human's answer.
type Proposal struct {
	Advice Advice
	Reason Reason
	Rule   pii.Pattern
	// Columns are those that the rule names: one, or the same one in each tenant's schema.
	Columns []catalog.ColumnName
	// Paths are set when the rule opens only parts of a JSON column.
	Paths []catalog.JSONPath
}

// Proposals lists what the findings of the databases propose, sorted by rule. A rule holds in
// every database, so one finding is enough for a mask, while plain needs them all.
func Proposals(rules *pii.Matcher, databases ...Findings) (proposals []Proposal) {
	merged := Findings{}
	if len(databases) == 1 {
		merged, databases = databases[0], nil // a large schema's findings take megabytes
	}
	for _, findings := range databases {
		for name, finding := range findings {
			other, found := merged[name]
			if found {
				finding = stricter(finding, other)
			}
			merged[name] = finding
		}
	}
	names := slices.AppendSeq(make([]catalog.ColumnName, 0, len(merged)), maps.Keys(merged))
	inAnySchema := func(a, b catalog.ColumnName) int {
		return cmp.Or(strings.Compare(a.Table, b.Table), strings.Compare(a.Column, b.Column))
	}
	slices.SortFunc(names, inAnySchema)
	for len(names) > 0 {
		alike := 1
		for alike < len(names) && inAnySchema(names[0], names[alike]) == 0 {
			alike++
		}
		proposals, names = append(proposals, proposeAlike(names[:alike], merged, rules)...), names[alike:]
	}
	slices.SortFunc(proposals, func(a, b Proposal) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Advice, b.Advice))
	})
	return proposals
}

// stricter picks the finding that shows less, and keeps the paths that both open.
func stricter(a, b Finding) Finding {
	rank := func(f Finding) int {
		if f.Advice == Mask && !f.Answered {
			return 5
		}
		if f.Empty {
			return 0
		}
		return map[Advice]int{Plain: 1, "": 2, Quasi: 3, Mask: 4}[f.Advice]
	}
	if rank(b) > rank(a) {
		a, b = b, a
	}
	if !b.Empty {
		a.Paths = slices.DeleteFunc(slices.Clone(a.Paths),
			func(path catalog.JSONPath) bool { return !path.Within(b.Paths) })
	}
	return a
}

// proposeAlike proposes for the columns that differ only in their schema.
func proposeAlike(names []catalog.ColumnName, findings Findings, rules *pii.Matcher) (proposals []Proposal) {
	type kind struct {
		advice Advice
		reason Reason
		paths  string
	}
	groups := map[kind]Proposal{}
	slices.SortFunc(names, func(a, b catalog.ColumnName) int { return cmp.Compare(a.Schema, b.Schema) })
	for _, name := range names {
		for _, proposal := range findings[name].proposals(name, rules) {
			key := kind{proposal.Advice, proposal.Reason, fmt.Sprint(proposal.Paths)}
			proposal.Columns = append(groups[key].Columns, name)
			groups[key] = proposal
		}
	}
	for _, group := range groups {
		prefix := commonPrefix(group.Columns[0].Schema, group.Columns[len(group.Columns)-1].Schema)
		reached := 0
		for _, name := range names {
			if strings.HasPrefix(name.Schema, prefix) {
				reached++
			}
		}
		if len(group.Columns) >= minTenants && reached == len(group.Columns) {
			group.Rule = pii.InSchemas(prefix, names[0])
			proposals = append(proposals, group)
			continue
		}
		for _, name := range group.Columns {
			group.Rule, group.Columns = pii.Exact(name), []catalog.ColumnName{name}
			proposals = append(proposals, group)
		}
	}
	return proposals
}

// commonPrefix leaves out trailing digits, so that tenant_001 to tenant_040 also cover tenant_100.
func commonPrefix(a, b string) string {
	for i, r := range a {
		if !strings.HasPrefix(b[i:], string(r)) {
			a = a[:i]
			break
		}
	}
	return strings.TrimRight(a, "0123456789")
}

// proposals returns what is still open about a column under the rules.
func (f Finding) proposals(name catalog.ColumnName, rules *pii.Matcher) (open []Proposal) {
	if (f.Answered || f.Advice == "") && len(f.Paths) == 0 {
		return nil
	}
	ruling := rules.Ruling(name)
	shown := ruling.Plain || ruling.AllowWildcard
	if ruling.AllowExact || shown && !ruling.Starred && !f.Disputed {
		return nil
	}
	if f.Advice != "" && !f.Answered && ruling.Mask == "" && (f.Advice == Mask || !shown && !f.Matched) {
		open = append(open, Proposal{Advice: f.Advice, Reason: f.Reason})
	}
	paths := slices.DeleteFunc(slices.Clone(f.Paths),
		func(path catalog.JSONPath) bool { return path.Within(ruling.Paths) })
	if len(paths) > 0 && (f.Advice == Mask || !shown && ruling.Mask == "") {
		open = append(open, Proposal{Advice: Plain, Reason: Paths, Paths: paths})
	}
	return open
}

// Answer returns the findings that the human has settled by accepting or skipping these proposals.
func (f Findings) Answer(proposals []Proposal) Findings {
	answered := Findings{}
	for _, proposal := range proposals {
		for _, name := range proposal.Columns {
			finding, found := answered[name]
			if !found {
				finding, found = f[name]
			}
			// Another scan may have changed its advice while the question was open.
			finding.Answered = finding.Answered || finding.Advice == proposal.Advice
			if proposal.Reason == Paths {
				finding.Paths = nil
			}
			if found {
				answered[name] = finding
			}
		}
	}
	return answered
}

// Rules returns the rules that mask these proposals' columns, or that make them plain.
func Rules(as Advice, proposals ...Proposal) (rules pii.Rules) {
	for _, proposal := range proposals {
		switch {
		case as == Mask:
			rules.Masks = append(rules.Masks, pii.Mask{Column: proposal.Rule, Mode: catalog.MaskRedact})
		case len(proposal.Paths) == 0:
			rules.Plains = append(rules.Plains, proposal.Rule)
		default:
			for _, path := range proposal.Paths {
				rules.Paths = append(rules.Paths, pii.PlainPath{Column: proposal.Rule, Path: path})
			}
		}
	}
	return rules
}

// Group is proposals that can share a line and an answer.
type Group struct {
	// Label is what they have in common.
	Label     string
	Proposals []Proposal
}

// ByReason groups proposals under the text of their reason: the doubtful first, then the largest.
func ByReason(proposals []Proposal) []Group {
	groups := groupBy(proposals, func(p Proposal) string { return p.Reason.Text() })
	sure := func(g Group) bool { return !g.Proposals[0].Reason.Doubtful() }
	return append(slices.DeleteFunc(slices.Clone(groups), sure),
		slices.DeleteFunc(groups, func(g Group) bool { return !sure(g) })...)
}

// ByColumn groups the columns that have one name, the largest group first.
func ByColumn(proposals []Proposal) []Group {
	return groupBy(proposals, func(p Proposal) string { return p.Columns[0].Column })
}

func groupBy(proposals []Proposal, label func(Proposal) string) (groups []Group) {
	places := map[string]int{}
	for _, proposal := range proposals {
		name := label(proposal)
		place, known := places[name]
		if !known {
			place, places[name] = len(groups), len(groups)
			groups = append(groups, Group{Label: name})
		}
		groups[place].Proposals = append(groups[place].Proposals, proposal)
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(len(b.Proposals), len(a.Proposals)) })
	return groups
}
