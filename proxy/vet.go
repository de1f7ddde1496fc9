package proxy

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/weight"
	"github.com/locksql/locksql/wire"
)

const previewRows = 5

var errTooHeavy = errors.New("it is too heavy")

// vetting is what the gate learns of a statement for the human alone. Nothing of
// it reaches the agent before the decision.
type vetting struct {
	// values is what the placeholders stand for.
	values map[string]string
	// withheld is a failure that the agent learns once the ticket is decided.
	withheld error
	// underK holds a warning for each k-anonymity count that failed.
	underK []string
	// referenceWarnings tell of probing through cell references.
	referenceWarnings []string
	// matching is how many rows an UPDATE or DELETE matches, in words.
	matching string
	preview  *ticket.Table
}

// vet weighs a probe and runs its k-anonymity counts. It fails only for reasons
// that no stored value decides.
func (g *Gate) vet(ctx context.Context, p *plan) error {
	if !p.probe() {
		return nil
	}
	p.vetting = vetting{}
	if err := g.fillPlaceholders(ctx, p); err != nil || p.withheld != nil {
		return err
	}
	if p.withheld = g.weigh(ctx, p); errors.Is(p.withheld, wire.ErrStale) {
		return p.withheld
	}
	if p.withheld != nil {
		return nil
	}
	k := p.lens.limits().KAnonymity
	for _, count := range p.analysis.Counts {
		rows, err := g.count(ctx, p, count.SQL)
		switch {
		case errors.Is(err, wire.ErrStale):
			return err
		case err != nil:
			p.underK = append(p.underK, fmt.Sprintf("k-anonymity: %s could not be counted: %s", count.Subject, loggedError(err)))
		case rows < k:
			p.underK = append(p.underK, fmt.Sprintf("k-anonymity: %s covers fewer than k=%d rows (%d)", count.Subject, k, rows))
		}
	}
	return nil
}

// previewWrite reads what an UPDATE or DELETE matches, for the approval screen.
func (g *Gate) previewWrite(ctx context.Context, p *plan) {
	write := p.analysis.Write
	if write == nil || write.CountSQL == "" || p.withheld != nil {
		return
	}
	rows, err := g.count(ctx, p, write.CountSQL)
	if err != nil {
		p.matching = fmt.Sprintf("the matching rows could not be counted: %v", err)
		return
	}
	p.matching = fmt.Sprintf("rows that match now: %d", rows)
	if rows > p.rowBound {
		p.raiseBound(rows)
	}
	if rows > 0 {
		if p.preview, err = g.readClear(ctx, p, write.PreviewSQL); err == nil {
			p.preview.Title = "the first rows that match (shown here only)"
		}
	}
}

// count weighs and runs a query for one number. No row, or NULL, counts as zero.
func (g *Gate) count(ctx context.Context, p *plan, sql string) (int64, error) {
	weighed, err := g.explain(ctx, p, sql, weight.Facts{Relations: p.analysis.Relations})
	if err != nil {
		return 0, err
	}
	if weighed.Verdict == weight.REFUSE {
		return 0, errTooHeavy
	}
	table, err := g.readClear(ctx, p, sql)
	if err != nil || len(table.Rows) == 0 || table.Rows[0][0].Text == nullText {
		return 0, err
	}
	return strconv.ParseInt(table.Rows[0][0].Text, 10, 64)
}

func (g *Gate) readClear(ctx context.Context, p *plan, sql string) (*ticket.Table, error) {
	rows := &clearRows{maxChars: p.lens.limits().MaxCellChars}
	err := g.config.Session.Read(ctx, p.lens.db, func(conn wire.Conn) error { return conn.Read(ctx, p.statement(sql), rows) })
	if err != nil {
		return nil, err
	}
	return &rows.table, nil
}

// clearRows collects the first rows of a result for the human.
type clearRows struct {
	maxChars int
	table    ticket.Table
}

func (r *clearRows) Columns(columns []wire.Column) error {
	r.table = ticket.Table{Columns: labels(columns)}
	return nil
}

func (r *clearRows) Row(cells []wire.Cell) error {
	if len(r.table.Rows) == previewRows {
		return wire.ErrEnough
	}
	row := make([]ticket.Cell, len(cells))
	for i, cell := range cells {
		row[i].Text = clearText(cell, r.maxChars)
	}
	r.table.Rows = append(r.table.Rows, row)
	return nil
}

func labels(columns []wire.Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}
