package twin

import "slices"

// table is one stored relation or CTE under a new alias.
func (g *generator) table(outer scope) (string, scope) {
	r, s, alias := pick(g, g.relations...), scope{depth: outer.depth}, g.fresh("t")
	// Only a simple read is inert on rows that are stored in a hidden order, or on most views of MySQL.
	keepsOrder := r.name == "vaults" || r.name == "shards" || r.rows == 0 && g.on("mysql,mariadb")
	if r.reveals && g.daring == 0 || keepsOrder && g.chance(75) || g.chance(25) {
		r = g.relations[g.IntN(2)]
	}
	if len(g.ctes) > 0 && g.chance(60) {
		r = pick(g, g.ctes...)
	} else {
		s.key = []string{alias + ".id"}
	}
	g.reveals = g.reveals || r.reveals
	s.columns = qualified(alias, r.columns)
	return r.name + " " + alias, s
}

func qualified(alias string, columns []column) []column {
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].table = alias
	}
	return columns
}

// source is a table or a subquery. Lateral is what the subquery may name.
func (g *generator) source(depth int, lateral []column) (string, scope) {
	if depth == 0 || !g.chance(30) {
		return g.table(scope{depth: depth})
	}
	prefix, alias, list := "(", g.fresh("d"), ""
	if len(lateral) > 0 && g.on("postgres,mysql") && g.chance(50) {
		prefix = "LATERAL ("
	} else {
		lateral = nil
	}
	q := g.query(scope{columns: lateral, depth: depth - 1}, request{kinds: g.kinds(), bare: 60})
	if g.on("postgres,mysql") && g.chance(30) {
		for i := range q.columns {
			q.columns[i].name = g.label(q.columns[:i])
		}
		list = " (" + names(q.columns) + ")"
	}
	return prefix + q.sql + ") " + alias + list, scope{columns: qualified(alias, q.columns), depth: depth}
}

func (g *generator) from(depth int) (string, scope) {
	from, s := g.source(depth, nil)
	for joins := 0; joins < 2 && g.chance(35-20*joins); joins++ {
		if g.chance(15) {
			alias := g.fresh("f")
			from += " CROSS JOIN " + g.form(scope{columns: s.columns}, "table", 0).sql + " " + alias
			if g.on("postgres") {
				from += " (value)"
			}
			s.columns, s.key = append(s.columns, column{table: alias, name: "value", kind: text}), nil
			continue
		}
		source, right := g.source(depth, s.columns)
		both := scope{columns: slices.Concat(s.columns, right.columns), depth: depth}
		if len(s.key) > 0 && len(right.key) > 0 {
			both.key = slices.Concat(s.key, right.key)
		}
		join := pick(g, " JOIN ", " JOIN ", " LEFT JOIN ", " LEFT JOIN ", " RIGHT JOIN ")
		if g.on("postgres,sqlite") && g.chance(10) {
			join = " FULL JOIN "
		}
		k := pick(g, integer, integer, text)
		switch roll := g.IntN(100); {
		case roll < 15 && joins == 0 && len(both.key) > 0:
			from += join + source + " USING (id)"
		case roll < 25 && joins == 0 && g.daring > 0:
			from += " NATURAL" + join + source
		default:
			from += join + source + " ON " + g.joinKey(s, k) + " = " + g.joinKey(right, k)
			if g.chance(25) {
				from += " AND " + g.condition(scope{columns: both.columns}, 0).sql
			}
		}
		s = both
	}
	return from, s
}

func (g *generator) joinKey(s scope, k kind) string {
	s.columns = slices.Repeat(s.columns, 2) // so that names are qualified
	return g.column(s, k, g.daring).sql
}
