package analyzer

import (
	"iter"
	"slices"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// sourcesNamed yields the items of a level's FROM that a qualifier names; an empty one names all.
func (b *binder) sourcesNamed(level *scope, qualifier syntax.Path) iter.Seq[*source] {
	return func(yield func(*source) bool) {
		b.spend(len(level.rows.sources) / 2)
		for i := range level.rows.sources {
			src := &level.rows.sources[i]
			if (len(qualifier) == 0 || b.names(qualifier, src, level.outer != nil)) && !yield(src) {
				return
			}
		}
	}
}

// names reports whether a qualifier means src. In a subquery, where a wrong no
// would lead to another table, a doubtful one refuses.
func (b *binder) names(qualifier syntax.Path, src *source, nested bool) bool {
	name := qualifier.Last().Text
	same := b.sameTable(src.name, name)
	if same &&
		(len(qualifier) == 1 || src.table != nil && b.sameTable(src.table.Schema, qualifier[len(qualifier)-2].Text) &&
			(!b.does(aliasHidesSchema) || src.name == src.table.Table)) {
		return true
	}
	if nested && (same || b.does(ignoresAccents) && (!isASCII(src.name) || !isASCII(name)) && confusable(src.name, name)) {
		panic(b.refusal(refusal.MaskUncertain, qualifier[0].Span, "%s may mean more than one table", dotted(qualifier)).
			WithHint("give each table its own alias, in ASCII letters"))
	}
	return false
}

// findSource finds the one table that a qualifier names, through every level.
func (b *binder) findSource(s *scope, qualifier syntax.Path) (found *source) {
	for level := s; level != nil && found == nil; level = level.outer {
		for src := range b.sourcesNamed(level, qualifier) {
			if found != nil {
				panic(b.refusal(refusal.InvalidSQL, qualifier[0].Span, "several tables are called %s",
					dotted(qualifier)).WithHint("give each table its own alias"))
			}
			found, b.outermostRead = src, min(b.outermostRead, level.depth)
		}
	}
	return found
}

func (b *binder) resolveSource(s *scope, qualifier syntax.Path) *source {
	found := b.findSource(s, qualifier)
	if found != nil {
		return found
	}
	refused := b.refusal(refusal.UnknownName, qualifier[0].Span, "no table in scope is called %s", dotted(qualifier))
	var names []string
	for level := s; level != nil; level = level.outer {
		for _, src := range level.rows.sources {
			if src.table != nil && src.table.Table == qualifier.Last().Text {
				panic(refused.WithHint("did you mean its alias %s?", b.dialect.PasteName(src.name)))
			}
			names = append(names, src.name)
		}
	}
	panic(b.suggest(refused, qualifier.Last().Text, names))
}

// unknownColumn refuses a reference that lookup did not find.
func (b *binder) unknownColumn(s *scope, e *syntax.Expr) *refusal.Refusal {
	name := e.Path.Last()
	refused := b.refusal(refusal.UnknownName, name.Span, "unknown column %s", dotted(e.Path))
	if len(e.Path) > 1 {
		named := b.resolveSource(s, e.Path[:len(e.Path)-1])
		for _, other := range s.rows.sources {
			if other.name != "" && b.fieldNamed(other.fields, name.Text) != nil {
				return refused.WithHint("did you mean %s.%s?", b.dialect.PasteName(other.name),
					b.dialect.PasteName(name.Text))
			}
		}
		s = &scope{rows: rowsOf(*named)}
	} else if s.block != nil && !s.seesAliases && b.fieldNamed(s.block.outputs, name.Text) != nil {
		return refused.WithHint("an alias of the select list is not visible here: " +
			"repeat its expression, or wrap the query in a CTE")
	}
	var names []string
	for level := s; level != nil; level = level.outer {
		for f := range level.rows.fields() {
			names = append(names, f.name)
		}
	}
	if name.Quoted && len(e.Path) == 1 && b.sql[name.Span.Start] == '"' {
		b.quotesText = true
		// The text may be a value, which a refusal never repeats.
		refused = refusal.New(refusal.UnknownName, "the name in double quotes is not a column").
			At(b.sql, name.Span.Start, "").
			WithHint("write text in single quotes; double quotes are for names")
		near := refusal.Closest(name.Text, slices.Values(names))
		if near != "" {
			return refused.WithHint("%s. As a name, did you mean %s?", refused.Hint, b.dialect.PasteName(near))
		}
		return refused
	}
	return b.suggest(refused, name.Text, names)
}

func (b *binder) suggest(refused *refusal.Refusal, name string, names []string) *refusal.Refusal {
	near := refusal.Closest(name, slices.Values(names))
	if near != "" {
		return refused.WithHint("did you mean %s?", b.dialect.PasteName(near))
	}
	return refused
}
