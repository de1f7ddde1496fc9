package ticket

import (
	"cmp"
	"fmt"
	"slices"
)

// maxHeadlines keeps a ticket's opening short. Further ones count as findings.
const maxHeadlines = 4

// FactsIn returns all that a ticket says in one role, its private part included. The gravest findings come first.
func (t *Ticket) FactsIn(role Role) []Line {
	facts := slices.Concat(t.Facts, t.Private.Facts)
	headlines := 0
	for i := range facts {
		if facts[i].Role == Headline {
			headlines++
			if headlines > maxHeadlines {
				facts[i].Role = Finding
			}
		}
	}
	if headlines > maxHeadlines {
		more := fmt.Sprintf("and %d more, under the statement", headlines-maxHeadlines)
		facts = append(facts, Line{Role: Headline, Tone: Danger, Text: more})
	}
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
		return "the agent learns that no row matches"
	case 1:
		return "the agent gets 1 row, exactly as shown"
	}
	return fmt.Sprintf("the agent gets %d rows, exactly as shown", rows)
}
