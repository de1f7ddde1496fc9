// Package schema caches each database's catalog, with the analyzer that the policy makes of it.
//
// A statement is analysed against a cached Snapshot, with no question to the server. The engine
// then checks, inside the statement's own transaction, that the relations behind it are unchanged.
// If one has changed, the snapshot is stale: it is read again, and the statement fails with an
// error for which IsStale is true. That is the only way in which staleness leaves this package.
package schema

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/policy"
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
	config     analyzer.Config
	// The rest is set on a snapshot that was derived from a cached one.
	base  *Snapshot
	added []catalog.ColumnName
	tx    *Tx
}

// Profile is the profile under which the snapshot was made.
func (s *Snapshot) Profile() *policy.Profile { return &s.Policy.Profile }

// Limits are that profile's.
func (s *Snapshot) Limits() *policy.Limits { return &s.Policy.Profile.Limits }

// Dialect is the engine's.
func (s *Snapshot) Dialect() syntax.Dialect { return s.Catalog.Engine.Dialect() }

// Read lends a connection, or the snapshot's transaction, for work that relies on the snapshot and changes nothing.
func (s *Snapshot) Read(ctx context.Context, work func(wire.Runner) error) error {
	if s.tx != nil {
		return s.reloadIfStale(ctx, work(s.tx.Tx))
	}
	return s.reloadIfStale(ctx, s.cache.Session.Read(ctx, s.DB, func(conn wire.Conn) error { return work(conn) }))
}

// Write is Read for work that must never be repeated.
func (s *Snapshot) Write(ctx context.Context, work func(wire.Runner) error) error {
	if s.tx != nil {
		return s.Read(ctx, work)
	}
	return s.reloadIfStale(ctx, s.cache.Session.Write(ctx, s.DB, func(conn wire.Conn) error { return work(conn) }))
}

// Current returns the snapshot to use now for the relations that sql may name, having asked the server.
func (s *Snapshot) Current(ctx context.Context, sql string) (*Snapshot, error) {
	if s.tx != nil && (s.tx.lent || s.tx.hasDDL) {
		return s, nil
	}
	current, err := s.cache.CurrentFor(ctx, s.DB, sql)
	if err != nil || s.tx == nil {
		return current, err
	}
	return s.tx.Snapshot(ctx)
}

// Verify fails unless the snapshot is current.
func (s *Snapshot) Verify(ctx context.Context, sql string) error {
	current, err := s.Current(ctx, sql)
	if err == nil && current.Catalog != s.Catalog {
		return errStale()
	}
	return err
}

func (s *Snapshot) reloadIfStale(ctx context.Context, err error) error {
	if !errors.Is(err, wire.ErrStale) {
		return err
	}
	if s.tx != nil {
		s.tx.latest = nil
	}
	if s.tx != nil && s.tx.lent {
		return errStale()
	}
	part, narrowed := errors.AsType[wire.StaleAmong](err)
	if narrowed {
		_, _ = s.cache.checked(ctx, s.DB, func(*Snapshot) ([]*catalog.Relation, bool) { return part, true })
	}
	// This does nothing if the catalog has just been replaced. A failure shows at the next request.
	_, _ = s.cache.load(ctx, s.DB, cmp.Or(s.base, s).Catalog, nil)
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
