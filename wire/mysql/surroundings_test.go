package mysql

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

const orders = "CREATE TABLE orders (id int PRIMARY KEY, customer int, FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE)"

func TestTheCatalogSaysWhatTheAccountCannotSee(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop, orders, "CREATE TRIGGER tidy BEFORE UPDATE ON customers FOR EACH ROW SET NEW.name = trim(NEW.name)")
		for _, grants := range []string{"SELECT, UPDATE ON DB.*", "SELECT, UPDATE, TRIGGER ON DB.*", "ALL ON DB.customers", "SELECT, UPDATE ON DB.customers"} {
			conn := open(t, account(t, db, grants))
			customers := conn.relation("customers")
			if shown := len(customers.Triggers) == 1; shown == customers.HidesTriggers || !conn.catalog.HidesKeys {
				t.Errorf("%s: triggers %v, hidden: %t; keys hidden: %t", grants, customers.Triggers, customers.HidesTriggers, conn.catalog.HidesKeys)
			}
		}
		key := open(t, account(t, db, "SELECT, DELETE ON DB.orders")).relation("orders").ForeignKeys[0]
		if key.OnDelete != catalog.Cascade && key.OnDelete != catalog.HiddenAction {
			t.Errorf("a cascade is taken for action %d", key.OnDelete)
		}
	})
}

func TestAChangeOfSurroundingsIsStale(t *testing.T) {
	// The search for keys covers the whole server, and is skipped on one that other tests have filled.
	for _, engine := range []catalog.Engine{catalog.MySQL, catalog.MariaDB} {
		t.Run(string(engine), func(t *testing.T) {
			server := servers.Get(t, engine)
			if engine == catalog.MariaDB {
				server = servers.Start(t, engine, servers.Options{}).Server
			}
			db := server.Create(t, shop)
			far := server.Create(t)
			conn := open(t, db.Target(servers.Admin))
			deletion := func() wire.Statement {
				statement := conn.statement("DELETE FROM customers WHERE id = 1", "customers")
				statement.Cascade = true
				return statement
			}
			for _, change := range []string{
				orders,
				"CREATE TRIGGER late AFTER DELETE ON customers FOR EACH ROW DELETE FROM orders",
				"DROP TRIGGER late; CREATE TRIGGER late AFTER DELETE ON customers FOR EACH ROW SET @x = 1",
			} {
				statement := deletion()
				approved, err := conn.Definitions(t.Context(), statement)
				testkit.NoError(t, err)
				statement.Hash = approved.Hash
				db.Exec(t, change)
				_, err = conn.write(statement)
				wantError(t, err, wire.ErrStale)
				conn.reload()
			}
			wantValue(t, db, namesSQL, "Ada,Bo,Cy")

			far.Exec(t, "CREATE TABLE bills (c int, FOREIGN KEY (c) REFERENCES "+db.Name+".customers (id) ON DELETE SET NULL)")
			_, err := conn.Definitions(t.Context(), deletion())
			wantError(t, err, wire.ErrStale)
			conn.reload()
			want := []catalog.ForeignKey{{Columns: []string{"c"}, Target: conn.relation("customers").Name, TargetColumns: []string{"id"}, OnDelete: catalog.Clear}}
			if len(conn.catalog.Outside) != 1 || conn.catalog.HidesKeys || !cmp.Equal(conn.catalog.Outside[0].ForeignKeys, want) {
				t.Errorf("outside: %v; keys hidden: %t", conn.catalog.Outside, conn.catalog.HidesKeys)
			}
			_, err = conn.Definitions(t.Context(), deletion())
			testkit.NoError(t, err)
		})
	}
}

func TestWhichMariaDBNamesTriggersToWriters(t *testing.T) {
	for version, want := range map[int]bool{
		100625: false, 101115: false, 101116: true, 110206: false, 110409: false, 110410: true, 110702: false,
		110805: false, 110806: true, 120102: false, 120202: true, 120300: false, 120301: true, 130001: true,
	} {
		if namesTriggersToWriters(version) != want {
			t.Errorf("%d: want %t", version, want)
		}
	}
}
