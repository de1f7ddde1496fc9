package sqlite

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// The values of table_xinfo's hidden column, after 0 for an ordinary one.
const (
	hiddenInVirtualTable = 1
	firstGenerated       = 2
)

var strictKinds = map[string]catalog.TypeKind{
	"int": catalog.KindInteger, "integer": catalog.KindInteger, "real": catalog.KindFloat,
	"text": catalog.KindText, "blob": catalog.KindBinary,
}

func (c *conn) Catalog(ctx context.Context) (*catalog.Catalog, error) {
	const version = lib.SQLITE_VERSION_NUMBER
	result := &catalog.Catalog{
		Engine: catalog.SQLite, Version: version/1_000_000*10000 + version/1000%1000*100 + version%1000,
		Database: mainSchema, SearchPath: []string{mainSchema}, FoldsTableNames: true,
	}
	err := c.reading(ctx, 0, func() error {
		options := map[string]tableOptions{}
		err := c.each("PRAGMA main.table_list", func(row cursor) {
			options[row.text(1)] = tableOptions{withoutRowID: row.integer(4) != 0, strict: row.integer(5) != 0}
		})
		if err != nil {
			return err
		}
		for _, o := range c.schema.objects {
			if c.schema.relations[fold(o.name)] != o || o.shadow {
				continue
			}
			relation, err := c.relation(o, options[o.name])
			if err != nil {
				return err
			}
			result.Relations = append(result.Relations, relation)
		}
		result.Fingerprint = c.schema.fingerprint
		return c.call.Err()
	})
	if err != nil {
		return nil, err
	}
	resolveForeignKeys(result.Relations)
	return result, nil
}

type tableOptions struct{ withoutRowID, strict bool }

func (c *conn) relation(o *object, options tableOptions) (*catalog.Relation, error) {
	r := &catalog.Relation{Name: o.relationName(), Kind: catalog.Table, EstimatedRows: -1, Fingerprint: o.fingerprint}
	key, err := c.readColumns(r, o, options.strict)
	switch {
	case o.kind == "view":
		// A broken view is listed with no columns, and one that cannot be cut out with no definition.
		r.Kind = catalog.View
		r.Definition, _ = syntax.SQLiteViewQuery(o.sql)
		return r, nil
	case o.virtual:
		r.Kind = catalog.Foreign
		return r, nil
	}
	r.EstimatedRows, r.Checks = int64(c.tableSize(o)), checksOf(o)
	return r, errors.Join(err, c.readIndexes(r, key, options.withoutRowID), c.readForeignKeys(r))
}

// checksOf gives the whole CREATE, which is no expression, for what cannot be followed:
// checks that cannot be cut out, and a key that deletes the rows in its way.
func checksOf(table *object) (checks []catalog.Check) {
	folded := fold(table.sql)
	if strings.Contains(folded, "conflict") && strings.Contains(folded, "replace") {
		return []catalog.Check{{Expression: table.sql}}
	}
	if !strings.Contains(folded, "check") {
		return nil
	}
	expressions, err := syntax.SQLiteChecks(table.sql)
	if err != nil {
		expressions = []string{table.sql}
	}
	for _, expression := range expressions {
		checks = append(checks, catalog.Check{Expression: expression})
	}
	return checks
}

func (o *object) relationName() catalog.Name { return catalog.Name{Schema: mainSchema, Table: o.name} }

func pragma(name, argument string) string { return "PRAGMA main." + name + "(" + quote(argument) + ")" }

// readColumns returns the positions of the primary key's columns.
func (c *conn) readColumns(r *catalog.Relation, o *object, strict bool) (key []int, err error) {
	var generated map[string]string
	err = c.each(pragma("table_xinfo", o.name), func(row cursor) {
		hidden := row.integer(6)
		column := catalog.Column{
			Name: row.text(1), Type: row.text(2), Nullable: row.integer(3) == 0, Default: row.text(4),
			Invisible: hidden == hiddenInVirtualTable,
		}
		if hidden >= firstGenerated {
			if generated == nil {
				generated, _ = syntax.SQLiteGenerated(o.sql)
			}
			// The whole CREATE is no expression, so a column that cannot be cut out is hidden, not taken as stored.
			column.Generated = cmp.Or(generated[column.Name], o.sql)
		} else if strict {
			column.Kind = strictKinds[fold(column.Type)]
		}
		if row.integer(5) > 0 {
			key = append(key, len(r.Columns))
		}
		r.Columns = append(r.Columns, column)
	})
	return key, err
}

func (c *conn) readIndexes(r *catalog.Relation, key []int, withoutRowID bool) error {
	err := c.each(pragma("index_list", r.Table), func(row cursor) {
		unique, partial := row.integer(2) != 0, row.integer(4) != 0
		index := catalog.Index{Name: row.text(1), Unique: unique && !partial, Excludes: unique && partial, Primary: row.text(3) == "pk"}
		index.Clustered = index.Primary && withoutRowID
		if o := c.schema.indexes[fold(index.Name)]; o != nil && partial {
			predicate, _ := syntax.SQLiteIndexPredicate(o.sql)
			index.Predicate = cmp.Or(predicate, o.sql)
		}
		r.Indexes = append(r.Indexes, index)
	})
	slices.Reverse(r.Indexes)
	for i := range r.Indexes {
		index := &r.Indexes[i]
		err = errors.Join(err, c.each(pragma("index_info", index.Name), func(row cursor) {
			part := row.text(2)
			if o := c.schema.indexes[fold(index.Name)]; o != nil && row.integer(1) < 0 {
				part = indexPart(o.sql, len(index.Columns))
			}
			index.Columns = append(index.Columns, part)
		}))
	}
	// A primary key with no index of its own is the rowid.
	if len(key) == 1 && !slices.ContainsFunc(r.Indexes, func(index catalog.Index) bool { return index.Primary }) {
		column := &r.Columns[key[0]]
		column.Kind, column.GeneratedKey, column.Nullable = catalog.KindInteger, true, false
		rowID := catalog.Index{Name: "rowid", Columns: []string{column.Name}, Unique: true, Primary: true, Clustered: true}
		r.Indexes = slices.Insert(r.Indexes, 0, rowID)
	}
	return err
}

// indexPart cuts one key out of a stored CREATE INDEX.
func indexPart(create string, position int) string {
	depth, start := 0, 0
	for token := range syntax.Tokens(syntax.SQLite, create) {
		if token.Kind != syntax.TokenSign {
			continue
		}
		if depth == 1 && (token.Text == "," || token.Text == ")") {
			if position == 0 {
				return strings.TrimSpace(create[start:token.Span.Start])
			}
			position, start = position-1, token.Span.End
		}
		switch token.Text {
		case "(":
			if depth++; depth == 1 {
				start = token.Span.End
			}
		case ")":
			depth--
		}
	}
	return "an expression"
}

func (c *conn) readForeignKeys(r *catalog.Relation) error {
	err := c.each(pragma("foreign_key_list", r.Table), func(row cursor) {
		if row.integer(1) == 0 {
			r.ForeignKeys = append(r.ForeignKeys, catalog.ForeignKey{Target: catalog.Name{Schema: mainSchema, Table: row.text(2)}})
		}
		key := &r.ForeignKeys[len(r.ForeignKeys)-1]
		key.Columns = append(key.Columns, row.text(3))
		if column := row.text(4); column != "" {
			key.TargetColumns = append(key.TargetColumns, column)
		}
	})
	slices.Reverse(r.ForeignKeys)
	return err
}

// resolveForeignKeys respells each target, which SQLite keeps as it was typed,
// and drops a key whose target lacks the columns for it.
func resolveForeignKeys(relations []*catalog.Relation) {
	byName := make(map[string]*catalog.Relation, len(relations))
	for _, r := range relations {
		byName[fold(r.Table)] = r
	}
	for _, r := range relations {
		var resolved []catalog.ForeignKey
		for _, key := range r.ForeignKeys {
			if target := byName[fold(key.Target.Table)]; target != nil {
				key.Target, key.TargetColumns = target.Name, referenced(target, key.TargetColumns)
				if len(key.TargetColumns) == len(key.Columns) {
					resolved = append(resolved, key)
				}
			}
		}
		r.ForeignKeys = resolved
	}
}

// referenced spells the named columns as the target does; no names mean its primary key.
func referenced(target *catalog.Relation, names []string) (columns []string) {
	if len(names) == 0 {
		return target.PrimaryKey()
	}
	for _, name := range names {
		for _, column := range target.Columns {
			if fold(column.Name) == fold(name) {
				columns = append(columns, column.Name)
			}
		}
	}
	return columns
}
