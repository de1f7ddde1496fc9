package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/wire"
)

func TestLoginIgnoresTheEnvironment(t *testing.T) {
	target := servers.Get(t, catalog.Postgres).Target(servers.Reader)
	for _, name := range strings.Fields(`PGHOST PGPORT PGUSER PGDATABASE PGSERVICE PGSERVICEFILE PGOPTIONS PGSSLMODE PGSSLCERT PGSSLKEY PGSSLROOTCERT
		PGSSLCERTMODE PGSSLNEGOTIATION PGCONNECT_TIMEOUT PGTARGETSESSIONATTRS PGTZ PGREQUIREAUTH PGCHANNELBINDING PGMINPROTOCOLVERSION PGMAXPROTOCOLVERSION`) {
		t.Setenv(name, "nonsense")
	}
	t.Setenv("PGPASSWORD", servers.Password)
	c := connect(t, target)
	same(t, "session", c.rows("SELECT current_user, current_database()"), [][]string{{servers.Reader, "postgres"}})
	same(t, "direct, with a secret", c.direct && !c.Server().NoSecret, true)

	target.Password = secret.Value{}
	_, err := Connect(t.Context(), target)
	wantError(t, err, wire.ErrLoginRefused)
}

func TestTLSAndLoginMethods(t *testing.T) {
	server := servers.Start(t, catalog.Postgres, servers.Options{TLS: true, Files: map[string]string{"data/pg_hba.conf": `
		host all writer 127.0.0.1/32 password
		hostssl all reader 127.0.0.1/32 scram-sha-256
		host all admin 127.0.0.1/32 trust
		local all all trust`}})
	remote := func(user string, config *tls.Config, verified bool) wire.Target {
		target := server.Target(user)
		target.Trusted, target.TLS, target.Verified, target.RequireTLS = false, config, verified, config != nil
		return target
	}
	unverified := &tls.Config{InsecureSkipVerify: true} //nolint:gosec // the case under test

	_, err := Connect(t.Context(), remote(servers.Writer, unverified, false))
	if weak, _ := errors.AsType[wire.WeakLogin](err); weak.Method != wire.LoginClear || !strings.HasPrefix(weak.Peer, "TLS key") {
		t.Errorf("a password in clear under unverified TLS: got %v", err)
	}
	connect(t, remote(servers.Writer, server.TLSConfig(t), true))
	same(t, "no secret", connect(t, remote(servers.Admin, nil, false)).Server().NoSecret, true)
	if _, err = Connect(t.Context(), remote(servers.Reader, nil, false)); !hasState(err, "28000") || errors.Is(err, wire.ErrLoginRefused) {
		t.Errorf("a connection that pg_hba.conf rejects: got %v", err)
	}

	c := connect(t, remote(servers.Reader, unverified, false))
	same(t, "encrypted", c.Server().Encrypted, true)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	wantError(t, c.Read(ctx, c.statement("SELECT pg_sleep(600)"), &sink{}), context.DeadlineExceeded)
	same(t, "a read after a cancel through TLS", c.rows("SELECT 1"), [][]string{{"1"}})

	plain := servers.Get(t, catalog.Postgres).Target(servers.Reader)
	plain.TLS = unverified
	same(t, "encrypted", connect(t, plain).Server().Encrypted, false)
	plain.RequireTLS = true
	if _, err = Connect(t.Context(), plain); err == nil || !strings.Contains(err.Error(), "offers no TLS") {
		t.Errorf("got %v", err)
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	ours, theirs := net.Pipe()
	defer func() { _ = theirs.Close() }()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := Connect(ctx, wire.Target{User: "u", Dial: func(context.Context) (net.Conn, error) { return ours, nil }})
	wantError(t, err, context.DeadlineExceeded)
}
