package mysql

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestRefusedLogins(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		target := server.Target(servers.Reader)
		target.Database = "absent"
		if _, err := Connect(t.Context(), target); err == nil || !strings.Contains(err.Error(), "does not exist") {
			t.Errorf("got %v", err)
		}
		target.Password = secret.New([]byte("wrong"))
		_, err := Connect(t.Context(), target)
		wantError(t, err, wire.ErrLoginRefused)

		target = account(t, server.Create(t), "SELECT ON DB.*")
		server.Exec(t, "ALTER USER "+target.User+" PASSWORD EXPIRE")
		if _, err := Connect(t.Context(), target); err == nil || !strings.Contains(err.Error(), "has expired") {
			t.Errorf("got %v", err)
		}
	})
}

// One private server an engine serves every test that needs TLS, plugins or hostile defaults.
func TestOnAServerOfOurOwn(t *testing.T) {
	settings := map[catalog.Engine][]string{
		catalog.MySQL:   {"loose-explain-format=TREE"},
		catalog.MariaDB: {"plugin-load-add=auth_ed25519", "lower-case-table-names=1"},
	}
	onBoth(t, func(t *testing.T, shared *servers.Server) {
		t.Parallel()
		server := servers.Start(t, shared.Engine, servers.Options{TLS: true, Settings: settings[shared.Engine]})
		t.Run("logins", func(t *testing.T) { testLogins(t, server) })
		t.Run("defaults", func(t *testing.T) { testHostileDefaults(t, server) })
	})
}

func testLogins(t *testing.T, server *servers.Process) {
	const password = `a@b:c/d?e#f%2 'g\é `
	unchecked := func(name string) *tls.Config {
		return &tls.Config{InsecureSkipVerify: true, ServerName: name, RootCAs: server.TLSConfig(t).RootCAs}
	}
	routes := []struct {
		name    string
		trusted bool
		shape   func(*wire.Target)
	}{
		{"remote in clear", false, func(*wire.Target) {}},
		{"remote unverified", false, func(to *wire.Target) { to.TLS = &tls.Config{InsecureSkipVerify: true} }},
		{"remote, unasked, with a good certificate", true, func(to *wire.Target) { to.TLS = unchecked("localhost") }},
		{"remote with another's certificate", false, func(to *wire.Target) { to.TLS = unchecked("db.example") }},
		{"remote verified", true, func(to *wire.Target) { to.TLS, to.Verified = server.TLSConfig(t), true }},
		{"agreed", true, func(to *wire.Target) { to.Agreed = func(wire.WeakLogin) bool { return true } }},
		{"socket", true, func(to *wire.Target) {
			to.Trusted, to.Dial = true, func(ctx context.Context) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "unix", server.Socket())
			}
		}},
	}
	plugins := []struct {
		engine     catalog.Engine
		name, how  string
		needsTrust bool
	}{
		{catalog.MySQL, "caching_sha2_password", "BY %s", true},
		{catalog.MySQL, "sha256_password", "BY %s", true},
		{catalog.MariaDB, "mysql_native_password", "USING PASSWORD(%s)", false},
		{catalog.MariaDB, "ed25519", "USING PASSWORD(%s)", false},
	}
	for _, plugin := range plugins {
		for _, route := range routes {
			if plugin.engine != server.Engine {
				continue
			}
			target := server.Target(servers.UniqueName("user"))
			server.Exec(t, fmt.Sprintf("CREATE USER %s IDENTIFIED WITH %s "+plugin.how, target.User, plugin.name, quoteText(password)))
			target.Trusted, target.Password = false, secret.New([]byte(password))
			remote := target
			route.shape(&target)
			conn, err := Connect(t.Context(), target)
			if plugin.needsTrust && !route.trusted {
				if err == nil || !strings.Contains(err.Error(), `tls = "verify-full"`) {
					t.Errorf("%s, %s: got %v", plugin.name, route.name, err)
				}
				continue
			}
			if err != nil || conn.Server().Encrypted != (target.TLS != nil) {
				t.Fatalf("%s, %s: got %v", plugin.name, route.name, err)
			}
			testkit.NoError(t, conn.Close())
			if plugin.name == pluginCachingSHA2 {
				// The server has now cached the password, and asks only for a proof.
				open(t, remote)
			}
		}
	}
	server.Exec(t, "CREATE USER anyone")
	target := server.Target("anyone")
	if target.Password = (secret.Value{}); !open(t, target).Server().NoSecret {
		t.Error("a login with no password went unreported")
	}
}

func testHostileDefaults(t *testing.T, server *servers.Process) {
	db := server.Create(t, shop)
	modes := "ANSI,NO_BACKSLASH_ESCAPES,HIGH_NOT_PRECEDENCE,STRICT_ALL_TABLES"
	if server.Engine == catalog.MariaDB {
		modes += ",ORACLE,EMPTY_STRING_IS_NULL"
	}
	server.Exec(t, "SET GLOBAL TRANSACTION ISOLATION LEVEL SERIALIZABLE", "SET GLOBAL sql_mode = '"+modes+"', GLOBAL sql_select_limit = 1,"+
		" GLOBAL completion_type = 'RELEASE', GLOBAL init_connect = 'SET NAMES gbk'")
	target := db.Target(servers.Writer)
	target.TLS = server.TLSConfig(t)
	folds := server.Engine == catalog.MariaDB
	if folds {
		target.Database = strings.ToUpper(db.Name)
	}
	conn := open(t, target)
	if conn.catalog.FoldsTableNames != folds || conn.catalog.Database != db.Name {
		t.Errorf("catalog: %+v", conn.catalog)
	}
	if plan, err := conn.read(conn.statement("EXPLAIN SELECT name FROM customers WHERE id = 1")); err != nil || len(plan.columns) < 10 {
		t.Errorf("the plan is %s, %v", plan, err)
	}
	conn.want("name|1|a'b|1|1|;name|1|a'b|1|1|",
		`SELECT "name", 0 || 1, 'a\'b', NOT 1 BETWEEN 2 AND 3, char_length('数'), '' FROM customers WHERE id < 3`, "customers")
	_, err := conn.Explain(t.Context(), conn.statement("SELECT label FROM names", "names", "customers"))
	testkit.NoError(t, err)
	_, err = conn.write(conn.statement("UPDATE customers SET name = repeat('x', 41)", "customers"))
	wantState(t, err, "22001")

	// A read that took row locks would wait for this transaction.
	db.Exec(t, "BEGIN", "UPDATE customers SET name = 'Di' WHERE id = 3")
	defer db.Exec(t, "ROLLBACK")
	conn.want("Cy", "SELECT name FROM customers WHERE id = 3", "customers")
}
