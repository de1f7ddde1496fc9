package pgfront

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy/native"
)

// rewording names this protocol's ways to browse in place of the commands.
var rewording = strings.NewReplacer("tables and describe", `psql's \d, or information_schema`)

// placedError is the failure of a statement that ran as its client wrote it, so that its place can be shown.
type placedError struct {
	error
	sql string
}

func (e placedError) Unwrap() error { return e.error }

func (c *client) fail(ctx context.Context, err error) {
	c.Fail(ctx, err)
	c.send(failure(err))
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
	placed, isPlaced := errors.AsType[placedError](err)
	if isPlaced && cause.Refusal != nil && cause.Refusal.Span != nil {
		response.Position = position(placed.sql, cause.Refusal.Span)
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

// notice is sent at once, since the statement may be waiting.
func (c *client) notice(message string) {
	level, _ := c.Setting("client_min_messages")
	if level != "warning" && level != "error" {
		c.send(&pgproto3.NoticeResponse{Severity: "NOTICE", SeverityUnlocalized: "NOTICE", Code: "00000", Message: message})
		c.flush()
	}
}
