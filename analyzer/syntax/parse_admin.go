package syntax

import (
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
)

// settings are all that SET may change. Any other could alter what a statement
// means, whom it runs as, or the limits it runs under.
var settings = [...]string{
	Postgres: `WORK_MEM MAINTENANCE_WORK_MEM HASH_MEM_MULTIPLIER EFFECTIVE_CACHE_SIZE EFFECTIVE_IO_CONCURRENCY JIT
		DEFAULT_STATISTICS_TARGET MAX_PARALLEL_WORKERS_PER_GATHER MAX_PARALLEL_MAINTENANCE_WORKERS TIMEZONE`,
	MySQL: `SORT_BUFFER_SIZE JOIN_BUFFER_SIZE READ_BUFFER_SIZE READ_RND_BUFFER_SIZE TMP_TABLE_SIZE MAX_HEAP_TABLE_SIZE
		BULK_INSERT_BUFFER_SIZE OPTIMIZER_SEARCH_DEPTH TIME_ZONE`,
	SQLite: "",
}

// serverRights are the privileges and role options that control the server or reach its files.
const serverRights = `SUPERUSER REPLICATION FILE SUPER SHUTDOWN PROXY SYSTEM
	PG_READ_SERVER_FILES PG_WRITE_SERVER_FILES PG_EXECUTE_SERVER_PROGRAM`

func (p *parser) admin(c *Command) {
	verb := p.tok.key
	p.advance()
	switch {
	case verb == "SET":
		p.set()
	case verb == "GRANT":
		p.account()
	case verb == "REVOKE":
		p.seek(len(p.tokens))
	case verb == "CALL":
		p.callProcedure(c)
	case verb == "KILL":
		p.acceptAny("QUERY CONNECTION")
		p.number()
	case verb == "REFRESH":
		p.expect("MATERIALIZED", "VIEW")
		p.accept("CONCURRENTLY")
		c.Object, c.Relations = "MATERIALIZED VIEW", []Path{p.path()}
		p.withData()
	case p.has(tableMaintenance):
		p.acceptAny("LOCAL NO_WRITE_TO_BINLOG")
		if verb == "ANALYZE" && !p.is("TABLE") && !p.is("TABLES") {
			p.forbid("ANALYZE of a statement, which runs it,")
		}
		p.expectAny("TABLE TABLES")
		c.Object, c.Relations = "TABLE", commaList(p, (*parser).path)
	default:
		p.skipRest(c, "INTO")
	}
}

func (p *parser) set() {
	for more := true; more; more = p.accept(",") {
		p.acceptAny("SESSION LOCAL")
		if !p.has(plannerSettings) || !p.acceptAll("TIME", "ZONE") {
			if !listed(p.tok.key, settings[p.dialect]) &&
				(!p.has(plannerSettings) || !strings.HasPrefix(p.tok.key, "ENABLE_")) {
				p.forbid("changing this setting")
			}
			p.advance()
			p.expectAny("= TO")
		}
		if !p.acceptAny("ON OFF DEFAULT") {
			p.constant()
		}
	}
}

// account passes over a statement about roles or privileges.
func (p *parser) account() {
	for ; p.tok.kind != endOfText; p.advance() {
		// The name after ON is a table's, whatever it spells.
		if listed(p.previous().key, "ON .") || p.peek(1).key == "." {
			continue
		}
		switch word := upper(p.dialect.decode(p.tok.kind, p.raw(p.tok))); {
		case p.is("PASSWORD"), p.is("IDENTIFIED"):
			p.forbid("setting an account's credentials")
		case p.is("SET"), p.is("RESET"):
			p.forbid("changing an account's settings")
		case listed(word, serverRights):
			p.forbid("granting control of the server")
		case p.is(";"):
			p.refuseSemicolon()
		}
	}
}

// callProcedure gives the arguments as a query, since the procedure may store them.
func (p *parser) callProcedure(c *Command) {
	c.Object, c.Routine = "PROCEDURE", true
	p.path()
	if !p.is("(") {
		return
	}
	start := p.here()
	args := p.tuple()
	if args != nil {
		c.Query = &Query{Span: p.since(start), Values: [][]*Expr{args}}
	}
}

// storageEngines keep their rows in the database's own files.
const storageEngines = "INNODB MYISAM ARIA MEMORY HEAP ARCHIVE ROCKSDB"

// tableOption reads one of MySQL's, and reports whether there was one.
func (p *parser) tableOption() bool {
	if p.is("DEFAULT") && listed(p.peek(1).key, "CHARSET CHARACTER COLLATE") {
		p.advance()
	}
	switch {
	case p.peek(1).key == "DIRECTORY", listed(p.tok.key, "CONNECTION UNION TABLE_TYPE FILE_NAME"):
		p.forbid("keeping a table's rows elsewhere")
	case p.accept("ENGINE"):
		p.accept("=")
		if !listed(upper(p.anyName().Text), storageEngines) {
			p.seek(p.index - 1)
			panic(p.refuse(refusal.Forbidden, "this storage engine may reach outside the database"))
		}
		return true
	case !p.acceptAll("CHARACTER", "SET") && !p.acceptAny(`CHARSET COLLATE COMMENT AUTO_INCREMENT ROW_FORMAT KEY_BLOCK_SIZE
		AVG_ROW_LENGTH MAX_ROWS MIN_ROWS PACK_KEYS CHECKSUM COMPRESSION ENCRYPTION STATS_PERSISTENT STATS_AUTO_RECALC
		STATS_SAMPLE_PAGES PAGE_COMPRESSED ALGORITHM LOCK`):
		return false
	}
	p.accept("=")
	if p.tok.kind.isLiteral() {
		p.advance()
	} else {
		p.label()
	}
	return true
}
