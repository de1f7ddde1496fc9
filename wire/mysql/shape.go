package mysql

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// statementShape is what the plan leaves out and the statement's text tells: limits,
// aggregation and the tables behind aliases. Whatever is missing from it only makes a plan heavier.
type statementShape struct {
	relations []*catalog.Relation
	// aliases maps an alias to its table's name, or to none if it stands for several.
	aliases map[string]string
	// top is the statement's own query. blocks holds every SELECT, and hasViews says that the plan has more.
	top      *queryShape
	blocks   []*queryShape
	hasViews bool
	// equal holds the groups of expressions that equalities tie together, and hidesEqualities says
	// that the server has more.
	equal           [][]*syntax.Expr
	equalities      int
	hidesEqualities bool
	// innerLimit says that a subquery, an arm or a view has a LIMIT.
	innerLimit  bool
	write       bool
	target      catalog.Name
	literalRows int
}

type queryShape struct {
	// limit includes the offset, and is wire.Unknown when there is none.
	limit float64
	// gathers says that it reads all its input first, and oneRow that it then gives a single row.
	gathers, oneRow, hasArms bool
	// groups says that it has GROUP BY or DISTINCT.
	groups bool
	// looksAhead says that a window or HAVING may need any number of rows to give the first.
	looksAhead bool
	// merges says that the server may fold it into the query that reads it.
	merges bool
	// outermost says that every column that it names is of its own tables.
	outermost bool
	// plain says that it reads only stored tables, so that conditions holds all that filters them.
	plain             bool
	tables            []string
	stored            map[string]*catalog.Relation
	conditions        []*syntax.Expr
	filtersBySubquery bool
}

var aggregates = []string{
	"avg", "bit_and", "bit_or", "bit_xor", "count", "group_concat", "json_arrayagg", "json_objectagg", "max", "min",
	"st_collect", "std", "stddev", "stddev_pop", "stddev_samp", "sum", "var_pop", "var_samp", "variance",
}

func shapeOf(statement wire.Statement) *statementShape {
	o := &statementShape{relations: reliedOn(statement), write: statement.Tier > syntax.TierRead}
	if statement.Target != nil {
		o.target = statement.Target.Name
	}
	tree, err := syntax.Parse(syntax.MySQL, statement.SQL)
	if err != nil {
		return o
	}
	query := tree.Query
	write := tree.Write
	if write != nil {
		query = write.Rows
		if query == nil {
			from := write.From
			if write.Target != nil {
				from = []*syntax.Source{write.Target}
			}
			query = &syntax.Query{
				With: write.With, Select: &syntax.Select{From: from, Where: write.Where}, Limit: write.Limit,
			}
		}
		o.literalRows = len(query.Values)
	}
	if query == nil {
		return o
	}
	o.top = o.visitQuery(query)
	o.top.outermost = true
	limitedInside := func(q *queryShape) bool { return !q.outermost && q.limit != wire.Unknown }
	o.innerLimit = slices.ContainsFunc(o.blocks, limitedInside) || o.hasViews && slices.ContainsFunc(o.relations, definesLimit)
	return o
}

func definesLimit(view *catalog.Relation) bool {
	for token := range syntax.Tokens(syntax.MySQL, view.Definition) {
		if token.Kind == syntax.TokenWord && strings.EqualFold(token.Text, "limit") {
			return true
		}
	}
	return false
}

// subqueryReading finds a SELECT of the plan in the text, by the tables that it
// reads. It gives nil unless only one can be meant.
func (o *statementShape) subqueryReading(steps []step) (found *queryShape) {
	for _, q := range o.blocks {
		if !q.mayBe(steps) {
			continue
		}
		if found != nil || o.hasViews || !q.plain || q.merges {
			return nil
		}
		found = q
	}
	return found
}

func (q *queryShape) mayBe(steps []step) bool {
	return !q.outermost && len(q.tables) == len(steps) && !slices.ContainsFunc(steps, func(s step) bool {
		return !slices.Contains(q.tables, s.table)
	})
}

// reduces reports what holds of every subquery that a SELECT of the plan may be.
func (o *statementShape) reduces(steps []step) (oneRow, groups bool) {
	found, oneRow, groups := false, true, true
	for _, q := range o.blocks {
		if q.mayBe(steps) {
			found, oneRow, groups = !o.hasViews, oneRow && q.oneRow, groups && (q.oneRow || q.groups)
		}
	}
	return found && oneRow, found && groups
}

func (o *statementShape) query(query *syntax.Query) *queryShape {
	q := &queryShape{limit: wire.Unknown, hasArms: query.Arms != nil, stored: map[string]*catalog.Relation{}}
	limit := number(query.Limit)
	if limit != wire.Unknown && !query.WithTies {
		q.limit = limit + max(number(query.Offset), 0)
	}
	for _, arm := range query.Arms {
		q.gathers = q.gathers || query.OrderBy != nil || o.query(arm).gathers
	}
	block := query.Select
	if block == nil {
		return q
	}
	outputs := slices.Clone(query.OrderBy)
	for _, item := range block.Items {
		outputs = append(outputs, item.Expr)
	}
	q.oneRow = block.GroupBy == nil && holdsAny(outputs, func(e *syntax.Expr) bool {
		return e.Kind == syntax.Call && !isWindow(e) && slices.Contains(aggregates, e.Name)
	})
	q.groups = block.Distinct || block.GroupBy != nil
	q.looksAhead = block.Having != nil || holdsAny(outputs, isWindow)
	q.gathers = q.oneRow || q.groups || q.looksAhead
	q.plain = query.With == nil
	q.addCondition(block.Where)
	for _, source := range block.From {
		o.addSource(q, source)
	}
	q.filtersBySubquery = holdsAny(q.conditions, func(e *syntax.Expr) bool { return e.Query != nil })
	return q
}

func (o *statementShape) addSource(q *queryShape, source *syntax.Source) {
	switch source.Kind {
	case syntax.FromJoin:
		q.addCondition(source.On)
		o.addSource(q, source.Left)
		o.addSource(q, source.Right)
	case syntax.FromTable:
		relation := o.named(source.Name.Last().Text)
		name := cmp.Or(source.Alias.Text, source.Name.Last().Text)
		q.tables = append(q.tables, name)
		if relation != nil && relation.Kind == catalog.Table {
			q.stored[name] = relation
		} else {
			q.plain = false
		}
	default:
		q.plain = false
	}
}

func (o *statementShape) visitQuery(query *syntax.Query) *queryShape {
	if query.With != nil {
		for _, cte := range query.With.CTEs {
			o.visitDerived(cte.Query)
		}
	}
	for _, arm := range query.Arms {
		o.visitQuery(arm)
	}
	block := query.Select
	if block != nil {
		for _, item := range block.Items {
			o.visitExpr(item.Expr)
		}
		for _, source := range block.From {
			o.visitSource(source)
		}
		o.visitExpr(block.Where)
		o.visitExpr(block.Having)
	}
	q := o.query(query)
	o.blocks = append(o.blocks, q)
	return q
}

func (o *statementShape) visitDerived(query *syntax.Query) {
	q := o.visitQuery(query)
	q.merges = q.limit == wire.Unknown && !q.gathers
}

func (o *statementShape) visitSource(source *syntax.Source) {
	switch source.Kind {
	case syntax.FromJoin:
		o.hidesEqualities = o.hidesEqualities || source.Natural || source.Using != nil
		o.visitSource(source.Left)
		o.visitSource(source.Right)
		o.visitExpr(source.On)
	case syntax.FromQuery:
		o.visitDerived(source.Query)
	case syntax.FromTable:
		if slices.ContainsFunc(o.relations, func(r *catalog.Relation) bool {
			return r.Kind == catalog.View && strings.EqualFold(r.Table, source.Name.Last().Text)
		}) {
			o.hasViews, o.hidesEqualities = true, true
		}
		if source.Alias.Text != "" {
			if o.aliases == nil {
				o.aliases = map[string]string{}
			}
			table := source.Name.Last().Text
			other, taken := o.aliases[source.Alias.Text]
			if taken && other != table {
				table = ""
			}
			o.aliases[source.Alias.Text] = table
		}
	}
}

func (o *statementShape) visitExpr(root *syntax.Expr) {
	holds(root, func(e *syntax.Expr) bool {
		if e.Query != nil {
			q := o.visitQuery(e.Query)
			if e.Kind == syntax.Exists && q.limit == wire.Unknown {
				q.limit = 1
			}
		}
		o.hidesEqualities = o.hidesEqualities || e.Query != nil && e.Kind != syntax.Subquery && e.Kind != syntax.Exists
		if isEquality(e) && holds(e.Args[0], isColumn) && holds(e.Args[1], isColumn) {
			o.equate(e.Args[0], e.Args[1])
		}
		return false
	})
}

// relation finds what the plan calls name, or nil for a derived table or an alias inside a view.
func (o *statementShape) relation(name string) *catalog.Relation {
	table, found := o.aliases[name]
	if found {
		name = table
	}
	return o.named(name)
}

func (o *statementShape) named(table string) *catalog.Relation {
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for _, relation := range o.relations {
			if same(relation.Table, table) {
				return relation
			}
		}
	}
	return nil
}

// storedRows takes a table that it cannot name to be the statement's largest.
func (o *statementShape) storedRows(relation *catalog.Relation) (rows float64) {
	for _, candidate := range o.relations {
		if candidate == relation || relation == nil || relation.Kind == catalog.View {
			rows = max(rows, float64(candidate.EstimatedRows))
		}
	}
	return rows
}

func number(e *syntax.Expr) float64 {
	if e != nil && e.Kind == syntax.Number {
		if value, err := strconv.ParseUint(e.Name, 10, 64); err == nil {
			return float64(value)
		}
	}
	return wire.Unknown
}
