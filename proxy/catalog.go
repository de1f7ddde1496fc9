package proxy

import (
	"cmp"
	"context"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

const (
	defaultPage = 200
	maxPage     = 1000
)

// Tables lists a page of a database's relations, with partitions folded under their parent.
func (g *Gate) Tables(ctx context.Context, caller ticket.Requester, params api.TablesRequest) (api.Tables, error) {
	if params.Offset < 0 || params.Limit < 0 || len(params.Pattern) > maxIntent {
		return api.Tables{}, api.Errorf(api.Usage, "offset and limit cannot be negative, nor a pattern longer than %d bytes", maxIntent)
	}
	l, err := g.catalogLens(ctx, caller, params.DB, "tables", "")
	if err != nil {
		return api.Tables{}, err
	}
	all := l.list(nameMatcher(params.Pattern))
	page := all[min(params.Offset, len(all)):]
	page = page[:min(len(page), cmp.Or(params.Limit, defaultPage), maxPage)]
	answer := api.Tables{DB: l.db, Tables: page, Total: len(all)}
	if next := params.Offset + len(page); next < len(all) {
		answer.NextOffset = next
	}
	return answer, nil
}

// Describe gives one relation's columns, keys and indexes.
func (g *Gate) Describe(ctx context.Context, caller ticket.Requester, params api.DescribeRequest) (api.Description, error) {
	l, err := g.catalogLens(ctx, caller, params.DB, "describe "+g.scrubText(oneLine(params.Table, maxIntent)), params.Table)
	if err != nil {
		return api.Description{}, err
	}
	relation, err := l.analyzer.Resolve(params.Table)
	if err != nil {
		return api.Description{}, err
	}
	paste := func(names []string) []string {
		pasted := slices.Clone(names)
		for i, name := range names {
			if slices.ContainsFunc(relation.Columns, func(c catalog.Column) bool { return c.Name == name }) {
				pasted[i] = l.dialect().PasteName(name)
			}
		}
		return pasted
	}
	description := api.Description{
		Notice: api.Notice, DB: l.db, Table: l.pasteName(relation.Name, true), Kind: relation.Kind,
		Comment: g.scrubText(relation.Comment), EstimatedRows: relation.EstimatedRows, Columns: []api.Column{},
	}
	primaryKey := relation.PrimaryKey()
	for _, index := range relation.Indexes {
		description.Indexes = append(description.Indexes, api.Index{Name: index.Name, Columns: paste(index.Columns), Unique: index.Unique, Primary: index.Primary})
	}
	for _, key := range relation.ForeignKeys {
		targets := make([]string, len(key.TargetColumns))
		for i, name := range key.TargetColumns {
			targets[i] = l.dialect().PasteName(name)
		}
		description.ForeignKeys = append(description.ForeignKeys, api.ForeignKey{Columns: paste(key.Columns), Table: l.pasteName(key.Target, true), TargetColumns: targets})
	}
	for _, column := range relation.Columns {
		class, _ := l.analyzer.Column(relation.ColumnName(column.Name))
		described := api.Column{
			Name: l.dialect().PasteName(column.Name), Type: column.Type, Nullable: column.Nullable, Class: class,
			PrimaryKey: slices.Contains(primaryKey, column.Name), Comment: g.scrubText(column.Comment),
		}
		if class == catalog.Masked {
			// Its default is left out, being the value of many of its cells.
			description.Masked = append(description.Masked, described.Name)
		} else {
			described.Default, described.Values = g.scrubText(column.Default), g.enumValues(column.Labels)
		}
		description.Columns = append(description.Columns, described)
	}
	return description, nil
}

func (g *Gate) enumValues(labels []string) (values []string) {
	const most = 100
	for _, label := range labels[:min(len(labels), most)] {
		values = append(values, g.scrubText(label))
	}
	if len(labels) > most {
		values = append(values, ellipsis)
	}
	return values
}

// catalogLens records a catalog read, and returns the list of relations, and any named table, as they are now.
func (g *Gate) catalogLens(ctx context.Context, caller ticket.Requester, asked, what, table string) (*lens, error) {
	db, err := g.database(asked)
	if err != nil {
		return nil, g.refused(caller, rpc.PlanParams{DB: asked}, err)
	}
	record := g.record(audit.Catalog, caller, db)
	record.Decision = what
	if err := g.write(record, false); err != nil {
		return nil, err
	}
	return g.lensFor(ctx, db, table)
}

func (l *lens) list(matches func(catalog.Name) bool) []api.TableEntry {
	partitions, owners := map[catalog.Name]int{}, map[string]int{}
	for _, relation := range l.catalog.Relations {
		owners[relation.Table]++
		if relation.IsPartition && len(relation.Parents) > 0 {
			partitions[relation.Parents[0]]++
		}
	}
	entries := []api.TableEntry{}
	for _, relation := range l.catalog.Relations {
		if !relation.IsPartition && matches(relation.Name) {
			qualify := owners[relation.Table] > 1 || !slices.Contains(l.catalog.SearchPath, relation.Schema)
			entries = append(entries, api.TableEntry{Name: l.pasteName(relation.Name, qualify), Kind: relation.Kind, Partitions: partitions[relation.Name]})
		}
	}
	return entries
}

func (l *lens) pasteName(name catalog.Name, qualify bool) string {
	table := l.dialect().PasteName(name.Table)
	if qualify {
		return l.dialect().PasteName(name.Schema) + "." + table
	}
	return table
}
