package analyzer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// A read is simple when the order of its rows can show only in its result: it is one SELECT over tables, with no
// subquery, no window, no aggregate that depends on order and nothing that could fail on one row and not another.
// Sort keys that leave no ties then hide the order in which the engine met the rows.

var comparisons = []string{
	"=", "<>", "<", "<=", ">", ">=", "<=>", "BETWEEN", "NOT BETWEEN",
	"IS NULL", "IS NOT NULL", "IS TRUE", "IS FALSE", "IS NOT TRUE", "IS NOT FALSE",
}

// isSimple checks a query's form. Keys and items may also hold what accepts lets through.
func (w *walker) isSimple(q *syntax.Query, accepts func(*syntax.Expr) bool) bool {
	node := q.Select
	if node == nil || q.With != nil || q.WithTies || q.Span.Start != node.Span.Start || node.DistinctOn != nil {
		return false
	}
	later := slices.Concat(q.OrderBy, node.GroupBy, []*syntax.Expr{node.Having, q.Offset})
	for _, item := range node.Items {
		later = append(later, item.Expr)
	}
	return all(node.From, w.isSimpleItem) && w.isSimpleFilter(node.Where) &&
		all(later, func(e *syntax.Expr) bool { return e == nil || w.cannotFail(e, accepts) })
}

// isSimpleView reports whether a view only picks rows and columns.
func (w *walker) isSimpleView(q *syntax.Query) bool {
	return w.isSimple(q, nil) && q.Limit == nil && q.Offset == nil && !q.Select.Distinct && q.Select.GroupBy == nil
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func (w *walker) isSimpleItem(item *syntax.Source) bool {
	if item.Kind == syntax.FromJoin {
		return !item.Natural && item.Using == nil && !item.Enclosed && item.Alias.Text == "" &&
			w.isSimpleItem(item.Left) && w.isSimpleItem(item.Right) && w.isSimpleFilter(item.On)
	}
	return item.Kind == syntax.FromTable && item.Sample == nil && !item.History
}

// isSimpleFilter also lets a term compare with a value that reads no row, such as now() - interval '1 day'.
// If that fails, it does so whichever row comes first. MySQL's rand(1) would number the rows as they come.
func (w *walker) isSimpleFilter(e *syntax.Expr) bool {
	switch {
	case e == nil:
		return true
	case e.Kind == syntax.And:
		return all(e.Args, w.isSimpleFilter)
	case e.Kind == syntax.Operator && slices.Contains(comparisons, e.Name) && !w.calls.has("rand"):
		return all(e.Args, func(operand *syntax.Expr) bool { return readsNoRow(operand) || w.cannotFail(operand, nil) })
	}
	return w.cannotFail(e, nil)
}

func (w *walker) cannotFail(e *syntax.Expr, accepts func(*syntax.Expr) bool) bool {
	switch e.Kind {
	case syntax.Column, syntax.Star, syntax.Null:
		return true
	case syntax.And, syntax.Or, syntax.Not, syntax.In:
	case syntax.Operator:
		isLike := strings.HasSuffix(e.Name, "LIKE") && len(e.Args) == 2 && e.Args[1].Kind == syntax.String
		if !slices.Contains(comparisons, e.Name) && (!isLike || strings.Contains(e.Args[1].Name, `\`)) {
			return false
		}
	case syntax.Call:
		function, _ := builtin.Lookup(w.catalog.Engine, w.catalog.Version, e.Name)
		if !function.NeverFails {
			return accepts != nil && accepts(e)
		}
	default:
		return isConstant(e)
	}
	return e.Query == nil && all(e.Args, func(operand *syntax.Expr) bool { return w.cannotFail(operand, accepts) })
}

// sorter works out the tie-breakers of a simple statement. No table is in its FROM twice, so a field's
// address tells which item it belongs to.
type sorter struct {
	*walker
	scope *scope
	// settled holds the columns that are sorted on already, or that the filter sets to one value.
	settled []*field
	// aggregates says that the statement has an aggregate.
	aggregates bool
}

// tieBreakers returns the sort keys that a statement lacks for a total order, and false if none would do.
func (w *walker) tieBreakers(statement *syntax.Statement) (keys []string, sortable bool) {
	write := statement.Write
	if write != nil {
		return nil, !w.joins && w.changesOneRow(write)
	}
	q, o := statement.Query, &sorter{walker: w, scope: w.lastSelect}
	if q == nil || w.intricate || !w.isSimple(q, o.isOrderlessAggregate) || o.repeatsItem() {
		return nil, false
	}
	o.settleFilter(q.Select.Where)
	for _, key := range q.OrderBy {
		o.settleKey(key)
	}
	if o.aggregates || q.Select.GroupBy != nil || q.Select.Distinct {
		return o.groupKeys(q)
	}
	for i := range o.scope.rows.sources {
		more, found := o.rowKeys(&o.scope.rows.sources[i])
		if !found {
			return nil, false
		}
		keys = append(keys, more...)
	}
	return keys, true
}

// changesOneRow reports whether a write's filter gives a whole key of its only table.
func (w *walker) changesOneRow(write *syntax.Write) bool {
	if write.Target == nil || len(w.scans) > 1 {
		return false
	}
	s := w.scans[0]
	name := cmp.Or(write.Target.Alias.Text, s.table.Table)
	o := &sorter{walker: w, scope: &scope{rows: tableRows(s.table, s.lineage, name)}}
	o.settleFilter(write.Where)
	return o.hasSettledKey(&o.scope.rows.sources[0])
}

func (o *sorter) repeatsItem() bool {
	sources := o.scope.rows.sources
	o.spend(len(sources) * len(sources))
	for i, src := range sources {
		if slices.ContainsFunc(sources[:i], func(other source) bool {
			return other.table == src.table || confusable(other.name, src.name)
		}) {
			return true
		}
	}
	return false
}

// column returns the column of FROM that e is sure to be, by name or by position, or nil.
func (o *sorter) column(e *syntax.Expr) *field {
	position, isNumber := wholeNumber(e)
	if isNumber && position >= 1 && position <= int64(len(o.scope.block.outputs)) {
		return o.scope.block.outputs[position-1].ref
	}
	if e.Kind != syntax.Column {
		return nil
	}
	b := o.bind(o.enter(o.scope, inOrderBy), e.Path)
	found := o.meanings(&b)
	if found.first != nil && !found.several {
		return found.first.origin()
	}
	return nil
}

// settleKey counts a sort key only if no select item could take its name from the column. Where an item might, even a
// plain one, the rows may be sorted on that item, with ties left for an index to break.
func (o *sorter) settleKey(key *syntax.Expr) {
	f := o.column(key)
	if key.Kind == syntax.Column && len(key.Path) == 1 {
		o.spend(len(o.scope.block.outputs))
		for i := range o.scope.block.outputs {
			item := &o.scope.block.outputs[i]
			if o.mayBeCalled(item, key.Path[0].Text) && item.origin() != f {
				return
			}
		}
	}
	o.settled = append(o.settled, f)
}

// place finds a field's item of FROM, and its description in the catalog.
func (o *sorter) place(f *field) (*source, *catalog.Column) {
	for i := range o.scope.rows.sources {
		src := &o.scope.rows.sources[i]
		o.spend(len(src.fields) / 8)
		for k := range src.fields {
			if &src.fields[k] == f {
				return src, &src.table.Columns[k]
			}
		}
	}
	return nil, nil
}

// isExact reports whether a plain column's equal values look alike. Of 'a' and 'A', or 1.0 and 1.00, an engine
// keeps whichever it meets first.
func (o *sorter) isExact(f *field) bool {
	_, c := o.place(f)
	if c == nil || f.hidden() {
		return false
	}
	switch c.Kind {
	case catalog.KindInteger, catalog.KindBoolean, catalog.KindUUID, catalog.KindEnum:
		return true
	case catalog.KindTemporal:
		return !strings.HasPrefix(c.Type, "interval")
	default:
		return c.Kind == catalog.KindDecimal && strings.Contains(c.Type, "(")
	}
}

func (o *sorter) settleFilter(e *syntax.Expr) {
	switch {
	case e == nil:
	case e.Kind == syntax.And:
		for _, term := range e.Args {
			o.settleFilter(term)
		}
	case e.Kind == syntax.Operator && e.Name == "=" && e.Args[0].Kind == syntax.Column && isConstant(e.Args[1]):
		f := o.column(e.Args[0])
		if o.isExact(f) {
			o.settled = append(o.settled, f)
		}
	}
}

func (o *sorter) isOrderlessAggregate(e *syntax.Expr) bool {
	o.aggregates = true
	if e.Clauses != nil && (e.Clauses.Over != nil || e.Clauses.Filter != nil || e.Clauses.OrderBy != nil) ||
		!all(e.Args, func(operand *syntax.Expr) bool { return operand.Kind == syntax.Column }) {
		return false
	}
	return e.Name == "count" ||
		slices.Contains([]string{"min", "max", "sum", "avg"}, e.Name) && len(e.Args) == 1 && o.isExact(o.column(e.Args[0]))
}

// groupKeys sorts groups by their keys. A column that is no key would come from whichever row of its group was first.
func (o *sorter) groupKeys(q *syntax.Query) (keys []string, sortable bool) {
	var grouped []*field
	for _, key := range q.Select.GroupBy {
		grouped = append(grouped, o.column(key))
	}
	later := append(slices.Clip(q.OrderBy), q.Select.Having)
	for _, output := range o.scope.block.outputs {
		if q.Select.Distinct {
			grouped = append(grouped, output.ref)
		}
		later = append(later, cmp.Or(output.expr, &syntax.Expr{Kind: syntax.Star}))
	}
	var isGrouped func(e *syntax.Expr) bool
	isGrouped = func(e *syntax.Expr) bool {
		switch {
		case e == nil || e.Kind == syntax.Call && o.isOrderlessAggregate(e):
			return true
		case e.Kind == syntax.Column:
			f := o.column(e)
			return f != nil && (f.expr != nil || slices.Contains(grouped, f))
		}
		return e.Kind != syntax.Star && all(e.Args, isGrouped)
	}
	if q.Select.Distinct && q.Select.GroupBy != nil || !all(grouped, o.isExact) || !all(later, isGrouped) {
		return nil, false
	}
	return o.unsettled(grouped), true
}

// rowKeys tells the rows of one table apart: by a plain key, or else by all that the result shows of them.
func (o *sorter) rowKeys(src *source) (keys []string, found bool) {
	key := o.plainKey(src)
	switch {
	case o.hasSettledKey(src):
		return nil, true
	case o.does(hasRowID) && src.table.Kind == catalog.Table && o.fieldNamed(src.fields, "_rowid_") == nil &&
		!slices.ContainsFunc(src.table.Indexes, func(index catalog.Index) bool { return index.Clustered }):
		return []string{o.dialect.QuoteName(src.name) + "._rowid_"}, true
	case key != nil:
		return o.unsettled(key), true
	}
	for _, output := range o.scope.block.outputs {
		f := output.ref
		owner, _ := o.place(f)
		switch {
		case owner == nil && !isConstant(output.expr):
			return nil, false
		case owner != src:
		case o.isExact(f):
			keys = append(keys, o.unsettled([]*field{f})...)
		case !f.hidden():
			keys = append(keys, strings.Replace(exactForms[o.dialect], "?", o.qualified(f), 1))
		case f.mask == catalog.MaskRedact && !f.is(composite|zeroIsNull) && f.plainPaths() == nil:
			keys = append(keys, o.qualified(f)+" IS NULL")
		default:
			return nil, false
		}
	}
	return keys, true
}

// exactForms turn a value of any type into one that sorts, and is equal only to the very same value.
var exactForms = [...]string{
	syntax.Postgres: `CAST(? AS pg_catalog.text) COLLATE pg_catalog."C"`, syntax.MySQL: "sha2(?, 256)",
	syntax.SQLite: "quote(?)",
}

func (o *sorter) hasSettledKey(src *source) bool {
	key := o.plainKey(src)
	return key != nil && len(o.unsettled(key)) == 0
}

// plainKey returns the columns of a unique key that are all plain and never NULL, or nil.
func (o *sorter) plainKey(src *source) (key []*field) {
	t := src.table
	if len(t.children) > 0 && t.PartitionKey == nil {
		return nil // an heir may repeat its parent's keys
	}
	for _, index := range t.Indexes {
		var columns []*field
		for _, name := range index.Columns {
			at := slices.IndexFunc(t.Columns, func(c catalog.Column) bool { return c.Name == name && !c.Nullable })
			if at >= 0 && !src.fields[at].hidden() {
				columns = append(columns, &src.fields[at])
			}
		}
		if index.Unique && len(columns) == len(index.Columns) && (key == nil || index.Primary) {
			key = columns
		}
	}
	return key
}

func (o *sorter) unsettled(columns []*field) (keys []string) {
	for _, f := range columns {
		if !slices.Contains(o.settled, f) {
			keys = append(keys, o.qualified(f))
		}
	}
	return keys
}

func (o *sorter) qualified(f *field) string {
	src, _ := o.place(f)
	return o.dialect.QuoteQualified(src.name, f.name)
}

// appendSortKeys gives the keys the direction of the last one written, so that an index can still serve both.
func appendSortKeys(q *syntax.Query, keys []string) edit {
	switch {
	case q.OrderBy == nil:
		return insertion(q.Select.Span.End, " ORDER BY "+strings.Join(keys, ", ")+" ")
	case q.Descending:
		return insertion(q.OrderEnd, ", "+strings.Join(keys, " DESC, ")+" DESC ")
	}
	return insertion(q.OrderEnd, ", "+strings.Join(keys, ", ")+" ")
}
