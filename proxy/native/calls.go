package native

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/stream"
)

// advisoryNote stands where a locking clause would, so that the rule for writes applies and the human sees why.
const advisoryNote = " /* and takes the advisory lock of that key, as "

var ownFunctions = map[syntax.Dialect]*regexp.Regexp{
	syntax.Postgres: regexp.MustCompile(`^(setval|pg_(try_)?advisory_(xact_)?lock(_shared)?|pg_advisory_unlock(_shared|_all)?)$`),
	syntax.MySQL:    regexp.MustCompile(`^(get_lock|release_lock)$`),
}

// ownCall is a SELECT of nothing but a function whose effect the session brings about. The gate runs query in its
// place, whose first column has the name and type of the result, and whose others are the arguments.
type ownCall struct{ name, query string }

// readCall returns nil for any other statement, and so leaves other uses of those functions to be refused.
func (s *Session) readCall(sql string) *ownCall {
	words := FirstWords(s.Dialect, sql, 4)
	if !words.Take("SELECT pg_catalog .", "SELECT") || s.Dialect == syntax.SQLite {
		return nil
	}
	name, _ := words.Name()
	if !ownFunctions[s.Dialect].MatchString(name) {
		return nil
	}
	words = ReadWords(s.Dialect, sql)
	words.Take("SELECT pg_catalog .", "SELECT")
	call, label := words, name
	if words = words[1:]; !words.Take("(") {
		return nil
	}
	var arguments []string
	for list := words.Bracketed(); len(list) > 0; list.Take(",") {
		arguments = append(arguments, list.Item().Text(sql))
	}
	if s.Dialect == syntax.MySQL {
		label = call[:len(call)-len(words)].Text(sql)
	}
	if words.Take("AS") || len(words) == 1 {
		label, _ = words.Name()
	}
	var columns []string
	switch form := fmt.Sprint(name, "/", len(arguments)); {
	case name == "setval" && (len(words) == 0 || words.Starts("FROM")) && (form == "setval/2" || form == "setval/3"):
		columns = []string{"CAST(0 AS bigint)", "CAST(CAST(%s AS regclass) AS text)", "CAST(%s AS bigint)", "CAST(%s AS boolean)"}
		arguments = append(arguments, "true")[:3]
	case len(words) > 0:
	case form == "get_lock/2", form == "release_lock/1":
		columns = []string{"NULLIF(0, 1)", "CONCAT(%s)", "CONCAT(%s)"}
	case form == "pg_advisory_unlock_all/0":
		columns = []string{"CAST('' AS text)"}
	case strings.Contains(name, "advisory") && !strings.HasSuffix(name, "all") && len(arguments) > 0 && len(arguments) <= 2:
		columns = []string{"CAST('' AS text)", "CAST(%s AS bigint)"}
		if len(arguments) == 2 {
			columns = []string{columns[0], "CAST(%s AS integer)", "CAST(%s AS integer)"}
		}
		if strings.Contains(name, "try") || strings.Contains(name, "unlock") {
			columns[0] = "false"
		}
	}
	if columns == nil {
		return nil
	}
	query := "SELECT " + columns[0] + " AS " + s.Dialect.QuoteName(label)
	for i, argument := range arguments {
		query += ", " + fmt.Sprintf(columns[i+1], argument)
	}
	return &ownCall{name, strings.TrimSpace(query + " " + words.Text(sql))}
}

// answer has the gate work out a call's arguments, and then makes the call for each row.
func (s *Session) answer(ctx context.Context, call *ownCall, rows *stream.Rows) (api.Summary, error) {
	var asked stream.Rows
	defer asked.Close()
	if call.takesLock() {
		if err := s.mayLock(); err != nil {
			return api.Summary{}, err
		}
		s.forGate.Lock = advisoryNote + call.name + "() does */"
	}
	summary, err := s.query(ctx, call.query, &asked)
	s.forGate.Lock = ""
	if err == nil {
		err = rows.Columns(asked.Heading()[:1])
	}
	if err != nil {
		return summary, err
	}
	perform := s.lockOrUnlock
	if call.name == "setval" {
		perform = s.setSequence
	}
	_, err = asked.Send(eachRow(func(cells []mask.Cell) (err error) {
		var arguments []string
		for i, cell := range cells[1:] {
			if cell.Null {
				return rows.Row([]mask.Cell{{Null: true}}, math.MaxInt)
			}
			if cell.Redacted || asked.Heading()[i+1].Masked {
				return notServed("%s() cannot be given a hidden value", call.name)
			}
			arguments = append(arguments, string(cell.Data))
		}
		result, err := perform(ctx, call, arguments)
		if err != nil {
			return err
		}
		return rows.Row([]mask.Cell{{Data: []byte(result), Null: result == null, Kind: cells[0].Kind}}, math.MaxInt)
	}), asked.Count())
	return summary, err
}

// setSequence sends the form of setval() that the gate takes for DDL, but whose result it does not return.
func (s *Session) setSequence(ctx context.Context, _ *ownCall, arguments []string) (string, error) {
	var none stream.Rows
	_, err := s.throughGate(ctx, fmt.Sprintf("SELECT pg_catalog.setval(%s, %s, %t)",
		s.Dialect.QuoteString(arguments[0]), arguments[1], isTrue(arguments[2])), &none)
	return arguments[1], err
}
