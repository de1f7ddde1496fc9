package syntax

// columnDefinition reads a column's type and constraints.
func (p *parser) columnDefinition(c *Command, name Ident) {
	if p.has(typedColumns) || p.atName() && !p.sees("GENERATED", "ALWAYS") {
		p.typeName()
	}
	for p.columnConstraint(c, name) || p.constraintOption() {
		continue
	}
}

func (p *parser) columnConstraint(c *Command, name Ident) bool {
	switch start := p.here(); {
	case p.accept("CONSTRAINT"):
		p.name()
	case p.acceptAll("NOT", "NULL"),
		p.acceptAny("NULL AUTO_INCREMENT AUTOINCREMENT VISIBLE INVISIBLE STORED VIRTUAL PERSISTENT ASC DESC"):
	case p.acceptAll("PRIMARY", "KEY"), p.accept("UNIQUE"):
		_ = p.accept("KEY") || p.nullsDistinct()
		p.constrain(c, start, p.column(Path{name}))
	case p.accept("CHECK"):
		p.constrain(c, start, bracketed(p, (*parser).expr))
	case p.accept("DEFAULT"), p.has(onUpdateDefaults) && p.acceptAll("ON", "UPDATE"):
		p.change(c, start, Change{Kind: DefaultColumn, Column: name, Exprs: p.list(p.exprAt(levelOther))})
	case p.is("GENERATED"), p.sees("AS", "("):
		p.generated(c, name)
	case p.is("REFERENCES"):
		p.references(c, p.list(p.column(Path{name})))
	case p.acceptAny("COLLATE COMMENT COMPRESSION STORAGE"):
		p.pathFrom(p.optionValue())
	case p.accept("SRID"):
		p.number()
	default:
		return false
	}
	return true
}

// optionValue reads a name or a string, which may be empty.
func (p *parser) optionValue() Ident {
	if p.tok.kind == TokenString {
		return Ident{Text: p.text().Name}
	}
	return p.label()
}

func (p *parser) generated(c *Command, name Ident) {
	start := p.here()
	if p.accept("GENERATED") && !p.acceptAll("BY", "DEFAULT") {
		p.expect("ALWAYS")
	}
	p.expect("AS")
	if !p.accept("IDENTITY") {
		p.compute(c, start, name, bracketed(p, (*parser).expr))
	} else if p.is("(") {
		p.skipOptions()
	}
}

func (p *parser) compute(c *Command, start int, name Ident, value *Expr) {
	p.change(c, start, Change{Kind: ComputeColumn, Column: name, Exprs: p.list(value)})
}

func (p *parser) references(c *Command, columns []*Expr) {
	start := p.here()
	p.expect("REFERENCES")
	p.change(c, start, Change{Kind: Reference, Exprs: columns, Other: p.path(), OtherColumns: p.optionalNames()})
	for {
		switch {
		case p.accept("MATCH"):
			p.label()
		case p.acceptAll("ON", "DELETE"), p.acceptAll("ON", "UPDATE"):
			if p.accept("SET") {
				p.expectAny("NULL DEFAULT")
				p.optionalNames()
			} else if !p.acceptAll("NO", "ACTION") {
				p.expectAny("CASCADE RESTRICT")
			}
		default:
			return
		}
	}
}

// constraintOption reads one that says when or whether a constraint is checked.
func (p *parser) constraintOption() bool {
	switch {
	case p.accept("INITIALLY"):
		p.expectAny("DEFERRED IMMEDIATE")
	case p.acceptAll("ON", "CONFLICT"):
		p.expectAny("ABORT IGNORE REPLACE")
	case p.is("NOT") && listed(p.peek(1).key, "DEFERRABLE ENFORCED VALID"), p.sees("NO", "INHERIT"):
		p.seek(p.index + 2)
	default:
		return p.acceptAny("DEFERRABLE ENFORCED")
	}
	return true
}

// tableConstraint reads one, and reports whether there was one.
func (p *parser) tableConstraint(c *Command) bool {
	start, named := p.here(), p.accept("CONSTRAINT")
	if named && p.atName() {
		p.name()
	}
	switch {
	case p.accept("CHECK"):
		p.constrain(c, start, bracketed(p, (*parser).expr))
	case p.acceptAll("FOREIGN", "KEY"):
		if p.atName() {
			p.name()
		}
		p.references(c, p.keyParts())
	case p.acceptAll("PRIMARY", "KEY"), p.accept("UNIQUE"),
		p.has(inlineIndexes) && p.acceptAny("KEY INDEX FULLTEXT SPATIAL"):
		p.acceptAny("KEY INDEX")
		p.nullsDistinct()
		p.ifExists()
		if p.atName() {
			p.name()
		}
		if p.acceptAll("USING", "INDEX") {
			p.name()
		} else {
			p.key(c)
		}
	case p.has(exclusionConstraints) && listed(p.peek(1).key, "USING (") && p.accept("EXCLUDE"):
		p.key(c)
		if p.accept("WHERE") {
			p.constrain(c, start, bracketed(p, (*parser).expr))
		}
	case named:
		p.unexpected("a constraint")
	default:
		return false
	}
	for p.constraintOption() {
		continue
	}
	return true
}
