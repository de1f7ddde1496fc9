package postgres

// These run under systemPath, so that every name prints in full. An object is a catalog's id and its own.

// namedSQL finds the relations called $1.$2, whatever else on path $3 has their
// names, the user's functions and operators called $4, and if $5 the event triggers.
const namedSQL = `SELECT c.tableoid, c.oid, n.nspname = r.schema FROM unnest($1::name[], $2::name[]) r (schema, name)
		JOIN pg_class c ON c.relname = r.name JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = r.schema OR array_position($3::name[], n.nspname) < array_position($3::name[], r.schema)
	UNION ALL SELECT tableoid, oid, false FROM pg_proc WHERE proname = ANY ($4::name[]) AND oid >= 16384
	UNION ALL SELECT tableoid, oid, false FROM pg_operator WHERE oprname = ANY ($4::name[]) AND oid >= 16384
	UNION ALL SELECT tableoid, oid, false FROM pg_event_trigger WHERE $5::bool`

// plainPartitionsSQL finds the partitions of tables $1 that have no code, security or constraint of their own.
// A name and a version are then all that a hash needs of each, which for thousands is far quicker than a walk.
const plainPartitionsSQL = `SELECT c.oid, concat(inhparent::regclass, ' ', relnamespace::regnamespace, '.', relname, ' ',
		(SELECT sum(xmin::text::int8) FROM pg_attrdef WHERE adrelid = c.oid))
	FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
	WHERE inhparent = ANY ($1::oid[]) AND ` + notJustAddedSQL + `
	AND relispartition AND relkind = 'r' AND NOT relrowsecurity AND NOT relhasrules AND c.oid NOT IN (
		SELECT unnest(ARRAY[conrelid, confrelid]) FROM pg_constraint WHERE conislocal AND conparentid = 0 AND contype <> 'n'
		UNION ALL SELECT t.tgrelid FROM pg_trigger t LEFT JOIN pg_trigger original ON original.oid = t.tgparentid
			WHERE t.tgenabled <> coalesce(original.tgenabled, 'O') OR t.tgparentid = 0 AND NOT t.tgisinternal)`

// notJustAddedSQL passes over the children that the running write has made itself, as TimescaleDB makes chunks.
const notJustAddedSQL = `pg_inherits.xmin IS DISTINCT FROM pg_current_xact_id_if_assigned()::xid`

// referringSQL finds the foreign keys that point at relations $1, among their other constraints.
const referringSQL = `SELECT DISTINCT classid, objid FROM pg_depend
	WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY ($1::oid[]) AND classid = 'pg_constraint'::regclass`

// droppedSQL describes what CASCADE takes along, tables first: all that depends on what is dropped, and what
// that is an inner part of, as a view is of its rule. It leaves out the parts of an object that goes whole.
//
// The statement drops objects of kind $1 called $2.$3, where an empty schema means path $4, or from relations
// $5 the columns $6 and the constraints $3. Overloads and namesakes on the path are all taken to be meant.
const droppedSQL = `WITH RECURSIVE names AS (SELECT n.oid AS schema, o.name FROM unnest($2::name[], $3::name[]) o (schema, name)
			JOIN pg_namespace n ON n.nspname = o.schema OR o.schema = '' AND n.nspname = ANY ($4::name[])),
		named (class, id, part) AS (
			SELECT tableoid, oid, 0 FROM pg_namespace WHERE $1::text = 'SCHEMA' AND nspname = ANY ($3::name[])
			UNION ALL SELECT t.tableoid, oid, 0 FROM pg_type t JOIN names ON (typnamespace, typname) = (schema, name) WHERE $1 IN ('TYPE', 'DOMAIN')
			UNION ALL SELECT p.tableoid, oid, 0 FROM pg_proc p JOIN names ON (pronamespace, proname) = (schema, name)
				WHERE $1 IN ('FUNCTION', 'PROCEDURE', 'ROUTINE', 'AGGREGATE')
			UNION ALL SELECT c.tableoid, oid, 0 FROM pg_collation c JOIN names ON (collnamespace, collname) = (schema, name) WHERE $1 = 'COLLATION'
			UNION ALL SELECT c.tableoid, oid, 0 FROM pg_class c JOIN names ON (relnamespace, relname) = (schema, name)
				WHERE $1 IN ('TABLE', 'VIEW', 'MATERIALIZED VIEW', 'SEQUENCE', 'INDEX')
			UNION ALL SELECT tableoid, oid, 0 FROM pg_constraint WHERE $1 = 'PART' AND conrelid = ANY ($5::oid[]) AND conname = ANY ($3::name[])
			UNION ALL SELECT 'pg_class'::regclass::oid, attrelid, attnum FROM pg_attribute WHERE attrelid = ANY ($5::oid[]) AND attname = ANY ($6::name[])),
		dropped (class, id, part) AS (TABLE named UNION SELECT e.* FROM dropped o, LATERAL (
			SELECT classid, objid, objsubid FROM pg_depend WHERE refclassid = o.class AND refobjid = o.id AND o.part IN (0, refobjsubid)
			UNION ALL SELECT refclassid, refobjid, refobjsubid FROM pg_depend
				WHERE classid = o.class AND objid = o.id AND objsubid = o.part AND deptype = 'i') e),
		parts AS (SELECT classid, objid, objsubid FROM dropped o JOIN pg_depend ON (refclassid, refobjid) = (o.class, o.id)
			WHERE o.part IN (0, refobjsubid) AND deptype IN ('a', 'i')
				AND NOT (classid = 'pg_class'::regclass AND EXISTS (SELECT FROM pg_class WHERE oid = objid AND relkind IN ('r', 'p', 'f')))
			UNION ALL SELECT d.* FROM dropped d JOIN dropped whole ON (whole.class, whole.id, whole.part) = (d.class, d.id, 0) WHERE d.part <> 0)
	SELECT pg_describe_object(class, id, part) FROM (TABLE dropped EXCEPT TABLE named EXCEPT TABLE parts) o
	ORDER BY (SELECT relkind IN ('r', 'p', 'm') FROM pg_class WHERE tableoid = class AND oid = id) DESC NULLS LAST, 1`

// describeSQL gives a digest of each of objects $1, $2, and names those that a human should know of.
const describeSQL = `SELECT sha256(textsend(concat(pg_describe_object(o.class, o.id, 0), ' ', CASE o.class
		WHEN 'pg_class'::regclass THEN (SELECT ROW(relkind, relowner::regrole, relacl, relrowsecurity, relforcerowsecurity,
			CASE WHEN relrowsecurity THEN ARRAY(SELECT polname FROM pg_policy p WHERE ` + inForceSQL + ` ORDER BY 1) END,
			CASE relkind WHEN 'v' THEN reloptions END, pg_get_expr(relpartbound, oid), CASE relkind WHEN 'p' THEN pg_get_partkeydef(oid) END,
			ARRAY(SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = o.id ORDER BY inhseqno),
			ARRAY(SELECT ROW(attname, format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attidentity, attgenerated, attacl)::text
				FROM pg_attribute WHERE attrelid = o.id AND attnum > 0 AND NOT attisdropped ORDER BY attnum))::text FROM pg_class c WHERE oid = o.id)
		WHEN 'pg_rewrite'::regclass THEN (SELECT ROW(ev_enabled, pg_get_ruledef(oid))::text FROM pg_rewrite WHERE oid = o.id)
		WHEN 'pg_trigger'::regclass THEN (SELECT ROW(tgenabled, pg_get_triggerdef(oid))::text FROM pg_trigger WHERE oid = o.id)
		WHEN 'pg_event_trigger'::regclass THEN (SELECT ROW(evtevent, evtenabled, evttags, evtfoid::regprocedure)::text FROM pg_event_trigger WHERE oid = o.id)
		WHEN 'pg_policy'::regclass THEN (SELECT ROW(polcmd, polpermissive, polroles::regrole[], pg_get_expr(polqual, polrelid),
			pg_get_expr(polwithcheck, polrelid))::text FROM pg_policy WHERE oid = o.id)
		WHEN 'pg_attrdef'::regclass THEN (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE oid = o.id)
		WHEN 'pg_constraint'::regclass THEN pg_get_constraintdef(o.id)
		WHEN 'pg_proc'::regclass THEN (SELECT ROW(proowner::regrole, proacl, CASE prokind WHEN 'a'
			THEN (SELECT ROW(aggtransfn, aggfinalfn, agginitval)::text FROM pg_aggregate WHERE aggfnoid = o.id)
			ELSE pg_get_functiondef(oid) END)::text FROM pg_proc WHERE oid = o.id)
		WHEN 'pg_operator'::regclass THEN (SELECT ROW(oprcode::regprocedure, oprcom::regoperator, oprnegate::regoperator)::text FROM pg_operator WHERE oid = o.id)
		WHEN 'pg_type'::regclass THEN (SELECT ROW(typtype, format_type(typbasetype, typtypmod), typnotnull, typdefault,
			ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = o.id ORDER BY enumsortorder))::text FROM pg_type WHERE oid = o.id) END))),
	CASE o.class WHEN 'pg_proc'::regclass THEN (SELECT 'volatile function ' || oid::regprocedure::text FROM pg_proc
			WHERE oid = o.id AND provolatile = 'v' AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype))
		WHEN 'pg_event_trigger'::regclass THEN (SELECT format('event trigger %I', evtname) FROM pg_event_trigger WHERE oid = o.id AND evtenabled <> 'D') END
	FROM unnest($1::oid[], $2::oid[]) o (class, id)`

// edgesSQL gives what objects $1, $2 lead to: first their own parts, which are no level
// deeper, and then what they use. A foreign key only checks the table that it names.
const edgesSQL = `SELECT DISTINCT e.* FROM unnest($1::oid[], $2::oid[]) o (class, id), LATERAL (
		SELECT classid, objid, true FROM pg_depend WHERE refclassid = o.class AND refobjid = o.id AND deptype IN ('a', 'i')
			AND (classid IN ('pg_rewrite'::regclass, 'pg_policy'::regclass, 'pg_attrdef'::regclass, 'pg_constraint'::regclass) AND o.class <> classid
			OR classid = 'pg_trigger'::regclass AND (SELECT NOT tgisinternal FROM pg_trigger WHERE oid = objid))
		UNION ALL SELECT 'pg_class'::regclass::oid, typrelid, true FROM pg_type WHERE o.class = tableoid AND oid = o.id AND typrelid <> 0
		UNION ALL SELECT 'pg_class'::regclass::oid, inhrelid, false FROM pg_inherits WHERE o.class = 'pg_class'::regclass AND inhparent = o.id
			AND ` + notJustAddedSQL + `
		UNION ALL SELECT tableoid, unnest(ARRAY[oprcom, oprnegate]), false FROM pg_operator WHERE o.class = tableoid AND oid = o.id
		UNION ALL SELECT refclassid, refobjid, false FROM pg_depend WHERE classid = o.class AND objid = o.id
			AND (refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass, 'pg_type'::regclass) OR refclassid = 'pg_class'::regclass AND classid <> 'pg_constraint'::regclass)
	) e (class, id, part) WHERE e.id >= 16384`
