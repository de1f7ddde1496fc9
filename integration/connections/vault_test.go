package connections

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

const vaultToken = "root-" + marker

func startVault(t *testing.T) (stop func()) {
	address := loopback(testkit.Get(servers.FreePort())(t))
	t.Setenv("VAULT_ADDR", "http://"+address)
	t.Setenv("VAULT_TOKEN", vaultToken)
	stop = serve(t, "tcp", address, exec.Command(program(t, "vault"), "server", "-dev", "-dev-no-store-token",
		"-dev-listen-address="+address, "-dev-root-token-id="+vaultToken))
	testkit.Eventually(t, "Vault is ready", func() bool { return exec.Command("vault", "kv", "put", "secret/empty", "note=none").Run() == nil })
	return stop
}

func TestVault(t *testing.T) {
	f := newFixture(t)
	db := servers.Start(t, catalog.Postgres, servers.Options{}).Create(t)
	stop := startVault(t)
	run(t, "vault", "secrets", "enable", "database")
	run(t, "vault", "write", "database/config/shop", "plugin_name=postgresql-database-plugin", "allowed_roles=*", "username="+servers.Admin, "password="+servers.Password,
		"connection_url=postgresql://{{username}}:{{password}}@"+db.Address()+"/postgres?sslmode=disable")
	run(t, "vault", "write", "database/roles/ro", "db_name=shop", "default_ttl=3s",
		`creation_statements=CREATE ROLE "{{name}}" LOGIN PASSWORD '{{password}}' IN ROLE pg_read_all_data`)
	run(t, "vault", "kv", "put", "secret/full", "username="+servers.Writer, "password="+servers.Password)
	run(t, "vault", "kv", "put", "secret/bare", "password="+servers.Password)

	// The CLI's arguments land in the home directory, which is searched for secrets.
	spy := t.TempDir()
	testkit.NoError(t, os.Rename(writeScript(t, spy, `echo "$@" >>"$HOME/argv"; exec `+program(t, "vault")+` "$@"`), spy+"/vault"))
	t.Setenv("PATH", spy+":"+os.Getenv("PATH"))

	withUser := func(secretPath string) string {
		return settings(db, "127.0.0.1", `credentials = "vault"`, fmt.Sprintf("vault_path = %q", secretPath))
	}
	from := func(secretPath string) string { return strings.Replace(withUser(secretPath), `user = "reader"`, "", 1) }
	token, wrong := []string{"Vault token for http://127.0.0.1", vaultToken}, []string{"Vault token", wrongSecret}

	s := f.open(from("database/creds/ro"), slices.Concat(wrong, token)...)
	first := s.User()
	wantText(t, f.screen(), "user "+first+" · lease 3s")
	testkit.Eventually(t, "the lease is replaced, with no question", func() bool {
		return testkit.Get(f.value(t.Context(), s, "SELECT current_user"))(t) != first
	})
	wantText(t, f.audited(), s.User())

	if user := f.open(from("secret/data/full"), token...).User(); user != servers.Writer {
		t.Errorf("user %s", user)
	}
	f.open(withUser("secret/data/bare"), token...)
	f.fails("not the profile's user", withUser("secret/data/full"), token...)
	f.fails("unexpected secret format", from("secret/data/empty"), token...)
	f.fails("invalid path", from("secret/data/none"), token...)
	f.fails("invalid path", from("nowhere/creds/ro"), token...)
	f.fails("invalid role", from("database/creds/none"), token...)
	// The valid token in the environment is never used.
	f.fails("Vault refused", from("secret/data/full"), slices.Concat(wrong, []string{"Vault token", ""}, wrong)...)
	wantText(t, string(testkit.Get(os.ReadFile(f.home+"/argv"))(t)), "read -format=json -- database/creds/ro")
	stop()
	f.fails("unreachable", from("secret/data/full"), token...)
	t.Setenv("PATH", t.TempDir())
	f.fails("vault CLI not found", from("secret/data/full"))
}

func TestALeaseThatIsRevokedWithItsTokenIsReplaced(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		f, db := newFixture(t), server.Create(t, notes)
		startVault(t)
		plugin, url := "mysql", "{{username}}:{{password}}@tcp("+db.Address()+")/"
		create := "CREATE USER '{{name}}'@'%' IDENTIFIED BY '{{password}}'; GRANT SELECT ON " + db.Name + ".notes TO '{{name}}'@'%'"
		if db.Engine == catalog.Postgres {
			plugin, url = "postgresql", "postgresql://{{username}}:{{password}}@"+db.Address()+"/"+db.Name+"?sslmode=disable"
			create = `CREATE ROLE "{{name}}" LOGIN PASSWORD '{{password}}'; GRANT SELECT ON notes TO "{{name}}"`
		}
		run(t, "vault", "secrets", "enable", "database")
		run(t, "vault", "write", "database/config/shop", "plugin_name="+plugin+"-database-plugin", "allowed_roles=*",
			"username="+servers.Admin, "password="+servers.Password, "connection_url="+url)
		run(t, "vault", "write", "database/roles/ro", "db_name=shop", "default_ttl=1h", "creation_statements="+create)
		t.Cleanup(func() { run(t, "vault", "lease", "revoke", "-sync", "-prefix", "database/creds") })

		token := run(t, "vault", "token", "create", "-field=token")
		profile := asUser("", settings(db, "127.0.0.1", `credentials = "vault"`, `vault_path = "database/creds/ro"`))
		s := f.open(profile, "Vault token", token)
		first, users := s.User(), "mysql.user WHERE user"
		if db.Engine == catalog.Postgres {
			users = "pg_roles WHERE rolname"
		}
		run(t, "vault", "token", "revoke", token)
		testkit.Eventually(t, "the account is gone", func() bool { return db.Value(t, "SELECT count(*) FROM "+users+" = '"+first+"'") == "0" })

		f.expect("Vault token", vaultToken)
		if got := testkit.Get(f.value(t.Context(), s, "SELECT count(*) FROM notes"))(t); got != "0" || s.User() == first {
			t.Errorf("read %q as %s", got, s.User())
		}
	}, catalog.Postgres, catalog.MariaDB)
}
