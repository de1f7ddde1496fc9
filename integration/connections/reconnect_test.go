package connections

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/wire"
)

func TestWrongPasswords(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		f, db := newFixture(t), server.Create(t)
		wrong := []string{"Password for reader@127.0.0.1:", wrongSecret}
		f.open(settings(db, "127.0.0.1"), loginTo(db)...)
		f.fails("cannot connect", settings(db, "127.0.0.1"), slices.Repeat(wrong, 3)...)
		f.open(settings(db, "127.0.0.1"), slices.Concat(wrong, password)...)
		f.open(strings.Replace(settings(db, "127.0.0.1"), `user = "reader"`, "", 1), slices.Concat([]string{"Database user", servers.Reader}, password)...)
	}, servers.Networked...)
}

func TestARestartIsSurvived(t *testing.T) {
	servers.Each(t, func(t *testing.T, shared *servers.Server) {
		server, f := servers.Start(t, shared.Engine, servers.Options{}), newFixture(t)
		db := server.Create(t, "CREATE TABLE notes (id integer)")
		s := f.open(strings.Replace(settings(db, "127.0.0.1", `tier = "write"`), servers.Reader, servers.Writer, 1), loginTo(db)...)
		insert := wire.Statement{SQL: "INSERT INTO notes VALUES (1)", Tier: syntax.TierWrite, Verb: "INSERT", Timeout: time.Minute, RowBound: 1}

		server.Restart(t)
		f.reads(s)
		if _, err := f.value(t.Context(), s, insert.SQL); err == nil {
			t.Error("a read could write on the new connection")
		}

		server.Stop()
		if _, err := f.value(t.Context(), s, "SELECT 1"); !errors.Is(err, wire.ErrConnectionLost) {
			t.Errorf("with the server down: %v", err)
		}
		server.Restart(t)
		f.reads(s)

		attempts := 0
		err := s.Write(t.Context(), db.Name, func(conn wire.Conn) error {
			attempts++
			server.Restart(t)
			_, err := conn.Exec(t.Context(), insert, new(lastCell))
			return err
		})
		if rows := testkit.Get(f.value(t.Context(), s, "SELECT count(*) FROM notes"))(t); err == nil || attempts != 1 || rows != "0" {
			t.Errorf("a write that was cut off: %v, %d attempts, %s rows", err, attempts, rows)
		}
	}, servers.Networked...)
}

func TestAnIdleSessionAsksToConnectAgain(t *testing.T) {
	f := newFixture(t)
	db := servers.Get(t, catalog.Postgres).Create(t)
	s := f.open(settings(db, "127.0.0.1"), password...)
	s.Suspend("idle")
	testkit.Eventually(t, "the connection is closed", func() bool {
		return db.Value(t, "SELECT count(*) FROM pg_stat_activity WHERE usename = 'reader' AND datname = current_database()") == "0"
	})

	f.deny = true
	_, err := f.value(t.Context(), s, "SELECT 1")
	wantError(t, err, "not now")

	f.deny = false
	f.expect(password...)
	f.reads(s)
	f.reads(s)
	if len(f.tickets) != 2 || f.tickets[1].Kind != ticket.KindConnect || !f.tickets[1].NeverAuto {
		t.Errorf("tickets: %+v", f.tickets)
	}
	for _, event := range []string{"disconnected", "denied", "approved"} {
		wantText(t, f.audited(), strconv.Quote(event))
	}
}

func TestThePoolIsBounded(t *testing.T) {
	f := newFixture(t)
	db := servers.Get(t, catalog.Postgres).Create(t)
	s := f.open(settings(db, "127.0.0.1", "limits.connections = 2"), password...)
	var readers sync.WaitGroup
	var backends sync.Map
	for range 20 {
		readers.Go(func() {
			pid, err := f.value(t.Context(), s, "SELECT pg_sleep(0.02), pg_backend_pid()")
			if err != nil {
				t.Error(err)
			}
			backends.Store(pid, true)
		})
	}
	readers.Wait()
	count := 0
	for range backends.Range {
		count++
	}
	if count != 2 {
		t.Errorf("%d connections served", count)
	}
}

func TestExpiredCredentialsAreDroppedWithNoRequest(t *testing.T) {
	f := newFixture(t)
	db := servers.Get(t, catalog.Postgres).Create(t)
	s := testkit.Get(f.try(settings(db, "127.0.0.1", `credentials_ttl = "1s"`), password...))(t)
	testkit.Eventually(t, "the connection is closed", func() bool {
		return db.Value(t, "SELECT count(*) FROM pg_stat_activity WHERE usename = 'reader' AND datname = current_database()") == "0"
	})

	// Idleness asks for its ticket whether or not a connection was left to close.
	s.Suspend("idle")
	f.deny = true
	_, err := f.value(t.Context(), s, "SELECT 1")
	wantError(t, err, "not now")
}

func TestNoRuleApprovesAConnectionThatNeedsTheHuman(t *testing.T) {
	f := newFixture(t)
	s := f.open(settings(servers.Get(t, catalog.Postgres).Create(t), "127.0.0.1"), password...)
	s.Suspend("idle")
	f.rule = "default:read"
	_, err := f.value(t.Context(), s, "SELECT 1")
	wantError(t, err, "only a human")
}
