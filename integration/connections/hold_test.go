package connections

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestTheLastConnectionIsNeverHeld(t *testing.T) {
	f := newFixture(t)
	db := servers.Get(t, catalog.Postgres).Create(t)
	s := f.open(settings(db, "127.0.0.1", "limits.connections = 2"), password...)
	stream := func(ctx context.Context, s *session.Session) error {
		return s.Stream(ctx, db.Name, new(lastCell), func(conn wire.Conn, rows wire.RowSink) error {
			return conn.Read(ctx, wire.Statement{SQL: "SELECT 1"}, rows)
		})
	}
	tx := testkit.Get(s.Begin(t.Context(), db.Name, wire.TxOptions{Isolation: wire.RepeatableRead}))(t)
	known := testkit.Get(tx.Catalog(t.Context()))(t)
	testkit.NoError(t, tx.Read(t.Context(), wire.Statement{SQL: "SELECT 1", Catalog: known}, new(lastCell)))
	f.reads(s)
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := stream(brief, s); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a stream beside a transaction: %v", err)
	}
	testkit.NoError(t, tx.Commit(t.Context()))
	testkit.NoError(t, stream(t.Context(), s))

	single := f.open(settings(db, "127.0.0.1", "limits.connections = 1"), password...)
	wantError(t, stream(t.Context(), single), "limits.connections is 1")
}

func TestHeldWorkIsRepeatedOnlyBeforeItBegins(t *testing.T) {
	f := newFixture(t)
	db := servers.Get(t, catalog.Postgres).Create(t)
	s := f.open(settings(db, "127.0.0.1"), password...)
	hangUp := func() {
		db.Query(t, "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE usename = 'reader' AND datname = current_database()")
	}
	hangUp()
	tx := testkit.Get(s.Begin(t.Context(), db.Name, wire.TxOptions{}))(t)
	hangUp()
	if err := tx.Read(t.Context(), wire.Statement{SQL: "SELECT 1"}, new(lastCell)); tx.State() != wire.TxRolledBack {
		t.Errorf("after %v, the state is %v", err, tx.State())
	}
	_ = tx.Rollback(t.Context())
	f.reads(s)

	hangUp()
	runs := 0
	err := s.Stream(t.Context(), db.Name, new(lastCell), func(conn wire.Conn, rows wire.RowSink) error {
		runs++
		return conn.Read(t.Context(), wire.Statement{SQL: "SELECT 1"}, rows)
	})
	if err != nil || runs != 2 {
		t.Errorf("a stream on a dead connection: %v after %d runs", err, runs)
	}
	runs = 0
	err = s.Stream(t.Context(), db.Name, new(lastCell), func(_ wire.Conn, rows wire.RowSink) error {
		runs++
		return errors.Join(rows.Row([]wire.Cell{{}}), wire.ErrConnectionLost)
	})
	if err == nil || runs != 1 {
		t.Errorf("a stream that was cut off: %v after %d runs", err, runs)
	}
}
