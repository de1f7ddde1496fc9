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
		c.schema.addTriggers(result.Relations)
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
	err = errors.Join(err, c.readIndexes(r, key, options.withoutRowID), c.readForeignKeys(r))
	markReplacingKeys(r, o)
	return r, err
}

func (s *schema) addTriggers(relations []*catalog.Relation) {
	triggers := map[string][]*object{}
	for _, o := range s.objects {
		if o.kind == "trigger" {
			triggers[fold(o.table)] = append(triggers[fold(o.table)], o)
		}
	}
	for _, r := range relations {
		for _, o := range triggers[fold(r.Table)] {
			event, columns, instead := syntax.SQLiteTrigger(o.sql)
			events := cmp.Or(catalog.EventsNamed(event), catalog.Insert|catalog.Update|catalog.Delete)
			r.Triggers = append(r.Triggers,
				catalog.Trigger{Name: o.name, Events: events, Columns: spelled(r, columns), Instead: instead})
		}
	}
}

// markReplacingKeys finds the keys that delete the rows in their way. If the CREATE cannot be read, any key may.
func markReplacingKeys(r *catalog.Relation, table *object) {
	if !strings.Contains(fold(table.sql), "replace") {
		return
	}
	keys, err := syntax.SQLiteReplacingKeys(table.sql)
	for i := range r.Indexes {
		index := &r.Indexes[i]
		index.Replaces = index.Unique && (err != nil || slices.ContainsFunc(keys, func(key []string) bool {
			return slices.Equal(spelled(r, key), index.Columns)
		}))
	}
}

// checksOf gives the whole CREATE, which is no expression, for checks that cannot be cut out.
func checksOf(table *object) (checks []catalog.Check) {
	if !strings.Contains(fold(table.sql), "check") {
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
		index := catalog.Index{
			Name: row.text(1), Unique: unique && !partial, Excludes: unique && partial, Primary: row.text(3) == "pk",
		}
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
		err = errors.Join(err, c.each(pragma("index_xinfo", index.Name), func(row cursor) {
			if isKey := row.integer(5) != 0; !isKey {
				return
			}
			if index.Unique || index.Excludes {
				index.Comparisons = append(index.Comparisons, catalog.Comparison{Collation: row.text(4)})
			}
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

// indexPart cuts one key out of a stored CREATE INDEX, without its direction.
func indexPart(create string, position int) string {
	depth, start, direction := 0, 0, 0
	for token := range syntax.Tokens(syntax.SQLite, create) {
		if token.Kind == syntax.TokenWord && depth == 1 && (fold(token.Text) == "asc" || fold(token.Text) == "desc") {
			direction = token.Span.Start
		}
		if token.Kind != syntax.TokenSign {
			continue
		}
		if depth == 1 && (token.Text == "," || token.Text == ")") {
			if position == 0 {
				return strings.TrimSpace(create[start:cmp.Or(direction, token.Span.Start)])
			}
			position, start, direction = position-1, token.Span.End, 0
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
			r.ForeignKeys = append(r.ForeignKeys, catalog.ForeignKey{
				Target:   catalog.Name{Schema: mainSchema, Table: row.text(2)},
				OnUpdate: catalog.KeyActionNamed(row.text(5)), OnDelete: catalog.KeyActionNamed(row.text(6)),
			})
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
				if key.TargetColumns == nil {
					key.TargetColumns = target.PrimaryKey()
				}
				key.Target, key.TargetColumns = target.Name, spelled(target, key.TargetColumns)
				if len(key.TargetColumns) == len(key.Columns) {
					resolved = append(resolved, key)
				}
			}
		}
		r.ForeignKeys = resolved
	}
}

// spelled gives the named columns as their table spells them.
func spelled(target *catalog.Relation, names []string) (columns []string) {
	for _, name := range names {
		for _, column := range target.Columns {
			if fold(column.Name) == fold(name) {
				columns = append(columns, column.Name)
			}
		}
	}
	return columns
}
