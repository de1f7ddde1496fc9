package syntax

func (p *parser) merge(w *Write) {
	p.expect("INTO")
	w.Target = p.target()
	p.expect("USING")
	start := p.here()
	w.From, w.FromSpan = []*Source{p.joined()}, p.since(start)
	p.expect("ON")
	for w.Where = p.expr(); p.is("WHEN") || w.Branches == nil; {
		w.Branches = append(w.Branches, p.branch())
	}
}

func (p *parser) branch() *Branch {
	b, verbs := &Branch{}, "UPDATE DELETE DO"
	p.expect("WHEN")
	unmatched := p.accept("NOT")
	switch p.expect("MATCHED"); {
	case unmatched && p.acceptAll("BY", "SOURCE"):
		b.When = OnlyInTarget
	case unmatched:
		p.acceptAll("BY", "TARGET")
		b.When, verbs = OnlyInSource, "INSERT DO"
	}
	b.Condition = p.exprAfter("AND")
	p.expect("THEN")
	switch b.Verb = p.expectAny(verbs); b.Verb {
	case "DO":
		p.expect("NOTHING")
	case "UPDATE":
		p.expect("SET")
		b.Action.Set = commaList(p, (*parser).assignment)
	case "INSERT":
		b.Action.Columns = p.optionalNames()
		p.overriding()
		start := p.here()
		if !p.acceptAll("DEFAULT", "VALUES") {
			p.expect("VALUES")
			b.Action.Rows = &Query{Values: [][]*Expr{bracketed(p, (*parser).exprList)}, Span: p.since(start)}
		}
	}
	return b
}
