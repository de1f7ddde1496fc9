package ticket

import (
	"cmp"
	"fmt"
	"slices"
)

// FactsIn returns all that a ticket says in one role, its private part included. The gravest findings come first.
func (t *Ticket) FactsIn(role Role) []Line {
	facts := slices.Concat(t.Facts, t.Private.Facts)
	for _, warning := range t.Warnings {
		facts = append(facts, Line{Tone: Danger, Text: warning})
	}
	result := t.Private.Result
	if result != nil {
		facts = append(facts, Line{Role: Headline, Text: releases(len(result.Rows))})
		for i, note := range result.Notes {
			if note != "" {
				facts = append(facts, Line{Tone: Warning, Text: result.Columns[i] + " is computed from " + note})
			}
		}
	}
	facts = slices.DeleteFunc(facts, func(fact Line) bool { return fact.Role != role })
	if role == Finding {
		gravity := [...]int{Dim: 0, Normal: 1, Warning: 2, Danger: 3}
		slices.SortStableFunc(facts, func(a, b Line) int { return cmp.Compare(gravity[b.Tone], gravity[a.Tone]) })
	}
	return facts
}

func releases(rows int) string {
	switch rows {
	case 0:
		return "The agent learns that no row matches"
	case 1:
		return "The agent gets 1 row, exactly as shown"
	}
	return fmt.Sprintf("The agent gets %d rows, exactly as shown", rows)
}
