package proxy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/wire"
)

// quantum is the step in which answers come when their timing could tell about hidden values.
const quantum = 250 * time.Millisecond

// execute runs an approved statement, once. It returns wire.ErrStale as it is.
func (g *Gate) execute(ctx context.Context, call Call, p *plan, by authority) (api.Result, error) {
	started := time.Now()
	if p.lens.profile().Production || p.analysis.Tier != syntax.TierRead || p.probe() {
		defer waitForQuantum(ctx, started)
	}
	if err := g.lastChecks(ctx, p, by); err != nil {
		if errors.Is(err, wire.ErrStale) {
			_, _ = g.reload(ctx, p.lens.db, p.lens.catalog) // a failure shows at the next request
			return nil, err
		}
		return nil, g.stopped(p, by, err)
	}
	if err := g.recordApproval(p, by); err != nil {
		return nil, err
	}
	if !by.human() {
		g.config.Human.ShowRun(g.describePlan(p, ""), by.String())
	}

	rows := g.newMasker(p, call.Output, by.grant)
	affected, err := g.runStatement(ctx, p, by, rows)
	summary := rows.summary(affected)
	if recordErr := g.recordRun(p, by, rows.count, summary, time.Since(started), err); recordErr != nil && p.analysis.Tier == syntax.TierRead {
		return nil, recordErr
	}
	if errors.Is(err, wire.ErrStale) || p.analysis.Tier >= syntax.TierDDL {
		_, _ = g.reload(ctx, p.lens.db, p.lens.catalog) // a failure shows at the next request
	}
	if exceeded, ok := errors.AsType[*wire.BoundError](err); ok {
		return g.askAgain(ctx, call, p, by, exceeded.Changed)
	}
	if err != nil {
		return nil, g.runFailure(p, err)
	}
	if by.grant != nil {
		summary.Grant, summary.GrantLeft = by.grant.id, g.chargeGrant(by.grant, rows.count, rows.bytes)
	}
	g.showResult(p, rows)
	return summary, nil
}

// lastChecks finds what stops a statement in spite of its approval.
func (g *Gate) lastChecks(ctx context.Context, p *plan, by authority) error {
	if err := g.checkAuthority(p, by); err != nil {
		return err
	}
	if by.ticket == "" {
		if err := g.vet(ctx, p); err != nil {
			return err
		}
	}
	if p.withheld != nil {
		return p.withheld
	}
	if len(p.underK) > 0 && !by.human() {
		return refusal.New(refusal.KAnon, "a masked column is filtered or grouped on fewer than %d rows", p.lens.limits().KAnonymity)
	}
	return nil
}

// runStatement checks the authority once more when it has a connection, which can
// take minutes, and after a read, whose rows can still be kept from the agent.
func (g *Gate) runStatement(ctx context.Context, p *plan, by authority, rows *masker) (affected int64, err error) {
	statement, lend := p.statement(p.sql), g.config.Session.Write
	if statement.Tier == syntax.TierRead {
		lend = g.config.Session.Read
	}
	err = lend(ctx, p.lens.db, func(conn wire.Conn) (err error) {
		if err = g.checkAuthority(p, by); err != nil {
			return err
		}
		if statement.Tier != syntax.TierRead {
			affected, err = conn.Write(ctx, statement, rows)
			return err
		}
		if err = conn.Read(ctx, statement, rows); err != nil {
			return err
		}
		return g.checkAuthority(p, by)
	})
	return affected, err
}

// askAgain opens a new ticket for a write that passed its row bound.
func (g *Gate) askAgain(ctx context.Context, call Call, p *plan, by authority, changed int64) (api.Result, error) {
	p.exceeded = changed
	open, err := g.reopen(ctx, p, "")
	if err != nil {
		return nil, err
	}
	if call.Waiting != nil {
		return g.resume(ctx, call, open, true)
	}
	answer := g.pending(api.StatusStale, open)
	answer.StaleTicket = by.ticket
	return answer, nil
}

// showResult tells the human what is theirs alone to see of a result.
func (g *Gate) showResult(p *plan, rows *masker) {
	g.references.remember(rows.referenced)
	for _, column := range rows.columns {
		if column.plainHit {
			g.config.Human.Say(ticket.Warning, fmt.Sprintf(
				"a detector hid a value in %s, which counts as plain: consider removing its plain rule", joinNames(column.Sources)))
		}
	}
	if rows.clear != nil {
		rows.clear.Title = "result in clear (shown here only; the agent got it masked)"
		if p.unmask {
			rows.clear.Title = "PII: UNMASKED result, as the agent got it"
		}
		g.config.Human.ShowTable(rows.clear)
	}
}

func waitForQuantum(ctx context.Context, started time.Time) {
	select {
	case <-time.After(quantum - time.Since(started)%quantum):
	case <-ctx.Done():
	}
}

func (a authority) String() string {
	if a.grant != nil {
		return "covered by grant " + a.grant.id
	}
	return "auto-approved"
}

func joinNames[T fmt.Stringer](items []T) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.String()
	}
	return strings.Join(names, ", ")
}
