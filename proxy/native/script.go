package native

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/plan"
)

// A saved script was written for a database's own client, so it gets a session that has no connection.
// That session takes the statements that set it up, and gives each of the others the settings of its turn.

type script struct {
	*Session
	// saved holds the user variables in which a dump keeps a setting, to put it back later.
	saved map[string]*string
	// locked says that MySQL's LOCK TABLES is in force.
	locked bool
}

// ScriptReader reads scripts for a database that the gate serves.
func ScriptReader(gate *proxy.Gate) plan.ScriptReader {
	return func(ctx context.Context, db, sql string) (steps []plan.Part, err error) {
		s := &script{saved: map[string]*string{}, Session: &Session{
			Gate: gate, Dialect: gate.Profile().Engine.Dialect(), Database: gate.Drivers.Server(), DB: db,
		}}
		s.startSettings()
		s.tx.open, s.known = true, maps.Clone(s.known)
		if s.Dialect == syntax.MySQL {
			// Dumps turn it off, which only allows the server to skip a check.
			s.known["unique_checks"] = setting{name: "unique_checks", kind: "kept"}
			sql = OpenComments(s.Database, sql)
		} else {
			sql = withoutRestrict(s.Dialect, sql)
		}
		parts, err := syntax.Script(s.Dialect, sql)
		for _, part := range parts {
			taken, err := s.setUp(ctx, part.SQL)
			if err != nil {
				return nil, refusal.New(refusal.Forbidden, "line %d: %s", part.Line, api.AsError(err).Message).
					WithHint("leave it out, if the rest works without it")
			}
			if s.Dialect == syntax.Postgres {
				part.SQL = bareSetval.ReplaceAllString(part.SQL, "${1}pg_catalog.$2") // so that no function of a user's is meant
			}
			if !taken {
				steps = append(steps, plan.Part{Part: part, Settings: s.forGate})
			}
		}
		if err == nil && steps == nil {
			err = refusal.New(refusal.StatementKind, "the script holds no write and no DDL")
		}
		return steps, err
	}
}

var (
	restrict   = regexp.MustCompile(`^\\(un)?restrict \w+`)
	bareSetval = regexp.MustCompile(`(?i)^(SELECT\s+)(setval\s*\()`)
)

// withoutRestrict drops the lines with which pg_dump turns psql's commands off and on. Here they are always off.
func withoutRestrict(dialect syntax.Dialect, sql string) string {
	for i := 0; i < 2 && strings.Contains(sql, "restrict "); i++ {
		for token := range syntax.Tokens(dialect, sql) {
			line := restrict.FindString(sql[token.Span.Start:])
			if line != "" {
				sql = sql[:token.Span.Start] + sql[token.Span.Start+len(line):]
				break
			}
		}
	}
	return sql
}

// setUp takes a statement of a script, if it is about the session.
func (s *script) setUp(ctx context.Context, sql string) (taken bool, err error) {
	isMySQL, words := s.Dialect == syntax.MySQL, FirstWords(s.Dialect, sql, 8)
	switch {
	case isMySQL && words.Starts("LOCK TABLES", "LOCK TABLE", "UNLOCK TABLES"):
		// These would commit. Around a dump's rows, the transaction does their work.
		s.locked = words.Starts("LOCK")
		return true, nil
	case s.locked && len(words) == 5 && words.Starts("ALTER TABLE") && words[3:].Is("DISABLE KEYS", "ENABLE KEYS"):
		return true, nil // tables with transactions ignore it
	case s.locked && !words.Starts("SET") && !listsRows(sql, words):
		return true, notServed("under LOCK TABLES a script may only insert the rows that it lists, since the lock is not taken")
	case words.Starts("PRAGMA"):
		return true, notServed("a script cannot hold a PRAGMA: foreign keys stay enforced, except during DDL")
	case s.Dialect == syntax.Postgres && words.Starts("SELECT pg_catalog . set_config (", "SELECT set_config ("):
		err = s.setConfig(ctx, ReadWords(s.Dialect, sql))
	case !words.Starts("SET", "RESET") || words.Starts("SET CONSTRAINTS"):
		return false, nil
	case isMySQL && !words.Starts("RESET"):
		all := ReadWords(s.Dialect, sql)[1:]
		for more := true; more && err == nil; more = all.Take(",") {
			err = s.assignment(ctx, all.Item())
		}
		if err == nil && len(all) > 0 {
			err = errSyntax
		}
	default:
		var tag string
		if tag, err = s.configure(ctx, sql, ReadWords(s.Dialect, sql), nil); tag == "" {
			return false, err
		}
	}
	isChanged := func(name string) bool { return s.settings.now[name] != s.initial[name] }
	isolation, readOnly := s.sessionDefaults()
	if err == nil && (s.tx.wishes != wishes{} || slices.ContainsFunc([]string{isolation, readOnly, "autocommit", "sql_select_limit"}, isChanged)) {
		err = notServed("a script is one transaction, whose kind it cannot choose")
	}
	return true, err
}

func listsRows(sql string, first Words) bool {
	for token := range syntax.Tokens(syntax.MySQL, sql) {
		if (Words{token}).Is("SELECT", "TABLE") {
			return false
		}
	}
	return first.Starts("INSERT", "REPLACE")
}

// setConfig applies a SELECT of one set_config() with constants.
func (s *script) setConfig(ctx context.Context, words Words) error {
	words.Take("SELECT pg_catalog . set_config (", "SELECT set_config (")
	name, isNamed := words.Next(syntax.TokenString)
	words.Take(",")
	value, hasValue := words.Next(syntax.TokenString)
	if !isNamed || !hasValue || !words.Is(", false )", ", true )") {
		return errSyntax
	}
	return s.assign(ctx, name, &value, false)
}

// assignment is one of MySQL's SET, whose value may be a constant or a variable.
func (s *script) assignment(ctx context.Context, item Words) error {
	if item.Take("NAMES", "CHARACTER SET", "CHARSET") {
		return s.setNames(ctx, &item)
	}
	item.Take("SESSION", "LOCAL")
	name, _ := item.Next(syntax.TokenWord, syntax.TokenQuotedName, syntax.TokenVariable)
	if !item.Take("=", ":=") {
		return notServed("a script may change only its own session's settings")
	}
	isUsers := func(name string) bool { return strings.HasPrefix(name, "@") && !strings.HasPrefix(name, "@@") }
	variable, isVariable := item.Next(syntax.TokenVariable)
	value, isKnown := s.saved[strings.ToLower(variable)]
	switch current, hasValue := s.Setting(variable); {
	case isVariable && !isUsers(variable) && isUsers(name):
		if isKnown = true; hasValue {
			value = &current
		}
	case !isVariable && item.Take("DEFAULT"):
		isKnown = true
	case !isVariable:
		current, isKnown = item.Value()
		value = &current
	}
	switch {
	case !isKnown || len(item) > 0 || isUsers(name) && !isVariable:
		return notServed("a script may set a setting to a constant, or keep one in a variable and put it back")
	case isUsers(name):
		s.saved[strings.ToLower(name)] = value
		return nil
	}
	return s.assign(ctx, name, value, false)
}
