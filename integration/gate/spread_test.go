package gate

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/rpc"
)

// No package of these exists where the tests install from. Each server needs the accounts of package servers.
var (
	citusNodes    = flag.String("citus", "", "the addresses of a Citus coordinator and its workers, apart by commas")
	timescaleNode = flag.String("timescale", "", "the address of a server that loads TimescaleDB")
)

const tightLimits = "limits = {explain_rows_warn = 5000, explain_rows_refuse = 50000}\n"

func serverAt(t *testing.T, address string) *servers.Server {
	if address == "" {
		t.Skip("needs a server of its own, named by a flag")
	}
	return testkit.Get(servers.At(catalog.Postgres, address))(t)
}

// wantVerdicts plans reads, to each of which it adds a LIMIT.
func (f *fixture) wantVerdicts(verdicts map[string]string) {
	f.t.Helper()
	for sql, want := range verdicts {
		got := f.plan(sql + " LIMIT 5")
		if got.Verdict != want && got.outcome != want {
			f.t.Errorf("%s: want %s, got %s", sql, want, got.all)
		}
	}
}

func TestOnCitus(t *testing.T) {
	name := servers.UniqueName("citus")
	var db *servers.Database
	for address := range strings.SplitSeq(*citusNodes, ",") {
		node := serverAt(t, address).CreateNamed(t, name, "CREATE EXTENSION citus")
		join := "citus_add_node"
		if db == nil {
			db, join = node, "citus_set_coordinator_host"
		}
		db.Exec(t, fmt.Sprintf("SELECT %s('%s', %d)", join, node.Host, node.Port))
	}
	db.Exec(t, shop, "CREATE TABLE notes (customer_id int, id int, note text, body text)",
		"CREATE INDEX ON notes (customer_id, note, id)", "SELECT create_distributed_table('notes', 'customer_id')",
		"INSERT INTO notes SELECT 1, g, 9000 - g, repeat('x', 900) FROM generate_series(1, 900) g",
		"SELECT create_reference_table('customers')", "ALTER TABLE orders DROP CONSTRAINT orders_pkey",
		"SELECT create_distributed_table('orders', 'customer_id')", "CREATE INDEX ON orders (id)",
		// All but three rows are one tenant's, and so in one shard.
		"INSERT INTO orders SELECT g, 7, g FROM generate_series(4, 100000) g", "VACUUM ANALYZE orders, notes",
		"ALTER DATABASE "+name+" SET citus.show_shards_for_app_name_prefixes = '*'")
	f := newFixtureAs(t, db, servers.Writer, "tier = 'write'\n"+tightLimits).auto()
	f.wantRows(f.query("SELECT id, email FROM customers WHERE id = 1"), `[[1,"<redacted>"]]`)
	f.wantVerdicts(map[string]string{
		"SELECT total FROM orders WHERE customer_id = 1":                  "OK",
		"SELECT total FROM orders WHERE id = 9":                           "OK",
		"SELECT total FROM orders":                                        "OK",
		"SELECT sum(total) FROM orders":                                   "E_COST",
		"SELECT count(*) FROM orders WHERE total + 1 = 9":                 "E_COST",
		"SELECT id FROM (SELECT id FROM orders ORDER BY total LIMIT 3) o": "E_COST",
	})
	shard := db.Value(t, "SELECT shard_name(logicalrelid, shardid) FROM pg_dist_shard WHERE logicalrelid = 'customers'::regclass")
	f.want(f.query("SELECT email FROM "+shard), "E_UNKNOWN_NAME")
	lacks(t, call(t.Context(), f, rpc.MethodTables, struct{}{}).all, shard)

	// On the worker, the index would give the rows in the order of their notes.
	f.wantRows(f.query("SELECT id FROM notes LIMIT 1 OFFSET 899"), "[[900]]")

	got, _ := f.approved("UPDATE orders SET total = 11 WHERE id = 1")
	f.want(got, "ok", `"affected":1`)
	f.wantStored(total, "11")
	f.want(f.plan("UPDATE orders SET total = 0 WHERE total + 1 = 9"), "E_COST")
}

func TestOnTimescaleDB(t *testing.T) {
	db := serverAt(t, *timescaleNode).Create(t, "CREATE EXTENSION timescaledb", `
		CREATE TABLE orders (at timestamptz NOT NULL, customer_id int, total int);
		CREATE TABLE customers (at timestamptz NOT NULL, id int, email text);
		SELECT create_hypertable('orders', 'at'), create_hypertable('customers', 'at', associated_schema_name => 'chunks');
		INSERT INTO orders SELECT timestamptz '2026-01-01' + g * interval '1 min', g % 10, g FROM generate_series(1, 100000) g;
		INSERT INTO customers VALUES ('2026-01-01', 1, 'hidden-bob'), ('2026-01-01', 2, 'hidden-ann');
		ALTER TABLE orders SET (timescaledb.compress, timescaledb.compress_segmentby = 'customer_id');
		SELECT compress_chunk(c) FROM show_chunks('orders', older_than => '2026-03-05') c`,
		`CREATE MATERIALIZED VIEW daily WITH (timescaledb.continuous) AS
			SELECT time_bucket('1 day', at), ascii(email) AS first_id, count(*) FROM customers GROUP BY 1, 2`, "ANALYZE")
	f := newFixtureAs(t, db, servers.Writer, "tier = 'write'\n"+tightLimits).auto()
	f.wantVerdicts(map[string]string{
		"SELECT total FROM orders ORDER BY at DESC":                            "OK",
		"SELECT total FROM orders WHERE customer_id = 1 AND at < '2026-01-03'": "OK",
		"SELECT sum(total) FROM orders":                                        "E_COST",
		"SELECT at FROM orders WHERE total = 9":                                "E_COST",
		"SELECT at FROM orders WHERE total + 1 = 9 ORDER BY at":                "E_COST",
	})
	f.wantRows(f.query("SELECT id FROM customers"), "[[1],[2]]")
	db.Exec(t, `ALTER TABLE customers SET (timescaledb.compress, timescaledb.compress_segmentby = 'email');
		SELECT compress_chunk(c) FROM show_chunks('customers') c`, "VACUUM")
	// The rows are now stored in the order of their e-mail addresses.
	f.wantRows(f.query("SELECT id FROM customers"), "[[1],[2]]")

	// 104 is the first letter of each address.
	for _, row := range db.Query(t, `SELECT oid::regclass, attname FROM pg_class JOIN pg_attribute ON attrelid = oid
		WHERE relkind IN ('r', 'v') AND attname IN ('email', 'first_id')`) {
		got := f.query("SELECT " + row[1] + " FROM " + row[0])
		if got.outcome == "pending" {
			got, _ = f.decide(got, yes)
		}
		lacks(t, string(got.Rows), "hidden-", "104")
	}
	for _, write := range []string{
		"UPDATE orders SET total = 0 WHERE customer_id = 1 AND at = timestamptz '2026-01-01 00:01'",
		"INSERT INTO orders VALUES ('2030-01-01', 1, 1)", // makes a chunk
	} {
		got, _ := f.approved(write)
		f.want(got, "ok", `"affected":1`)
	}
}
