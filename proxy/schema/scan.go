package schema

import (
	"cmp"
	"context"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
	"github.com/locksql/locksql/internal/pii"
)

// Scanner knows what the scan for personal data has found. It calls Cache.Refresh when that changes.
type Scanner interface {
	// Findings answers for the columns of one catalog. Its answers never change.
	Findings(db string, read *catalog.Catalog) func(catalog.ColumnName) catalog.Finding
	// Scan looks at the new and the formerly empty columns of some relations, and asks nobody.
	Scan(ctx context.Context, need Need)
	// Demote makes plain columns unvetted for good, because a detector has hit in them.
	Demote(db string, columns []catalog.ColumnName)
}

// Need is what a statement needs scanned.
type Need struct {
	DB        string
	Catalog   *catalog.Catalog
	Rules     *pii.Matcher
	Relations []*catalog.Relation
	// OnlyNew leaves out the relations whose columns are all known, even if some were empty.
	OnlyNew bool
	// Met holds the values that the statement found in columns that the scan saw empty.
	Met map[catalog.ColumnName][]byte
}

// Scan has these relations scanned where they need it, and returns the snapshot that results.
func (s *Snapshot) Scan(ctx context.Context, relations []*catalog.Relation) (*Snapshot, error) {
	return s.scan(ctx, Need{Relations: relations})
}

// scan reads through other connections, and so leaves out the relations that only a derived snapshot has.
func (s *Snapshot) scan(ctx context.Context, need Need) (*Snapshot, error) {
	base := cmp.Or(s.base, s)
	if base.Catalog != s.Catalog {
		wanted := need.Relations
		need.Relations = slices.DeleteFunc(slices.Clone(base.Catalog.Relations), func(r *catalog.Relation) bool {
			return !slices.ContainsFunc(wanted, func(w *catalog.Relation) bool {
				return w.Name == r.Name && w.Fingerprint == r.Fingerprint
			})
		})
	}
	need.DB, need.Catalog, need.Rules = s.DB, base.Catalog, s.Rules
	if s.tx == nil || !s.tx.lent {
		s.cache.Scanner.Scan(ctx, need)
	}
	latest, err := s.cache.Get(ctx, s.DB)
	switch {
	case err != nil || s.base == nil:
		return latest, err
	case latest == base:
		return s, nil
	}
	return latest.derive(s.Catalog, s.added, s.tx), nil
}

// ScanFor scans the new columns of the relations that a text may name, where there is no analysis to go by.
func (s *Snapshot) ScanFor(ctx context.Context, text string) (*Snapshot, error) {
	relations, ok := s.mentioned(text)
	if !ok {
		relations = s.Catalog.Relations
	}
	return s.scan(ctx, Need{Relations: relations, OnlyNew: true})
}

// Filled scans the columns in which a read has met their first values, and returns an error for which IsStale is true.
func (s *Snapshot) Filled(ctx context.Context, relations []*catalog.Relation, met map[catalog.ColumnName][]byte) error {
	_, _ = s.scan(ctx, Need{Relations: relations, Met: met})
	return refusal.New(refusal.Stale, "a column that was empty has values now, so the statement must be planned again")
}
