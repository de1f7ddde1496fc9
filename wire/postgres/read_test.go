package postgres

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestValuesIgnoreTheDatabasesDefaults(t *testing.T) {
	db := create(t)
	for _, setting := range []string{"bytea_output = escape", "DateStyle = German", "IntervalStyle = iso_8601", "extra_float_digits = -5",
		"standard_conforming_strings = off", "client_encoding = LATIN1", "default_transaction_isolation = serializable"} {
		db.Exec(t, "ALTER DATABASE "+db.Name+" SET "+setting)
	}
	c := connect(t, db.Target(servers.Reader))
	for sql, want := range map[string]string{
		`9007199254740995::int8`: "9007199254740995", `12345678901234567890.0000000100`: "12345678901234567890.0000000100",
		`'NaN'::float8`: "NaN", `0.1::float8 + 0.2`: "0.30000000000000004", `interval '36 hours'`: "36:00:00",
		`'\x00ff'::bytea`: "\x00\xff", `''::bytea`: "", `NULL::bytea`: "NULL", `timestamp '2026-01-15 12:00'`: "2026-01-15 12:00:00",
		`'a\'`: `a\`, `'数据🙂'`: "数据🙂", `true`: "t", `''`: "",
	} {
		same(t, sql, c.rows("SELECT "+sql), [][]string{{want}})
	}
}

func TestEncodings(t *testing.T) {
	server := servers.Get(t, catalog.Postgres)
	for encoding, cell := range map[string]string{"SQL_ASCII": "caf\xe9", "WIN1252": "café"} {
		target := server.Target(servers.Admin)
		target.Database = servers.UniqueName("encoded")
		server.Exec(t, "CREATE DATABASE "+target.Database+" ENCODING "+encoding+" LOCALE 'C' TEMPLATE template0")
		t.Cleanup(func() { server.Exec(t, "DROP DATABASE "+target.Database+" WITH (FORCE)") })
		c := connect(t, target)
		// The comment is UTF-8 that was stored unconverted, and its last byte means nothing in WIN1252.
		for _, sql := range []string{`CREATE TABLE "été" AS SELECT E'caf\xe9' AS a`, `COMMENT ON TABLE "été" IS E'\xe2\x80\x9d'`} {
			_, err := c.Exec(t.Context(), c.statement(sql), nil)
			testkit.NoError(t, err)
		}
		c.reload()
		same(t, "comment", c.relation("été").Comment, "”")
		same(t, "cell", c.rows(`SELECT a FROM "été"`, "été"), [][]string{{cell}})
		// In UTF-8 both names are cut to the same, and the inner one is meant.
		confusing := c.statement(strings.ReplaceAll(`SELECT (SELECT "_b" FROM (SELECT 1 AS "_a") i) FROM (SELECT a AS "_b" FROM "été") o`,
			"_", strings.Repeat("é", 32)), "été")
		wantState(t, c.Read(t.Context(), confusing, &sink{}), "42602")
		wantState(t, c.Read(t.Context(), c.hashed(confusing), &sink{}), "42602")
	}
}

func TestColumnsNameTheirOrigin(t *testing.T) {
	c := connect(t, create(t, shop, "CREATE TYPE mood AS ENUM ('ok'); ALTER TABLE customers ADD mood mood").Target(servers.Reader))
	var got sink
	testkit.NoError(t, c.Read(t.Context(), c.statement("SELECT email AS x, 1.5 AS x, mood FROM customers WHERE false", "customers"), &got))
	customers := c.relation("customers")
	got.columns[2].Native = wire.NativeType{}
	stored := got.columns[0].Native
	same(t, "numbered", stored.Table > 0 && stored.Attribute > 0, true)
	same(t, "columns", got.columns, []wire.Column{
		{Name: "x", Kind: catalog.KindText, Origin: customers.ColumnName("email"), Native: wire.NativeType{
			ID: 25, Size: -1, Width: -1, Table: stored.Table, Attribute: stored.Attribute,
		}},
		{Name: "x", Kind: catalog.KindDecimal, Native: wire.NativeType{ID: 1700, Size: -1, Width: -1}},
		{Name: "mood", Kind: catalog.KindEnum, Origin: customers.ColumnName("mood")},
	})
}

func TestLongCellsAndErrorsCostNoMemory(t *testing.T) {
	c := connect(t, create(t).Target(servers.Reader))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	rows := c.rows(`SELECT repeat('abcdefgh', 8000000), 7, repeat('b', 100000)::bytea, repeat('c', 65536), NULL`)
	err := c.Read(t.Context(), c.statement(`SELECT repeat('x', 5000000)::int`), &sink{})
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 4<<20 {
		t.Errorf("reading 64 MB allocated %d bytes", used)
	}
	wantState(t, err, "22P02")
	same(t, "row", rows, [][]string{{strings.Repeat("abcdefgh", wire.MaxCell/8) + "…", "7",
		strings.Repeat("b", wire.MaxCell) + "…", strings.Repeat("c", wire.MaxCell), "NULL"}})
}

func TestReadsCannotWrite(t *testing.T) {
	db := create(t, shop)
	c := connect(t, db.Target(servers.Admin))
	for sql, state := range map[string]string{
		"SELECT 1; COMMIT; DELETE FROM customers":                         "42601",
		"WITH d AS (DELETE FROM customers RETURNING id) SELECT id FROM d": "25006",
		"SELECT setval('customers_id_seq', 50)":                           "25006",
		"SELECT set_config('transaction_read_only', 'off', true)":         "25001",
		"SELECT 1\x00; DELETE FROM customers":                             "22021",
	} {
		wantState(t, c.Read(t.Context(), c.statement(sql), &sink{}), state)
	}
	same(t, "data", db.Query(t, "SELECT count(*), (SELECT last_value FROM customers_id_seq) FROM customers"), [][]string{{"3", "3"}})
	c.rows("SELECT set_config('work_mem', '77kB', false)")
	same(t, "a setting that a read made", c.rows("SELECT current_setting('work_mem') = '77kB'"), [][]string{{"f"}})
}

func TestASinkEndsTheRows(t *testing.T) {
	c := connect(t, create(t).Target(servers.Reader))
	broken := errors.New("broken")
	for _, sql := range []string{"SELECT generate_series(1, 5)", "SELECT generate_series(1, 100000000000)"} {
		for given, want := range map[error]error{wire.ErrEnough: nil, broken: broken} {
			got := sink{limit: 2, err: given}
			wantError(t, c.Read(t.Context(), c.statement(sql), &got), want)
			same(t, "rows", got.rows, [][]string{{"1"}, {"2"}})
			same(t, "the next read", c.rows("SELECT 1"), [][]string{{"1"}})
		}
	}
}

func TestStatementsStopOnTheServer(t *testing.T) {
	db := create(t)
	c := connect(t, db.Target(servers.Reader))
	slow := c.statement("SELECT pg_sleep(600)")
	// With no catalog there is no short check, after which the test could cancel a run that is about to be repeated.
	slow.Timeout, slow.Catalog = time.Hour, nil
	start := func(ctx context.Context) <-chan error {
		done := make(chan error, 1)
		go func() { done <- c.Read(ctx, slow, &sink{}) }()
		awaitValue(t, db, sleepers, "1")
		return done
	}

	brief := slow
	brief.Timeout = 50 * time.Millisecond
	wantError(t, c.Read(t.Context(), brief, &sink{}), wire.ErrTimeout)

	ctx, cancel := context.WithCancel(t.Context())
	done := start(ctx)
	cancel()
	wantError(t, <-done, context.Canceled)
	same(t, "sleepers after a cancel", db.Value(t, sleepers), "0")

	done = start(t.Context())
	db.Query(t, strings.Replace(sleepers, "count(*)", "pg_cancel_backend(pid)", 1))
	wantState(t, <-done, stateCanceled)

	if c.version >= 140000 {
		done = start(t.Context())
		testkit.NoError(t, c.socket.Close())
		wantError(t, <-done, wire.ErrConnectionLost)
		awaitValue(t, db, sleepers, "0")
	}
}

func TestATerminatedSessionIsLost(t *testing.T) {
	c := connect(t, create(t).Target(servers.Admin))
	wantError(t, c.Read(t.Context(), c.statement("SELECT pg_terminate_backend(pg_backend_pid())"), &sink{}), wire.ErrConnectionLost)
	_, err := c.Databases(t.Context())
	wantError(t, err, wire.ErrConnectionLost)
}

type discard struct{}

func (discard) Columns([]wire.Column) error { return nil }
func (discard) Row([]wire.Cell) error       { return nil }

func BenchmarkGuardedRead(b *testing.B) {
	db := create(b, `CREATE TABLE t AS SELECT g AS id, md5(g::text) AS hash FROM generate_series(1, 50000) g; ALTER TABLE t ADD PRIMARY KEY (id);
		CREATE TABLE big (body text); ALTER TABLE big ALTER body SET STORAGE EXTERNAL; INSERT INTO big SELECT repeat('x', 20 << 20); ANALYZE`)
	c := connect(b, db.Target(servers.Reader))
	const point = "SELECT * FROM t WHERE id = 7 LIMIT 1"
	for _, test := range []struct {
		name, sql, table string
		busy, pooled     bool
	}{
		{name: "point", sql: point, table: "t"},
		{name: "point on a busy server", sql: point, table: "t", busy: true},
		{name: "point unprepared", sql: point, table: "t", pooled: true},
		{name: "filtered scan", sql: "SELECT * FROM t WHERE hash > '' LIMIT 1", table: "t"},
		{name: "5000 rows", sql: "SELECT * FROM t LIMIT 5000", table: "t"},
		{name: "20 MiB cell", sql: "SELECT * FROM big LIMIT 1", table: "big"},
	} {
		b.Run(test.name, func(b *testing.B) {
			statement := c.statement(test.sql, test.table)
			statement.Calls, c.direct = []string{"="}, !test.pooled
			b.ReportAllocs()
			for b.Loop() {
				if c.verified.changedAt = (time.Time{}); test.busy {
					c.verified.changedAt = time.Now()
				}
				_, err := c.Explain(b.Context(), statement)
				testkit.NoError(b, err)
				testkit.NoError(b, c.Read(b.Context(), statement, discard{}))
			}
		})
	}
}
