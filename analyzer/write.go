package analyzer

import (
	"cmp"
	"slices"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// affectedRows is where MySQL's upserts steer: a row that already held the new values counts differently.
const affectedRows = "count of affected rows"

// writer analyses an INSERT, UPDATE, DELETE or MERGE.
type writer struct {
	*walker
	node   *syntax.Write
	verb   string
	inWith bool
	target source
	// offered is the name of the row that an upsert was given.
	offered string
	// sets holds the columns of each SET. A stored row gets one of them at most.
	sets [][]string
	// filled holds the columns that an INSERT gives values for.
	filled           []*field
	inserts, deletes bool
}

func (w *walker) write(top scope, statement *syntax.Statement) {
	// Unmasking shows returned rows; it never lets a masked value be stored elsewhere.
	s := scope{denylist: w.config.WriteDenylist}
	if statement.Write.With != nil {
		s.ctes = w.with(&s, statement.Write.With, statement.Span)
	}
	x := &writer{walker: w, node: statement.Write, verb: statement.Verb}
	returned := x.analyse(s, statement.Span, top.exempt)
	if returned != nil {
		x.outputs(returned)
	}
}

// writeInWith analyses a CTE that writes, and gives the columns that it returns.
func (w *walker) writeInWith(c *cte) []field {
	w.result.NeedsHuman = true
	w.addCause(Untraced, "a write inside WITH")
	x := &writer{walker: w, node: c.node.Write, verb: c.node.Verb, inWith: true}
	return x.analyse(scope{ctes: c.home.ctes, denylist: w.config.WriteDenylist}, c.node.Span, false)
}

// analyse gives the columns that the write returns.
func (x *writer) analyse(s scope, at syntax.Span, unmask bool) []field {
	w, node := x.walker, x.node
	filter := s
	filter.exempt = true
	from := fromClause{walker: w, base: &filter}
	x.offered, x.deletes = "excluded", x.verb == "DELETE" || node.Replace
	if node.Target != nil {
		x.target = from.relationItem(node.Target)
		x.target.name = cmp.Or(node.Target.Alias.Text, x.target.name)
	}
	joined := from.items(rowset{}, node.From)
	writers := []*writer{x}
	if node.Target == nil {
		writers = x.perTable(&scope{rows: joined}, at)
		x = writers[0]
	}
	wholeTable := w.result.Write != nil && w.result.Write.WholeTable
	w.result.Write = &Write{Target: x.target.table.Relation, TargetName: x.target.name, WholeTable: wholeTable}

	onlyInserts := x.verb == "INSERT" || x.verb == "REPLACE"
	if onlyInserts {
		x.insert(s)
	}
	s.rows = joined
	if node.Target != nil {
		s.rows = rowsOf(x.target).beside(joined)
	}
	filter.rows = s.rows
	from.finish(&filter)
	for _, each := range writers {
		each.assign(s.in(inStore), each.node.Set)
	}
	x.choose(&filter)
	for _, upsert := range node.Upserts {
		x.upsert(s, upsert)
	}
	if node.Branches != nil {
		x.merge(s, joined)
		s.rows = joined.beside(rowsOf(x.target)) // the order of RETURNING *
	}
	for _, each := range slices.Backward(writers) {
		each.reach(s.ctes, len(writers) > 1)
		each.constraints()
		w.result.Write.WholeTable = w.result.Write.WholeTable || !onlyInserts && each.changesWholeTable()
	}
	if len(node.Returning) == 0 {
		return nil
	}
	return x.returning(s, unmask)
}

// refuseCounts refuses the uses of masked columns that added counts, from one on.
func (w *walker) refuseCounts(from int, where string) {
	if len(w.result.Counts) > from {
		panic(refusal.New(refusal.MaskedFilter, "%s is not allowed in a query %s", w.result.Counts[from].Subject, where).
			WithHint("read the keys first, and filter on those"))
	}
}

func (x *writer) column(name syntax.Path) *field {
	s := &scope{rows: rowsOf(x.target)}
	reference := &syntax.Expr{Kind: syntax.Column, Span: name[0].Span, Path: name}
	found := x.lookup(s, reference)
	if found.first == nil {
		panic(x.unknownColumn(s, reference))
	}
	if found.first.ref != nil {
		return found.first.ref
	}
	return found.first
}

// insertColumns lists the columns that an INSERT fills, in order.
func (x *writer) insertColumns() (columns []*field) {
	for _, name := range x.node.Columns {
		columns = append(columns, x.column(syntax.Path{name}))
	}
	if columns != nil {
		return columns
	}
	for i := range x.target.fields {
		// SQLite alone leaves generated columns out.
		f := &x.target.fields[i]
		if !f.invisible && (!x.does(skipsGeneratedColumns) || x.target.table.Columns[i].Generated == "") {
			columns = append(columns, f)
		}
	}
	return columns
}

func (x *writer) insert(s scope) {
	x.inserts = true
	if x.does(countsChangedRows) && x.node.Replace {
		row := x.anyOf(x.target.fields)
		x.steer(&row.value, affectedRows)
	}
	q := x.node.Rows
	if q == nil {
		return
	}
	columns := x.insertColumns()
	checkWidth := func(width int) {
		mayBeShort := x.node.Columns == nil && (x.does(renamesSomeColumns) || width == 0)
		if width > len(columns) || width < len(columns) && !mayBeShort {
			panic(x.refusal(refusal.InvalidSQL, q.Span, "%d values are given for %d columns", width, len(columns)))
		}
		x.filled = columns[:width]
	}
	store := s.in(inStore)
	if q.Values == nil || q.With != nil || q.OrderBy != nil || q.Limit != nil || q.Offset != nil {
		s.denylist = false
		fields := x.storedQuery(s, q)
		x.refuseCounts(0, "whose rows are stored")
		checkWidth(len(fields))
		for i := range fields {
			x.store(store, columns[i], &fields[i].value, nil, q.Span)
		}
		return
	}
	for _, row := range q.Values {
		checkWidth(len(row))
		for i, e := range row {
			x.storeExpr(store, columns[i], e)
		}
	}
}

func (x *writer) assign(s *scope, assignments []syntax.Assignment) {
	var assigned []string
	for _, assignment := range assignments {
		e := assignment.Value
		for _, subscript := range assignment.Subscripts {
			x.useExpr(s, subscript)
		}
		var fields []field
		width := 1
		switch {
		case len(assignment.Columns) > 1 && e.Kind == syntax.Subquery:
			fields = x.storedQuery(s.nested(s), e.Query)
			width = len(fields)
		case len(assignment.Columns) > 1 && e.Kind == syntax.Row:
			width = len(e.Args)
		}
		if width != len(assignment.Columns) {
			panic(x.refusal(refusal.InvalidSQL, e.Span, "%d values are given for %d columns", width,
				len(assignment.Columns)))
		}
		for i, name := range assignment.Columns {
			column := x.column(name)
			x.noteUse(s, &column.value, name.Last().Span)
			if x.does(countsChangedRows) && len(x.node.Upserts) > 0 {
				x.steer(&column.value, affectedRows)
			}
			assigned = append(assigned, column.name)
			if e.Kind == syntax.Default {
				x.copiesDefault(s, column, e.Span)
			}
			if len(assignment.Subscripts) > 0 {
				x.use(s, &column.value, inStore, name.Last().Span)
			}
			switch {
			case fields != nil:
				x.store(s, column, &fields[i].value, nil, e.Span)
			case width > 1:
				x.storeExpr(s, column, e.Args[i])
			default:
				x.storeExpr(s, column, e)
			}
		}
	}
	if assigned != nil {
		x.sets = append(x.sets, assigned)
	}
}

// choose analyses what picks the rows. That is the human's to approve, so the usage rules do not apply.
func (x *writer) choose(s *scope) {
	if x.node.Where != nil {
		x.condition(s.in(inWhere), x.node.Where)
	}
	for _, key := range x.node.OrderBy {
		x.useExpr(s.in(inOrderBy), key)
	}
	if x.node.Limit != nil {
		x.useExpr(s.in(inLimit), x.node.Limit)
	}
}

func (x *writer) upsert(s scope, upsert *syntax.Upsert) {
	filter := s.in(inWhere)
	filter.exempt = true
	for _, key := range upsert.Keys {
		x.useExpr(filter, key)
	}
	if upsert.KeysWhere != nil {
		x.useExpr(filter, upsert.KeysWhere)
	}
	offered := source{name: x.offered}
	for _, f := range x.target.fields {
		offered.fields = append(offered.fields, field{name: f.name, value: x.offeredValue(f.value)})
	}
	if x.node.RowAlias.Text != "" {
		x.offered, offered.name = x.node.RowAlias.Text, x.node.RowAlias.Text
	}
	s.rows = rowsOf(x.target)
	if len(x.node.RowColumns) > 0 {
		offered.fields = nil
		for _, f := range x.filled {
			offered.fields = append(offered.fields, field{name: f.name, value: x.offeredValue(f.value)})
		}
		offered.fields = x.renamed(offered.fields, x.node.RowColumns)
		s.rows.columns = append(s.rows.columns, offered.fields)
	}
	if x.does(namesOfferedRow) || x.node.RowAlias.Text != "" {
		s.rows.sources = append(s.rows.sources, offered)
	}
	x.assign(s.in(inStore), upsert.Set)
	if upsert.Where != nil {
		filter.rows = s.rows
		x.condition(filter, upsert.Where)
	}
}

func (x *writer) returning(s scope, unmask bool) []field {
	s.exempt, s.denylist = unmask, false
	if !x.does(returnsJoinedTables) {
		s.rows = rowsOf(x.target)
	}
	if x.does(returnsJoinedTables) && x.catalog.Version >= postgresOldAndNew {
		s.rows.sources = x.withOldAndNew(s.rows.sources)
	}
	var fields []field
	counts := len(x.result.Counts)
	x.selectList(s.in(inReturning), x.node.Returning, &fields)
	x.refuseCounts(counts, "whose rows a write returns")
	return fields
}

const postgresOldAndNew = 180000

// withOldAndNew adds the target's rows as they were and as they become. A table of the same name hides either.
func (x *writer) withOldAndNew(sources []source) []source {
	for _, name := range []string{cmp.Or(x.node.OldAlias.Text, "old"), cmp.Or(x.node.NewAlias.Text, "new")} {
		if !slices.ContainsFunc(sources, func(other source) bool { return other.name == name }) {
			sources = append(slices.Clip(sources), source{name: name, fields: x.target.fields})
		}
	}
	return sources
}
