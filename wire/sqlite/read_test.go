package sqlite

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestValuesArriveAsStored(t *testing.T) {
	for _, encoding := range []string{"UTF-8", "UTF-16be"} {
		db := create(t, "PRAGMA encoding = '"+encoding+"'; CREATE TABLE t (d datetime); INSERT INTO t VALUES ('2024-01-02T03:04:05')")
		got := read(t, connect(t, db, servers.Reader), "SELECT -9223372036854775808, 42, 1.0, 9e999, d, 'é' || char(0) || 'b', '', x'00ff', x'', NULL FROM t")
		cell := func(kind catalog.TypeKind, data string) wire.Cell {
			return wire.Cell{Kind: kind, Data: append([]byte(nil), data...)}
		}
		want := []wire.Cell{
			cell(catalog.KindInteger, "-9223372036854775808"), cell(catalog.KindInteger, "42"),
			cell(catalog.KindFloat, "1.0"), cell(catalog.KindFloat, "Inf"),
			cell(catalog.KindText, "2024-01-02T03:04:05"), cell(catalog.KindText, "é\x00b"), cell(catalog.KindText, ""),
			cell(catalog.KindBinary, "\x00\xff"), cell(catalog.KindBinary, ""), {Null: true},
		}
		if diff := cmp.Diff(want, got.rows[0]); diff != "" {
			t.Error(encoding, diff)
		}
	}
}

func TestOrigins(t *testing.T) {
	c := connect(t, create(t, shop), servers.Reader)
	var got []string
	for _, column := range read(t, c, "SELECT label, c.NAME AS label, c.rowid, tier + 1 n, j.value FROM names, customers c, json_each('[1]') j").columns {
		got = append(got, column.Name+" "+column.Origin.String())
	}
	want := []string{"label main.customers.name", "label main.customers.name", "id main.customers.id", "n ..", "value .."}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLargeValues(t *testing.T) {
	db := create(t, "CREATE TABLE t (id integer PRIMARY KEY, b); INSERT INTO t VALUES (1, hex(zeroblob(32768))), (2, zeroblob(65537)), (3, zeroblob(67108865))")
	c := connect(t, db, servers.Reader)
	rows := read(t, c, "SELECT b FROM t WHERE id < 3").rows
	if whole, cut := rows[0][0], rows[1][0]; whole.Cut || !cut.Cut || len(whole.Data) != wire.MaxCell || len(cut.Data) != wire.MaxCell {
		t.Errorf("cut %v and %v, at %d and %d bytes", whole.Cut, cut.Cut, len(whole.Data), len(cut.Data))
	}
	wantError(t, c.Read(t.Context(), wire.Statement{SQL: "SELECT b FROM t WHERE id = 3"}, new(collector)), wire.ErrTooBig.Error())
	if got := value(t, c, "SELECT length(b) FROM t WHERE id = 3"); got != "67108865" {
		t.Errorf("length %s", got)
	}
}

func TestEnoughEndsAReadAndItsLock(t *testing.T) {
	db := create(t, shop)
	rows := &collector{stopAt: 2, stop: wire.ErrEnough}
	testkit.NoError(t, connect(t, db, servers.Reader).Read(t.Context(), wire.Statement{SQL: "SELECT id FROM orders"}, rows))
	if len(rows.rows) != 2 {
		t.Errorf("%d rows", len(rows.rows))
	}
	db.Exec(t, "BEGIN EXCLUSIVE; COMMIT")
}

func TestTimeoutAndCancellationLeaveTheConnectionUsable(t *testing.T) {
	db := create(t, shop)
	c := connect(t, db, servers.Writer)
	slow := wire.Statement{SQL: "SELECT count(*) FROM (" + endless + ")"}
	for _, timeout := range []time.Duration{1, 20 * time.Microsecond, 20 * time.Millisecond} {
		slow.Timeout = timeout
		wantError(t, c.Read(t.Context(), slow, new(collector)), wire.ErrTimeout.Error())
		write := statement(syntax.TierWrite, "INSERT INTO orders (total) "+endless)
		write.Timeout = timeout
		_, err := c.Exec(t.Context(), write, nil)
		wantError(t, err, wire.ErrTimeout.Error())
	}
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(20*time.Millisecond, cancel)
	slow.Timeout = time.Minute
	if err := c.Read(ctx, slow, new(collector)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	db.Exec(t, "BEGIN EXCLUSIVE; COMMIT")
	if got := value(t, c, "SELECT count(*) FROM orders"); got != "3" {
		t.Errorf("%s orders", got)
	}
}

func TestErrorStates(t *testing.T) {
	c := connect(t, create(t, shop), servers.Reader)
	for sql, state := range map[string]string{
		"SELECT * FROM nope":                         "42P01",
		`SELECT "nope" FROM orders`:                  "42Q03",
		`SELECT nope FROM orders`:                    "42703",
		"SELECT id FROM orders, customers":           "42702",
		"SELECT nope(1)":                             "42883",
		"SELECT 1 FROM orders WHERE count(*)":        "42803",
		"SELECT abs(-9223372036854775808)":           "22003",
		"SELECT json(email) FROM customers":          "22032",
		"SELECT json_extract('{}', 'no such table')": "22023",
		"SELECT FROM":                                syntaxError,
		"SELECT 1; SELECT 2":                         syntaxError,
		"SELECT 1\x00 FROM orders":                   syntaxError,
		"":                                           syntaxError,
	} {
		if err := c.Read(t.Context(), wire.Statement{SQL: sql}, new(collector)); !hasState(err, state) {
			t.Errorf("%q: got %s, want %s", sql, describe(err), state)
		}
	}
}

func TestAuthorizer(t *testing.T) {
	db := create(t, shop, `CREATE VIRTUAL TABLE docs USING fts5(body); INSERT INTO docs VALUES ('hello world');
		CREATE VIRTUAL TABLE boxes USING rtree(id, x0, x1); INSERT INTO boxes VALUES (1, 0, 5);
		CREATE VIRTUAL TABLE pages USING sqlite_dbpage; ANALYZE`)
	elsewhere := filepath.Join(t.TempDir(), "copy.db")
	before, err := os.ReadFile(db.Path)
	testkit.NoError(t, err)
	c := connect(t, db, servers.Writer)

	never := []string{
		"PRAGMA user_version = 9", "PRAGMA writable_schema = ON", "ATTACH '" + elsewhere + "' AS other", "VACUUM INTO '" + elsewhere + "'",
		"VACUUM INTO '" + strings.TrimSuffix(elsewhere, "db") + "' || 'db'",
		"COMMIT", "SAVEPOINT s", "CREATE TEMP TABLE customers (id)", "CREATE TABLE temp.customers (id)", "SELECT load_extension('x')",
		"SELECT data FROM sqlite_dbpage", "SELECT data FROM pages", "SELECT count(*) FROM dbstat",
		"SELECT file FROM pragma_database_list", "SELECT c0 FROM docs_content", "DELETE FROM docs_data",
		"UPDATE sqlite_schema SET sql = ''",
	}
	for _, sql := range never {
		if _, err := c.Exec(t.Context(), statement(syntax.TierAdmin, sql), nil); err == nil {
			t.Errorf("ran at tier admin: %s", sql)
		}
	}
	for _, sql := range append(never, "DELETE FROM orders", "DELETE FROM orders RETURNING id", "DROP TABLE orders", "VACUUM", "ANALYZE", "REINDEX",
		"BEGIN", "SELECT sample FROM sqlite_stat4", "SELECT count(*) FROM SQLITE_STAT1") {
		if c.Read(t.Context(), statement(syntax.TierAdmin, sql), new(collector)) == nil {
			t.Errorf("ran as a read: %s", sql)
		}
	}
	_, err = c.Exec(t.Context(), statement(syntax.TierWrite, "DROP TABLE orders"), nil)
	wantError(t, err, denied)
	_, err = connect(t, db, servers.Reader).Exec(t.Context(), statement(syntax.TierWrite, "DELETE FROM orders"), nil)
	wantError(t, err, wire.StateReadOnly)

	if after, _ := os.ReadFile(db.Path); string(after) != string(before) {
		t.Error("the file changed")
	}
	if _, err := os.Stat(elsewhere); err == nil {
		t.Error("another file was made")
	}
	for _, c := range []wire.Conn{c, connect(t, db, servers.Reader)} {
		for _, sql := range []string{
			"SELECT count(*) FROM docs WHERE docs MATCH 'hello'", "SELECT rowid FROM docs('world') ORDER BY rank", "SELECT id FROM boxes WHERE x0 < 3",
			"WITH c AS MATERIALIZED (SELECT 7) SELECT count(*) FROM c", "SELECT value FROM json_tree('1');",
		} {
			if got := value(t, c, sql); got != "1" {
				t.Errorf("%s: got %s", sql, got)
			}
		}
	}
}

type discard struct{}

func (discard) Columns([]wire.Column) error { return nil }
func (discard) Row([]wire.Cell) error       { return nil }

func BenchmarkPoint(b *testing.B) {
	c := connect(b, create(b, shop), servers.Reader)
	known, relations := loadCatalog(b, c)
	point := wire.Statement{
		SQL: "SELECT id, name, email, tier FROM customers WHERE id = 2 LIMIT 1", Timeout: time.Minute,
		Catalog: known, Relations: []*catalog.Relation{relations["customers"]},
	}
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			testkit.NoError(b, c.Read(b.Context(), point, discard{}))
		}
	})
	b.Run("explain", func(b *testing.B) {
		for b.Loop() {
			_, err := c.Explain(b.Context(), point)
			testkit.NoError(b, err)
		}
	})
}

// SQLite tells the authorizer of a subquery's column here, as if it were a table's.
func TestAnAliasOfASubquerysColumnCanBeFilteredOn(t *testing.T) {
	c := connect(t, create(t, "CREATE TABLE t (k int); INSERT INTO t VALUES (2)"), servers.Reader)
	if got := value(t, c, "SELECT c AS z FROM t JOIN (SELECT DISTINCT k AS c FROM t) d WHERE z > 1"); got != "2" {
		t.Errorf("got %s", got)
	}
}
