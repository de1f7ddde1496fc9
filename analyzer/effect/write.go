package effect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// Write is an INSERT, REPLACE, UPDATE, DELETE or MERGE that the analyzer has accepted.
type Write struct {
	SQL, Verb string
	Node      *syntax.Write
	// Target is the relation that is written, and TargetName what the statement calls it.
	Target     *catalog.Relation
	TargetName string
	// With lists the CTEs that it sees.
	With      []*syntax.CTE
	Recursive bool
	// Shared says that the statement sets other tables too, whose new values this one's may read.
	Shared bool
	// Filled lists the columns that an INSERT gives values for, in order.
	Filled []string
	// Impure names the functions that may have an effect, and so must not run before the decision.
	Impure []string
}

// byChance are the functions that pick other rows each time.
var byChance = []string{"random", "rand", "random_normal", "tablesample"}

// writeWalk finds the rows that a write picks itself.
type writeWalk struct {
	*walk
	Write
	only bool
}

// Write follows a write to all that it changes.
func (g *Graph) Write(write Write) *Reach {
	node := write.Node
	x := &writeWalk{walk: g.newWalk(write.SQL), Write: write, only: node.Target != nil && node.Target.Only}
	x.target, x.with = g.table(write.Target.Name), x.readingWith()
	if node.Target != nil {
		x.alias = node.Target.Alias.Text
	}
	switch write.Verb {
	case "MERGE":
		x.merge()
	case "UPDATE":
		x.matched(catalog.Update, node.Set, x.filter)
		x.updateConflicts()
	case "DELETE":
		x.matched(catalog.Delete, nil, x.filter)
	default:
		x.insert()
	}
	return x.finish()
}

// readingWith is the WITH clause for our queries. A CTE that deletes becomes a query for the
// same rows. One that inserts or updates is left out, and whatever names it cannot run.
func (x *writeWalk) readingWith() string {
	var ctes []string
	for _, cte := range x.With {
		switch node := cte.Write; {
		case node == nil:
			ctes = append(ctes, x.text(cte.Span))
		case cte.Verb == "DELETE" && node.Returning != nil && node.From == nil && cte.Columns == nil:
			returned := x.SQL[node.Returning[0].Expr.Span.Start : cte.Span.End-len(")")]
			ctes = append(ctes, fmt.Sprintf("%s AS (SELECT %s FROM %s WHERE %s)",
				x.text(cte.Name.Span), returned, x.text(node.Target.Span), allOf(x.textOf(node.Where))))
		default:
			x.Impure = append(slices.Clip(x.Impure), cte.Name.Text)
		}
	}
	switch {
	case ctes == nil:
		return ""
	case x.Recursive:
		return "WITH RECURSIVE " + strings.Join(ctes, ", ")
	}
	return "WITH " + strings.Join(ctes, ", ")
}

func (x *writeWalk) text(span syntax.Span) string { return x.SQL[span.Start:span.End] }

func (x *writeWalk) textOf(e *syntax.Expr) string {
	if e == nil {
		return ""
	}
	return x.text(e.Span)
}

// cannotRun says why a query made of the statement's parts must not run early, if so.
func (x *writeWalk) cannotRun(sql string) string {
	if x.sql.mentions(x.with+" "+sql, x.Impure...) {
		return "finding them would run a function or a CTE that may have an effect"
	}
	return ""
}

// filter picks each row of the target that an UPDATE or DELETE matches, and that
// meets one more condition. It is empty where no query can.
func (x *writeWalk) filter(more string) string {
	node := x.Node
	where := allOf(x.textOf(node.Where), more)
	switch key := x.target.PrimaryKey(); {
	case len(node.From) == 0:
		return where
	case node.Target != nil:
		return "EXISTS (SELECT 1 FROM " + x.text(node.FromSpan) + " WHERE " + where + ")"
	case key != nil && node.Limit == nil:
		// In MySQL's form the target is one of the joined tables.
		inner := mapped(key, func(name string) string { return x.sql.QuoteQualified(x.TargetName, name) })
		return fmt.Sprintf("(%s) IN (SELECT %s FROM %s WHERE %s)",
			x.sql.list(key), strings.Join(inner, ", "), x.text(node.FromSpan), where)
	}
	return ""
}

// matched adds the change to the rows that a filter picks, and the steps that start from them.
func (x *writeWalk) matched(event catalog.Event, set []syntax.Assignment, filter func(more string) string) {
	node, columns := x.Node, x.assigned(set)
	c := x.newChange(x.target, x.only, event, Direct)
	from, picked := x.from(x.target, x.only), filter("")
	if node.Target != nil && node.Target.Partitions != nil {
		from = x.text(node.Target.Span)
	}
	rows := " FROM " + from + " WHERE " + picked + " " + x.text(node.TailSpan)
	c.query = func(items, lock string) (string, []*step) { return "SELECT " + items + rows + lock, nil }
	c.Columns, c.Uncounted, c.AtMost = columns, x.cannotRun(rows), node.Ignore || len(x.target.FilteredBy) > 0
	if picked == "" {
		c.Uncounted = "the write joins tables, and has a LIMIT or a target with no primary key"
	}

	start := step{table: x.target, only: x.only, event: event, cause: Direct, doubt: doubt{c.Uncounted, c.AtMost}}
	if x.sql.mentions(x.with+rows, byChance...) {
		start.add(doubt{uncounted: "the statement picks its rows by chance"})
	}
	limited := ""
	key := x.orderedKey()
	if key != nil {
		limited = fmt.Sprintf("(%s) IN (SELECT * FROM (SELECT %[1]s%s) AS locksql_limited)", x.sql.list(key), rows)
	} else if node.Limit != nil {
		// The engine may take any of the matching rows.
		start.loose, start.atMost = true, true
	}
	c.Arbitrary = start.loose || start.uncounted != ""
	whole := start
	whole.filters = []string{allOf(picked, limited)}
	x.throughViews(x.add(&whole), columns)

	// A foreign key acts only where its column gets another value.
	values := x.newValues(set)
	c.newValue = func(column string) string { return x.newValue(column, values[column]) }
	for _, column := range columns {
		changed, differs := start, x.differs(column, values[column])
		changed.cause, changed.columns = same, []string{column}
		changed.lateFilter = func() string { return allOf(filter(differs), limited) }
		changed.add(doubt{atMost: differs == ""})
		x.throughViews(x.add(&changed), changed.columns)
	}
}

// orderedKey is a key among the sort keys of a write with a LIMIT, which then takes the same rows each time.
func (x *writeWalk) orderedKey() []string {
	var sorted []string
	for _, key := range x.Node.OrderBy {
		if key.Kind == syntax.Column {
			sorted = append(sorted, x.columnName(key.Path))
		}
	}
	for _, index := range x.target.Indexes {
		if x.Node.Limit != nil && x.target.identifies(index) && within(index.Columns, sorted) {
			return index.Columns
		}
	}
	return nil
}

func (x *writeWalk) columnName(path syntax.Path) string {
	column := x.target.column(path.Last().Text)
	if column != nil {
		return column.Name
	}
	return path.Last().Text
}

func (x *writeWalk) assigned(set []syntax.Assignment) (columns []string) {
	for _, assignment := range set {
		columns = append(columns, mapped(assignment.Columns, x.columnName)...)
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// newValues gives each column of a SET its expression, or nil if it has none that can stand alone.
func (x *writeWalk) newValues(set []syntax.Assignment) map[string]*syntax.Expr {
	values := map[string]*syntax.Expr{}
	var earlier []string
	for _, assignment := range set {
		// On MySQL, a value sees the assignments before it.
		alone := assignment.Subscripts == nil && (!x.Shared || isConstant(assignment.Value)) &&
			(x.sql.Dialect != syntax.MySQL || !x.sql.mentions(x.textOf(assignment.Value), earlier...))
		for i, column := range mapped(assignment.Columns, x.columnName) {
			values[column], earlier = nil, append(earlier, column)
			switch {
			case alone && len(assignment.Columns) == 1:
				values[column] = assignment.Value
			case alone && assignment.Value.Kind == syntax.Row:
				values[column] = assignment.Value.Args[i]
			}
		}
	}
	return values
}

// isForeseeable reports whether a query can tell what an UPDATE's value will be.
func (x *writeWalk) isForeseeable(value *syntax.Expr) bool {
	return x.Verb == "UPDATE" && value != nil && value.Kind != syntax.Default &&
		!x.sql.mentions(x.textOf(value), slices.Concat(x.Impure, byChance)...)
}

// differs tests whether an UPDATE gives a column another value. It is empty where that cannot be told.
func (x *writeWalk) differs(column string, value *syntax.Expr) string {
	if !x.isForeseeable(value) {
		return ""
	}
	return fmt.Sprintf(x.sql.differs, x.sql.QuoteQualified(x.TargetName, column), x.textOf(value))
}

func (x *writeWalk) newValue(column string, value *syntax.Expr) string {
	node, text := x.Node, x.textOf(value)
	switch {
	case !x.isForeseeable(value) || x.target.column(column) == nil:
		return ""
	case len(node.From) == 0, isConstant(value):
	case node.Target == nil:
		return ""
	default:
		text = fmt.Sprintf("(SELECT %s FROM %s WHERE %s LIMIT 1)", text, x.text(node.FromSpan), allOf(x.textOf(node.Where)))
	}
	if x.sql.Dialect == syntax.Postgres {
		return "CAST(" + text + " AS " + x.target.column(column).Type + ")"
	}
	return text
}

// stored returns the table that takes a write to the target, and its names for the target's
// columns. It is nil where a trigger takes the write, or a view cannot be followed.
func (x *writeWalk) stored(event catalog.Event, columns []string) (t *table, only bool, names map[string]string) {
	t, only, names = x.target, x.only, map[string]string{}
	for _, c := range t.Columns {
		names[c.Name] = c.Name
	}
	takesOver := func(trigger catalog.Trigger) bool { return trigger.Instead && trigger.Events&event != 0 }
	for seen := map[*table]bool{}; t.Kind == catalog.View; {
		x.note([]*table{t}, event, columns, false)
		if slices.ContainsFunc(t.Triggers, takesOver) {
			return nil, false, nil
		}
		base, baseOnly, baseNames := x.behind(t)
		if base == nil || seen[base] {
			if !slices.Contains(x.reach.Opaque, t.Relation) {
				x.reach.Opaque = append(x.reach.Opaque, t.Relation)
			}
			return nil, false, nil
		}
		for own, name := range names {
			names[own] = baseNames[name]
		}
		t, only, seen[base] = base, baseOnly, true
	}
	return t, only, names
}

// throughViews carries a step on a view over to the table behind it, by a key that the view shows.
func (x *writeWalk) throughViews(s *step, columns []string) {
	if x.target.Kind != catalog.View {
		return
	}
	t, only, names := x.stored(s.event, columns)
	if t == nil {
		return
	}
	next := x.add(&step{table: t, only: only, event: s.event, cause: s.cause, loose: s.loose})
	next.columns = mapped(s.columns, func(name string) string { return names[name] })
	shown := map[string]string{}
	for _, c := range x.target.Columns {
		shown[names[c.Name]] = c.Name
	}
	for _, index := range t.Indexes {
		theirs := mapped(index.Columns, func(name string) string { return shown[name] })
		if t.identifies(index) && !slices.Contains(theirs, "") {
			next.link(link{from: s, theirs: theirs, ours: index.Columns})
			return
		}
	}
	next.uncounted = "view " + x.target.String() + " shows no key of " + t.String()
}

func (x *writeWalk) insert() {
	c := x.inserted()
	q := x.Node.Rows
	c.AtMost, c.Filled, c.offered = x.Node.Ignore || x.Node.Upserts != nil, x.Filled, x.offeredFor
	switch {
	case q == nil:
		c.Listed = 1
	case isList(q):
		c.Listed = int64(len(q.Values))
	default:
		rows := x.text(q.Span)
		c.Uncounted = x.cannotRun(rows)
		c.query = func(_, _ string) (string, []*step) { return x.named(x.Filled, rows, "1 AS one"), nil }
	}
	x.insertConflicts()
}

func (x *writeWalk) inserted() *Change {
	t, _, _ := x.stored(catalog.Insert, nil)
	if t != nil {
		x.note(t.family(t.hasHeirs()), catalog.Insert, nil, false)
	}
	return x.newChange(x.target, true, catalog.Insert, Direct)
}

func isConstant(e *syntax.Expr) bool {
	return e.Kind == syntax.String || e.Kind == syntax.Number || e.Kind == syntax.Null
}

func isList(q *syntax.Query) bool {
	return q.Values != nil && q.With == nil && q.OrderBy == nil && q.Limit == nil && q.Offset == nil
}

// named selects items from a query whose columns get new names.
func (x *writeWalk) named(columns []string, query, items string) string {
	return fmt.Sprintf("WITH %snew (%s) AS (%s) SELECT %s FROM %[1]snew", x.prefix, x.sql.list(columns), query, items)
}

func (x *writeWalk) merge() {
	source, on := x.text(x.Node.FromSpan), x.textOf(x.Node.Where)
	partner := func(more string) string { return "EXISTS (SELECT 1 FROM " + source + " WHERE " + allOf(on, more) + ")" }
	for _, verb := range []string{"DELETE", "UPDATE"} {
		var picks []string
		paired, unpaired := x.takes(syntax.Matched, verb), x.takes(syntax.OnlyInTarget, verb)
		if paired != "" {
			picks = append(picks, partner(paired))
		}
		if unpaired != "" {
			picks = append(picks, "NOT "+partner("")+" AND "+unpaired)
		}
		var set []syntax.Assignment
		for _, branch := range x.Node.Branches {
			if branch.Verb == verb {
				set = append(set, branch.Action.Set...)
			}
		}
		if picks != nil {
			x.matched(catalog.EventsNamed(verb), set, func(string) string { return "(" + strings.Join(picks, " OR ") + ")" })
		}
	}
	takes := x.takes(syntax.OnlyInSource, "INSERT")
	if takes != "" {
		c := x.inserted()
		rows := fmt.Sprintf("SELECT 1 FROM %s WHERE NOT EXISTS (SELECT 1 FROM %s WHERE %s) AND %s",
			source, x.from(x.target, x.only), on, takes)
		c.Uncounted, c.query = x.cannotRun(rows), func(_, _ string) (string, []*step) { return rows, nil }
	}
}

// takes says in SQL whether the first branch of a MERGE that fits a row has a verb. It is empty if none can.
func (x *writeWalk) takes(when syntax.Pairing, verb string) string {
	cases, found := "CASE", false
	for _, branch := range x.Node.Branches {
		if branch.When == when {
			found = found || branch.Verb == verb
			cases += fmt.Sprintf(" WHEN %s THEN %t", allOf(x.textOf(branch.Condition)), branch.Verb == verb)
		}
	}
	if !found {
		return ""
	}
	return cases + " END"
}
