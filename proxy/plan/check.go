package plan

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/placeholder"
	"github.com/locksql/locksql/proxy/schema"
	"github.com/locksql/locksql/proxy/weight"
	"github.com/locksql/locksql/wire"
)

// Checked is an Estimated with what was learnt of it for the human alone.
type Checked struct {
	Estimated
	Values placeholder.Filled
	// Withheld is a failure that the agent learns only once the statement has been decided.
	Withheld error
	// counts are for k-anonymity, and matches say how many rows hold a placeholder's value.
	counts, matches []count
	// Reviewed is set once a read has run for the human's eyes.
	Reviewed *Reviewed
	// changes are all that a write changes, once counted, and preview the first rows that it matches.
	changes []counted
	preview *ticket.Table
}

// count is how many rows stand behind one use of a masked column, or why that is not known.
type count struct {
	analyzer.Count
	rows int64
	err  error
}

// Unchecked is the plan with nothing more learnt of it.
func (e *Estimated) Unchecked() *Checked { return &Checked{Estimated: *e} }

// Check fills in a probe's placeholders, weighs it and runs its k-anonymity counts.
// It fails only for reasons that no stored value decides; other failures are withheld.
func (p *Planner) Check(ctx context.Context, e *Estimated) (*Checked, error) {
	c := e.Unchecked()
	if !e.Probe() {
		return c, nil
	}
	var err error
	c.Values, err = p.Placeholders.Fill(ctx, placeholder.Request{
		Caller: e.Caller, SQL: e.SQL, Placeholders: e.Analysis.Placeholders, ProbeLimit: e.Snapshot.Limits().ReferenceProbe,
	})
	if err != nil {
		return nil, err
	}
	c.Withheld = c.Values.Unusable
	if c.Withheld == nil {
		c.Withheld = p.weigh(ctx, &c.Estimated, c.Statement())
	}
	switch {
	case schema.IsStale(c.Withheld):
		return nil, c.Withheld
	case c.Withheld != nil:
		return c, nil
	}
	for _, wanted := range e.Analysis.Counts {
		rows, err := c.count(ctx, wanted.SQL)
		if schema.IsStale(err) {
			return nil, err
		}
		c.counts = append(c.counts, count{Count: wanted, rows: rows, err: err})
	}
	return c, nil
}

// Statement is the statement as the engine runs it.
func (c *Checked) Statement() wire.Statement { return c.bind(c.statement()) }

func (c *Checked) bind(statement wire.Statement) wire.Statement {
	statement.SQL = c.Values.Bind(c.Snapshot.Dialect(), statement.SQL)
	return statement
}

// TooHeavy reports whether the statement is withheld for its weight.
func (c *Checked) TooHeavy() bool {
	return !c.Heavy && c.Weight != nil && c.Weight.Verdict == weight.REFUSE
}

// CheckAnonymity refuses a statement whose k-anonymity warnings no human will see.
func (c *Checked) CheckAnonymity() error {
	k := c.Snapshot.Limits().KAnonymity
	switch {
	case slices.ContainsFunc(c.counts, func(n count) bool { return n.err != nil }):
		return refusal.New(refusal.KAnon, "the rows behind a filter or a group on a masked column could not be counted")
	case slices.ContainsFunc(c.counts, func(n count) bool { return n.rows < k }):
		return refusal.New(refusal.KAnon, "a masked column is filtered or grouped on fewer than %d rows", k)
	}
	return nil
}

// count weighs and runs a query for one number.
func (c *Checked) count(ctx context.Context, sql string) (int64, error) {
	weighed, err := c.explain(ctx, c.bind(c.related(sql)), weight.Facts{Relations: c.Analysis.Relations})
	if err != nil {
		return 0, err
	}
	if weighed.Verdict == weight.REFUSE {
		return 0, errors.New("it is too heavy")
	}
	var n number
	err = c.read(ctx, c.bind(c.related(sql)), &n)
	return int64(n), err
}

func (c *Checked) read(ctx context.Context, statement wire.Statement, rows wire.RowSink) error {
	return c.Snapshot.Read(ctx, func(conn wire.Conn) error { return conn.Read(ctx, statement, rows) })
}

// number reads a result's first cell. No row, or NULL, is zero.
type number int64

func (*number) Columns([]wire.Column) error { return nil }

func (n *number) Row(cells []wire.Cell) error {
	if cells[0].Null {
		return nil
	}
	value, err := strconv.ParseInt(string(cells[0].Data), 10, 64)
	*n = number(value)
	return err
}

// firstRows collects the first rows of a result in clear, for the human.
type firstRows struct {
	maxChars int
	table    ticket.Table
}

func (r *firstRows) Columns(columns []wire.Column) error {
	r.table = ticket.Table{}
	for _, column := range columns {
		r.table.Columns = append(r.table.Columns, column.Name)
	}
	return nil
}

func (r *firstRows) Row(cells []wire.Cell) error {
	row := make([]ticket.Cell, len(cells))
	for i, cell := range cells {
		row[i].Text = mask.ClearText(cell, r.maxChars)
	}
	r.table.Rows = append(r.table.Rows, row)
	return nil
}
