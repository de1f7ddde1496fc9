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

// droppedSQL finds what CASCADE would drop or change along with relations $1: what depends on
// them, and what that is an inner part of, as a view is of its rule.
const droppedSQL = `WITH RECURSIVE dropped (class, id) AS (
		SELECT 'pg_class'::regclass::oid, unnest($1::oid[])
		UNION SELECT e.* FROM dropped o, LATERAL (
			SELECT classid, objid FROM pg_depend WHERE refclassid = o.class AND refobjid = o.id
			UNION ALL SELECT refclassid, refobjid FROM pg_depend WHERE classid = o.class AND objid = o.id AND deptype = 'i') e)
	SELECT class, id, CASE WHEN class = 'pg_class'::regclass AND id <> ALL ($1::oid[])
		AND (SELECT relkind IN ('r', 'p', 'v', 'm', 'f') FROM pg_class WHERE oid = id) THEN 'CASCADE reaches ' || id::regclass::text END
	FROM dropped WHERE CASE class WHEN 'pg_class'::regclass THEN (SELECT relkind NOT IN ('i', 'I', 't') FROM pg_class WHERE oid = id)
		WHEN 'pg_trigger'::regclass THEN (SELECT NOT tgisinternal FROM pg_trigger WHERE oid = id)
		ELSE class IN ('pg_policy'::regclass, 'pg_constraint'::regclass, 'pg_attrdef'::regclass, 'pg_rewrite'::regclass) END`

// writtenSQL follows a write to relation $1.$2 through views, rules, children and foreign keys, and names
// what it sets off. Events $3 are pg_trigger's bits: 4 insert, 8 delete, 16 update, 32 truncate.
const writtenSQL = `WITH RECURSIVE written (id, events, via) AS (
		SELECT to_regclass(format('%I.%I', $1::text, $2::text))::oid, $3::int, 0::oid
		UNION SELECT e.* FROM written w, LATERAL (
			SELECT i.inhrelid, w.events | CASE WHEN c.relispartition AND w.events & 16 > 0 THEN 12 ELSE 0 END, 0::oid
				FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid WHERE i.inhparent = w.id
			UNION ALL SELECT d.refobjid, CASE r.ev_type WHEN '1' THEN w.events ELSE 28 END, 0::oid
				FROM pg_rewrite r JOIN pg_depend d ON d.classid = r.tableoid AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
				WHERE r.ev_class = w.id AND d.refobjid <> w.id AND w.events & ` + ruleEventsSQL + ` > 0
			UNION ALL SELECT k.conrelid, a.events, k.oid FROM pg_constraint k, LATERAL (VALUES
				(8, k.confdeltype = 'c', 8), (8, k.confdeltype IN ('n', 'd'), 16), (16, k.confupdtype IN ('c', 'n', 'd'), 16), (32, $4::bool, 32)) a (cause, acts, events)
				WHERE k.confrelid = w.id AND a.acts AND w.events & a.cause > 0) e)
	SELECT 'pg_class'::regclass::oid, id, NULL FROM written WHERE id IS NOT NULL
	UNION SELECT k.tableoid, k.oid, format('foreign key %I %s %s', k.conname, CASE w.events WHEN 16 THEN 'updates' ELSE 'deletes from' END, k.conrelid::regclass)
		FROM written w JOIN pg_constraint k ON k.oid = w.via WHERE k.conparentid = 0
	UNION SELECT t.tableoid, t.oid, format('trigger %I on %s', t.tgname, t.tgrelid::regclass) FROM written w JOIN pg_trigger t ON t.tgrelid = w.id
		WHERE NOT t.tgisinternal AND t.tgenabled <> 'D' AND t.tgtype & w.events > 0
	UNION SELECT r.tableoid, r.oid, format('rule %I on %s', r.rulename, r.ev_class::regclass) FROM written w JOIN pg_rewrite r ON r.ev_class = w.id
		WHERE r.ev_type <> '1' AND r.ev_enabled <> 'D' AND w.events & ` + ruleEventsSQL + ` > 0`

const ruleEventsSQL = `CASE r.ev_type WHEN '2' THEN 16 WHEN '3' THEN 4 WHEN '4' THEN 8 ELSE 28 END`

// describeSQL gives a digest of each of objects $1, $2, and names those that a human should know of.
const describeSQL = `SELECT sha256(textsend(concat(pg_describe_object(o.class, o.id, 0), ' ', CASE o.class
		WHEN 'pg_class'::regclass THEN (SELECT ROW(relkind, relowner::regrole, relacl, relrowsecurity, relforcerowsecurity,
			CASE relkind WHEN 'v' THEN reloptions END, pg_get_expr(relpartbound, oid), CASE relkind WHEN 'p' THEN pg_get_partkeydef(oid) END,
			ARRAY(SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = o.id ORDER BY inhseqno),
			ARRAY(SELECT ROW(attname, format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attidentity, attgenerated, attacl)::text
				FROM pg_attribute WHERE attrelid = o.id AND attnum > 0 AND NOT attisdropped ORDER BY attnum))::text FROM pg_class WHERE oid = o.id)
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
		UNION ALL SELECT tableoid, unnest(ARRAY[oprcom, oprnegate]), false FROM pg_operator WHERE o.class = tableoid AND oid = o.id
		UNION ALL SELECT refclassid, refobjid, false FROM pg_depend WHERE classid = o.class AND objid = o.id
			AND (refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass, 'pg_type'::regclass) OR refclassid = 'pg_class'::regclass AND classid <> 'pg_constraint'::regclass)
	) e (class, id, part) WHERE e.id >= 16384`
