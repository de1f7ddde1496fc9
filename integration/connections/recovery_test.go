package connections

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

const notes = "CREATE TABLE notes (id integer)"

func asUser(user, profile string) string {
	return strings.Replace(profile, `"reader"`, `"`+user+`"`, 1)
}

// insert plans a write and runs it, as the gate does.
func insert(ctx context.Context, s *session.Session) error {
	db := s.Databases()[0]
	statement := wire.Statement{SQL: "INSERT INTO notes VALUES (1)", Tier: syntax.TierWrite, Verb: "INSERT", RowBound: 1}
	err := s.Read(ctx, db, func(conn wire.Conn) error {
		_, err := conn.Explain(ctx, statement)
		return err
	})
	if err != nil {
		return err
	}
	return s.Write(ctx, db, func(conn wire.Conn) error {
		_, err := conn.Exec(ctx, statement, nil)
		return err
	})
}

func TestAReadOnlySettingIsObeyed(t *testing.T) {
	const postgres = " SET default_transaction_read_only = on"
	// Each way is a statement that forbids writes, and one that allows them again.
	ways := map[catalog.Engine][][2]string{
		catalog.Postgres: {
			{"ALTER DATABASE shop" + postgres, "ALTER DATABASE shop RESET ALL"},
			{"ALTER ROLE writer IN DATABASE shop" + postgres, "ALTER ROLE writer IN DATABASE shop RESET ALL"},
		},
		catalog.MySQL: {
			{"SET GLOBAL transaction_read_only = 1", "SET GLOBAL transaction_read_only = 0"},
			{"SET GLOBAL read_only = 1", "SET GLOBAL read_only = 0"},
		},
		catalog.MariaDB: {
			{"SET GLOBAL tx_read_only = 1", "SET GLOBAL tx_read_only = 0"},
			{"SET GLOBAL read_only = 1", "SET GLOBAL read_only = 0"},
			{"SET GLOBAL init_connect = 'SET tx_read_only = 1'; KILL USER writer", "SET GLOBAL init_connect = ''"},
		},
	}
	servers.Each(t, func(t *testing.T, shared *servers.Server) {
		f, server := newFixture(t), servers.Start(t, shared.Engine, servers.Options{})
		db := server.CreateNamed(t, "shop", notes)
		s := f.open(asUser(servers.Writer, settings(db, server.Socket(), `tier = "write"`)), password...)
		for _, way := range ways[db.Engine] {
			db.Exec(t, way[0])
			// The first attempt is on a connection from before the setting, and the second on a new one.
			for range 2 {
				if err := insert(t.Context(), s); wire.StateOf(err) != wire.StateReadOnly {
					t.Errorf("after %s: %v", way[0], err)
				}
			}
			tx := testkit.Get(s.Begin(t.Context(), db.Name, wire.TxOptions{}))(t)
			if _, err := tx.Exec(t.Context(), wire.Statement{SQL: "DELETE FROM notes", Tier: syntax.TierWrite, RowBound: 9}, nil); err == nil {
				t.Errorf("after %s, a transaction could write", way[0])
			}
			testkit.NoError(t, tx.Rollback(t.Context()))
			db.Exec(t, way[1])
			testkit.NoError(t, insert(t.Context(), s))
		}
	}, servers.Networked...)
}

// floatingAddress listens on a port that leads to whichever server target names when a connection is made.
func floatingAddress(t *testing.T, target *atomic.Pointer[servers.Server]) int {
	listener := testkit.Get(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", target.Load().Address()); err == nil {
				go pass(server, client)
				go pass(client, server)
			}
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestAStandbyIsLeftAfterAFailover(t *testing.T) {
	servers.Each(t, func(t *testing.T, shared *servers.Server) {
		f, own := newFixture(t), servers.Start(t, shared.Engine, servers.Options{})
		primary, standby := shared, own.Server
		db := own.CreateNamed(t, servers.UniqueName("shop"), notes)
		if shared.Engine == catalog.Postgres {
			primary, standby = own.Server, own.Standby(t).Server
		} else {
			db.Exec(t, "SET GLOBAL read_only = 1")
			t.Cleanup(func() { own.Exec(t, "SET GLOBAL read_only = 0") })
			db = shared.CreateNamed(t, db.Name, notes)
		}
		var target atomic.Pointer[servers.Server]
		target.Store(standby)
		address := servers.Database{Name: db.Name, Server: &servers.Server{Engine: db.Engine, Port: floatingAddress(t, &target)}}
		// An administrator could write to a MySQL replica, and must not.
		s := f.open(asUser(servers.Admin, settings(&address, "127.0.0.1", `tier = "write"`)), password...)
		if err := insert(t.Context(), s); wire.StateOf(err) != wire.StateReadOnly {
			t.Errorf("on the standby: %v", err)
		}
		f.reads(s)
		target.Store(primary)
		testkit.NoError(t, insert(t.Context(), s))
		wantText(t, db.Value(t, "SELECT count(*) FROM notes"), "1")
	}, catalog.Postgres, catalog.MariaDB)
}

func TestRequestsQueueWhenTheServerLimitsConnections(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		f, db, user := newFixture(t), server.Create(t), servers.UniqueName("single")
		create := "CREATE USER " + user + " IDENTIFIED BY '" + servers.Password + "' WITH MAX_USER_CONNECTIONS 1; GRANT SELECT ON *.* TO " + user
		slow := "SELECT sleep(0.05)"
		if server.Engine == catalog.Postgres {
			create, slow = "CREATE USER "+user+" PASSWORD '"+servers.Password+"' CONNECTION LIMIT 1", "SELECT pg_sleep(0.05)"
		}
		server.Exec(t, create)
		t.Cleanup(func() { server.Exec(t, "DROP USER "+user) })
		s := f.open(asUser(user, settings(db, "127.0.0.1")), loginTo(db)...)
		var readers sync.WaitGroup
		for range 6 {
			readers.Go(func() {
				if _, err := f.value(t.Context(), s, slow); err != nil {
					t.Error(err)
				}
			})
		}
		readers.Wait()
		if _, err := s.Begin(t.Context(), db.Name, wire.TxOptions{}); !errors.Is(err, session.ErrSingleConnection) {
			t.Errorf("a transaction on the only connection: %v", err)
		}
		f.reads(s)
	}, servers.Networked...)
}

func TestARequestKeepsToItsWaitWhileTheHumanReconnects(t *testing.T) {
	f := newFixture(t)
	s := f.open(settings(servers.Get(t, catalog.Postgres).Create(t), "127.0.0.1"), password...)
	s.Suspend("idle")
	f.away = make(chan struct{})
	// This ends long before the wait of a request that states none.
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
	defer cancel()
	_, err := f.value(session.WithWait(ctx, time.Now()), s, "SELECT 1")
	wantError(t, err, "waits for the human")

	f.expect(password...)
	close(f.away)
	f.reads(s)
	if len(f.tickets) != 1 {
		t.Errorf("%d tickets", len(f.tickets))
	}
}
