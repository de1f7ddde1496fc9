package syntax

import (
	"cmp"

	"github.com/locksql/locksql/analyzer/refusal"
)

func (p *parser) from() ([]*Source, Span) {
	start := p.here()
	return commaList(p, (*parser).joined), p.since(start)
}

// link is a join that has its right side, but not yet its left.
type link struct {
	join *Source
	// open says that a condition may still come, and needsCondition that one must.
	open, needsCondition bool
}

// joined reads a chain of joins. A condition belongs to the latest join without
// one, so a JOIN b JOIN c ON x ON y joins b with c first.
func (p *parser) joined() *Source {
	siblings := p.descend()
	first := p.source()
	var few [4]link
	links := few[:0]
	for {
		next, found := p.joinOperator()
		if found {
			next.join.Right = p.source()
			next.join.Span = next.join.Right.Span
			links = append(links, next)
			p.grow()
			continue
		}
		last := len(links) - 1
		for last >= 0 && !links[last].open && !p.has(flatJoins) {
			last--
		}
		if last < 0 || !links[last].open || !p.atJoinCondition() {
			break
		}
		join := links[last].join
		join.Right = p.fold(join.Right, links[last+1:])
		p.joinCondition(join)
		links = append(links[:last], link{join: join})
	}
	p.ascend(siblings)
	return p.fold(first, links)
}

func (p *parser) fold(left *Source, links []link) *Source {
	for _, next := range links {
		if next.needsCondition {
			p.unexpected("ON or USING")
		}
		next.join.Left, next.join.Span.Start = left, left.Span.Start
		left = next.join
	}
	return left
}

func (p *parser) joinOperator() (link, bool) {
	natural, kind, cross := p.accept("NATURAL"), InnerJoin, false
	switch {
	case p.accept("LEFT"):
		kind = LeftJoin
	case p.accept("RIGHT"):
		kind = RightJoin
	case p.has(fullJoins) && p.accept("FULL"):
		kind = FullJoin
	case p.accept("CROSS"):
		cross = true
	case p.accept("INNER"), p.is("JOIN"), natural:
	case p.has(flatJoins) && p.accept(","), p.has(straightJoins) && p.accept("STRAIGHT_JOIN"):
		return link{join: &Source{Kind: FromJoin}, open: true}, true
	default:
		return link{}, false
	}
	if kind != InnerJoin {
		p.accept("OUTER")
	}
	p.expect("JOIN")
	open := !natural && (!cross || !p.has(strictConditions))
	needsCondition := open && (p.has(strictConditions) || p.has(outerJoinConditions) && kind != InnerJoin)
	return link{&Source{Kind: FromJoin, Join: kind, Natural: natural}, open, needsCondition}, true
}

func (p *parser) atJoinCondition() bool {
	return p.is("USING") || p.is("ON") && !p.sees("ON", "DUPLICATE", "KEY")
}

func (p *parser) joinCondition(join *Source) {
	join.On = p.exprAfter("ON")
	if join.On == nil {
		p.expect("USING")
		join.Using = bracketed(p, (*parser).names)
		if p.has(usingAliases) && p.accept("AS") {
			join.UsingAlias = p.name()
		}
	}
	join.Span.End = int(p.previous().end)
}

func (p *parser) source() *Source {
	start := p.here()
	lateral := (p.has(lateralItems) || p.has(lateralSubqueries) && p.peek(1).key == "(") && p.accept("LATERAL")
	var s *Source
	switch {
	case p.atQuery():
		s = &Source{Kind: FromQuery, Query: p.subquery()}
	case p.is("("):
		s = p.bracketedSources()
	case p.has(rowsFrom) && p.acceptAll("ROWS", "FROM"):
		s = &Source{Kind: FromFunction, Calls: bracketed(p, func(p *parser) []*Expr {
			return p.separated((*parser).tableCall)
		})}
	case p.has(jsonTables) && p.sees("JSON_TABLE", "("):
		s = p.jsonTable()
	case p.peek(1).key == "(" && !p.is("ONLY"), p.peek(1).key == "." && p.peek(3).key == "(":
		s = &Source{Kind: FromFunction, Calls: p.list(p.tableCall())}
	default:
		s = p.relation()
		if p.has(systemTime) && p.acceptAll("FOR", "SYSTEM_TIME") {
			s.History, s.Times = true, p.period()
		}
	}
	s.Lateral = s.Lateral || lateral
	if s.Kind == FromFunction && p.acceptAll("WITH", "ORDINALITY") {
		s.Ordinality = true
	}
	p.sourceAlias(s)
	if s.Kind == FromTable {
		p.tableOptions(s)
	}
	s.Span = p.since(start)
	return s
}

// period reads what follows FOR SYSTEM_TIME.
func (p *parser) period() []*Expr {
	point := func(after string) *Expr {
		p.expect(after)
		p.acceptAny("TIMESTAMP TRANSACTION")
		return p.exprAt(levelNot)
	}
	switch {
	case p.accept("ALL"):
		return nil
	case p.accept("AS"):
		return []*Expr{point("OF")}
	case p.is("BETWEEN"):
		return []*Expr{point("BETWEEN"), point("AND")}
	}
	return []*Expr{point("FROM"), point("TO")}
}

func (p *parser) bracketedSources() *Source {
	leading := listed(p.previous().key, "FROM (")
	p.expect("(")
	siblings := p.descend()
	s := p.joined()
	for p.accept(",") {
		s = &Source{Kind: FromJoin, Left: s, Right: p.joined()}
		s.Span = p.since(s.Left.Span.Start)
		p.grow()
	}
	p.ascend(siblings)
	p.expect(")")
	if p.has(enclosedJoins) && !leading {
		// It forgets the alias of a lone item, too.
		s.Alias, s.Enclosed = Ident{}, s.Kind == FromJoin
	}
	return s
}

func (p *parser) tableCall() *Expr {
	first := p.index
	call := p.primary()
	if call.Kind != Call {
		p.seek(first)
		p.unexpected("a table or a table function")
	}
	return call
}

// relation reads a table's name, with what narrows the tables behind it.
func (p *parser) relation() *Source {
	start := p.here()
	s := &Source{Kind: FromTable, Only: p.has(inheritance) && p.accept("ONLY")}
	if s.Only && p.is("(") {
		s.Name = bracketed(p, (*parser).path)
	} else {
		s.Name = p.path()
	}
	if p.has(inheritance) {
		p.accept("*")
	}
	if p.has(namedPartitions) && p.accept("PARTITION") {
		s.Partitions = bracketed(p, (*parser).names)
	}
	s.Span = p.since(start)
	return s
}

func (p *parser) sourceAlias(s *Source) {
	if s.Kind != FromFunction || !p.sees("AS", "(") {
		alias := p.alias()
		if alias.Text == "" {
			return
		}
		if s.Alias.Text != "" {
			p.seek(p.index - 1)
			panic(p.refuse(refusal.UnsupportedSyntax, "one table has two aliases").WithHint("keep one of them"))
		}
		s.Alias, s.Enclosed = alias, p.has(enclosedJoins) && s.Kind == FromJoin
	} else {
		p.advance()
	}
	if !p.has(columnAliases) || s.Defined || !p.accept("(") {
		return
	}
	s.Defined = s.Kind == FromFunction && p.peek(1).kind.isName()
	for more := true; more; more = p.accept(",") {
		s.Columns = append(s.Columns, p.name())
		if s.Defined {
			s.Types = append(s.Types, p.typeName())
		}
	}
	p.expect(")")
}

func (p *parser) tableOptions(s *Source) {
	switch {
	case p.is("TABLESAMPLE"):
		p.advance()
		start := p.here()
		s.Sample = p.newCall(start, p.path())
		s.Sample.Args = bracketed(p, (*parser).exprList)
		if p.accept("REPEATABLE") {
			s.Sample.Args = append(s.Sample.Args, bracketed(p, (*parser).expr))
		}
		s.Sample.Span = p.since(start)
	case p.has(indexedBy):
		if p.acceptAll("INDEXED", "BY") {
			s.Hinted = true
			p.name()
		} else {
			p.acceptAll("NOT", "INDEXED")
		}
	case p.has(indexHints):
		for p.acceptAny("USE FORCE IGNORE") {
			s.Hinted = true
			p.indexHint()
		}
		s.HintAt = cmp.Or(s.HintAt, int(p.previous().end))
	}
}

func (p *parser) indexHint() {
	p.expectAny("INDEX KEY")
	if p.accept("FOR") && !p.accept("JOIN") {
		p.expectAny("ORDER GROUP")
		p.expect("BY")
	}
	p.expect("(")
	if !p.is(")") {
		commaList(p, (*parser).label)
	}
	p.expect(")")
}

// jsonTable reads JSON_TABLE as a call of the document and every other value in it.
func (p *parser) jsonTable() *Source {
	p.checkCallGap(p.index, p.index)
	start, mark := p.here(), len(p.pending)
	s := &Source{Kind: FromFunction, Defined: true, Calls: p.list(p.newCall(start, p.path()))}
	p.expect("(")
	p.push(p.expr())
	p.expect(",")
	p.jsonColumns(s)
	p.jsonOptions()
	p.expect(")")
	s.Calls[0].Args, s.Calls[0].Span = p.popTo(mark), p.since(start)
	return s
}

func (p *parser) jsonColumns(s *Source) {
	p.push(p.expr())
	if p.accept("AS") {
		p.name()
	}
	p.jsonOptions()
	p.expect("COLUMNS", "(")
	for more := true; more; more = p.accept(",") {
		if p.acceptAll("NESTED", "PATH") || p.peek(1).kind == TokenString && p.accept("NESTED") {
			p.jsonColumns(s)
			continue
		}
		s.Columns = append(s.Columns, p.name())
		start := p.here()
		if p.acceptAll("FOR", "ORDINALITY") {
			s.Types = append(s.Types, &Type{Span: p.since(start), Name: "integer"})
			continue
		}
		s.Types = append(s.Types, p.typeName())
		_ = p.accept("EXISTS") || p.acceptAll("FORMAT", "JSON")
		if p.accept("PATH") {
			p.push(p.expr())
		}
		p.jsonOptions()
	}
	p.expect(")")
}
