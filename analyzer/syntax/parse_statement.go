package syntax

import "github.com/locksql/locksql/analyzer/refusal"

// verbs lists the first keywords above tier read. A read starts with SELECT, WITH,
// EXPLAIN or a bracket.
var verbs = [...][TierAdmin + 1]string{
	Postgres: {
		TierWrite: "INSERT UPDATE DELETE MERGE", TierDDL: "CREATE ALTER DROP TRUNCATE COMMENT",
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
	{"COPY LOAD IMPORT ATTACH DETACH", "file access", ""},
	{"SHUTDOWN RESTART FLUSH INSTALL UNINSTALL CHECKPOINT PURGE CHANGE STOP BINLOG CLONE BACKUP", "server control", ""},
}

func (p *parser) statement() *Statement {
	start, s := p.here(), &Statement{Dialect: p.dialect, SQL: p.sql, Verb: "SELECT", Explain: p.explain()}
	with := p.with()
	if !p.is("SELECT") && !p.is("(") && (with == nil || !listed(p.tok.key, "VALUES TABLE")) {
		s.Verb, s.Tier = p.tok.key, p.tier()
	}
	switch {
	case s.Tier == TierRead:
		s.Query = p.queryAfter(with)
	case s.Explain:
		panic(p.refuse(refusal.StatementKind, "only a SELECT can be explained"))
	case s.Tier == TierWrite:
		s.Write = p.write(with)
	case with != nil:
		p.unexpected("SELECT")
	default:
		p.command(s)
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

func (p *parser) tier() Tier {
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
	case p.tok.kind != TokenWord || p.index > 0 && p.previous().key == ")":
		p.unexpected("SELECT")
	}
	panic(p.refuse(refusal.StatementKind, "statements that start with %s are not run", p.shown()))
}

// explain reads EXPLAIN with the options that only shape the plan's text.
func (p *parser) explain() bool {
	if !p.accept("EXPLAIN") {
		return false
	}
	switch {
	case p.has(explainQueryPlan):
		p.acceptAll("QUERY", "PLAN")
	case p.has(explainFormat) && p.acceptAll("FORMAT", "="):
		if !p.accept("TRADITIONAL") {
			// The server reads a row that a key selects while it plans, and these formats print its values.
			panic(p.refuse(refusal.StatementKind, "a plan in this format can quote stored values").
				WithHint("use EXPLAIN without FORMAT"))
		}
	case p.has(explainOptions) && p.is("(") && !p.atQuery():
		p.advance()
		for more := true; more; more = p.accept(",") {
			p.refuseAnalyze()
			if p.expectAny("FORMAT COSTS VERBOSE") == "FORMAT" {
				p.expectAny("TEXT JSON YAML XML")
			} else {
				p.acceptAny("TRUE FALSE ON OFF")
			}
		}
		p.expect(")")
	case p.has(explainOptions):
		p.accept("VERBOSE")
	}
	p.refuseAnalyze()
	return true
}

func (p *parser) refuseAnalyze() {
	if p.is("ANALYZE") || p.is("ANALYSE") {
		panic(p.refuse(refusal.StatementKind, "EXPLAIN ANALYZE runs the statement and reports its timings").
			WithHint("use EXPLAIN without ANALYZE"))
	}
}
