package pgfront

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/native"
)

func (c *client) simpleQuery(ctx context.Context, sql string) {
	c.forget("")
	delete(c.portals, "")
	p := &portal{sql: unquoteCounts(c.dialect, sql), asWritten: true}
	err := c.run(ctx, p, false)
	if err == nil {
		if p.columns != nil {
			c.sendColumns(p.columns, nil)
		}
		c.sendRows(p, 0)
	} else {
		c.fail(err)
	}
	c.ready()
}

// unquoteCounts turns LIMIT '5', from a driver that quotes every value, into the number that the analyzer needs.
func unquoteCounts(dialect syntax.Dialect, sql string) string {
	if !strings.Contains(sql, "'") {
		return sql
	}
	var previous syntax.Token
	var counts []syntax.Span
	for token := range syntax.Tokens(dialect, sql) {
		if token.Kind == syntax.TokenString && precedesCount(previous) && token.Text != "" && strings.Trim(token.Text, "0123456789") == "" &&
			sql[token.Span.Start:token.Span.End] == "'"+token.Text+"'" {
			counts = append(counts, token.Span)
		}
		previous = token
	}
	return syntax.Replace(sql, counts, func(i int) string { return " " + sql[counts[i].Start+1:counts[i].End-1] + " " })
}

func (c *client) execute(ctx context.Context, name string, maxRows uint32, describe bool) error {
	p, err := c.portal(name)
	if err != nil {
		return err
	}
	if p.result == nil {
		// All that comes before a Sync is one transaction to the client.
		batched := true
		switch c.peek().(type) {
		case nil:
			return nil
		case *pgproto3.Sync, *pgproto3.Flush, *pgproto3.Close:
			batched = false
		}
		if err := c.run(ctx, p, batched); err != nil {
			delete(c.portals, name)
			return err
		}
	}
	if describe {
		c.sendColumns(p.columns, p.formats)
	}
	c.sendRows(p, int(maxRows))
	return nil
}

// run gives a portal its result, ready to send.
func (c *client) run(ctx context.Context, p *portal, batched bool) error {
	r := &result{}
	err := c.watched(ctx, func(ctx context.Context) (err error) {
		words, short := native.ReadWords(c.dialect, p.sql)
		if short && isCommand(words) {
			if r.tag, err = c.command(words); err != nil || r.tag != "" || len(words) == 0 {
				return err
			}
		}
		if answered, err := c.answer(ctx, p.sql, words, r); answered {
			r.tag = selectTag
			return err
		}
		return c.query(ctx, p.sql, r, batched)
	})
	switch {
	case err != nil && p.asWritten:
		return placedError{err, p.sql}
	case err != nil:
		return err
	case p.columns == nil:
		p.columns = r.describe(true)
	}
	if err := r.encode(p.columns, p.formats); err != nil {
		if r.summary.Affected == nil {
			return err
		}
		// An error would say that the write had failed.
		r.rowEnds = nil
		c.notice("the write was committed, but its rows cannot be sent: " + err.Error())
	}
	p.result = r
	return nil
}

// query sends a statement through the gate.
func (c *client) query(ctx context.Context, sql string, r *result, batched bool) (err error) {
	session := *c.session
	session.InTransaction = session.InTransaction || batched
	r.summary, err = session.Query(ctx, sql, r, func(ticketID string) {
		c.notice(fmt.Sprintf("waiting up to %.0f minutes for the human to decide on ticket %s", native.TicketWait.Minutes(), ticketID))
		c.flush()
	})
	if r.summary.RowSecurity != "" {
		c.notice(r.summary.RowSecurity)
	}
	if r.tag = selectTag; err == nil && r.summary.Affected != nil {
		c.committed, r.tag = true, changeTag(r.summary)
	}
	return err
}

// selectTag is followed by the number of rows sent.
const selectTag = "SELECT"

func changeTag(summary api.Summary) string {
	count := strconv.FormatInt(*summary.Affected, 10)
	switch {
	case summary.Verb == "INSERT" || summary.Verb == "REPLACE":
		return "INSERT 0 " + count
	case summary.Tier == syntax.TierWrite:
		return summary.Verb + " " + count
	}
	return summary.Verb
}

func (c *client) sendColumns(columns []column, formats []int16) {
	if columns == nil {
		c.send(&pgproto3.NoData{})
		return
	}
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, column := range columns {
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(column.name), DataTypeOID: column.typeID, DataTypeSize: -1, TypeModifier: column.modifier, Format: formatAt(formats, i),
		}
	}
	c.send(&pgproto3.RowDescription{Fields: fields})
}

// sendRows sends the next maxRows rows of a portal, or all if it is zero.
func (c *client) sendRows(p *portal, maxRows int) {
	r := p.result
	rows := len(r.rowEnds) - p.sent
	suspended := maxRows > 0 && rows > maxRows
	if suspended {
		rows = maxRows
	}
	for part := range slices.Chunk(r.messages(p.sent, p.sent+rows), bufferSize) {
		if c.out = append(c.out, part...); len(c.out) > bufferSize {
			c.flush()
		}
	}
	switch p.sent += rows; {
	case suspended:
		c.send(&pgproto3.PortalSuspended{})
	case r.tag == "":
		c.send(&pgproto3.EmptyQueryResponse{})
	case r.tag == selectTag:
		c.send(&pgproto3.CommandComplete{CommandTag: strconv.AppendInt([]byte(selectTag+" "), int64(rows), 10)})
	default:
		c.send(&pgproto3.CommandComplete{CommandTag: []byte(r.tag)})
	}
}
