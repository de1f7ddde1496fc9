package pgfront_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func TestMain(m *testing.M) { drive.Main(m) }

const commonSchema = `
CREATE TABLE customers (id integer PRIMARY KEY, name varchar(40), card bigint NOT NULL, note text, born date);
INSERT INTO customers VALUES (1, 'Ada Marker', 4111111111111111, 'write to marker@example.com', '1815-12-10'), (2, 'Bo Marker', 7, NULL, NULL);
CREATE TABLE orders (id integer PRIMARY KEY, customer integer REFERENCES customers (id), word text DEFAULT 'none');
INSERT INTO orders WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 300) SELECT n, 1, 'w' FROM s;
CREATE VIEW labels AS SELECT id, name AS label FROM customers`

var ownSchema = map[catalog.Engine]string{
	catalog.Postgres: `CREATE TYPE mood AS ENUM ('ok'); CREATE SCHEMA logs; CREATE TABLE logs."Odd name" (n int);
CREATE TABLE kinds (id smallint PRIMARY KEY, big bigint, price numeric(30,10), ratio float8, rough float4, yes bool, day date, moment timestamp,
	zoned timestamptz, clock time, span interval, raw bytea, word text, doc jsonb, plain json, key uuid, grid int[], tags text[], docs jsonb[],
	address inet, during daterange, mood mood);
INSERT INTO kinds VALUES (1, 9007199254740995, 12345678901234567890.0000000100, 0.1, 1.5, true, '2026-01-15', '2026-01-15 01:02:03.00045',
	'2026-01-15 12:00+00', '01:02:03', '1 year 36 hours', '\x00ff', '数据🙂', '{"a": 1.10}', '{"b":  2}', '00000000-0000-4000-8000-0000000000ab',
	'{{1,2},{3,NULL}}', '{"a b",""}', ARRAY['{"a": 1}'::jsonb], '10.0.0.1', '[2026-01-01,2026-02-01)', 'ok');
INSERT INTO kinds (id, price, ratio, day, moment, zoned, raw, word, tags) VALUES (2, 'NaN', '-Infinity', 'infinity', '-infinity', 'infinity', '', '', '{}')`,
	catalog.SQLite: `CREATE TABLE kinds (id integer PRIMARY KEY, ratio real, raw blob, word text, count int);
INSERT INTO kinds VALUES (1, 0.5, x'00ff', CAST(x'636166e9' AS text), 3), (2, NULL, NULL, NULL, 'many')`,
}

// front is a running console, and the database behind it.
type front struct {
	*drive.Project
	console *drive.Console
	db      *servers.Database
	url     string
}

func start(t testing.TB, server *servers.Server) *front {
	t.Helper()
	f := &front{db: server.Create(t, commonSchema, ownSchema[server.Engine])}
	f.db.Analyze(t)
	in := f.db.Schema + "."
	f.Project = drive.NewProject(t, drive.Profile(f.db, servers.Writer, `tier = "write"`, `masked_reads = "refuse"`),
		drive.Rules("mask", in+"customers.name", in+"customers.born"), drive.Rules("plain", in+"*.id"), drive.Rules("allow", in+"kinds.*", in+"orders.*"))
	f.console = f.Console("--auto")
	f.url = strings.TrimSpace(f.Run("dsn").Stdout)
	return f
}

// session is a pgx connection, with the notices that it got.
type session struct {
	*pgx.Conn
	t       testing.TB
	notices []string
}

func (f *front) open(t testing.TB, mode pgx.QueryExecMode) *session {
	t.Helper()
	config, err := pgx.ParseConfig(f.url)
	testkit.NoError(t, err)
	s := &session{t: t}
	config.DefaultQueryExecMode = mode
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { s.notices = append(s.notices, notice.Message) }
	s.Conn, err = pgx.ConnectConfig(t.Context(), config)
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = s.Close(context.Background()) })
	return s
}

// ask prints a result as "[a b];[c d]", and a failure as its state and message.
func ask(ctx context.Context, conn *pgx.Conn, query string, args ...any) string {
	rows, _ := conn.Query(ctx, query, args...)
	lines, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		values, err := row.Values()
		return fmt.Sprint(values), err
	})
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code + " " + failure.Message + " " + failure.Hint
	}
	if err != nil {
		return err.Error()
	}
	if len(lines) == 0 {
		return rows.CommandTag().String()
	}
	return strings.Join(lines, ";")
}

// want checks an answer; a trailing … stands for any text.
func (s *session) want(answer, query string, args ...any) {
	s.t.Helper()
	got := ask(s.t.Context(), s.Conn, query, args...)
	if prefix, open := strings.CutSuffix(answer, "…"); got != answer && (!open || !strings.HasPrefix(got, prefix)) {
		s.t.Errorf("%.100s %.100v:\n got %.500q\nwant %.500q", query, args, got, answer)
	}
}

func (s *session) wantNotice(part string) {
	s.t.Helper()
	if !strings.Contains(strings.Join(s.notices, "\n"), part) {
		s.t.Errorf("no notice of %q in %q", part, s.notices)
	}
	s.notices = nil
}

func wantParts(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
