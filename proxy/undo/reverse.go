package undo

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/wire"
)

// largeEdit is the size in bytes from which an edit gets a statement of its own.
const largeEdit = 8 << 10

// Reversal is the opposite of a change.
type Reversal struct {
	// Steps are those of the change, last first, with old and new swapped.
	Steps     []Step
	Relations []*catalog.Relation

	known  *catalog.Catalog
	states map[catalog.Name]*state
}

// state holds, by key, the rows that a reversal must find in a table and those that it must leave there.
type state struct {
	*Table
	before, after map[Row]Row
}

func refused(format string, args ...any) error {
	return api.Errorf(api.Failed, "the change cannot be undone: "+format, args...)
}

// Reverse prepares to undo steps, under the schema as it is now. Its errors are for the agent.
func Reverse(change *Change, known *catalog.Catalog) (*Reversal, error) {
	if change.NotKept != "" {
		return nil, refused("%s", change.NotKept)
	}
	r := &Reversal{known: known, states: map[catalog.Name]*state{}}
	for _, step := range slices.Backward(change.Steps) {
		var opposite Step
		for _, kept := range step {
			s, err := r.stateOf(kept)
			if err != nil {
				return nil, err
			}
			t, events := *s.Table, catalog.Event(0)
			for _, edit := range slices.Backward(kept.Edits) {
				t.Edits, events = append(t.Edits, Edit{Old: edit.New, New: edit.Old}), events|edit.event()
			}
			why := obstacle(&t, &effect.Change{Event: events})
			if why != "" {
				return nil, refused("%s", why)
			}
			s.follow(t.Edits)
			opposite = append(opposite, &t)
		}
		r.Steps = append(r.Steps, opposite)
	}
	return r, nil
}

func (r *Reversal) stateOf(kept *Table) (*state, error) {
	name := catalog.Name{Schema: kept.Schema, Table: kept.Name}
	if r.states[name] == nil {
		at := slices.IndexFunc(r.known.Relations, func(relation *catalog.Relation) bool { return relation.Name == name })
		if at < 0 {
			return nil, refused("%s is gone", name)
		}
		r.Relations = append(r.Relations, r.known.Relations[at])
		r.states[name] = &state{newTable(r.known, r.known.Relations[at]), map[Row]Row{}, map[Row]Row{}}
	}
	s := r.states[name]
	if s.KeyWidth != kept.KeyWidth || !slices.Equal(s.Columns, kept.Columns) {
		return nil, refused("the columns or the key of %s have changed since", name)
	}
	return s, nil
}

// follow takes in one step's edits. Rows may swap keys, so all leave theirs before any gets its new one.
func (s *state) follow(edits []Edit) {
	put := func(row, before, after Row) {
		_, known := s.before[s.key(row)]
		if row != "" && !known {
			s.before[s.key(row)] = before
		}
		if row != "" {
			s.after[s.key(row)] = after
		}
	}
	for _, edit := range edits {
		put(edit.Old, edit.Old, "")
	}
	for _, edit := range edits {
		put(edit.New, "", edit.New)
	}
}

// holds reports whether a table has exactly these rows under their keys.
func (s *state) holds(ctx context.Context, read *reader, want map[Row]Row) (bool, error) {
	rows, err := read.byKeys(ctx, s.Table, slices.Sorted(maps.Keys(want)), read.lock(catalog.Delete))
	missing := maps.Clone(want)
	for _, row := range rows {
		if want[s.key(row)] != row {
			return false, err
		}
		delete(missing, s.key(row))
	}
	maps.DeleteFunc(missing, func(_, row Row) bool { return row == "" })
	return len(missing) == 0, err
}

// Check fails if undoing would overwrite a later change. Like is a statement with the settings to use.
func (r *Reversal) Check(ctx context.Context, on wire.Runner, like wire.Statement) error {
	return r.check(ctx, &reader{on: on, like: like})
}

func (r *Reversal) check(ctx context.Context, read *reader) error {
	for _, relation := range r.Relations {
		s := r.states[relation.Name]
		same, err := s.holds(ctx, read, s.before)
		if err != nil {
			return err
		}
		if !same {
			return refused("a row of %s has changed since", relation)
		}
	}
	graph := effect.NewGraph(r.known)
	for _, b := range r.batches() {
		if err := r.checkCascades(ctx, read, graph, b); err != nil {
			return err
		}
	}
	return nil
}

// checkCascades fails if a foreign key would carry a batch to rows that are not the change's own.
func (r *Reversal) checkCascades(ctx context.Context, read *reader, graph *effect.Graph, b batch) error {
	if b.event() == catalog.Insert {
		return nil
	}
	parsed, err := syntax.Parse(b.sql.Dialect, b.statement(func(int) string { return "DEFAULT" }))
	if err != nil {
		return refused("a key of %s cannot be spelled", b.relation)
	}
	reach := graph.Write(effect.Write{
		SQL: parsed.SQL, Verb: parsed.Verb, Node: parsed.Write, Target: b.relation, TargetName: b.Name,
	})
	for _, change := range reach.Changes {
		if change.Cause != effect.Cascade {
			continue
		}
		if change.Uncounted != "" {
			return refused("its cascade to %s cannot be checked", change.Table)
		}
		t, own := newTable(r.known, change.Table), r.states[change.Table.Name]
		rows, err := read.rows(ctx, t, change.Rows(t.items("", "1")), "")
		if err != nil {
			return err
		}
		if slices.ContainsFunc(rows, func(row Row) bool { return own == nil || own.before[t.key(row)] == "" }) {
			return refused("other rows of %s have come to refer to its rows", change.Table)
		}
	}
	return nil
}

// Run undoes the change in a transaction, which must be rolled back if it fails.
func (r *Reversal) Run(ctx context.Context, tx *wire.Tx, like wire.Statement) error {
	read := &reader{on: tx, like: like, locks: true}
	if err := r.check(ctx, read); err != nil {
		return err
	}
	run := func(b batch) error {
		statement := read.statement(b.statement(b.newValues))
		statement.Tier, statement.Verb, statement.Own = syntax.TierWrite, strings.ToUpper(b.event().String()), false
		statement.Settings = slices.Concat(like.Settings, b.sql.settings)
		_, err := tx.Exec(ctx, statement, nil)
		return err
	}
	// Savepoints are costly on PostgreSQL, so there is one for each batch only if the plain order fails.
	done, err := attempt(ctx, tx, run, r.batches()...)
	for i := 0; !done && err == nil && i < len(r.Steps); i++ {
		err = runInAnyOrder(ctx, tx, run, batchesOf(r.Steps[i]))
	}
	for _, relation := range r.Relations {
		if err == nil {
			s := r.states[relation.Name]
			if done, err = s.holds(ctx, read, s.after); !done && err == nil {
				err = refused("the rows of %s would not be exactly as they were", relation)
			}
		}
	}
	return err
}

// attempt runs batches, and takes them back if one breaks a constraint.
func attempt(ctx context.Context, tx *wire.Tx, run func(batch) error, batches ...batch) (done bool, err error) {
	savepoint, err := tx.Savepoint(ctx)
	for i := 0; err == nil && i < len(batches); i++ {
		err = run(batches[i])
	}
	done = err == nil
	if strings.HasPrefix(wire.StateOf(err), "23") {
		err = tx.RollbackTo(ctx, savepoint)
	}
	if err != nil {
		return false, err
	}
	return done, tx.Release(ctx, savepoint)
}

// runInAnyOrder finds an order that the foreign and unique keys allow, by putting off what fails, row by row.
func runInAnyOrder(ctx context.Context, tx *wire.Tx, run func(batch) error, pending []batch) error {
	for len(pending) > 0 {
		var failed []batch
		progress := false
		for _, b := range pending {
			done, err := attempt(ctx, tx, run, b)
			if err != nil {
				return err
			}
			progress = progress || done || len(b.edits) > 1
			for i := 0; !done && i < len(b.edits); i++ {
				failed = append(failed, batch{b.Table, b.edits[i : i+1]})
			}
		}
		if !progress {
			return refused("its rows in %s would now break a constraint", failed[0].relation)
		}
		// Going back and forth solves a chain in two passes, whichever way it points.
		slices.Reverse(failed)
		pending = failed
	}
	return nil
}

// batch is edits of one kind, for one statement.
type batch struct {
	*Table
	edits []Edit
}

func (b batch) event() catalog.Event { return b.edits[0].event() }

// batches joins the steps that only insert into one table, or only delete from it, as a long script's do.
func (r *Reversal) batches() (all []batch) {
	for _, step := range r.Steps {
		for _, b := range batchesOf(step) {
			last := len(all) - 1
			if last >= 0 && b.event() != catalog.Update && all[last].takes(b) {
				all[last].edits = append(slices.Clip(all[last].edits), b.edits...)
			} else {
				all = append(all, b)
			}
		}
	}
	return all
}

// batchesOf deletes first, which frees unique values, and updates last, when the rows to refer to are there.
func batchesOf(step Step) (all []batch) {
	for _, event := range []catalog.Event{catalog.Delete, catalog.Insert, catalog.Update} {
		for _, t := range step {
			for i, edit := range t.Edits {
				next, last := batch{t, t.Edits[i : i+1 : i+1]}, len(all)-1
				if edit.event() == event && last >= 0 && all[last].takes(next) {
					all[last].edits = append(all[last].edits, edit)
				} else if edit.event() == event {
					all = append(all, next)
				}
			}
		}
	}
	return all
}

// takes reports whether more edits fit the batch's statement. On MySQL an assignment
// sees those before it, so a row whose key changes needs a statement of its own.
func (b batch) takes(more batch) bool {
	fits := func(edit Edit) bool {
		return len(edit.Old)+len(edit.New) < largeEdit &&
			(edit.event() != catalog.Update || b.key(edit.Old) == b.key(edit.New))
	}
	return b.relation == more.relation && b.event() == more.event() && len(b.edits)+len(more.edits) <= batchRows &&
		fits(b.edits[0]) && fits(more.edits[0])
}

// statement spells the batch. Value gives what an update sets the column at an index to.
func (b batch) statement(value func(at int) string) string {
	var keys []Row
	var names, rows, sets []string
	for _, edit := range b.edits {
		keys, rows = append(keys, b.key(edit.Old)), append(rows, "("+strings.Join(edit.New.values(), ", ")+")")
	}
	for at, name := range b.Columns {
		names = append(names, b.sql.QuoteName(name))
		if b.event() == catalog.Update && (b.column(name).MarksChange || differIn(b.edits, at)) {
			sets = append(sets, names[at]+" = "+value(at))
		}
	}
	switch b.event() {
	case catalog.Insert:
		return fmt.Sprintf("INSERT%s INTO %s (%s)%s VALUES %s",
			b.sql.onConflict, b.quoted(), strings.Join(names, ", "), b.sql.overriding, strings.Join(rows, ", "))
	case catalog.Update:
		return fmt.Sprintf("UPDATE%s %s SET %s WHERE %s", b.sql.onConflict, b.quoted(), strings.Join(sets, ", "), b.among(keys...))
	}
	return "DELETE FROM " + b.quoted() + " WHERE " + b.among(keys...)
}

func (b batch) newValues(at int) string {
	if len(b.edits) == 1 {
		return b.edits[0].New.values()[at]
	}
	var cases strings.Builder
	for _, edit := range b.edits {
		fmt.Fprintf(&cases, " WHEN %s THEN %s", b.among(b.key(edit.Old)), edit.New.values()[at])
	}
	if b.sql.Dialect == syntax.Postgres {
		// This gives the literals their type.
		cases.WriteString(" ELSE " + b.sql.QuoteName(b.Columns[at]))
	}
	return "CASE" + cases.String() + " END"
}
