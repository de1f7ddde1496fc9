package connections

import (
	"io"
	"net"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func agreeing(answer string) []string {
	return slices.Concat(password, []string{"Apply these changes? [y/N]", answer})
}

func TestALoopbackPortGetsNoPasswordUnasked(t *testing.T) {
	for _, request := range []pgproto3.BackendMessage{&pgproto3.AuthenticationCleartextPassword{}, &pgproto3.AuthenticationMD5Password{}} {
		f, listener := newFixture(t), testkit.Get(net.Listen("tcp", "127.0.0.1:0"))(t)
		heard := make(chan string)
		go func() {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			peer := pgproto3.NewBackend(conn, conn)
			_, _ = peer.ReceiveStartupMessage()
			peer.Send(request)
			_ = peer.Flush()
			rest, _ := io.ReadAll(conn)
			heard <- string(rest)
		}()
		port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
		f.fails("the password was not sent", "engine = 'postgres'\nhost = '127.0.0.1'\nuser = 'u'\ntls = 'disable'\nport = "+port, agreeing("n")...)
		if got := <-heard; strings.Contains(got, marker) || strings.Contains(got, "md5") {
			t.Errorf("the listener heard %q", got)
		}
		wantText(t, f.audited(), "method-refused")
		testkit.NoError(t, listener.Close())
	}
}

func TestAnAgreementNamesItsServer(t *testing.T) {
	f := newFixture(t)
	server := servers.Start(t, catalog.Postgres, servers.Options{TLS: true, Files: map[string]string{"data/pg_hba.conf": `
		host all all 127.0.0.1/32 password
		local all all password`}})
	db := server.Create(t)
	f.open(settings(db, server.Socket()), password...)
	f.open(settings(db, "127.0.0.1", `tls = "verify-full"`, "tls_ca = '"+server.Dir+"/ca.crt'"), password...)

	f.open(settings(db, "127.0.0.1"), agreeing("y")...)
	wantText(t, f.screen(), "in clear, to the server with TLS key SHA256:")
	f.open(settings(db, "127.0.0.1"), password...)

	// A listener that lacks the key is another server.
	f.fails("not sent", settings(db, "127.0.0.1", `tls = "disable"`), agreeing("")...)
	wantText(t, f.screen(), "THIS HAS CHANGED")
	if runtime.GOOS == "linux" {
		wantText(t, f.screen(), "in clear, to the server with uid ")
	}
	production := settings(db, "127.0.0.1", `tls = "disable"`, "production = true")
	f.fails("not sent", production, append(agreeing("y"), "Type the profile name:", "prod")...)
	f.open(production, append(agreeing("y"), "Type the profile name:", "dev")...)
}

func TestMySQLAsksOnceWhetherItsCacheIsWarmOrCold(t *testing.T) {
	f := newFixture(t)
	server := servers.Start(t, catalog.MySQL, servers.Options{TLS: true})
	db := server.Create(t)
	profile, emptyCache := settings(db, "127.0.0.1"), func() { db.Exec(t, "FLUSH PRIVILEGES") }
	emptyCache()
	f.fails("not sent", profile, agreeing("n")...)
	f.open(profile, agreeing("y")...)
	emptyCache()
	f.open(profile, password...)

	// Another account finds the cache warm. It may decline at first, and is asked again when it matters.
	f = newFixture(t)
	s := f.open(profile, agreeing("n")...)
	emptyCache()
	db.Exec(t, "KILL "+testkit.Get(f.value(t.Context(), s, "SELECT CONNECTION_ID()"))(t))
	f.expect(agreeing("y")...)
	f.reads(s)

	f = newFixture(t)
	s = f.open(profile, agreeing("y")...)
	emptyCache()
	db.Exec(t, "KILL "+testkit.Get(f.value(t.Context(), s, "SELECT CONNECTION_ID()"))(t))
	f.reads(s)
}
