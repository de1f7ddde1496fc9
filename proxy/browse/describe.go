package browse

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/report"
	"github.com/locksql/locksql/proxy/schema"
	"github.com/locksql/locksql/wire"
)

const (
	maxDescribed, mostReferrers = 20, 8
	// storageWait bounds the wait for a table's size, which a migration's lock holds up.
	storageWait = time.Second
)

// DescribeAll answers an api.Description for one name, and api.Descriptions for several with commas between them.
func (b *Browser) DescribeAll(ctx context.Context, caller ticket.Requester, request api.DescribeRequest) (api.Result, error) {
	var names []string
	start := 0
	for token := range syntax.Tokens(b.Report.Profile().Engine.Dialect(), request.Table) {
		if token.Kind == syntax.TokenSign && token.Text == "," {
			names, start = append(names, request.Table[start:token.Span.Start]), token.Span.End
		}
	}
	switch {
	case names == nil:
		return b.Describe(ctx, caller, request)
	case len(names) >= maxDescribed:
		return nil, api.Errorf(api.Usage, "describe takes %d tables at most", maxDescribed)
	}
	var s *schema.Snapshot
	all, list := api.Descriptions{Notice: api.Notice}, request.Table
	for _, name := range append(names, request.Table[start:]) {
		request.Table = strings.TrimSpace(name)
		if request.Table == "" {
			continue
		}
		db, err := b.record(caller, request.DB, b.describing(request.Table))
		if err == nil && s == nil {
			// One look at the server serves them all.
			s, err = b.Schemas.CurrentFor(ctx, db, list)
		}
		if err == nil {
			s, err = s.ScanFor(ctx, request.Table)
		}
		if err != nil {
			return nil, err
		}
		description, err := b.describe(ctx, s, request.Table)
		if err != nil {
			return nil, err
		}
		all.ToOpen = withNew(all.ToOpen, description.ToOpen...)
		// The columns say as much.
		description.Indexes = slices.DeleteFunc(description.Indexes, func(index api.Index) bool {
			return index.Primary && len(index.Columns) == 1
		})
		all.DB, description.Notice, description.DB, description.ToOpen = description.DB, "", "", nil
		all.Tables = append(all.Tables, description)
	}
	return all, nil
}

// Describe gives one relation's columns, keys and indexes.
func (b *Browser) Describe(ctx context.Context, caller ticket.Requester, request api.DescribeRequest) (api.Description, error) {
	s, err := b.snapshot(ctx, caller, request.DB, b.describing(request.Table), request.Table)
	if err != nil {
		return api.Description{}, err
	}
	if s, err = s.ScanFor(ctx, request.Table); err != nil {
		return api.Description{}, err
	}
	return b.describe(ctx, s, request.Table)
}

// describing is what the audit log says of it.
func (b *Browser) describing(table string) string {
	return "describe " + b.Report.Scrub(report.OneLine(table, maxPattern))
}

func (b *Browser) describe(ctx context.Context, s *schema.Snapshot, table string) (api.Description, error) {
	relation, err := s.Analyzer.Resolve(table)
	if err != nil {
		return api.Description{}, err
	}
	if relation == analyzer.Counters {
		return api.Description{}, refusal.New(refusal.SystemObject, "the server's own relations are not described").
			WithHint("read it with a query")
	}
	shown := definitions{s, b.Report, relation}
	description := api.Description{
		Notice: api.Notice, DB: s.DB, Table: pasteName(s.Dialect(), relation.Name, true), Kind: relation.Kind,
		Comment: shown.prose(relation.Comment), EstimatedRows: shown.estimatedRows(), Columns: []api.Column{},
		RowSecurity: api.RowSecurityNote(relation.FilteredBy),
	}
	primaryKey := relation.PrimaryKey()
	for _, index := range relation.Indexes {
		description.Indexes = append(description.Indexes, api.Index{
			Name: b.Report.Scrub(index.Name), Columns: each(index.Columns, shown.keyPart),
			Unique: index.Unique, Primary: index.Primary,
			Where: shown.expression(index.Predicate), Unused: index.Disabled,
		})
	}
	for _, key := range relation.ForeignKeys {
		description.ForeignKeys = append(description.ForeignKeys, api.ForeignKey{
			Columns: each(key.Columns, shown.keyPart), Table: pasteName(s.Dialect(), key.Target, true),
			TargetColumns: each(key.TargetColumns, s.Dialect().PasteName),
		})
	}
	for _, column := range relation.Columns {
		class := shown.class(column.Name)
		described := api.Column{
			Name: s.Dialect().PasteName(column.Name), Type: shown.typeOf(column), Nullable: column.Nullable, Class: class,
			PrimaryKey: slices.Contains(primaryKey, column.Name), Comment: shown.prose(column.Comment),
		}
		if class == catalog.Masked {
			// Its default is left out, being the value of many of its cells.
			description.Masked = append(description.Masked, described.Name)
		} else {
			described.Default, described.Values = shown.expression(column.Default), b.enumValues(column.Labels)
		}
		hiding := s.Analyzer.Hiding(relation.ColumnName(column.Name))
		described.Why, described.Paths = hiding.Why, hiding.Paths
		description.ToOpen = withNew(description.ToOpen, hiding.Remedy)
		description.Columns = append(description.Columns, described)
	}
	shown.addRules(&description)
	shown.addStorage(ctx, &description)
	return description, nil
}

// withNew adds the items that are neither empty nor there already.
func withNew(all []string, items ...string) []string {
	for _, item := range items {
		if item != "" && !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

func (b *Browser) enumValues(labels []string) (values []string) {
	const most = 100
	values = each(labels[:min(len(labels), most)], b.Report.Scrub)
	if len(labels) > most {
		values = append(values, mask.Ellipsis)
	}
	return values
}

// addRules adds what constrains the relation's rows, and what a change to them sets off.
func (d definitions) addRules(to *api.Description) {
	for _, check := range d.relation.Checks {
		to.Checks = append(to.Checks, d.expression(check.Expression))
	}
	to.RowPolicies = each(d.relation.RowPolicies, d.expression)
	to.PartitionKey = each(d.relation.PartitionKey, d.expression)
	for _, trigger := range d.relation.Triggers {
		var events []string
		for i, event := range [...]string{"insert", "delete", "update", "truncate"} {
			if trigger.Events&(1<<i) != 0 {
				events = append(events, event)
			}
		}
		to.Triggers = append(to.Triggers, d.report.Scrub(trigger.Name)+" on "+strings.Join(events, ", "))
	}
	nameOf := shortNames(d.Catalog)
	for _, other := range d.Catalog.Relations {
		from := other.Name
		if other.IsPartition && len(other.Parents) > 0 {
			from = other.Parents[0]
		}
		for _, key := range other.ForeignKeys {
			if key.Target == d.relation.Name {
				columns := strings.Join(each(key.Columns, d.Dialect().PasteName), ", ")
				to.ReferencedBy = append(to.ReferencedBy, nameOf(from)+" ("+columns+")")
			}
		}
	}
	to.ReferencedBy = slices.Compact(slices.Sorted(slices.Values(to.ReferencedBy)))
	if len(to.ReferencedBy) > mostReferrers {
		more := strconv.Itoa(len(to.ReferencedBy)-mostReferrers) + " more"
		to.ReferencedBy = append(to.ReferencedBy[:mostReferrers], more)
	}
}

// addStorage asks the engine for what the cached catalog lacks. If that fails, the rest is still of use.
func (d definitions) addStorage(ctx context.Context, to *api.Description) {
	sql := strings.NewReplacer("{schema}", d.Dialect().QuoteString(d.relation.Schema),
		"{table}", d.Dialect().QuoteString(d.relation.Table)).Replace(builtin.Fact(d.Catalog.Engine, "storage").SQL)
	if sql == "" || d.relation.Kind == catalog.View {
		return
	}
	take := wire.RowFunc(func(cells []wire.Cell) {
		to.Bytes, _ = strconv.ParseInt(string(cells[0].Data), 10, 64)
		to.InvalidIndexes = d.report.Scrub(string(cells[1].Data))
	})
	_ = d.Read(ctx, func(conn wire.Runner) error {
		return conn.Read(ctx, wire.Statement{SQL: sql, Verb: "SELECT", Timeout: storageWait}, take)
	})
	if d.Analyzer.Telling(d.relation) {
		to.Bytes = 0
	}
}
