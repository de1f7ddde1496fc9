package connections

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

// remoteHost never resolves; through a relay it makes a loopback server count as remote.
const remoteHost = "db.invalid"

func relayTo(t *testing.T, server *servers.Server) string {
	return fmt.Sprintf("proxy_command = [%q, \"-\", \"TCP:%s\"]", program(t, "socat"), server.Address())
}

func TestTLSModes(t *testing.T) {
	servers.Each(t, func(t *testing.T, shared *servers.Server) {
		server := servers.Start(t, shared.Engine, servers.Options{TLS: true})
		db := server.Create(t)
		ca := fmt.Sprintf("tls_ca = %q", filepath.Join(server.Dir, "ca.crt"))
		relay := relayTo(t, server.Server)
		for _, test := range []struct {
			name, settings, failure string
			clear                   bool
		}{
			{name: "loopback prefers TLS", settings: settings(db, "127.0.0.1")},
			{name: "disable", settings: settings(db, "127.0.0.1", `tls = "disable"`), clear: true},
			{name: "require takes any certificate", settings: settings(db, "127.0.0.1", `tls = "require"`)},
			{name: "verify-full names tls_ca", settings: settings(db, "127.0.0.1", `tls = "verify-full"`), failure: "tls_ca"},
			{name: "verify-full with the CA", settings: settings(db, "127.0.0.1", `tls = "verify-full"`, ca)},
			{name: "a remote host is verified by default", settings: settings(db, remoteHost, relay), failure: "tls_ca"},
			{name: "a wrong name fails verify-full", settings: settings(db, remoteHost, relay, ca), failure: "tls_server_name"},
			{name: "a wrong name passes verify-ca", settings: settings(db, remoteHost, relay, ca, `tls = "verify-ca"`)},
			{name: "tls_server_name", settings: settings(db, remoteHost, relay, ca, `tls_server_name = "localhost"`)},
		} {
			t.Run(test.name, func(t *testing.T) {
				f, answers := newFixture(t), password
				if !strings.Contains(test.settings, "tls_ca") {
					answers = loginTo(db)
				}
				if test.failure != "" {
					f.fails(test.failure, test.settings, password...)
				} else if encrypted := f.open(test.settings, answers...).Server().Encrypted; encrypted == test.clear {
					t.Errorf("encrypted = %t", encrypted)
				}
			})
		}
	}, servers.Networked...)
}

func TestClientCertificate(t *testing.T) {
	servers.Each(t, func(t *testing.T, shared *servers.Server) {
		server := servers.Start(t, shared.Engine, servers.Options{TLS: true})
		db := server.Create(t)
		if db.Engine == catalog.Postgres {
			rules := "local all all trust\nhostssl all reader 127.0.0.1/32 scram-sha-256 clientcert=verify-full\nhost all admin 127.0.0.1/32 scram-sha-256\n"
			testkit.NoError(t, os.WriteFile(filepath.Join(server.Dir, "data", "pg_hba.conf"), []byte(rules), 0o600))
			server.Restart(t)
		} else {
			for _, account := range server.Query(t, "SELECT host FROM mysql.user WHERE user = 'reader'") {
				server.Exec(t, fmt.Sprintf("ALTER USER reader@'%s' REQUIRE X509", account[0]))
			}
		}
		f := newFixture(t)
		key := filepath.Join(f.home, "client.key")
		testkit.NoError(t, os.WriteFile(key, testkit.Get(os.ReadFile(filepath.Join(server.Dir, "client.key")))(t), 0o644))
		withCertificate := settings(db, "127.0.0.1", fmt.Sprintf("tls_cert = %q", filepath.Join(server.Dir, "client.crt")), `tls_key = "~/client.key"`)

		f.fails("chmod 600", withCertificate)
		testkit.NoError(t, os.Chmod(key, 0o600))
		f.open(withCertificate, loginTo(db)...)

		tries := 3 // MySQL words a missing certificate as it does a wrong password
		if db.Engine == catalog.Postgres {
			tries = 1
		}
		f.fails("cannot connect", settings(db, "127.0.0.1"), slices.Repeat(password, tries)...)
	}, servers.Networked...)
}

func TestRequiredTLSIsNotDowngraded(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		newFixture(t).fails("TLS", settings(server.Create(t), "127.0.0.1", `tls = "require"`), password...)
	}, servers.Networked...)
}

func TestRequireWithAnotherCAFails(t *testing.T) {
	f := newFixture(t)
	server, other := servers.Start(t, catalog.Postgres, servers.Options{TLS: true}), filepath.Join(f.home, "other.crt")
	run(t, "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", os.DevNull, "-subj", "/CN=other", "-out", other)
	f.fails("not trusted", settings(server.Create(t), "127.0.0.1", `tls = "require"`, `tls_ca = "~/other.crt"`), password...)
}

func TestMissingFileIsNamedBeforeAnySecret(t *testing.T) {
	f := newFixture(t)
	f.fails("tls_ca: "+filepath.Join(f.home, "none.pem"), "engine = \"postgres\"\nhost = \"127.0.0.1\"\nuser = \"reader\"\ntls_ca = \"~/none.pem\"")
}

func TestRemotePlaintextIsAnnounced(t *testing.T) {
	f := newFixture(t)
	db := servers.Get(t, catalog.Postgres).Create(t)
	f.open(settings(db, remoteHost, relayTo(t, db.Server), `tls = "prefer"`), password...)
	wantText(t, f.screen(), "NOT encrypted")
	wantText(t, f.audited(), "NOT encrypted")
}

func TestARemoteMySQLWithItsOwnCertificate(t *testing.T) {
	server := servers.Start(t, catalog.MySQL, servers.Options{Settings: []string{"tls-version=TLSv1.3"}})
	f, db, relay := newFixture(t), server.Create(t), relayTo(t, server.Server)
	unverified := settings(db, remoteHost, relay, `tls = "require"`)
	f.open(unverified, password...)
	wantText(t, f.screen(), "will fail after the server's next restart")

	db.Exec(t, "FLUSH PRIVILEGES")
	f.fails("ca.pem from its data directory", unverified, password...)
	ca := fmt.Sprintf("tls_ca = %q", filepath.Join(server.Dir, "data", "ca.pem"))
	f.fails(`tls = "verify-ca"`, settings(db, remoteHost, relay, ca), password...)
	for _, mode := range []string{`tls = "verify-ca"`, `tls = "require"`} {
		db.Exec(t, "FLUSH PRIVILEGES")
		f.reads(f.open(settings(db, remoteHost, relay, ca, mode), password...))
	}
}
