package pgfront_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

const prepared = pgx.QueryExecModeCacheStatement

var modes = []pgx.QueryExecMode{prepared, pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol}

func TestFront(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		f := start(t, server)
		types := map[catalog.Engine]func(*testing.T, *front){catalog.Postgres: testPostgresTypes, catalog.SQLite: testSQLiteTypes}
		for _, test := range []struct {
			name string
			run  func(*testing.T, *front)
		}{
			{"reads", testReads}, {"types", types[server.Engine]}, {"refusals", testRefusals}, {"session", testSession}, {"tickets", testTickets},
			{"psql", testPsql}, {"pgbench", testPgbench}, {"node", testNode}, {"messages", testMessages}, {"garbage", testGarbage},
			{"start-up", testStartUp}, {"flushed write", testFlushedWrite}, {"bound writes", testBoundWrites}, {"migration", testMigration},
		} {
			t.Run(test.name, func(t *testing.T) { test.run(t, f) })
		}
	}, catalog.Postgres, catalog.SQLite)
}

func testReads(t *testing.T, f *front) {
	for _, mode := range modes {
		s := f.open(t, mode)
		s.want("[1 <redacted> write to <redacted> <redacted>]", "SELECT id, name, note, born FROM customers WHERE id = $1", 1)
		s.want("[2 <redacted>]", "SELECT * FROM labels ORDER BY id LIMIT $1 OFFSET $2;", 5, 1)
		s.want("SELECT 0", "SELECT id FROM orders WHERE word = $1", "w' OR '1' = '1")
		var count int
		testkit.NoError(t, s.QueryRow(t.Context(), "SELECT count(*) AS n FROM orders WHERE id > $1", -1).Scan(&count))
		all := ask(t.Context(), s.Conn, "SELECT id FROM orders")
		if count != 300 || strings.Count(all, ";") != 299 {
			t.Errorf("%v: counted %d, and the whole table gave %.200s", mode, count, all)
		}
	}
}

func testPostgresTypes(t *testing.T, f *front) {
	direct, err := pgx.ConnectConfig(t.Context(), f.directConfig(t, f.db.Server))
	testkit.NoError(t, err)
	defer func() { _ = direct.Close(t.Context()) }()
	const all = "SELECT * FROM kinds ORDER BY id"
	for _, mode := range modes {
		s := f.open(t, mode)
		s.want(ask(t.Context(), direct, all, mode), all)
		day := time.Date(2026, 1, 15, 0, 0, 0, 0, time.UTC)
		s.want("[1]", `SELECT id FROM kinds WHERE big = $1 AND ratio = $2 AND yes = $3 AND day = $4 AND zoned = $5 AND raw = $6 AND word = $7
			AND key = $8 AND id = ANY($9) AND mood = $10 AND tags = $11 AND ($12::int IS NULL)`, int64(9007199254740995), 0.1, true, day, day.Add(12*time.Hour),
			[]byte{0, 255}, "数据🙂", "00000000-0000-4000-8000-0000000000ab", []int{1, 5}, "ok", []string{"a b", ""}, nil)
	}
	s := f.open(t, prepared)
	s.want("[7 2.5]", "SELECT $1 + 0::int8, $2 / 2::float8", 7, 5)
	description, err := s.Prepare(t.Context(), "", "SELECT id, born FROM customers WHERE id = $1 LIMIT $2")
	testkit.NoError(t, err)
	if got := fmt.Sprint(description.ParamOIDs, description.Fields[0].DataTypeOID, description.Fields[1].DataTypeOID); got != "[23 20] 23 25" {
		t.Errorf("described as %s", got)
	}
}

func testSQLiteTypes(t *testing.T, f *front) {
	for _, mode := range modes {
		f.open(t, mode).want(`[1 0.5 [0 255] caf\xe9 3]`, "SELECT * FROM kinds WHERE id = $1", 1)
	}
	f.open(t, pgx.QueryExecModeExec).want("[3];[many]", "SELECT count FROM kinds ORDER BY id")
	f.open(t, prepared).want("42804…", "SELECT count FROM kinds ORDER BY id")
}

func testRefusals(t *testing.T, f *front) {
	for _, mode := range modes {
		s := f.open(t, mode)
		for query, answer := range map[string]string{
			"SELECT upper(name) FROM customers":                "42501 refused [E_MASKED_EXPRESSION]…",
			"SELECT nme FROM customers":                        "42703 refused [E_UNKNOWN_NAME]…",
			"SELECT 1 FROM absent":                             "42P01 refused [E_UNKNOWN_NAME]…",
			"COPY customers TO '/tmp/out'":                     "0A000 COPY is served only…",
			"COPY (DELETE FROM orders RETURNING id) TO STDOUT": "0A000…",
			"SAVEPOINT a":                                      "25P01…",
			"DROP TABLE orders":                                "25006 refused [E_TIER]…",
			"SET ROLE admin":                                   "0A000 role is always…",
			"SET app.tenant = 7":                               "0A000 the setting…",
			"SET standard_conforming_strings = off":            "0A000 standard_conforming_strings is always…",
		} {
			s.want(answer, query)
		}
		wantParts(t, ask(t.Context(), s.Conn, "LISTEN news"), "refused [E_")
		if f.db.Engine == catalog.Postgres {
			s.want("22012…", "SELECT 1 / (id - 1) FROM orders WHERE id = $1", 1)
		}
		s.want("[300]", "SELECT count(*) FROM orders")
	}
	_, err := f.open(t, prepared).Exec(t.Context(), "SELECT 'é',\n  nme FROM customers")
	if failure, _ := errors.AsType[*pgconn.PgError](err); failure == nil || failure.Position != 15 || failure.Hint == "" {
		t.Errorf("got %#v", failure)
	}
	for suffix, state := range map[string]string{"&dbname=other": "3D000", "&replication=database": "0A000", "&options=-c%20enable_seqscan%3Doff": "0A000"} {
		_, err := pgconn.Connect(t.Context(), f.url+suffix)
		wantParts(t, fmt.Sprint(err), state)
	}
}

func testSession(t *testing.T, f *front) {
	for _, mode := range modes {
		s := f.open(t, mode)
		testkit.NoError(t, s.Ping(t.Context()))
		s.want("[1]", "/* ping */ select 1;")
		s.want("[PostgreSQL 1…", "select pg_catalog.version()")
		s.want("SET", "SET client_encoding TO 'utf-8'")
		s.want("SET", "SET application_name = 'report'")
		s.want("[report]", "SHOW application_name")
		s.want("[read committed]", "show transaction isolation level")
	}

	const write, refused = "DELETE FROM orders WHERE id = $1", "25006…"
	s := f.open(t, prepared)
	tx, err := s.BeginTx(t.Context(), pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly})
	testkit.NoError(t, err)
	s.want("[300]", "SELECT count(*) FROM orders")
	s.want(refused, write, 1)
	testkit.NoError(t, tx.Rollback(t.Context()))

	var reads pgx.Batch
	for id := range 2 {
		reads.Queue("SELECT id FROM orders WHERE id = $1", id)
	}
	testkit.NoError(t, s.SendBatch(t.Context(), &reads).Close())
	for _, readOnly := range []string{"SET default_transaction_read_only = on", "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY"} {
		s.want("SET", readOnly)
		s.want(refused, write, 1)
		s.want("RESET", "RESET ALL")
		s.want("[off]", "SHOW transaction_read_only")
	}
	wantParts(t, f.db.Value(t, "SELECT count(*) FROM orders"), "300")
}

func testStartUp(t *testing.T, f *front) {
	_, err := pgx.Connect(t.Context(), f.url+"&role=admin")
	wantParts(t, fmt.Sprint(err), "0A000", "role")
	other := *f
	other.url += "&DateStyle=ISO&extra_float_digits=2&default_transaction_read_only=on"
	zone := "UTC"
	if f.db.Engine == catalog.Postgres {
		zone = "Asia/Tokyo"
	}
	other.url += "&options=-c%20TimeZone%3D" + zone
	s := other.open(t, pgx.QueryExecModeSimpleProtocol)
	s.want("DISCARD ALL", "DISCARD ALL")
	s.want("["+zone+"]", "SHOW timezone")
	s.want("25006…", "DELETE FROM orders WHERE id = 1")
}

func testFlushedWrite(t *testing.T, f *front) {
	done, s := make(chan error), f.open(t, prepared)
	go func() {
		pipeline := s.PgConn().StartPipeline(t.Context())
		pipeline.SendQueryParams("UPDATE orders SET word = 'undone' WHERE id = 1", nil, nil, nil, nil)
		pipeline.SendFlushRequest()
		pipeline.SendQueryParams("SELECT absent FROM orders", nil, nil, nil, nil)
		done <- errors.Join(pipeline.Sync(), pipeline.Close())
	}()
	f.console.Decide("y")
	wantParts(t, fmt.Sprint(<-done), "42703")
	s.want("[w]", "SELECT word FROM orders WHERE id = 1")
}

func testTickets(t *testing.T, f *front) {
	done := make(chan string)
	send := func(ctx context.Context) *session {
		s := f.open(t, prepared)
		go func() { done <- ask(ctx, s.Conn, "INSERT INTO orders (id, word) VALUES ($1, $2)", 900, "it's") }()
		return s
	}
	expect := func(answer, rows string) {
		t.Helper()
		if got, left := <-done, f.db.Value(t, "SELECT count(*) FROM orders WHERE id = 900"); !strings.Contains(got, answer) || left != rows {
			t.Fatalf("got %q and %s rows, want %q and %s", got, left, answer, rows)
		}
	}

	s := send(t.Context())
	f.console.Expect(drive.TicketPrompt)
	testkit.NoError(t, s.PgConn().CancelRequest(t.Context()))
	expect("57014", "0")
	f.console.Expect("not answered")
	s.wantNotice("waiting for the human")
	s.want("[1]", "SELECT id FROM orders WHERE id = 1")

	s = send(t.Context())
	f.console.Expect(drive.TicketPrompt)
	testkit.NoError(t, s.PgConn().Conn().Close())
	expect("closed", "0")
	f.console.Expect("not answered")

	send(t.Context())
	f.console.Decide("n")
	expect("42501", "0")

	send(t.Context())
	wantParts(t, f.console.Decide("y"), "'it''s')")
	expect("INSERT 0 1", "1")
	f.db.Exec(t, "DELETE FROM orders WHERE id = 900")
}

func testBoundWrites(t *testing.T, f *front) {
	done, s := make(chan string), f.open(t, prepared)
	approve := func(tag, write string, args ...any) {
		t.Helper()
		go func() { done <- ask(t.Context(), s.Conn, write, args...) }()
		f.console.Decide("y")
		wantParts(t, <-done, tag)
	}
	const erase = "UPDATE customers SET born = $1 WHERE id = $2"
	approve("UPDATE 1", erase, nil, 2)
	s.want("42501 refused [E_MASKED_WRITE]…", erase, "2000-01-01", 2)
	s.want("42501 refused [E_MASKED_WRITE]…", "UPDATE customers SET note = name WHERE id = $1", 2)
	if f.db.Engine == catalog.Postgres {
		approve("MERGE 1", `MERGE INTO orders o USING (VALUES ($1::int)) s (id) ON o.id = s.id
			WHEN MATCHED THEN UPDATE SET word = $2 WHEN NOT MATCHED THEN INSERT (id, word) VALUES (s.id, $2)`, 1, "w")
	}
}

func testMigration(t *testing.T, f *front) {
	s := f.open(t, prepared)
	const query = "SELECT * FROM labels WHERE id = $1"
	s.want("[1 <redacted>]", query, 1)
	f.db.Exec(t, "DROP VIEW labels", "CREATE VIEW labels AS SELECT name AS label, id FROM customers")
	s.want("0A000…", query, 1)
	s.want("[<redacted> 1]", query, 1)
}

// directConfig reaches the database with no console in between.
func (f *front) directConfig(t testing.TB, server *servers.Server) *pgx.ConnConfig {
	config, err := pgx.ParseConfig(fmt.Sprintf("host=%s port=%d user=%s dbname=%s sslmode=disable", server.Host, server.Port, servers.Reader, f.db.Name))
	testkit.NoError(t, err)
	config.Password = servers.Password
	return config
}

func BenchmarkPointRead(b *testing.B) {
	f := start(b, servers.Get(b, catalog.Postgres))
	through, err := pgx.ParseConfig(f.url)
	testkit.NoError(b, err)
	for route, config := range map[string]*pgx.ConnConfig{
		"direct": f.directConfig(b, f.db.Server), "pgbouncer": f.directConfig(b, f.db.PgBouncer(b)), "locksql": through,
	} {
		conn, err := pgx.ConnectConfig(b.Context(), config)
		testkit.NoError(b, err)
		b.Run(route, func(b *testing.B) {
			for b.Loop() {
				wantParts(b, ask(b.Context(), conn, "SELECT * FROM customers WHERE id = $1 LIMIT 1", pgx.QueryExecModeExec, 2), "[2 ")
			}
		})
		testkit.NoError(b, conn.Close(b.Context()))
	}
}

func TestRowSecurityComesAsANotice(t *testing.T) {
	f := start(t, servers.Get(t, catalog.Postgres))
	f.db.Exec(t, "ALTER TABLE orders ENABLE ROW LEVEL SECURITY")
	s := f.open(t, pgx.QueryExecModeCacheStatement)
	s.want("[0]", "SELECT count(*) FROM orders")
	s.wantNotice("row-level security filters public.orders")
}
