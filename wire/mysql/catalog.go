package mysql

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

var systemSchemas = []string{"information_schema", "mysql", "performance_schema", "sys"}

func (c *conn) Databases(ctx context.Context) (names []string, err error) {
	err = c.call(ctx, 0, func() error {
		names, err = c.databases()
		return err
	})
	return names, err
}

func (c *conn) databases() ([]string, error) {
	var names []string
	err := c.run(&request{sql: "SELECT SCHEMA_NAME FROM information_schema.SCHEMATA", each: func(r row) {
		if !slices.ContainsFunc(systemSchemas, func(system string) bool { return c.sameName(system, r.text(0)) }) {
			names = append(names, r.text(0))
		}
	}})
	slices.Sort(names)
	return names, err
}

func (c *conn) Catalog(ctx context.Context) (*catalog.Catalog, error) {
	found := &catalog.Catalog{
		Engine: c.flavour.engine, Version: c.version, Database: c.target.Database, FoldsTableNames: c.foldsNames,
	}
	err := c.call(ctx, 0, func() error {
		databases, err := c.databases()
		if err != nil {
			return err
		}
		var describers []*describer
		for _, name := range databases {
			current := c.sameName(name, c.target.Database)
			if current {
				found.Database, found.SearchPath = name, []string{name}
			}
			if current || c.target.AllDatabases {
				describers = append(describers, c.describer(name, ""))
			} else {
				found.OtherDatabases = append(found.OtherDatabases, name)
			}
		}
		if found.Relations, err = c.describe(describers...); err != nil || c.target.ReadOnly {
			return err
		}
		return c.addSurroundings(found, describers)
	})
	if err != nil {
		return nil, err
	}
	found.Fingerprint = digest(append(fingerprintsOf(found.Relations), surroundingsOf(found, everything)...)...)
	return found, nil
}

// Changed reads the catalog again: neither server keeps a counter that every change moves.
func (c *conn) Changed(ctx context.Context, known *catalog.Catalog) (bool, error) {
	current, err := c.Catalog(ctx)
	return err == nil && current.Fingerprint != known.Fingerprint, err
}

// PartChanged lists the relations, and checks the definitions of those in part.
func (c *conn) PartChanged(ctx context.Context, known *catalog.Catalog, part []*catalog.Relation) (bool, error) {
	was, is := map[catalog.Name]bool{}, map[catalog.Name]bool{}
	for _, relation := range known.Relations {
		was[relation.Name] = relation.Kind == catalog.View
	}
	err := c.call(ctx, 0, func() error {
		databases, err := c.databases()
		if err != nil {
			return err
		}
		var lists []*request
		for _, name := range databases {
			if c.target.AllDatabases || c.sameName(name, c.target.Database) {
				lists = append(lists, c.describer(name, "").query("TABLES", "", "", func(r row) {
					is[catalog.Name{Schema: name, Table: r.text(0)}] = r.text(1) == "VIEW"
				}, "TABLE_TYPE"))
			}
		}
		return c.runVerified(part, lists, c.lastRequests()...)
	})
	if errors.Is(err, wire.ErrStale) {
		return true, nil
	}
	return err == nil && !maps.Equal(was, is), err
}
