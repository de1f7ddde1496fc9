package postgres

import (
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestOnlyPoliciesInForceCount(t *testing.T) {
	server := servers.Get(t, catalog.Postgres)
	user := servers.UniqueName("user")
	named := strings.NewReplacer("ME", user, "APP", user+"_app", "MAKER", user+"_maker").Replace
	server.Exec(t, named("CREATE ROLE APP; CREATE ROLE MAKER; CREATE ROLE ME LOGIN")+" PASSWORD '"+servers.Password+"'")
	t.Cleanup(func() { server.Exec(t, named("DROP ROLE ME, APP, MAKER")) })
	db := server.Create(t, shop, named(`ALTER TABLE customers ENABLE ROW LEVEL SECURITY; GRANT SELECT ON customers TO ME, APP;
		CREATE POLICY a ON customers TO APP USING (id <> 1); CREATE POLICY b ON customers TO ME USING (id <> 2);
		CREATE POLICY c ON customers FOR UPDATE USING (id <> 3); CREATE POLICY d ON customers TO MAKER USING (id <> 4)`))
	c := connect(t, db.Target(user))
	for _, test := range []struct{ change, want string }{
		{"SELECT", "2"},
		{"GRANT APP TO ME", "12"},
		{"GRANT UPDATE (name) ON customers TO APP", "123"},
		{"ALTER ROLE ME BYPASSRLS", ""},
		{"GRANT SELECT ON customers TO MAKER; ALTER VIEW names OWNER TO MAKER", "4"},
		{"ALTER TABLE customers OWNER TO MAKER", ""},
		{"ALTER TABLE customers FORCE ROW LEVEL SECURITY", "34"},
	} {
		statement := c.statement("SELECT id FROM customers", "customers")
		hashed := c.hashed(statement)
		db.Exec(t, named(test.change))
		if test.change != "SELECT" {
			wantError(t, c.Read(t.Context(), statement, &sink{}), wire.ErrStale)
			wantError(t, c.Read(t.Context(), hashed, &sink{}), wire.ErrStale)
			same(t, "changed", testkit.Get(c.Changed(t.Context(), c.catalog))(t), true)
		}
		c.reload()
		got := strings.NewReplacer("(id <> ", "", ")", "").Replace(strings.Join(c.relation("customers").RowPolicies, ""))
		same(t, "policies after "+test.change, got, test.want)
		c.rows("SELECT id FROM customers", "customers")
	}
}
