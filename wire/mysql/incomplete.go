package mysql

import (
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql/packet"
)

// stoppable names what a server may end early with only a warning, and so with a wrong result.
var stoppable = []string{"recursive", "group_concat", "json_arrayagg", "json_objectagg"}

// failingIfCut returns the requests that run a statement as step, and fail it if the server cut its work short.
// Later commands clear the warnings, so they are asked for in advance wherever one of these may come.
func failingIfCut(statement wire.Statement, step *request) []*request {
	text := strings.ToLower(statement.SQL)
	if !slices.ContainsFunc(stoppable, func(word string) bool { return strings.Contains(text, word) }) &&
		!slices.ContainsFunc(statement.Relations, func(r *catalog.Relation) bool { return r.Kind == catalog.View }) {
		return []*request{step}
	}
	return []*request{step, {sql: "SHOW WARNINGS", width: 3, each: func(r row) {
		code := r.number(1)
		if step.err == nil && (code == codeCutAggregate || code == codeCutRecursion) {
			step.err = &packet.Failure{Code: uint16(code), Message: r.text(2)}
		}
	}}}
}
