package analyzer

import (
	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/refusal"
)

// Analyzer judges statements against one catalog and one policy. It is safe for concurrent use.
type Analyzer struct {
	catalog *catalog.Catalog
	config  Config
}

// New returns an analyzer. Neither the catalog nor the config's answers may change afterwards.
func New(c *catalog.Catalog, config Config) *Analyzer { return &Analyzer{catalog: c, config: config} }

// Analyze judges one statement. Its error is a *refusal.Refusal.
func (a *Analyzer) Analyze(sql string, unmask bool) (*Analysis, error) {
	return nil, refusal.New(refusal.UnsupportedSyntax, "the statement was not understood")
}

// Column returns a column's class and mask, or zero values for an unknown column.
func (a *Analyzer) Column(name catalog.ColumnName) (catalog.Class, catalog.MaskMode) {
	return catalog.Masked, catalog.MaskRedact
}

// Resolve finds a relation as a statement naming it would. Its error is a *refusal.Refusal.
func (a *Analyzer) Resolve(name string) (*catalog.Relation, error) {
	for _, relation := range a.catalog.Relations {
		if relation.Table == name {
			return relation, nil
		}
	}
	return nil, refusal.New(refusal.UnknownName, "unknown table %s", name)
}

// KnownFunction reports whether name is a built-in that some dialect allows.
func KnownFunction(name string) bool { return false }
