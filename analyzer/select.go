package analyzer

import (
	"cmp"
	"math"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// block is what is gathered while one SELECT is analysed.
type block struct {
	node    *syntax.Select
	with    *syntax.With
	outputs []field
	// windows wait for the select list, whose aliases they may name.
	windows   []*syntax.Window
	aliasUses []aliasUse
	// grouped lists the columns that are keys of GROUP BY.
	grouped []*field
	// ungrouped lists, on SQLite, the columns read after grouping and outside any
	// aggregate; extreme is a masked argument of min or max.
	ungrouped []*field
	extreme   value
	// tested gathers the values of which only nullness is asked.
	tested value
	counting
}

// offers reports whether MySQL's HAVING can see a column.
func (b *block) offers(column *field) bool {
	return slices.Contains(b.grouped, column) || slices.ContainsFunc(b.outputs, func(f field) bool { return f.ref == column })
}

// aliasUse is a place where a clause names an item of the select list, by alias or position.
type aliasUse struct {
	span syntax.Span
	item *field
}

func (w *walker) selectBlock(s scope, q *syntax.Query) []field {
	node, rules := q.Select, &aliasRules[w.dialect]
	b := &block{node: node, with: q.With}
	reach := w.reach
	w.reach, s.block = math.MaxInt, b

	from := fromClause{walker: w, base: &s}
	s.rows = from.items(rowset{}, node.From)
	w.selectList(s.in(inSelect, rules.items), node.Items, &b.outputs)
	from.finish(&s)
	if node.Where != nil {
		w.condition(s.in(inWhere, rules.filter), node.Where)
	}
	for _, key := range node.GroupBy {
		w.groupKey(s.in(inGroupBy, rules.keys), key)
	}
	if node.Having != nil {
		w.condition(s.in(inHaving, rules.having), node.Having)
	}
	if node.Distinct && len(node.DistinctOn) == 0 {
		distinct := s.in(&clause{name: "distinct"}, aliasesHidden)
		for i := range b.outputs {
			if v := &b.outputs[i].value; w.deduplicate(distinct, v, node.Span) {
				b.distinct = v.culprit()
			}
		}
	}
	for _, key := range node.DistinctOn {
		w.sortKey(s.in(inDistinct, rules.keys), key)
	}
	for _, key := range q.OrderBy {
		if q.OrderedOutside && !w.namesOutput(b.outputs, key) {
			panic(w.refusal(refusal.MaskUncertain, key.Span, "the servers differ on what ORDER BY sees outside the brackets").WithHint("move it inside them"))
		}
		w.sortKey(s.in(inOrderBy, rules.keys), key)
	}
	b.windows = append(b.windows, node.Windows...)
	for i := 0; i < len(b.windows); i++ {
		w.window(s.in(inWindow, rules.keys), b.windows[i])
	}
	if b.extreme.masked() && slices.ContainsFunc(b.ungrouped, func(f *field) bool { return !slices.Contains(b.grouped, f) }) {
		panic(w.misuse(&b.extreme, refusal.MaskedOrder, b.at, "pick, by min or max, the row that other columns come from").WithHint("group by the other columns"))
	}
	w.countBlock(&s, w.reach < s.depth)
	w.reach = min(reach, w.reach)
	return b.outputs
}

// selectList appends to outputs as it goes, since MySQL lets an item name an earlier one.
func (w *walker) selectList(s *scope, items []syntax.Item, outputs *[]field) {
	*outputs = make([]field, 0, len(items))
	for _, item := range items {
		e := item.Expr
		switch {
		case e.Kind == syntax.Star:
			w.star(s, e.Path, e.Span, outputs)
		case e.Kind == syntax.Field && e.Name == "*":
			w.spreadRow(s, e, outputs)
		default:
			*outputs = append(*outputs, w.selectItem(s, item))
		}
		if len(*outputs) > maxFields {
			panic(w.refusal(refusal.TooComplex, e.Span, "a result may have %d columns at most", maxFields).WithHint("name the columns that are needed"))
		}
	}
}

func (w *walker) star(s *scope, qualifier syntax.Path, at syntax.Span, outputs *[]field) {
	lists := s.rows.columns
	if len(qualifier) > 0 {
		lists = [][]field{w.resolveSource(s, qualifier).fields}
	} else if len(lists) == 0 {
		panic(w.refusal(refusal.InvalidSQL, at, "* needs a FROM"))
	}
	for _, fields := range lists {
		w.spend(len(fields))
		for i := range fields {
			if f := &fields[i]; !f.invisible {
				if f.uncounted {
					panic(w.uncounted(at))
				}
				w.noteUse(s, &f.value, at)
				w.noteUngrouped(s, f)
				*outputs = append(*outputs, field{name: f.name, value: f.value, vague: f.vague || f.relabelled, ref: f})
			}
		}
	}
}

func (w *walker) uncounted(at syntax.Span) *refusal.Refusal {
	return w.refusal(refusal.MaskUncertain, at, "the number of columns here is not certain").
		WithHint("name the columns; a function's can be listed after its alias, as in f(x) AS t(a, b)")
}

func (w *walker) selectItem(s *scope, item syntax.Item) field {
	e := item.Expr
	f := field{expr: e}
	var inner *field
	switch e.Kind {
	case syntax.Column:
		found := w.column(s, e)
		f.value, inner = found.value, found.first
		if !found.several {
			f.ref = inner
		}
	default:
		f.value = w.expr(s, e)
	}
	if item.Alias.Text != "" {
		w.checkAlias(item.Alias)
		f.name, f.aliased = item.Alias.Text, true
	} else {
		f.name, f.vague = w.itemName(e, inner)
	}
	return f
}

// groupKey analyses one key of GROUP BY, where a column wins over an alias.
func (w *walker) groupKey(s *scope, key *syntax.Expr) {
	if key.Kind == syntax.Grouping || key.Kind == syntax.Row && w.dialect == syntax.Postgres || w.isRollup(s.block, key) {
		for _, member := range key.Args {
			w.groupKey(s, member)
		}
		return
	}
	b := s.block
	found := w.positional(b.outputs, key)
	switch {
	case found.first != nil:
		b.aliasUses = append(b.aliasUses, aliasUse{key.Span, found.first})
	case key.Kind == syntax.Column && len(key.Path) == 1:
		found = w.column(s.in(s.clause, aliasesAmbiguous), key)
		if found.several && found.masked() && !s.exempt {
			panic(w.refusal(refusal.MaskUncertain, key.Span, "%s names both a column and another value, and one of them is masked", brief(key.Path[0].Text)).
				WithHint("give the select item a different alias, or qualify the column"))
		}
	case key.Kind == syntax.Column:
		found = w.column(s, key)
	default:
		found.value = w.expr(s, key)
	}
	if found.first != nil {
		b.grouped = append(b.grouped, cmp.Or(found.first.ref, found.first))
	}
	if w.deduplicate(s, &found.value, key.Span) {
		b.cover(found.culprit(), "a group of ", key.Span)
	}
}

// isRollup finds MySQL's GROUP BY ROLLUP (a, b), which MariaDB and older servers read as a call.
func (w *walker) isRollup(b *block, key *syntax.Expr) bool {
	const since = 80400
	return w.catalog.Engine == catalog.MySQL && w.catalog.Version >= since && key == b.node.GroupBy[0] && key.Span == b.node.GroupBySpan &&
		key.Kind == syntax.Call && key.Name == "rollup" && len(key.Path) == 1 && key.Clauses == nil && w.sql[key.Span.Start] != '('
}

// deduplicate applies the rule of GROUP BY and DISTINCT, and reports whether a count must cover v.
func (w *walker) deduplicate(s *scope, v *value, at syntax.Span) bool {
	if !v.comparable() {
		w.use(s, v, inSetOp, at)
		return false
	}
	w.steer(v, s.clause.name)
	return !s.exempt
}

// sortKey analyses one key of ORDER BY or DISTINCT ON, where an alias wins over a column.
func (w *walker) sortKey(s *scope, key *syntax.Expr) {
	outputs := s.block.outputs
	found := w.positional(outputs, key)
	if core, _ := keyCore(key); core.Kind == syntax.Column && len(core.Path) == 1 || core.Kind == syntax.Boolean && w.dialect == syntax.SQLite {
		reference := asColumn(core)
		name := reference.Path[0].Text
		w.refuseConfusable(outputs, reference)
		matches, certain := w.matchOutputs(&found, outputs, name)
		switch {
		case certain && core == key && (w.dialect != syntax.SQLite || w.fieldNamed(outputs, name).aliased || w.fieldNamed(outputs, name).expr == nil) &&
			!found.first.vague:
		case matches > 0 && w.dialect == syntax.Postgres && core == key && w.lookup(s, key).first == nil && w.findSource(s, key.Path) == nil:
			// Only the item can be meant.
		default:
			w.consume(s, key)
		}
		w.considerPassed(&found)
	} else if found.first == nil {
		found.value = w.expr(s, key)
	}
	w.use(s, &found.value, s.clause, key.Span)
}

// namesOutput reports whether a key is just the position or the certain name of an output.
func (w *walker) namesOutput(outputs []field, key *syntax.Expr) bool {
	if key.Kind != syntax.Column || len(key.Path) > 1 {
		return key.Kind == syntax.Number
	}
	_, certain := w.matchOutputs(&candidates{}, outputs, key.Path[0].Text)
	return certain
}

func (w *walker) window(s *scope, window *syntax.Window) {
	for _, keys := range [...][]*syntax.Expr{window.PartitionBy, window.OrderBy, window.Frame} {
		for _, key := range keys {
			w.consume(s, key)
		}
	}
	// MariaDB sorts a window that has no key by the first value that the query keeps.
	readsRow := func(key *syntax.Expr) bool { return !readsNoRow(key) }
	if w.catalog.Engine == catalog.MariaDB && window.Base.Text == "" &&
		!slices.ContainsFunc(window.PartitionBy, readsRow) && !slices.ContainsFunc(window.OrderBy, readsRow) {
		kept := w.anyOf(s.block.outputs)
		w.steer(&kept.value, "window with no key")
		w.steer(&s.block.tested, "window with no key")
	}
}
