package effect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
)

// Causes of the steps that make no Change, since their rows are in another step's.
const (
	// same rows are another step's, as a foreign key sees them: behind a view, or with one column changed.
	same = Cascade + 1 + iota
	// part rows are those of another step that one partition or heir stores.
	part
)

// rowAddress identifies a row of PostgreSQL within one snapshot.
var rowAddress = []string{"tableoid", "ctid"}

// step is some rows of one table, and what happens to them. They are the rows that meet any filter or link.
type step struct {
	table *table
	// only leaves out the tables below.
	only    bool
	event   catalog.Event
	cause   Cause
	columns []string

	filters []string
	// lateFilter writes one more when it is needed, since most steps that have one lead nowhere.
	lateFilter func() string
	links      []link
	doubt
	// loose says that the rows are more than those which another Change counts.
	loose bool
	// setsValues says that a key may give its columns other values than NULL.
	setsValues bool

	// exports are the columns that other steps' links read.
	exports []string
	number  int
	group   *group
}

// doubt is what keeps a count from being exact. It passes on to all the steps that follow.
type doubt struct {
	uncounted string
	atMost    bool
}

func (d *doubt) add(other doubt) {
	d.uncounted, d.atMost = cmp.Or(d.uncounted, other.uncounted), d.atMost || other.atMost
}

// link takes the rows whose columns ours equal the columns theirs of a row in another step.
type link struct {
	from         *step
	theirs, ours []string
	comparisons  []catalog.Comparison
}

// walk follows one statement through the graph.
type walk struct {
	*Graph
	reach Reach
	steps []*step
	known map[stepKey]*step
	// noted holds the relations, and the triggers, that reach lists.
	noted map[*table]bool
	fired map[[2]string]bool

	// target is the table that the statement calls alias. Its filters may use that name, and its WITH clause.
	target      *table
	alias, with string
	// prefix starts the names that we make up.
	prefix string
}

type stepKey struct {
	table   *table
	event   catalog.Event
	cause   Cause
	columns string
}

func (g *Graph) newWalk(sql string) *walk {
	w := &walk{Graph: g, known: map[stepKey]*step{}, noted: map[*table]bool{}, fired: map[[2]string]bool{}, prefix: "locksql_"}
	// A name in the statement must not come to mean one of our CTEs.
	for sql = strings.ToLower(sql); strings.Contains(sql, w.prefix); {
		w.prefix += string(rune('a' + len(w.prefix)%26))
	}
	return w
}

func (w *walk) add(s *step) *step {
	s.number = len(w.steps)
	w.steps = append(w.steps, s)
	return s
}

// reached returns the step for the rows of t that keys lead to.
func (w *walk) reached(t *table, event catalog.Event, cause Cause, columns []string) *step {
	key := stepKey{t, event, cause, strings.Join(columns, "\x00")}
	if w.known[key] == nil {
		w.known[key] = w.add(&step{table: t, only: t.hasHeirs(), event: event, cause: cause, columns: columns})
	}
	return w.known[key]
}

// link adds to s the rows that a link leads to. The engine follows it with no regard to row security, and we cannot.
func (s *step) link(l link) {
	s.links = append(s.links, l)
	for _, column := range l.theirs {
		if !slices.Contains(l.from.exports, column) {
			l.from.exports = append(l.from.exports, column)
		}
	}
	if len(s.table.FilteredBy) > 0 {
		s.add(doubt{uncounted: "row security hides rows of " + s.table.String() + " from this account"})
	}
}

// finish follows the steps, and those that they add, and makes changes of them.
func (w *walk) finish() *Reach {
	for i := 0; i < len(w.steps); i++ {
		w.follow(w.steps[i])
	}
	w.formGroups()
	w.gatherChanges()
	return &w.reach
}

func (w *walk) follow(s *step) {
	t, columns := s.table, w.withGenerated(s.table, s.columns)
	if s.cause == part {
		w.followKeys(s, columns, t.references)
		return
	}
	family := t.family(s.only)
	w.note(family, s.event, columns, s.cause == Cascade)
	setsKey := slices.ContainsFunc(t.Indexes, func(index catalog.Index) bool { return overlap(index.Columns, columns) })
	if setsKey || s.event == catalog.Delete {
		w.reach.ChangesKeys, w.reach.HiddenKeys = true, w.catalog.HidesKeys
	}
	parts := family[1:]
	if t.hasHeirs() && !s.only {
		parts = family
	} else {
		w.followKeys(s, columns, t.keysTo())
	}
	w.followParts(s, s.event, parts)

	// A row that moves to another partition is deleted from its own.
	movesRows := func(t *table) bool {
		return t.PartitionKey != nil && w.sql.mentions(strings.Join(t.PartitionKey, " "), columns...)
	}
	if len(family) > 1 && slices.ContainsFunc(family, movesRows) {
		w.note(family, catalog.Delete|catalog.Insert, nil, false)
		if w.catalog.Version < 150000 {
			// These versions take it for a deletion from the whole, too.
			parts = family
		}
		w.followParts(s, catalog.Delete, parts)
	}
}

// followParts gives a step to each table below that has keys of its own pointing at it.
func (w *walk) followParts(s *step, event catalog.Event, parts []*table) {
	for _, t := range parts {
		if len(t.references) > 0 {
			next := w.reached(t, event, part, s.columns)
			next.link(link{from: s, theirs: rowAddress, ours: rowAddress})
			next.loose = next.loose || event != s.event
			next.add(doubt{atMost: next.loose})
		}
	}
}

func (w *walk) followKeys(s *step, changed []string, keys []reference) {
	for _, key := range keys {
		action := key.OnDelete
		if s.event == catalog.Update {
			action = key.OnUpdate
		}
		if action == catalog.Restrict || s.event == catalog.Update && !overlap(key.TargetColumns, changed) {
			continue
		}
		event, columns := catalog.Update, key.Columns
		if s.event == catalog.Delete && action != catalog.Reset && action != catalog.Clear {
			event, columns = catalog.Delete, nil
		}
		next := w.reached(key.from, event, Cascade, columns)
		next.setsValues = next.setsValues || action != catalog.Clear
		how := comparisons(s.table, key.TargetColumns)
		next.link(link{from: s, theirs: key.TargetColumns, ours: key.Columns, comparisons: how})
		// An upsert may leave the key as it is, and so may a change to other columns beside it.
		mayStay := s.event == catalog.Update && (s.cause == Conflict || !within(s.columns, key.TargetColumns))
		next.add(doubt{atMost: mayStay || action == catalog.HiddenAction})
	}
}

// comparisons says how t's unique key on some columns compares them.
func comparisons(t *table, columns []string) []catalog.Comparison {
	for _, index := range t.Indexes {
		if index.Comparisons != nil && len(index.Columns) == len(columns) && within(columns, index.Columns) {
			return mapped(columns, func(name string) catalog.Comparison {
				return index.Comparisons[slices.Index(index.Columns, name)]
			})
		}
	}
	return nil
}

// note records that events happen in a table and those below it, and which triggers that fires.
func (w *walk) note(family []*table, events catalog.Event, columns []string, cascaded bool) {
	for _, t := range family {
		if !w.noted[t] && !t.outside {
			w.noted[t], w.reach.Relations = true, append(w.reach.Relations, t.Relation)
			if t.Kind == catalog.Foreign {
				w.reach.Opaque = append(w.reach.Opaque, t.Relation)
			}
		}
		if cascaded && w.sql.silentCascades {
			continue
		}
		w.reach.HiddenTriggers = w.reach.HiddenTriggers || t.HidesTriggers && events < catalog.Truncate
		for _, trigger := range t.Triggers {
			// Each partition has a copy of its parent's triggers.
			key := [2]string{family[0].String(), trigger.Name}
			if fires(trigger, events, columns) && !w.fired[key] {
				w.fired[key], w.reach.Triggers = true, append(w.reach.Triggers, Trigger{trigger, t.Relation})
			}
		}
	}
}

func fires(trigger catalog.Trigger, events catalog.Event, columns []string) bool {
	if trigger.Columns != nil && !overlap(trigger.Columns, columns) {
		events &^= catalog.Update
	}
	return trigger.Events&events != 0
}

func (w *walk) newChange(t *table, only bool, event catalog.Event, cause Cause) *Change {
	c := &Change{Table: t.Relation, Outside: t.outside, Event: event, Cause: cause, walk: w}
	c.Below = mapped(t.family(only || event == catalog.Insert)[1:], func(t *table) *catalog.Relation { return t.Relation })
	w.reach.Changes = append(w.reach.Changes, c)
	return c
}

// gatherChanges makes one change of the steps that do the same thing to a table, for the same cause.
func (w *walk) gatherChanges() {
	var keys []stepKey
	alike, earlier := map[stepKey][]*step{}, map[*table][]*step{}
	for _, s := range w.steps {
		key := stepKey{table: s.table, event: s.event, cause: s.cause}
		switch {
		case s.cause == Conflict || s.cause == Cascade:
			alike[key] = append(alike[key], s)
			if len(alike[key]) == 1 {
				keys = append(keys, key)
			}
		case s.cause == Direct && !s.loose, s.cause == part && !s.loose:
			earlier[s.table] = append(earlier[s.table], s)
		}
	}
	slices.SortStableFunc(keys, func(a, b stepKey) int {
		return cmp.Or(cmp.Compare(a.cause, b.cause), cmp.Compare(a.event, b.event))
	})
	for _, key := range keys {
		steps := alike[key]
		c := w.newChange(key.table, steps[0].only, key.event, key.cause)
		// A deletion is told even of a row that is updated first.
		counted := slices.DeleteFunc(slices.Clone(earlier[key.table]), func(s *step) bool {
			return s.event > key.event || s.group.uncounted != ""
		})
		var sum doubt
		for _, s := range steps {
			sum.add(s.group.doubt)
			c.Columns = append(c.Columns, s.columns...)
		}
		slices.Sort(c.Columns)
		c.Columns, c.Uncounted, c.AtMost = slices.Compact(c.Columns), sum.uncounted, sum.atMost
		differs := func(s *step) bool { return s.setsValues || !within(c.Columns, s.columns) }
		if key.cause == Cascade && !c.AtMost && !slices.ContainsFunc(steps, differs) {
			c.newValue = func(string) string { return "NULL" }
		}
		c.query = func(items, lock string) (string, []*step) { return w.distinctRows(items, lock, steps, counted) }
		earlier[key.table] = append(earlier[key.table], steps...)
	}
	w.markOverlaps()
}

// markOverlaps finds the changes whose rows may also count under a table above or below.
func (w *walk) markOverlaps() {
	changes := map[*catalog.Relation][]*Change{}
	for _, c := range w.reach.Changes {
		changes[c.Table] = append(changes[c.Table], c)
	}
	for _, above := range w.reach.Changes {
		for _, t := range above.Below {
			for _, below := range changes[t] {
				above.AtMost = above.AtMost || above.Cause != Direct
				below.AtMost = below.AtMost || below.Cause != Direct
			}
		}
	}
}
