package mysql

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func TestCatalog(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop, "CREATE TABLE `it's \\ a``b` (a int)", `
			CREATE TABLE orders (
				id bigint PRIMARY KEY AUTO_INCREMENT, customer int NOT NULL, total decimal(9,2) DEFAULT 1.50 COMMENT 'in euros',
				paid bool, état varchar(9), shout varchar(20) AS (concat(état, ' it''s \\ é')), hidden date INVISIBLE,
				UNIQUE KEY pair (customer, total), FOREIGN KEY (customer) REFERENCES customers (id)) COMMENT 'sales';
			CREATE TABLE Orders2 (a int, b int AUTO_INCREMENT, PRIMARY KEY (b, a)) ENGINE = MyISAM;
			CREATE TABLE merged (a int, b int NOT NULL) ENGINE = MRG_MyISAM;
			CREATE TABLE events (day date) PARTITION BY HASH (year(day)) PARTITIONS 2`)
		db.Analyze(t)
		conn := open(t, db.Target(servers.Reader))

		want := &catalog.Relation{
			Name: catalog.Name{Schema: db.Name, Table: "orders"}, Kind: catalog.Table, Comment: "sales",
			Columns: []catalog.Column{
				{Name: "id", Kind: catalog.KindInteger, GeneratedKey: true},
				{Name: "customer", Kind: catalog.KindInteger},
				{Name: "total", Kind: catalog.KindDecimal, Nullable: true, Default: "1.50", Comment: "in euros"},
				{Name: "paid", Kind: catalog.KindBoolean, Nullable: true},
				{Name: "état", Kind: catalog.KindText, Nullable: true},
				{Name: "shout", Kind: catalog.KindText, Nullable: true},
				{Name: "hidden", Kind: catalog.KindTemporal, Nullable: true, Invisible: true},
			},
			Indexes: []catalog.Index{
				{Name: "PRIMARY", Columns: []string{"id"}, Unique: true, Primary: true, Clustered: true},
				{Name: "pair", Columns: []string{"customer", "total"}, Unique: true},
			},
			ForeignKeys: []catalog.ForeignKey{
				{Columns: []string{"customer"}, Target: catalog.Name{Schema: db.Name, Table: "customers"}, TargetColumns: []string{"id"}},
			},
		}
		orders := conn.relation("orders")
		if diff := cmp.Diff(want, orders, cmpopts.IgnoreFields(catalog.Column{}, "Type", "Generated"),
			cmpopts.IgnoreFields(catalog.Relation{}, "Fingerprint", "EstimatedRows"), cmpopts.IgnoreTypes([]catalog.Comparison{})); diff != "" {
			t.Error(diff)
		}
		if got := strings.Replace(orders.Columns[5].Generated, "_utf8mb4", "", 1); got != "concat(`état`,' it\\'s \\\\ é')" {
			t.Errorf("generated as %s", got)
		}
		if view := conn.relation("names"); view.Kind != catalog.View || !strings.HasPrefix(view.Definition, "select `"+db.Name) {
			t.Errorf("view: %+v", view)
		}
		if old := conn.relation("Orders2"); !old.NoRollback || old.Columns[1].GeneratedKey || conn.relation("merged").Kind != catalog.Foreign {
			t.Errorf("other engines: %+v, %+v", old, conn.relation("merged"))
		}
		if key := conn.relation("events").PartitionKey; !slices.Equal(key, []string{"year(`day`)"}) {
			t.Errorf("partitioned by %q", key)
		}
		if rows := conn.relation("customers").EstimatedRows; rows != 3 {
			t.Errorf("estimated %d rows", rows)
		}
		// Each relation read alone must match the same read in bulk.
		for _, relation := range conn.catalog.Relations {
			conn.want("0", "SELECT count(*) FROM "+syntax.MySQL.QuoteName(relation.Table)+" WHERE false", relation.Table)
		}
	})
}

func TestABrokenViewHarmsOnlyItself(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		conn := open(t, server.Create(t, shop, "ALTER TABLE customers DROP name").Target(servers.Reader))
		conn.want("3", "SELECT count(*) FROM customers", "customers")
		_, err := conn.read(conn.statement("SELECT label FROM names", "names"))
		wantState(t, err, "42P01")
	})
}

// A statement of many relations makes a pipeline that no socket buffer holds.
func TestALongPipelineDoesNotStall(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		conn := open(t, server.Create(t, shop).Target(servers.Reader))
		conn.want("1000000", "SELECT length('"+strings.Repeat("x", 1_000_000)+"')", slices.Repeat([]string{"customers"}, 5000)...)
	})
}

func TestCatalogOfSeveralDatabases(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		first, second := server.Create(t, shop), server.Create(t, "CREATE TABLE elsewhere (a int)")
		target := account(t, first, "SELECT ON DB.*", "SELECT ON "+second.Name+".*")
		conn := open(t, target)
		if got := conn.catalog; len(got.Relations) != 2 || !slices.Equal(got.SearchPath, []string{first.Name}) || !slices.Equal(got.OtherDatabases, []string{second.Name}) {
			t.Errorf("one database: %+v", got)
		}
		target.Database, target.AllDatabases = "", true
		conn = open(t, target)
		names, err := conn.Databases(t.Context())
		if got := conn.catalog; err != nil || len(names) != 2 || len(got.Relations) != 3 || got.SearchPath != nil || got.OtherDatabases != nil {
			t.Errorf("all databases: %q, %+v, %v", names, got, err)
		}
	})
}

func TestPrivileges(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db, role := server.Create(t, shop), servers.UniqueName("role")
		inner, reading := role+"_inner", role+"_reading"
		db.Exec(t, "CREATE ROLE "+role, "CREATE ROLE "+inner, "CREATE ROLE "+reading, "GRANT "+inner+" TO "+role,
			"GRANT DELETE ON "+db.Name+".* TO "+inner, "GRANT SELECT ON "+db.Name+".* TO "+reading,
			"GRANT PROCESS, REPLICATION CLIENT ON *.* TO "+reading)
		t.Cleanup(func() { db.Exec(t, "DROP ROLE "+role+", "+inner+", "+reading) })

		// All that this account can do comes from its default role, which it must still have after the audit.
		analyst := account(t, db, reading)
		db.Exec(t, "SET DEFAULT ROLE "+reading+map[catalog.Engine]string{catalog.MySQL: " TO ", catalog.MariaDB: " FOR "}[db.Engine]+analyst.User)
		conn := open(t, analyst)
		if privileges, err := conn.Privileges(t.Context()); err != nil || privileges != nil {
			t.Errorf("a role that only reads: %v, %v", privileges, err)
		}
		conn.want("3", "SELECT count(*) FROM customers", "customers")

		target := account(t, db, "SELECT, SHOW VIEW, DROP ON DB.*", "UPDATE (name, note), SELECT (id) ON DB.customers", "FILE ON *.*", role)
		db.Exec(t, "GRANT SELECT ON names TO "+target.User+" WITH GRANT OPTION", "GRANT "+reading+" TO "+target.User+" WITH ADMIN OPTION")
		privileges, err := open(t, target).Privileges(t.Context())
		testkit.NoError(t, err)
		var got []string
		for _, privilege := range privileges {
			got = append(got, privilege.Tier.String()+": "+strings.NewReplacer("`", "", "@`%`", "", db.Name, "db", role, "r").Replace(privilege.Description))
		}
		slices.Sort(got)
		want := []string{
			"admin: ADMIN OPTION on the role r_reading", "admin: FILE on *.*", "admin: GRANT OPTION on db.names",
			"ddl: DROP on db.*", "write: DELETE on db.*", "write: UPDATE on db.customers",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestTheSuggestedAccountOnlyReads(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db, user := server.Create(t, shop), servers.UniqueName("user")
		script := open(t, db.Target(servers.Writer)).ReadOnlyAccountSQL()
		db.Exec(t, strings.NewReplacer("locksql_reader", user, "choose a password", servers.Password).Replace(script))
		t.Cleanup(func() { db.Exec(t, "DROP USER "+user) })
		conn := open(t, db.Target(user))
		if privileges, err := conn.Privileges(t.Context()); err != nil || privileges != nil || conn.relation("names").Definition == "" {
			t.Errorf("got %v, %v, and the view %+v", privileges, err, conn.relation("names"))
		}
	})
}

func BenchmarkCatalogOf5000Tables(b *testing.B) {
	for _, engine := range []catalog.Engine{catalog.MySQL, catalog.MariaDB} {
		b.Run(string(engine), func(b *testing.B) {
			db := servers.Get(b, engine).Create(b)
			for i := range 5000 {
				db.Exec(b, fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY, a text, b date, c int, d varchar(9), KEY (c))", i))
			}
			conn := open(b, db.Target(servers.Reader))
			for b.Loop() {
				conn.reload()
			}
		})
	}
}
