package schema

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/proxy/queue"
	"github.com/locksql/locksql/proxy/report"
	"github.com/locksql/locksql/wire"
)

// Cache holds the latest snapshot of each database. It is safe for concurrent use.
type Cache struct {
	Session *session.Session
	Policy  *policy.Keeper
	Report  *report.Reporter
	Scanner Scanner
	// Loaded is called when a catalog has been read. It must not block.
	Loaded func()

	generation atomic.Int64
	// loading lets one request read a catalog while the others wait for its result.
	loading queue.Lock
	mu      sync.Mutex
	byKey   map[key]*Snapshot
}

// key has the search path of the context's native client, if any, since names resolve and definitions print along it.
type key struct{ db, searchPath string }

// maxSearchPaths is how many of those have a snapshot at one time.
const maxSearchPaths = 8

// Refresh has every snapshot rebuilt at its next use, from the same catalog.
func (c *Cache) Refresh() { c.generation.Add(1) }

// Get returns a database's snapshot without asking the server whether it still holds.
func (c *Cache) Get(ctx context.Context, asked string) (*Snapshot, error) {
	db, err := c.Database(asked)
	if err != nil {
		return nil, err
	}
	cached := c.cached(ctx, db)
	switch {
	case cached == nil:
		return c.load(ctx, db, nil, nil)
	case cached.Policy != c.Policy.InForce() || cached.generation != c.generation.Load():
		return c.build(ctx, db, cached.Catalog, cached), nil
	}
	return cached, nil
}

// Current is Get, checked against the server.
func (c *Cache) Current(ctx context.Context, db string) (*Snapshot, error) {
	return c.checked(ctx, db, func(*Snapshot) ([]*catalog.Relation, bool) { return nil, false })
}

// CurrentFor is Current for a request that needs only the list of relations, and those that text names.
func (c *Cache) CurrentFor(ctx context.Context, db, text string) (*Snapshot, error) {
	return c.checked(ctx, db, func(s *Snapshot) ([]*catalog.Relation, bool) { return s.mentioned(text) })
}

// checked looks only at the relations that narrow gives, if it gives any and the engine gains by it.
func (c *Cache) checked(
	ctx context.Context, db string, narrow func(*Snapshot) ([]*catalog.Relation, bool),
) (*Snapshot, error) {
	s, err := c.Get(ctx, db)
	if err != nil {
		return nil, err
	}
	var refreshed *catalog.Catalog
	changed := false
	err = c.Session.Read(ctx, s.DB, func(conn wire.Conn) (err error) {
		refresher, costly := conn.(wire.Refresher)
		if costly {
			part, narrowed := narrow(s)
			if narrowed {
				refreshed, err = refresher.Refresh(ctx, s.Catalog, part)
				changed = refreshed != s.Catalog
				return err
			}
		}
		changed, err = conn.Changed(ctx, s.Catalog)
		return err
	})
	switch {
	case err != nil:
		return nil, c.Report.Failed("checking the schema", err)
	case changed:
		return c.load(ctx, s.DB, s.Catalog, refreshed)
	}
	return s, nil
}

// Reload reads a catalog again, after DDL. A failure shows at the next request.
func (c *Cache) Reload(ctx context.Context, db string) {
	cached := c.cached(ctx, db)
	if cached != nil {
		_, _ = c.load(ctx, db, cached.Catalog, nil)
	}
}

// Known returns the catalogs as they were last read, by database.
func (c *Cache) Known() map[string]*catalog.Catalog {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := make(map[string]*catalog.Catalog, len(c.byKey))
	for key, s := range c.byKey {
		if key.searchPath == "" {
			known[key.db] = s.Catalog
		}
	}
	return known
}

// Database resolves the database that a request names.
func (c *Cache) Database(asked string) (string, error) {
	const mostListed = 20
	served := c.Session.Databases()
	switch {
	case asked == "" && len(served) == 1:
		return served[0], nil
	case asked == "":
		return "", refusal.New(refusal.UnknownName, "this profile serves several databases, and the request names none").
			WithHint("set db to one of: %s", strings.Join(served[:min(len(served), mostListed)], ", "))
	case !slices.Contains(served, asked):
		return "", refusal.New(refusal.DatabaseNotServed, "this profile does not serve the database %.64q", asked)
	}
	return asked, nil
}

func (c *Cache) cached(ctx context.Context, db string) *Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byKey[key{db, wire.SearchPath(ctx)}]
}

// load puts a catalog in place of an outdated one, unless another request already has. Given none, it reads one.
func (c *Cache) load(ctx context.Context, db string, outdated, read *catalog.Catalog) (*Snapshot, error) {
	if err := c.loading.Acquire(ctx); err != nil {
		return nil, err
	}
	defer c.loading.Release()
	cached := c.cached(ctx, db)
	if cached != nil && cached.Catalog != outdated {
		return c.build(ctx, db, cached.Catalog, cached), nil
	}
	if read == nil {
		err := c.Session.Read(ctx, db, func(conn wire.Conn) (err error) {
			read, err = conn.Catalog(ctx)
			return err
		})
		if err != nil {
			return nil, c.Report.Failed("reading the schema", err)
		}
	}
	defer c.Loaded()
	return c.build(ctx, db, read, nil), nil
}

// build makes a snapshot under the policy in force. It is cached unless the one that
// it replaces, if any, has itself been replaced meanwhile.
func (c *Cache) build(ctx context.Context, db string, read *catalog.Catalog, replaces *Snapshot) *Snapshot {
	s := &Snapshot{DB: db, Catalog: read, cache: c, generation: c.generation.Load(), Policy: c.Policy.InForce()}
	profile := s.Profile()
	last := c.cached(ctx, db)
	if last != nil && last.Policy == s.Policy {
		s.Rules = last.Rules
	} else {
		s.Rules = s.Policy.Rules.Compile()
	}
	s.Detectors = report.Detectors(profile)
	s.config = analyzer.Config{
		Ruling:              s.ruling,
		Finding:             c.Scanner.Findings(db, read),
		Detectors:           s.Detectors.Any(),
		Tier:                profile.Tier,
		MaxRows:             profile.Limits.MaxRows,
		AllowFunctions:      profile.AllowFunctions,
		WriteDenylist:       profile.WriteFunctions == policy.WriteDenylist,
		MaskedWriteLiterals: profile.MaskedWrites == policy.MaskedWritesLiterals && !profile.Production,
		KAnonymity:          profile.Limits.KAnonymity,
		References:          profile.References,
	}
	s.Analyzer = analyzer.New(read, s.config)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byKey == nil {
		c.byKey = map[key]*Snapshot{}
	}
	own, others := key{db, wire.SearchPath(ctx)}, 0
	maps.DeleteFunc(c.byKey, func(other key, _ *Snapshot) bool {
		if other.searchPath == "" || other == own {
			return false
		}
		others++
		return others >= maxSearchPaths
	})
	if replaces == nil || c.byKey[own] == replaces {
		c.byKey[own] = s
	}
	return s
}
