package gate

import (
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/effect"
	"github.com/locksql/locksql/integration/servers"
)

func TestPostgresTakesTheLocksAndMakesTheRewritesThatTicketsName(t *testing.T) {
	db := servers.Get(t, catalog.Postgres).Create(t, shop, `ALTER TABLE orders ADD CONSTRAINT later CHECK (total > 0) NOT VALID;
		CREATE UNIQUE INDEX by_total ON orders (total); CREATE TABLE seen (locks text[], rewritten boolean)`)
	modes := map[string]string{
		"(ACCESS EXCLUSIVE)": "AccessExclusive", "(SHARE)": "Share", "(SHARE ROW EXCLUSIVE)": "ShareRowExclusive",
		"(SHARE UPDATE EXCLUSIVE)": "ShareUpdateExclusive",
	}
	for _, ddl := range []string{
		"CREATE INDEX ON orders (total)", "DROP INDEX by_total", "REINDEX TABLE orders",
		"ALTER TABLE orders ADD COLUMN a text NOT NULL DEFAULT 'x, y'", "ALTER TABLE orders ADD a timestamptz DEFAULT now()",
		"ALTER TABLE ONLY public.orders ADD a uuid DEFAULT gen_random_uuid()", "ALTER TABLE orders ADD a bigserial",
		"ALTER TABLE orders ADD a int GENERATED ALWAYS AS (total * 2) STORED", `ALTER TABLE "orders" DROP COLUMN total`,
		"ALTER TABLE orders ALTER total TYPE bigint", "ALTER TABLE orders ALTER COLUMN total SET NOT NULL",
		"ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers (id)",
		"ALTER TABLE orders ADD CONSTRAINT c FOREIGN KEY (customer_id) REFERENCES customers (id) NOT VALID",
		"ALTER TABLE orders ADD CHECK (total > 1)", "ALTER TABLE orders ADD UNIQUE USING INDEX by_total",
		"ALTER TABLE orders VALIDATE CONSTRAINT later", "ALTER TABLE orders ALTER total SET STATISTICS 10",
		"ALTER TABLE orders SET UNLOGGED", "ALTER TABLE orders DISABLE TRIGGER USER", "ALTER TABLE orders RENAME total TO sum",
	} {
		// The inner block is rolled back, and its variables are not.
		db.Exec(t, `DO $do$ DECLARE file oid := pg_relation_filenode('orders'); locks text[]; rewritten boolean; BEGIN
			BEGIN `+ddl+`;
				locks := ARRAY(SELECT mode FROM pg_locks WHERE relation = 'orders'::regclass AND pid = pg_backend_pid());
				rewritten := pg_relation_filenode('orders') <> file;
				RAISE SQLSTATE 'LS001';
			EXCEPTION WHEN SQLSTATE 'LS001' THEN END;
			DELETE FROM seen; INSERT INTO seen VALUES (locks, rewritten); END $do$`)
		strongest := db.Value(t, `SELECT mode FROM unnest('{AccessExclusive,Exclusive,ShareRowExclusive,Share,ShareUpdateExclusive}'::text[])
			WITH ORDINALITY m (mode, n), seen WHERE mode || 'Lock' = ANY (locks) ORDER BY n LIMIT 1`)
		said, rewritten := effect.Costs(catalog.Postgres, ddl)[0].Does, db.Value(t, "SELECT rewritten FROM seen") == "true"
		if modes[said[strings.LastIndex(said, "("):]] != strongest || strings.HasPrefix(said, "rewrites") != rewritten {
			t.Errorf("%s takes %s, and rewrites: %t; we say that it %s", ddl, strongest, rewritten, said)
		}
	}
}

func TestMySQLBlocksWritesWhereTicketsSaySo(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		for _, ddl := range []string{
			"ALTER TABLE orders ADD COLUMN a integer", "ALTER TABLE orders DROP COLUMN total", "ALTER TABLE orders ADD INDEX (total)",
			"ALTER TABLE orders RENAME COLUMN total TO sum", "ALTER TABLE orders MODIFY total bigint", "ALTER TABLE orders FORCE",
			"ALTER TABLE orders ADD CHECK (total > 0)", "ALTER TABLE orders DROP PRIMARY KEY",
			"ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers (id)",
			"ALTER TABLE orders ADD a integer AS (total * 2) STORED", "ALTER TABLE customers ADD FULLTEXT (note)",
		} {
			f := newFixture(t, server.Create(t, shop), ddlTier)
			got, _ := f.approved(ddl + ", LOCK = NONE")
			said := effect.Costs(server.Engine, ddl)[0].Does
			if strings.Contains(said, "blocks writes") != (got.outcome != "ok") {
				t.Errorf("%s with no lock gives %s; we say that it %s", ddl, got.all, said)
			}
		}
	}, catalog.MySQL, catalog.MariaDB)
}
