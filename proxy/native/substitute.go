package native

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/stream"
)

// substitution is one pass over a statement. It puts a literal in place of each function or variable whose
// value belongs to the client's session, where the database would give that of a pooled connection.
type substitution struct {
	*Session
	sql   string
	spans []syntax.Span
	texts []string
	// setters are the columns in which set_config() has become its arguments, for the session to apply.
	setters []int
	// lock is the locking clause that was taken off the statement's end.
	lock string
}

// substitute leaves DDL alone, since what that defines outlives the session.
func (s *Session) substitute(sql string) (changed string, x substitution) {
	first := FirstWords(s.Dialect, sql, 1)
	if !first.Take("SELECT", "WITH", "(", "VALUES", "INSERT", "REPLACE", "UPDATE", "DELETE") {
		return sql, x
	}
	x = substitution{Session: s, sql: sql}
	// column numbers the items of the outermost select list, and is negative outside it.
	depth, column, startsItem, done := 0, -1, false, 0
	for token := range syntax.Tokens(s.Dialect, sql) {
		if token.Kind == syntax.TokenComment || token.Span.Start < done {
			continue
		}
		word := Words{token}
		if token.Kind == syntax.TokenVariable || token.Kind == syntax.TokenWord && startsCall(sql[token.Span.End:]) {
			done = x.replace(token.Span.Start, startsItem, column)
		}
		startsItem = false
		switch {
		case token.Kind == syntax.TokenSign && token.Text == "(":
			depth++
		case token.Kind == syntax.TokenSign && token.Text == ")":
			depth--
		case depth > 0:
		case word.Take("SELECT"):
			column, startsItem = 0, true
		case column >= 0 && word.Take(","):
			column, startsItem = column+1, true
		case word.Take("FROM"):
			column = -1
		case word.Take("FOR", "LOCK") && s.Dialect != syntax.SQLite:
			done = x.takeLock(token.Span.Start)
		}
	}
	return syntax.Replace(sql, x.spans, func(i int) string { return x.texts[i] }), x
}

// takeLock removes a locking clause that runs from start to the end, and returns how far it has read.
func (x *substitution) takeLock(start int) (end int) {
	const longestLock = 64
	all := FirstWords(x.Dialect, x.sql[start:], longestLock)
	words := all
	locks := words.Take("FOR UPDATE", "FOR SHARE", "FOR NO KEY UPDATE", "FOR KEY SHARE", "LOCK IN SHARE MODE")
	for more := words.Take("OF"); more && locks; more = words.Take(",", ".") {
		_, locks = words.Name()
	}
	words.Take("NOWAIT", "SKIP LOCKED")
	if !locks || len(words) > 0 {
		return 0
	}
	for _, word := range all {
		x.lock += " " + Words{word}.Text(x.sql[start:])
	}
	x.spans, x.texts = append(x.spans, syntax.Span{Start: start, End: len(x.sql)}), append(x.texts, "")
	return len(x.sql)
}

// startsCall is a quick test of what follows a word.
func startsCall(rest string) bool {
	rest = strings.TrimLeft(rest, " ")
	return strings.HasPrefix(rest, "(") || strings.HasPrefix(rest, ".")
}

// replace looks at the call or variable at start, and returns where it ends if it replaced it.
func (x *substitution) replace(start int, startsItem bool, column int) (end int) {
	const longestCall = 32
	all := FirstWords(x.Dialect, x.sql[start:], 1)
	if all[0].Kind == syntax.TokenWord && !sessionWords[strings.ToLower(all[0].Text)] {
		return 0
	}
	all = FirstWords(x.Dialect, x.sql[start:], longestCall)
	words := all
	words.Take("pg_catalog .")
	label, _ := words.Next(syntax.TokenWord, syntax.TokenVariable)
	var arguments Words
	if words.Take("(") {
		arguments = words.Bracketed()
	}
	end = start + all[len(all)-len(words)-1].Span.End
	label = strings.ToLower(label)
	text, known := x.valueOf(label, arguments)
	if label == "set_config" && x.Dialect == syntax.Postgres && startsItem && len(arguments) > 0 {
		list := arguments.Text(x.sql[start:])
		text, known, x.setters = "array_to_string(ARRAY["+list+"]::text[], '=')", true, append(x.setters, column)
	}
	if label == "currval" && x.keySequence != "" && len(arguments) > 0 {
		// For any other sequence, the cast fails.
		text, known = fmt.Sprintf("CAST(CASE WHEN CAST(%s AS regclass) = %s THEN '%d' ELSE 'not known' END AS bigint)",
			arguments.Text(x.sql[start:]), x.keySequence, int64(x.lastInsertID)), true
	}
	if !known {
		return 0
	}
	if x.Dialect == syntax.MySQL {
		label = x.sql[start:end]
	}
	if startsItem && (len(words) == 0 || words.Take(",", "FROM", "LIMIT")) {
		text += " AS " + x.Dialect.QuoteName(label)
	}
	x.spans, x.texts = append(x.spans, syntax.Span{Start: start, End: end}), append(x.texts, " "+text+" ")
	return end
}

var sessionWords = map[string]bool{
	"pg_catalog": true, "set_config": true, "current_setting": true, "pg_backend_pid": true, "connection_id": true,
	"last_insert_id": true, "row_count": true, "version": true, "current_schema": true,
	"current_database": true, "current_schemas": true, "lastval": true, "currval": true,
}

// valueOf gives the SQL for a function or a variable, if the session knows its value.
func (s *Session) valueOf(name string, arguments Words) (sql string, known bool) {
	isMySQL, isSQLite := s.Dialect == syntax.MySQL, s.Dialect == syntax.SQLite
	var value string
	switch {
	case name == "current_setting" && !isMySQL && len(arguments) > 0 && arguments[0].Kind == syntax.TokenString:
		value, known = s.Setting(arguments[0].Text)
		known = known && (len(arguments) == 1 || arguments[1].Text == ",")
	case name == "current_schemas" && s.forGate.SearchPath == `""` && arguments.Is("false"):
		return "CAST('{}' AS name[])", true // the engine is given pg_catalog, to keep temporary tables last
	case len(arguments) > 0:
	case name == "connection_id" && isMySQL, name == "pg_backend_pid" && !isMySQL:
		return strconv.FormatUint(uint64(s.ID), 10), true
	case isMySQL && (name == "last_insert_id" || ownName(name) == "last_insert_id" || name == "@@identity"):
		return "CAST(" + strconv.FormatUint(s.lastInsertID, 10) + " AS UNSIGNED)", !s.insertIDHidden
	case name == "lastval":
		return fmt.Sprintf("CAST(%d AS bigint)", int64(s.lastInsertID)), s.keySequence != ""
	case name == "row_count" && isMySQL:
		return "CAST(" + strconv.FormatInt(s.RowCount, 10) + " AS SIGNED)", true
	case strings.HasPrefix(name, "@@") && isMySQL:
		value, known = s.Setting(name)
		if value != "" && strings.Trim(value, "0123456789") == "" {
			return "(" + value + " + 0)", true
		}
	case name == "version" && isSQLite:
		value, known = "PostgreSQL "+s.initial["server_version"]+" (locksql, on SQLite "+s.Database.Version+")", true
	case (name == "current_schema" || name == "current_database") && isSQLite:
		value, known = s.DB, true
	}
	if isMySQL {
		return "CONCAT(" + s.Dialect.QuoteString(value) + ")", known
	}
	return "CAST(" + s.Dialect.QuoteString(value) + " AS text)", known
}

// querySetting runs a query that called set_config(), and applies what each of its rows asks for.
func (s *Session) querySetting(ctx context.Context, sql string, setters []int, rows *stream.Rows) (api.Summary, error) {
	var asked stream.Rows
	defer asked.Close()
	summary, err := s.throughGate(ctx, sql, &asked)
	if err == nil {
		err = rows.Columns(asked.Heading())
	}
	if err != nil {
		return summary, err
	}
	_, err = asked.Send(eachRow(func(cells []mask.Cell) error {
		for _, i := range setters {
			name, rest, _ := strings.Cut(string(cells[min(i, len(cells)-1)].Data), "=")
			last := strings.LastIndexByte(rest, '=')
			if last < 0 || i >= len(cells) {
				return notServed("set_config() takes a name, a value and a boolean")
			}
			if err := s.assign(ctx, name, new(rest[:last]), isTrue(rest[last+1:])); err != nil {
				return err
			}
			value, _ := s.Setting(name)
			cells[i] = mask.Cell{Data: []byte(value), Kind: catalog.KindText}
		}
		return rows.Row(cells, math.MaxInt)
	}), asked.Count())
	return summary, err
}
