package mysqlfront

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/wire/mysql/packet"
)

// variables are those that drivers read as they connect. They describe this
// front end, and are empty where only the database could say.
func (c *client) variables() map[string]string {
	flag := map[bool]string{false: "0", true: "1"}
	readOnly := flag[c.session.ReadOnly || c.session.Gate.Profile().Tier == syntax.TierRead]
	const charset, collation, isolation, year = "utf8mb4", "utf8mb4_general_ci", "READ-COMMITTED", "31536000"
	timeout := strconv.Itoa(int(native.ClientTimeout.Seconds()))
	return map[string]string{
		"version": c.server.version, "version_comment": "locksql", "license": "Apache-2.0",
		"autocommit": flag[!c.manualCommit], "transaction_read_only": readOnly, "tx_read_only": readOnly,
		"transaction_isolation": isolation, "tx_isolation": isolation,
		"character_set_client": charset, "character_set_connection": charset, "character_set_results": charset,
		"character_set_server": charset, "character_set_database": charset,
		"collation_connection": collation, "collation_server": collation, "collation_database": collation,
		"max_allowed_packet": strconv.Itoa(syntax.MaxLength), "net_buffer_length": "16384", "net_write_timeout": timeout,
		"wait_timeout": year, "interactive_timeout": year, "auto_increment_increment": "1", "lower_case_table_names": "0",
		"performance_schema": "0", "query_cache_size": "0", "query_cache_type": "OFF", "sql_auto_is_null": "0",
		"sql_mode": "", "init_connect": "", "time_zone": "SYSTEM", "system_time_zone": "", "socket": c.conn.LocalAddr().String(),
	}
}

// variableName drops @@ and the scope.
func variableName(written string) string {
	name := strings.TrimPrefix(strings.ToLower(written), "@@")
	for _, scope := range []string{"session.", "local."} {
		name = strings.TrimPrefix(name, scope)
	}
	return name
}

// selectConstants reads a SELECT of nothing but variables, integers and functions such as VERSION(). Any other gives no columns.
func (c *client) selectConstants(sql string, words native.Words) (columns []mask.Column, row []string, err error) {
	for more := true; more; more = words.Take(",") {
		item := words
		value, ok, err := c.constant(&words)
		if !ok {
			return nil, nil, err
		}
		column := mask.Column{Name: sql[item[0].Span.Start:item[len(item)-len(words)-1].Span.End]}
		if _, err := strconv.ParseInt(value, 10, 64); err == nil && value != c.session.DB {
			column.Native = integerType
		}
		if words.Take("AS") {
			if column.Name, ok = words.Next(syntax.TokenWord, syntax.TokenQuotedName, syntax.TokenString); !ok {
				return nil, nil, nil
			}
		}
		columns, row = append(columns, column), append(row, value)
	}
	words.Take("FROM DUAL")
	if words.Take("LIMIT") {
		if limit, _ := words.Next(syntax.TokenNumber); limit != "1" {
			return nil, nil, nil
		}
	}
	if len(words) > 0 {
		return nil, nil, nil
	}
	return columns, row, nil
}

func (c *client) constant(words *native.Words) (value string, ok bool, err error) {
	switch {
	case words.Take("VERSION ( )"):
		return c.server.version, true, nil
	case words.Take("DATABASE ( )", "SCHEMA ( )"):
		return cmp.Or(c.session.DB, nullValue), true, nil
	case words.Take("USER ( )", "CURRENT_USER ( )"):
		return "locksql@localhost", true, nil
	case words.Take("CONNECTION_ID ( )"):
		return fmt.Sprint(c.session.ID), true, nil
	}
	if number, ok := words.Next(syntax.TokenNumber); ok {
		parsed, err := strconv.ParseInt(number, 10, 64)
		return strconv.FormatInt(parsed, 10), err == nil, nil
	}
	written, _ := words.Next(syntax.TokenVariable)
	if !strings.HasPrefix(written, "@@") && written != "$$" {
		return "", false, nil
	}
	// The mysql client sends SELECT $$ to learn from the error whether dollar quotes exist.
	value, ok = c.variables()[strings.TrimPrefix(variableName(written), "global.")]
	if !ok {
		err = &packet.Failure{Code: 1193, State: "HY000", Message: "locksql answers only the variables that SHOW VARIABLES lists"}
	}
	return value, ok, err
}

// showVariables knows LIKE, and a WHERE that lists names.
func (c *client) showVariables(words native.Words) (answered bool) {
	var patterns []string
	if len(words) == 0 {
		patterns = []string{"*"}
	}
	for len(words) > 0 {
		if text, ok := words.Next(syntax.TokenString); ok {
			patterns = append(patterns, strings.NewReplacer(`\_`, "_", "%", "*", "_", "?").Replace(strings.ToLower(text)))
		} else if !words.Take("LIKE", "WHERE", "Variable_name", "=", "IN", "OR", "(", ")", ",") {
			return false
		}
	}
	var rows [][]string
	variables := c.variables()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if slices.ContainsFunc(patterns, func(pattern string) bool { matches, _ := path.Match(pattern, name); return matches }) {
			rows = append(rows, []string{name, variables[name]})
		}
	}
	c.table(headed("Variable_name", "Value"), rows)
	return true
}
