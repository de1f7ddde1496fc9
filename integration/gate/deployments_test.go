package gate

import (
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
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
	f.auto().wantRows(f.query(readCustomers), maskedCustomers)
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
