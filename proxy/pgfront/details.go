package pgfront

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/proxy/api"
)

// relationEntry is a relation that \d has looked up.
type relationEntry struct {
	name        catalog.Name
	description *api.Description
}

// facts is one row of an answer: pairs of what an item of the select list holds, and its value.
type facts [][2]string

// details answers one of the queries that \d makes about a relation. Each version of psql
// asks for other items, so they are matched one by one. What we do not know is empty.
func (c *client) details(ctx context.Context, q catalogQuery, entry *relationEntry) (headings []string,
	rows [][]string, err error) {
	// The first query starts afresh.
	if entry.description == nil || q.starts("SELECT c . relchecks") {
		table := c.Dialect.QuoteQualified(entry.name.Schema, entry.name.Table)
		description, err := c.Gate.Browser.Describe(ctx, c.Caller, api.DescribeRequest{DB: c.DB, Table: table})
		if err != nil {
			return nil, nil, err
		}
		if entry.description = &description; description.RowSecurity != "" {
			c.notice(description.RowSecurity)
		}
	}
	items := q.items()
	for _, known := range factsFor(q, entry.description) {
		row := make([]string, len(items))
		for i, item := range items {
			if at := slices.IndexFunc(known, func(fact [2]string) bool { return strings.Contains(item, fact[0]) }); at >= 0 {
				row[i] = known[at][1]
			}
		}
		rows = append(rows, row)
	}
	// psql finds some columns by their names.
	for _, item := range items {
		headings = append(headings, item[strings.LastIndexAny(item, ". ")+1:])
	}
	return headings, rows, nil
}

func factsFor(q catalogQuery, d *api.Description) (rows []facts) {
	switch {
	case q.starts("SELECT c . relchecks"):
		// psql looks for foreign keys only where there are triggers.
		return []facts{{
			{"relchecks", "0"}, {"relkind", relationCodes[d.Kind]}, {"relhasindex", flag(len(d.Indexes) > 0)},
			{"relhastriggers", flag(len(d.ForeignKeys) > 0)}, {"reltablespace", "0"}, {"relpersistence", "p"},
			{"relreplident", "d"},
		}}
	case q.starts("SELECT a . attname"):
		for _, column := range d.Columns {
			rows = append(rows, facts{
				{"a.attname", column.Name}, {"format_type", column.Type}, {"pg_get_expr", column.Default},
				{"attnotnull", flag(!column.Nullable)},
				{"attstorage", "p"}, {"col_description", strings.TrimSuffix(string(column.Class)+": "+column.Comment, ": ")},
			})
		}
	case q.starts("SELECT c2 . relname , i . indisprimary"):
		for _, index := range d.Indexes {
			rows = append(rows, facts{
				{"c2.relname", index.Name}, {"indisprimary", flag(index.Primary)}, {"indisunique", flag(index.Unique)},
				{"indisvalid", "t"},
				{"pg_get_indexdef", list(index.Columns)}, {"reltablespace", "0"},
			})
		}
	case q.starts("SELECT true AS sametable"):
		// The catalog does not keep the keys' names.
		for _, key := range d.ForeignKeys {
			rows = append(rows, facts{
				{"sametable", "t"}, {"conname", strings.Join(key.Columns, "_") + "_fkey"},
				{"condef", "FOREIGN KEY " + list(key.Columns) + " REFERENCES " + key.Table + list(key.TargetColumns)},
			})
		}
	}
	return rows
}

func flag(set bool) string { return strconv.FormatBool(set)[:1] }

func list(names []string) string { return "(" + strings.Join(names, ", ") + ")" }
