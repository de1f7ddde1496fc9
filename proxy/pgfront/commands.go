package pgfront

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/native"
)

// commandWords start the statements that concern this protocol's own objects.
var commandWords = []string{
	"DECLARE", "FETCH", "MOVE", "CLOSE", "PREPARE", "EXECUTE", "DEALLOCATE", "DISCARD", "COPY", "LOCK", "UNLISTEN",
}

var errCommand = native.Errorf("0A000", "this form of the statement is not served")

func (c *client) command(ctx context.Context, p *portal, words native.Words) (err error) {
	p.tag = strings.ToUpper(words[0].Text)
	switch {
	case words.Take("DECLARE"):
		p.tag = "DECLARE CURSOR"
		return c.declare(ctx, p.sql, words)
	case words.Take("FETCH", "MOVE"):
		return c.fetch(p, words)
	case words.Take("COPY"):
		return c.copy(ctx, p, words)
	case words.Take("PREPARE"):
		return c.prepareSQL(p.sql, words)
	case words.Take("EXECUTE"):
		if p.sql, err = c.executeSQL(p.sql, words); err != nil {
			return err
		}
		p.asWritten = false
		return c.run(ctx, p)
	case words.Is("DISCARD ALL"):
		open, _ := c.Status()
		if open {
			return native.Errorf("25001", "DISCARD ALL cannot run inside a transaction, or beside other statements")
		}
		p.tag = "DISCARD ALL"
		c.Reset(ctx)
		c.forgetAll()
		c.closePortals(func(other *portal) bool { return other != p })
	case words.Is("DISCARD TEMP", "DISCARD PLANS", "DISCARD SEQUENCES"):
		p.tag += " " + strings.ToUpper(words[1].Text)
	case words.Is("CLOSE ALL"):
		p.tag = "CLOSE CURSOR ALL"
		c.closePortals(func(other *portal) bool { return other != p })
	case words.Take("CLOSE"):
		name, _ := words.Name()
		p.tag = "CLOSE CURSOR"
		_, err = c.portal(name)
		c.closePortal(name)
	case words.Is("DEALLOCATE ALL", "DEALLOCATE PREPARE ALL"):
		p.tag = "DEALLOCATE ALL"
		c.forgetAll()
	case words.Take("DEALLOCATE PREPARE", "DEALLOCATE"):
		name, _ := words.Name()
		_, err = c.statement(name)
		c.forget(name)
	case words.Take("LOCK") && len(words) > 4 && words[len(words)-4:].Is("IN ACCESS SHARE MODE"):
		// It only keeps DDL out, which we must not hold up. A read of a table that changed fails instead.
		p.tag = "LOCK TABLE"
	case !words.Take("UNLISTEN"):
		err = errCommand
	}
	return err
}

// declare runs a cursor's query to its end. The rows then wait without a connection, so cursors can be interleaved.
func (c *client) declare(ctx context.Context, sql string, words native.Words) error {
	name, named := words.Name()
	cursor := &portal{tag: "SELECT", counted: true, left: math.MaxInt64}
	for !words.Take("FOR") {
		switch {
		case words.Take("WITH HOLD"):
			cursor.holds = true
		case words.Take("BINARY"):
			cursor.formats = []int16{binaryFormat}
		case !words.Take("CURSOR", "NO SCROLL", "SCROLL", "INSENSITIVE", "ASENSITIVE", "WITHOUT HOLD"):
			return errCommand
		}
	}
	open, _ := c.Status()
	switch {
	case !named || !words.Starts("SELECT", "WITH", "VALUES", "TABLE", "("):
		return errCommand
	case !open && !cursor.holds:
		return native.Errorf("25P01", "DECLARE CURSOR can only be used in transaction blocks")
	}
	if err := c.addPortal(name, cursor); err != nil {
		return err
	}
	cursor.rows = c.NewRows(nil)
	_, err := c.Run(ctx, sql[words[0].Span.Start:], cursor.rows)
	if err != nil {
		c.closePortal(name)
	}
	return err
}

// fetch reads a FETCH or a MOVE. Each goes to some place, and from there forward over some rows.
func (c *client) fetch(p *portal, words native.Words) error {
	cursor, err := c.cursorOf(words)
	if err != nil {
		return err
	}
	words = words[:len(words)-1]
	// Places are numbered from 1, with 0 before the first row and end after the last.
	at, end := cursor.rows.Position(), cursor.rows.Count()+1
	if cursor.pastEnd {
		at = end
	}
	first, count, backward := at+1, int64(1), words.Take("BACKWARD", "PRIOR")
	switch {
	case words.Take("FIRST"):
		first = 1
	case words.Take("LAST"):
		first = end - 1
	case words.Take("ABSOLUTE"):
		if first = readCount(&words, end); first < 0 {
			first += end
		}
	case words.Take("RELATIVE"):
		first = at + readCount(&words, end)
	default:
		words.Take("NEXT", "FORWARD")
		count = readCount(&words, end)
		if backward {
			count = -count
		}
	}
	words.Take("FROM", "IN")
	back := -count
	switch {
	case len(words) > 0 || back > 1 && p.tag == "FETCH":
		return errCommand
	case back >= 0:
		first, count = at-back, 1
	}
	if first < 1 {
		first, count = 1, 0
	}
	cursor.pastEnd = first+count > end
	if p.tag == "FETCH" {
		p.from, p.left, p.counted = cursor, count, true
		if p.formats == nil {
			p.formats = cursor.formats
		}
		return cursor.rows.MoveTo(first - 1)
	}
	moved := min(count, end-first)
	if back > 0 {
		moved = min(back, at-1)
	}
	p.tag = "MOVE " + strconv.FormatInt(max(moved, 0), 10)
	return cursor.rows.MoveTo(first - 1 + count)
}

// cursorOf finds the cursor that a statement names last.
func (c *client) cursorOf(words native.Words) (*portal, error) {
	last := words[max(len(words)-1, 0):]
	name, _ := last.Name()
	cursor := c.portals[name]
	if name == "" || cursor == nil || cursor.rows == nil {
		return nil, native.Errorf("34000", "the cursor %.64q does not exist", name)
	}
	return cursor, nil
}

// readCount reads a number of rows, which is 1 if left out, and never further from zero than all.
func readCount(words *native.Words, all int64) int64 {
	if words.Take("ALL") {
		return all
	}
	rest := *words
	text, _ := rest.Value()
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 1
	}
	*words = rest
	return max(min(count, all+1), -all-1)
}

// prepareSQL reads PREPARE name (types) AS statement.
func (c *client) prepareSQL(sql string, words native.Words) error {
	name, named := words.Name()
	types := listOf(sql, &words)
	if !named || !words.Take("AS") ||
		!words.Starts("SELECT", "WITH", "VALUES", "TABLE", "(", "INSERT", "UPDATE", "DELETE", "MERGE") {
		return errCommand
	}
	if err := c.prepare(name, sql[words[0].Span.Start:], nil); err != nil {
		return err
	}
	c.statements[name].typeNames = types
	return nil
}

// executeSQL turns EXECUTE name (values) into the statement that it stands for.
func (c *client) executeSQL(sql string, words native.Words) (string, error) {
	name, _ := words.Name()
	prepared, err := c.statement(name)
	if err != nil {
		return "", err
	}
	values := listOf(sql, &words)
	parameters, err := syntax.Parameters(c.Dialect, prepared.sql)
	size := 0
	spans := make([]syntax.Span, len(parameters))
	for i, parameter := range parameters {
		if spans[i] = parameter.Span; parameter.Number <= len(values) {
			size += len(values[parameter.Number-1])
		}
	}
	if err != nil || len(words) > 0 || len(values) != max(len(prepared.parameters), len(prepared.typeNames)) ||
		size > syntax.MaxLength || native.FirstWords(c.Dialect, prepared.sql, 1).Starts(commandWords...) {
		return "", native.Errorf("42601", "the values do not fit the prepared statement %.64q", name)
	}
	return syntax.Replace(prepared.sql, spans, func(i int) string {
		at := parameters[i].Number - 1
		if at < len(prepared.typeNames) {
			return " CAST(" + values[at] + " AS " + prepared.typeNames[at] + ") "
		}
		return " (" + values[at] + ") "
	}), nil
}

// listOf reads a list in brackets, if one comes next, and returns its items as they are written.
func listOf(sql string, words *native.Words) (items []string) {
	if !words.Take("(") {
		return nil
	}
	inside := words.Bracketed()
	for more := true; more; more = inside.Take(",") {
		items = append(items, inside.Item().Text(sql))
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

// outline finds a statement's columns and the types of its parameters, and changes nothing.
func (c *client) outline(ctx context.Context, sql string, declared []uint32) (_ []mask.Column, _ []uint32, err error) {
	words := native.FirstWords(c.Dialect, sql, 1)
	switch {
	case words.Starts("FETCH"):
		cursor, err := c.cursorOf(native.ReadWords(c.Dialect, sql))
		if err != nil {
			return nil, declared, nil //nolint:nilerr // like the server, it leaves that to the run
		}
		return cursor.rows.Heading(), declared, nil
	case words.Starts("EXECUTE"):
		if sql, err = c.executeSQL(sql, native.ReadWords(c.Dialect, sql)[1:]); err != nil {
			return nil, nil, err
		}
	case words.Starts("DECLARE") && len(declared) > 0:
		words = native.ReadWords(c.Dialect, sql)
		at := slices.IndexFunc(words, func(word syntax.Token) bool { return native.Words{word}.Is("FOR") })
		_, declared, err = c.Describe(ctx, sql[words[max(at, 0)].Span.End:], declared)
		return nil, declared, err
	case len(words) == 0 || words.Starts(commandWords...):
		return nil, declared, nil
	}
	return c.Describe(ctx, sql, declared)
}
