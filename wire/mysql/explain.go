package mysql

import (
	"context"
	"errors"
	"strconv"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// Explain takes one round trip, as Read does.
func (c *conn) Explain(ctx context.Context, statement wire.Statement) (*wire.Node, error) {
	var steps []step
	at := c.flavour.accessColumn
	explain := &request{sql: c.flavour.explain + statement.SQL, width: at + 8, each: func(r row) {
		steps = append(steps, step{
			id: r.number(0), role: r.text(1), table: r.text(2), access: r.text(at), key: r.text(at + 2),
			rows: r.figure(at + 5), percent: r.figure(at + 6), extra: r.text(at + 7),
		})
	}}
	body := []*request{explain}
	if statement.Tier > syntax.TierRead {
		if c.target.ReadOnly {
			return nil, errReadOnly
		}
		// The server plans no write in a read-only transaction.
		body = []*request{{sql: beginWrite}, explain}
	}
	cost := float64(wire.Unknown)
	if statement.Costed {
		body = append(body, &request{sql: "SHOW SESSION STATUS LIKE 'Last_query_cost'", width: 2, each: func(r row) { cost = r.figure(1) }})
	}
	err := c.call(ctx, statement.Timeout, func() error {
		return c.runFresh(checked(statement), body, &request{sql: rollback})
	})
	var refused *wire.ServerError
	if errors.As(err, &refused) && !c.broken && hasCode(explain.err, codeExplainDenied) {
		// The account may read a view whose plan it may not see.
		return &wire.Node{Op: wire.OpScan, Examined: wire.Unknown, Rows: wire.Unknown, Cost: wire.Unknown, Guessed: true}, nil
	}
	if err != nil {
		return nil, err
	}
	root, err := readPlan(steps, outlineOf(statement))
	if err != nil {
		return nil, err
	}
	root.Cost = cost
	return root, nil
}

// figure is wire.Unknown for anything but a finite number that is not negative.
func (r row) figure(column int) float64 {
	figure, err := strconv.ParseFloat(r.text(column), 64)
	if err != nil || !(figure >= 0 && figure <= mostRows) {
		return wire.Unknown
	}
	return figure
}
