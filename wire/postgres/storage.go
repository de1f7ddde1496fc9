package postgres

import (
	"maps"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
)

// Citus and TimescaleDB keep a table's rows in other tables, and PostgreSQL's own catalog does not say so.
// Each of those is either tied to its table here, so that masks reach it, or left out, so that nothing can name it.

// storageFact is what an extension says of a relation.
type storageFact string

const (
	// factCopy marks a relation that repeats another's values.
	factCopy storageFact = "copy"
	// factPlacedBy comes with a column that decides where rows are stored, and so in which order they are read.
	factPlacedBy storageFact = "placed by"
	// factSummarizes comes with the id of the view whose result the relation stores.
	factSummarizes storageFact = "summarizes"
)

// storageQueries give a relation's id, a fact and its detail. Each runs where the table that it is listed under exists.
var storageQueries = map[string]string{
	// Citus mostly hides shards from pg_class, but they can still be named. So their namesakes are left out too.
	"pg_catalog.pg_dist_shard": `SELECT oid, 'copy', '' FROM pg_class WHERE relname IN (
			SELECT parts[pg_catalog.cardinality(parts)]::name FROM pg_dist_shard,
				pg_catalog.parse_ident(pg_catalog.shard_name(logicalrelid, shardid)) parts)
		UNION ALL SELECT attrelid, 'placed by', attname FROM pg_dist_partition JOIN pg_attribute
			ON attrelid = logicalrelid::oid AND attnum = pg_catalog.substring(partkey, ':varattno (\d+)')::int2`,
	"_timescaledb_catalog.hypertable": `WITH named AS (SELECT c.oid, nspname, relname
				FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace),
			hypertables AS (SELECT id, oid FROM _timescaledb_catalog.hypertable
				JOIN named ON (nspname, relname) = (schema_name, table_name))
		SELECT oid, 'placed by', column_name::text FROM hypertables h
			JOIN _timescaledb_catalog.dimension ON hypertable_id = h.id
		UNION ALL SELECT attrelid, 'copy', '' FROM pg_attribute WHERE attname = '_ts_meta_count'
		UNION ALL SELECT h.oid, 'summarizes', v.oid::text FROM hypertables h
			JOIN _timescaledb_catalog.continuous_agg ON mat_hypertable_id = h.id
			LEFT JOIN named v ON (nspname, relname) = (direct_view_schema, direct_view_name)`,
	// The settings of a hypertable and of each compressed chunk: from version 2.14, and before it.
	"_timescaledb_catalog.compression_settings": `SELECT DISTINCT COALESCE(inhparent, relid::oid), 'placed by', name
		FROM _timescaledb_catalog.compression_settings LEFT JOIN pg_inherits ON inhrelid = relid::oid,
		pg_catalog.unnest(pg_catalog.array_cat(segmentby, orderby)) name`,
	"_timescaledb_catalog.hypertable_compression": `SELECT c.oid, 'placed by', attname
		FROM timescaledb_information.compression_settings JOIN pg_namespace n ON nspname = hypertable_schema
		JOIN pg_class c ON (relnamespace, relname) = (n.oid, hypertable_name)`,
}

const storageTablesSQL = `SELECT name FROM pg_catalog.unnest($1::text[]) name WHERE EXISTS (
	SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE relname = pg_catalog.split_part(name, '.', 2)::name AND nspname = pg_catalog.split_part(name, '.', 1)::name)`

// findStorage is the step that adds to the builder the queries of the extensions that are installed.
func (b *builder) findStorage() step {
	names := slices.Sorted(maps.Keys(storageQueries))
	return step{sql: storageTablesSQL, args: []string{array(names)}, width: 1, each: func(r row) error {
		b.storageSteps = append(b.storageSteps, step{sql: storageQueries[r.text(0)], width: 3, each: b.addStorageFact})
		return nil
	}}
}

func (b *builder) addStorageFact(r row) error {
	relation := b.relations[r.oid(0)]
	if relation == nil {
		return nil
	}
	switch storageFact(r.text(1)) {
	case factCopy:
		b.copies[relation] = true
	case factPlacedBy:
		key := syntax.Postgres.PasteName(r.text(2))
		if !slices.Contains(relation.PartitionKey, key) {
			relation.PartitionKey = append(relation.PartitionKey, key)
		}
		// The statistics are those of a table that holds no rows itself.
		relation.EstimatedRows, b.spread[relation.Name] = -1, relation
	case factSummarizes:
		relation.Kind = catalog.MaterializedView
		view := b.relations[r.oid(2)]
		sameName := func(a, b catalog.Column) bool { return a.Name == b.Name }
		if view != nil && slices.EqualFunc(view.Columns, relation.Columns, sameName) {
			relation.Definition = view.Definition
		}
	}
	return nil
}

// tieStorage makes chunks the partitions of their hypertable, and leaves out the copies. The rest of the
// extensions' private schemas goes too, since it holds the least and greatest values of each chunk or stripe.
func (b *builder) tieStorage() {
	b.Relations = slices.DeleteFunc(b.Relations, func(relation *catalog.Relation) bool {
		if !b.copies[relation] && len(relation.Parents) == 1 && b.spread[relation.Parents[0]] != nil {
			parent := b.spread[relation.Parents[0]]
			relation.IsPartition = true
			if parent.Kind == catalog.MaterializedView {
				relation.Kind, relation.Definition = parent.Kind, parent.Definition
			}
			return false
		}
		private := strings.HasPrefix(relation.Schema, "_timescaledb_") || relation.Schema == "columnar_internal"
		return b.copies[relation] || private && relation.Kind != catalog.MaterializedView
	})
}
