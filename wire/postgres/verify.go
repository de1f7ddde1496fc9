package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

// The full check compares the fingerprint of each relation. The short check only asks whether any transaction
// has committed since the last full one, which on a quiet server is much cheaper.
//
// These queries run under the user's search path. So that nothing on it can stand in
// for what they call, functions are qualified and operators get exactly their own types.

// snapshotSQL names the set of finished transactions: while it stays the same, nothing has
// changed. It is NULL where that does not hold: in a transaction that has made changes of its own,
// and on a standby while any is in progress, since a standby does not list them.
const snapshotSQL = `CASE WHEN pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL THEN NULL
	WHEN NOT pg_catalog.pg_is_in_recovery()
	OR pg_catalog.pg_snapshot_xmin(pg_catalog.pg_current_snapshot())
		= pg_catalog.pg_snapshot_xmax(pg_catalog.pg_current_snapshot())
	THEN pg_catalog.pg_current_snapshot()::text END`

// identitySQL is what matters of pg_class row c. Its xmin would also move with every TRUNCATE or REFRESH.
// A new file is the only sign that TimescaleDB has compressed a chunk, and so changed the order of its rows.
const identitySQL = `c.oid, c.relname, c.relkind, c.relowner, c.relispartition,
	CASE WHEN pg_catalog.right(c.relname::text, 6) = '_chunk' THEN c.relfilenode END,
	CASE WHEN c.relrowsecurity THEN pg_catalog.concat(c.relforcerowsecurity, pg_catalog.row_security_active(c.oid)) END,
	CASE WHEN c.relkind = 'v' THEN c.reloptions END,
	CASE WHEN c.relhastriggers
		THEN (SELECT pg_catalog.sum(t.xmin::text::int8) FROM pg_trigger t WHERE t.tgrelid = c.oid) END,
	CASE WHEN c.relhasrules
		THEN (SELECT pg_catalog.sum(r.xmin::text::int8) FROM pg_rewrite r WHERE r.ev_class = c.oid) END`

// inForceSQL picks the policies p of table c that bind the account, or the owner of a view, as whom a view reads.
// A policy binds a role that it names, that is not exempt, and that may run its command.
const inForceSQL = `p.polrelid = c.oid AND EXISTS (SELECT FROM pg_roles r, pg_catalog.unnest(p.polroles) named
	WHERE (r.rolname = current_user OR r.oid = ANY (ARRAY(SELECT DISTINCT v.relowner
		FROM pg_rewrite w JOIN pg_class v ON v.oid = w.ev_class WHERE w.oid >= 16384::oid)))
	AND (named = 0::oid OR pg_catalog.pg_has_role(r.oid, named, 'USAGE'))
	AND NOT (r.rolsuper OR r.rolbypassrls
		OR pg_catalog.pg_has_role(r.oid, c.relowner, 'USAGE') AND NOT c.relforcerowsecurity)
	AND (p.polcmd IN ('d', '*') AND pg_catalog.has_table_privilege(r.oid, c.oid, 'DELETE')
		OR p.polcmd <> 'd' AND pg_catalog.has_any_column_privilege(r.oid, c.oid,
			CASE p.polcmd WHEN 'r' THEN 'SELECT' WHEN 'w' THEN 'UPDATE' WHEN 'a' THEN 'INSERT'
			ELSE 'SELECT, INSERT, UPDATE' END)))`

// securitySQL ends the digest of a table c with row security, since a grant can put a policy in force.
const securitySQL = `CASE WHEN c.relrowsecurity THEN pg_catalog.concat('` + securedMark + `',
	(SELECT pg_catalog.sum(p.oid::int8) FROM pg_policy p WHERE ` + inForceSQL + `)) END`

const securedMark = "+"

// dependentsSQL picks from pg_depend d the rules, policies, defaults, constraints, indexes
// and children of a relation, each of which is recorded anew whenever it changes.
const dependentsSQL = `d.refclassid = 'pg_class'::regclass::oid AND (d.classid <> d.refclassid OR d.deptype <> 'i')`

// digestSQL sums up the definition of relation c, and which others on the search path have its name.
const digestSQL = `pg_catalog.concat(pg_catalog.hashtextextended(pg_catalog.concat_ws(' ', ` + identitySQL +
	`, c.relnamespace::regnamespace,
	(SELECT pg_catalog.sum(a.xmin::text::int8) FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0),
	(SELECT pg_catalog.sum(d.xmin::text::int8) FROM pg_depend d WHERE d.refobjid = c.oid AND ` + dependentsSQL + `),
	(SELECT pg_catalog.sum(i.xmin::text::int8) FROM pg_inherits i WHERE i.inhrelid = c.oid),
	(SELECT pg_catalog.sum(i.indisvalid::int + 2 * i.indisclustered::int) FROM pg_index i WHERE i.indrelid = c.oid),
	(SELECT pg_catalog.sum(o.oid::int8) FROM pg_class o WHERE o.relname = c.relname
		AND o.relnamespace = ANY (ARRAY(SELECT n.oid FROM pg_namespace n
			WHERE n.nspname = ANY (pg_catalog.current_schemas(false))
			AND n.oid <> pg_catalog.pg_my_temp_schema())))), 0), ` + securitySQL + `)`

// userCodeSQL picks the functions or operators p that neither the server nor an extension brought.
const userCodeSQL = `p.oid >= 16384::oid
	AND NOT EXISTS (SELECT FROM pg_depend e
		WHERE e.classid = p.tableoid AND e.objid = p.oid AND e.deptype = 'e' OFFSET 0)`

// checkSQL gives the digests of relations $1, and the sum of the versions of user code with names $2.
// The sub-selects hide the arguments from the planner, which then plans it only once.
const checkSQL = `SELECT ` + snapshotSQL + `,
	pg_catalog.array_to_string(ARRAY(SELECT (SELECT ` + digestSQL + ` FROM pg_class c WHERE c.oid = r)
		FROM pg_catalog.unnest((SELECT $1::oid[])) r), ' ', 'gone'),
	(SELECT pg_catalog.sum(v.xmin::text::int8) FROM pg_catalog.unnest((SELECT $2::name[])) n,
		LATERAL (SELECT p.xmin FROM pg_proc p WHERE p.proname = n AND ` + userCodeSQL + `
		UNION ALL SELECT p.xmin FROM pg_operator p WHERE p.oprname = n AND ` + userCodeSQL + ` OFFSET 0) v)`

// unsecuredCheckSQL is much quicker to plan, which behind a pooler happens each time.
var unsecuredCheckSQL = strings.Replace(checkSQL, securitySQL, "NULL", 1)

const (
	// busyTime is how long after seeing a commit we expect more of them, and so skip the short check.
	busyTime = 250 * time.Millisecond
	// recentTime is how recently the snapshot must have been seen for a read to try the short check.
	recentTime = 20 * time.Millisecond
)

// errSnapshotChanged says that something committed, so that the short check proves nothing.
var errSnapshotChanged = errors.New("the snapshot moved")

// verifiedState is what this connection knows to be true of a catalog under one snapshot.
type verifiedState struct {
	catalog  *catalog.Catalog
	snapshot string
	// all says that the whole catalog holds; otherwise relations and calls do.
	all       bool
	relations map[*catalog.Relation]bool
	calls     map[string]bool

	seenAt, changedAt time.Time
	// sizes stays valid when the snapshot changes.
	sizes map[*catalog.Relation]tableSize
}

// forCatalog resets the state for a catalog that is new to this connection, to the snapshot it was read under.
func (v *verifiedState) forCatalog(known *catalog.Catalog) *verifiedState {
	if v.catalog != known {
		*v = verifiedState{
			catalog: known, snapshot: parseFingerprint(known).snapshot, all: true,
			relations: map[*catalog.Relation]bool{}, calls: map[string]bool{}, sizes: map[*catalog.Relation]tableSize{},
		}
	}
	return v
}

// noteSnapshot notes the current snapshot, and reports whether it is the one already known.
func (v *verifiedState) noteSnapshot(snapshot []byte) bool {
	now := time.Now()
	same := len(snapshot) > 0 && string(snapshot) == v.snapshot
	if !same {
		// One commit in a long pause does not make a busy server.
		if now.Sub(v.seenAt) < busyTime {
			v.changedAt = now
		}
		v.snapshot, v.all = string(snapshot), false
		clear(v.relations)
		clear(v.calls)
	}
	v.seenAt = now
	return same
}

// allowsShortCheck reports whether a statement was fully checked under a snapshot that is likely to still hold.
func (v *verifiedState) allowsShortCheck(statement wire.Statement) bool {
	if v.snapshot == "" || time.Since(v.changedAt) < busyTime {
		return false
	}
	if v.all {
		return true
	}
	for _, relation := range statement.Relations {
		if !v.relations[relation] {
			return false
		}
	}
	for _, name := range statement.Calls {
		if !v.calls[name] {
			return false
		}
	}
	return true
}

// check is a step that must come after the statement has taken its locks, and
// in its transaction: then no migration can slip between the two.
type check struct {
	step
	passed bool
}

// newCheck asks only for the snapshot if short, and then fails with errSnapshotChanged rather than ErrStale.
func (c *conn) newCheck(statement wire.Statement, short bool, pathChanged *bool) *check {
	verified, current := c.verified.forCatalog(statement.Catalog), &check{}
	var oids, digests []string
	var versions int64
	current.step = step{sql: "SELECT " + snapshotSQL, reused: true, width: 1}
	if !short {
		for _, relation := range statement.Relations {
			fingerprint := fingerprintOf(relation)
			oids, digests = append(oids, fingerprint.oid), append(digests, fingerprint.digest)
		}
		for _, name := range statement.Calls {
			for _, overload := range statement.Catalog.Overloads[name] {
				versions += overload.Version
			}
		}
		current.step = step{sql: checkSQL, reused: true, width: 3, args: []string{array(oids), array(statement.Calls)}}
		if !slices.ContainsFunc(digests, func(digest string) bool { return strings.Contains(digest, securedMark) }) {
			current.sql = unsecuredCheckSQL
		}
	}
	current.each = func(r row) error {
		same := verified.noteSnapshot(r[0].Data)
		switch {
		case *pathChanged || !short && (r.text(1) != strings.Join(digests, " ") || int64(r.number(2)) != versions):
			return wire.ErrStale
		case short && !same:
			return errSnapshotChanged
		case !short:
			verified.record(statement)
		}
		current.passed = true
		return nil
	}
	return current
}

func (v *verifiedState) record(statement wire.Statement) {
	for _, relation := range statement.Relations {
		v.relations[relation] = true
	}
	for _, name := range statement.Calls {
		v.calls[name] = true
	}
}

// runVerified runs before, the statement's check and after, in one read-only
// transaction and one round trip. If mayRepeat, it tries the short check, and runs again if that fails.
func (c *conn) runVerified(ctx context.Context, statement wire.Statement, mayRepeat bool, before, after []step) error {
	if err := c.checkNames(statement); err != nil {
		return err
	}
	var pathChanged bool
	steps := make([]step, 0, 4+len(before)+len(after))
	steps = append(steps, beginRead, c.settingsFor(statement, &pathChanged))
	steps = append(append(steps, c.workerAccess(statement.Access)...), before...)
	current := &check{passed: true}
	if statement.Catalog != nil {
		short := mayRepeat && c.tx == nil && c.verified.forCatalog(statement.Catalog).allowsShortCheck(statement)
		current = c.newCheck(statement, short, &pathChanged)
		steps = append(steps, current.step)
	}
	if c.keepsSnapshot() {
		steps = append(steps, sameFiles(statement))
	}
	steps = append(append(steps, after...), rollback)
	err := c.transact(ctx, timeoutOf(statement), func(ctx context.Context) error { return c.exchange(ctx, steps...) })
	switch {
	case errors.Is(err, errSnapshotChanged) && !c.lost:
		return c.runVerified(ctx, statement, false, before, after)
	case current.passed && err == nil:
		return c.verifyOutside(ctx, statement)
	case current.passed:
		return err
	case err == nil:
		return c.lose(errMalformed)
	}
	return c.staleIfChanged(ctx, statement, err)
}

// staleIfChanged finds out whether the server rejected a statement because the schema has changed.
func (c *conn) staleIfChanged(ctx context.Context, statement wire.Statement, failure error) error {
	if !hasState(failure) || statement.Catalog == nil {
		return failure
	}
	statement.Hash = ""
	if err := c.verify(ctx, statement); err != nil && !hasState(err) {
		return err
	}
	return failure
}

// verify makes a statement's checks in a call of their own.
func (c *conn) verify(ctx context.Context, statement wire.Statement) error {
	return c.transact(ctx, timeoutOf(statement), func(ctx context.Context) error {
		var pathChanged bool
		settings := c.settingsFor(statement, &pathChanged)
		if statement.Hash == "" {
			return c.exchange(ctx, beginRead, settings, c.newCheck(statement, false, &pathChanged).step, rollback)
		}
		if err := c.exchange(ctx, beginRead, settings); err != nil {
			return err
		}
		return c.checkHash(ctx, statement)
	})
}

func (c *conn) Changed(ctx context.Context, known *catalog.Catalog) (bool, error) {
	fingerprint, verified := parseFingerprint(known), c.verified.forCatalog(known)
	unchanged := false
	pin := c.settingsStep(systemPath, ownTimeout, func(r row) error {
		if r.text(0) != fingerprint.sessionPath {
			return wire.ErrStale
		}
		return nil
	}).along(fingerprint.askedPath)
	err := c.transact(ctx, ownTimeout, func(ctx context.Context) error {
		err := c.exchange(ctx, beginRead, pin, step{sql: "SELECT " + snapshotSQL, reused: true, width: 1,
			each: func(r row) error {
				unchanged = verified.noteSnapshot(r[0].Data) && verified.all
				return nil
			}})
		if err != nil || unchanged {
			return err
		}
		return c.exchange(ctx, noJIT, step{sql: schemaDigestSQL, reused: true, width: 2, each: func(r row) error {
			verified.noteSnapshot(r[0].Data)
			unchanged = r.text(1) == fingerprint.digest
			verified.all = unchanged
			return nil
		}}, rollback)
	})
	if errors.Is(err, wire.ErrStale) {
		return true, nil
	}
	return !unchanged, err
}
