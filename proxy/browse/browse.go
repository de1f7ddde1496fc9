// Package browse answers questions about the schema. They need no approval, since no answer holds a row.
package browse

import (
	"cmp"
	"context"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/report"
	"github.com/locksql/locksql/proxy/schema"
)

const (
	defaultPage = 200
	maxPage     = 1000
	maxPattern  = 200
)

// Browser describes the cached schemas to clients.
type Browser struct {
	Schemas *schema.Cache
	Report  *report.Reporter
}

// Tables lists a page of a database's relations, with partitions folded under their parent.
func (b *Browser) Tables(ctx context.Context, caller ticket.Requester, request api.TablesRequest) (api.Tables, error) {
	if request.Offset < 0 || request.Limit < 0 || len(request.Pattern) > maxPattern {
		return api.Tables{}, api.Errorf(api.Usage, "offset and limit cannot be negative, nor a pattern longer than %d bytes", maxPattern)
	}
	s, err := b.snapshot(ctx, caller, request.DB, "tables", "")
	if err != nil {
		return api.Tables{}, err
	}
	all := list(s.Catalog, nameMatcher(request.Pattern))
	page := all[min(request.Offset, len(all)):]
	page = page[:min(len(page), cmp.Or(request.Limit, defaultPage), maxPage)]
	answer := api.Tables{DB: s.DB, Tables: page, Total: len(all)}
	next := request.Offset + len(page)
	if next < len(all) {
		answer.NextOffset = next
	}
	return answer, nil
}

// Describe gives one relation's columns, keys and indexes.
func (b *Browser) Describe(ctx context.Context, caller ticket.Requester, request api.DescribeRequest) (api.Description, error) {
	s, err := b.snapshot(ctx, caller, request.DB, "describe "+b.Report.Scrub(report.OneLine(request.Table, maxPattern)), request.Table)
	if err != nil {
		return api.Description{}, err
	}
	if s, err = s.ScanFor(ctx, request.Table); err != nil {
		return api.Description{}, err
	}
	relation, err := s.Analyzer.Resolve(request.Table)
	if err != nil {
		return api.Description{}, err
	}
	shown := definitions{s, b.Report, relation}
	paste := func(parts []string) (pasted []string) {
		for _, part := range parts {
			pasted = append(pasted, shown.keyPart(part))
		}
		return pasted
	}
	description := api.Description{
		Notice: api.Notice, DB: s.DB, Table: pasteName(s.Dialect(), relation.Name, true), Kind: relation.Kind,
		Comment: b.Report.Scrub(relation.Comment), EstimatedRows: relation.EstimatedRows, Columns: []api.Column{},
		RowSecurity: api.RowSecurityNote(relation.FilteredBy),
	}
	primaryKey := relation.PrimaryKey()
	for _, index := range relation.Indexes {
		description.Indexes = append(description.Indexes, api.Index{
			Name: b.Report.Scrub(index.Name), Columns: paste(index.Columns), Unique: index.Unique, Primary: index.Primary,
		})
	}
	for _, key := range relation.ForeignKeys {
		targets := make([]string, len(key.TargetColumns))
		for i, name := range key.TargetColumns {
			targets[i] = s.Dialect().PasteName(name)
		}
		description.ForeignKeys = append(description.ForeignKeys, api.ForeignKey{Columns: paste(key.Columns), Table: pasteName(s.Dialect(), key.Target, true), TargetColumns: targets})
	}
	for _, column := range relation.Columns {
		class := shown.class(column.Name)
		described := api.Column{
			Name: s.Dialect().PasteName(column.Name), Type: shown.typeOf(column), Nullable: column.Nullable, Class: class,
			PrimaryKey: slices.Contains(primaryKey, column.Name), Comment: b.Report.Scrub(column.Comment),
		}
		if class == catalog.Masked {
			// Its default is left out, being the value of many of its cells.
			description.Masked = append(description.Masked, described.Name)
		} else {
			described.Default, described.Values = shown.expression(column.Default), b.enumValues(column.Labels)
		}
		hiding := s.Analyzer.Hiding(relation.ColumnName(column.Name))
		described.Why, described.Paths = hiding.Why, hiding.Paths
		if hiding.Remedy != "" && !slices.Contains(description.ToOpen, hiding.Remedy) {
			description.ToOpen = append(description.ToOpen, hiding.Remedy)
		}
		description.Columns = append(description.Columns, described)
	}
	return description, nil
}

func (b *Browser) enumValues(labels []string) (values []string) {
	const most = 100
	for _, label := range labels[:min(len(labels), most)] {
		values = append(values, b.Report.Scrub(label))
	}
	if len(labels) > most {
		values = append(values, mask.Ellipsis)
	}
	return values
}

// Listing records a catalog read, and returns the catalog for a front end to list names from.
func (b *Browser) Listing(ctx context.Context, caller ticket.Requester, db string) (*catalog.Catalog, error) {
	s, err := b.snapshot(ctx, caller, db, "tables", "")
	if err != nil {
		return nil, err
	}
	return s.Catalog, nil
}

// snapshot records a catalog read, and returns the list of relations, and any named table, as they are now.
func (b *Browser) snapshot(ctx context.Context, caller ticket.Requester, asked, what, table string) (*schema.Snapshot, error) {
	db, err := b.Schemas.Database(asked)
	if err != nil {
		return nil, b.Report.Refused(caller, api.Statement{DB: asked}, err)
	}
	record := b.Report.Record(audit.Catalog, caller, db)
	record.Decision = what
	if err := b.Report.Write(record); err != nil {
		return nil, err
	}
	return b.Schemas.CurrentFor(ctx, db, table)
}

func list(c *catalog.Catalog, matches func(catalog.Name) bool) []api.TableEntry {
	partitions, owners := map[catalog.Name]int{}, map[string]int{}
	for _, relation := range c.Relations {
		owners[relation.Table]++
		if relation.IsPartition && len(relation.Parents) > 0 {
			partitions[relation.Parents[0]]++
		}
	}
	entries := []api.TableEntry{}
	for _, relation := range c.Relations {
		if !relation.IsPartition && matches(relation.Name) {
			qualify := owners[relation.Table] > 1 || !slices.Contains(c.SearchPath, relation.Schema)
			name := pasteName(c.Engine.Dialect(), relation.Name, qualify)
			entries = append(entries, api.TableEntry{Name: name, Kind: relation.Kind, Partitions: partitions[relation.Name]})
		}
	}
	return entries
}

func pasteName(dialect syntax.Dialect, name catalog.Name, qualify bool) string {
	table := dialect.PasteName(name.Table)
	if qualify {
		return dialect.PasteName(name.Schema) + "." + table
	}
	return table
}
