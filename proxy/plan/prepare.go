package plan

import (
	"context"
	"errors"

	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/schema"
	"github.com/locksql/locksql/wire"
)

// AnalyseWithParameters is Analyse for a native client's statement whose values come later.
// A number can stand wherever a parameter can, and values change no mask, so it tries a sample.
func (p *Planner) AnalyseWithParameters(ctx context.Context, request Request) (*Analysed, error) {
	snapshot, err := p.CurrentSnapshot(ctx, request)
	if err != nil {
		return nil, err
	}
	dialect, sample := snapshot.Dialect(), request
	sample.Tidied = true
	sample.SQL = WithSampleValues(dialect, request.SQL, "1").SQL
	analysed, err := p.analyse(ctx, snapshot, sample)
	// A masked column may be given NULL. The values that come are judged when they are bound.
	if refused, ok := errors.AsType[*refusal.Refusal](err); ok && refused.Code == refusal.MaskedWrite {
		sample.SQL = WithSampleValues(dialect, request.SQL, "NULL").SQL
		return p.analyse(ctx, snapshot, sample)
	}
	return analysed, err
}

// CurrentSnapshot is the schema for a request, checked against the server.
func (p *Planner) CurrentSnapshot(ctx context.Context, request Request) (*schema.Snapshot, error) {
	snapshot, err := p.snapshotFor(ctx, request)
	if err != nil {
		return nil, err
	}
	return snapshot.Current(ctx, request.SQL)
}

// WithSampleValues tidies a statement with one value in place of each of its parameters.
func WithSampleValues(dialect syntax.Dialect, sql, value string) syntax.Tidied {
	var parameters []syntax.Span
	for token := range syntax.Tokens(dialect, sql) {
		if dialect.IsParameter(token) {
			parameters = append(parameters, token.Span)
		}
	}
	return syntax.Tidy(dialect, syntax.Replace(sql, parameters, func(int) string { return " " + value + " " }), 0)
}

// Signature gives columns the result's columns, and returns the types of the parameters in sql, which
// a was analysed from. The engine neither plans nor runs it, so nothing is learnt of any value.
func (p *Planner) Signature(
	ctx context.Context, a *Analysed, sql string, declared []uint32, columns wire.RowSink,
) (types []uint32, err error) {
	statement := (&Estimated{Analysed: a}).statement()
	statement.SQL = syntax.Tidy(a.Snapshot.Dialect(), sql, 0).SQL
	err = a.Snapshot.Read(ctx, func(conn wire.Runner) (err error) {
		types, err = conn.Describe(ctx, statement, declared, columns)
		return err
	})
	if err != nil {
		return nil, p.Report.PlanningFailed(err, a.Probe())
	}
	return types, nil
}
