package analyzer

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// Names resolve as the engine resolves them. Where its choice is not certain, a
// name stands for every candidate at once, or is refused.

// candidates gathers what a name may mean.
type candidates struct {
	value
	// first is nil while nothing is found.
	first *field
	// several says that different fields were found.
	several bool
	// certain counts the matches whose name is no guess.
	certain int
	// passed holds the hidden fields with a guessed name that the search went by.
	passed []*field
}

func (w *walker) consider(c *candidates, f *field) {
	switch {
	case c.first == nil:
		c.first, c.value = f, f.value
	case f != c.first && f.ref != c.first && c.first.ref != f && (f.ref == nil || f.ref != c.first.ref):
		c.value, c.several = w.either(c.value, f.value), true
		c.traits |= blended
	}
}

func (c *candidates) pass(fields []field) {
	for i := range fields {
		if f := &fields[i]; f.vague && f.hidden() {
			c.passed = append(c.passed, f)
		}
	}
}

// considerPassed adds the fields that may have had the name before it got to what was found.
func (w *walker) considerPassed(c *candidates) {
	w.spend(len(c.passed))
	for _, f := range c.passed {
		w.consider(c, f)
	}
}

// lookup finds what a column reference may mean; first is nil if nothing.
func (w *walker) lookup(s *scope, e *syntax.Expr) (found candidates) {
	level := s
	for level != nil && !w.lookIn(&found, level, e, level != s) {
		level = level.outer
	}
	if level == nil && w.reading != nil && w.dialect != syntax.Postgres {
		w.reading.unsettled.add(e.Path.Last().Text)
	}
	if found.first != nil {
		w.considerPassed(&found)
	}
	return found
}

// lookIn considers one level of scope, and reports whether the search ends there.
// A guessed name never ends it: were the guess wrong, the engine would look further out.
func (w *walker) lookIn(found *candidates, level *scope, e *syntax.Expr, fromSubquery bool) (settled bool) {
	name, qualifier := e.Path.Last().Text, e.Path[:len(e.Path)-1]
	lists := level.rows.columns
	if len(qualifier) > 0 {
		var few [2][]field
		lists = few[:0]
		for src := range w.sourcesNamed(level, qualifier) {
			lists = append(lists, src.fields)
		}
	}
	matches, earlier := 0, found.certain
	for _, fields := range lists {
		matches += w.match(found, fields, name)
	}
	if matches > 0 {
		w.reach = min(w.reach, level.depth)
		w.noteUngrouped(level, found.first)
	}
	certain := found.certain - earlier
	if certain == 0 {
		for _, fields := range lists {
			found.pass(fields)
		}
		w.unlisted(found, level, e)
	}
	selected := len(qualifier) == 0 && level.block != nil && (level.aliases > aliasesLast || level.aliases == aliasesLast && certain == 0) &&
		w.matchAlias(found, level, e, matches == 0, fromSubquery)
	switch {
	case certain == 0:
		// Only PostgreSQL stops at a table that has the name but not the column.
		return len(qualifier) > 0 && len(lists) > 0 && w.dialect == syntax.Postgres
	case certain > 1 && level.aliases < aliasesAmbiguous:
		panic(w.refusal(refusal.InvalidSQL, e.Span, "several columns are called %s", brief(name)).
			WithHint("qualify it with its table, or give the columns different aliases"))
	case level.aliases != aliasesOnly || selected || level.block.offers(found.first):
		return true
	case w.reading != nil:
		// A CTE may be read again under other outer queries.
		panic(w.refusal(refusal.InvalidSQL, e.Span, "HAVING names %s, which is neither selected nor grouped", brief(name)).
			WithHint("filter on it in WHERE, or aggregate it"))
	}
	return false
}

// noteUngrouped records a column that SQLite may take from the row of a minimum or maximum.
func (w *walker) noteUngrouped(s *scope, f *field) {
	beforeGrouping := s.clause == inWhere || s.clause == inJoin || s.clause == inFrom || s.clause == inGroupBy
	if w.dialect == syntax.SQLite && s.block != nil && !s.aggregated && !beforeGrouping {
		s.block.ungrouped = append(s.block.ungrouped, f)
	}
}

// match considers the fields called name, and returns how many there are.
func (w *walker) match(found *candidates, fields []field, name string) (matches int) {
	w.spend(1 + len(fields)/8)
	for i := range fields {
		switch f := &fields[i]; {
		case w.sameColumn(f.name, name):
			w.consider(found, f)
			if matches++; !f.vague {
				found.certain++
			}
		case f.vague && f.hidden() && w.mayBeMadeUp(name):
			w.consider(found, f)
		}
	}
	return matches
}

// matchOutputs is match for a select list, and reports whether an item is certain to have the name.
func (w *walker) matchOutputs(found *candidates, outputs []field, name string) (matches int, certain bool) {
	earlier := found.certain
	if matches = w.match(found, outputs, name); found.certain > earlier {
		return matches, true
	}
	for i := range outputs {
		// Only PostgreSQL gives an expression a name that could be a plain word.
		if e := outputs[i].expr; e == nil || e.Kind == syntax.Column || w.dialect == syntax.Postgres {
			found.pass(outputs[i : i+1])
		}
	}
	return matches, false
}

// mayBeMadeUp reports whether name is of the kind that MySQL and SQLite give a column that has none.
func (w *walker) mayBeMadeUp(name string) bool {
	if w.dialect == syntax.Postgres {
		return false
	}
	name = strings.ToLower(name)
	return strings.HasPrefix(name, "column") || strings.Contains(name, "_exp_") || strings.ContainsFunc(name, func(r rune) bool {
		return r < 0x80 && r != '_' && r != '$' && (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
}

// matchAlias considers the select list of a level, and reports whether it is certain to have the name.
func (w *walker) matchAlias(found *candidates, level *scope, e *syntax.Expr, noColumn, fromSubquery bool) bool {
	b, name := level.block, e.Path[0].Text
	w.refuseConfusable(b.outputs, e)
	matches, certain := w.matchOutputs(found, b.outputs, name)
	if matches == 0 {
		if noColumn && fromSubquery && slices.ContainsFunc(b.node.Items, func(item syntax.Item) bool { return confusable(item.Alias.Text, name) }) {
			panic(w.refusal(refusal.InvalidSQL, e.Span, "alias %s is used before it is defined", brief(name)))
		}
		return false
	}
	w.reach = min(w.reach, level.depth)
	if noColumn {
		b.aliasUses = append(b.aliasUses, aliasUse{e.Span, w.fieldNamed(b.outputs, name)})
	}
	return certain
}

var (
	rowIDNames = []string{"rowid", "oid", "_rowid_"}
	// rowAddressNames are PostgreSQL's; where a row lies follows from the size of its values.
	rowAddressNames = []string{"ctid", "xmin", "xmax", "cmin", "cmax"}
	rowNumber       = field{name: "rowid", vague: true, value: value{size: fixedSize}}
)

// unlisted considers the columns that an engine has beyond the catalog's. Not every
// table has them, so the search goes on.
func (w *walker) unlisted(found *candidates, level *scope, e *syntax.Expr) {
	name := e.Path.Last().Text
	for src := range w.sourcesNamed(level, e.Path[:len(e.Path)-1]) {
		w.refuseConfusable(src.fields, e)
		switch {
		case src.table == nil:
		case w.dialect == syntax.SQLite && src.table.Kind == catalog.Foreign && slices.Contains(rowIDNames, lowerASCII(name)):
			// It may be the key of any table, so it is masked until a rule allows it.
			w.consider(found, &field{name: name, vague: true, value: w.classify(src.table, &catalog.Column{Name: "rowid"}, &value{traits: untraced})})
			w.reach = min(w.reach, level.depth)
		case w.dialect == syntax.SQLite && src.lineage.opaque && level.outer != nil && e.Kind == syntax.Column:
			panic(w.refusal(refusal.MaskUncertain, e.Span, "%s may be a hidden column of %s", brief(name), src.name).WithHint("qualify it with an alias of its own table"))
		case w.dialect == syntax.SQLite && src.table.Kind == catalog.Table && slices.Contains(rowIDNames, lowerASCII(name)):
			id := rowNumber
			if key := src.lineage.rowID; key != nil {
				id.value, id.name, id.ref = key.value, key.name, key
			}
			w.consider(found, &id)
			w.reach = min(w.reach, level.depth)
		case w.dialect == syntax.Postgres && slices.Contains(rowAddressNames, name):
			w.suspect(src.table.Table + "." + name + " (a system column)")
			w.consider(found, &field{name: name, value: value{size: fixedSize}})
			w.reach = min(w.reach, level.depth)
		case w.dialect == syntax.Postgres && name == "tableoid", w.dialect == syntax.MySQL && confusable(name, "_rowid"):
			panic(w.refusal(refusal.SystemObject, e.Span, "%s is a column of the server's own", name).WithHint("name the table's key or partition column"))
		}
	}
}

// refuseConfusable stops a name from passing over a column that MySQL might take it for.
func (w *walker) refuseConfusable(fields []field, e *syntax.Expr) {
	if w.dialect != syntax.MySQL {
		return
	}
	w.spend(len(fields) / 4)
	name := e.Path.Last().Text
	for i := range fields {
		if other := fields[i].name; !equalFoldASCII(other, name) && confusable(other, name) && w.fieldNamed(fields, name) == nil {
			panic(w.refusal(refusal.UnknownName, e.Span, "unknown column %s", brief(name)).
				WithHint("did you mean %s? Spell it exactly, or qualify the other column", w.dialect.PasteName(other)))
		}
	}
}
