package sqlite

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestBadPaths(t *testing.T) {
	dir := t.TempDir()
	testkit.NoError(t, os.WriteFile(filepath.Join(dir, "text"), []byte("these are not the pages of a database"), 0o600))
	testkit.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	t.Chdir(dir)
	for path, want := range map[string]string{
		"missing.db": "does not exist", ":memory:": "does not exist", "file:new.db?mode=rwc": "does not exist",
		".": "not a regular file", "pipe": "not a regular file", "text": "not a database",
	} {
		_, err := Connect(t.Context(), wire.Target{Path: path})
		wantError(t, err, want)
	}
	if files, _ := os.ReadDir(dir); len(files) != 2 {
		t.Errorf("files were made: %v", files)
	}
}

func TestLockedFile(t *testing.T) {
	db := create(t, shop)
	c := connect(t, db, servers.Writer)
	db.Exec(t, "BEGIN EXCLUSIVE")
	_, err := Connect(t.Context(), db.Target(servers.Reader))
	wantError(t, err, "another program holds a lock")
	wantError(t, c.Read(t.Context(), wire.Statement{SQL: "SELECT 1", Timeout: 10 * time.Millisecond}, discard{}), wire.ErrTimeout.Error())

	// A reader blocks only the commit, which must then be undone.
	db.Exec(t, "COMMIT; BEGIN; SELECT count(*) FROM orders")
	write := statement(syntax.TierWrite, "DELETE FROM orders")
	write.Timeout = 200 * time.Millisecond
	_, err = c.Exec(t.Context(), write, nil)
	wantError(t, err, wire.ErrTimeout.Error())

	db.Exec(t, "COMMIT; BEGIN EXCLUSIVE")
	time.AfterFunc(20*time.Millisecond, func() { _, _ = db.DB.Exec("COMMIT") })
	if got := value(t, c, "SELECT count(*) FROM orders"); got != "3" {
		t.Errorf("%s orders", got)
	}
}

func TestReplacedFile(t *testing.T) {
	db := create(t, shop)
	c := connect(t, db, servers.Reader)
	testkit.NoError(t, os.Rename(create(t, shop).Path, db.Path))
	if err := c.Read(t.Context(), wire.Statement{SQL: "SELECT 1"}, discard{}); !errors.Is(err, wire.ErrConnectionLost) {
		t.Errorf("got %v", err)
	}
}

// The files have the same counters in their headers, by which SQLite would keep its schema and its pages.
func TestFileCopiedOver(t *testing.T) {
	db := create(t, "CREATE TABLE t (status, name); INSERT INTO t VALUES ('open', 'Ann')")
	c := connect(t, db, servers.Reader)
	known, relations := loadCatalog(t, c)
	query := wire.Statement{SQL: "SELECT status FROM t", Catalog: known, Target: relations["t"]}
	for i, test := range []struct{ script, status, err string }{
		{"CREATE TABLE t (status, name); INSERT INTO t VALUES ('shut', 'Ann')", "shut", "no error"},
		{"CREATE TABLE t (name, status); INSERT INTO t VALUES ('Ann', 'paid')", "paid", wire.ErrStale.Error()},
	} {
		contents, err := os.ReadFile(create(t, test.script).Path)
		testkit.NoError(t, errors.Join(err, os.WriteFile(db.Path, contents, 0o600), os.Chtimes(db.Path, time.Time{}, time.Unix(int64(i), 0))))
		wantError(t, c.Read(t.Context(), query, discard{}), test.err)
		if got := value(t, c, query.SQL); got != test.status {
			t.Errorf("got %s, want %s", got, test.status)
		}
	}
}

func TestWALReadsAreCurrent(t *testing.T) {
	db := create(t, "PRAGMA journal_mode = WAL", shop)
	c := connect(t, db, servers.Reader)
	db.Exec(t, "DELETE FROM orders WHERE id = 1; BEGIN IMMEDIATE; DELETE FROM orders")
	if got := value(t, c, "SELECT count(*) FROM orders"); got != "2" {
		t.Errorf("%s orders", got)
	}
}
