package proxy

import (
	"context"
	"errors"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/rpc"
	"github.com/locksql/locksql/wire"
)

// Outline gives call.Output the columns that a statement would return, and answers with
// the types of its parameters. It must pass the analyzer first. The engine neither
// plans nor runs it, so that nothing is learnt of any value and nobody need approve.
func (g *Gate) Outline(ctx context.Context, call Call, db, sql string, declared []uint32) (types []uint32, err error) {
	profile := g.Profile()
	dialect := profile.Engine.Dialect()
	var parameters []syntax.Span
	for token := range syntax.Tokens(dialect, sql) {
		if dialect.IsParameter(token) {
			parameters = append(parameters, token.Span)
		}
	}
	// A number can stand wherever a parameter can, and values change no mask.
	sample := func(value string) syntax.Tidied {
		return syntax.Tidy(dialect, syntax.Replace(sql, parameters, func(int) string { return value }), profile.Limits.MaxRows)
	}
	tidied := sample(" 1 ")
	if tidied.Browse != nil {
		_, err = g.browse(ctx, call, db, tidied.Browse)
		return declared, err
	}
	params := rpc.PlanParams{DB: db, SQL: tidied.SQL}
	var l *lens
	if err = g.checkReview(); err == nil {
		l, err = g.lensFor(ctx, db, sql)
	}
	var p *plan
	if err == nil {
		p, err = g.analyze(ctx, l, call.Caller, params)
	}
	// A masked column may be given NULL. The values that come are judged when they are bound.
	if refused, ok := errors.AsType[*refusal.Refusal](err); ok && refused.Code == refusal.MaskedWrite {
		params.SQL = sample(" NULL ").SQL
		p, err = g.analyze(ctx, l, call.Caller, params)
	}
	if err != nil {
		return nil, g.refused(call.Caller, params, err)
	}
	if p.analysis.Tier >= syntax.TierDDL {
		return declared, nil
	}
	record := g.planRecord(audit.Catalog, p)
	record.Decision = "describe a statement"
	if err := g.write(record, false); err != nil {
		return nil, err
	}
	statement := wire.Statement{
		SQL: syntax.Tidy(dialect, sql, profile.Limits.MaxRows).SQL, Tier: p.analysis.Tier, Timeout: profile.Limits.StatementTimeout,
		Catalog: l.catalog, Relations: p.analysis.Relations, Calls: p.analysis.Calls,
	}
	if p.analysis.Write != nil {
		statement.Target = p.analysis.Write.Target
	}
	err = g.config.Session.Read(ctx, l.db, func(conn wire.Conn) (err error) {
		describer, ok := conn.(wire.Describer)
		if !ok {
			return errors.ErrUnsupported
		}
		types, err = describer.Describe(ctx, statement, declared, g.newMasker(p, call.Output, nil))
		return err
	})
	if errors.Is(err, wire.ErrStale) {
		err = errStale()
	} else if err != nil {
		err = g.planningFailure(p, err)
	}
	if err != nil {
		return nil, g.refused(call.Caller, params, err)
	}
	return types, nil
}

// Listing records a catalog read, and returns the schema for a front end to list names from.
func (g *Gate) Listing(ctx context.Context, caller ticket.Requester, db string) (*catalog.Catalog, error) {
	l, err := g.catalogLens(ctx, caller, db, "tables", "")
	if err != nil {
		return nil, err
	}
	return l.catalog, nil
}
