package mysql

import (
	"cmp"
	"context"
	"errors"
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
	return withFingerprint(found, err)
}

func withFingerprint(found *catalog.Catalog, err error) (*catalog.Catalog, error) {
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

// maxRefreshed is how many tables are read one by one. For more, reading the whole catalog is as quick.
const maxRefreshed = 100

// Refresh reads only the tables that are new or in part. A table that is gone may have been renamed, which changes
// the keys of others, and a view brings in others: both have the whole catalog read.
func (c *conn) Refresh(ctx context.Context, known *catalog.Catalog, part []*catalog.Relation) (*catalog.Catalog, error) {
	onlyLists := len(part) == 0
	err := c.call(ctx, 0, func() error { return c.runVerified(part, nil, c.lastRequests()...) })
	if err == nil {
		part = nil
	} else if !errors.Is(err, wire.ErrStale) {
		return nil, err
	}
	unread, err := c.listRelations(ctx, "")
	if err != nil {
		return nil, err
	}
	fresh := *known
	fresh.Relations = nil
	for _, relation := range known.Relations {
		if !unread[relation.Name] {
			return c.Catalog(ctx)
		}
		if !slices.Contains(part, relation) {
			fresh.Relations = append(fresh.Relations, relation)
			delete(unread, relation.Name)
		}
	}
	switch {
	case len(unread) == 0 && onlyLists:
		return c.checkKinds(ctx, known)
	case len(unread) == 0:
		return known, nil
	case len(unread) > maxRefreshed:
		return c.Catalog(ctx)
	}
	var describers []*describer
	for name := range unread {
		describers = append(describers, c.describer(name.Schema, name.Table))
	}
	var read []*catalog.Relation
	err = c.call(ctx, 0, func() (err error) {
		if read, err = c.describe(describers...); err == nil && !c.target.ReadOnly {
			_, err = c.addTriggers(describers)
		}
		return err
	})
	if slices.ContainsFunc(read, func(relation *catalog.Relation) bool { return relation.Kind == catalog.View }) {
		return c.Catalog(ctx)
	}
	fresh.Relations = append(fresh.Relations, read...)
	slices.SortFunc(fresh.Relations, func(a, b *catalog.Relation) int {
		return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Table, b.Table))
	})
	return withFingerprint(&fresh, err)
}

// checkKinds reads the catalog again if a table has taken a view's name, or a view a table's.
func (c *conn) checkKinds(ctx context.Context, known *catalog.Catalog) (*catalog.Catalog, error) {
	views, err := c.listRelations(ctx, " AND TABLE_TYPE = 'VIEW'")
	hasChanged := func(r *catalog.Relation) bool { return views[r.Name] != (r.Kind == catalog.View) }
	if err == nil && slices.ContainsFunc(known.Relations, hasChanged) {
		return c.Catalog(ctx)
	}
	return known, err
}

// listRelations asks for names alone. With no condition, MariaDB gives them without opening a file for each.
func (c *conn) listRelations(ctx context.Context, condition string) (map[catalog.Name]bool, error) {
	names := map[catalog.Name]bool{}
	return names, c.call(ctx, 0, func() error {
		databases, err := c.databases()
		if err != nil {
			return err
		}
		var lists []*request
		for _, name := range databases {
			if c.target.AllDatabases || c.sameName(name, c.target.Database) {
				lists = append(lists, c.describer(name, "").query("TABLES", "", condition, func(r row) {
					names[catalog.Name{Schema: name, Table: r.text(0)}] = true
				}, "0"))
			}
		}
		return c.run(lists...)
	})
}
