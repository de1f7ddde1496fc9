package analyzer

import (
	"slices"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

func (f *fromClause) join(before rowset, item *syntax.Source) rowset {
	laterals := f.laterals
	left := f.item(before, item.Left)
	byName := item.Natural || len(item.Using) > 0
	if byName && f.laterals > laterals && f.does(crashesOnMergedJSONTable) {
		panic(f.refusal(refusal.UnsupportedSyntax, item.Left.Span, "JSON_TABLE stands before a USING or NATURAL join").
			WithHint("join with ON"))
	}
	visible := left
	if len(before.sources) > 0 && item.Right.Kind != syntax.FromTable {
		f.spend(len(before.sources) + len(left.sources))
		visible = rowset{slices.Concat(before.sources, left.sources), slices.Concat(before.columns, left.columns)}
	}
	right := f.item(visible, item.Right)
	if f.does(swapsRightJoins) && item.Join == syntax.RightJoin && f.laterals > laterals {
		// The server swaps the sides before it resolves their names.
		panic(f.refusal(refusal.MaskUncertain, item.Right.Span,
			"what LATERAL or JSON_TABLE reads under a RIGHT JOIN is not certain").
			WithHint("swap the sides, and write LEFT JOIN"))
	}
	if byName {
		return f.joinByName(item, left, right)
	}
	rows := left.beside(right)
	switch {
	case item.On == nil:
	case f.does(bindsFromLate):
		f.conditions = append(f.conditions, item.On)
	default:
		f.condition(f.seeing(rows, inJoin), item.On)
	}
	return rows
}

// enclosedJoin follows SQLite, which runs a join in brackets as a subquery that keeps its tables' names.
func (f *fromClause) enclosedJoin(item *syntax.Source) rowset {
	inner := fromClause{walker: f.walker, base: f.base}
	rows := inner.join(rowset{}, item)
	inner.finish(inner.seeing(rows, inJoin))
	shown := func(fields []field) []field {
		f.spend(len(fields))
		fields = slices.DeleteFunc(slices.Clone(fields), func(c field) bool { return c.invisible })
		for i := range fields {
			// The subquery moves the keys of USING to the front.
			fields[i].widthUnknown = fields[i].widthUnknown || inner.merges
		}
		return fields
	}
	var earlier []field
	for i := range rows.sources {
		src := &rows.sources[i]
		src.fields = shown(src.fields)
		f.spend(len(src.fields) * len(earlier) / 8)
		for k := range src.fields {
			c := &src.fields[k]
			c.guessed = c.guessed || src.joined
			c.relabelled = c.relabelled || inner.merges || slices.ContainsFunc(earlier, func(other field) bool {
				return other.guessed || f.sameColumn(other.name, c.name)
			})
		}
		earlier = append(earlier, src.fields...)
	}
	columns := f.asTable(shown(slices.Concat(rows.columns...)))
	f.noteBuffered(columns)
	if item.Alias.Text != "" {
		rows.sources = append(rows.sources, source{name: item.Alias.Text, fields: columns, joined: true})
	}
	return rowset{rows.sources, [][]field{columns}}
}

// joinByName is USING and NATURAL: the columns of one name are compared, and become one.
func (f *fromClause) joinByName(item *syntax.Source, left, right rowset) rowset {
	lefts, rights := slices.Concat(left.columns...), slices.Concat(right.columns...)
	f.spend(len(lefts) * (1 + len(rights)) / 8)
	if f.does(swapsRightJoins) && item.Join == syntax.RightJoin {
		lefts, rights = rights, lefts
	}
	f.merges = true
	keys := item.Using
	if item.Natural {
		keys = f.commonNames(item, lefts, rights)
	}
	s := f.seeing(rowset{}, inJoin)
	var merged []field
	for _, key := range keys {
		l, r := f.joinKey(lefts, key), f.joinKey(rights, key)
		f.noteUse(s, &l.value, key.Span)
		f.noteUse(s, &r.value, key.Span)
		f.equate(s, &l.value, &r.value, f.operator("=", key.Span), key.Span)
		merged = append(merged, field{name: l.first.name, storedName: l.first.storedName, value: f.either(l.value, r.value)})
	}
	isKey := func(c field) bool { return f.fieldNamed(merged, c.name) != nil }
	rights = slices.DeleteFunc(rights, isKey)
	rows := rowset{sources: append(left.sources, right.sources...)}
	switch {
	case f.does(keepsKeysInPlace):
		for _, key := range merged {
			first := true
			for i := range lefts {
				if f.sameColumn(lefts[i].name, key.name) {
					lefts[i].value, lefts[i].relabelled = key.value, lefts[i].relabelled || !first
					first = false
				}
			}
		}
		rows.columns = [][]field{lefts, rights}
		if item.Join == syntax.RightJoin || item.Join == syntax.FullJoin {
			f.shareKeys(rows.sources[:len(left.sources)], merged)
		}
	case f.does(ordersKeysAsLeft):
		var ordered []field
		for _, c := range lefts {
			key := f.fieldNamed(merged, c.name)
			if key != nil {
				ordered = append(ordered, *key)
			}
		}
		rows.columns = [][]field{ordered, slices.DeleteFunc(lefts, isKey), rights}
	default:
		rows.columns = [][]field{merged, slices.DeleteFunc(lefts, isKey), rights}
	}
	if item.UsingAlias.Text != "" {
		rows.sources = append(rows.sources, source{name: item.UsingAlias.Text, fields: merged})
	}
	return rows
}

func (f *fromClause) joinKey(fields []field, key syntax.Ident) candidates {
	var b binding
	matches, _ := f.bindColumns(&b, nil, [][]field{fields}, key.Text)
	if b.first == nil {
		panic(f.refusal(refusal.UnknownName, key.Span, "column %s is not on both sides of the join", shortened(key.Text)))
	}
	found := f.meanings(&b)
	if b.first.guessed || slices.ContainsFunc(b.unlikely, func(other *field) bool {
		return other.hidden() || f.sameColumn(other.name, key.Text)
	}) {
		panic(f.refusal(refusal.MaskUncertain, key.Span, "the columns that USING would compare are not certain").
			WithHint("give each column an alias, or join with ON"))
	}
	if found.first.invisible {
		panic(f.refusal(refusal.MaskUncertain, key.Span, "%s is invisible, so its place in * is not certain",
			shortened(key.Text)).WithHint("join with ON"))
	}
	if matches > 1 && !f.does(keepsKeysInPlace) {
		panic(f.refusal(refusal.InvalidSQL, key.Span, "several columns on one side of the join are called %s",
			shortened(key.Text)).WithHint("join with ON"))
	}
	return found
}

// shareKeys follows SQLite, where t.* shows the right side's key in a row that t does not match.
func (f *fromClause) shareKeys(sources []source, keys []field) {
	for i := range sources {
		f.spend(len(sources[i].fields))
		sources[i].fields = slices.Clone(sources[i].fields)
		for _, key := range keys {
			own := f.fieldNamed(sources[i].fields, key.name)
			if own != nil {
				own.value = key.value
			}
		}
	}
}
