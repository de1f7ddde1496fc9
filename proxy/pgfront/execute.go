package pgfront

import (
	"context"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/native"
	"github.com/locksql/locksql/proxy/stream"
)

// portal is a statement with its values, or a cursor.
type portal struct {
	sql string
	// asWritten says that sql is the client's own text, with no value put in.
	asWritten bool
	formats   []int16
	// columns is what the client was told to expect, if anything.
	columns []column

	// rows is set once it has run. Those of a FETCH are its cursor's, of which it may send as many as left says.
	rows *stream.Rows
	from *portal
	left int64
	// tag is followed by the number of rows sent, if counted. wrote says that the statement changed something.
	tag            string
	counted, wrote bool

	// holds marks a cursor WITH HOLD, and lasts one whose transaction has committed.
	holds, lasts bool
	// pastEnd says that a cursor stands after its last row.
	pastEnd bool
}

func (c *client) simpleQuery(ctx context.Context, sql string) {
	c.forget("")
	c.closePortal("")
	statements := native.Split(c.Dialect, sql)
	for _, statement := range statements {
		if len(statements) > 1 {
			c.BeginBatch()
		}
		p := &portal{sql: statement, asWritten: len(statement) == len(sql)}
		err := c.runAndSend(ctx, p, &encoder{client: c, ctx: ctx, portal: p, describes: true}, 0)
		p.close()
		if err != nil {
			c.fail(ctx, err)
			break
		}
	}
	c.ready(ctx)
}

func (c *client) execute(ctx context.Context, name string, maxRows uint32, describe bool) error {
	p, err := c.portal(name)
	if err != nil {
		return err
	}
	to := &encoder{client: c, ctx: ctx, portal: p, describes: describe, saysNoData: describe}
	if p.rows == nil {
		// All that comes before a Sync is one transaction.
		_, alone := c.peek().(*pgproto3.Sync)
		if c.broken != nil {
			return nil
		}
		if !alone {
			c.BeginBatch()
		}
		to.isLast = alone && !c.InBlock()
	}
	if err = c.runAndSend(ctx, p, to, int64(maxRows)); err != nil {
		c.closePortal(name)
	}
	return err
}

// runAndSend runs a portal unless it has run, and sends its next maxRows rows, or all for zero.
func (c *client) runAndSend(ctx context.Context, p *portal, to *encoder, maxRows int64) error {
	if p.rows != nil {
		if err := c.Usable(); err != nil {
			return err
		}
		return c.sendRows(p, to, maxRows)
	}
	p.rows, p.left = c.NewRows(nil), math.MaxInt64
	if maxRows == 0 {
		p.rows.To = to
	} else if to.isLast {
		p.rows.Most = maxRows // the portal ends with its transaction, so nobody can ask for more
	}
	err := c.run(ctx, p)
	if err != nil && p.asWritten {
		return placedError{err, p.sql}
	}
	if err != nil {
		return err
	}
	err = c.sendRows(p, to, maxRows)
	if open, _ := c.Status(); err != nil && p.wrote && !open {
		return native.Errorf("XX000", "the write was committed, but its rows cannot be sent: %v", err)
	}
	return err
}

func (c *client) sendRows(p *portal, to *encoder, maxRows int64) (err error) {
	source, most := p.rows, p.left
	if p.from != nil {
		source = p.from.rows
	}
	if maxRows > 0 {
		most = min(most, maxRows)
	}
	if err := to.Columns(source.Heading()); err != nil {
		return err
	}
	sent, err := source.Send(to, most)
	if err != nil {
		return err
	}
	p.left -= sent
	tag := []byte(p.tag)
	switch {
	case maxRows > 0 && sent == maxRows:
		c.send(&pgproto3.PortalSuspended{})
	case p.tag == "":
		c.send(&pgproto3.EmptyQueryResponse{})
	case p.counted:
		tag = strconv.AppendInt(append(tag, ' '), to.sent, 10)
		fallthrough
	default:
		c.send(&pgproto3.CommandComplete{CommandTag: tag})
	}
	return nil
}

// run gives a portal its rows and its tag.
func (c *client) run(ctx context.Context, p *portal) error {
	first := native.FirstWords(c.Dialect, p.sql, 1)
	switch {
	case len(first) == 0:
		return nil
	case first.Starts(commandWords...):
		if err := c.Usable(); err != nil {
			return err
		}
		return c.command(ctx, p, native.ReadWords(c.Dialect, p.sql))
	}
	p.tag, p.counted = "SELECT", true
	if answered, err := c.browse(ctx, p.sql, p.rows); answered {
		return err
	}
	result, err := c.Run(ctx, p.sql, p.rows)
	open, _ := c.Status()
	switch {
	case result.Tag != "":
		p.tag, p.counted = result.Tag, false
		if result.Tag == "COMMIT" || result.Tag == "ROLLBACK" && !open {
			c.endPortals(result.Tag == "COMMIT" && err == nil)
		}
	case result.Affected != nil:
		p.tag, p.counted, p.wrote = c.changeTag(p.sql, result.Summary), false, true
	case first.Starts("SHOW", "EXPLAIN"):
		p.tag, p.counted = map[bool]string{true: "SHOW", false: "EXPLAIN"}[first.Starts("SHOW")], false
	}
	return err
}

func (c *client) changeTag(sql string, summary api.Summary) string {
	count := strconv.FormatInt(*summary.Affected, 10)
	switch {
	case summary.Verb == "INSERT" || summary.Verb == "REPLACE":
		return "INSERT 0 " + count
	case summary.Tier == syntax.TierWrite:
		return summary.Verb + " " + count
	}
	parsed := syntax.Tidy(c.Dialect, sql, 0).Statement
	switch {
	case parsed == nil || parsed.Command == nil || parsed.Command.Object == "" || summary.Verb == "COMMENT":
		return summary.Verb
	case parsed.Command.Query != nil && parsed.Command.Object != "VIEW":
		return "SELECT " + count
	}
	return summary.Verb + " " + parsed.Command.Object
}

func (p *portal) close() {
	if p.rows != nil {
		p.rows.Close()
	}
}

func (c *client) closePortal(name string) {
	p := c.portals[name]
	if p != nil {
		p.close()
		delete(c.portals, name)
	}
}

func (c *client) closePortals(closes func(*portal) bool) {
	for name, p := range c.portals {
		if closes(p) {
			c.closePortal(name)
		}
	}
}

// endPortals closes those that end with their transaction.
func (c *client) endPortals(committed bool) {
	c.closePortals(func(p *portal) bool {
		p.lasts = p.lasts || p.holds && committed
		return !p.lasts
	})
}
