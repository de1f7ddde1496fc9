package mysql

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// Explain takes one round trip, as Read does, or two where huge values are about.
func (c *conn) Explain(ctx context.Context, statement wire.Statement) (*wire.Node, error) {
	// The full form prints the rows that it looks up by key into a note, however long
	// they are. All that the brief form lacks is the filters' shares, which only lighten a plan.
	brief := c.flavour.briefExplain
	if brief.prefix != "" && slices.ContainsFunc(statement.Relations, holdsHugeValues) {
		if root, steps, err := c.explain(ctx, statement, brief); err != nil || slices.ContainsFunc(steps, looksUpRow) {
			return root, err
		}
	}
	root, _, err := c.explain(ctx, statement, c.flavour.explain)
	return root, err
}

func holdsHugeValues(relation *catalog.Relation) bool {
	return slices.ContainsFunc(relation.Columns, func(column catalog.Column) bool {
		return strings.HasPrefix(column.Type, "long") ||
			strings.HasPrefix(column.Type, "medium") && column.Kind != catalog.KindInteger
	})
}

func looksUpRow(s step) bool { return s.access == "const" || s.access == "system" }

func (c *conn) explain(ctx context.Context, statement wire.Statement, form explainForm) (*wire.Node, []step, error) {
	var steps []step
	at := form.accessColumn
	explain := &request{sql: form.prefix + statement.SQL, width: form.extraColumn + 1, each: func(r row) {
		found := step{
			id: r.number(0), role: r.text(1), table: r.text(2), access: r.text(at), key: r.text(at + 2),
			rows: r.figure(at + 5), percent: wire.Unknown, extra: r.text(form.extraColumn),
		}
		if form.extraColumn > at+6 {
			found.percent = r.figure(at + 6)
		}
		// A key of constants is measured; any other gets the index's average.
		found.halved = c.version < c.flavour.halvesKeysBefore && strings.HasPrefix(found.access, "ref") &&
			slices.ContainsFunc(strings.Split(r.text(at+4), ","), func(part string) bool { return part != "const" })
		steps = append(steps, found)
	}}
	plan := pipeline{verify: relationsToVerify(statement), body: []*request{explain}}
	if statement.Tier > syntax.TierRead {
		if c.target.ReadOnly {
			return nil, nil, wire.ErrReadOnly
		}
		// The server plans no write in a read-only transaction.
		plan.first = c.beginWrite()
	}
	cost := float64(wire.Unknown)
	if statement.Costed {
		plan.body = append(plan.body, &request{
			sql: "SHOW SESSION STATUS LIKE 'Last_query_cost'", width: 2, each: func(r row) { cost = r.figure(1) },
		})
	}
	plan.body, plan.last = c.withSettings(statement.Settings, plan.body...), c.lastRequests()
	err := c.call(ctx, statement.Timeout, func() error { return c.runPipeline(plan) })
	var refused *wire.ServerError
	if errors.As(err, &refused) && !c.broken && hasCode(explain.err, codeExplainDenied) {
		// The account may read a view whose plan it may not see.
		return &wire.Node{
			Op: wire.OpScan, Examined: wire.Unknown, Rows: wire.Unknown, Cost: wire.Unknown, Guessed: true,
		}, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	root, err := readPlan(steps, shapeOf(statement))
	if err != nil {
		return nil, nil, err
	}
	root.Cost = cost
	return root, steps, nil
}

// figure is wire.Unknown for anything but a finite number that is not negative.
func (r row) figure(column int) float64 {
	figure, err := strconv.ParseFloat(r.text(column), 64)
	if err != nil || !(figure >= 0 && figure <= mostRows) {
		return wire.Unknown
	}
	return figure
}
