package postgres

import (
	"errors"
	"fmt"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestALargeCatalogHoldsFewLocks(t *testing.T) {
	const each = 500
	server := servers.Start(t, catalog.Postgres, servers.Options{Settings: []string{"max_connections=5", "max_locks_per_transaction=10"}})
	db := server.Create(t, "CREATE SCHEMA big; CREATE TABLE parted (id int) PARTITION BY LIST (id)")
	for i := range each {
		db.Exec(t, fmt.Sprintf(`CREATE TABLE big.t%d (id int CHECK (id > 0), n int GENERATED ALWAYS AS (id) STORED);
			CREATE INDEX ON big.t%[1]d ((id + 1)) WHERE id > 1; CREATE VIEW big.v%[1]d AS SELECT id FROM big.t%[1]d;
			CREATE TABLE p%[1]d PARTITION OF parted FOR VALUES IN (%[1]d);
			ALTER TABLE p%[1]d ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON p%[1]d USING (id IN (SELECT id FROM big.t%[1]d))`, i))
	}
	c := connect(t, db.Target(servers.Reader))
	same(t, "relations", len(c.catalog.Relations), 3*each+1)
	for _, relation := range c.catalog.Relations {
		if relation.Kind == catalog.View && relation.Definition == "" || relation.IsPartition && relation.RowPolicies == nil {
			t.Fatalf("%s was not read", relation)
		}
	}
	definitions, err := c.Definitions(t.Context(), c.statement("DROP SCHEMA big CASCADE"))
	testkit.NoError(t, err)
	same(t, "dropped", len(definitions.Dropped), 3*each)
}

func TestTheCatalogIsReadAroundALockedTable(t *testing.T) {
	db := create(t, shop, `CREATE TABLE busy (id int DEFAULT 1 CHECK (id > 0), n int GENERATED ALWAYS AS (id) STORED) PARTITION BY LIST ((id + 1));
		CREATE INDEX ON busy ((id + 1)) WHERE id > 1; CREATE VIEW over AS SELECT * FROM busy;
		CREATE TABLE guarded (id int); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON guarded USING (id IN (SELECT id FROM busy))`)
	migration, err := db.DB.Begin()
	testkit.NoError(t, err)
	defer migration.Rollback() //nolint:errcheck // it may have ended
	_, err = migration.Exec("LOCK busy")
	testkit.NoError(t, err)

	c := connect(t, db.Target(servers.Reader))
	same(t, "another view", len(c.rows("SELECT * FROM names", "names", "customers")), 3)
	same(t, "a generated column", c.relation("busy").Columns[1].Generated, unprinted)

	testkit.NoError(t, migration.Rollback())
	for _, table := range []string{"busy", "over", "guarded"} {
		if err := c.Read(t.Context(), c.statement("SELECT 1 FROM "+table, table), &sink{}); !errors.Is(err, wire.ErrStale) {
			t.Errorf("%s ran on half its definition: %v", table, err)
		}
	}
	changed, err := c.Changed(t.Context(), c.catalog)
	testkit.NoError(t, err)
	same(t, "changed", changed, true)
	c.reload()
	same(t, "a generated column", c.relation("busy").Columns[1].Generated, "id")
}

func TestRowSecurityIsFollowedThroughViews(t *testing.T) {
	servers.Get(t, catalog.Postgres).SkipBefore(t, 15)
	db := create(t, `CREATE TABLE t (id int); ALTER TABLE t ENABLE ROW LEVEL SECURITY;
		CREATE VIEW as_owner AS TABLE t; CREATE VIEW as_writer AS TABLE t; ALTER VIEW as_writer OWNER TO writer;
		CREATE VIEW as_caller WITH (security_barrier, security_invoker = on, check_option = local) AS TABLE t; CREATE VIEW nested AS TABLE as_caller;
		CREATE TABLE own (id int); ALTER TABLE own ENABLE ROW LEVEL SECURITY, OWNER TO reader`)
	c := connect(t, db.Target(servers.Reader))
	filtered := func() (names []string) {
		for _, relation := range c.catalog.Relations {
			for _, by := range relation.FilteredBy {
				names = append(names, relation.Table+" by "+by.Table)
			}
		}
		return names
	}
	same(t, "filtered", filtered(), []string{"as_caller by t", "as_writer by t", "nested by t", "t by t"})

	db.Exec(t, "ALTER TABLE own FORCE ROW LEVEL SECURITY")
	if err := c.Read(t.Context(), c.statement("SELECT 1 FROM own", "own"), &sink{}); !errors.Is(err, wire.ErrStale) {
		t.Errorf("after FORCE: %v", err)
	}
	c.reload()
	same(t, "filtered", filtered()[3], "own by own")
}
