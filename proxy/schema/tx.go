package schema

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/wire"
)

// Tx is a transaction with the schema as it sees it, which after its own DDL is not the cached one.
type Tx struct {
	*wire.Tx
	// Added lists the columns that its DDL has made or renamed, and that hold no masked value.
	Added []catalog.ColumnName

	cache *Cache
	db    string
	// lent says that the pool may have no other connection to give.
	lent, hasDDL bool
	// latest is nil when its catalog must be read again.
	latest *Snapshot
}

// Begin starts a transaction that lasts across a client's calls.
func (s *Snapshot) Begin(ctx context.Context, options wire.TxOptions) (*Tx, error) {
	tx, err := s.cache.Session.Begin(ctx, s.DB, options)
	return &Tx{Tx: tx, cache: s.cache, db: s.DB}, err
}

// Transact lends a transaction, which is rolled back unless work commits it. In a serializable one, writes meet the
// very rows that were read. That takes a second connection, so a pool of one settles for seeing others' commits.
func (s *Snapshot) Transact(ctx context.Context, serializable bool, work func(*Tx) error) error {
	run := func(tx *wire.Tx, err error) error {
		if err != nil {
			return err
		}
		defer tx.Rollback(ctx) //nolint:errcheck // after a failure, that is the one to report
		return work(&Tx{Tx: tx, cache: s.cache, db: s.DB, lent: true})
	}
	if serializable {
		tx, err := s.cache.Session.Begin(ctx, s.DB, wire.TxOptions{Isolation: wire.Serializable})
		if !errors.Is(err, session.ErrSingleConnection) {
			return s.reloadIfStale(ctx, run(tx, err))
		}
	}
	return s.reloadIfStale(ctx, s.cache.Session.Write(ctx, s.DB, func(conn wire.Conn) error {
		return run(conn.Begin(ctx, wire.TxOptions{}))
	}))
}

// Snapshot is the schema for the transaction's next statement. Its Read and Write lend the transaction.
func (t *Tx) Snapshot(ctx context.Context) (*Snapshot, error) {
	cached, err := t.cache.Get(ctx, t.db)
	if err != nil || t.latest != nil && t.latest.base == cached {
		return t.latest, err
	}
	own := cached.Catalog
	if t.hasDDL {
		if own, err = t.Catalog(ctx); err != nil {
			return nil, t.cache.Report.Failed("reading the schema", err)
		}
	}
	t.latest = cached.derive(own, t.Added, t)
	return t.latest, nil
}

// Altered notes that the transaction has run DDL.
func (t *Tx) Altered(added []catalog.ColumnName) {
	t.hasDDL, t.latest, t.Added = true, nil, slices.Concat(t.Added, added)
}

// RollbackTo also forgets the catalog, which may have gone back too.
func (t *Tx) RollbackTo(ctx context.Context, savepoint wire.Savepoint) error {
	t.latest = nil
	return t.Tx.RollbackTo(ctx, savepoint)
}

// Commit has the cache follow the transaction's DDL. After Transact, that is left to the caller.
func (t *Tx) Commit(ctx context.Context) error {
	err := t.Tx.Commit(ctx)
	if t.hasDDL && !t.lent {
		t.cache.Reload(ctx, t.db)
	}
	return err
}

// After is a guess at the schema after DDL that has yet to run. It is good for refusing early and for counting.
func (s *Snapshot) After(ddl *analyzer.Analysis) *Snapshot {
	next := *s.Catalog
	next.Relations = slices.Clone(next.Relations)
	for _, change := range ddl.Reach.Changes {
		next.Relations = slices.DeleteFunc(next.Relations, func(r *catalog.Relation) bool {
			return r == change.Table && change.Event == catalog.Drop
		})
	}
	made := slices.Clone(ddl.Added)
	for _, copied := range ddl.Copies {
		made = append(made, copied.Column)
	}
	for _, added := range made {
		name := catalog.Name{Schema: added.Schema, Table: added.Table}
		at := slices.IndexFunc(next.Relations, func(r *catalog.Relation) bool { return r.Name == name })
		if at < 0 {
			at, next.Relations = len(next.Relations), append(next.Relations, &catalog.Relation{Name: name, Kind: catalog.Table})
		}
		grown := *next.Relations[at]
		grown.Columns = append(slices.Clip(grown.Columns), catalog.Column{Name: added.Column, Nullable: true})
		next.Relations[at] = &grown
	}
	return cmp.Or(s.base, s).derive(&next, slices.Concat(s.added, ddl.Added), s.tx)
}

// derive makes a snapshot that is never cached. No scan can see the added columns, and none is
// needed: they hold nothing masked, so they are plain or unvetted by their type.
func (s *Snapshot) derive(own *catalog.Catalog, added []catalog.ColumnName, tx *Tx) *Snapshot {
	derived, config := *s, s.config
	derived.base, derived.Catalog, derived.added, derived.tx = s, own, added, tx
	config.Finding = func(name catalog.ColumnName) catalog.Finding {
		finding := s.config.Finding(name)
		if finding.State == catalog.Unscanned && slices.Contains(added, name) {
			finding.State = catalog.Scanned
		}
		return finding
	}
	if own != s.Catalog {
		derived.Analyzer = analyzer.New(own, config)
	}
	return &derived
}
