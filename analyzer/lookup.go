package analyzer

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// A name is beyond doubt when a table in FROM is sure to have it, and it stands in a clause that reads rows:
// the select list, FROM or WHERE. Any other name stands for all that it could mean: columns and aliases, in
// its own query and in every query around it. No engine's tie-breaks are modelled.

// binding is what a name may mean.
type binding struct {
	// first is the likeliest meaning, and level the scope that has it. Both are nil for an unknown name.
	first *field
	level *scope
	// others are the further meanings.
	others []*field
	// unlikely holds the fields that the name reaches only if an engine departs from its own documentation.
	unlikely []*field
	// certain says that some field is sure to have the name, and ambiguous that several in one FROM are.
	certain, ambiguous bool
	// alias says that first is an item of the select list.
	alias bool
	// forward says that it may be an item that has not been read yet.
	forward bool
	// outermost is the depth at which the search ended, or -1 if it went through every scope.
	outermost int
}

func (b *binding) add(f *field, level *scope) {
	if b.first == nil {
		b.first, b.level = f, level
	} else {
		b.others = append(b.others, f)
	}
}

// bind searches from s outwards for a column reference.
func (w *walker) bind(s *scope, path syntax.Path) (b binding) {
	name, qualifier := path.Last().Text, path[:len(path)-1]
	for level := s; level != nil; level = level.outer {
		lists := level.rows.columns
		if len(qualifier) > 0 {
			var few [2][]field
			lists = few[:0]
			for src := range w.sourcesNamed(level, qualifier) {
				lists = append(lists, src.fields)
			}
		}
		certain := w.bindColumns(&b, level, lists, name)
		if certain == 0 {
			w.bindUnlisted(&b, level, path)
		}
		b.outermost = level.depth
		// PostgreSQL reads t.name as name(t) when t has no such column, and looks no further.
		if certain > 0 && !level.sorting || len(qualifier) > 0 && len(lists) > 0 && w.does(rowsAreValues) {
			b.ambiguous = certain > 1 && b.level == level
			return b
		}
		if len(qualifier) == 0 && level.block != nil {
			w.bindAliases(&b, level, name, level != s)
		}
	}
	b.outermost = -1
	return b
}

// bindColumns searches the columns of one FROM, and returns how many are sure to have the name.
func (w *walker) bindColumns(b *binding, level *scope, lists [][]field, name string) (certain int) {
	for _, fields := range lists {
		w.spend(1 + len(fields)/8)
		for i := range fields {
			f := &fields[i]
			if w.sameColumn(f.name, name) {
				b.add(f, level)
				if !f.vague && !f.relabelled {
					certain++
				}
			}
		}
	}
	b.certain = b.certain || certain > 0
	// SQLite renames the second of two columns called a to a:1, and any that is called so already.
	renamed := w.does(numbersDuplicates) && strings.Contains(name, ":")
	for _, fields := range lists {
		for i := range fields {
			switch f := &fields[i]; {
			case f.vague && certain > 0:
				b.unlikely = append(b.unlikely, f)
			case f.vague, renamed, certain == 0 && w.does(ignoresAccents) && confusable(f.name, name):
				b.others = append(b.others, f)
			}
		}
	}
	return certain
}

// bindAliases searches one select list.
func (w *walker) bindAliases(b *binding, level *scope, name string, fromSubquery bool) {
	outputs := level.block.outputs
	w.spend(1 + len(outputs)/8)
	for i := range outputs {
		f := &outputs[i]
		if level.seesAliases && w.sameColumn(f.name, name) {
			b.alias = b.alias || b.first == nil
			b.certain = b.certain || !f.vague
			b.add(f, level)
		} else if w.mayBeCalled(f, name) {
			b.unlikely = append(b.unlikely, f)
		}
	}
	// MySQL lets a subquery name an item that follows it, of which nothing is known yet.
	if fromSubquery && level.seesAliases {
		b.forward = b.forward || slices.ContainsFunc(level.block.pending, func(item syntax.Item) bool {
			return confusable(item.Alias.Text, name)
		})
	}
}

// mayBeCalled reports whether any engine could give a select item this name.
func (w *walker) mayBeCalled(item *field, name string) bool {
	if w.sameColumn(item.name, name) || w.does(ignoresAccents) && confusable(item.name, name) {
		return true
	}
	// A name that is made from an expression's text is no plain word.
	return item.vague && (item.expr == nil || isWord(item.name) || !isWord(name)) || item.relabelled && !isWord(name)
}

func isWord(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool {
		return r < 0x80 && r != '_' && r != '$' && (r|0x20 < 'a' || r|0x20 > 'z') && (r < '0' || r > '9')
	})
}

var (
	rowIDNames = []string{"rowid", "oid", "_rowid_"}
	// rowAddressNames are PostgreSQL's; where a row lies follows from the size of its values.
	rowAddressNames = []string{"ctid", "xmin", "xmax", "cmin", "cmax"}
)

// bindUnlisted adds the columns that an engine has beyond the catalog's. Not every table has them, so
// they end no search.
func (w *walker) bindUnlisted(b *binding, level *scope, path syntax.Path) {
	name, at := path.Last().Text, path[0].Span
	isRowID := w.does(hasRowID) && slices.Contains(rowIDNames, lowerASCII(name))
	for src := range w.sourcesNamed(level, path[:len(path)-1]) {
		switch {
		case src.table == nil:
		case isRowID && src.table.Kind == catalog.Foreign:
			// It may be the key of any table, so it is masked until a rule allows it.
			b.add(&field{name: name, vague: true, value: w.classify(src.table, &catalog.Column{Name: "rowid"}, &value{traits: untraced})}, level)
		case w.does(hasUnlistedColumns) && src.lineage.opaque && level.outer != nil && !isBooleanName(name):
			panic(w.refusal(refusal.MaskUncertain, at, "%s may be a hidden column of %s", brief(name), src.name).WithHint("qualify it with an alias of its own table"))
		case isRowID && src.table.Kind == catalog.Table:
			id := field{name: "rowid", vague: true, value: value{size: fixedSize}}
			if key := src.lineage.rowID; key != nil {
				id.value, id.name, id.ref = key.value, key.name, key
			}
			b.add(&id, level)
		case w.does(hasRowAddress) && slices.Contains(rowAddressNames, name):
			w.suspect(src.table.Table + "." + name + " (a system column)")
			b.add(&field{name: name, value: value{size: fixedSize}}, level)
		case w.does(hasRowAddress) && name == "tableoid", w.does(hasKeyAlias) && confusable(name, "_rowid"):
			panic(w.refusal(refusal.SystemObject, at, "%s is a column of the server's own", name).WithHint("name the table's key or partition column"))
		}
	}
}

func isBooleanName(name string) bool {
	return equalFoldASCII(name, "true") || equalFoldASCII(name, "false")
}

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
		c.traits |= blended | doubtful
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
		panic(w.refusal(refusal.InvalidSQL, e.Span, "several columns are called %s", brief(name)).
			WithHint("qualify it with its table, or give the columns different aliases"))
	case b.forward && (b.level == nil || b.level.depth < s.depth):
		panic(w.refusal(refusal.InvalidSQL, e.Span, "alias %s is used before it is defined", brief(name)))
	case w.reading != nil && b.outermost < w.reading.home.depth && w.does(bindsCTEsAtUse):
		w.reading.loose.add(looseName{e, b.first})
	}
	if b.first == nil {
		return candidates{}
	}
	w.reach = min(w.reach, b.level.depth)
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
