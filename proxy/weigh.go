package proxy

import (
	"cmp"
	"context"
	"math"
	"strings"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/proxy/weight"
	"github.com/locksql/locksql/wire"
)

// minBoundSlack is the least room that a write's row bound leaves above the estimate.
const minBoundSlack = 10

// weigh has the engine plan the statement, and refuses it if it is too heavy.
// It returns wire.ErrStale as it is, for the caller to plan again.
func (g *Gate) weigh(ctx context.Context, p *plan) error {
	if !p.weighable() {
		return nil
	}
	a := p.analysis
	facts := weight.Facts{Limit: a.Limit, Offset: a.Offset, WholeTable: a.Write != nil && a.Write.WholeTable, Relations: a.Relations}
	weighed, err := g.explain(ctx, p, p.sql, facts)
	if err != nil {
		return g.planningFailure(p, err)
	}
	p.weight = &weighed
	if a.Write != nil {
		p.raiseBound(int64(min(weighed.Rows, math.MaxInt32)))
		p.rowBound = max(p.rowBound, a.Write.LiteralRows)
	}
	if weighed.Verdict != weight.REFUSE {
		return nil
	}
	if p.probe() {
		return refusal.New(refusal.Cost, "refused by the weight check")
	}
	refused := refusal.New(refusal.Cost, "too heavy: %s", strings.Join(weighed.Reasons, "; "))
	refused.Hint = cmp.Or(weighed.Hint, refused.Hint)
	return refused
}

// raiseBound makes the row bound cover a write that is expected to change so many rows.
func (p *plan) raiseBound(expected int64) {
	p.rowBound = max(p.rowBound, 2*expected, expected+minBoundSlack)
}

func (g *Gate) explain(ctx context.Context, p *plan, sql string, facts weight.Facts) (weight.Weight, error) {
	var root *wire.Node
	err := g.config.Session.Read(ctx, p.lens.db, func(conn wire.Conn) (err error) {
		root, err = conn.Explain(ctx, p.statement(sql))
		return err
	})
	if err != nil {
		return weight.Weight{}, err
	}
	limits := p.lens.limits()
	return weight.Weigh(root, facts, weight.Limits{
		Warn: limits.ExplainRowsWarn, Refuse: limits.ExplainRowsRefuse, Cost: limits.ExplainCostRefuse,
	}), nil
}
