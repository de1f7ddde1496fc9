package mysql

import (
	"context"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

func (c *conn) Definitions(ctx context.Context, statement wire.Statement) (wire.Definitions, error) {
	var found wire.Definitions
	relations := reliedOn(statement)
	err := c.call(ctx, statement.Timeout, func() error {
		checks, err := c.prepareChecks(relations)
		if err != nil {
			return err
		}
		if err := c.exchange(checks.appendRequests(nil)...); err != nil {
			return err
		}
		fingerprints, err := c.fingerprints(checks)
		if err != nil {
			return err
		}
		if statement.Catalog != nil && !slices.Equal(fingerprints, fingerprintsOf(relations)) {
			return wire.StaleAmong(relations)
		}
		effects, err := c.checkSurroundings(statement, true)
		found.Hash = hashOf(fingerprints, effects)
		return err
	})
	return found, err
}

func fingerprintsOf(relations []*catalog.Relation) []string {
	fingerprints := make([]string, len(relations))
	for i, relation := range relations {
		fingerprints[i] = relation.Fingerprint
	}
	return fingerprints
}

func hashOf(fingerprints, effects []string) string {
	return digest(slices.Sorted(slices.Values(slices.Concat(fingerprints, effects)))...)
}
