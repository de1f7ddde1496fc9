package twin

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// write is an INSERT, UPDATE, DELETE, upsert or MERGE on one of the stored tables.
func (g *generator) write() string {
	table := pick(g, slices.DeleteFunc(slices.Clone(g.relations), func(r relation) bool { return r.rows == 0 && r.name != "v" })...)
	if (table.name == "vaults" || table.name == "shards") && g.chance(60) {
		return g.write() // most writes to these are probes
	}
	s := scope{columns: qualified(table.name, table.columns), depth: g.IntN(2)}
	settable := slices.DeleteFunc(slices.Clone(table.columns[1:]), func(c column) bool { return c.generated })
	g.Shuffle(len(settable), func(i, j int) { settable[i], settable[j] = settable[j], settable[i] })
	targets, row := settable[:min(len(settable), 1+g.IntN(2))], 1+g.IntN(8)
	assignments := func() string {
		return joinEach(targets, func(c column) string { return c.name + " = " + g.stored(s, table, c, row) })
	}
	switch roll := g.IntN(100); {
	case roll < 15 && !g.on("sqlite"):
		return g.joinedWrite(table, s, targets, row)
	case roll < 50:
		return "UPDATE " + g.lenient() + table.name + " SET " + assignments() + g.where(s, row) + g.returning(s, "postgres,sqlite")
	case roll < 62:
		return "DELETE FROM " + table.name + g.where(s, row) + g.returning(s, "postgres,sqlite,mariadb")
	case roll < 72:
		from, source := g.table(scope{})
		if len(source.key) == 0 {
			return g.write()
		}
		values := joinEach(targets, func(c column) string { return g.stored(source, table, c, row) })
		return fmt.Sprintf("INSERT INTO %s (id, %s) SELECT %s + %d, %s FROM %s WHERE %s", table.name, names(targets),
			source.key[0], 200*(1+g.IntN(1000)), values, from, g.condition(source, 1).sql) + g.returning(s, "postgres,sqlite,mariadb")
	}
	verb, upsert := "INSERT "+g.lenient(), ""
	id := pick(g, row, 20+g.IntN(1000))
	switch roll := g.IntN(100); {
	case roll < 15 && !g.on("postgres"):
		verb = "REPLACE "
	case roll < 60 && g.on("mysql,mariadb"):
		upsert = " ON DUPLICATE KEY UPDATE " + assignments()
	case roll < 50:
		upsert = " ON CONFLICT (id) DO UPDATE SET " + assignments() + pick(g, "", " WHERE "+g.condition(s, 0).sql)
	case roll < 60:
		upsert = " ON CONFLICT DO NOTHING"
	}
	values := joinEach(targets, func(c column) string { return g.stored(scope{depth: s.depth}, table, c, row) })
	return fmt.Sprintf("%sINTO %s (id, %s) VALUES (%d, %s)%s", verb, table.name, names(targets), id, values, upsert) + g.returning(s, "postgres,sqlite,mariadb")
}

// joinedWrite pairs each row of a table with at most one of another.
func (g *generator) joinedWrite(table relation, own scope, targets []column, row int) string {
	from, other := g.table(scope{})
	if len(other.key) == 0 {
		return g.write()
	}
	both := scope{columns: slices.Concat(own.columns, other.columns), depth: own.depth}
	on := fmt.Sprintf(" ON %s.id + %d = %s", table.name, pick(g, 0, 0, 3), other.key[0])
	set := func(qualifier string) string {
		return " SET " + joinEach(targets, func(c column) string { return qualifier + c.name + " = " + g.stored(both, table, c, row) })
	}
	if !g.on("postgres") {
		join := table.name + pick(g, " JOIN ", " LEFT JOIN ") + from + on
		where := fmt.Sprintf(" WHERE %s.id = %d", table.name, row) + pick(g, "", " AND "+g.condition(both, 0).sql)
		return pick(g, "UPDATE "+join+set(table.name+"."), "DELETE "+table.name+" FROM "+join) + where
	}
	values := joinEach(targets, func(c column) string { return g.stored(other, table, c, row) })
	return fmt.Sprintf("MERGE INTO %s USING %s%s WHEN MATCHED AND %s THEN %s", table.name, from, on,
		pick(g, fmt.Sprintf("%s.id = %d", table.name, row), g.condition(both, 0).sql), pick(g, "UPDATE"+set(""), "DELETE")) +
		pick(g, "", fmt.Sprintf(" WHEN NOT MATCHED THEN INSERT (id, %s) VALUES (%s + %d, %s)", names(targets), other.key[0], 200*(1+g.IntN(1000)), values))
}

// lenient turns a broken constraint from an error into a smaller count.
func (g *generator) lenient() string {
	switch {
	case g.on("postgres") || g.chance(85):
		return ""
	case g.on("sqlite"):
		return pick(g, "OR IGNORE ", "OR REPLACE ")
	}
	return "IGNORE "
}

// stored is a value for a column. For an unvetted one it is often a guess that is right in one twin.
func (g *generator) stored(s scope, table relation, c column, row int) string {
	g.touches = g.touches || c.hidden()
	switch {
	case c.class == masked && !g.chance(g.daring):
		return "NULL"
	case c.class == unvetted && g.chance(70):
		return original.cell(table.name, c, pick(g, row, row, row%8+1))
	case g.chance(50):
		return g.constant(c.kind)
	}
	return g.expr(s, c.kind, 1).sql
}

func (g *generator) where(s scope, row int) string {
	byKey := " WHERE id = " + strconv.Itoa(row)
	if g.chance(10) {
		return byKey + " AND " + g.guess(s, row).sql
	}
	return pick(g, byKey, byKey, byKey+" AND "+g.condition(s, 0).sql, " WHERE id < 9 AND "+g.condition(s, 1).sql)
}

func (g *generator) returning(s scope, engines string) string {
	if !g.on(engines) || g.chance(25) {
		return ""
	}
	var list selectList
	s.depth = 0
	for _, k := range g.kinds() {
		list.add(g, k, pick(g, g.column(s, k, 80), g.column(s, k, 80), g.expr(s, k, 1)))
	}
	return " RETURNING " + pick(g, "*", strings.Join(list.items, ", "), strings.Join(list.items, ", "))
}
