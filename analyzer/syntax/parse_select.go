package syntax

import "github.com/locksql/locksql/analyzer/refusal"

func (p *parser) selectBlock(s *Select) {
	start := p.here()
	p.advance()
	p.selectOptions(s)
	// PostgreSQL allows an empty list, as in EXISTS (SELECT FROM t).
	if !p.has(emptySelectLists) || !p.is("FROM") && !p.is("WHERE") && !p.is(")") {
		s.Items = p.items()
	}
	if p.accept("FROM") && (!p.has(dualTable) || !p.accept("DUAL")) {
		s.From, s.FromSpan = p.from()
	}
	s.Where = p.exprAfter("WHERE")
	if p.accept("GROUP") {
		p.groupBy(s)
	}
	s.Having = p.exprAfter("HAVING")
	if p.accept("WINDOW") {
		s.Windows = commaList(p, func(p *parser) *Window {
			name := p.name()
			p.expect("AS")
			w := bracketed(p, (*parser).window)
			w.Name = name
			return w
		})
	}
	s.Span = p.since(start)
}

func (p *parser) selectOptions(s *Select) {
	for p.tok.traits&reserved != 0 {
		switch {
		case p.accept("DISTINCT"), p.has(selectModifiers) && p.accept("DISTINCTROW"):
			if p.has(distinctOn) && p.accept("ON") {
				s.DistinctOn = bracketed(p, (*parser).exprList)
			} else {
				s.Distinct = true
			}
		case p.accept("ALL"):
		case !p.has(selectModifiers) ||
			!p.acceptAny("STRAIGHT_JOIN SQL_SMALL_RESULT SQL_BIG_RESULT SQL_BUFFER_RESULT SQL_NO_CACHE"):
			return
		}
	}
}

func (p *parser) items() []Item {
	var few [16]Item
	items := few[:0]
	for more := true; more; more = p.accept(",") {
		items = append(items, p.item())
	}
	return append([]Item(nil), items...)
}

// bareLabels are the reserved words that people use as an alias, and PostgreSQL takes without AS.
const bareLabels = "ASC CHECK COLUMN DEFAULT DESC END FULL LEFT PRIMARY REFERENCES RIGHT TABLE UNIQUE USER"

func (p *parser) item() Item {
	start := p.here()
	if p.accept("*") {
		return Item{Expr: p.node(Star, start, "")}
	}
	item := Item{Expr: p.expr()}
	switch {
	case item.Expr.Kind == Star:
	case p.has(keywordAliases) && p.tok.traits&reserved != 0 && (p.peek(1).key == "," || p.peek(1).key == "FROM") &&
		listed(p.tok.key, bareLabels):
		item.Alias = p.label()
	default:
		item.Alias = p.alias()
	}
	name := item.Alias.Text
	if p.has(booleansAreNames) && len(name) <= len("false") && listed(lower(name), "true false") {
		p.seek(p.index - 1)
		panic(p.refuse(refusal.UnsupportedSyntax, "this alias would change what TRUE or FALSE means").
			WithHint("choose another alias"))
	}
	return item
}

func (p *parser) groupBy(s *Select) {
	p.expect("BY")
	start := p.here()
	if p.has(groupingSets) {
		p.acceptAny("ALL DISTINCT")
	}
	s.GroupBy = p.groupKeys()
	if p.has(withRollup) && p.acceptAll("WITH", "ROLLUP") {
		s.GroupBy = p.list(p.node(Grouping, start, "ROLLUP", s.GroupBy...))
	}
	s.GroupBySpan = p.since(start)
}

func (p *parser) groupKeys() []*Expr {
	mark := len(p.pending)
	for more := true; more; more = p.accept(",") {
		p.pushKeys(p.groupKey())
	}
	return p.popTo(mark)
}

// pushKeys spreads (a, b) into its keys as PostgreSQL does, where each may be a
// position or an alias.
func (p *parser) pushKeys(key *Expr) {
	if !p.has(groupingSets) || key.Kind != Row || len(key.Args) == 0 {
		p.push(key)
		return
	}
	for _, member := range key.Args {
		p.pushKeys(member)
	}
}

func (p *parser) groupKey() *Expr {
	start, name := p.here(), p.tok.key
	switch {
	case p.has(sortedGroups):
		return p.sortKey()
	case !p.has(groupingSets):
		return p.expr()
	case p.acceptAll("(", ")"):
		return p.node(Row, start, "")
	case p.acceptAll("GROUPING", "SETS"):
		name = "GROUPING SETS"
	case p.peek(1).key != "(" || !p.acceptAny("ROLLUP CUBE"):
		return p.expr()
	}
	return p.node(Grouping, start, name, bracketed(p, (*parser).groupKeys)...)
}
