package mysql

import (
	"errors"
	"fmt"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestMigrationsMakeAStatementStale(t *testing.T) {
	cases := []struct {
		migration string
		stale     bool
	}{
		{"INSERT INTO customers (name) VALUES ('Di')", false},
		{"CREATE TABLE unrelated (a int)", false},
		{"ALTER TABLE customers ADD CHECK (name <> 'nobody')", true},
		{"ALTER TABLE customers ADD extra varchar(80)", true},
		{"ALTER TABLE customers DROP extra, ADD extra varchar(80) AS (lower(email))", true},
		{"ALTER TABLE customers MODIFY extra varchar(80) AS (lower(name))", true},
		{"ALTER TABLE customers DROP extra", true},
		{"CREATE OR REPLACE VIEW names AS SELECT id, cast(email AS char(40)) AS label FROM customers", true},
		{"CREATE OR REPLACE VIEW names AS SELECT id, cast(name AS char(40)) AS label FROM customers", true},
		{"ALTER TABLE customers RENAME COLUMN note TO remark", true},
		{"DROP VIEW names", true},
	}
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop)
		warm := open(t, db.Target(servers.Reader))
		for _, c := range cases {
			warm.reload()
			statement := warm.statement("SELECT label, note FROM names JOIN customers USING (id)", "names", "customers")
			_, _ = warm.read(statement)
			before, err := warm.Definitions(t.Context(), statement)
			testkit.NoError(t, err)
			db.Exec(t, c.migration)
			for _, conn := range []*client{warm, open(t, db.Target(servers.Reader))} {
				_, readErr := conn.read(statement)
				_, explainErr := conn.Explain(t.Context(), statement)
				_, defineErr := conn.Definitions(t.Context(), statement)
				for _, err := range []error{readErr, explainErr, defineErr} {
					if c.stale && !errors.Is(err, wire.ErrStale) || !c.stale && err != nil {
						t.Errorf("%s: got %v, want stale %t", c.migration, err, c.stale)
					}
				}
				unchecked := statement
				unchecked.Catalog = nil
				if after, err := conn.Definitions(t.Context(), unchecked); err != nil || (after.Hash != before.Hash) != c.stale {
					t.Errorf("%s: hash %s became %s, %v", c.migration, before.Hash, after.Hash, err)
				}
			}
			changed, err := warm.Changed(t.Context(), warm.catalog)
			if want := c.stale || c.migration == "CREATE TABLE unrelated (a int)"; err != nil || changed != want {
				t.Errorf("%s: changed is %t, %v", c.migration, changed, err)
			}
			if fresh, err := warm.Conn.(wire.Refresher).Refresh(t.Context(), warm.catalog, warm.catalog.Relations); err != nil || (fresh != warm.catalog) != changed {
				t.Errorf("%s: refreshed is %t, %v", c.migration, fresh != warm.catalog, err)
			}
		}
	})
}

func TestARefreshReadsOnlyWhatChanged(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop, "CREATE TABLE orders (id int)")
		conn := open(t, db.Target(servers.Admin))
		for _, c := range []struct {
			migration string
			keepsRest bool
		}{
			{"ALTER TABLE customers ADD extra int", true},
			{"CREATE TABLE added (id int PRIMARY KEY); CREATE TRIGGER t BEFORE INSERT ON added FOR EACH ROW SET NEW.id = 1", true},
			{"CREATE VIEW seen AS SELECT id FROM added", false},
			{"RENAME TABLE customers TO clients", false},
		} {
			orders, part := conn.relation("orders"), []*catalog.Relation{conn.relation("customers")}
			db.Exec(t, c.migration)
			conn.catalog = testkit.Get(conn.Conn.(wire.Refresher).Refresh(t.Context(), conn.catalog, part))(t)
			if changed := testkit.Get(conn.Changed(t.Context(), conn.catalog))(t); changed || (conn.relation("orders") == orders) != c.keepsRest {
				t.Errorf("%s: still out of date: %t; the rest was kept: %t", c.migration, changed, conn.relation("orders") == orders)
			}
		}
	})
}

func TestAReadChecksItsHash(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop)
		conn := open(t, db.Target(servers.Reader))
		statement := conn.statement("SELECT id FROM customers", "customers")
		approved, err := conn.Definitions(t.Context(), statement)
		testkit.NoError(t, err)
		statement.Hash = approved.Hash
		_, err = conn.read(statement)
		testkit.NoError(t, err)

		db.Exec(t, "ALTER TABLE customers ADD extra int")
		conn.reload()
		statement = conn.statement(statement.SQL, "customers")
		statement.Hash = approved.Hash
		_, err = conn.read(statement)
		wantError(t, err, wire.ErrStale)
	})
}

// A migration flips what a name means as fast as it can. No read may succeed with the other meaning.
func TestARacingMigrationNeverPasses(t *testing.T) {
	const view = "CREATE OR REPLACE VIEW subject AS SELECT cast(%s AS char(40)) AS label FROM customers WHERE id = 1"
	cases := map[string]struct{ setUp, flip string }{
		"view": {fmt.Sprintf(view, "name"), fmt.Sprintf(view+";"+view, "email", "name")},
		"table": {
			`CREATE TABLE subject (label text); INSERT INTO subject VALUES ('Ada');
			CREATE TABLE other (email varchar(80), label text AS (email)); INSERT INTO other (email) VALUES ('ada@example.com')`,
			"RENAME TABLE subject TO spare, other TO subject, spare TO other; RENAME TABLE subject TO spare, other TO subject, spare TO other",
		},
	}
	onBoth(t, func(t *testing.T, server *servers.Server) {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				db := server.Create(t, shop, c.setUp)
				conn := open(t, db.Target(servers.Reader))
				statement := conn.statement("SELECT label FROM subject", "subject")
				done := make(chan error, 1)
				go func() {
					var err error
					for i := 0; i < 60 && err == nil; i++ {
						_, err = db.DB.Exec(c.flip)
					}
					done <- err
				}()
				for len(done) == 0 {
					if got, err := conn.read(statement); !errors.Is(err, wire.ErrStale) && (err != nil || got.String() != "Ada") {
						t.Errorf("got %s, %v", got, err)
					}
				}
				testkit.NoError(t, <-done)
				conn.want("Ada", statement.SQL, "subject")
			})
		}
	})
}

// The check is sound only if a migration cannot land between a statement and the definitionCheck behind it.
func TestAStatementLocksItsDefinitions(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop, "SET lock_wait_timeout = 1")
		conn := open(t, db.Target(servers.Reader)).Conn.(*conn)
		testkit.NoError(t, conn.run(&request{sql: "SELECT label FROM names"}))
		const migration = "CREATE OR REPLACE VIEW names AS SELECT id, email AS label FROM customers"
		if _, err := db.DB.Exec(migration); err == nil {
			t.Error("the view was replaced under an open statement")
		}
		testkit.NoError(t, conn.Read(t.Context(), wire.Statement{SQL: "SELECT label FROM names"}, discard{}))
		db.Exec(t, migration)
	})
}

func TestNarrowAccountsStillRead(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop)
		conn := open(t, account(t, db, "SELECT ON DB.names", "SELECT (id, name) ON DB.customers"))
		if view, customers := conn.relation("names"), conn.relation("customers"); view.Definition != "" || len(customers.Columns) != 2 {
			t.Errorf("the account sees %+v and %+v", view, customers)
		}
		for range 2 {
			conn.want("Ada", "SELECT label FROM names WHERE id = 1", "names")
			conn.want("Ada", "SELECT name FROM customers WHERE id = 1", "customers")
		}
		statement := conn.statement("SELECT label FROM names", "names")
		if plan, err := conn.Explain(t.Context(), statement); err != nil || !plan.Guessed || plan.Examined != wire.Unknown {
			t.Errorf("the view's plan is %+v, %v", plan, err)
		}
		db.Exec(t, "CREATE OR REPLACE VIEW names AS SELECT id, email AS label FROM customers", "ALTER TABLE customers MODIFY name text")
		_, err := conn.read(statement)
		wantError(t, err, wire.ErrStale)
		_, err = conn.read(conn.statement("SELECT name FROM customers", "customers"))
		wantError(t, err, wire.ErrStale)
	})
}
