package postgres

// These run under the user's search path, so that definitions name things as the
// user would, and with the same care as the queries in verify.go.

// userRelationsSQL picks the user's tables and views c.
const userRelationsSQL = `c.oid >= 16384::oid AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't'
	AND c.relnamespace <> ALL (ARRAY(SELECT oid FROM pg_namespace WHERE nspname IN ('pg_catalog', 'information_schema')))`

// estimateSQL is -1 for a relation c that was never measured, which version 13 gives as no rows in no pages.
const estimateSQL = `CASE WHEN c.relkind = 'v' OR c.reltuples = 0::float4 AND c.relpages = 0
	AND pg_catalog.current_setting('server_version_num')::int < 140000 THEN -1 ELSE c.reltuples::int8 END`

// unprinted stands for an expression of a locked relation, which the server would wait to print.
// It does not parse, so the analyzer assumes the worst of it.
const unprinted = "(not read: another session has locked the table"

// elseIfFree follows a relation's id in a CASE, and leads to the call that prints its expression. $1 lists the locked ones.
const elseIfFree = ` = ANY ($1::oid[]) THEN '` + unprinted + `' ELSE `

const (
	searchPathSQL = `SELECT s, pg_catalog.current_database() FROM pg_catalog.unnest(pg_catalog.current_schemas(true)) s`

	// A built-in hides a function or an operator with the very same parameters, unless that has defaults.
	// No function takes more than 100 arguments.
	overloadsSQL = `SELECT name, fewest, most, schema IN (SELECT oid FROM pg_namespace WHERE nspname = ANY (pg_catalog.current_schemas(false)))
			AND (visible OR fewest < most),
		EXISTS (SELECT FROM pg_depend WHERE refclassid = class AND refobjid = id AND classid <> 'pg_operator'::regclass::oid),
		rivalled AND fewest = most AND NOT EXISTS (SELECT FROM pg_type t WHERE t.oid = ANY (parameters)
			AND (t.typtype NOT IN ('e', 'c') OR EXISTS (SELECT FROM pg_cast WHERE casttarget = t.oid AND castcontext = 'i'))), version,
		class = 'pg_proc'::regclass::oid AND rivalled AND fewest = most AND NOT EXISTS (SELECT FROM pg_proc b WHERE b.proname = name
			AND b.oid < 16384::oid AND (b.provariadic <> 0::oid OR b.pronargdefaults > 0 OR b.pronargs = most AND NOT EXISTS (
				SELECT FROM ROWS FROM (pg_catalog.unnest(parameters), pg_catalog.unnest(b.proargtypes::oid[])) u (own, theirs)
				JOIN pg_type x ON x.oid = own JOIN pg_type y ON y.oid = theirs
				WHERE own <> theirs AND x.typtype = 'b' AND x.typelem = 0::oid AND y.typtype = 'b'
				AND NOT EXISTS (SELECT FROM pg_cast WHERE castsource = own AND casttarget = theirs AND castcontext = 'i'))))
		FROM (SELECT p.tableoid, p.oid, p.xmin::text::int8, p.proname, p.pronamespace, pg_catalog.pg_function_is_visible(p.oid),
				p.pronargs - p.pronargdefaults, CASE WHEN p.provariadic = 0::oid THEN p.pronargs::int ELSE 100 END, p.proargtypes::oid[],
				p.pronargs > 0 AND EXISTS (SELECT FROM pg_proc b WHERE b.proname = p.proname AND b.pronargs = p.pronargs AND b.oid < 16384::oid)
			FROM pg_proc p WHERE ` + userCodeSQL + `
			UNION ALL SELECT p.tableoid, p.oid, p.xmin::text::int8, p.oprname, p.oprnamespace, pg_catalog.pg_operator_is_visible(p.oid),
				1 + (p.oprkind = 'b')::int, 1 + (p.oprkind = 'b')::int, ARRAY[p.oprleft, p.oprright],
				EXISTS (SELECT FROM pg_operator b WHERE b.oprname = p.oprname AND b.oprkind = p.oprkind AND b.oid < 16384::oid)
			FROM pg_operator p WHERE ` + userCodeSQL + `) o (class, id, version, name, schema, visible, fewest, most, parameters, rivalled)`

	anyExtensionSQL = `SELECT 1 FROM pg_extension WHERE oid >= 16384::oid LIMIT 1`

	// A name counts if one of its functions is immutable and in C, or is listed in $1. Its others are mostly
	// wrappers in SQL, and none of them may be volatile or run as its owner.
	extensionsSQL = `WITH member AS MATERIALIZED (SELECT classid, objid FROM pg_depend
			WHERE refclassid = 'pg_extension'::regclass::oid AND deptype = 'e')
		SELECT COALESCE(o.oprname, p.proname)::text, pg_catalog.min(n.nspname::text) FROM member
			LEFT JOIN pg_operator o ON classid = 'pg_operator'::regclass::oid AND o.oid = objid
			JOIN pg_proc p ON p.oid = CASE WHEN classid = 'pg_proc'::regclass::oid THEN objid ELSE o.oprcode::oid END
			JOIN pg_namespace n ON n.oid = p.pronamespace GROUP BY 1
			HAVING pg_catalog.bool_or(p.provolatile = 'i' AND p.prolang IN (12::oid, 13::oid) OR p.proname = ANY ($1::name[]))
			AND NOT pg_catalog.bool_or(p.provolatile = 'v' OR p.prosecdef)
		UNION ALL SELECT pg_catalog.concat('::', t.typname), t.typnamespace::regnamespace::text FROM member
			JOIN pg_type t ON classid = 'pg_type'::regclass::oid AND t.oid = objid WHERE t.typtype = 'b'
			AND NOT EXISTS (SELECT FROM pg_type o WHERE o.typname = t.typname AND o.oid <> t.oid)`

	// The types of tables' rows and of arrays are left out.
	typesSQL = `SELECT t.oid, t.typname, t.typtype, t.typbasetype, t.typcategory, t.oid >= 16384::oid FROM pg_type t
		WHERE t.typtype = 'd' OR t.oid >= 16384::oid AND t.typcategory <> 'A'
		AND (t.typrelid = 0::oid OR t.typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c'))`

	// schemaDigestSQL sums up all that a catalog holds, row estimates by their number of digits.
	schemaDigestSQL = `WITH r AS (SELECT c.oid, pg_catalog.concat_ws(' ', ` + identitySQL + `, c.relnamespace::regnamespace,
			pg_catalog.length((` + estimateSQL + `)::text), c.reltuples < 0::float4, ` + securitySQL + `) AS identity FROM pg_class c WHERE ` + userRelationsSQL + `)
		SELECT ` + snapshotSQL + `, pg_catalog.concat(
		(SELECT pg_catalog.sum(pg_catalog.hashtextextended(identity, 0)) FROM r), ' ',
		(SELECT pg_catalog.sum(a.xmin::text::int8) FROM pg_attribute a WHERE a.attnum > 0 AND a.attrelid IN (SELECT oid FROM r)), ' ',
		(SELECT pg_catalog.sum(d.xmin::text::int8) FROM pg_depend d WHERE d.refobjid IN (SELECT oid FROM r) AND ` + dependentsSQL + `), ' ',
		(SELECT pg_catalog.sum(xmin::text::int8) FROM pg_description WHERE objoid >= 16384::oid), ' ',
		(SELECT pg_catalog.sum(xmin::text::int8) FROM pg_enum), ' ', (SELECT pg_catalog.sum(xmin::text::int8) FROM pg_extension), ' ',
		(SELECT pg_catalog.sum(p.xmin::text::int8) FROM pg_proc p WHERE ` + userCodeSQL + `), ' ',
		(SELECT pg_catalog.sum(p.xmin::text::int8) FROM pg_operator p WHERE ` + userCodeSQL + `), ' ',
		(SELECT pg_catalog.sum(pg_catalog.hashtextextended(s::text, 0)) FROM (` + typesSQL + `) s))`

	relationsSQL = `SELECT c.oid, n.nspname, c.relname, c.relkind, c.relispartition, ` + estimateSQL + `,
		c.relrowsecurity, ` + digestSQL + `
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE ` + userRelationsSQL + ` ORDER BY n.nspname, c.relname`

	columnsSQL = `SELECT a.attrelid, a.attnum, a.attisdropped, a.attname, a.atttypid, pg_catalog.format_type(a.atttypid, a.atttypmod),
		a.attnotnull, a.attidentity <> '', a.attgenerated <> '',
		CASE WHEN a.attgenerated = '' THEN pg_catalog.pg_get_expr(d.adbin, 0::oid)
			WHEN a.attrelid` + elseIfFree + `pg_catalog.pg_get_expr(d.adbin, d.adrelid) END
		FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
		WHERE a.attnum > 0 AND ` + userRelationsSQL + ` ORDER BY a.attrelid, a.attnum`

	commentsSQL = `SELECT objoid, objsubid, description FROM pg_description WHERE classoid = 'pg_class'::regclass::oid AND objoid >= 16384::oid`

	labelsSQL = `SELECT a.attrelid, a.attnum, e.enumlabel FROM pg_attribute a JOIN pg_enum e ON e.enumtypid = a.atttypid ORDER BY 1, 2, e.enumsortorder`

	// One row for each key part. A partial index does not make its columns unique.
	indexesSQL = `SELECT i.indrelid, c.relname, i.indisunique AND i.indpred IS NULL, i.indisprimary, k, i.indkey[k],
		CASE WHEN i.indkey[k] <> 0 THEN NULL WHEN i.indrelid` + elseIfFree + `pg_catalog.pg_get_indexdef(i.indexrelid, k + 1, true) END,
		CASE WHEN i.indpred IS NULL THEN NULL WHEN i.indrelid` + elseIfFree + `pg_catalog.pg_get_expr(i.indpred, i.indrelid) END,
		i.indisexclusion OR i.indisunique AND i.indpred IS NOT NULL,
		i.indisclustered, i.indnatts > i.indnkeyatts
		FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid, pg_catalog.generate_series(0, i.indnkeyatts - 1) k
		WHERE i.indrelid >= 16384::oid AND i.indisvalid AND c.relnamespace <> 'pg_toast'::regnamespace::oid ORDER BY i.indrelid, c.relname, k`

	// A key to a partitioned table has a copy for each partition, which is left out.
	// Older versions lack confdelsetcols, the columns of a SET NULL that spares the others.
	foreignKeysSQL = `SELECT k.conrelid, k.confrelid, pg_catalog.array_to_string(k.conkey, ' '), pg_catalog.array_to_string(k.confkey, ' '),
		CASE WHEN k.confdeltype = 'n' AND pg_catalog.to_jsonb(k) ->> 'confdelsetcols' IS NOT NULL
		THEN 'd' ELSE k.confdeltype END, k.confupdtype, k.conparentid <> 0::oid
		FROM pg_constraint k WHERE k.contype = 'f'
		AND NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = k.conparentid AND p.conrelid = k.conrelid) ORDER BY k.conrelid, k.conname`

	checksSQL = `SELECT conrelid, CASE WHEN conrelid` + elseIfFree + `pg_catalog.pg_get_expr(conbin, conrelid) END, NOT convalidated
		FROM pg_constraint WHERE contype = 'c' AND conrelid >= 16384::oid ORDER BY 1, 2`

	// The bits of tgtype are 4 for insert, 8 delete, 16 update, 32 truncate and 64 instead. A rule is given the same.
	// Up to version 14, a partition's copy of a trigger counts as internal.
	triggersSQL = `SELECT tgrelid, tgname, tgtype::int, tgattr::text, false FROM pg_trigger
			WHERE tgenabled <> 'D' AND (NOT tgisinternal OR tgparentid <> 0::oid AND tgconstrindid = 0::oid)
		UNION ALL SELECT ev_class, rulename, CASE ev_type WHEN '2' THEN 16 WHEN '3' THEN 4 ELSE 8 END
			+ CASE WHEN is_instead AND ev_qual::text = '<>' THEN 64 ELSE 0 END, '', true
			FROM pg_rewrite WHERE ev_type <> '1' AND ev_enabled <> 'D' ORDER BY 1, 2`

	// filteredSQL pairs each relation with the tables whose row security filters it. A view reads
	// its tables as its owner, unless it is a security invoker.
	filteredSQL = `WITH RECURSIVE reads AS NOT MATERIALIZED (SELECT r.ev_class AS reader, d.refobjid AS source FROM pg_depend d
			JOIN pg_rewrite r ON r.oid = d.objid AND r.ev_type = '1'
			WHERE d.classid = 'pg_rewrite'::regclass::oid AND d.refclassid = 'pg_class'::regclass::oid),
		views AS (SELECT v.oid AS id, t.oid AS secured FROM pg_class t JOIN reads ON source = t.oid
				JOIN pg_class v ON v.oid = reader JOIN pg_roles o ON o.oid = v.relowner
				WHERE t.relrowsecurity AND CASE WHEN EXISTS (SELECT FROM pg_catalog.pg_options_to_table(v.reloptions)
					WHERE CASE WHEN option_name = 'security_invoker' THEN option_value::bool END) THEN pg_catalog.row_security_active(t.oid)
				ELSE NOT (o.rolsuper OR o.rolbypassrls OR pg_catalog.pg_has_role(o.oid, t.relowner, 'USAGE') AND NOT t.relforcerowsecurity) END
			UNION SELECT reader, secured FROM views JOIN reads ON source = id)
		SELECT * FROM views UNION ALL SELECT oid, oid FROM pg_class WHERE relrowsecurity AND pg_catalog.row_security_active(oid) ORDER BY 1, 2`

	parentsSQL = `SELECT inhrelid, inhparent, pg_catalog.pg_get_expr(c.relpartbound, 0::oid)
		FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid ORDER BY inhrelid, inhseqno`

	partitionKeysSQL = `SELECT partrelid, partattrs,
		CASE WHEN partexprs IS NULL THEN NULL WHEN partrelid` + elseIfFree + `pg_catalog.pg_get_expr(partexprs, partrelid) END
		FROM pg_partitioned_table`

	viewSQL = `SELECT pg_catalog.pg_get_viewdef($1::oid), (SELECT e.extname FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid
		WHERE d.classid = 'pg_class'::regclass::oid AND d.objid = $1::oid AND d.deptype = 'e')`

	policiesSQL = `SELECT pg_catalog.pg_get_expr(polqual, polrelid), pg_catalog.pg_get_expr(polwithcheck, polrelid)
		FROM pg_class c, pg_policy p WHERE c.oid = $1::oid AND ` + inForceSQL + ` ORDER BY polname`

	// lockedSQL lists the relations that another session holds or awaits for itself alone,
	// and those whose views and policies read them.
	lockedSQL = `WITH locked AS (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND locktype = 'relation'
			AND database = (SELECT oid FROM pg_database WHERE datname = pg_catalog.current_database())
			AND pid IS DISTINCT FROM pg_catalog.pg_backend_pid())
		SELECT relation FROM locked UNION SELECT COALESCE(r.ev_class, p.polrelid)
			FROM locked JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass::oid AND d.refobjid = relation
			LEFT JOIN pg_rewrite r ON r.tableoid = d.classid AND r.oid = d.objid
			LEFT JOIN pg_policy p ON p.tableoid = d.classid AND p.oid = d.objid WHERE r.oid IS NOT NULL OR p.oid IS NOT NULL`
)
