package syntax

import "slices"

func (p *parser) alterRelation(c *Command) {
	p.ifExists()
	p.subject(c)
	for more := true; more; more = p.accept(",") || p.has(tableOptions) && p.tok.kind != endOfText {
		p.alteration(c)
	}
}

func (p *parser) alteration(c *Command) {
	switch start := p.here(); {
	case p.accept("ADD"):
		p.add(c)
	case p.accept("DROP"):
		p.drop(c)
	case p.accept("RENAME"):
		p.rename(c)
	case p.accept("ALTER"):
		p.alterColumn(c)
	case p.has(mysqlDefinitions):
		p.mysqlAlteration(c)
	case p.acceptAll("SET", "SCHEMA"):
		p.change(c, start, Change{Kind: RenameRelation, Other: Path{p.name(), c.Relations[0].Last()}})
	case p.accept("INHERIT"), p.acceptAll("ATTACH", "PARTITION"):
		p.change(c, start, Change{Kind: Link, Other: p.path()})
		p.partitionBound(c)
	case p.acceptAll("NO", "INHERIT"), p.acceptAll("DETACH", "PARTITION"):
		p.change(c, start, Change{Kind: Unlink, Other: p.path()})
		p.acceptAny("CONCURRENTLY FINALIZE")
	case p.acceptAll("OWNER", "TO"), p.acceptAll("VALIDATE", "CONSTRAINT"), p.acceptAll("SET", "TABLESPACE"),
		p.acceptAll("CLUSTER", "ON"),
		p.acceptAll("REPLICA", "IDENTITY", "USING", "INDEX"), p.acceptAll("REPLICA", "IDENTITY"):
		p.label()
	case p.acceptAll("SET", "LOGGED"), p.acceptAll("SET", "UNLOGGED"):
	case p.acceptAny("SET RESET"):
		p.skipOptions()
	case p.acceptAny("ENABLE DISABLE FORCE"), p.acceptAll("NO", "FORCE"):
		if !p.acceptAll("ROW", "LEVEL", "SECURITY") {
			p.acceptAny("REPLICA ALWAYS")
			p.expectAny("TRIGGER RULE")
			p.label()
		}
	default:
		p.unexpected("ADD, DROP, ALTER or RENAME")
	}
}

func (p *parser) mysqlAlteration(c *Command) {
	switch start := p.here(); {
	case p.acceptAny("MODIFY CHANGE"):
		renames := p.previous().key == "CHANGE"
		p.accept("COLUMN")
		p.ifExists()
		name := p.name()
		p.change(c, start, Change{Kind: RetypeColumn, Column: name})
		if renames {
			newName := p.name()
			if newName.Text != name.Text {
				p.change(c, start, Change{Kind: RenameColumn, Column: name, NewName: newName})
			}
		}
		p.placedColumn(c, name)
	case p.acceptAll("EXCHANGE", "PARTITION"):
		p.name()
		p.expect("WITH", "TABLE")
		p.change(c, start, Change{Kind: Link, Other: p.path()})
	case p.acceptAll("TRUNCATE", "PARTITION"):
		p.names()
	case p.acceptAll("PARTITION", "BY"):
		p.partitionKey(c)
	case p.acceptAll("REMOVE", "PARTITIONING"), p.accept("FORCE"), p.acceptAll("ENABLE", "KEYS"),
		p.acceptAll("DISABLE", "KEYS"):
	default:
		p.acceptAll("CONVERT", "TO")
		if !p.tableOption() {
			p.unexpected("ADD, DROP, MODIFY or RENAME")
		}
	}
}

func (p *parser) placedColumn(c *Command, name Ident) {
	p.columnDefinition(c, name)
	if p.has(columnPositions) && !p.accept("FIRST") && p.accept("AFTER") {
		p.name()
	}
}

func (p *parser) add(c *Command) {
	if p.tableConstraint(c) {
		return
	}
	if p.has(namedPartitions) && p.accept("PARTITION") {
		p.partitions(c)
		return
	}
	p.accept("COLUMN")
	p.ifExists()
	several := p.has(mysqlDefinitions) && p.accept("(")
	for more := true; more; more = several && p.accept(",") {
		start, name := p.here(), p.name()
		p.change(c, start, Change{Kind: AddColumn, Column: name})
		p.placedColumn(c, name)
	}
	if several {
		p.expect(")")
	}
}

func (p *parser) drop(c *Command) {
	switch start := p.here(); {
	case p.acceptAll("PRIMARY", "KEY"):
	case p.accept("CONSTRAINT"), p.acceptAll("FOREIGN", "KEY"),
		p.has(inlineIndexes) && p.acceptAny("INDEX KEY CHECK PARTITION"):
		p.ifExists()
		c.Objects = append(c.Objects, Path{p.name()})
	default:
		p.accept("COLUMN")
		p.ifExists()
		p.change(c, start, Change{Kind: DropColumn, Column: p.name()})
	}
	p.cascade(c)
}

func (p *parser) rename(c *Command) {
	switch start := p.here(); {
	case p.accept("CONSTRAINT"), p.has(inlineIndexes) && p.acceptAny("INDEX KEY"):
		p.name()
		p.expect("TO")
		p.name()
	case p.acceptAny("TO AS"), p.has(mysqlDefinitions) && !p.is("COLUMN"):
		target, old := p.path(), c.Relations[0]
		if !p.has(mysqlDefinitions) {
			// The relation stays in its schema.
			target = slices.Concat(old[:len(old)-1], target)
		}
		p.change(c, start, Change{Kind: RenameRelation, Other: target})
	default:
		if !p.accept("COLUMN") && p.peek(1).key != "TO" {
			p.accept("ATTRIBUTE")
		}
		name := p.name()
		p.expect("TO")
		p.change(c, start, Change{Kind: RenameColumn, Column: name, NewName: p.name()})
		p.cascade(c)
	}
}

func (p *parser) alterColumn(c *Command) {
	if p.accept("CONSTRAINT") || p.has(inlineIndexes) && p.acceptAny("INDEX CHECK") {
		for p.name(); p.constraintOption() || p.acceptAny("VISIBLE INVISIBLE"); {
			continue
		}
		return
	}
	p.accept("COLUMN")
	switch start, name := p.here(), p.name(); {
	case p.accept("TYPE"), p.acceptAll("SET", "DATA", "TYPE"):
		p.typeName()
		if p.accept("COLLATE") {
			p.path()
		}
		p.change(c, start, Change{Kind: RetypeColumn, Column: name})
		if p.accept("USING") {
			p.compute(c, start, name, p.expr())
		}
	case p.acceptAll("SET", "DEFAULT"):
		p.change(c, start, Change{Kind: DefaultColumn, Column: name, Exprs: p.list(p.expr())})
	case p.acceptAll("SET", "EXPRESSION", "AS"):
		p.compute(c, start, name, bracketed(p, (*parser).expr))
	case p.acceptAll("DROP", "EXPRESSION"):
		// The column keeps the values, and loses the lineage that masked them.
		p.change(c, start, Change{Kind: RetypeColumn, Column: name})
		p.ifExists()
	case p.acceptAll("SET", "NOT", "NULL"):
		p.constrain(c, start, p.column(Path{name}))
	case p.acceptAll("DROP", "NOT", "NULL"), p.acceptAll("DROP", "DEFAULT"), p.acceptAll("DROP", "IDENTITY"):
		p.ifExists()
	case p.accept("ADD"):
		p.generated(c, name)
	case p.acceptAll("SET", "STATISTICS"), p.acceptAll("RESTART", "WITH"):
		p.constant()
	case p.acceptAll("SET", "STORAGE"), p.acceptAll("SET", "COMPRESSION"):
		p.label()
	case p.acceptAll("SET", "VISIBLE"), p.acceptAll("SET", "INVISIBLE"), p.accept("RESTART"):
	default:
		p.expectAny("SET RESET")
		p.skipOptions()
	}
}
