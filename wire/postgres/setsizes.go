package postgres

import (
	"math"
	"strings"
	"sync"

	"github.com/locksql/locksql/analyzer/syntax"
)

// setRows is the size that we assume for a set-returning function, as the planner does for an array
// that it cannot see. For other functions the planner assumes 100 or 1,000 rows. At that size, a join
// with a short calendar or with each row's JSON members would be refused on any but the smallest table.
const setRows = 10

// lowerDefaultSizes counts every set that the planner could not size as setRows. It
// returns the factor by which the node's own rows fell.
func lowerDefaultSizes(p *planNode, isDefault func(rows float64) bool) float64 {
	if p == nil {
		return 1
	}
	factor, first := 1.0, (*planNode)(nil)
	for _, sub := range p.Plans {
		fell := lowerDefaultSizes(sub, isDefault)
		if sub != nil && sub.Subplan == "" {
			factor *= fell
			if first == nil {
				first = sub
			}
		}
	}
	rows := p.Rows * factor
	switch {
	case p.Type == "Function Scan":
		if p.Function != "unnest" && isDefault(p.Rows) {
			rows = setRows
		}
	case first == nil:
		return 1
	case p.Type == "ProjectSet":
		if isDefault(math.Round(rows / first.Rows)) {
			rows = first.Rows * setRows
		}
	case p.Type == "Nested Loop":
		if p.Join != "Inner" {
			rows = max(rows, first.Rows)
		}
	case len(p.Plans) == 1 && factor < 1:
		rows = first.Rows
	default:
		return 1
	}
	before := max(p.Rows, 1)
	p.Rows = min(p.Rows, max(rows, 1))
	return max(p.Rows, 1) / before
}

// defaultSizeTest returns a test of whether a set's size in a statement's plan is a guess.
func defaultSizeTest(sql string) func(rows float64) bool {
	counted := sync.OnceValue(func() bool { return hasCountedSeries(sql) })
	return func(rows float64) bool { return (rows == 100 || rows == 1000) && !counted() }
}

// hasCountedSeries reports whether some generate_series has numbers alone for
// bounds. The planner counts those, and may find just 100 or 1,000 rows.
func hasCountedSeries(sql string) bool {
	depth, inside, previous := 0, false, ""
	for token := range syntax.Tokens(syntax.Postgres, sql) {
		switch {
		case token.Kind == syntax.TokenWord && strings.EqualFold(token.Text, "generate_series"):
			depth, inside = 0, true
		case !inside:
		case token.Kind != syntax.TokenSign:
			inside = token.Kind == syntax.TokenNumber || previous == "::"
		case token.Text == "(":
			depth++
		case token.Text == ")":
			depth--
			if depth == 0 {
				return true
			}
		}
		previous = token.Text
	}
	return false
}
