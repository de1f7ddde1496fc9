package effect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

const (
	// maxPaths bounds the ways to reach a table. MySQL and SQLite copy a CTE to
	// each place that names it, so their work grows with that number.
	maxPaths = 128
	// maxArms bounds the arms of a query, each of which repeats the conditions of those before it.
	maxArms = 8
)

// group is the steps of one cycle, or one step that is on none. Its CTE has a row for each
// row of a step, with that step's exported columns filled and the others' NULL.
type group struct {
	steps []*step
	name  string
	doubt
	paths int
}

// formGroups finds the cycles by Tarjan's algorithm, which finishes a group after all that lead to it.
func (w *walk) formGroups() {
	var stack []*step
	depths := map[*step]int{}
	var visit func(s *step) (lowest int)
	visit = func(s *step) (lowest int) {
		depth, onStack := depths[s]
		if onStack {
			return depth
		}
		depth = len(stack)
		depths[s], stack, lowest = depth, append(stack, s), depth
		for _, l := range s.links {
			if l.from.group == nil {
				lowest = min(lowest, visit(l.from))
			}
		}
		if lowest == depth {
			w.newGroup(slices.Clone(stack[depth:]))
			stack = stack[:depth]
		}
		return lowest
	}
	for _, s := range w.steps {
		if s.group == nil {
			visit(s)
		}
	}
}

func (w *walk) newGroup(steps []*step) {
	g := &group{steps: steps, name: fmt.Sprint(w.prefix, "step", steps[0].number)}
	for _, s := range steps {
		s.group = g
	}
	for _, s := range steps {
		g.add(s.doubt)
		if s.links == nil {
			g.paths += max(len(s.filters), 1)
		}
		for _, l := range s.links {
			if l.from.group == g {
				g.paths++
			} else {
				g.add(l.from.group.doubt)
				g.paths += l.from.group.paths
			}
		}
	}
	if g.paths > maxPaths {
		g.paths = maxPaths
		g.add(doubt{uncounted: fmt.Sprintf("more than %d chains of foreign keys lead to them", maxPaths)})
	}
}

// from names a step's table in full, which cannot be mistaken for a CTE.
func (w *walk) from(t *table, only bool) string {
	text := w.sql.tableName(t.Relation)
	if only {
		text = "ONLY " + text
	}
	if t == w.target && w.alias != "" {
		text += " AS " + w.sql.QuoteName(w.alias)
	}
	return text
}

func (w *walk) exportName(s *step, column string) string {
	return fmt.Sprint(w.prefix, s.number, "_", slices.Index(s.exports, column))
}

// theirs lists the columns of a CTE that a link compares with.
func (w *walk) theirs(l link) string {
	names := make([]string, len(l.theirs))
	for i, column := range l.theirs {
		// Elsewhere the two sides of a key have one collation.
		names[i] = w.exportName(l.from, column)
		if l.comparisons != nil && w.sql.Dialect == syntax.SQLite {
			names[i] = w.sql.collated(names[i], catalog.Comparison{Collation: l.comparisons[i].Collation})
		}
	}
	return strings.Join(names, ", ")
}

// conditions lists what puts a row in one of the steps, leaving out the links from a group.
func (w *walk) conditions(steps []*step, except *group) (conditions []string) {
	for _, s := range steps {
		conditions = append(conditions, s.filters...)
		if s.lateFilter != nil {
			conditions = append(conditions, s.lateFilter())
		}
		for _, l := range s.links {
			if l.from.group != except {
				linked := fmt.Sprintf("(%s) IN (SELECT %s FROM %s)", w.sql.list(l.ours), w.theirs(l), l.from.group.name)
				conditions = append(conditions, linked)
			}
		}
	}
	return conditions
}

// distinctRows selects each row of some steps once, unless it is in one that has been counted.
// Unlike an OR, an arm for each condition can use an index; unlike UNION, it needs no key.
func (w *walk) distinctRows(items, lock string, steps, counted []*step) (string, []*step) {
	not := func(condition string) string { return "(" + condition + ") IS NOT TRUE" }
	var arms []string
	excluded := mapped(w.conditions(counted, nil), not)
	conditions := w.conditions(steps, nil)
	if len(conditions) > maxArms {
		conditions = []string{"(" + strings.Join(conditions, ") OR (") + ")"}
	}
	for _, condition := range conditions {
		filter := allOf(append([]string{condition}, excluded...)...)
		arm := "SELECT " + items + " FROM " + w.from(steps[0].table, steps[0].only) + " WHERE " + filter
		if lock != "" {
			// An arm of a union cannot lock its rows, but a subquery in it can.
			arm = "SELECT * FROM (" + arm + lock + ") AS locksql_locked"
		}
		arms = append(arms, arm)
		excluded = append(excluded, not(condition))
	}
	return strings.Join(arms, " UNION ALL "), slices.Concat(steps, counted)
}

// withCTEs puts a query under the CTEs that some steps' links read, and under the statement's own.
func (w *walk) withCTEs(steps []*step, query string) string {
	var ctes []string
	defined := map[*group]bool{}
	var define func(steps []*step)
	define = func(steps []*step) {
		for _, s := range steps {
			for _, l := range s.links {
				g := l.from.group
				if !defined[g] {
					defined[g] = true
					define(g.steps)
					ctes = append(ctes, w.cte(g))
				}
			}
		}
	}
	define(steps)
	if ctes != nil {
		query = "WITH RECURSIVE " + strings.Join(ctes, ", ") + " " + query
		if w.with != "" {
			// RECURSIVE would change what the statement's own CTEs mean.
			query = "SELECT * FROM (" + query + ") AS locksql_with"
		}
	}
	return strings.TrimSpace(w.with + " " + query)
}

func (w *walk) cte(g *group) string {
	var names, starts, rounds []string
	for _, s := range g.steps {
		names = append(names, mapped(s.exports, func(column string) string { return w.exportName(s, column) })...)
		selection, table := "SELECT "+w.exports(g, s)+" FROM ", w.from(s.table, s.only)
		for _, condition := range w.conditions([]*step{s}, g) {
			starts = append(starts, selection+table+" WHERE "+condition)
		}
		for _, l := range s.links {
			if l.from.group == g {
				join := fmt.Sprintf("%s JOIN %s ON (%s) = (%s)", g.name, table, w.sql.list(l.ours), w.theirs(l))
				rounds = append(rounds, selection+join)
			}
		}
	}
	body := strings.Join(starts, " UNION ALL ")
	if len(rounds) > 1 && w.sql.readsRecursionOnce {
		rounds = []string{fmt.Sprintf("(WITH %s AS (TABLE %[1]s) %s)", g.name, strings.Join(rounds, " UNION ALL "))}
	}
	if rounds != nil {
		// UNION drops the rows that have been found, and so ends a cycle among the rows.
		body = strings.Join(append(starts, rounds...), " UNION ")
	}
	return fmt.Sprintf("%s (%s) AS (%s)", g.name, strings.Join(names, ", "), body)
}

// exports is the select list for the rows of one step in its group's CTE.
func (w *walk) exports(g *group, own *step) string {
	var items []string
	for _, s := range g.steps {
		for _, column := range mapped(s.exports, w.sql.QuoteName) {
			if s != own {
				// This NULL has the column's type and collation.
				column = "(SELECT " + column + " FROM " + w.sql.tableName(s.table.Relation) + " WHERE 1 = 0)"
			}
			items = append(items, column)
		}
	}
	return strings.Join(items, ", ")
}
