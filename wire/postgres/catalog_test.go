package postgres

import (
	"slices"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestCatalog(t *testing.T) {
	db := create(t, shop, `
CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN feeling AS mood; CREATE DOMAIN cents AS int; CREATE DOMAIN price AS cents; CREATE TYPE pair AS (a int);
CREATE EXTENSION citext;
CREATE TABLE "Invoice" (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, gone int, "payerId" int NOT NULL REFERENCES customers, total price DEFAULT 0,
	twice int GENERATED ALWAYS AS (total * 2) STORED, mood feeling, tags text[], mail citext, number serial);
ALTER TABLE "Invoice" DROP gone, ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON "Invoice" USING ("payerId" = 1);
CREATE UNIQUE INDEX partial ON "Invoice" (total, lower(mail::text)) INCLUDE (id) WHERE total > 0;
COMMENT ON TABLE "Invoice" IS 'bills'; COMMENT ON COLUMN "Invoice".total IS 'in cents';
CREATE SCHEMA logs;
CREATE TABLE logs.events ("At" date, note text) PARTITION BY RANGE ("At", lower(note));
CREATE TABLE logs.events_rest PARTITION OF logs.events DEFAULT;
CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM logs.events;
CREATE FUNCTION logs.lower(int) RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION unnest(name[]) RETURNS SETOF name LANGUAGE sql AS 'SELECT (1 / 0)::text::name';
CREATE TEMP TABLE scratch (x int);
ANALYZE customers`)
	c := connect(t, db.Target(servers.Reader))
	var names []string
	for _, relation := range c.catalog.Relations {
		names = append(names, relation.String()+" "+string(relation.Kind))
	}
	same(t, "relations", names, []string{"logs.events table", "logs.events_rest table", "public.Invoice table",
		"public.counted materialized view", "public.customers table", "public.names view"})
	same(t, "place", append(c.catalog.SearchPath, c.catalog.Database), []string{"public", db.Name})
	same(t, "on the path", []bool{c.catalog.Overloads["lower"][0].OnPath, c.catalog.Overloads["unnest"][0].OnPath}, []bool{false, true})
	same(t, "types", c.catalog.Types, map[string]catalog.TypeKind{"mood": catalog.KindEnum, "feeling": catalog.KindText,
		"cents": catalog.KindInteger, "price": catalog.KindInteger, "pair": catalog.KindUnknown, "citext": catalog.KindText})

	invoice := c.relation("Invoice")
	same(t, "Invoice", *invoice, catalog.Relation{
		Name: catalog.Name{Schema: "public", Table: "Invoice"}, Kind: catalog.Table, Comment: "bills", EstimatedRows: -1, Fingerprint: invoice.Fingerprint,
		FilteredBy: []catalog.Name{invoice.Name},
		Columns: []catalog.Column{
			{Name: "id", Type: "integer", Kind: catalog.KindInteger, GeneratedKey: true},
			{Name: "payerId", Type: "integer", Kind: catalog.KindInteger},
			{Name: "total", Type: "price", Kind: catalog.KindInteger, Nullable: true, Default: "0", Comment: "in cents"},
			{Name: "twice", Type: "integer", Kind: catalog.KindInteger, Nullable: true, Generated: "((total)::integer * 2)"},
			{Name: "mood", Type: "feeling", Kind: catalog.KindEnum, Nullable: true},
			{Name: "tags", Type: "text[]", Nullable: true},
			{Name: "mail", Type: "citext", Kind: catalog.KindText, Nullable: true},
			{Name: "number", Type: "integer", Kind: catalog.KindInteger, Default: `nextval('"Invoice_number_seq"'::regclass)`},
		},
		Indexes: []catalog.Index{
			{Name: "Invoice_pkey", Columns: []string{"id"}, Unique: true, Primary: true},
			{Name: "partial", Columns: []string{"total", "lower(mail::text)"}, Predicate: "((total)::integer > 0)", Excludes: true, HoldsMore: true},
		},
		ForeignKeys: []catalog.ForeignKey{{Columns: []string{"payerId"}, Target: c.relation("customers").Name, TargetColumns: []string{"id"}}},
		RowPolicies: []string{`("payerId" = 1)`},
	})
	customers, partition := c.relation("customers"), c.relation("events_rest")
	same(t, "serial key and estimate", customers.Columns[0].GeneratedKey && customers.EstimatedRows == 3, true)
	same(t, "partition key", c.relation("events").PartitionKey, []string{`"At"`, "lower(note)"})
	same(t, "partition", partition.IsPartition && slices.Equal(partition.Parents, []catalog.Name{{Schema: "logs", Table: "events"}}), true)
	for _, view := range []string{"names", "counted"} {
		_, err := syntax.ParseView(syntax.Postgres, c.relation(view).Definition)
		testkit.NoError(t, err)
	}
	databases, err := c.Databases(t.Context())
	testkit.NoError(t, err)
	same(t, "listed", slices.Contains(databases, db.Name) && !slices.Contains(databases, "template1"), true)
}

func TestPrivileges(t *testing.T) {
	server := servers.Get(t, catalog.Postgres)
	user, group := servers.UniqueName("user"), servers.UniqueName("group")
	server.Exec(t, "CREATE ROLE "+group, "CREATE ROLE "+user+" LOGIN NOINHERIT PASSWORD '"+servers.Password+"' IN ROLE "+group)
	t.Cleanup(func() { server.Exec(t, "DROP ROLE "+user+", "+group) })
	db := server.Create(t, shop, "REVOKE CREATE ON SCHEMA public FROM PUBLIC; GRANT SELECT ON customers TO "+user)
	check := func(user string, want ...wire.Privilege) {
		t.Helper()
		got, err := connect(t, db.Target(user)).Privileges(t.Context())
		testkit.NoError(t, err)
		same(t, "privileges of "+user, got, want)
	}
	check(user)
	// As pg_cron and pg_net do.
	db.Exec(t, "ALTER ROLE "+user+" BYPASSRLS", `CREATE EXTENSION tablefunc; CREATE TABLE runs (id serial);
		ALTER EXTENSION tablefunc ADD TABLE runs; ALTER EXTENSION tablefunc ADD SEQUENCE runs_id_seq;
		GRANT SELECT, DELETE ON runs TO PUBLIC; GRANT ALL ON runs_id_seq TO PUBLIC`)
	check(user)
	db.Exec(t, "GRANT INSERT ON runs TO "+user, "GRANT TRUNCATE ON customers TO PUBLIC")
	check(user, wire.Privilege{Description: "TRUNCATE on public.customers", Tier: syntax.TierDDL},
		wire.Privilege{Description: "INSERT on public.runs", Tier: syntax.TierWrite})
	db.Exec(t, "DROP EXTENSION tablefunc", "REVOKE TRUNCATE ON customers FROM PUBLIC")
	check(servers.Reader)
	check(servers.Admin, wire.Privilege{Description: "SUPERUSER", Tier: syntax.TierAdmin})
	db.Exec(t, "GRANT UPDATE (name) ON customers TO "+user, "GRANT DELETE ON customers, names TO "+group,
		"GRANT CREATE ON SCHEMA public TO "+user, "ALTER ROLE "+group+" REPLICATION", "GRANT pg_read_server_files TO "+group)
	check(user,
		wire.Privilege{Description: "REPLICATION", Tier: syntax.TierAdmin},
		wire.Privilege{Description: "the role pg_read_server_files", Tier: syntax.TierAdmin},
		wire.Privilege{Description: "CREATE in the schema public", Tier: syntax.TierDDL},
		wire.Privilege{Description: "DELETE on public.customers and 1 more", Tier: syntax.TierWrite},
		wire.Privilege{Description: "UPDATE on public.customers", Tier: syntax.TierWrite})
}

func BenchmarkCatalogOf5000Tables(b *testing.B) {
	db := create(b, `DO $$ BEGIN FOR i IN 1..5000 LOOP
		EXECUTE format('CREATE TABLE t%s (id int PRIMARY KEY, a int, b date, c varchar(9), d int DEFAULT 0, e bool, f int8, g uuid)', i); COMMIT; END LOOP; END $$`)
	c := connect(b, db.Target(servers.Reader))
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			c.reload()
		}
	})
	b.Run("compare after a commit", func(b *testing.B) {
		for b.Loop() {
			c.verified.forCatalog(c.catalog).all = false
			_, err := c.Changed(b.Context(), c.catalog)
			testkit.NoError(b, err)
		}
	})
	b.Run("hash", func(b *testing.B) {
		for b.Loop() {
			c.hashed(c.statement("DELETE FROM t1", "t1"))
		}
	})
	b.Run("privileges", func(b *testing.B) {
		for b.Loop() {
			_, err := c.Privileges(b.Context())
			testkit.NoError(b, err)
		}
	})
}
