package proxy

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/wire"
)

// lens is one database seen under one policy. It never changes: a new schema,
// policy or scan makes a new one.
type lens struct {
	db         string
	catalog    *catalog.Catalog
	policy     *policy.Policy
	generation int64
	analyzer   *analyzer.Analyzer
	detectors  pii.Detectors
}

func (l *lens) profile() *policy.Profile { return &l.policy.Profile }
func (l *lens) limits() *policy.Limits   { return &l.policy.Profile.Limits }
func (l *lens) dialect() syntax.Dialect  { return l.catalog.Engine.Dialect() }

// lenses holds the latest lens of each database.
type lenses struct {
	generation atomic.Int64
	// rechecked is when recheckDue last said yes.
	rechecked time.Time
	// loading lets one request read a catalog while the others wait for its result.
	loading turn
	mu      sync.Mutex
	byDB    map[string]*lens
}

func (s *lenses) get(db string) *lens {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byDB[db]
}

// recheckDue says yes once a second at most: checking a schema can mean reading all of it.
func (s *lenses) recheckDue() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	due := time.Since(s.rechecked) >= time.Second
	if due {
		s.rechecked = time.Now()
	}
	return due
}

// Catalog returns a database's schema as it is now.
func (g *Gate) Catalog(ctx context.Context, db string) (*catalog.Catalog, error) {
	l, err := g.freshLens(ctx, db)
	if err != nil {
		return nil, err
	}
	return l.catalog, nil
}

// Known returns the schemas as the gate last read them, by database.
func (g *Gate) Known() map[string]*catalog.Catalog {
	g.lenses.mu.Lock()
	defer g.lenses.mu.Unlock()
	known := make(map[string]*catalog.Catalog, len(g.lenses.byDB))
	for db, l := range g.lenses.byDB {
		known[db] = l.catalog
	}
	return known
}

// lens returns the lens of a database without asking the server whether it still holds.
func (g *Gate) lens(ctx context.Context, asked string) (*lens, error) {
	db, err := g.database(asked)
	if err != nil {
		return nil, err
	}
	l := g.lenses.get(db)
	if l == nil {
		return g.reload(ctx, db, nil)
	}
	if l.policy != g.config.Policy.InForce() || l.generation != g.lenses.generation.Load() {
		l = g.focus(db, l.catalog, l)
	}
	return l, nil
}

// freshLens is lens, checked against the server.
func (g *Gate) freshLens(ctx context.Context, db string) (*lens, error) {
	return g.checkedLens(ctx, db, func(*lens) ([]*catalog.Relation, bool) { return nil, false })
}

// lensFor is freshLens for a request that cares only for the list of relations, and for those that text names.
func (g *Gate) lensFor(ctx context.Context, db, text string) (*lens, error) {
	return g.checkedLens(ctx, db, func(l *lens) ([]*catalog.Relation, bool) { return l.mentioned(text) })
}

// mentioned finds every relation that text may name, and says whether checking
// those is enough and cheap. A view brings in others.
func (l *lens) mentioned(text string) (found []*catalog.Relation, enough bool) {
	const longest, most = 16 << 10, 64
	if len(text) > longest {
		return nil, false
	}
	unquoted := strings.NewReplacer("`", "", `"`, "")
	text = strings.ToLower(unquoted.Replace(text))
	for _, relation := range l.catalog.Relations {
		if strings.Contains(text, strings.ToLower(unquoted.Replace(relation.Table))) {
			if found = append(found, relation); relation.Kind == catalog.View || len(found) > most {
				return nil, false
			}
		}
	}
	return found, true
}

func (g *Gate) checkedLens(ctx context.Context, db string, matters func(*lens) (part []*catalog.Relation, enough bool)) (*lens, error) {
	l, err := g.lens(ctx, db)
	if err != nil {
		return nil, err
	}
	changed := false
	err = g.config.Session.Read(ctx, l.db, func(conn wire.Conn) (err error) {
		if checker, costly := conn.(wire.PartChecker); costly {
			if part, enough := matters(l); enough {
				changed, err = checker.PartChanged(ctx, l.catalog, part)
				return err
			}
		}
		changed, err = conn.Changed(ctx, l.catalog)
		return err
	})
	if err != nil {
		return nil, g.operationFailure("checking the schema", err)
	}
	if !changed {
		return l, nil
	}
	return g.reload(ctx, l.db, l.catalog)
}

// reload replaces a stale catalog, unless another request already has.
func (g *Gate) reload(ctx context.Context, db string, stale *catalog.Catalog) (*lens, error) {
	if err := g.lenses.loading.take(ctx); err != nil {
		return nil, err
	}
	defer g.lenses.loading.release()
	if l := g.lenses.get(db); l != nil && l.catalog != stale {
		return g.focus(db, l.catalog, l), nil
	}
	var schema *catalog.Catalog
	err := g.config.Session.Read(ctx, db, func(conn wire.Conn) (err error) {
		schema, err = conn.Catalog(ctx)
		return err
	})
	if err != nil {
		return nil, g.operationFailure("reading the schema", err)
	}
	defer g.config.Changed()
	return g.focus(db, schema, nil), nil
}

// focus builds a lens under the policy in force. It is kept unless the lens that
// it replaces has been replaced meanwhile.
func (g *Gate) focus(db string, schema *catalog.Catalog, replaces *lens) *lens {
	l := &lens{db: db, catalog: schema, generation: g.lenses.generation.Load(), policy: g.config.Policy.InForce()}
	profile := l.profile()
	l.detectors = detectors(profile)
	l.analyzer = analyzer.New(schema, analyzer.Config{
		Ruling:              l.policy.Rules.Compile().Ruling,
		Seen:                func(column catalog.ColumnName) bool { return g.config.Seen(db, column) },
		Detectors:           l.detectors.Any(),
		DigitDetectors:      l.detectors.Digits(),
		Tier:                profile.Tier,
		MaxRows:             profile.Limits.MaxRows,
		AllowFunctions:      profile.AllowFunctions,
		WriteDenylist:       profile.WriteFunctions == policy.WriteDenylist,
		MaskedWriteLiterals: profile.MaskedWrites == policy.MaskedWritesLiterals && !profile.Production,
		References:          profile.References,
	})
	g.lenses.mu.Lock()
	defer g.lenses.mu.Unlock()
	if g.lenses.byDB == nil {
		g.lenses.byDB = map[string]*lens{}
	}
	if replaces == nil || g.lenses.byDB[db] == replaces {
		g.lenses.byDB[db] = l
	}
	return l
}

func detectors(profile *policy.Profile) pii.Detectors {
	set, _ := pii.NewDetectors(profile.Detectors) // a profile in force has valid names
	return set
}

// database resolves the database that a request names.
func (g *Gate) database(asked string) (string, error) {
	served := g.config.Session.Databases()
	switch {
	case asked == "" && len(served) == 1:
		return served[0], nil
	case asked == "":
		return "", refusal.New(refusal.UnknownName, "this profile serves several databases, and the request names none").
			WithHint("set db to one of: %s", strings.Join(served[:min(len(served), 20)], ", "))
	case !slices.Contains(served, asked):
		return "", refusal.New(refusal.DatabaseNotServed, "this profile does not serve the database %.64q", asked)
	}
	return asked, nil
}
