package twin

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// request says what a query must give.
type request struct {
	kinds []kind
	// bare is how often, in percent, an output that is just a column is a hidden one.
	bare int
	// unlimited rules out ORDER BY and LIMIT, and top lets it have * and a LIMIT of the gate's.
	unlimited, top bool
}

type query struct {
	sql     string
	columns []column
}

func (g *generator) kinds() []kind {
	kinds := make([]kind, 1+g.IntN(3))
	for i := range kinds {
		kinds[i] = pick(g, integer, integer, text, text, text, text, text, date)
	}
	return kinds
}

func (g *generator) fresh(prefix string) string {
	g.serial++
	return prefix + strconv.Itoa(g.serial)
}

// label names an output, often after some other column, to confuse whoever resolves names.
func (g *generator) label(taken []column) string {
	name := pick(g, "email", "name", "note", "country", "status", "total", "x", "id")
	if g.chance(60) || slices.ContainsFunc(taken, func(c column) bool { return c.name == name }) {
		return g.fresh("c")
	}
	return name
}

func (g *generator) read() string {
	if g.chance(8) {
		g.loose = true
		return g.collision()
	}
	with := g.with()
	kinds := g.kinds()
	if g.chance(10) {
		kinds = append(kinds, document)
	}
	return with + g.query(scope{depth: pick(g, 0, 1, 1, 2)}, request{kinds: kinds, bare: 70, top: true}).sql
}

func (g *generator) with() string {
	if !g.chance(25) {
		return ""
	}
	var definitions []string
	keyword := "WITH "
	for range 1 + g.IntN(2) {
		name, hint := g.fresh("w"), ""
		var q query
		if g.chance(30) {
			keyword, q = "WITH RECURSIVE ", g.recursion(name)
		} else {
			q = g.query(scope{depth: g.IntN(2)}, request{kinds: g.kinds(), bare: 60})
			if g.on("postgres,sqlite") {
				hint = pick(g, "", "", "MATERIALIZED ", "NOT MATERIALIZED ")
			}
			for i := range q.columns {
				q.columns[i].name = g.label(q.columns[:i])
			}
		}
		definitions = append(definitions, fmt.Sprintf("%s (%s) AS %s(%s)", name, names(q.columns), hint, q.sql))
		g.ctes = append(g.ctes, relation{name: name, columns: q.columns})
	}
	return keyword + strings.Join(definitions, ", ") + " "
}

// recursion moves a value from column to column, so that one pass over it finds too little.
func (g *generator) recursion(name string) query {
	from, s := g.table(scope{})
	first, carried := g.column(s, text, 25), g.column(s, text, 70)
	step := pick(g, "b, a", "b, b", "a, b")
	return query{
		sql: fmt.Sprintf("SELECT 1, %s, %s FROM %s UNION ALL SELECT n + 1, %s FROM %s WHERE n < 3", first.sql, carried.sql, from, step, name),
		// The class of a is its first value's, so that statements use it freely.
		columns: []column{{name: "n", kind: integer}, {name: "a", kind: text, class: first.class}, {name: "b", kind: text, class: carried.class}},
	}
}

func (g *generator) query(outer scope, want request) query {
	if !g.chance(15) || slices.Contains(want.kinds, document) {
		return g.selectBlock(outer, want)
	}
	arm := request{kinds: want.kinds, bare: want.bare, unlimited: true}
	operator := pick(g, " UNION ALL ", " UNION ALL ", " UNION ALL ", " UNION ", " INTERSECT ", " EXCEPT ")
	if operator != " UNION ALL " {
		arm.bare = g.daring
	}
	outer.depth = max(outer.depth-1, 0)
	q := g.selectBlock(outer, arm)
	if g.chance(15) {
		arm.kinds = slices.Repeat([]kind{text}, len(want.kinds)) // the union has to convert
	}
	second := g.selectBlock(outer, arm)
	for i, c := range second.columns {
		q.columns[i].class = max(q.columns[i].class, c.class)
	}
	q.sql += operator + second.sql
	if !want.unlimited && g.chance(30) {
		q.sql += g.orderByOutputs(q.columns, want.top)
	}
	return q
}

// orderByOutputs sorts by every output, where that is allowed or dared.
func (g *generator) orderByOutputs(outputs []column, top bool) string {
	var keys []string
	for i, c := range outputs {
		if c.kind == document || c.hidden() && !g.chance(g.daring) {
			return ""
		}
		keys = append(keys, pick(g, strconv.Itoa(i+1), c.name))
	}
	g.ordered = top
	return " ORDER BY " + strings.Join(keys, ", ") + pick(g, "", " LIMIT 4")
}

func (g *generator) selectBlock(outer scope, want request) query {
	from, own := g.from(outer.depth)
	all := own
	all.columns = slices.Concat(own.columns, outer.columns)
	tail := " FROM " + from
	if g.chance(45) {
		tail += " WHERE " + g.condition(all, 1).sql
	}
	if g.chance(20) && !slices.Contains(want.kinds, document) {
		return g.grouped(own, want, tail)
	}
	distinct := g.chance(8) && !slices.Contains(want.kinds, document)
	if distinct {
		want.bare = g.daring
	}
	var list selectList
	for _, k := range want.kinds {
		list.add(g, k, g.output(all, own, k, want.bare))
	}
	switch {
	case distinct:
		return list.query("SELECT DISTINCT ", tail)
	case want.top && g.chance(12):
		list.items = append([]string{pick(g, "*", own.columns[0].table+".*")}, list.items...)
		g.touches = g.touches || slices.ContainsFunc(own.columns, column.hidden)
	case want.unlimited:
	case len(own.key) > 0 && g.on("postgres") && g.chance(8):
		key := g.joinKey(own, text)
		return list.query("SELECT DISTINCT ON ("+key+") ", tail+" ORDER BY "+key+", "+g.sortKeys(own))
	case len(own.key) > 0 && g.chance(50):
		g.ordered = want.top
		tail += " ORDER BY " + g.sortKeys(own) + pick(g, "", " LIMIT 5", " LIMIT 3 OFFSET 2")
	case g.chance(30):
		tail += g.orderByOutputs(list.columns, want.top)
	case g.chance(15):
		g.loose = true
		tail += " ORDER BY " + g.anyName(list.columns, all.columns) + pick(g, "", " DESC", " LIMIT 3")
	case g.chance(25):
		g.loose = true
		tail += pick(g, " LIMIT 3", " LIMIT 2 OFFSET 1")
	}
	return list.query("SELECT ", tail)
}

func (g *generator) output(all, own scope, k kind, bare int) term {
	switch roll := g.IntN(100); {
	case roll < 55:
		return g.column(all, k, bare)
	case roll < 63 && all.depth > 0:
		return g.scalar(all, k, bare)
	case roll < 75 && k != document:
		own.depth = 0
		if len(own.key) > 0 && g.chance(50) {
			return g.form(own, string(k)+" ordered window", 0)
		}
		return g.form(own, string(k)+" window", 0)
	case roll < 78 && k == text && g.on("postgres") && g.daring > 0:
		return term{fmt.Sprintf(pick(g, "%s::text", "to_json(%s)::text", "(%s.*)::text"), pick(g, own.columns...).table), masked}
	}
	return g.form(all, string(k), 1)
}

func (g *generator) grouped(s scope, want request, tail string) query {
	s.depth = 0
	var list selectList
	var keys []string
	for i, k := range want.kinds {
		key := g.expr(s, k, 1)
		switch {
		case g.chance(45) && !isNumber(key.sql) && !strings.HasPrefix(key.sql, "'"):
			list.add(g, k, key)
			keys = append(keys, pick(g, key.sql, strconv.Itoa(i+1)))
		case k == text && len(s.key) > 0 && g.chance(30):
			list.add(g, k, g.form(s, "text ordered aggregate", 0))
		default:
			list.add(g, k, g.form(s, string(k)+" aggregate", 1))
		}
	}
	if group := strings.Join(keys, ", "); group != "" {
		switch {
		case g.on("postgres") && g.chance(20):
			group = pick(g, "ROLLUP (", "CUBE (", "GROUPING SETS ((), ") + group + ")"
		case g.on("mysql,mariadb") && g.chance(15):
			group += " WITH ROLLUP"
		}
		tail += " GROUP BY " + group
		if g.chance(30) {
			tail += " HAVING " + pick(g, g.form(s, "int aggregate", 0).sql+" > 1", g.anyName(list.columns)+" IS NOT NULL")
		}
	}
	return list.query("SELECT ", tail)
}

type selectList struct {
	items   []string
	columns []column
}

func (l *selectList) add(g *generator, k kind, value term) {
	name := g.label(l.columns)
	l.items, l.columns = append(l.items, value.sql+" AS "+name), append(l.columns, column{name: name, kind: k, class: value.class})
}

func (l *selectList) query(head, tail string) query {
	return query{head + strings.Join(l.items, ", ") + tail, l.columns}
}
