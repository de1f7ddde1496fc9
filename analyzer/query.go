package analyzer

import (
	"math"
	"strconv"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// query returns the columns of q, which the caller may change. S has no rows of its own.
func (w *walker) query(s scope, q *syntax.Query) (fields []field) {
	if q.With != nil {
		s.ctes = w.with(&s, q.With, q.Span)
	}
	switch {
	case q.Select != nil:
		fields = w.selectBlock(s, q)
	case q.Values != nil:
		fields = w.values(s.in(inSelect, aliasesHidden), q.Values)
	default:
		fields = w.setOperation(s, q)
	}
	if q.Select == nil && len(q.OrderBy) > 0 {
		w.orderResult(s.in(inOrderBy, aliasesHidden), fields, q.OrderBy)
	}
	for _, bound := range [...]*syntax.Expr{q.Limit, q.Offset} {
		if bound != nil && bound.Kind != syntax.Number {
			w.consume(s.in(inLimit, aliasesHidden), bound)
		}
	}
	return fields
}

func (w *walker) values(s *scope, rows [][]*syntax.Expr) []field {
	fields := make([]field, len(rows[0]))
	for r, row := range rows {
		if len(row) != len(fields) {
			panic(refusal.New(refusal.InvalidSQL, "the rows of VALUES differ in length"))
		}
		for i, e := range row {
			if e.Kind == syntax.Star {
				panic(w.uncounted(e.Span))
			}
			if v := w.expr(s, e); r == 0 {
				fields[i] = field{name: w.valuesName(i, e), value: v, vague: w.dialect != syntax.Postgres}
			} else {
				fields[i].value = w.stack(fields[i].value, v)
			}
		}
	}
	return fields
}

func (w *walker) valuesName(i int, first *syntax.Expr) string {
	switch w.catalog.Engine {
	case catalog.MySQL:
		return "column_" + strconv.Itoa(i)
	case catalog.MariaDB:
		if first.Kind == syntax.String {
			return first.Name
		}
		name, _ := w.itemName(first, nil)
		return name
	default:
		return "column" + strconv.Itoa(i+1)
	}
}

// stack puts two values in one column, as UNION ALL does. Converting a hidden
// value to the other's type can fail, or change it so that no detector knows it.
func (w *walker) stack(a, b value) value {
	v := w.either(a, b)
	if v.shape == "" && v.hidden() {
		w.steer(&v, "converted by a union")
		if v.masked() {
			v.mask = catalog.MaskRedact
		}
	}
	return v
}

func (w *walker) setOperation(s scope, q *syntax.Query) []field {
	fields := w.query(s, q.Arms[0])
	compares := q.Op != syntax.Union || !q.All
	for _, arm := range q.Arms[1:] {
		next := w.query(s, arm)
		if len(next) != len(fields) {
			panic(w.refusal(refusal.InvalidSQL, q.OpSpan, "the queries of %s have %d and %d columns", q.Op, len(fields), len(next)))
		}
		w.spend(len(fields))
		for i := range fields {
			if compares {
				fields[i].value = w.either(fields[i].value, next[i].value)
				w.compareRows(s.in(inSetOp, aliasesHidden), &fields[i].value, q.OpSpan)
			} else {
				fields[i].value = w.stack(fields[i].value, next[i].value)
			}
		}
	}
	return fields
}

func (w *walker) compareRows(s *scope, v *value, at syntax.Span) {
	if !v.comparable() {
		w.use(s, v, inSetOp, at)
		return
	}
	w.steer(v, s.clause.name)
	if v.shape == "" {
		v.mask = catalog.MaskRedact
	}
	if !s.exempt {
		w.warn("a set operation compares masked values of " + v.culprit().String() + ": no k-anonymity count covers it")
	}
}

// orderResult is the ORDER BY of a set operation or of VALUES, which sees the result's columns.
func (w *walker) orderResult(s *scope, fields []field, keys []*syntax.Expr) {
	s.rows.columns = [][]field{fields}
	for _, key := range keys {
		found := w.positional(fields, key)
		switch {
		case found.first != nil:
		case w.dialect == syntax.SQLite:
			found = w.sqliteResultKey(fields, key)
		default:
			w.resultKey(s, key)
			continue
		}
		w.use(s, &found.value, inOrderBy, key.Span)
	}
}

// resultKey keeps MySQL from reading an outer query here, on which version 8.4 can crash.
func (w *walker) resultKey(s *scope, key *syntax.Expr) {
	reach := w.reach
	w.reach = math.MaxInt
	if w.consume(s, key); w.dialect == syntax.MySQL && w.reach < s.depth {
		panic(w.refusal(refusal.UnsupportedSyntax, key.Span, "the ORDER BY of a union or a bracketed query reads an outer query").
			WithHint("select from it as a subquery, and order that"))
	}
	w.reach = min(reach, w.reach)
}

// sqliteResultKey follows SQLite, which matches a key against the aliases and the
// expressions of each arm in turn. A key that the first arm does not settle may be any column.
func (w *walker) sqliteResultKey(fields []field, key *syntax.Expr) (found candidates) {
	if core, _ := keyCore(key); core.Kind == syntax.Column && len(core.Path) == 1 {
		name := core.Path[0].Text
		for i := range fields {
			if f := &fields[i]; f.aliased && w.sameColumn(f.name, name) {
				return candidates{value: f.value, first: f}
			}
		}
		for i := range fields {
			if f := &fields[i]; f.ref != nil && w.sameColumn(f.ref.name, name) {
				found.value, found.first = w.either(f.value, found.value), f
			}
		}
	}
	if found.first == nil {
		return w.anyOf(fields)
	}
	return found
}

func (w *walker) anyOf(fields []field) (found candidates) {
	w.spend(len(fields))
	for i := range fields {
		w.absorb(&found.value, &fields[i].value)
		found.first = &fields[i]
	}
	found.traits |= blended
	return found
}

// keyCore strips what an engine may see through when it reads a sort or group key.
func keyCore(key *syntax.Expr) (core *syntax.Expr, signed bool) {
	for {
		switch {
		case key.Kind == syntax.Collate:
		case key.Kind == syntax.Operator && len(key.Args) == 1 && (key.Name == "+" || key.Name == "-"),
			key.Kind == syntax.Call && len(key.Args) > 0 && (key.Name == "likely" || key.Name == "unlikely" || key.Name == "likelihood"):
			signed = true
		default:
			return key, signed
		}
		key = key.Args[0]
	}
}

// positional finds the column that a key names by number. Engines also read +1,
// 0x1 and TRUE as numbers, each in its own way, so those may be any column.
func (w *walker) positional(fields []field, key *syntax.Expr) candidates {
	core, signed := keyCore(key)
	if core.Kind != syntax.Number && core.Kind != syntax.Bits && (core.Kind != syntax.Boolean || w.dialect != syntax.MySQL) {
		return candidates{}
	}
	position, plain := wholeNumber(core)
	if signed || !plain {
		return w.anyOf(fields)
	}
	if position < 1 || position > int64(len(fields)) {
		panic(w.refusal(refusal.InvalidSQL, key.Span, "the position is not that of a column: there are %d", len(fields)))
	}
	return candidates{value: fields[position-1].value, first: &fields[position-1]}
}
