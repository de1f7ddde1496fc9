package mysqlfront

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/proxy/stream"
	"github.com/locksql/locksql/wire/mysql/packet"
)

// maxWarnings is how many a statement lists.
const maxWarnings = 64

// queries answers each statement of a text, if the client has asked to send several, until one fails.
func (c *client) queries(ctx context.Context, sql string) error {
	sql = native.OpenComments(c.Database, sql)
	if c.capabilities&packet.CapMultiStatements == 0 {
		return c.query(ctx, sql, false)
	}
	statements := native.Split(syntax.MySQL, sql)
	for i, statement := range statements {
		c.more = i < len(statements)-1
		if err := c.query(ctx, statement, false); err != nil {
			return err
		}
	}
	return nil
}

// query answers a statement, in the binary format if it was prepared.
func (c *client) query(ctx context.Context, sql string, binary bool) error {
	words := native.FirstWords(syntax.MySQL, sql, 3)
	var to stream.Sink = &encoder{client: c, binary: binary}
	if words.Starts("SHOW VARIABLES", "SHOW SESSION VARIABLES", "SHOW LOCAL VARIABLES") {
		to = ownVariables{to, c.Session}
	}
	rows := c.NewRows(to)
	defer rows.Close()
	var result native.Result
	answered, err := c.answerLocally(ctx, sql, words, rows)
	if !answered {
		c.warnings = nil
		result, err = c.Run(ctx, sql, rows)
	}
	c.RowCount = -1
	switch {
	case err != nil:
		return err
	case rows.Heading() == nil:
		c.send(c.outcome(result.Summary).Append(c.scratch[:0]))
		return nil
	}
	err = rows.Finish()
	switch {
	case err == nil:
		c.eof()
	case result.Affected != nil:
		return native.Errorf("XX000", "the write was done, but its rows cannot be sent: %v", err)
	}
	return err
}

// outcome is the answer to a statement that gave no rows.
func (c *client) outcome(summary api.Summary) packet.OK {
	for range min(summary.Warnings, maxWarnings) {
		c.warnings = append(c.warnings,
			[]string{"Warning", "1105", "the database gave a warning, whose text may quote a value"})
	}
	ok := c.status()
	if summary.Affected != nil {
		ok.Affected, ok.InsertID = uint64(*summary.Affected), summary.InsertID
	}
	if summary.Changed != nil {
		ok.Summary = fmt.Sprintf("Rows matched: %d  Changed: %d  Warnings: %d", ok.Affected, *summary.Changed,
			summary.Warnings)
		if c.capabilities&packet.CapFoundRows == 0 {
			ok.Affected = uint64(*summary.Changed)
		}
	}
	c.RowCount = int64(ok.Affected)
	return ok
}

// answerLocally answers the statements that are about this protocol's own state.
func (c *client) answerLocally(
	ctx context.Context, sql string, words native.Words, rows *stream.Rows,
) (answered bool, err error) {
	switch {
	case len(words) == 0:
		return true, nil
	case words.Take("USE"):
		db, ok := words.Next(syntax.TokenWord, syntax.TokenQuotedName)
		if ok && len(words) == 0 {
			c.warnings = nil
			return true, c.Use(db)
		}
	case words.Take("KILL"):
		queryOnly := words.Take("QUERY")
		words.Take("CONNECTION")
		number, _ := words.Next(syntax.TokenNumber)
		id, err := strconv.ParseUint(number, 10, 32)
		if err == nil && len(words) == 0 {
			return true, c.kill(uint32(id), queryOnly)
		}
	case words.Starts("LOCK TABLES", "LOCK TABLE") && onlyReadLocks(native.ReadWords(syntax.MySQL, sql)):
		return true, c.BeginSnapshot(ctx)
	case words.Is("UNLOCK TABLES", "UNLOCK TABLE"):
		return true, c.EndSnapshot(ctx)
	case words.Is("SHOW WARNINGS"):
		return true, mask.WriteText(warningCodes{rows}, []string{"Level", "Code", "Message"}, c.warnings, math.MaxInt)
	}
	return false, nil
}

func onlyReadLocks(words native.Words) bool {
	for len(words) > 0 && !words.Starts("WRITE") {
		words = words[1:]
	}
	return len(words) == 0
}

// ownVariables puts the client's values in SHOW VARIABLES, in place of those of the pooled connection.
type ownVariables struct {
	stream.Sink
	session *native.Session
}

func (v ownVariables) Row(cells []mask.Cell) error {
	value, known := v.session.Setting(string(cells[0].Data))
	if known {
		if string(cells[1].Data) == "ON" || string(cells[1].Data) == "OFF" {
			value = strings.NewReplacer("0", "OFF", "1", "ON").Replace(value)
		}
		cells[1].Data = []byte(value)
	}
	return v.Sink.Row(cells)
}

// warningCodes makes numbers of the second column.
type warningCodes struct{ mask.Output }

func (w warningCodes) Columns(columns []mask.Column) error {
	columns[1].Native = integerType
	return w.Output.Columns(columns)
}

// kill stops what another connection of the same account is running, or closes it.
func (c *client) kill(id uint32, queryOnly bool) error {
	switch target := c.Other(id); {
	case target == nil || !target.Caller.Is(c.Caller.Principal):
		return &packet.Failure{Code: 1094, State: "HY000", Message: "this account has no such connection to locksql"}
	case queryOnly:
		target.Cancel()
	default:
		target.Close()
	}
	return nil
}
