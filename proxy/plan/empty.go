package plan

import (
	"context"
	"slices"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/schema"
)

// IfEmpty returns a plan that auto mode may run, for DDL that is a probe only because it indexes or converts hidden
// columns of a table that has no rows. The engine makes sure of that again, under a lock. Otherwise it returns nil.
func (e *Estimated) IfEmpty(ctx context.Context) (*Estimated, error) {
	a := e.Analysis
	if e.Tier() != syntax.TierDDL || e.Script || e.FoundEmpty || a.Inert() || len(a.Relations) != 1 {
		return nil, nil
	}
	table, dialect, unasked := a.Relations[0], e.Snapshot.Dialect(), *e
	unasked.empty = table
	needsHuman := func(cause analyzer.Cause) bool {
		return cause.Column != table.ColumnName(cause.Column.Column) || cause.Detail != "key" && cause.Detail != "converted"
	}
	if table.Kind != catalog.Table || len(table.FilteredBy) > 0 || slices.ContainsFunc(a.Causes, needsHuman) ||
		unasked.NeedsHuman() {
		return nil, nil
	}
	var rows number
	look := e.related("SELECT 1 FROM " + dialect.QuoteName(table.Schema) + "." + dialect.QuoteName(table.Table) + " LIMIT 1")
	look.Own, look.Timeout = true, min(look.Timeout, countTime)
	switch err := e.Unchecked().read(ctx, look, &rows); {
	case schema.IsStale(err):
		return nil, err
	case err != nil || rows > 0:
		return nil, nil
	}
	return &unasked, nil
}
