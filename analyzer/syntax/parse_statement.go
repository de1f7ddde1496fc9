package syntax

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
)

// verbs lists the first keywords above tier read. A read starts with SELECT, WITH,
// EXPLAIN, SHOW or a bracket.
var verbs = [...][TierAdmin + 1]string{
	Postgres: {
		TierWrite: "INSERT UPDATE DELETE MERGE", TierDDL: "CREATE ALTER DROP TRUNCATE COMMENT LOCK",
		TierAdmin: "ANALYZE GRANT REVOKE SET CALL VACUUM REINDEX CLUSTER REFRESH",
	},
	MySQL: {
		TierWrite: "INSERT UPDATE DELETE REPLACE", TierDDL: "CREATE ALTER DROP TRUNCATE RENAME",
		TierAdmin: "ANALYZE GRANT REVOKE SET CALL KILL OPTIMIZE",
	},
	SQLite: {TierWrite: "INSERT UPDATE DELETE REPLACE", TierDDL: "CREATE ALTER DROP", TierAdmin: "ANALYZE VACUUM REINDEX"},
}

var forbiddenVerbs = [...]struct{ verbs, what, hint string }{
	{"BEGIN START COMMIT END ROLLBACK ABORT SAVEPOINT RELEASE XA", "transaction control",
		"each statement runs in a transaction of its own, so none is needed"},
	{"USE RESET DISCARD PREPARE EXECUTE DEALLOCATE DECLARE HANDLER LISTEN UNLISTEN NOTIFY", "session control",
		"no session is kept; to choose a database, pass db"},
	{"LOCK UNLOCK", "locking", ""},
	{"COPY LOAD", "file access", "send the rows as INSERTs, as pg_dump --inserts writes them"},
	{"IMPORT ATTACH DETACH", "file access", ""},
	{"SHUTDOWN RESTART FLUSH INSTALL UNINSTALL CHECKPOINT PURGE CHANGE STOP BINLOG CLONE BACKUP", "server control", ""},
}

func (p *parser) statement() *Statement {
	start, s := p.here(), &Statement{Dialect: p.dialect, SQL: p.sql, Verb: "SELECT"}
	p.explain(s)
	with := p.with()
	if !s.Explain && with == nil {
		s.Show = p.show()
	}
	if s.Show == nil && !p.is("SELECT") && !p.is("(") && (with == nil || !listed(p.tok.key, "VALUES TABLE")) {
		s.Verb, s.Tier = p.tok.key, p.tier()
	}
	switch {
	case s.Show != nil:
		s.Verb = "SHOW"
	case s.Tier == TierRead:
		s.Query = p.queryAfter(with)
		if p.tokens[0].key == "SELECT" {
			s.takeSetval()
		}
	case s.Explain:
		panic(p.refuse(refusal.StatementKind, "only a SELECT can be explained"))
	case s.Tier == TierWrite:
		s.Write = p.write(with)
	case with != nil:
		p.unexpected("SELECT")
	default:
		p.command(s)
	}
	if with != nil && slices.ContainsFunc(with.CTEs, func(cte *CTE) bool { return cte.Write != nil }) {
		s.Tier = TierWrite
	}
	s.Span = p.since(start)
	s.literals = make([]literal, 0, p.literals+1)
	for i := range p.tokens {
		if p.tokens[i].kind.isLiteral() {
			s.literals = append(s.literals, literal{p.tokens[i].kind, p.tokens[i].span()})
		}
	}
	return s
}

// takeSetval makes DDL of a SELECT whose one item is pg_catalog.setval(). Its arguments are what it stores.
func (s *Statement) takeSetval() {
	block := s.Query.Select
	if s.Dialect != Postgres || block == nil || len(block.Items) != 1 {
		return
	}
	call := block.Items[0].Expr
	if call.Kind != Call || len(call.Path) != 2 || call.Path[0].Text != "pg_catalog" || call.Path[1].Text != "setval" ||
		len(call.Args) < 2 {
		return
	}
	block.Items = nil
	for _, argument := range call.Args {
		block.Items = append(block.Items, Item{Expr: argument})
	}
	s.Tier, s.Verb, s.Command, s.Query = TierDDL, "SETVAL", &Command{Object: "SEQUENCE", Query: s.Query}, nil
}

func (p *parser) tier() Tier {
	if p.dialect == Postgres && p.sees("SET", "CONSTRAINTS") {
		return TierDDL
	}
	for tier, list := range verbs[p.dialect] {
		if listed(p.tok.key, list) {
			return Tier(tier)
		}
	}
	for _, group := range &forbiddenVerbs {
		if listed(p.tok.key, group.verbs) {
			panic(p.forbidden(group.what).WithHint("%s", group.hint))
		}
	}
	switch {
	case len(p.tokens) == 1:
		panic(p.refuse(refusal.StatementKind, "the statement is empty"))
	case p.is("DO"):
		panic(p.refuse(refusal.StatementKind, "DO runs code that cannot be analysed").
			WithHint("test its conditions with query, and send the statements that it would then run"))
	case p.tok.kind != TokenWord || p.index > 0 && p.previous().key == ")":
		p.unexpected("SELECT")
	}
	panic(p.refuse(refusal.StatementKind, "statements that start with %s are not run", p.shown()))
}

// explain reads EXPLAIN and its options. PostgreSQL's SETTINGS and SERIALIZE are not among them, as they
// would print any setting, and count the bytes of hidden values.
func (p *parser) explain(s *Statement) {
	s.Explain = p.has(explainFormat) && p.is("ANALYZE") && listed(p.peek(1).key, "SELECT WITH FORMAT (") || p.accept("EXPLAIN")
	switch {
	case !s.Explain:
	case p.has(explainQueryPlan):
		p.acceptAll("QUERY", "PLAN")
	case p.has(explainFormat):
		s.Analyze = p.accept("ANALYZE")
		s.Formatted = p.acceptAll("FORMAT", "=") && p.expectAny("TRADITIONAL TREE JSON") != "TRADITIONAL"
	case p.is("(") && !p.atQuery():
		p.advance()
		for more := true; more; more = p.accept(",") {
			option := p.expectAny("ANALYZE ANALYSE BUFFERS COSTS FORMAT MEMORY SUMMARY TIMING VERBOSE WAL")
			if option == "FORMAT" {
				p.expectAny("TEXT JSON YAML XML")
			} else if !p.acceptAny("FALSE OFF") {
				p.acceptAny("TRUE ON")
				s.Analyze = s.Analyze || strings.HasPrefix(option, "ANALY")
			}
		}
		p.expect(")")
	default:
		s.Analyze = p.acceptAny("ANALYZE ANALYSE")
		p.accept("VERBOSE")
	}
}
