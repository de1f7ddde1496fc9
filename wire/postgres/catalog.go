package postgres

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/locksql/locksql/analyzer/builtin"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

const (
	// catalogAttempts allows for objects that are dropped or locked while their definitions are printed.
	catalogAttempts = 5
	// printsPerTrip keeps a pipeline small enough to be written before any of its answers is read.
	printsPerTrip = 100

	stateUntranslatable, stateLockBusy = "22P05", "55P03"
)

const askPathSQL = `SELECT pg_catalog.set_config('search_path', $1, true) WHERE $1 <> ''`

// waitBriefly keeps a migration's lock from holding up the whole catalog.
var waitBriefly = step{sql: "SET LOCAL lock_timeout = '250ms'"}

var keyActions = map[string]catalog.KeyAction{"c": catalog.Cascade, "n": catalog.Clear, "d": catalog.Reset}

var relationKinds = map[string]catalog.RelationKind{
	"r": catalog.Table, "p": catalog.Table, "v": catalog.View, "m": catalog.MaterializedView, "f": catalog.Foreign,
}

func (c *conn) Catalog(ctx context.Context) (*catalog.Catalog, error) {
	commentEncoding := "pg_catalog.current_setting('client_encoding')"
	skipLocked := false
	for attempt := 1; ; attempt++ {
		b := &builder{
			Catalog: &catalog.Catalog{
				Engine: catalog.Postgres, Version: c.version, Overloads: map[string][]catalog.Overload{}, Types: map[string]catalog.TypeKind{},
				Extensions: map[string]string{},
			},
			relations: map[uint32]*catalog.Relation{}, types: map[uint32]userType{}, skipLocked: skipLocked,
			spread: map[catalog.Name]*catalog.Relation{}, copies: map[*catalog.Relation]bool{},
		}
		err := c.transact(ctx, ownTimeout, func(ctx context.Context) error { return c.readCatalog(ctx, b, commentEncoding) })
		if err == nil {
			return b.finish(), nil
		}
		if hasState(err, stateUntranslatable) {
			// A comment with a byte that its encoding does not define must not cost the whole catalog.
			commentEncoding = "'SQL_ASCII'"
		}
		skipLocked = skipLocked || hasState(err, stateLockBusy)
		if attempt == catalogAttempts || !hasState(err, stateUntranslatable, stateLockBusy, "XX000", "42P01", "42704", "40P01", "40001") {
			return nil, err
		}
	}
}

func (c *conn) readCatalog(ctx context.Context, b *builder, commentEncoding string) error {
	query := func(sql string, width int, each func(row)) step {
		return step{sql: sql, width: width, each: func(r row) error { each(r); return nil }}
	}
	// about is a query whose first column is a relation's id.
	about := func(sql string, width int, each func(*catalog.Relation, row)) step {
		return query(sql, width, func(r row) {
			if relation := b.relations[r.oid(0)]; relation != nil {
				each(relation, r)
			}
		})
	}
	// printing is about for a query that prints expressions, and so must pass over the locked relations.
	printing := func(sql string, width int, each func(*catalog.Relation, row)) step {
		s := about(sql, width, func(relation *catalog.Relation, r row) {
			if each(relation, r); slices.ContainsFunc(r, func(cell wire.Cell) bool { return string(cell.Data) == unprinted }) {
				b.markIncomplete(relation)
			}
		})
		s.args = []string{array(b.locked)}
		return s
	}
	b.fingerprint.askedPath = wire.SearchPath(ctx)
	askPath := step{sql: askPathSQL, args: []string{b.fingerprint.askedPath}}
	err := c.exchange(ctx, beginSnapshot, askPath, query(searchPathSQL, 2, b.addSchema), c.settingsStep(systemPath, ownTimeout, func(r row) error {
		b.fingerprint.sessionPath = r.text(0)
		return nil
	}), noJIT, b.findStorage(), query(anyExtensionSQL, 1, func(row) {
		extensions := query(extensionsSQL, 2, func(r row) { b.Extensions[r.text(0)] = r.text(1) })
		extensions.args = []string{array(builtin.ExtensionFunctions())}
		b.storageSteps = append(b.storageSteps, extensions)
	}),
		query(schemaDigestSQL, 2, func(r row) { b.fingerprint.snapshot, b.fingerprint.digest = r.text(0), r.text(1) }))
	if err == nil && b.skipLocked {
		err = c.exchange(ctx, query(lockedSQL, 1, func(r row) { b.locked = append(b.locked, r.text(0)) }))
	}
	if err != nil {
		return err
	}
	b.fingerprint.pinnedPath = pinnedPath(b.SearchPath)
	err = c.exchange(ctx, c.settingsStep(b.fingerprint.pinnedPath, ownTimeout, nil), waitBriefly,
		query(overloadsSQL, 8, b.addOverload),
		query(typesSQL, 6, b.addType),
		query(relationsSQL, 8, b.addRelation),
		printing(columnsSQL, 10, b.addColumn),
		printing(indexesSQL, 11, addKeyPart),
		printing(checksSQL, 3, func(relation *catalog.Relation, r row) {
			relation.Checks = append(relation.Checks, catalog.Check{Expression: r.text(1), Unproven: r.flag(2)})
		}),
		about(foreignKeysSQL, 7, b.addForeignKey),
		about(parentsSQL, 3, b.addParent),
		printing(partitionKeysSQL, 3, addPartitionKey),
		about(triggersSQL, 5, addTrigger),
		about(filteredSQL, 2, func(relation *catalog.Relation, r row) {
			if secured := b.relations[r.oid(1)]; secured != nil {
				relation.FilteredBy = append(relation.FilteredBy, secured.Name)
			}
		}),
		step{sql: "SAVEPOINT printing"})
	if err != nil {
		return err
	}
	for prints := range slices.Chunk(b.prints, printsPerTrip) {
		// Printing a query locks all that it reads. Going back to the savepoint frees those
		// locks, which for thousands of views would fill the server's one table of them.
		var steps []step
		for _, printer := range prints {
			steps = append(steps, printer, step{sql: "ROLLBACK TO printing"})
		}
		if err := c.exchange(ctx, steps...); err != nil {
			return err
		}
	}
	return c.exchange(ctx, append(b.storageSteps,
		step{sql: "SELECT pg_catalog.set_config('client_encoding', " + commentEncoding + ", true)"},
		about(commentsSQL, 3, addComment),
		about(labelsSQL, 3, addLabel),
		rollback)...)
}

// builder assembles a catalog from the rows of its queries.
type builder struct {
	*catalog.Catalog
	fingerprint catalogFingerprint
	relations   map[uint32]*catalog.Relation
	types       map[uint32]userType
	// locked lists, if skipLocked, the ids of the relations that cannot be printed without waiting.
	skipLocked bool
	locked     []string
	// prints are the steps that read views' definitions and tables' policies.
	prints []step
	// storageSteps ask about extensions, and spread holds the tables whose rows one of them keeps elsewhere.
	storageSteps []step
	spread       map[catalog.Name]*catalog.Relation
	copies       map[*catalog.Relation]bool
}

// userType is a type outside the built-in table. A domain has a base, and no kind of its own.
type userType struct {
	name string
	kind catalog.TypeKind
	base uint32
}

// addSchema leaves the server's own schemas off the path, since the analyzer would not see a name resolve to them.
func (b *builder) addSchema(r row) {
	b.Database = r.text(1)
	if !builtin.SystemSchema(syntax.Postgres, r.text(0)) {
		b.SearchPath = append(b.SearchPath, r.text(0))
	}
}

func (b *builder) addOverload(r row) {
	b.Overloads[r.text(0)] = append(b.Overloads[r.text(0)], catalog.Overload{
		MinArgs: int(r.number(1)), MaxArgs: int(r.number(2)), OnPath: r.flag(3), Stored: r.flag(4), TakesOwnTypes: r.flag(5),
		Version: int64(r.number(6)), Apart: r.flag(7),
	})
}

func (b *builder) addType(r row) {
	t := userType{base: r.oid(3)}
	if r.flag(5) {
		t.name = r.text(1)
	}
	switch {
	case r.text(2) == "e":
		t.kind = catalog.KindEnum
	case r.text(4) == "S":
		t.kind = catalog.KindText
	}
	b.types[r.oid(0)] = t
}

func (b *builder) kind(typeID uint32) catalog.TypeKind {
	for range len(b.types) + 1 {
		t, defined := b.types[typeID]
		if !defined {
			return builtinKind(typeID)
		}
		if t.base == 0 {
			return t.kind
		}
		typeID = t.base
	}
	return catalog.KindUnknown
}

func (b *builder) addRelation(r row) {
	relation := &catalog.Relation{
		Name: catalog.Name{Schema: r.text(1), Table: r.text(2)}, Kind: relationKinds[r.text(3)],
		IsPartition: r.flag(4), EstimatedRows: int64(r.number(5)),
		Fingerprint: relationFingerprint{oid: r.text(0), digest: r.text(7)}.String(),
	}
	b.relations[r.oid(0)], b.Relations = relation, append(b.Relations, relation)

	printer := step{args: []string{r.text(0)}}
	switch {
	case relation.Kind == catalog.View || relation.Kind == catalog.MaterializedView:
		printer.sql, printer.width, printer.each = viewSQL, 2, func(r row) error {
			relation.Extension = r.text(1)
			relation.Definition = strings.TrimSuffix(strings.TrimSpace(r.text(0)), ";")
			return nil
		}
	case r.flag(6):
		printer.reused = true
		printer.sql, printer.width, printer.each = policiesSQL, 2, func(r row) error { addPolicy(relation, r); return nil }
	default:
		return
	}
	if slices.Contains(b.locked, r.text(0)) {
		b.markIncomplete(relation)
	} else {
		b.prints = append(b.prints, printer)
	}
}

// markIncomplete makes a relation, and the catalog, fail every check, so that both are read again before use.
func (b *builder) markIncomplete(relation *catalog.Relation) {
	fingerprint := fingerprintOf(relation)
	fingerprint.digest = "incomplete"
	relation.Fingerprint = fingerprint.String()
	b.fingerprint.snapshot, b.fingerprint.digest = "", fingerprint.digest
}

func addPolicy(relation *catalog.Relation, r row) {
	if !r[0].Null {
		relation.RowPolicies = append(relation.RowPolicies, r.text(0))
	}
	if !r[1].Null {
		relation.Checks = append(relation.Checks, catalog.Check{Expression: r.text(1), Unproven: true})
	}
}

func addTrigger(relation *catalog.Relation, r row) {
	bits := int(r.number(2))
	relation.Triggers = append(relation.Triggers, catalog.Trigger{
		Name: r.text(1), Events: catalog.Event(bits >> 2 & 15), Instead: bits&64 != 0,
		Columns: columnNames(relation, r.text(3)), IsRule: r.flag(4),
	})
}

func (b *builder) addColumn(relation *catalog.Relation, r row) {
	if r.flag(2) {
		fingerprint := fingerprintOf(relation)
		fingerprint.dropped += " " + r.text(1)
		relation.Fingerprint = fingerprint.String()
		return
	}
	column := catalog.Column{Name: r.text(3), Kind: b.kind(r.oid(4)), Type: r.text(5), Nullable: !r.flag(6)}
	if r.flag(8) {
		column.Generated = r.text(9)
	} else {
		column.Default = r.text(9)
	}
	// finish keeps this only on a primary key.
	column.GeneratedKey = r.flag(7) || strings.HasPrefix(column.Default, "nextval('") && strings.HasSuffix(column.Default, "'::regclass)")
	relation.Columns = append(relation.Columns, column)
}

func addComment(relation *catalog.Relation, r row) {
	if number := int(r.number(1)); number == 0 {
		relation.Comment = r.text(2)
	} else if column := columnNumbered(relation, number); column != nil {
		column.Comment = r.text(2)
	}
}

func addLabel(relation *catalog.Relation, r row) {
	if column := columnNumbered(relation, int(r.number(1))); column != nil {
		column.Labels = append(column.Labels, r.text(2))
	}
}

func addKeyPart(relation *catalog.Relation, r row) {
	if r.number(4) == 0 || len(relation.Indexes) == 0 {
		relation.Indexes = append(relation.Indexes, catalog.Index{
			Name: r.text(1), Unique: r.flag(2), Primary: r.flag(3), Predicate: r.text(7), Excludes: r.flag(8),
			Clustered: r.flag(9), HoldsMore: r.flag(10),
		})
	}
	part := r.text(6)
	if column := columnNumbered(relation, int(r.number(5))); column != nil {
		part = column.Name
	}
	index := &relation.Indexes[len(relation.Indexes)-1]
	index.Columns = append(index.Columns, part)
}

// columnNames reads a list of column numbers, in which an expression is zero.
func columnNames(relation *catalog.Relation, numbers string) (names []string) {
	for text := range strings.FieldsSeq(numbers) {
		number, _ := strconv.Atoi(text)
		if column := columnNumbered(relation, number); column != nil {
			names = append(names, column.Name)
		}
	}
	return names
}

func (b *builder) addForeignKey(relation *catalog.Relation, r row) {
	if target := b.relations[r.oid(1)]; target != nil {
		relation.ForeignKeys = append(relation.ForeignKeys, catalog.ForeignKey{
			Columns: columnNames(relation, r.text(2)), Target: target.Name, TargetColumns: columnNames(target, r.text(3)),
			OnDelete: keyActions[r.text(4)], OnUpdate: keyActions[r.text(5)], Inherited: r.flag(6),
		})
	}
}

func (b *builder) addParent(relation *catalog.Relation, r row) {
	if parent := b.relations[r.oid(1)]; parent != nil {
		relation.Parents, relation.Bounds = append(relation.Parents, parent.Name), r.text(2)
	}
}

func addPartitionKey(relation *catalog.Relation, r row) {
	for _, name := range columnNames(relation, r.text(1)) {
		relation.PartitionKey = append(relation.PartitionKey, syntax.Postgres.PasteName(name))
	}
	// The server prints all the expressions as one list.
	switch expressions := len(strings.Fields(r.text(1))) - len(relation.PartitionKey); {
	case expressions == 1:
		relation.PartitionKey = append(relation.PartitionKey, r.text(2))
	case expressions > 1:
		relation.PartitionKey = append(relation.PartitionKey, "ROW("+r.text(2)+")")
	}
}

func (b *builder) finish() *catalog.Catalog {
	b.tieStorage()
	for _, relation := range b.Relations {
		key := relation.PrimaryKey()
		for i := range relation.Columns {
			column := &relation.Columns[i]
			column.GeneratedKey = column.GeneratedKey && len(key) == 1 && key[0] == column.Name
		}
	}
	for id, t := range b.types {
		kind := b.kind(id)
		// A cast to an enum is trusted to run no code, which a domain or a namesake might.
		if other, taken := b.Types[t.name]; taken && other != kind || kind == catalog.KindEnum && t.base != 0 {
			kind = catalog.KindText
		}
		if t.name != "" {
			b.Types[t.name] = kind
		}
	}
	b.Fingerprint = b.fingerprint.String()
	return b.Catalog
}
