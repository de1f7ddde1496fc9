package analyzer

import (
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// This file is where the rules take over from name binding: a name's value has the lineage of all its meanings.

// candidates is the value of a name, which takes in all that the name may mean.
type candidates struct {
	value
	// first is the likeliest meaning, or nil for an unknown name.
	first *field
	// several says that the meanings differ, and certain that one of them is sure to have the name.
	several, certain bool
}

func (w *walker) consider(c *candidates, f *field) {
	switch {
	case c.first == nil:
		c.first, c.value = f, f.value
	case f.origin() != c.first.origin():
		c.value, c.several = w.either(c.value, f.value), true
		c.traits |= mixed | doubtful
	}
}

// meanings merges what a name may mean. An unlikely meaning counts only if it is hidden.
func (w *walker) meanings(b *binding) candidates {
	found := candidates{certain: b.certain}
	if b.first != nil {
		w.consider(&found, b.first)
	}
	w.spend(len(b.others) + len(b.unlikely))
	for _, f := range b.others {
		w.consider(&found, f)
	}
	for _, f := range b.unlikely {
		if f.hidden() {
			w.consider(&found, f)
		}
	}
	return found
}

// lookup binds a column reference, and notes what the statement thereby depends on. An unknown name has no first.
func (w *walker) lookup(s *scope, e *syntax.Expr) candidates {
	b, name := w.bind(s, e.Path), e.Path.Last().Text
	switch {
	case b.ambiguous:
		panic(w.refusal(refusal.InvalidSQL, e.Span, "several columns are called %s", shortened(name)).
			WithHint("qualify it with its table, or give the columns different aliases"))
	case b.forward && b.level == nil:
		panic(w.refusal(refusal.InvalidSQL, e.Span, "alias %s is used before it is defined", shortened(name)))
	case b.forward && b.level.depth < s.depth:
		panic(w.refusal(refusal.MaskUncertain, e.Span, "%s may also mean the alias that follows it", shortened(name)).
			WithHint("qualify it with its table, or give the later item another alias"))
	case w.reading != nil && b.outermost < w.reading.home.depth && w.does(bindsCTEsAtUse):
		w.reading.loose.add(looseName{e, b.first})
	}
	if b.first == nil {
		return candidates{}
	}
	if b.addressIn != nil {
		w.addCause(ShowsStorage, b.addressIn.Table+"."+name+" (a system column)")
	}
	w.outermostRead = min(w.outermostRead, b.level.depth)
	if b.alias {
		b.level.block.aliasUses = append(b.level.block.aliasUses, aliasUse{e.Span, b.first})
	} else {
		w.noteUngrouped(b.level, b.first)
	}
	return w.meanings(&b)
}

// noteUngrouped records a column that SQLite may take from the row of a minimum or maximum.
func (w *walker) noteUngrouped(s *scope, f *field) {
	beforeGrouping := s.clause == inWhere || s.clause == inJoin || s.clause == inFrom || s.clause == inGroupBy
	if w.does(picksRowByExtreme) && s.block != nil && !s.aggregated && !beforeGrouping {
		s.block.ungrouped = append(s.block.ungrouped, f)
	}
}

// column resolves a name, which on PostgreSQL may be that of a whole row.
func (w *walker) column(s *scope, e *syntax.Expr) candidates {
	found := w.lookup(s, e)
	if !found.certain && w.does(rowsAreValues) && len(e.Path) == 1 {
		src := w.findSource(s, e.Path)
		if src != nil {
			b := w.bind(s, e.Path)
			b.add(&field{value: w.wholeRow(s, src, e), name: src.name}, s)
			found = w.meanings(&b)
			found.several = true
		}
	}
	if found.first == nil {
		panic(w.unknownColumn(s, e))
	}
	w.noteUse(s, &found.value, e.Span)
	if w.system.read {
		wasHidden := found.hidden()
		found.value = w.systemRead(s, e, found.value)
		// Once it is scrubbed, it no longer merely repeats its column.
		found.several = found.several || wasHidden != found.hidden()
		w.dropSchema(s, e)
	}
	return found
}

func (w *walker) anyOf(fields []field) (found candidates) {
	w.spend(len(fields))
	for i := range fields {
		w.absorb(&found.value, &fields[i].value)
		found.first = &fields[i]
	}
	found.traits |= mixed
	return found
}
