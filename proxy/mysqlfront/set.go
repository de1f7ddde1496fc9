package mysqlfront

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/native"
)

var utf8Names = []string{"utf8", "utf8mb3", "utf8mb4", "null", "default"}

// settable lists the values that are true of this front end already. With none
// listed, any value is taken and ignored: it cannot change an answer.
var settable = map[string][]string{
	"autocommit": {"0", "1", "on", "off", "true", "false"}, "time_zone": {"system", "default"},
	"names": utf8Names, "character_set_client": utf8Names, "character_set_connection": utf8Names, "character_set_results": utf8Names,
	"sql_auto_is_null": {"0", "off"}, "sql_select_limit": {"default"},
	"wait_timeout": nil, "interactive_timeout": nil, "net_read_timeout": nil, "net_write_timeout": nil,
	"session_track_schema": nil, "session_track_state_change": nil, "session_track_system_variables": nil,
	"transaction_isolation": nil, "tx_isolation": nil, "sql_mode": nil,
}

// lexicalModes are parts of the names of the SQL modes that change how a statement is read.
var lexicalModes = []string{"ansi", "backslash", "pipes", "oracle", "mssql", "db2", "maxdb", "postgresql", "high_not", "empty_string"}

// set applies a SET whose every variable is listed; any other is the gate's to judge.
func (c *client) set(words native.Words) (answered bool, err error) {
	manualCommit := c.manualCommit
	var warnings []string
	for more := true; more; more = words.Take(",") {
		words.Take("SESSION", "LOCAL")
		name := "names"
		if !words.Take("NAMES", "CHARACTER SET", "CHARSET") {
			written, _ := words.Next(syntax.TokenWord, syntax.TokenVariable)
			if name = variableName(written); !words.Take("=", ":=") {
				return false, nil
			}
		}
		allowed, listed := settable[name]
		value := readSetting(&words)
		if !listed || len(value) == 0 {
			return false, nil
		}
		if name == "names" && len(value) == 3 && value[1] == "collate" {
			value, warnings = value[:1], append(warnings, "the collation is ignored: the database's default for utf8mb4 applies")
		}
		text := strings.Join(value, " ")
		if allowed != nil && !slices.Contains(allowed, text) ||
			name == "sql_mode" && slices.ContainsFunc(lexicalModes, func(mode string) bool { return strings.Contains(text, mode) }) {
			return true, refusal.New(refusal.StatementKind, "%s cannot take this value here, as no setting reaches the database", name).
				WithHint("leave it out of the client's options")
		}
		switch name {
		case "autocommit":
			manualCommit = text == "0" || text == "off" || text == "false"
		case "sql_mode":
			warnings = append(warnings, "sql_mode is ignored: the database's own modes apply")
		}
	}
	if c.warnings = warnings; manualCommit != c.manualCommit {
		c.manualCommit, c.session.InTransaction = manualCommit, manualCommit
	}
	return true, c.done(nil)
}

// readSetting reads a value up to the next comma outside brackets, in lower case.
func readSetting(words *native.Words) (value []string) {
	for depth := 0; len(*words) > 0; *words = (*words)[1:] {
		token := (*words)[0]
		switch {
		case token.Kind != syntax.TokenSign:
		case token.Text == "," && depth == 0:
			return value
		case token.Text == "(":
			depth++
		case token.Text == ")":
			depth--
		}
		value = append(value, strings.ToLower(token.Text))
	}
	return value
}
