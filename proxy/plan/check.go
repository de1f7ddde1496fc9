package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/ticket"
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
	// changes are all that a write changes, once counted, and diffs the first rows that it reaches.
	changes []counted
	diffs   []ticket.Diff
	// lost tells of the data that DDL destroys, and tried how a trial run went.
	lost  []ticket.Line
	tried ticket.Line
	// promisesUndo says that the human is told that it can be undone. Otherwise noUndo may say why not.
	promisesUndo bool
	noUndo       string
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
	if !e.Probe() {
		return e.Unchecked(), nil
	}
	values, err := p.Placeholders.Of(e.Caller).Fill(ctx, placeholder.Request{
		Caller: e.Caller, SQL: e.SQL, Placeholders: e.Analysis.Placeholders, ProbeLimit: e.Snapshot.Limits().ReferenceProbe,
	})
	if err != nil {
		return nil, err
	}
	return p.checkFilled(ctx, e, values)
}

func (p *Planner) checkFilled(ctx context.Context, e *Estimated, values placeholder.Filled) (*Checked, error) {
	c := e.Unchecked()
	c.Values, c.Withheld = values, values.Unusable
	if e.Script {
		return c, c.eachStep(func(step *Checked) (next *Checked, err error) {
			next = new(*step)
			next.Values = values
			if !step.isForeseen && c.Withheld == nil {
				next, err = p.checkFilled(ctx, &step.Estimated, values)
			}
			if err == nil {
				c.counts, c.Withheld = append(c.counts, next.counts...), cmp.Or(c.Withheld, step.locate(next.Withheld, ""))
			}
			return next, err
		})
	}
	if c.Withheld == nil && e.Probe() {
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
	statement := c.bind(c.related(sql))
	statement.Own = true
	err = c.read(ctx, statement, &n)
	return int64(n), err
}

func (c *Checked) read(ctx context.Context, statement wire.Statement, rows wire.RowSink) error {
	return c.Snapshot.Read(ctx, func(conn wire.Runner) error { return conn.Read(ctx, statement, rows) })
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
