package mysql

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
)

// storage says, for each engine that keeps its own rows, whether it can undo a
// write. Any other engine takes its rows from elsewhere.
var storage = map[string]struct{ rollsBack bool }{
	"innodb": {true}, "rocksdb": {true}, "tokudb": {true}, "ndbcluster": {true},
	"myisam": {}, "aria": {}, "memory": {}, "csv": {}, "archive": {}, "blackhole": {}, "s3": {}, "columnstore": {},
}

// describer builds the relations of one schema from information_schema.
type describer struct {
	schema string
	// table narrows the queries to one relation, unless it is empty.
	table       string
	session     *session
	relations   map[string]*catalog.Relation
	partitioned []*catalog.Relation
	versioned   map[*catalog.Relation]bool
	// Rows come in no promised order, so parts are gathered with their positions.
	columns  map[*catalog.Relation][]placed[catalog.Column]
	keyParts map[keyName][]placed[keyPart]
	// actions holds what each foreign key does on a delete and on an update, and collations each column's own.
	actions    map[keyName][2]catalog.KeyAction
	collations map[catalog.ColumnName]string
	// sparse makes a relation for any row that names one, where the list of tables is not read.
	sparse bool
}

type placed[T any] struct {
	position int
	value    T
}

type keyName struct {
	relation *catalog.Relation
	name     string
	foreign  bool
}

type keyPart struct {
	column string
	unique bool
	// disabled is MySQL's INVISIBLE and MariaDB's IGNORED.
	disabled bool
	prefix   int
	target   catalog.ColumnName
}

func (s *session) describer(schema, table string) *describer {
	return &describer{
		schema: schema, table: table, session: s, relations: map[string]*catalog.Relation{},
		columns: map[*catalog.Relation][]placed[catalog.Column]{}, keyParts: map[keyName][]placed[keyPart]{},
		actions: map[keyName][2]catalog.KeyAction{}, collations: map[catalog.ColumnName]string{},
		versioned: map[*catalog.Relation]bool{},
	}
}

// describe reads relations in two round trips, and returns them sorted within each describer.
func (c *conn) describe(describers ...*describer) ([]*catalog.Relation, error) {
	for _, stage := range []func(*describer) []*request{(*describer).queries, (*describer).partitionQueries} {
		var requests []*request
		for _, d := range describers {
			requests = append(requests, stage(d)...)
		}
		if err := c.run(requests...); err != nil {
			return nil, err
		}
	}
	var relations []*catalog.Relation
	for _, d := range describers {
		relations = append(relations, d.finish()...)
	}
	return relations, nil
}

// query selects by equality, the one condition that spares MariaDB from opening every table.
func (d *describer) query(view, table, more string, each func(row), columns ...string) *request {
	schema := "TABLE_SCHEMA"
	if view == mariaDBChecks || view == keyActions {
		schema = "CONSTRAINT_SCHEMA"
	}
	sql := "SELECT " + schema + ", TABLE_NAME, " + strings.Join(columns, ", ") +
		" FROM information_schema." + view + " WHERE " + schema + " = " + quoteText(d.schema)
	if table != "" {
		sql += " AND TABLE_NAME = " + quoteText(table)
	}
	return &request{sql: sql + more, width: 2 + len(columns), each: func(r row) {
		// The server's comparison may ignore letter case and trailing spaces.
		if d.session.sameName(r.text(0), d.schema) && (table == "" || d.session.sameName(r.text(1), table)) {
			each(r[1:])
		}
	}}
}

func (s *session) sameName(a, b string) bool {
	return a == b || s.foldsNames && strings.EqualFold(a, b)
}

// part is a query whose rows each belong to a relation found earlier.
func (d *describer) part(view, more string, add func(*catalog.Relation, row), columns ...string) *request {
	return d.query(view, d.table, more, func(r row) {
		if relation := d.relation(r.text(0)); relation != nil {
			add(relation, r[1:])
		}
	}, columns...)
}

func (d *describer) relation(table string) *catalog.Relation {
	if d.sparse && d.relations[table] == nil {
		d.relations[table] = &catalog.Relation{
			Name: catalog.Name{Schema: d.schema, Table: table}, Kind: catalog.Table, EstimatedRows: -1,
		}
	}
	return d.relations[table]
}

func (d *describer) queries() []*request {
	indexPart, disabled := "COLUMN_NAME", "IGNORED = 'YES'"
	if d.session.flavour == mysqlFlavour {
		disabled = "IS_VISIBLE = 'NO'"
	}
	if d.session.flavour == mysqlFlavour && d.session.version >= 80013 {
		indexPart = "COALESCE(COLUMN_NAME, EXPRESSION)"
	}
	requests := []*request{
		d.query("TABLES", d.table, "", d.addRelation, "TABLE_TYPE", "ENGINE", "CREATE_OPTIONS", "TABLE_COMMENT", "TABLE_ROWS"),
		d.part("COLUMNS", "", d.addColumn, "ORDINAL_POSITION", "COLUMN_NAME", "COLUMN_TYPE", "DATA_TYPE",
			"IS_NULLABLE", "COLUMN_DEFAULT", "EXTRA", "GENERATION_EXPRESSION", "COLUMN_COMMENT", "COLLATION_NAME"),
		d.part("VIEWS", "", func(view *catalog.Relation, r row) { view.Definition = r.text(0) }, "VIEW_DEFINITION"),
		d.part("STATISTICS", "", func(relation *catalog.Relation, r row) {
			part := keyPart{column: r.text(2), unique: r.text(3) == "0", disabled: r.text(4) == "1", prefix: r.number(5)}
			if isExpression := r.text(6) == "1"; isExpression {
				part.column = unmangle(part.column)
			}
			d.addKeyPart(keyName{relation, r.text(0), false}, r, part)
		}, "INDEX_NAME", "SEQ_IN_INDEX", indexPart, "NON_UNIQUE", disabled, "SUB_PART", "COLUMN_NAME IS NULL"),
	}
	if d.session.flavour != mysqlFlavour || d.session.version >= 80016 {
		requests = append(requests, d.part(d.checksView(), "", d.addCheck, "CHECK_CLAUSE"))
	}
	return append(requests, d.foreignKeyQueries()...)
}

func (d *describer) foreignKeyQueries() []*request {
	return []*request{
		d.part("KEY_COLUMN_USAGE", " AND REFERENCED_TABLE_NAME IS NOT NULL", func(relation *catalog.Relation, r row) {
			target := catalog.ColumnName{Schema: r.text(3), Table: r.text(4), Column: r.text(5)}
			d.addKeyPart(keyName{relation, r.text(0), true}, r, keyPart{column: r.text(2), target: target})
		}, "CONSTRAINT_NAME", "ORDINAL_POSITION", "COLUMN_NAME",
			"REFERENCED_TABLE_SCHEMA", "REFERENCED_TABLE_NAME", "REFERENCED_COLUMN_NAME"),
		d.part(keyActions, "", func(relation *catalog.Relation, r row) {
			d.actions[keyName{relation, r.text(0), true}] = [2]catalog.KeyAction{
				catalog.KeyActionNamed(r.text(1)), catalog.KeyActionNamed(r.text(2)),
			}
		}, "CONSTRAINT_NAME", "DELETE_RULE", "UPDATE_RULE"),
	}
}

const mariaDBChecks, keyActions = "CHECK_CONSTRAINTS", "REFERENTIAL_CONSTRAINTS"

// checksView has each check beside its table, which MySQL keeps in another view.
func (d *describer) checksView() string {
	if d.session.flavour == mysqlFlavour {
		return "CHECK_CONSTRAINTS JOIN information_schema.TABLE_CONSTRAINTS USING (CONSTRAINT_SCHEMA, CONSTRAINT_NAME)"
	}
	return mariaDBChecks
}

func (d *describer) addCheck(relation *catalog.Relation, r row) {
	check := catalog.Check{Expression: r.text(0)}
	if d.session.flavour == mysqlFlavour {
		check.Expression = unmangle(check.Expression)
	}
	relation.Checks = append(relation.Checks, check)
}

func (d *describer) partitionQueries() (requests []*request) {
	for _, relation := range d.partitioned {
		var bounds strings.Builder
		requests = append(requests, d.query("PARTITIONS", relation.Table, "", func(r row) {
			relation.PartitionKey = slices.DeleteFunc([]string{r.text(1), r.text(2)}, func(key string) bool { return key == "" })
			bounds.WriteString(r.text(3) + ",")
			relation.Bounds = bounds.String()
		}, "PARTITION_EXPRESSION", "SUBPARTITION_EXPRESSION", "PARTITION_DESCRIPTION"))
	}
	return requests
}

func (d *describer) addRelation(r row) {
	relation := &catalog.Relation{
		Name: catalog.Name{Schema: d.schema, Table: r.text(0)},
		Kind: catalog.View, EstimatedRows: -1, NoRollback: true,
	}
	d.relations[relation.Table] = relation
	if r.text(1) == "VIEW" {
		return
	}
	engine, stored := storage[strings.ToLower(r.text(2))]
	relation.Kind, relation.NoRollback, relation.Comment = catalog.Table, !engine.rollsBack, r.text(4)
	if !stored {
		relation.Kind = catalog.Foreign
	}
	d.versioned[relation] = r.text(1) == "SYSTEM VERSIONED"
	if strings.Contains(r.text(3), "partitioned") {
		d.partitioned = append(d.partitioned, relation)
	}
	if rows, err := strconv.ParseInt(r.text(5), 10, 64); err == nil {
		relation.EstimatedRows = rows
	}
}

func (d *describer) addColumn(relation *catalog.Relation, r row) {
	extra := strings.ToUpper(r.text(6))
	column := catalog.Column{
		Name: r.text(1), Type: r.text(2), Kind: typeKind(r.text(3), r.text(2)), Nullable: r.text(4) == "YES",
		Default: r.text(5), Generated: r.text(7), Comment: r.text(8),
		GeneratedKey: strings.Contains(extra, "AUTO_INCREMENT"), Invisible: strings.Contains(extra, "INVISIBLE"),
		MarksChange: strings.Contains(extra, "ON UPDATE"),
	}
	switch {
	case d.session.flavour == mysqlFlavour:
		column.Generated = unmangle(column.Generated)
	case column.Generated == "ROW START" || column.Generated == "ROW END":
		column.Generated, column.MarksChange = periodExpression, true
	case column.Default == "NULL":
		column.Default = ""
	}
	charset, _, _ := strings.Cut(r.text(9), "_")
	if !strings.HasPrefix(charset, "utf8") && charset != "latin1" && charset != "binary" {
		column.Charset = charset
	}
	d.collations[relation.ColumnName(column.Name)] = r.text(9)
	d.columns[relation] = append(d.columns[relation], placed[catalog.Column]{r.number(0), column})
}

func (d *describer) addKeyPart(key keyName, r row, part keyPart) {
	d.keyParts[key] = append(d.keyParts[key], placed[keyPart]{r.number(1), part})
}

func (r row) number(column int) int {
	number, _ := strconv.Atoi(r.text(column))
	return number
}

func inOrder[T any](items []placed[T]) []T {
	slices.SortFunc(items, func(a, b placed[T]) int { return a.position - b.position })
	values := make([]T, len(items))
	for i, item := range items {
		values[i] = item.value
	}
	return values
}

func (d *describer) finish() []*catalog.Relation {
	for _, key := range slices.SortedFunc(maps.Keys(d.keyParts), func(a, b keyName) int { return strings.Compare(a.name, b.name) }) {
		d.addKey(key, inOrder(d.keyParts[key]))
	}
	var relations []*catalog.Relation
	for _, name := range slices.Sorted(maps.Keys(d.relations)) {
		relation := d.relations[name]
		relation.Columns = inOrder(d.columns[relation])
		if d.versioned[relation] {
			addPeriod(relation)
		}
		for i := range relation.Columns {
			column := &relation.Columns[i]
			column.GeneratedKey = column.GeneratedKey && slices.ContainsFunc(relation.Indexes, func(index catalog.Index) bool {
				return index.Primary && slices.Equal(index.Columns, []string{column.Name})
			})
		}
		markClusteringKeys(relation)
		slices.SortFunc(relation.Checks, func(a, b catalog.Check) int { return strings.Compare(a.Expression, b.Expression) })
		relation.Fingerprint = fingerprint(*relation)
		relations = append(relations, relation)
	}
	return relations
}

// periodExpression stands for MariaDB's ROW START and ROW END, which date each version of a row.
const periodExpression = "current_timestamp(6)"

// addPeriod adds the two columns that a versioned table has, unlisted, when it declares none of its own.
func addPeriod(relation *catalog.Relation) {
	if slices.ContainsFunc(relation.Columns, func(c catalog.Column) bool { return c.MarksChange && c.Generated != "" }) {
		return
	}
	for _, name := range []string{"row_start", "row_end"} {
		relation.Columns = append(relation.Columns, catalog.Column{
			Name: name, Type: "timestamp(6)", Kind: catalog.KindTemporal,
			Generated: periodExpression, MarksChange: true, Invisible: true,
		})
	}
}

// markClusteringKeys follows InnoDB, which stores a table that has no primary key in the order of a
// unique key that cannot be NULL. The catalog does not say which of several.
func markClusteringKeys(relation *catalog.Relation) {
	if relation.PrimaryKey() != nil {
		return
	}
	for i := range relation.Indexes {
		index := &relation.Indexes[i]
		index.Clustered = index.Unique && !slices.ContainsFunc(relation.Columns, func(column catalog.Column) bool {
			return column.Nullable && slices.Contains(index.Columns, column.Name)
		})
	}
}

func (d *describer) addKey(key keyName, parts []keyPart) {
	var columns, targets []string
	for _, part := range parts {
		columns, targets = append(columns, part.column), append(targets, part.target.Column)
	}
	relation, first := key.relation, parts[0]
	if key.foreign {
		target := catalog.Name{Schema: first.target.Schema, Table: first.target.Table}
		actions, shown := d.actions[key]
		if !shown {
			// MariaDB wants a privilege on the whole database for these.
			actions = [2]catalog.KeyAction{catalog.HiddenAction, catalog.HiddenAction}
		}
		relation.ForeignKeys = append(relation.ForeignKeys, catalog.ForeignKey{
			Columns: columns, Target: target, TargetColumns: targets, OnDelete: actions[0], OnUpdate: actions[1],
		})
		return
	}
	index := catalog.Index{Name: key.name, Columns: columns, Unique: first.unique, Primary: key.name == "PRIMARY"}
	index.Clustered, index.Disabled = index.Primary, first.disabled
	for _, part := range parts {
		if index.Unique {
			how := catalog.Comparison{Collation: d.collations[relation.ColumnName(part.column)], Prefix: part.prefix}
			index.Comparisons = append(index.Comparisons, how)
		}
	}
	if index.Primary {
		relation.Indexes = slices.Insert(relation.Indexes, 0, index)
	} else {
		relation.Indexes = append(relation.Indexes, index)
	}
}

// fingerprint digests all that the catalog says of a relation, its size aside.
func fingerprint(relation catalog.Relation) string {
	relation.EstimatedRows = 0
	return digest(fmt.Sprintf("%#v", relation))
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:])
}
