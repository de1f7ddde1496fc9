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

// lookup finds what a column reference may mean; first is nil if nothing.
func (w *walker) lookup(s *scope, e *syntax.Expr) (found candidates) {
	name := e.Path.Last().Text
	for level := s; level != nil; level = level.outer {
		var matches int
		var named *source
		if len(e.Path) == 1 {
			for _, fields := range level.rows.columns {
				matches += w.match(&found, fields, name)
			}
		} else if named = w.sourceNamed(level, e.Path[:len(e.Path)-1]); named != nil {
			matches = w.match(&found, named.fields, name)
		} else {
			continue
		}
		if matches == 0 {
			matches = w.unlisted(&found, level, named, e)
		}
		if matches > 0 {
			w.noteUngrouped(level, found.first)
		}
		selected := false
		if named == nil && level.block != nil && (level.aliases > aliasesLast || level.aliases == aliasesLast && matches == 0) {
			selected = w.matchAlias(&found, level, e, matches == 0, level != s)
		}
		if matches > 1 && level.aliases < aliasesAmbiguous {
			panic(w.refusal(refusal.InvalidSQL, e.Span, "several columns are called %s", brief(name)).
				WithHint("qualify it with its table, or give the columns different aliases"))
		}
		if matches > 0 || selected {
			w.reach = min(w.reach, level.depth)
		}
		if matches > 0 && level.aliases == aliasesOnly && !selected && !level.block.offers(found.first) {
			if level == s {
				panic(w.refusal(refusal.InvalidSQL, e.Span, "HAVING names %s, which is neither selected nor grouped", brief(name)).
					WithHint("filter on it in WHERE, or aggregate it"))
			}
			continue
		}
		if matches > 0 || named != nil {
			break
		}
	}
	return found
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
			matches++
		case f.vague && f.hidden() && w.mayBeMadeUp(name):
			w.consider(found, f)
		}
	}
	return matches
}

// mayBeMadeUp reports whether the engine could have given name to a column that had none.
func (w *walker) mayBeMadeUp(name string) bool {
	if w.dialect == syntax.Postgres {
		return false // its names are followed exactly
	}
	name = strings.ToLower(name)
	return strings.HasPrefix(name, "column") || strings.Contains(name, "_exp_") || strings.ContainsFunc(name, func(r rune) bool {
		return r < 0x80 && r != '_' && r != '$' && (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
}

// matchAlias considers the select list of a level, and reports whether it has the name.
func (w *walker) matchAlias(found *candidates, level *scope, e *syntax.Expr, noColumn, fromSubquery bool) bool {
	b, name := level.block, e.Path[0].Text
	w.refuseConfusable(b.outputs, e)
	if w.match(found, b.outputs, name) == 0 {
		if noColumn && fromSubquery && slices.ContainsFunc(b.node.Items, func(item syntax.Item) bool { return confusable(item.Alias.Text, name) }) {
			panic(w.refusal(refusal.InvalidSQL, e.Span, "alias %s is used before it is defined", brief(name)))
		}
		return false
	}
	if noColumn {
		b.aliasUses = append(b.aliasUses, aliasUse{e.Span, w.fieldNamed(b.outputs, name)})
	}
	return true
}

var (
	rowIDNames = []string{"rowid", "oid", "_rowid_"}
	// rowAddressNames are PostgreSQL's; where a row lies follows from the size of its values.
	rowAddressNames = []string{"ctid", "xmin", "xmax", "cmin", "cmax"}
	rowNumber       = field{name: "rowid", vague: true, value: value{size: fixedSize}}
)

// unlisted looks for the columns that an engine has beyond the catalog's, so that
// none is mistaken for an outer query's. It returns how many it finds.
func (w *walker) unlisted(found *candidates, level *scope, named *source, e *syntax.Expr) int {
	name, sources := e.Path.Last().Text, level.rows.sources
	if named != nil {
		sources = []source{*named}
	}
	w.spend(len(sources))
	matches := 0
	for i := range sources {
		src := &sources[i]
		w.refuseConfusable(src.fields, e)
		switch {
		case src.table == nil:
		case w.dialect == syntax.SQLite && slices.Contains(rowIDNames, lowerASCII(name)):
			if src.lineage.opaque || src.table.Kind != catalog.Table {
				panic(w.refusal(refusal.UnknownName, e.Span, "%s has no rowid that can be traced", src.name))
			}
			id := rowNumber
			if key := src.lineage.rowID; key != nil {
				id.value, id.name, id.ref = key.value, key.name, key
			}
			w.consider(found, &id)
			matches++
		case w.dialect == syntax.Postgres && slices.Contains(rowAddressNames, name):
			w.suspect(src.table.Table + "." + name + " (a system column)")
			w.consider(found, &field{name: name, value: value{size: fixedSize}})
			matches++
		case w.dialect == syntax.Postgres && name == "tableoid", w.dialect == syntax.MySQL && confusable(name, "_rowid"):
			panic(w.refusal(refusal.SystemObject, e.Span, "%s is a column of the server's own", name).WithHint("name the table's key or partition column"))
		case w.dialect == syntax.SQLite && src.lineage.opaque && level.outer != nil && named == nil && e.Kind == syntax.Column:
			panic(w.refusal(refusal.MaskUncertain, e.Span, "%s may be a hidden column of %s", brief(name), src.name).WithHint("qualify it with its table"))
		}
	}
	return matches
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

// sourceNamed finds the item of a level's FROM that a qualifier names.
func (w *walker) sourceNamed(level *scope, qualifier syntax.Path) (found *source) {
	name := qualifier.Last()
	w.spend(len(level.rows.sources) / 4)
	for i := range level.rows.sources {
		src := &level.rows.sources[i]
		if !w.sameTable(src.name, name.Text) {
			if w.dialect == syntax.MySQL && level.outer != nil && !isASCII(src.name+name.Text) && confusable(src.name, name.Text) {
				panic(w.refusal(refusal.MaskUncertain, name.Span, "%s is too like %s", brief(name.Text), brief(src.name)).WithHint("use aliases in ASCII letters"))
			}
			continue
		}
		if len(qualifier) > 1 && (src.table == nil || !w.sameTable(src.table.Schema, qualifier[len(qualifier)-2].Text) ||
			w.dialect == syntax.Postgres && src.name != src.table.Table) {
			if level.outer != nil {
				panic(w.refusal(refusal.MaskUncertain, name.Span, "%s may mean more than one table", dotted(qualifier)).WithHint("give each table its own alias"))
			}
			continue
		}
		if found != nil {
			panic(w.refusal(refusal.InvalidSQL, name.Span, "several tables are called %s", brief(name.Text)).WithHint("give each table its own alias"))
		}
		found = src
	}
	return found
}

// findSource is sourceNamed through every level.
func (w *walker) findSource(s *scope, qualifier syntax.Path) *source {
	for level := s; level != nil; level = level.outer {
		if src := w.sourceNamed(level, qualifier); src != nil {
			w.reach = min(w.reach, level.depth)
			return src
		}
	}
	return nil
}

func (w *walker) resolveSource(s *scope, qualifier syntax.Path) *source {
	if src := w.findSource(s, qualifier); src != nil {
		return src
	}
	refused := w.refusal(refusal.UnknownName, qualifier[0].Span, "no table in scope is called %s", dotted(qualifier))
	var names []string
	for level := s; level != nil; level = level.outer {
		for _, src := range level.rows.sources {
			if src.table != nil && src.table.Table == qualifier.Last().Text {
				panic(refused.WithHint("did you mean its alias %s?", w.dialect.PasteName(src.name)))
			}
			names = append(names, src.name)
		}
	}
	panic(w.suggest(refused, qualifier.Last().Text, names))
}

// unknownColumn refuses a reference that lookup did not find.
func (w *walker) unknownColumn(s *scope, e *syntax.Expr) *refusal.Refusal {
	name := e.Path.Last()
	refused := w.refusal(refusal.UnknownName, name.Span, "unknown column %s", dotted(e.Path))
	if len(e.Path) > 1 {
		s = &scope{rows: rowsOf(*w.resolveSource(s, e.Path[:len(e.Path)-1]))}
	} else if s.block != nil && s.aliases == aliasesHidden && w.fieldNamed(s.block.outputs, name.Text) != nil {
		return refused.WithHint("an alias of the select list is not visible here: repeat its expression, or wrap the query in a CTE")
	}
	var names []string
	for level := s; level != nil; level = level.outer {
		for f := range level.rows.fields() {
			names = append(names, f.name)
		}
	}
	if name.Quoted && len(e.Path) == 1 && w.sql[name.Span.Start] == '"' && refusal.Closest(name.Text, slices.Values(names)) == "" {
		// The text may be a value, which a refusal never repeats.
		return refusal.New(refusal.UnknownName, "the name in double quotes is not a column").At(w.sql, name.Span.Start, "").
			WithHint("write text in single quotes; double quotes are for names")
	}
	return w.suggest(refused, name.Text, names)
}

func (w *walker) suggest(refused *refusal.Refusal, name string, names []string) *refusal.Refusal {
	if near := refusal.Closest(name, slices.Values(names)); near != "" {
		return refused.WithHint("did you mean %s?", w.dialect.PasteName(near))
	}
	return refused
}
