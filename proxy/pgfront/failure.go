package pgfront

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/native"
)

// rewording names this protocol's ways to browse in place of the commands.
var rewording = strings.NewReplacer("tables and describe", waysToBrowse)

const waysToBrowse = `psql's \dt, \dv, \dn and \d TABLE, or SHOW TABLES and DESCRIBE`

func newError(state, format string, args ...any) error {
	return &api.Error{Kind: api.Failed, State: state, Message: fmt.Sprintf(format, args...)}
}

// placedError is the failure of a statement that ran as its client wrote it, so that its place can be shown.
type placedError struct {
	error
	sql string
}

func (e placedError) Unwrap() error { return e.error }

func (c *client) fail(err error) {
	response := failure(err)
	if c.committed {
		response.Message += "; an earlier write of this pipeline was committed, and is NOT rolled back"
	}
	c.send(response)
}

func failure(err error) *pgproto3.ErrorResponse {
	cause := native.Failure(err)
	response := &pgproto3.ErrorResponse{Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: cause.State}
	var details []string
	for i, line := range strings.Split(rewording.Replace(cause.Error()), "\n") {
		line = terminal.Escape(line)
		if hint, isHint := strings.CutPrefix(line, "hint: "); i == 0 {
			response.Message = line
		} else if isHint {
			response.Hint = hint
		} else {
			details = append(details, line)
		}
	}
	response.Detail = strings.Join(details, "; ")
	if placed, ok := errors.AsType[placedError](err); ok && cause.Refusal != nil {
		if cause.Refusal.Span != nil {
			response.Position = position(placed.sql, cause.Refusal.Span)
		}
		// A client's own catalog query may be refused for its syntax, before any name is looked at.
		if strings.Contains(placed.sql, "FROM pg_catalog.") {
			response.Hint = "the system catalogs are not served: use " + waysToBrowse
		}
	}
	return response
}

// position counts characters from 1.
func position(sql string, place *refusal.Place) int32 {
	characters, lines := place.Col, 1
	for line := range strings.Lines(sql) {
		if lines++; lines > place.Line {
			break
		}
		characters += utf8.RuneCountInString(line)
	}
	return int32(characters)
}

func (c *client) notice(message string) {
	c.send(&pgproto3.NoticeResponse{Severity: "NOTICE", SeverityUnlocalized: "NOTICE", Code: "00000", Message: message})
}
