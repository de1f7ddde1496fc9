package syntax

// createRelation reads CREATE TABLE, VIEW or MATERIALIZED VIEW from the name on.
func (p *parser) createRelation(c *Command) {
	p.ifExists()
	c.Relations = []Path{p.path()}
	if len(c.Relations[0]) > 1 && listed(lower(c.Relations[0][len(c.Relations[0])-2].Text), "temp pg_temp") &&
		p.has(tempSchemas) {
		p.seek(p.index - 3)
		p.refuseTemporary()
	}
	start := p.here()
	if p.acceptAll("PARTITION", "OF") {
		p.change(c, start, Change{Kind: Link, Other: p.path()})
	} else if p.accept("LIKE") {
		p.change(c, start, Change{Kind: CopyShape, Other: p.path()})
	}
	if p.is("(") && !p.atQuery() {
		p.advance()
		for more := !p.is(")"); more; more = p.accept(",") {
			p.tableElement(c)
		}
		p.expect(")")
	}
	for p.relationOption(c) {
		p.accept(",")
	}
	if !p.accept("AS") && c.Object == "TABLE" && (!p.has(mysqlDefinitions) || p.tok.kind == endOfText) {
		return
	}
	if p.has(mysqlDefinitions) && c.Object == "TABLE" {
		// MySQL matches the query's columns to those defined by name, not by position.
		c.Columns = nil
	}
	c.Query = p.query()
	p.withData()
	if p.accept("WITH") {
		p.acceptAny("CASCADED LOCAL")
		p.expect("CHECK", "OPTION")
	}
}

func (p *parser) withData() { _ = p.acceptAll("WITH", "DATA") || p.acceptAll("WITH", "NO", "DATA") }

func (p *parser) tableElement(c *Command) {
	start := p.here()
	switch {
	case p.tableConstraint(c):
	case p.accept("LIKE"):
		p.change(c, start, Change{Kind: CopyShape, Other: p.path()})
		for p.acceptAny("INCLUDING EXCLUDING") {
			p.label()
		}
	default:
		name := p.name()
		c.Columns = append(c.Columns, name)
		if p.is(",") || p.is(")") {
			return
		}
		p.change(c, start, Change{Kind: AddColumn, Column: name})
		p.columnDefinition(c, name)
	}
}

func (p *parser) relationOption(c *Command) bool {
	switch start := p.here(); {
	case p.acceptAll("PARTITION", "BY"):
		p.partitionKey(c)
	case p.has(tableOptions):
		return p.tableOption()
	case p.has(sqliteTableOptions):
		return p.accept("STRICT") || p.acceptAll("WITHOUT", "ROWID")
	case p.accept("INHERITS"):
		for _, parent := range bracketed(p, func(p *parser) []Path { return commaList(p, (*parser).path) }) {
			p.change(c, start, Change{Kind: Link, Other: parent})
		}
	default:
		return p.partitionBound(c) || p.storageOption()
	}
	return true
}

// storageOption reads one that tables, indexes and keys share.
func (p *parser) storageOption() bool {
	switch {
	case p.sees("WITH", "("):
		p.advance()
		p.skipOptions()
	case p.acceptAll("USING", "INDEX", "TABLESPACE"), p.acceptAny("USING TABLESPACE"), p.acceptAll("WITH", "PARSER"):
		p.label()
	default:
		return false
	}
	return true
}

// skipOptions passes over a bracket of names and literals, where an engine evaluates nothing.
func (p *parser) skipOptions() {
	for p.expect("("); !p.accept(")"); p.advance() {
		if p.is("(") || p.is("SELECT") {
			p.unexpected("an option")
		}
	}
}

func (p *parser) constrain(c *Command, start int, exprs ...*Expr) {
	p.change(c, start, Change{Kind: Constrain, Exprs: exprs})
}

func (p *parser) partitionKey(c *Command) {
	start := p.here()
	p.accept("LINEAR")
	p.expectAny("RANGE LIST HASH KEY")
	p.accept("COLUMNS")
	p.constrain(c, start, p.tuple()...)
	if !p.has(mysqlDefinitions) {
		return
	}
	if p.accept("PARTITIONS") {
		p.number()
	}
	if p.is("(") && !p.atQuery() {
		p.partitions(c)
	}
}

// partitions reads MySQL's bracketed list of them.
func (p *parser) partitions(c *Command) {
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		p.expect("PARTITION")
		p.name()
		if p.acceptAll("VALUES", "IN") || p.acceptAll("VALUES", "LESS", "THAN") && !p.accept("MAXVALUE") {
			p.boundValues(c)
		}
		for p.tableOption() {
			continue
		}
	}
	p.expect(")")
}

func (p *parser) partitionBound(c *Command) bool {
	switch {
	case p.accept("DEFAULT"):
	case p.acceptAll("FOR", "VALUES", "WITH"):
		p.skipOptions()
	case p.acceptAll("FOR", "VALUES", "IN"):
		p.boundValues(c)
	case p.acceptAll("FOR", "VALUES", "FROM"):
		p.boundValues(c)
		p.expect("TO")
		p.boundValues(c)
	default:
		return false
	}
	return true
}

func (p *parser) boundValues(c *Command) {
	start := p.here()
	p.expect("(")
	values := p.separated(func(p *parser) *Expr {
		start := p.here()
		if p.acceptAny("MINVALUE MAXVALUE") {
			return p.node(Null, start, "")
		}
		return p.expr()
	})
	p.expect(")")
	p.constrain(c, start, values...)
}

func (p *parser) createIndex(c *Command) {
	p.accept("CONCURRENTLY")
	p.ifExists()
	var index Path
	if !p.is("ON") {
		index = p.path()
		c.Objects = []Path{index}
	}
	p.storageOption()
	p.expect("ON")
	table := p.relation().Name
	if len(index) == 2 {
		// SQLite puts the table's schema on the index's name.
		table = Path{index[0], table.Last()}
	}
	c.Relations = []Path{table}
	p.key(c)
	start := p.here()
	if p.accept("WHERE") {
		p.constrain(c, start, p.expr())
	}
}

// key reads an index from its method on.
func (p *parser) key(c *Command) {
	start := p.here()
	p.storageOption()
	parts := p.keyParts()
	for {
		switch {
		case p.accept("INCLUDE"):
			parts = append(parts, p.keyParts()...)
		case p.nullsDistinct(), p.storageOption(), p.acceptAny("VISIBLE INVISIBLE"),
			p.has(tableOptions) && p.tableOption():
		default:
			p.constrain(c, start, parts...)
			return
		}
	}
}

func (p *parser) nullsDistinct() bool {
	return p.acceptAll("NULLS", "DISTINCT") || p.acceptAll("NULLS", "NOT", "DISTINCT")
}
