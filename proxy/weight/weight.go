// Package weight judges from an engine-neutral plan whether a statement is too heavy to run.
package weight

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

// Verdict is the outcome of the check.
type Verdict string

// The verdicts.
const (
	OK     Verdict = "OK"
	WARN   Verdict = "WARN"
	REFUSE Verdict = "REFUSE"
)

// Facts are what the analysis knows and a plan may not show.
type Facts struct {
	// Limit and Offset are the top-level ones of a read; a Limit of 0 earns no credit.
	Limit, Offset int64
	// WholeTable marks an UPDATE or DELETE that nothing narrows.
	WholeTable bool
	// OnlyCatalog marks a read of nothing but the server's own state.
	OnlyCatalog bool
	// Relations supply the indexes for the hint, and the sizes that the plan lacks.
	Relations []*catalog.Relation
}

// Limits are a profile's bounds on rows examined and on the engine's cost. A Cost of 0 is no bound.
type Limits struct {
	Warn, Refuse int64
	Cost         float64
}

// Weight is the verdict on a plan, with its grounds.
type Weight struct {
	Verdict Verdict
	Reasons []string
	// Summary is one line on how the statement reads its tables.
	Summary string
	// Rows is how many rows a read returns or a write changes.
	Examined, Rows float64
	// Hint says how to lighten a statement that is too heavy or nearly so.
	Hint string
	// Large lists the tables of which the statement reads more rows than the limit for a warning,
	// and TooLarge those that pass the limit for a refusal by themselves.
	Large, TooLarge []*catalog.Relation
	// Hopeless marks a refusal that no human is asked about: a join with no condition, or a plan that cannot be read.
	Hopeless bool
}

// Weigh judges a plan. One that is nil or not understood is refused.
func Weigh(root *wire.Node, facts Facts, limits Limits) Weight {
	likely := estimate(root, facts, true)
	if likely.unreadable {
		return Weight{Verdict: REFUSE, Reasons: []string{wire.ErrUnreadablePlan.Error()}, Summary: "no plan", Hopeless: true}
	}
	w := Weight{Verdict: OK, Examined: math.Ceil(likely.examined), Rows: math.Ceil(likely.rows)}
	w.Summary = summary(likely, w)
	warn, refuse := float64(limits.Warn), float64(limits.Refuse)

	switch {
	case w.Examined > refuse:
		w.add(REFUSE, "about %s rows examined, over the limit of %d (limits.explain_rows_refuse)", count(w.Examined), limits.Refuse)
	case w.Examined > warn:
		w.add(WARN, "about %s rows examined, over %d (limits.explain_rows_warn)", count(w.Examined), limits.Warn)
	case likely.trustedFilter:
		if worst := estimate(root, facts, false); worst.examined > refuse {
			w.add(WARN, "the LIMIT stops the scan early only if enough rows match; otherwise about %s rows are examined",
				count(worst.examined))
		}
	}
	for _, read := range likely.reads {
		relation := find(facts.Relations, read.relation)
		if read.rows > warn && relation != nil && !slices.Contains(w.Large, relation) {
			w.Large = append(w.Large, relation)
		}
		if read.rows > refuse && relation != nil {
			w.TooLarge = append(w.TooLarge, relation)
		}
		if read.op != wire.OpLookup && read.rows > warn {
			w.add(WARN, "%s", read)
		}
	}
	if likely.sorted > warn {
		w.add(WARN, "sorts about %s rows", count(likely.sorted))
	}
	if likely.product > warn {
		w.Hopeless = true
		w.add(REFUSE, "a join with no condition makes about %s rows", count(likely.product))
	} else if likely.cartesian {
		w.add(WARN, "a join has no condition")
	}
	if limits.Cost > 0 && root.Cost > limits.Cost {
		w.add(REFUSE, "the engine's cost of %s is over the limit of %g (limits.explain_cost_refuse)", count(root.Cost), limits.Cost)
	}
	if w.Verdict != OK {
		w.Hint = hint(likely, facts.Relations, warn)
	}

	for _, read := range likely.reads {
		if read.unsized {
			w.add(WARN, "the size of %s is unknown", read.table())
		}
	}
	if likely.recursive {
		w.add(WARN, "a recursive query repeats an unknown number of times")
	}
	if facts.WholeTable {
		w.add(WARN, "no WHERE: the write changes every row of the table")
	}
	return w
}

func (w *Weight) add(verdict Verdict, format string, args ...any) {
	if w.Verdict != REFUSE {
		w.Verdict = verdict
	}
	if reason := fmt.Sprintf(format, args...); len(w.Reasons) < maxListed*2 && !slices.Contains(w.Reasons, reason) {
		w.Reasons = append(w.Reasons, reason)
	}
}

func count(rows float64) string { return strconv.FormatInt(int64(math.Ceil(min(rows, most))), 10) }
