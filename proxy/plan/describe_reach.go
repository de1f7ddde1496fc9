package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/report"
)

// maxListed bounds the names in one line.
const maxListed = 50

func listed[T any](items []T) string {
	var names []string
	for _, item := range items[:min(len(items), maxListed)] {
		names = append(names, fmt.Sprint(item))
	}
	if len(items) > maxListed {
		names = append(names, fmt.Sprint("and ", len(items)-maxListed, " more"))
	}
	return strings.Join(names, ", ")
}

// hidesCounts reports whether hidden values can steer the counts, which are then not stored.
func (c *Checked) hidesCounts() bool { return c.Probe() || c.Undo != nil }

// reachFacts say what a change does, as far as that holds no count which hidden values can steer.
func (c *Checked) reachFacts() (facts []ticket.Line) {
	switch {
	case c.IsRead():
		return nil
	case c.Undo != nil:
		made := c.Undo.Time.Local().Format(time.DateTime)
		return []ticket.Line{headline(ticket.Warning, "it undoes change %s, made %s", c.Undo.ID, made)}
	case c.Exceeded > 0 && !c.Probe():
		facts = append(facts, line(ticket.Danger, "its last run would have changed %d rows, and was rolled back", c.Exceeded))
	case c.Rollbacks > 0:
		facts = append(facts, line(ticket.Danger,
			"its last run was rolled back: it went beyond what was approved, or its rows changed meanwhile"))
	}
	if c.Script {
		facts = append(facts, c.scriptFacts()...)
	}
	if !c.hidesCounts() {
		facts = append(facts, c.countFacts()...)
	}
	if c.Script {
		return facts
	}
	return append(facts, c.effectFacts()...)
}

// effectFacts are those of one statement that need no count.
func (c *Checked) effectFacts() (facts []ticket.Line) {
	reach := c.Analysis.Reach
	add := func(format string, args ...any) { facts = append(facts, line(ticket.Danger, format, args...)) }
	if c.Analysis.Write != nil && c.Analysis.Write.WholeTable {
		add("whole table: nothing narrows it")
	}
	var further []string
	for _, change := range reach.Changes {
		switch {
		case c.Analysis.Write != nil:
			if isCascade(change) && !slices.Contains(further, change.Table.String()) {
				further = append(further, change.Table.String())
			}
		case change.Event != catalog.Alter || len(change.Below) > 0:
			facts = append(facts,
				headline(ticket.Danger, "%s will %s %s", subjectOf(change), change.Event, tablesOf(change)))
		}
	}
	if further != nil && c.Probe() {
		add("foreign keys can carry it to: %s", listed(further))
	}
	if len(c.Definitions.Dropped) > 0 {
		add("CASCADE also drops: %s", listed(c.Definitions.Dropped))
	}
	return slices.Concat(facts, c.costFacts(), c.unseenFacts())
}

// unseenFacts say what may happen beyond the counts.
func (c *Checked) unseenFacts() (facts []ticket.Line) {
	reach := c.Analysis.Reach
	add := func(holds bool, format string, args ...any) {
		if holds {
			facts = append(facts, line(ticket.Warning, format, args...))
		}
	}
	add(reach.Triggers != nil, "not counted: whatever is done by %s", listed(reach.Triggers))
	add(len(c.Definitions.Effects) > 0, "not counted: %s", listed(c.Definitions.Effects))
	add(reach.Opaque != nil, "not counted: what happens behind %s", listed(reach.Opaque))
	add(reach.HiddenTriggers, "not seen: a trigger may fire, and this account lacks the TRIGGER privilege that would show it")
	add(c.mayLeaveRows(), "a trigger could write to a table without transactions, and no rollback would take that back")
	add(reach.HiddenKeys, "not seen: a foreign key may cascade from it to tables that this account cannot search")
	return facts
}

func (c *Checked) isCounted() bool {
	return (c.Analysis.Write != nil && c.Weight != nil || c.changes != nil) && c.Withheld == nil
}

// countFacts give each change's number of rows, and the bound.
func (c *Checked) countFacts() (facts []ticket.Line) {
	if !c.isCounted() {
		return nil
	}
	var untouched []*catalog.Relation
	own, others, besides := int64(0), int64(0), ""
	for _, n := range c.changes {
		switch {
		case n.Cause != effect.Direct || n.InWith || c.Script:
			others += n.bound
		case n.err == nil:
			own += n.bound
		default:
			own = c.RowBound
		}
		if n.err != nil && (n.Cause != effect.Direct || n.InWith || c.Script) {
			besides = ", besides those not counted"
		}
		if n.Cause == effect.Direct {
			facts = append(facts, headline(ticket.Warning, "%s", n))
		} else if n.err != nil || n.rows+n.room > 0 {
			facts = append(facts, headline(ticket.Danger, "%s", n))
		} else if isCascade(n.Change) && !slices.Contains(untouched, n.Table) {
			untouched = append(untouched, n.Table)
		}
	}
	if untouched != nil {
		facts = append(facts, detail("a cascade finds no further rows in %s", listed(untouched)))
	}
	if c.Undo != nil {
		return facts
	}
	// With conflicts, MySQL's own number counts some rows twice.
	if !slices.ContainsFunc(c.changes, func(n counted) bool { return n.Cause == effect.Conflict }) {
		own = c.RowBound
	}
	return append(facts, line(ticket.Normal,
		"rows changed: at most %d%s; more, and it is rolled back and asked again", own+others, besides))
}

func (n counted) String() string {
	verb, rows, preposition := "will "+n.Event.String(), terminal.Count(n.rows+n.room, "row"), "of"
	if n.Event == catalog.Insert {
		preposition = "into"
	}
	switch {
	case n.err != nil:
		verb, rows = "may "+n.Event.String(), "rows"
	case n.AtMost && n.rows > 0, n.room > 0:
		verb, rows = "may "+n.Event.String(), "as many as "+rows
	}
	text := fmt.Sprintf("%s %s %s %s %s", subjectOf(n.Change), verb, rows, preposition, tablesOf(n.Change))
	if n.Columns != nil {
		text += " (" + listed(n.Columns) + ")"
	}
	if n.err != nil {
		text += ", not counted: " + report.ForLog(n.err)
	}
	return text
}

func subjectOf(change *effect.Change) string {
	return [...]string{effect.Direct: "it", effect.Conflict: "a conflict on a unique key", effect.Cascade: "a cascade"}[change.Cause]
}

func tablesOf(change *effect.Change) string {
	// The rows of a partition are its table's, and most writes touch few partitions of many.
	if len(change.Below) == 0 || change.Below[0].IsPartition && change.Event < catalog.Truncate {
		return change.Table.String()
	}
	return change.Table.String() + " and, below it, " + listed(change.Below)
}
