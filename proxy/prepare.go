package proxy

import (
	"context"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/plan"
)

// Prepare gives call.Output the columns that a statement would return, and answers with the
// types of its parameters. It must pass the analyzer, but nobody need approve, since nothing runs.
func (g *Gate) Prepare(ctx context.Context, call Call, statement api.Statement, declared []uint32) ([]uint32, error) {
	ctx = call.start(ctx)
	sample := plan.WithSampleValues(g.Profile().Engine.Dialect(), statement.SQL, "1")
	if sample.Browse != nil {
		_, err := g.Browser.Show(ctx, call.Caller, statement.DB, sample.Browse, call.Output)
		return declared, err
	}
	if err := g.checkReview(); err != nil {
		return nil, err
	}
	analysed, err := g.planner.AnalyseWithParameters(ctx, plan.Request{
		Caller: call.Caller, Tx: call.Tx, Statement: statement, Whole: true, Settings: call.Settings,
	})
	if err != nil {
		return nil, g.report.Refused(call.Caller, statement, err)
	}
	if analysed.Tier() >= syntax.TierDDL {
		return declared, nil
	}
	record := g.planner.Record(audit.Catalog, (&plan.Estimated{Analysed: analysed}).Unchecked())
	record.Decision = "describe a statement"
	if err := g.report.Write(record); err != nil {
		return nil, err
	}
	types, err := g.planner.Signature(ctx, analysed, statement.SQL, declared, mask.New(g.maskOptions(analysed, nil), call.Output))
	return types, g.report.Refused(call.Caller, statement, err)
}
