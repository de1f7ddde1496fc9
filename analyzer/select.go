package analyzer

import (
	"math"
	"slices"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// block is what is gathered while one SELECT is analysed.
type block struct {
	node    *syntax.Select
	with    *syntax.With
	outputs []field
	// pending holds the items that are still to be read.
	pending []syntax.Item
	// windows wait for the select list, whose aliases they may name.
	windows   []*syntax.Window
	aliasUses []aliasUse
	// grouped lists the columns that are keys of GROUP BY.
	grouped []*field
	// ungrouped lists, on SQLite, the columns read after grouping and outside any
	// aggregate; minOrMax is a masked argument of min or max.
	ungrouped []*field
	minOrMax  value
	// nullTested gathers the values of which only nullness is asked.
	nullTested value
	counting
}

// aliasUse is a place where a clause names an item of the select list, by alias or position.
type aliasUse struct {
	span syntax.Span
	item *field
}

func (w *walker) selectBlock(s scope, q *syntax.Query) []field {
	node := q.Select
	b := &block{node: node, with: q.With}
	outerRead := w.outermostRead
	w.outermostRead, s.block = math.MaxInt, b

	from := fromClause{walker: w, base: &s}
	s.rows = from.items(rowset{}, node.From)
	w.selectList(w.enter(&s, inSelect), node.Items, &b.outputs)
	from.finish(&s)
	if node.Where != nil {
		w.condition(w.enter(&s, inWhere), node.Where)
	}
	for _, key := range node.GroupBy {
		w.groupKey(w.enter(&s, inGroupBy), key)
	}
	if w.does(ignoresListsUnderRollup) && len(node.GroupBy) > 0 &&
		(node.GroupBy[0].Kind == syntax.Grouping || w.isRollup(b, node.GroupBy[0])) {
		for i := range b.outputs {
			b.outputs[i].mayKeepName = true
		}
	}
	if node.Having != nil {
		w.condition(w.enter(&s, inHaving), node.Having)
	}
	if node.Distinct && len(node.DistinctOn) == 0 {
		distinct := s.in(&clause{name: "distinct"})
		for i := range b.outputs {
			v := &b.outputs[i].value
			if w.deduplicate(distinct, v, node.Span) {
				b.distinct = v.maskedSource()
			}
		}
	}
	for _, key := range node.DistinctOn {
		w.sortKey(w.enter(&s, inDistinct), key)
	}
	for _, key := range q.OrderBy {
		if q.OrderedOutside && !w.namesOutput(b.outputs, key) {
			panic(w.refusal(refusal.MaskUncertain, key.Span,
				"the servers differ on what ORDER BY sees outside the brackets").WithHint("move it inside them"))
		}
		w.sortKey(w.enter(&s, inOrderBy), key)
	}
	b.windows = append(b.windows, node.Windows...)
	for i := 0; i < len(b.windows); i++ {
		w.window(w.enter(&s, inWindow), b.windows[i])
	}
	if b.minOrMax.masked() && slices.ContainsFunc(b.ungrouped, func(f *field) bool {
		return !slices.Contains(b.grouped, f)
	}) {
		w.breakRule(w.misuse(&b.minOrMax, refusal.MaskedOrder, b.at,
			"pick, by min or max, the row that other columns come from").WithHint("group by the other columns"))
	}
	w.countBlock(&s, w.outermostRead < s.depth)
	w.outermostRead = min(outerRead, w.outermostRead)
	w.lastSelect = &s
	if s.arms != nil {
		*s.arms = append(*s.arms, slices.Clone(b.outputs))
	}
	return b.outputs
}

// selectList appends to outputs as it goes, since MySQL lets an item name an earlier one.
func (w *walker) selectList(s *scope, items []syntax.Item, outputs *[]field) {
	*outputs = make([]field, 0, len(items))
	for i, item := range items {
		e := item.Expr
		if s.block != nil {
			s.block.pending = items[i+1:]
		}
		switch {
		case e.Kind == syntax.Star:
			w.star(s, e.Path, e.Span, outputs)
		case e.Kind == syntax.Field && e.Name == "*":
			w.spreadRow(s, e, outputs)
		default:
			*outputs = append(*outputs, w.selectItem(s, item))
		}
		if len(*outputs) > maxFields {
			panic(w.refusal(refusal.TooComplex, e.Span, "a result may have %d columns at most", maxFields).
				WithHint("name the columns that are needed"))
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
			f := &fields[i]
			if !f.invisible {
				if f.widthUnknown {
					panic(w.refuseUnknownWidth(at))
				}
				w.noteUse(s, &f.value, at)
				w.noteUngrouped(s, f)
				*outputs = append(*outputs, field{name: f.name, value: f.value, guessed: f.guessed, storedName: f.storedName,
					relabelled: f.relabelled, ref: f})
			}
		}
	}
}

func (w *walker) selectItem(s *scope, item syntax.Item) field {
	e := item.Expr
	f, usesBefore := field{expr: e}, len(w.result.MaskedUses)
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
	if w.reviewing && s.block != nil {
		f.item = newSelected(*s, e)
		if !f.masked() && len(w.result.MaskedUses) > usesBefore {
			f.traits |= tellsOfMasked
		}
	}
	if item.Alias.Text != "" {
		w.checkAlias(item.Alias)
		f.name = item.Alias.Text
	} else {
		f.name, f.guessed = w.itemName(e, inner)
		f.relabelled, f.storedName = inner != nil && inner.relabelled, f.ref != nil && f.ref.storedName
	}
	return f
}

// groupKey analyses one key of GROUP BY.
func (w *walker) groupKey(s *scope, key *syntax.Expr) {
	if key.Kind == syntax.Grouping || key.Kind == syntax.Row && w.does(spreadsRowKeys) || w.isRollup(s.block, key) {
		for _, member := range key.Args {
			w.groupKey(s, member)
		}
		return
	}
	b := s.block
	found := w.positional(b.outputs, key)
	if found.first != nil {
		b.aliasUses = append(b.aliasUses, aliasUse{key.Span, found.first})
	} else {
		found = w.namedKey(s, key)
	}
	if found.several && found.masked() && !s.exempt {
		w.breakRule(w.misuse(&found.value, refusal.MaskUncertain, key.Span, "group rows"))
	}
	if found.first != nil && !found.several {
		b.grouped = append(b.grouped, found.first.origin())
	}
	if w.deduplicate(s, &found.value, key.Span) {
		b.requireCount(found.maskedSource(), "a group of ", key.Span)
	}
}

// isRollup finds MySQL's GROUP BY ROLLUP (a, b), which MariaDB and older servers read as a call.
func (w *walker) isRollup(b *block, key *syntax.Expr) bool {
	const since = 80400
	return w.does(hasRollupCall) && w.catalog.Version >= since && key == b.node.GroupBy[0] &&
		key.Span == b.node.GroupBySpan &&
		key.Kind == syntax.Call && key.Name == "rollup" && len(key.Path) == 1 && key.Clauses == nil &&
		w.sql[key.Span.Start] != '('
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

// sortKey analyses one key of ORDER BY or DISTINCT ON.
func (w *walker) sortKey(s *scope, key *syntax.Expr) {
	found := w.positional(s.block.outputs, key)
	if found.first == nil {
		found = w.namedKey(s, key)
	}
	w.use(s, &found.value, s.clause, key.Span)
}

// namedKey analyses a key that is no position. Every engine lets a bare name there be an alias.
func (w *walker) namedKey(s *scope, key *syntax.Expr) candidates {
	if key.Kind != syntax.Column {
		return candidates{value: w.expr(s, key)}
	}
	s.seesAliases = true
	return w.column(s, key)
}

func (w *walker) window(s *scope, window *syntax.Window) {
	for _, keys := range [...][]*syntax.Expr{window.PartitionBy, window.OrderBy, window.Frame} {
		for _, key := range keys {
			w.useExpr(s, key)
		}
	}
	// MariaDB sorts a window that has no key by the first value that the query keeps.
	readsRow := func(key *syntax.Expr) bool { return !readsNoRow(key) }
	if w.does(sortsKeylessWindows) && window.Base.Text == "" &&
		!slices.ContainsFunc(window.PartitionBy, readsRow) && !slices.ContainsFunc(window.OrderBy, readsRow) {
		kept := w.anyOf(s.block.outputs)
		w.steer(&kept.value, "window with no key")
		w.steer(&s.block.nullTested, "window with no key")
	}
}
