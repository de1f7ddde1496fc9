package syntax

import "github.com/locksql/locksql/analyzer/refusal"

func (p *parser) atQuery() bool { return p.opensQuery(p.index) }

// opensQuery reports whether the token at index is a bracket around a query,
// rather than around an expression or a join that starts with one.
func (p *parser) opensQuery(index int) bool {
	if p.tokens[index].key != "(" {
		return false
	}
	switch first := p.tokenAt(index + 1); first.key {
	case "SELECT", "WITH", "TABLE":
		return true
	case "VALUES":
		next := p.tokenAt(index + 2).key
		return next == "ROW" || next == "(" && !p.upserting
	case "(":
		return listed(p.tokenAt(int(first.closer)+1).key, ") UNION INTERSECT EXCEPT ORDER LIMIT OFFSET FETCH") &&
			p.opensQuery(index+1)
	}
	return false
}

func (p *parser) subquery() *Query { return bracketed(p, (*parser).query) }

func (p *parser) query() *Query { return p.queryAfter(p.with()) }

func (p *parser) queryAfter(with *With) *Query {
	start := p.here()
	if with != nil {
		start = with.Span.Start
	}
	enclosed := p.is("(")
	q := p.setOperations(false)
	tail := Query{With: with, OrderBy: p.orderBy()}
	ordered := p.previous()
	p.limit(&tail)
	if p.collides(q, &tail) {
		q = &Query{Arms: []*Query{q}}
	}
	if with != nil {
		q.With = with
	}
	if tail.OrderBy != nil {
		q.OrderBy, q.OrderedOutside = tail.OrderBy, enclosed && q.Select != nil && p.has(bracketsHideTables)
		q.OrderEnd, q.Descending = int(ordered.end), ordered.key == "DESC"
	}
	if tail.Limit != nil {
		q.Limit, q.WithTies = tail.Limit, tail.WithTies
	}
	if tail.Offset != nil {
		q.Offset = tail.Offset
	}
	q.Span = p.since(start)
	return q
}

// collides reports whether clauses outside a query's brackets apply to its result,
// rather than joining those inside as they always do on PostgreSQL.
func (p *parser) collides(inner, outer *Query) bool {
	twice := inner.With != nil && outer.With != nil || inner.OrderBy != nil && outer.OrderBy != nil ||
		inner.Limit != nil && outer.Limit != nil || inner.Offset != nil && outer.Offset != nil
	if !p.has(bracketsMergeClauses) {
		return twice || inner.arranged() && outer.arranged()
	}
	if twice {
		panic(p.refuse(refusal.InvalidSQL, "one query has the same clause inside and outside its brackets").
			WithHint("select from the bracketed query as a subquery"))
	}
	return false
}

func (q *Query) arranged() bool { return q.OrderBy != nil || q.Limit != nil || q.Offset != nil }

// setOperations reads a chain of them; tight is for INTERSECT, which binds first
// on all but SQLite.
func (p *parser) setOperations(tight bool) *Query {
	start, siblings := p.here(), p.descend()
	operand := (*parser).queryTerm
	if !tight && p.has(intersectBindsFirst) {
		operand = func(p *parser) *Query { return p.setOperations(true) }
	}
	q, chained := operand(p), false
	for p.is("INTERSECT") || !tight && (p.is("UNION") || p.is("EXCEPT")) {
		op, span := SetOp(p.tok.key), p.tok.span()
		p.advance()
		all := p.accept("ALL")
		if !all {
			p.accept("DISTINCT")
		}
		if !chained || q.Op != op || q.All != all {
			q, chained = &Query{Arms: []*Query{q}, Op: op, All: all, OpSpan: span}, true
			p.grow()
		}
		q.Arms = append(q.Arms, operand(p))
		q.Span = p.since(start)
	}
	p.ascend(siblings)
	return q
}

func (p *parser) queryTerm() *Query {
	start := p.here()
	var q *Query
	switch {
	case p.is("SELECT"):
		both := &struct {
			query Query
			block Select
		}{}
		q, both.query.Select = &both.query, &both.block
		p.selectBlock(q.Select)
	case p.is("("):
		q = p.subquery()
	case p.accept("VALUES"):
		q = &Query{Values: p.rows()}
	case p.accept("TABLE"):
		q = p.wholeTable(start)
	case listed(p.tok.key, "INSERT UPDATE DELETE MERGE"):
		panic(p.refuse(refusal.StatementKind, "a write cannot stand inside another statement").
			WithHint("send the write by itself, with RETURNING if you need its rows"))
	default:
		p.unexpected("SELECT")
	}
	q.Span = p.since(start)
	return q
}

// wholeTable reads a table's name as SELECT * FROM it.
func (p *parser) wholeTable(start int) *Query {
	star, table := p.node(Star, start, ""), p.relation()
	span := p.since(start)
	return &Query{Span: span,
		Select: &Select{Span: span, Items: []Item{{Expr: star}}, From: []*Source{table}, FromSpan: table.Span}}
}

func (p *parser) rows() [][]*Expr {
	return commaList(p, func(p *parser) []*Expr {
		if p.has(valuesRows) {
			p.accept("ROW")
			if p.writing {
				return p.tuple()
			}
		}
		return bracketed(p, (*parser).exprList)
	})
}

func (p *parser) with() *With {
	start, mayWrite := p.here(), p.index == 0 && p.has(writingCTEs) && !p.stored
	if !p.accept("WITH") {
		return nil
	}
	with := &With{Recursive: p.peek(1).key != "AS" && p.accept("RECURSIVE")}
	with.CTEs = commaList(p, func(p *parser) *CTE { return p.cte(mayWrite && !with.Recursive) })
	with.Span = p.since(start)
	return with
}

func (p *parser) cte(mayWrite bool) *CTE {
	start := p.here()
	cte := &CTE{Name: p.name(), Columns: p.optionalNames()}
	p.expect("AS")
	_ = p.accept("MATERIALIZED") || p.acceptAll("NOT", "MATERIALIZED")
	if mayWrite && p.is("(") && listed(p.peek(1).key, "INSERT UPDATE DELETE") {
		p.advance()
		cte.Verb = p.tok.key
		cte.Write = p.write(nil)
		p.expect(")")
		cte.Span = p.since(start)
		return cte
	}
	cte.Query = p.subquery()
	if p.accept("SEARCH") {
		p.expectAny("BREADTH DEPTH")
		p.expect("FIRST", "BY")
		cte.Tracked = p.names()
		p.expect("SET")
		cte.Added = append(cte.Added, p.name())
	}
	if p.accept("CYCLE") {
		p.cycle(cte)
	}
	cte.Span = p.since(start)
	return cte
}

func (p *parser) cycle(cte *CTE) {
	cte.Tracked = append(cte.Tracked, p.names()...)
	if p.has(cycleRestrict) {
		p.expect("RESTRICT")
		return
	}
	p.expect("SET")
	cte.Added = append(cte.Added, p.name())
	if p.accept("TO") {
		p.constant()
		p.expect("DEFAULT")
		p.constant()
	}
	p.expect("USING")
	cte.Added = append(cte.Added, p.name())
}

// constant skips a value that the tree does not keep, and so must read nothing.
func (p *parser) constant() {
	p.acceptAny("- +")
	if !p.tok.kind.isLiteral() && !listed(p.tok.key, "TRUE FALSE NULL") {
		p.unexpected("a literal")
	}
	p.advance()
	if p.stored && p.accept("::") {
		p.typeName()
	}
}

func (p *parser) orderBy() []*Expr {
	if !p.accept("ORDER") {
		return nil
	}
	p.expect("BY")
	return p.separated((*parser).sortKey)
}

func (p *parser) sortKey() *Expr {
	key := p.expr()
	p.direction()
	return key
}

func (p *parser) direction() {
	if p.has(sortOperators) && p.accept("USING") {
		p.expectAny("< >")
	} else if !p.accept("DESC") {
		p.accept("ASC")
	}
	if p.has(nullsOrder) && p.accept("NULLS") {
		p.expectAny("FIRST LAST")
	}
}

func (p *parser) limit(q *Query) {
	for {
		switch {
		case q.Limit == nil && p.accept("LIMIT"):
			start := p.here()
			if p.accept("ALL") {
				q.Limit = p.node(Null, start, "")
				continue
			}
			q.Limit = p.expr()
			if p.has(commaLimits) && q.Offset == nil && p.accept(",") {
				q.Offset, q.Limit = q.Limit, p.expr()
			}
		case q.Offset == nil && p.accept("OFFSET"):
			q.Offset = p.expr()
			p.acceptAny("ROW ROWS")
		case q.Limit == nil && p.has(fetchFirst) && p.accept("FETCH"):
			p.fetch(q)
		default:
			return
		}
	}
}

func (p *parser) fetch(q *Query) {
	p.expectAny("FIRST NEXT")
	if p.is("ROW") || p.is("ROWS") {
		q.Limit = p.node(Number, p.here(), "1")
	} else {
		q.Limit = p.exprAt(levelUnary)
	}
	p.expectAny("ROW ROWS")
	q.WithTies = p.acceptAll("WITH", "TIES")
	if !q.WithTies {
		p.expect("ONLY")
	}
}
