package postgres

// These run under the user's search path, so that definitions name things as the
// user would, and with the same care as the queries in verify.go.

// userRelationsSQL picks the user's tables and views c.
const userRelationsSQL = `c.oid >= 16384::oid AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't'
	AND c.relnamespace <> ALL (ARRAY(SELECT oid FROM pg_namespace WHERE nspname IN ('pg_catalog', 'information_schema')))`

// estimateSQL is -1 for a relation c that was never measured, which version 13 gives as no rows in no pages.
const estimateSQL = `CASE WHEN c.relkind = 'v' OR c.reltuples = 0::float4 AND c.relpages = 0
	AND pg_catalog.current_setting('server_version_num')::int < 140000 THEN -1 ELSE c.reltuples::int8 END`

const (
	searchPathSQL = `SELECT s, pg_catalog.current_database() FROM pg_catalog.unnest(pg_catalog.current_schemas(true)) s`

	shadowedSQL = `SELECT p.proname FROM pg_proc p WHERE ` + userCodeSQL + `
		UNION SELECT p.oprname FROM pg_operator p WHERE ` + userCodeSQL

	// The types of tables' rows and of arrays are left out.
	typesSQL = `SELECT t.oid, t.typname, t.typtype, t.typbasetype, t.typcategory, t.oid >= 16384::oid FROM pg_type t
		WHERE t.typtype = 'd' OR t.oid >= 16384::oid AND t.typcategory <> 'A'
		AND (t.typrelid = 0::oid OR t.typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c'))`

	// schemaDigestSQL sums up all that a catalog holds, row estimates by their number of digits.
	schemaDigestSQL = `WITH r AS (SELECT c.oid, pg_catalog.concat_ws(' ', ` + identitySQL + `, c.relnamespace::regnamespace,
			pg_catalog.length((` + estimateSQL + `)::text), c.reltuples < 0::float4) AS identity FROM pg_class c WHERE ` + userRelationsSQL + `)
		SELECT ` + snapshotSQL + `, pg_catalog.concat(
		(SELECT pg_catalog.sum(pg_catalog.hashtextextended(identity, 0)) FROM r), ' ',
		(SELECT pg_catalog.sum(a.xmin::text::int8) FROM pg_attribute a WHERE a.attnum > 0 AND a.attrelid IN (SELECT oid FROM r)), ' ',
		(SELECT pg_catalog.sum(d.xmin::text::int8) FROM pg_depend d WHERE d.refobjid IN (SELECT oid FROM r) AND ` + dependentsSQL + `), ' ',
		(SELECT pg_catalog.sum(xmin::text::int8) FROM pg_description WHERE objoid >= 16384::oid), ' ',
		(SELECT pg_catalog.sum(xmin::text::int8) FROM pg_enum), ' ',
		(SELECT pg_catalog.sum(pg_catalog.hashtextextended(s::text, 0)) FROM (` + shadowedSQL + `) s), ' ',
		(SELECT pg_catalog.sum(pg_catalog.hashtextextended(s::text, 0)) FROM (` + typesSQL + `) s))`

	relationsSQL = `SELECT c.oid, n.nspname, c.relname, c.relkind, c.relispartition, ` + estimateSQL + `,
		CASE WHEN c.relkind IN ('v', 'm') THEN pg_catalog.pg_get_viewdef(c.oid) END, ` + digestSQL + `
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE ` + userRelationsSQL + ` ORDER BY n.nspname, c.relname`

	columnsSQL = `SELECT a.attrelid, a.attnum, a.attisdropped, a.attname, a.atttypid, pg_catalog.format_type(a.atttypid, a.atttypmod),
		a.attnotnull, a.attidentity <> '', a.attgenerated <> '', pg_catalog.pg_get_expr(d.adbin, d.adrelid)
		FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
		WHERE a.attnum > 0 AND ` + userRelationsSQL + ` ORDER BY a.attrelid, a.attnum`

	commentsSQL = `SELECT objoid, objsubid, description FROM pg_description WHERE classoid = 'pg_class'::regclass::oid AND objoid >= 16384::oid`

	labelsSQL = `SELECT a.attrelid, a.attnum, e.enumlabel FROM pg_attribute a JOIN pg_enum e ON e.enumtypid = a.atttypid ORDER BY 1, 2, e.enumsortorder`

	// One row for each key part. A partial index does not make its columns unique.
	indexesSQL = `SELECT i.indrelid, c.relname, i.indisunique AND i.indpred IS NULL, i.indisprimary, k, i.indkey[k],
		CASE WHEN i.indkey[k] = 0 THEN pg_catalog.pg_get_indexdef(i.indexrelid, k + 1, true) END,
		pg_catalog.pg_get_expr(i.indpred, i.indrelid), i.indisexclusion OR i.indisunique AND i.indpred IS NOT NULL,
		i.indisclustered, i.indnatts > i.indnkeyatts
		FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid, pg_catalog.generate_series(0, i.indnkeyatts - 1) k
		WHERE i.indrelid >= 16384::oid AND i.indisvalid AND c.relnamespace <> 'pg_toast'::regnamespace::oid ORDER BY i.indrelid, c.relname, k`

	// A key to a partitioned table has a copy for each partition, which is left out.
	foreignKeysSQL = `SELECT k.conrelid, k.confrelid, pg_catalog.array_to_string(k.conkey, ' '), pg_catalog.array_to_string(k.confkey, ' ')
		FROM pg_constraint k WHERE k.contype = 'f'
		AND NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = k.conparentid AND p.conrelid = k.conrelid) ORDER BY k.conrelid, k.conname`

	checksSQL = `SELECT conrelid, pg_catalog.pg_get_expr(conbin, conrelid), NOT convalidated FROM pg_constraint WHERE contype = 'c' AND conrelid >= 16384::oid
		UNION ALL SELECT p.polrelid, pg_catalog.pg_get_expr(p.polwithcheck, p.polrelid), true FROM pg_policy p JOIN pg_class c ON c.oid = p.polrelid
		WHERE c.relrowsecurity AND p.polwithcheck IS NOT NULL ORDER BY 1, 2`

	parentsSQL = `SELECT inhrelid, inhparent FROM pg_inherits ORDER BY inhrelid, inhseqno`

	partitionKeysSQL = `SELECT partrelid, partattrs, pg_catalog.pg_get_expr(partexprs, partrelid) FROM pg_partitioned_table`

	policiesSQL = `SELECT p.polrelid, pg_catalog.pg_get_expr(p.polqual, p.polrelid) FROM pg_policy p JOIN pg_class c ON c.oid = p.polrelid
		WHERE c.relrowsecurity AND p.polqual IS NOT NULL ORDER BY p.polrelid, p.polname`
)
