package analyzer

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// This file keeps hidden values from deciding the order of rows. Order shows in a result, a LIMIT, an aggregate,
// a window and even in which row fails first, so the cure is at the source: the engine is kept from the indexes
// that hold hidden values. Where that is impossible or slow, a simple read gets a total order (tie_breakers.go).
// What neither cures is a probe. Nothing here depends on the plan that an engine would choose.

// scan is one reading of a table or a view.
type scan struct {
	table   *table
	lineage *lineage
	item    *syntax.Source
	// inDefinition says that a view or a policy reads it, where the text is not ours to change.
	inDefinition bool
}

// orderFacts is what a walk gathers about the ways in which an engine can reach its rows.
type orderFacts struct {
	scans []scan
	// compared holds the columns, hidden or not, that are filtered, joined, grouped or sorted on.
	compared orderedSet[*column]
	// hiddenRead holds the hidden columns that are read at all.
	hiddenRead orderedSet[*column]
	// joins says that some rows may be looked up once for each row of a table: in a join, or by a subquery.
	joins bool
	// buffered gathers the hidden columns of subqueries and CTEs, whose rows an engine may keep in a table of its own.
	buffered value
	// sharesCTE says that a CTE is read more than once, and intricate that a view is more than a simple read.
	sharesCTE, intricate bool
}

func (w *walker) inheritOrder(other *orderFacts) {
	w.spend(len(other.scans) + len(other.compared.items) + len(other.hiddenRead.items))
	w.scans = append(w.scans, other.scans...)
	w.compared.add(other.compared.items...)
	w.hiddenRead.add(other.hiddenRead.items...)
	w.joins = w.joins || other.joins
	w.absorb(&w.buffered, &other.buffered)
	w.sharesCTE = w.sharesCTE || other.sharesCTE
	w.intricate = w.intricate || other.intricate
}

func (w *walker) noteCompared(v *value) {
	w.spend(len(v.sources))
	for _, source := range v.sources {
		w.compared.add(source)
		w.compared.add(source.origins...)
	}
}

func (w *walker) noteBuffered(fields []field) {
	for i := range fields {
		if w.does(buildsSortedIndexes) && fields[i].hidden() {
			w.absorb(&w.buffered, &fields[i].value)
		}
	}
}

// orderRisk is a hidden order that the statement's rows could take.
type orderRisk struct {
	hiddenOrder
	scan scan
	// automatic marks an index that SQLite may build for the statement.
	automatic bool
	// avoidable says that the engine can be kept from it, and useful that this may slow the statement.
	avoidable, useful bool
}

// edit replaces a span of the statement in the text that runs.
type edit struct {
	span syntax.Span
	text string
}

func insertion(at int, text string) edit { return edit{syntax.Span{Start: at, End: at}, text} }

// fixOrder settles every risk, and returns the edits that this takes. Outputs are those of a read.
func (w *walker) fixOrder(statement *syntax.Statement, outputs []field) (edits []edit) {
	risks := append(w.indexRisks(statement, outputs), w.automaticIndexRisks()...)
	if len(risks) == 0 {
		return nil
	}
	keys, sortable := w.tieBreakers(statement)
	switch {
	case statement.Analyze:
		// Each step counts the rows that it meets, whatever is sorted afterwards.
	case statement.Explain:
		// A plan has an estimate for each partition. Only MySQL reads rows while it plans, and only a subquery's.
		risks = slices.DeleteFunc(risks, func(risk orderRisk) bool {
			return !risk.partitioned && (!w.does(readsWhilePlanning) || sortable)
		})
	case sortable && len(keys) == 0:
		return nil
	case sortable && w.prefersSorting(statement.Query, risks):
		return []edit{appendSortKeys(statement.Query, keys)}
	}
	// A statement that needs a human anyway keeps its useful indexes, and the human is told. So does a write,
	// which a slower plan would make hold more locks.
	keepsUseful := len(w.causes.items) > 0 || statement.Query == nil
	for _, risk := range risks {
		if !risk.avoidable || risk.useful && keepsUseful {
			w.steerAs(OrdersRows, &risk.by, "row order")
		} else {
			edits = w.avoid(&risk, edits)
		}
	}
	if len(edits) > 0 && statement.Query != nil {
		edits = append(edits, w.keepLabels(statement.Query, edits)...)
	}
	return edits
}

// prefersSorting chooses between sort keys and avoiding the indexes. Where both would do, only speed is at stake.
func (w *walker) prefersSorting(q *syntax.Query, risks []orderRisk) bool {
	// MySQL sorts a join only once it has all of its rows, while one that nothing narrows can start from any table.
	wholeJoin := w.does(avoidsIndexesByHint) && w.joins && q.Select.Where == nil && all(q.Select.From, isInnerJoin)
	return slices.ContainsFunc(risks, func(risk orderRisk) bool { return !risk.avoidable || risk.useful && !wholeJoin })
}

func isInnerJoin(item *syntax.Source) bool {
	return item.Kind != syntax.FromJoin || item.Join == syntax.InnerJoin && isInnerJoin(item.Left) && isInnerJoin(item.Right)
}

func (w *walker) indexRisks(statement *syntax.Statement, outputs []field) (risks []orderRisk) {
	for _, s := range w.scans {
		isTarget := statement.Write != nil && s.item == statement.Write.Target
		if isTarget && (statement.Verb == "INSERT" || statement.Verb == "REPLACE") {
			continue
		}
		for _, order := range s.lineage.orders {
			w.spend(len(w.scans) + len(order.columns) + len(outputs))
			risk := orderRisk{hiddenOrder: order, scan: s}
			if order.index != nil {
				takesHint := !s.inDefinition && !isTarget && s.item.HintAt > 0
				risk.avoidable = w.does(avoidsIndexesByHint) && takesHint || !w.does(avoidsIndexesByHint) && !s.item.Hinted
				risk.useful = s.item.Hinted || slices.ContainsFunc(order.columns, w.compared.has)
				// An index that serves no filter and no sort is read only in place of the whole table.
				if !risk.useful && (isTarget && !risk.avoidable || w.needsTable(s, &order, outputs)) {
					continue
				}
			}
			risks = append(risks, risk)
		}
	}
	return risks
}

// needsTable reports whether the result is sure to take from this scan a column that the index lacks.
func (w *walker) needsTable(s scan, order *hiddenOrder, outputs []field) bool {
	readings := 0
	for _, other := range w.scans {
		if other.table == s.table {
			readings++
		}
	}
	if readings > 1 || w.sharesCTE || order.index.HoldsMore {
		return false
	}
	inTable := func(c *column) bool { return c.name == s.table.ColumnName(c.name.Column) }
	inIndex := func(c *column) bool {
		return slices.Contains(order.columns, c) ||
			inTable(c) && slices.ContainsFunc(s.table.Indexes, func(index catalog.Index) bool {
				return index.Clustered && slices.Contains(index.Columns, c.name.Column)
			})
	}
	// MySQL reads every column that an output's arithmetic and calls name. The others may work out that they need not.
	skippable := mixed | computedByView | tested
	if !w.does(readsNamedColumns) {
		skippable |= computed
	}
	for i := range outputs {
		if outputs[i].is(skippable) {
			continue
		}
		for _, c := range outputs[i].sources {
			if (inTable(c) || slices.ContainsFunc(c.origins, inTable)) && !inIndex(c) &&
				!slices.ContainsFunc(c.origins, inIndex) {
				return true
			}
		}
	}
	return false
}

// automaticIndexRisks follows SQLite, which may index an item of FROM by a column that is compared, and then by
// every other column of it that is read. It builds none on a rowid, or for a single loop.
func (w *walker) automaticIndexRisks() (risks []orderRisk) {
	if !w.does(buildsSortedIndexes) || !w.joins {
		return nil
	}
	for _, s := range w.scans {
		fields := s.lineage.fields
		w.spend(len(fields))
		// SQLite tells only 63 columns apart, and takes a generated column to read all the others.
		readsAll := len(fields) > 63 || slices.ContainsFunc(s.table.Columns, func(c catalog.Column) bool {
			return c.Generated != ""
		})
		risk, keyed := orderRisk{automatic: true, avoidable: true, useful: true}, s.table.Kind != catalog.Table
		for i := range fields {
			f := &fields[i]
			keyed = keyed || (s.lineage.rowID == nil || f != s.lineage.rowID.ref) &&
				slices.ContainsFunc(f.sources, w.compared.has)
			if f.hidden() && (readsAll || slices.ContainsFunc(f.sources, w.hiddenRead.has)) {
				w.absorb(&risk.by, &f.value)
			}
		}
		if risk.by.hidden() && keyed {
			risks = append(risks, risk)
		}
	}
	if w.buffered.hidden() {
		risks = append(risks, orderRisk{hiddenOrder: hiddenOrder{by: w.buffered}, automatic: true, avoidable: true,
			useful: true})
	}
	return risks
}

// avoid keeps the engine from one index.
func (w *walker) avoid(risk *orderRisk, edits []edit) []edit {
	access := &w.result.Access
	switch {
	case risk.automatic:
		access.NoAutomaticIndexes = true
	case w.does(avoidsIndexesByName):
		access.SkipIndexes = append(access.SkipIndexes, risk.index.Name)
	case w.does(avoidsIndexesByKind):
		access.NoIndexOnlyScans, access.NoIndexScans = true, access.NoIndexScans || risk.useful
	default:
		hint := insertion(risk.scan.item.HintAt, " IGNORE INDEX ("+w.dialect.QuoteName(risk.index.Name)+")")
		if !slices.Contains(edits, hint) {
			edits = append(edits, hint)
		}
	}
	return edits
}

// keepLabels gives an alias to each output that MySQL would label with its edited text.
func (w *walker) keepLabels(q *syntax.Query, edits []edit) (aliases []edit) {
	for len(q.Arms) > 0 {
		q = q.Arms[0]
	}
	if q.Select == nil {
		return nil
	}
	for _, item := range q.Select.Items {
		span := item.Expr.Span
		w.spend(len(edits))
		inside := func(e edit) bool { return span.Start < e.span.Start && e.span.Start < span.End }
		if item.Alias.Text == "" && slices.ContainsFunc(edits, inside) {
			aliases = append(aliases, w.alias(span.End, w.text(span)))
		}
	}
	return aliases
}

// alias gives the item that ends here a label, cut as MySQL cuts one.
func (w *walker) alias(end int, label string) edit {
	const longest = 255
	return insertion(end, " AS "+w.dialect.QuoteName(strings.ToValidUTF8(label[:min(len(label), longest)], "")))
}

func (w *walker) edited(edits []edit) string {
	spans := make([]syntax.Span, len(edits))
	for i, e := range edits {
		spans[i] = e.span
	}
	return syntax.Replace(w.sql, spans, func(i int) string { return edits[i].text })
}
