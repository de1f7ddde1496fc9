package mysqlfront

import (
	"cmp"
	"context"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/browse"
	"github.com/locksql/locksql/proxy/mask"
)

// browse gives the gate's listings the shape that MySQL's have, which scripts rely on.
func (c *client) browse(ctx context.Context, sql string, asked *syntax.Browse, full bool) error {
	if asked.Kind == syntax.BrowseColumns {
		return c.describe(ctx, asked)
	}
	var found listing
	summary, err := c.session.Query(ctx, sql, &found, func(string) {})
	if err != nil {
		return err
	}
	if summary.Truncated {
		return mask.ErrNotWhole("limits.max_output_bytes")
	}
	if asked.Kind == syntax.BrowseDatabases {
		c.table(headed("Database"), found.rows)
		return nil
	}
	db := cmp.Or(asked.Database, c.session.DB)
	var rows [][]string
	for _, row := range found.rows {
		name, err := syntax.ParseName(syntax.MySQL, row[0])
		if err != nil || len(name) > 1 && name[0].Text != db {
			continue
		}
		kind := "BASE TABLE"
		if catalog.RelationKind(row[1]) == catalog.View {
			kind = "VIEW"
		}
		rows = append(rows, []string{name.Last().Text, kind})
	}
	columns := headed("Tables_in_"+db, "Table_type")
	if !full {
		columns = columns[:1]
	}
	c.table(columns, rows)
	return nil
}

// describe puts each column's class under Extra.
func (c *client) describe(ctx context.Context, asked *syntax.Browse) error {
	table, err := c.session.Gate.Browser.Describe(ctx, c.session.Caller, api.DescribeRequest{DB: c.session.DB, Table: asked.Table})
	if err != nil {
		return err
	}
	var rows [][]string
	wanted := browse.LikeMatcher(asked.Like)
	for _, column := range table.Columns {
		name, nullable := column.Name, "NO"
		if parsed, err := syntax.ParseName(syntax.MySQL, name); err == nil {
			name = parsed.Last().Text
		}
		if column.Nullable {
			nullable = "YES"
		}
		if wanted(name) {
			rows = append(rows, []string{name, column.Type, nullable, keyOf(column, table.Indexes), cmp.Or(column.Default, nullValue), string(column.Class)})
		}
	}
	c.table(headed("Field", "Type", "Null", "Key", "Default", "Extra"), rows)
	return nil
}

func keyOf(column api.Column, indexes []api.Index) string {
	leads := func(index api.Index) bool { return len(index.Columns) > 0 && index.Columns[0] == column.Name }
	switch {
	case column.PrimaryKey:
		return "PRI"
	case slices.ContainsFunc(indexes, func(index api.Index) bool { return leads(index) && index.Unique && len(index.Columns) == 1 }):
		return "UNI"
	case slices.ContainsFunc(indexes, leads):
		return "MUL"
	}
	return ""
}

// listing keeps one of the gate's listings as text, or a statement's columns.
type listing struct {
	columns []mask.Column
	rows    [][]string
	size    int
}

func (l *listing) Columns(columns []mask.Column) error {
	*l = listing{columns: slices.Clone(columns)}
	return nil
}

func (l *listing) Size() int { return l.size }

func (l *listing) Row(cells []mask.Cell, limit int) error {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = string(cell.Data)
	}
	// Only the names count, as they are what the client asked for.
	if l.size+len(row[0]) > limit {
		return mask.ErrFull
	}
	l.rows, l.size = append(l.rows, row), l.size+len(row[0])
	return nil
}
