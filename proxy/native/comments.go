package native

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

var activeComment = regexp.MustCompile(`(?s)^/\*(\+|M?!)(\d{5,6})?(.*?)\*/`)

// OpenComments does what the server would with each versioned comment: its text becomes a part of the statement,
// or is dropped. So is a hint, unless it sets a variable. The gate then judges the result, as it would any text.
func OpenComments(server wire.Server, sql string) string {
	if !strings.Contains(sql, "/*") {
		return sql
	}
	var major, minor, patch int
	_, _ = fmt.Sscanf(server.Version, "%d.%d.%d", &major, &minor, &patch) // what is missing counts as zero
	var opened strings.Builder
	for {
		// The lexer stops at such a comment.
		last := lastToken(sql)
		parts := activeComment.FindStringSubmatch(sql[last.Span.Start:])
		if parts == nil || strings.Contains(strings.ToUpper(parts[3]), "SET_VAR") {
			return opened.String() + sql
		}
		mark, text := parts[1], parts[3]
		since, _ := strconv.Atoi(parts[2])
		isForOther := mark == "M!"
		if server.Engine == catalog.MariaDB {
			isForOther = mark == "!" && since >= 50700 && since <= 99999
		}
		if mark == "+" || isForOther || since > major*10000+minor*100+patch {
			text = ""
		}
		if lastToken(text+" ;").Span.Start <= len(text) {
			return opened.String() + sql // a comment or a string in it would run on past its end
		}
		opened.WriteString(sql[:last.Span.Start] + " " + text + " ")
		sql = sql[last.Span.Start+len(parts[0]):]
	}
}

func lastToken(sql string) (last syntax.Token) {
	for token := range syntax.Tokens(syntax.MySQL, sql) {
		last = token
	}
	return last
}
