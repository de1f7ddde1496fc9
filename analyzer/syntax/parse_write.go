package syntax

import "github.com/locksql/locksql/analyzer/refusal"

func (p *parser) write(with *With) *Write {
	verb := p.tok.key
	w := &Write{With: with, Replace: verb == "REPLACE"}
	p.advance()
	p.writing = true
	p.writeOptions(w)
	switch verb {
	case "UPDATE":
		p.update(w)
	case "DELETE":
		p.delete(w)
	case "MERGE":
		p.merge(w)
	default:
		p.insert(w)
	}
	if p.accept("RETURNING") {
		if p.has(returningAliases) && p.acceptAll("WITH", "(") {
			p.returningAliases(w)
		}
		w.Returning = p.items()
	}
	return w
}

func (p *parser) returningAliases(w *Write) {
	for more := true; more; more = p.accept(",") {
		alias := &w.NewAlias
		if p.expectAny("OLD NEW") == "OLD" {
			alias = &w.OldAlias
		}
		p.expect("AS")
		*alias = p.name()
	}
	p.expect(")")
}

func (p *parser) writeOptions(w *Write) {
	if p.has(writeModifiers) {
		p.acceptAny("LOW_PRIORITY HIGH_PRIORITY")
		w.Ignore = p.accept("IGNORE")
	}
	// OR ROLLBACK and OR FAIL would end, or half apply, the write's transaction.
	if p.has(conflictActions) && p.accept("OR") {
		action := p.expectAny("REPLACE IGNORE ABORT")
		w.Replace, w.Ignore = action == "REPLACE", action == "IGNORE"
	}
}

func (p *parser) insert(w *Write) {
	if !p.accept("INTO") && !p.has(looseInserts) {
		p.unexpected("INTO")
	}
	w.Target = p.relation()
	if !p.has(rowAliases) && p.accept("AS") {
		w.Target.Alias = p.name()
		w.Target.Span = p.since(w.Target.Span.Start)
	}
	if !p.atQuery() && (!p.has(looseInserts) || !p.acceptAll("(", ")")) {
		w.Columns = p.optionalNames()
	}
	p.overriding()
	switch start := p.here(); {
	case p.acceptAll("DEFAULT", "VALUES"):
	case p.has(looseInserts) && p.acceptAny("VALUES VALUE"):
		w.Rows = &Query{Values: p.rows(), Span: p.since(start)}
	case p.has(looseInserts) && w.Columns == nil && p.accept("SET"):
		var row []*Expr
		for more := true; more; more = p.accept(",") {
			w.Columns = append(w.Columns, p.name())
			p.expect("=")
			row = append(row, p.expr())
		}
		w.Rows = &Query{Values: [][]*Expr{row}, Span: p.since(start)}
	default:
		w.Rows = p.query()
	}
	if p.has(rowAliases) && p.accept("AS") {
		w.RowAlias, w.RowColumns = p.name(), p.optionalNames()
	}
	for p.is("ON") {
		w.Upserts = append(w.Upserts, p.upsert())
	}
}

func (p *parser) overriding() {
	if p.has(overriding) && p.accept("OVERRIDING") {
		p.expectAny("SYSTEM USER")
		p.expect("VALUE")
	}
}

func (p *parser) upsert() *Upsert {
	start, u := p.here(), &Upsert{}
	if p.has(onDuplicateKey) {
		p.expect("ON", "DUPLICATE", "KEY", "UPDATE")
		p.upserting = true
		u.Set = commaList(p, (*parser).assignment)
	} else {
		p.expect("ON", "CONFLICT")
		if p.acceptAll("ON", "CONSTRAINT") {
			u.Constraint = p.name()
		} else if p.is("(") {
			u.Keys, u.KeysWhere = p.keyParts(), p.exprAfter("WHERE")
		}
		p.expect("DO")
		if !p.accept("NOTHING") {
			p.expect("UPDATE", "SET")
			u.Set, u.Where = commaList(p, (*parser).assignment), p.exprAfter("WHERE")
		}
	}
	u.Span = p.since(start)
	return u
}

func (p *parser) assignment() Assignment {
	var a Assignment
	if p.has(joinedWrites) {
		a.Columns = []Path{p.path()}
	} else if p.is("(") {
		for _, name := range p.optionalNames() {
			a.Columns = append(a.Columns, Path{name})
		}
	} else {
		a.Columns = []Path{{p.name()}}
		for p.accept("[") {
			a.Subscripts = append(a.Subscripts, p.expr())
			if p.accept(":") {
				a.Subscripts = append(a.Subscripts, p.expr())
			}
			p.expect("]")
		}
	}
	if p.is(".") {
		panic(p.refuse(refusal.UnsupportedSyntax, "the column after SET cannot be qualified").
			WithHint("name the column alone"))
	}
	p.expect("=")
	a.Value = p.expr()
	return a
}

func (p *parser) target() *Source {
	s := p.relation()
	if !p.is("SET") {
		s.Alias = p.alias()
	}
	if p.has(hintedTargets) {
		p.tableOptions(s)
	}
	s.Span = p.since(s.Span.Start)
	return s
}

func (p *parser) update(w *Write) {
	if p.has(joinedWrites) {
		w.From, w.FromSpan = p.from()
	} else {
		w.Target = p.target()
	}
	if len(w.From) == 1 && w.From[0].Kind == FromTable {
		w.Target, w.From, w.FromSpan = w.From[0], nil, Span{}
	}
	p.expect("SET")
	w.Set = commaList(p, (*parser).assignment)
	if !p.has(joinedWrites) && p.accept("FROM") {
		w.From, w.FromSpan = p.from()
	}
	p.chooseRows(w)
}

func (p *parser) delete(w *Write) {
	first := p.index
	// MariaDB's DELETE HISTORY purges a table's past rows, and would read here as a table's name.
	if p.has(writeModifiers) && listed(p.tok.key, "HISTORY QUICK") {
		panic(p.refuse(refusal.UnsupportedSyntax, "DELETE %s is not supported", p.tok.key).
			WithHint("if it names a table, put it in backticks"))
	}
	if !p.has(joinedWrites) || p.is("FROM") {
		p.expect("FROM")
		w.Target = p.target()
	}
	switch {
	case p.has(joinedWrites) && (w.Target == nil || listed(p.tok.key, "USING , .")):
		p.seek(first)
		p.accept("FROM")
		w.Target, w.Deleted = nil, commaList(p, func(p *parser) Path {
			path := p.path()
			p.acceptAll(".", "*")
			return path
		})
		p.expectAny("FROM USING")
		w.From, w.FromSpan = p.from()
	case p.has(deleteUsing) && p.accept("USING"):
		w.From, w.FromSpan = p.from()
	}
	p.chooseRows(w)
}

func (p *parser) chooseRows(w *Write) {
	w.Where = p.exprAfter("WHERE")
	start := p.here()
	if p.has(limitedWrites) && (p.is("ORDER") || p.is("LIMIT")) {
		w.OrderBy, w.Limit = p.orderBy(), p.exprAfter("LIMIT")
		w.TailSpan = p.since(start)
	}
}

// keyParts reads the bracketed columns or expressions of an index.
func (p *parser) keyParts() []*Expr {
	p.expect("(")
	parts := p.separated(func(p *parser) *Expr {
		var part *Expr
		if p.has(prefixKeys) && !p.is("(") {
			part = p.column(Path{p.name()})
			p.typeModifiers(&Type{})
		} else {
			part = p.expr()
		}
		if p.has(operatorClasses) && p.atName() && !p.is("NULLS") {
			p.path() // an operator class
		}
		p.direction()
		if p.has(exclusionConstraints) && p.accept("WITH") {
			p.expectKind(TokenSign, "an operator")
		}
		p.accept("AUTOINCREMENT")
		return part
	})
	p.expect(")")
	return parts
}
