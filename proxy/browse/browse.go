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
		return api.Tables{}, api.Errorf(api.Usage,
			"offset and limit cannot be negative, nor a pattern longer than %d bytes", maxPattern)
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
	db, err := b.record(caller, asked, what)
	if err != nil {
		return nil, err
	}
	return b.Schemas.CurrentFor(ctx, db, table)
}

func (b *Browser) record(caller ticket.Requester, asked, what string) (db string, err error) {
	db, err = b.Schemas.Database(asked)
	if err != nil {
		return "", b.Report.Refused(caller, api.Statement{DB: asked}, err)
	}
	record := b.Report.Record(audit.Catalog, caller, db)
	record.Decision = what
	return db, b.Report.Write(record)
}

// shortNames gives each relation the shortest name by which a statement finds it.
func shortNames(c *catalog.Catalog) func(catalog.Name) string {
	owners := map[string]int{}
	for _, relation := range c.Relations {
		owners[relation.Table]++
	}
	return func(name catalog.Name) string {
		return pasteName(c.Engine.Dialect(), name, owners[name.Table] > 1 || !slices.Contains(c.SearchPath, name.Schema))
	}
}

func list(c *catalog.Catalog, matches func(catalog.Name) bool) []api.TableEntry {
	partitions, nameOf := map[catalog.Name]int{}, shortNames(c)
	for _, relation := range c.Relations {
		if relation.IsPartition && len(relation.Parents) > 0 {
			partitions[relation.Parents[0]]++
		}
	}
	entries := []api.TableEntry{}
	for _, relation := range c.Relations {
		if !relation.IsPartition && matches(relation.Name) {
			name := nameOf(relation.Name)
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
