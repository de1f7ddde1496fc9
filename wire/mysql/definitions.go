package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/wire"
)

// effect is something that a write sets off.
type effect struct{ name, definition string }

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
			return wire.ErrStale
		}
		effects, err := c.effects(statement)
		found.Hash = hashOf(fingerprints, effects)
		for _, effect := range effects {
			found.Effects = append(found.Effects, effect.name)
		}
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

func hashOf(fingerprints []string, effects []effect) string {
	parts := slices.Clone(fingerprints)
	for _, effect := range effects {
		parts = append(parts, digest(effect.name, effect.definition))
	}
	slices.Sort(parts)
	return digest(parts...)
}

// change is a kind of write to a table: INSERT, UPDATE or DELETE.
type change struct {
	table catalog.Name
	event string
}

// effects lists the triggers and cascades that a write reaches, as far as the account may see them.
func (c *conn) effects(statement wire.Statement) ([]effect, error) {
	if statement.Tier != syntax.TierWrite || statement.Target == nil {
		return nil, nil
	}
	target, events := statement.Target.Name, eventsOf(statement)
	var effects []effect
	// Rows that a cascade changes fire no triggers, so only the target's count.
	err := c.run(&request{
		sql: "SELECT TRIGGER_NAME, ACTION_TIMING, EVENT_MANIPULATION, ACTION_STATEMENT FROM information_schema.TRIGGERS" +
			" WHERE EVENT_OBJECT_SCHEMA = " + quoteText(target.Schema) + " AND EVENT_OBJECT_TABLE = " + quoteText(target.Table),
		width: 4,
		each: func(r row) {
			if slices.ContainsFunc(events, func(event string) bool { return strings.Contains(r.text(2), event) }) {
				name := fmt.Sprintf("trigger %s (%s %s on %s)", r.text(0), r.text(1), r.text(2), target)
				effects = append(effects, effect{name, r.text(3)})
			}
		},
	})
	if err == nil && !slices.Equal(events, []string{"INSERT"}) {
		var cascades []effect
		cascades, err = c.cascades(statement, events)
		effects = append(effects, cascades...)
	}
	slices.SortFunc(effects, func(a, b effect) int { return strings.Compare(a.name, b.name) })
	return effects, err
}

func eventsOf(statement wire.Statement) []string {
	switch {
	case statement.Verb == "REPLACE":
		return []string{"INSERT", "DELETE"}
	case statement.Verb == "INSERT" && isUpsert(statement.SQL):
		return []string{"INSERT", "UPDATE"}
	case statement.Verb == "INSERT" || statement.Verb == "UPDATE" || statement.Verb == "DELETE":
		return []string{statement.Verb}
	}
	return []string{"INSERT", "UPDATE", "DELETE"}
}

// cascade is a foreign key's action on its table when the table that it references changes.
type cascade struct {
	constraint, action string
	table              catalog.Name
}

func (c *conn) cascades(statement wire.Statement, events []string) ([]effect, error) {
	cascades, err := c.foreignKeyActions(statement)
	if err != nil {
		return nil, err
	}
	var effects []effect
	var reached []change
	for _, event := range events {
		reached = append(reached, change{statement.Target.Name, event})
	}
	for i := 0; i < len(reached); i++ {
		cause := reached[i]
		for _, key := range cascades[cause] {
			effects = append(effects, effect{name: fmt.Sprintf("foreign key %s on %s (ON %s %s)", key.constraint, key.table, cause.event, key.action)})
			next := change{key.table, "UPDATE"}
			if key.action == "CASCADE" {
				next.event = cause.event
			}
			if !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return effects, nil
}

// foreignKeyActions reads the target's schema, and each other one that the catalog shows to reference across schemas.
func (c *conn) foreignKeyActions(statement wire.Statement) (map[change][]cascade, error) {
	schemas := []string{statement.Target.Schema}
	if statement.Catalog != nil {
		for _, relation := range statement.Catalog.Relations {
			crosses := slices.ContainsFunc(relation.ForeignKeys, func(key catalog.ForeignKey) bool { return key.Target.Schema != relation.Schema })
			if crosses && !slices.Contains(schemas, relation.Schema) {
				schemas = append(schemas, relation.Schema)
			}
		}
	}
	cascades := map[change][]cascade{}
	var requests []*request
	for _, schema := range schemas {
		requests = append(requests, &request{
			sql: "SELECT CONSTRAINT_NAME, TABLE_NAME, UNIQUE_CONSTRAINT_SCHEMA, REFERENCED_TABLE_NAME, UPDATE_RULE, DELETE_RULE" +
				" FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = " + quoteText(schema),
			width: 6,
			each: func(r row) {
				for event, action := range map[string]string{"UPDATE": r.text(4), "DELETE": r.text(5)} {
					if action != "RESTRICT" && action != "NO ACTION" {
						cause := change{catalog.Name{Schema: r.text(2), Table: r.text(3)}, event}
						cascades[cause] = append(cascades[cause], cascade{r.text(0), action, catalog.Name{Schema: schema, Table: r.text(1)}})
					}
				}
			},
		})
	}
	return cascades, c.run(requests...)
}
