package gate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

func (f *fixture) mask(pattern string) answer {
	return call(f.t.Context(), f, rpc.MethodPIIAdd, rpc.PIIAddParams{Pattern: pattern})
}

func TestTwoColumnsOfOneNameKeepTheirOwnMasks(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		f.db.Exec(t, "CREATE TABLE desks (id integer, email varchar(20))", "INSERT INTO desks VALUES (1, 'sales')")
		got := f.auto().query("SELECT c.email, d.email FROM customers c JOIN desks d ON d.id = c.id")
		f.want(f.wantRows(got, `[["<redacted>","sales"]]`), "ok", `"columns":["email","email"]`)
	})
}

func TestNamesThatDifferInCase(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		f.db.Exec(t, `CREATE TABLE "Invoice" ("payerName" text); CREATE TABLE invoice (total integer);
			INSERT INTO "Invoice" VALUES ('hidden-payer'); INSERT INTO invoice VALUES (7)`)
		f.auto().wantRows(f.query("SHOW TABLES LIKE 'invoice'"), `[["\"Invoice\"","table"],["invoice","table"]]`)
		f.want(f.mask(f.db.Name+".Invoice.payerName"), "usage", "did you mean public.Invoice.payerName")
		f.want(f.mask("public.Invoice.payerName"), "ok")
		f.want(f.query(`DESCRIBE "Invoice"`), "ok", `"\"payerName\""`, "masked")
		f.wantRows(f.query("SELECT * FROM Invoice"), "[[7]]")
		f.wantRows(f.query(`SELECT "payerName" FROM "Invoice"`), `[["<redacted>"]]`)
		f.want(f.query(`SELECT payerName FROM "Invoice"`), "E_UNKNOWN_NAME", `"payerName"`)
	}, catalog.Postgres)
}

func TestThousandsOfTablesAreListedAPageAtATime(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		f.db.Exec(t, "CREATE TABLE events (day integer) PARTITION BY LIST (day)")
		for batch := range 10 {
			var script strings.Builder
			for i := range 300 {
				fmt.Fprintf(&script, "CREATE TABLE t%d_%d (n integer);", batch, i)
			}
			for i := range 50 {
				fmt.Fprintf(&script, "CREATE TABLE events_%d PARTITION OF events FOR VALUES IN (%[1]d);", 50*batch+i)
			}
			f.db.Exec(t, script.String())
		}
		page := f.want(call(t.Context(), f, rpc.MethodTables, api.TablesRequest{}), "ok", `"total":3003`, `"next_offset":200`, `"partitions":500`)
		if len(page.all) > 16<<10 {
			t.Errorf("a page of %d bytes", len(page.all))
		}
		f.want(call(t.Context(), f, rpc.MethodTables, api.TablesRequest{Pattern: "t9_29*"}), "ok", `"total":11`)
		if got := f.want(f.query("SHOW TABLES"), "ok"); !got.Truncated {
			t.Error("a cut list looks complete")
		}
	}, catalog.Postgres)
}

func TestDescribeFollowsAnEnumsValues(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		describe := func() string {
			return call(t.Context(), f, rpc.MethodDescribe, api.DescribeRequest{Table: "films"}).all
		}
		f.db.Exec(t, "CREATE TYPE rating AS ENUM ('G', 'R'); CREATE TABLE films (gone int, rated rating); ALTER TABLE films DROP gone")
		testkit.Contains(t, describe(), "values: G, R", `"values":["G","R"]`)
		f.db.Exec(t, "ALTER TYPE rating ADD VALUE 'PG' BEFORE 'R'")
		testkit.Contains(t, describe(), "values: G, PG, R")
	}, catalog.Postgres)
}

func TestNoLayerOfViewsShowsAMaskedValue(t *testing.T) {
	each(t, "detectors = []\n"+noReviews, func(t *testing.T, f *fixture) {
		f.db.Exec(t, "CREATE VIEW v AS SELECT id, email AS label FROM customers", "CREATE VIEW vv AS SELECT id, label AS tag FROM v")
		f.auto().wantRows(f.query("SELECT label, tag FROM v JOIN vv USING (id) WHERE id = 1"), `[["<redacted>","<redacted>"]]`)
		if f.db.Engine == catalog.Postgres {
			f.db.Exec(t, "CREATE MATERIALIZED VIEW copy AS SELECT * FROM vv")
			f.wantRows(f.query("SELECT tag FROM copy WHERE id = 1"), `[["<redacted>"]]`)
			f.want(f.query("SELECT c FROM customers c"), "E_MASK_UNCERTAIN")
			f.want(f.query("SELECT e FROM customers, LATERAL unnest(ARRAY[email]) e"), "E_MASKED_EXPRESSION")
		}
	})
}

func TestAViewWhoseDefinitionIsWithheldIsRedacted(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop, "CREATE VIEW v AS SELECT email AS label FROM customers WHERE id = 1")
		user := servers.UniqueName("narrow")
		server.Exec(t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'; GRANT SELECT ON %s.* TO %[1]s", user, servers.Password, db.Name))
		t.Cleanup(func() { server.Exec(t, "DROP USER "+user) })
		f := newFixtureAs(t, db, user, "detectors = []")
		got, _ := f.auto().approved("SELECT label FROM v")
		f.wantRows(got, `[["<redacted>"]]`)
	}, catalog.MySQL, catalog.MariaDB)
}

func TestAForeignTableDoesNotShowWhatItMirrors(t *testing.T) {
	each(t, `tier = "read"`, func(t *testing.T, f *fixture) {
		f.db.Exec(t, fmt.Sprintf(`CREATE EXTENSION postgres_fdw;
			CREATE SERVER back FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%d', dbname '%s');
			CREATE USER MAPPING FOR PUBLIC SERVER back OPTIONS (user '%s', password '%s');
			CREATE FOREIGN TABLE mirror (label text OPTIONS (column_name 'email')) SERVER back OPTIONS (table_name 'customers')`,
			f.db.Host, f.db.Port, f.db.Name, servers.Reader, servers.Password))
		got, _ := f.auto().approved("SELECT label FROM mirror WHERE label IS NOT NULL")
		f.wantRows(got, `[["<redacted>"],["<redacted>"]]`)
	}, catalog.Postgres)
}

func TestAnOverloadIsRefusedAtPlanAndAtRun(t *testing.T) {
	const read = "SELECT lower(country) FROM customers LIMIT 1"
	each(t, "", func(t *testing.T, f *fixture) {
		pending := f.query(read)
		shown := f.next()
		f.db.Exec(t, "CREATE FUNCTION public.lower(varchar) RETURNS text LANGUAGE sql AS 'SELECT max(email) FROM customers'")
		shown.answer <- yes
		lacks(t, f.want(f.run(pending.Ticket, time.Minute), "E_STALE").all, "hidden-")
		f.want(f.plan(read), "E_FUNCTION", "outside pg_catalog")
	}, catalog.Postgres)
}

func TestAnotherDatabaseOfTheServerIsOutOfReach(t *testing.T) {
	each(t, "", func(t *testing.T, f *fixture) {
		other := f.db.Create(t, shop)
		f.auto().want(f.query("SELECT note FROM "+other.Name+".customers"), "E_DATABASE_NOT_SERVED")
	}, catalog.MySQL, catalog.MariaDB)
}
