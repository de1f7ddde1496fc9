package analyzer

import (
	"math"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
)

// query returns the columns of q, which the caller may change. S has no rows of its own.
func (w *walker) query(s scope, q *syntax.Query) (fields []field) {
	if q.With != nil {
		s.ctes = w.with(&s, q.With, q.Span)
	}
	sortsResult := q.Select == nil && len(q.OrderBy) > 0
	if sortsResult {
		s.arms = new([][]field)
	}
	switch {
	case q.Select != nil:
		fields = w.selectBlock(s, q)
	case q.Values != nil:
		fields = w.values(s.in(inSelect), q.Values)
	default:
		fields = w.setOperation(s, q)
	}
	if sortsResult {
		w.orderResult(w.enter(&s, inOrderBy), fields, q.OrderBy)
	}
	for _, bound := range [...]*syntax.Expr{q.Limit, q.Offset} {
		if bound != nil && bound.Kind != syntax.Number {
			w.useExpr(s.in(inLimit), bound)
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
				panic(w.refuseUnknownWidth(e.Span))
			}
			v := w.expr(s, e)
			if r == 0 {
				fields[i] = field{name: w.valuesName(i, e), value: v, guessed: !w.does(labelsByRule)}
			} else {
				fields[i].value = w.unionAll(fields[i].value, v)
			}
		}
	}
	if s.arms != nil {
		*s.arms = append(*s.arms, slices.Clone(fields))
	}
	return fields
}

// unionAll puts two values in one column, as UNION ALL does. Converting a hidden
// value to the other's type can fail, or change it so that no detector knows it.
func (w *walker) unionAll(a, b value) value {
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
			panic(w.refusal(refusal.InvalidSQL, q.OpSpan, "the queries of %s have %d and %d columns", q.Op, len(fields),
				len(next)))
		}
		w.spend(len(fields))
		for i := range fields {
			fields[i].item = nil
			if compares {
				fields[i].value = w.either(fields[i].value, next[i].value)
				w.compareRows(s.in(inSetOp), &fields[i].value, q.OpSpan)
			} else {
				fields[i].value = w.unionAll(fields[i].value, next[i].value)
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
		w.warn("a set operation compares masked values of " + v.maskedSource().String() +
			": no k-anonymity count covers it")
	}
}

// orderResult is the ORDER BY of a set operation or of VALUES, which sees the result's columns.
func (w *walker) orderResult(s *scope, fields []field, keys []*syntax.Expr) {
	s.rows.columns = [][]field{fields}
	for _, key := range keys {
		found := w.positional(fields, key)
		if found.first == nil {
			found = w.armKey(*s.arms, fields, key)
			// SQLite does not compute a key: it looks for an arm that selects the same expression.
			if !w.does(matchesUnionKeys) {
				w.resultKey(s, key)
			} else if found.first == nil {
				found = w.anyOf(fields)
			}
		}
		w.use(s, &found.value, inOrderBy, key.Span)
	}
}

// armKey finds the columns of a result for which some arm selects, or may select, a value of the key's name.
func (w *walker) armKey(arms [][]field, fields []field, key *syntax.Expr) (found candidates) {
	core, _ := keyCore(key)
	if core.Kind != syntax.Column {
		return found
	}
	name := core.Path.Last().Text
	anyColumn := w.does(matchesUnionKeys) && (!isWord(name) || slices.Contains(rowIDNames, lowerASCII(name)))
	w.spend(len(arms) * len(fields))
	for i := range fields {
		if anyColumn || slices.ContainsFunc(arms, func(arm []field) bool { return w.maySelect(&arm[i], name) }) {
			w.consider(&found, &field{value: fields[i].value})
		}
	}
	return found
}

// resultKey analyses a key that is computed from a result's columns. MariaDB 10.11 and MySQL 8.4 can crash
// when it reads anything else.
func (w *walker) resultKey(s *scope, key *syntax.Expr) {
	outerRead := w.outermostRead
	w.outermostRead = math.MaxInt
	w.useExpr(s, key)
	if w.does(crashesOnUnionKeys) && (w.outermostRead < s.depth || holdsSubquery(key)) {
		panic(w.refusal(refusal.UnsupportedSyntax, key.Span,
			"the ORDER BY of a union or a bracketed query holds a subquery, or reads an outer query").
			WithHint("select from it as a subquery, and order that"))
	}
	w.outermostRead = min(outerRead, w.outermostRead)
}

func holdsSubquery(e *syntax.Expr) bool {
	return e.Query != nil || slices.ContainsFunc(slices.Collect(e.Operands()), holdsSubquery)
}

// keyCore strips what an engine may see through when it reads a sort or group key.
func keyCore(key *syntax.Expr) (core *syntax.Expr, signed bool) {
	for {
		switch {
		case key.Kind == syntax.Collate:
		case key.Kind == syntax.Operator && len(key.Args) == 1 && (key.Name == "+" || key.Name == "-"),
			key.Kind == syntax.Call && len(key.Args) > 0 &&
				(key.Name == "likely" || key.Name == "unlikely" || key.Name == "likelihood"):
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
	if core.Kind != syntax.Number && core.Kind != syntax.Bits &&
		(core.Kind != syntax.Boolean || !w.does(booleansArePositions)) {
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
