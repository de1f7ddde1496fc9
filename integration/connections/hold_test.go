package connections

import (
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestTheLastConnectionIsNeverHeld(t *testing.T) {
	f := newFixture(t)
	db := servers.Get(t, catalog.Postgres).Create(t)
	s := f.open(settings(db, "127.0.0.1", "limits.connections = 2"), password...)
	tx := testkit.Get(s.Begin(t.Context(), db.Name, wire.TxOptions{Isolation: wire.RepeatableRead}))(t)
	known := testkit.Get(tx.Catalog(t.Context()))(t)
	testkit.NoError(t, tx.Read(t.Context(), wire.Statement{SQL: "SELECT 1", Catalog: known}, new(lastCell)))
	f.reads(s)
	if _, held := s.TryHold(); held {
		t.Error("a stream may keep a connection beside a transaction")
	}
	testkit.NoError(t, tx.Commit(t.Context()))
	if _, held := s.TryHold(); !held {
		t.Error("no stream may keep a connection")
	}

	single := f.open(settings(db, "127.0.0.1", "limits.connections = 1"), password...)
	_, err := single.Begin(t.Context(), db.Name, wire.TxOptions{})
	wantError(t, err, "limits.connections is 1")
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
}
