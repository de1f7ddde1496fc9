package gate

import (
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func TestAPoolOfOneSessionServesEveryKindOfRequest(t *testing.T) {
	pooled := *servers.Get(t, catalog.Postgres).Create(t, shop)
	pooled.Server = pooled.PgBouncer(t)
	servesEveryKindOfRequest(t, &pooled)
}

func TestPgpoolServesEveryKindOfRequest(t *testing.T) {
	t.Run("one server", func(t *testing.T) {
		pooled := *servers.Get(t, catalog.Postgres).Create(t, shop)
		pooled.Server = pooled.Pgpool(t, "")
		servesEveryKindOfRequest(t, &pooled)
	})
	// Pgpool-II would send all our reads and checks to the standby, which never gets the tables.
	t.Run("eager to balance", func(t *testing.T) {
		primary := servers.Start(t, catalog.Postgres, servers.Options{})
		pooled := *primary.Create(t)
		standby := primary.Standby(t).Server
		standby.Exec(t, "SELECT pg_wal_replay_pause()")
		pooled.Exec(t, shop)
		pooled.Server = pooled.Pgpool(t, "memory_cache_enabled = on\nwrite_function_list = 'nextval'", standby)
		servesEveryKindOfRequest(t, &pooled)
	})
}

func servesEveryKindOfRequest(t *testing.T, pooled *servers.Database) {
	f := newFixture(t, pooled, "tier = 'ddl'\n"+`limits = {statement_timeout = "2s", explain_rows_warn = 1000000000000000, explain_rows_refuse = 1000000000000000}`)

	// A ticket that waits holds no session, or the read would wait for it.
	pending := f.query(raise)
	f.auto().wantRows(f.briefly(readCustomers), maskedCustomers)
	got, _ := f.decide(pending, yes)
	f.want(got, "ok", `"affected":1`)
	f.wantStored(total, "11")

	got, _ = f.approved("SELECT id FROM customers WHERE email = 'hidden-ann'")
	f.wantRows(got, "[[1]]")
	got, _ = f.approved("ALTER TABLE customers ADD added text DEFAULT 'new'")
	f.want(got, "ok")
	f.wantRows(f.query("SELECT added FROM customers LIMIT 1"), `[["<redacted>"]]`)

	f.want(f.query("SELECT count(*) FROM generate_series(1, 9000) a, generate_series(1, 9000) b, generate_series(1, 9000) c"), "timeout")
	f.wantRows(f.query(total), "[[11]]")
}

func TestAStandbyServesReads(t *testing.T) {
	primary := servers.Start(t, catalog.Postgres, servers.Options{})
	replica := *primary.Create(t, shop)
	replica.Server = primary.Standby(t).Server
	f := newFixture(t, &replica, "")
	f.auto().wantRows(f.query(readCustomers), maskedCustomers)
	got, _ := f.approved("SELECT id FROM customers WHERE email = 'hidden-ann'")
	f.wantRows(got, "[[1]]")
}

func TestMariaDBsHistoryIsMaskedAsItsTable(t *testing.T) {
	db := servers.Get(t, catalog.MariaDB).Create(t, shop, `SET timestamp = 1000000000;
		ALTER TABLE customers ADD SYSTEM VERSIONING; CREATE VIEW seen AS SELECT id FROM customers;
		SET timestamp = 1500000000; UPDATE customers SET country = 'NL' WHERE id = 1; SET timestamp = DEFAULT;
		CREATE TABLE dated (id int, added timestamp(6) AS ROW START, ended timestamp(6) AS ROW END,
			PERIOD FOR SYSTEM_TIME (added, ended)) WITH SYSTEM VERSIONING`)
	f := newFixture(t, db, "tier = 'write'\nmasked_reads = 'refuse'").auto()
	const was, is = `["BE","<redacted>"]`, `["NL","<redacted>"]`
	for period, rows := range map[string]string{
		"AS OF TIMESTAMP '2010-01-01 00:00:00'":              was,
		"AS OF now() - INTERVAL 1 DAY":                       is,
		"FROM '2005-01-01' TO '2006-01-01'":                  was,
		"BETWEEN TIMESTAMP '2005-01-01 00:00:00' AND now(6)": was + "," + is,
		"ALL": was + "," + is,
	} {
		sql := "SELECT country, email FROM customers FOR SYSTEM_TIME " + period + " c WHERE c.id = 1 ORDER BY row_start"
		f.wantRows(f.query(sql), "["+rows+"]")
	}
	f.want(f.query("SELECT id FROM customers FOR SYSTEM_TIME AS OF (SELECT max(email) FROM customers)"), "E_MASKED_EXPRESSION")
	f.want(f.plan("SELECT id FROM dated FOR SYSTEM_TIME AS OF now() LIMIT 1"), "ok", "can steer")
	f.want(f.plan("SELECT id FROM seen FOR SYSTEM_TIME ALL LIMIT 1"), "ok", "can steer")
	got, _ := f.approved("UPDATE customers SET country = 'LU' WHERE id = 2")
	f.want(got, "ok", `"affected":1`)
}

func TestATicketForSomeRowsNamesNoPartition(t *testing.T) {
	db := servers.Get(t, catalog.Postgres).Create(t, `CREATE TABLE log (id int) PARTITION BY LIST (id);
		CREATE TABLE log_rest PARTITION OF log DEFAULT; INSERT INTO log VALUES (1)`)
	f := newFixture(t, db, "tier = 'ddl'")
	_, shown := f.approved("DELETE FROM log WHERE id = 1")
	lacks(t, shown.whole(), "below it")
	_, shown = f.approved("TRUNCATE log")
	testkit.Contains(t, shown.whole(), "below it, public.log_rest")
}
