// Package schema caches each database's catalog, with the analyzer that the policy makes of it.
//
// A statement is analysed against a cached Snapshot, with no question to the server. The engine
// then checks, inside the statement's own transaction, that the relations behind it are unchanged.
// If one has changed, the snapshot is stale: it is read again, and the statement fails with an
// error for which IsStale is true. That is the only way in which staleness leaves this package.
package schema

import (
	"context"
	"errors"
	"strings"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/wire"
)

// Snapshot is one database's catalog under one policy. It never changes: a new
// schema, policy or scan makes a new one.
type Snapshot struct {
	DB        string
	Catalog   *catalog.Catalog
	Policy    *policy.Policy
	Rules     *pii.Matcher
	Analyzer  *analyzer.Analyzer
	Detectors pii.Detectors

	cache      *Cache
	generation int64
}

// Profile is the profile under which the snapshot was made.
func (s *Snapshot) Profile() *policy.Profile { return &s.Policy.Profile }

// Limits are that profile's.
func (s *Snapshot) Limits() *policy.Limits { return &s.Policy.Profile.Limits }

// Dialect is the engine's.
func (s *Snapshot) Dialect() syntax.Dialect { return s.Catalog.Engine.Dialect() }

// Read lends a connection for work that relies on the snapshot and changes nothing.
func (s *Snapshot) Read(ctx context.Context, work func(wire.Conn) error) error {
	return s.reloadIfStale(ctx, s.cache.Session.Read(ctx, s.DB, work))
}

// Write is Read for work that must never be repeated.
func (s *Snapshot) Write(ctx context.Context, work func(wire.Conn) error) error {
	return s.reloadIfStale(ctx, s.cache.Session.Write(ctx, s.DB, work))
}

// Serializably is Write in a transaction whose writes meet the very rows that it has read. That
// takes a second connection, so a pool of one settles for a transaction that sees others' commits.
func (s *Snapshot) Serializably(ctx context.Context, work func(wire.Runner) error) error {
	finish := func(tx *wire.Tx, err error) error {
		if err != nil {
			return err
		}
		defer tx.Rollback(ctx) //nolint:errcheck // after a failure, that is the one to report
		if err := work(tx); err != nil {
			return err
		}
		return tx.Commit(ctx)
	}
	tx, err := s.cache.Session.Begin(ctx, s.DB, wire.TxOptions{Isolation: wire.Serializable})
	if errors.Is(err, session.ErrSingleConnection) {
		return s.Write(ctx, func(conn wire.Conn) error { return finish(conn.Begin(ctx, wire.TxOptions{})) })
	}
	return s.reloadIfStale(ctx, finish(tx, err))
}

// Verify asks the server whether the relations that sql may name are as the snapshot has them.
func (s *Snapshot) Verify(ctx context.Context, sql string) error {
	current, err := s.cache.CurrentFor(ctx, s.DB, sql)
	if err == nil && current.Catalog != s.Catalog {
		return errStale()
	}
	return err
}

// Reload reads the catalog again, after DDL. A failure shows at the next request.
func (s *Snapshot) Reload(ctx context.Context) { _, _ = s.cache.load(ctx, s.DB, s.Catalog, nil) }

func (s *Snapshot) reloadIfStale(ctx context.Context, err error) error {
	if !errors.Is(err, wire.ErrStale) {
		return err
	}
	part, narrowed := errors.AsType[wire.StaleAmong](err)
	if narrowed {
		_, _ = s.cache.checked(ctx, s.DB, func(*Snapshot) ([]*catalog.Relation, bool) { return part, true })
	}
	// This does nothing if the catalog has just been replaced.
	s.Reload(ctx)
	return errStale()
}

func errStale() error {
	return refusal.New(refusal.Stale,
		"a definition that the statement relies on changed after it was planned; nothing was changed")
}

// IsStale reports whether a statement failed because its snapshot was out of date.
func IsStale(err error) bool {
	refused, ok := errors.AsType[*refusal.Refusal](err)
	return ok && refused.Code == refusal.Stale
}

// mentioned finds every relation that text may name. It gives up where checking those would
// be no cheaper than checking all, and at a view, which brings in others.
func (s *Snapshot) mentioned(text string) (found []*catalog.Relation, ok bool) {
	const longestText, mostRelations = 16 << 10, 64
	if len(text) > longestText {
		return nil, false
	}
	unquote := strings.NewReplacer("`", "", `"`, "")
	text = strings.ToLower(unquote.Replace(text))
	for _, relation := range s.Catalog.Relations {
		if !strings.Contains(text, strings.ToLower(unquote.Replace(relation.Table))) {
			continue
		}
		found = append(found, relation)
		if relation.Kind == catalog.View || len(found) > mostRelations {
			return nil, false
		}
	}
	return found, true
}
