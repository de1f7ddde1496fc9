package syntax

import "github.com/locksql/locksql/analyzer/refusal"

// Kinds of object, by what creating or altering one can do.
const (
	// routineObjects hold code or conditions that run later, unread.
	routineObjects = "FUNCTION PROCEDURE ROUTINE TRIGGER RULE EVENT AGGREGATE POLICY DOMAIN STATISTICS"
	accountObjects = "USER ROLE GROUP"
	// dependedOnObjects can take others along when they are dropped, as tables and schemas can.
	dependedOnObjects = "TYPE DOMAIN FUNCTION PROCEDURE ROUTINE AGGREGATE SEQUENCE INDEX COLLATION"
	// forbiddenObjects reach outside the database, or change what built-in syntax means.
	forbiddenObjects = `SYSTEM EXTENSION SERVER FOREIGN VIRTUAL LANGUAGE PUBLICATION SUBSCRIPTION TABLESPACE INSTANCE LOGFILE
		UNDO RESOURCE ACCESS TRANSFORM CONVERSION OPERATOR CAST OWNED`
)

func (p *parser) command(s *Statement) {
	c := &Command{}
	s.Command = c
	if s.Tier == TierAdmin {
		p.admin(c)
		return
	}
	p.advance()
	switch s.Verb {
	case "TRUNCATE":
		p.accept("TABLE")
		c.Object = "TABLE"
		for more := true; more; more = p.accept(",") {
			p.subject(c)
		}
		_ = p.acceptAll("RESTART", "IDENTITY") || p.acceptAll("CONTINUE", "IDENTITY")
		p.cascade(c)
	case "LOCK":
		p.lockTables(c)
	case "SET":
		s.Verb = "SET CONSTRAINTS"
		p.advance()
		if !p.accept("ALL") {
			commaList(p, (*parser).path)
		}
		p.expectAny("DEFERRED IMMEDIATE")
	case "RENAME":
		p.renameTables(c)
	case "COMMENT":
		p.expect("ON")
		c.Object = p.objectKind()
		p.skipTo("IS")
		p.expect("IS")
		p.constant()
	default:
		if s.Verb == "CREATE" && p.dialect == Postgres && p.accept("EXTENSION") {
			p.createExtension(c)
			return
		}
		p.objectOptions()
		if listed(p.tok.key, forbiddenObjects) || p.sees("USER", "MAPPING") {
			p.forbid(s.Verb + " " + p.tok.key)
		}
		if p.sees("DEFAULT", "PRIVILEGES") || listed(p.tok.key, accountObjects) {
			s.Tier = TierAdmin
		}
		c.Object = p.objectKind()
		p.object(s)
	}
}

// harmlessExtensions come with PostgreSQL or are well known, and reach no file, network or other language.
const harmlessExtensions = `BTREE_GIN BTREE_GIST CITEXT CUBE EARTHDISTANCE FUZZYSTRMATCH HSTORE INTARRAY ISN LTREE
	MODDATETIME PG_STAT_STATEMENTS PG_TRGM PGCRYPTO PLPGSQL POSTGIS UNACCENT UUID-OSSP VECTOR`

func (p *parser) createExtension(c *Command) {
	c.Object, c.Routine = "EXTENSION", true
	p.ifExists()
	name := upper(p.anyName().Text)
	if !listed(name, harmlessExtensions) {
		p.seek(p.index - 1)
		panic(p.forbidden("this extension, which may reach outside the database,").WithHint("ask the user to install it"))
	}
	p.accept("WITH")
	if p.accept("SCHEMA") && lower(p.anyName().Text) == "pg_catalog" && name != "PLPGSQL" {
		p.forbid("installing among the server's own objects")
	}
	p.accept("CASCADE")
}

func (p *parser) lockTables(c *Command) {
	p.accept("TABLE")
	for more := true; more; more = p.accept(",") {
		p.subject(c)
	}
	if p.accept("IN") {
		for p.acceptAny("ACCESS ROW SHARE UPDATE EXCLUSIVE") {
		}
		p.expect("MODE")
	}
	p.accept("NOWAIT")
}

func (p *parser) subject(c *Command) {
	table := p.relation()
	c.Relations, c.Only = append(c.Relations, table.Name), append(c.Only, table.Only)
}

// droppedObjects looks ahead for the names that a DROP lists, each perhaps with its parameters.
func (p *parser) droppedObjects() []Path {
	defer p.seek(p.index)
	p.accept("CONCURRENTLY")
	p.ifExists()
	return commaList(p, func(p *parser) Path {
		name := p.path()
		if p.is("(") {
			p.seek(max(p.index, int(p.tok.closer)) + 1)
		}
		return name
	})
}

func (p *parser) cascade(c *Command) {
	if p.accept("CASCADE") {
		c.Cascade = true
	} else {
		p.accept("RESTRICT")
	}
}

func (p *parser) ifExists() { _ = p.acceptAll("IF", "EXISTS") || p.acceptAll("IF", "NOT", "EXISTS") }

// objectOptions reads what stands between the verb and the kind of object.
func (p *parser) objectOptions() {
	for {
		switch {
		case p.is("TEMP"), p.is("TEMPORARY"), p.is("GLOBAL"), p.is("LOCAL"):
			p.refuseTemporary()
		case p.is("DEFINER"):
			p.forbid("choosing a definer")
		case p.acceptAll("ALGORITHM", "="), p.acceptAll("SQL", "SECURITY"):
			p.label()
		case !p.acceptAll("OR", "REPLACE") && !p.acceptAny("UNIQUE FULLTEXT SPATIAL UNLOGGED CONSTRAINT ONLINE"):
			return
		}
	}
}

// refuseTemporary keeps out objects that would hide a table from one pooled connection.
func (p *parser) refuseTemporary() {
	panic(p.refuse(refusal.UnsupportedSyntax, "temporary objects are not supported, since statements share connections").
		WithHint("use a CTE, or an ordinary table"))
}

func (p *parser) objectKind() string {
	first := p.tok.key
	if p.acceptAll("MATERIALIZED", "VIEW") || p.acceptAll("DEFAULT", "PRIVILEGES") {
		return first + " " + p.previous().key
	}
	p.expectKind(TokenWord, "a kind of object")
	return first
}

func (p *parser) object(s *Statement) {
	c := s.Command
	relation := listed(c.Object, "TABLE VIEW") || c.Object == "MATERIALIZED VIEW"
	if s.Verb == "DROP" &&
		(listed(c.Object, "SCHEMA DATABASE") || p.has(dependentObjects) && listed(c.Object, dependedOnObjects)) {
		c.Objects = p.droppedObjects()
	}
	switch {
	case s.Tier == TierAdmin:
		p.account()
	case s.Verb == "DROP" && relation:
		p.ifExists()
		c.Relations = commaList(p, (*parser).path)
		p.cascade(c)
	case listed(c.Object, routineObjects):
		c.Routine = s.Verb != "DROP"
		p.routine(c)
	case relation && (s.Verb == "CREATE" || c.Object == "VIEW" && p.has(mysqlDefinitions)):
		p.createRelation(c)
	case s.Verb == "CREATE" && c.Object == "INDEX":
		p.createIndex(c)
	case relation, s.Verb == "ALTER" && listed(c.Object, "INDEX SEQUENCE TYPE") && p.renames():
		// PostgreSQL renames a table or its column under any of these words.
		p.alterRelation(c)
	case listed(c.Object, "SCHEMA DATABASE"):
		p.skipRest(c, "RENAME SET RESET TEMPLATE CREATE GRANT")
	case listed(c.Object, "INDEX SEQUENCE TYPE COLLATION"):
		p.skipRest(c, "")
	default:
		p.seek(p.index - 1)
		panic(p.refuse(refusal.UnsupportedSyntax, "%s of this kind of object is not supported", s.Verb).
			WithHint("ask the user to run it"))
	}
}

func (p *parser) renames() bool {
	defer p.seek(p.index)
	p.ifExists()
	p.path()
	return p.sees("RENAME", "TO") || p.sees("SET", "SCHEMA") || p.is("RENAME") && p.peek(2).kind != TokenString
}

func (p *parser) renameTables(c *Command) {
	if p.is("USER") {
		p.forbid("renaming an account")
	}
	p.expectAny("TABLE TABLES")
	c.Object = "TABLE"
	for more := true; more; more = p.accept(",") {
		start := p.here()
		c.Relations = append(c.Relations, p.path())
		p.expect("TO")
		p.change(c, start, Change{Kind: RenameRelation, Other: p.path()})
	}
}

// change records one that reaches from start to the last token read.
func (p *parser) change(c *Command, start int, change Change) {
	change.Span = p.since(start)
	c.Changes = append(c.Changes, change)
}

// skipRest passes over the rest of a statement that evaluates nothing, refusing
// the listed keywords.
func (p *parser) skipRest(c *Command, forbidden string) {
	for ; p.tok.kind != endOfText; p.advance() {
		switch {
		case p.is("SET") && p.previous().key == "CHARACTER":
		case listed(p.tok.key, forbidden):
			p.forbid(p.tok.key + " in this statement")
		case p.is("SELECT"), p.is(";"):
			p.unexpected("the end of the statement")
		case p.is("CASCADE"):
			c.Cascade = true
		}
	}
}

// routine passes over code that a human must read, refusing what plainly leaves the database.
func (p *parser) routine(c *Command) {
	for ; p.tok.kind != endOfText; p.advance() {
		switch next := p.peek(1); {
		case listed(p.tok.key, "OUTFILE DUMPFILE INFILE LOAD_FILE SONAME"):
			p.forbid("file access")
		case p.is("LANGUAGE") && p.has(routineLanguages) && listed(c.Object, "FUNCTION PROCEDURE ROUTINE"):
			if !listed(lower(p.dialect.decode(next.kind, p.raw(next))), "sql plpgsql") {
				p.forbid("a routine in a language other than SQL or PL/pgSQL")
			}
		case p.is("CASCADE"):
			c.Cascade = true
		case p.is("("):
			// On PostgreSQL a bracket holds parameters, which may be called language.
			if p.has(routineLanguages) {
				p.seek(int(p.tok.closer))
			}
		}
	}
}
