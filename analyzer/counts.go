package analyzer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

const (
	// maxCounts bounds the queries that run before a human has seen the statement.
	maxCounts = 32
	// valuesPerCount keeps a count within every engine's limit on a union's arms.
	valuesPerCount = 100
)

// counting says which k-anonymity counts a SELECT needs.
type counting struct {
	// covered is a masked column that is filtered on, grouped or aggregated, at a place.
	covered *column
	subject string
	at      syntax.Span
	// onlyFilter says that the WHERE is one filter and nothing else.
	onlyFilter bool
	// distinct is a masked column under DISTINCT.
	distinct *column
}

func (c *counting) requireCount(masked *column, how string, at syntax.Span) {
	if c.covered == nil {
		c.covered, c.subject, c.at = masked, how+masked.String(), at
	}
}

func (w *walker) addCount(sql, subject string) {
	w.spend(len(sql) / 4)
	if slices.ContainsFunc(w.result.Counts, func(count Count) bool { return count.SQL == sql }) {
		return
	}
	if len(w.result.Counts) == maxCounts {
		panic(refusal.New(refusal.TooComplex, "the statement needs more than %d k-anonymity counts", maxCounts).
			WithHint("filter on fewer masked values at a time"))
	}
	w.calls.add("count", "min")
	w.result.Counts = append(w.result.Counts, Count{SQL: sql, Subject: subject})
}

func smallest(counts string) string {
	return "SELECT MIN(locksql_n) FROM (" + counts + ") AS locksql_k"
}

// countSubjects counts each value in the column's own table, where no join can
// multiply it and no other value of a list can pad it.
func (w *walker) countSubjects(v *value, lowered bool, constants []*syntax.Expr) {
	for _, source := range v.sources {
		if source.class != catalog.Masked {
			continue
		}
		filter := w.equalityFilter(source, lowered)
		if len(constants) == 1 {
			w.addCount("SELECT COUNT(*)"+filter+w.text(constants[0].Span), "the filter on "+source.String())
			continue
		}
		for chunk := range slices.Chunk(constants, valuesPerCount) {
			arms := make([]string, len(chunk))
			for i, constant := range chunk {
				arms[i] = "SELECT COUNT(*) AS locksql_n" + filter + w.text(constant.Span)
			}
			w.addCount(smallest(strings.Join(arms, " UNION ALL ")), "a value in the filter on "+source.String())
		}
	}
}

// countMatches tells the human how many rows hold the value that they typed, so that a typing mistake shows.
func (w *walker) countMatches(v *value, lowered bool, placeholder *syntax.Expr) {
	source, value := v.maskedSource(), w.text(placeholder.Span)
	count := Count{SQL: "SELECT COUNT(*)" + w.equalityFilter(source, lowered) + value, Subject: source.String() + " = " + value}
	if len(w.result.Matches) < maxCounts && !slices.Contains(w.result.Matches, count) && !w.overloaded("count", 0) {
		w.calls.add("count")
		w.result.Matches = append(w.result.Matches, count)
	}
}

// equalityFilter is the end of a query on a column's own table, all but the value that it is compared with.
func (w *walker) equalityFilter(source *column, lowered bool) string {
	table := w.dialect.QuoteQualified(source.name.Schema, source.name.Table)
	subject := table + "." + w.dialect.QuoteName(source.name.Column)
	if lowered {
		subject = "lower(" + subject + ")"
	}
	return " FROM " + table + " WHERE " + subject + " = "
}

// countBlock counts the rows, or the smallest group, behind a SELECT that uses a masked column.
func (w *walker) countBlock(s *scope, correlated bool) {
	b, node := s.block, s.block.node
	masked, at := b.covered, b.at
	if masked == nil {
		masked, at = b.distinct, node.Span
		if masked == nil {
			return
		}
	}
	if correlated || s.recursive || len(node.From) == 0 {
		panic(w.refusal(refusal.MaskedFilter, at,
			"%s is masked, and no count can cover its use "+
				"in a correlated subquery, a recursive CTE or a SELECT without FROM", masked).
			WithHint("move the use to a CTE or a subquery that stands alone, and join that"))
	}
	if w.overloaded("count", 0) || w.overloaded("min", 1) {
		panic(w.refusal(refusal.Function, at,
			"count or min, which the k-anonymity counts call, is also defined outside pg_catalog").
			WithHint("filter on an unmasked key"))
	}
	rows := " FROM " + w.spliced(b, node.FromSpan)
	if node.Where != nil {
		rows += " WHERE " + w.spliced(b, node.Where.Span)
	}
	groups := rows
	if len(node.GroupBy) > 0 {
		groups += " GROUP BY " + w.spliced(b, node.GroupBySpan)
	}
	if node.Having != nil {
		groups += " HAVING " + w.spliced(b, node.Having.Span)
	}
	switch {
	case b.covered == nil:
	case len(node.GroupBy) > 0:
		w.addCount(w.underCTEs(s.ctes, smallest("SELECT COUNT(*) AS locksql_n"+groups)),
			"a group of the statement that uses "+masked.String())
	case !b.onlyFilter || len(s.rows.sources) != 1 || s.rows.sources[0].table == nil:
		w.addCount(w.underCTEs(s.ctes, "SELECT COUNT(*)"+rows), b.subject)
	}
	if b.distinct != nil {
		w.countDistinct(s, groups)
	}
}

// countDistinct counts the rows behind the rarest row of SELECT DISTINCT.
func (w *walker) countDistinct(s *scope, groups string) {
	b := s.block
	items := make([]string, len(b.node.Items))
	for i, item := range b.node.Items {
		items[i] = w.text(item.Expr.Span)
	}
	names := make([]string, len(b.outputs))
	for i := range names {
		names[i] = fmt.Sprintf("c%d", i+1)
	}
	keys := strings.Join(names, ", ")
	count := "locksql_d (" + keys + ") AS (SELECT " + strings.Join(items, ", ") + groups + ") " +
		smallest("SELECT COUNT(*) AS locksql_n FROM locksql_d GROUP BY "+keys)
	if s.ctes == nil {
		count = "WITH " + count
	} else {
		count = w.underCTEs(s.ctes.outer, w.withText(s.ctes)+", "+count)
	}
	w.addCount(count, "a distinct value of "+b.distinct.String())
}

// spliced is a clause's text with each alias or position replaced by the item that it names.
func (w *walker) spliced(b *block, clause syntax.Span) string {
	var spans []syntax.Span
	var items []*field
	uses := slices.SortedFunc(slices.Values(b.aliasUses), func(x, y aliasUse) int { return x.span.Start - y.span.Start })
	for _, use := range slices.CompactFunc(uses, func(x, y aliasUse) bool { return x.span == y.span }) {
		if clause.Start <= use.span.Start && use.span.End <= clause.End {
			spans = append(spans, syntax.Span{Start: use.span.Start - clause.Start, End: use.span.End - clause.Start})
			items = append(items, use.item)
		}
	}
	return syntax.Replace(w.text(clause), spans, func(i int) string {
		item := items[i].expr
		switch {
		case item == nil:
			return w.dialect.QuoteName(items[i].name)
		case isConstant(item):
			// A bare constant would be read as a position.
			return "COALESCE(" + w.text(item.Span) + ", NULL)"
		}
		w.spend((item.Span.End - item.Span.Start) / 4)
		return "(" + w.text(item.Span) + ")"
	})
}

// underCTEs puts a query under the WITH clauses that are in scope.
func (w *walker) underCTEs(list *withList, query string) string {
	for ; list != nil; list = list.outer {
		if strings.HasPrefix(query, "WITH ") {
			query = "SELECT * FROM (" + query + ") AS locksql_w"
		}
		query = w.withText(list) + " " + query
	}
	return query
}

func (w *walker) withText(list *withList) string {
	last := list.ctes[len(list.ctes)-1].node.Span
	return "WITH " + strings.TrimSpace(w.sql[list.node.Span.Start+len("WITH"):last.End])
}
