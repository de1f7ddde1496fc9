package mysql

import (
	"context"
	"errors"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestValuesArriveAsTheEnginePrintsThem(t *testing.T) {
	cases := []struct {
		declared, literal, want string
		kind                    catalog.TypeKind
	}{
		{"bigint", "9007199254740995", "9007199254740995", catalog.KindInteger},
		{"bigint unsigned", "18446744073709551615", "18446744073709551615", catalog.KindInteger},
		{"int(5) zerofill", "42", "00042", catalog.KindDecimal},
		{"decimal(30,10)", "12345678901234567890.0000000100", "12345678901234567890.0000000100", catalog.KindDecimal},
		{"double", "0.1", "0.1", catalog.KindFloat},
		{"datetime(3)", "'2026-01-15 12:00:00.250'", "2026-01-15 12:00:00.250", catalog.KindTemporal},
		{"time", "'-36:00:00'", "-36:00:00", catalog.KindTemporal},
		{"varchar(9) CHARACTER SET latin1", "'é'", "é", catalog.KindText},
		{"text CHARACTER SET utf8mb4", "'数据🙂'", "数据🙂", catalog.KindText},
		{"varchar(9) COLLATE utf8mb4_bin", "''", "", catalog.KindText},
		{"varbinary(9)", "x'00ff'", "\x00\xff", catalog.KindBinary},
		{"bit(9)", "257", "\x01\x01", catalog.KindBinary},
		{"enum('a','b')", "'b'", "b", catalog.KindEnum},
		{"int", "NULL", "NULL", catalog.KindInteger},
	}
	onBoth(t, func(t *testing.T, server *servers.Server) {
		var columns, literals []string
		for i, c := range cases {
			columns, literals = append(columns, "c"+strings.Repeat("x", i)+" "+c.declared), append(literals, c.literal)
		}
		db := server.Create(t, "CREATE TABLE v ("+strings.Join(columns, ", ")+"); INSERT INTO v VALUES ("+strings.Join(literals, ", ")+")")
		conn := open(t, db.Target(servers.Reader))
		if got := conn.Server(); got.Engine != server.Engine || got.NoSecret || got.Encrypted {
			t.Errorf("server: %+v", got)
		}
		got, err := conn.read(conn.statement("SELECT * FROM v", "v"))
		testkit.NoError(t, err)
		for i, text := range strings.Split(got.String(), "|") {
			if c := cases[i]; text != c.want || got.columns[i].Kind != c.kind || got.rows[0][i].Kind != c.kind {
				t.Errorf("%s: got %q of kind %d, want %q of kind %d", c.declared, text, got.columns[i].Kind, c.want, c.kind)
			}
		}
		got, err = conn.read(conn.statement("SELECT t.c AS same, t.c + 1 AS same FROM v t", "v"))
		testkit.NoError(t, err)
		stored, computed := got.columns[0], got.columns[1]
		if stored.Name != "same" || computed.Name != "same" || stored.Origin.String() != db.Name+".v.c" || computed.Origin.Column != "" {
			t.Errorf("columns: %+v", got.columns)
		}
	})
}

func TestHugeCellsCostNoMemory(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		conn := open(t, server.Create(t).Target(servers.Reader))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, err := conn.read(conn.statement("SELECT 'a', repeat(repeat('x', 1024), 100 * 1024), NULL, repeat('y', 65536), 'z'"))
		runtime.ReadMemStats(&after)
		testkit.NoError(t, err)
		cells := got.rows[0]
		if got.String() != "a|"+strings.Repeat("x", wire.MaxCell)+"|NULL|"+strings.Repeat("y", wire.MaxCell)+"|z" || !cells[1].Cut || cells[3].Cut {
			t.Error("the row was not cut at the long cell alone")
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
			t.Errorf("allocated %d bytes", used)
		}
	})
}

func TestAStatementMayFillAFrame(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		conn := open(t, server.Create(t).Target(servers.Reader))
		// With the command's byte, these are the longest payload of one frame and the shortest of two.
		for _, size := range []int{1<<24 - 3, 1<<24 - 2} {
			if got, err := conn.read(conn.statement("SELECT" + strings.Repeat(" ", size-7) + "1")); err != nil || got.String() != "1" {
				t.Errorf("%d bytes: got %v, %v", size, got, err)
			}
		}
	})
}

func TestReadsCannotWrite(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop, `CREATE FUNCTION wipe() RETURNS int DETERMINISTIC MODIFIES SQL DATA
			BEGIN DELETE FROM customers; RETURN 1; END`)
		conn := open(t, db.Target(servers.Admin))
		for _, sql := range []string{
			"SET SESSION TRANSACTION READ WRITE", "DELETE FROM customers", "DROP TABLE customers", "TRUNCATE customers",
			"SELECT wipe()", "SELECT 1; COMMIT; DELETE FROM customers", "SET sql_mode = 'ANSI'",
			"LOAD DATA LOCAL INFILE 'absent' INTO TABLE customers",
		} {
			var failure *wire.ServerError
			if _, err := conn.read(wire.Statement{SQL: sql}); !errors.As(err, &failure) {
				t.Errorf("%s: got %v", sql, err)
			}
		}
		conn.want("3|name", `SELECT count(*), "name" FROM customers`, "customers")
	})
}

func TestServerErrorsKeepTheirTextApart(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		conn := open(t, server.Create(t, shop).Target(servers.Reader))
		for sql, state := range map[string]string{
			"SELECT marker FROM customers":                 "42703",
			"SELECT 1 FROM marker":                         "42P01",
			"SELECT marker marker marker":                  "42601",
			"SELECT id FROM customers, names":              "42702",
			"SELECT (SELECT id FROM customers)":            "21000",
			"SELECT ~0 + id FROM customers":                "22003",
			"SELECT 1 FROM customers WHERE count(*) > 1":   "42803",
			"SELECT 1 FROM customers WHERE name RLIKE '('": "2201B",
		} {
			_, err := conn.read(conn.statement(sql, "customers"))
			if wantState(t, err, state); err != nil && strings.Contains(err.Error(), "marker") {
				t.Errorf("%s: %v quotes the server", sql, err)
			}
		}
	})
}

func TestASinkEndsTheRows(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		conn := open(t, server.Create(t, shop).Target(servers.Reader))
		broken := errors.New("broken sink")
		for answer, want := range map[error]error{wire.ErrEnough: nil, broken: broken} {
			rows := &table{onRow: func() error { return answer }}
			wantError(t, conn.Read(t.Context(), conn.statement("SELECT id FROM customers ORDER BY id", "customers"), rows), want)
			if rows.String() != "1" {
				t.Errorf("got rows %s", rows)
			}
			conn.want("3", "SELECT count(*) FROM customers", "customers")
		}
	})
}

func TestSlowStatementsStopOnTheServer(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, numbers)
		target := db.Target(servers.Writer)
		conn := open(t, target)
		stopped := func(t *testing.T) {
			awaitValue(t, db, running("%"), "0")
			conn.want("500", "SELECT count(*) FROM numbers", "numbers")
		}
		t.Run("cancelled", func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			done := make(chan error)
			go func() { done <- conn.Read(ctx, conn.statement(slowRead, "numbers"), &table{}) }()
			awaitValue(t, db, running("%")+" AND info LIKE '%numbers d%'", "1")
			cancel()
			wantError(t, <-done, context.Canceled)
			stopped(t)
		})
		for name, sql := range map[string]string{
			"read": slowRead, "sleep": "SELECT sleep(60)", "write": "INSERT INTO numbers SELECT 1000 + (" + slowRead + ")",
		} {
			t.Run(name, func(t *testing.T) {
				statement := conn.statement(sql, "numbers")
				statement.Timeout = 100 * time.Millisecond
				var err error
				if name == "write" {
					_, err = conn.write(statement)
				} else {
					_, err = conn.read(statement)
				}
				wantError(t, err, wire.ErrTimeout)
				stopped(t)
			})
		}
		t.Run("no second connection", func(t *testing.T) {
			dial, dials := target.Dial, 0
			target.Dial = func(ctx context.Context) (net.Conn, error) {
				if dials++; dials > 1 {
					return nil, errors.New("unreachable")
				}
				return dial(ctx)
			}
			lone := open(t, target)
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			statement := lone.statement(slowRead)
			statement.Timeout = 500 * time.Millisecond
			wantError(t, lone.Read(ctx, statement, &table{}), wire.ErrConnectionLost)
			stopped(t)
		})
	})
}

func TestAKilledConnectionIsLost(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t)
		conn := open(t, db.Target(servers.Reader))
		id, err := conn.read(conn.statement("SELECT CONNECTION_ID()"))
		testkit.NoError(t, err)
		db.Exec(t, "KILL "+id.String())
		_, err = conn.read(conn.statement("SELECT 1"))
		wantError(t, err, wire.ErrConnectionLost)
	})
}

type discard struct{}

func (discard) Columns([]wire.Column) error { return nil }
func (discard) Row([]wire.Cell) error       { return nil }

func BenchmarkRead(b *testing.B) {
	for _, engine := range []catalog.Engine{catalog.MySQL, catalog.MariaDB} {
		conn := open(b, servers.Get(b, engine).Create(b, shop, numbers).Target(servers.Reader))
		const point = "SELECT id, name, email, note FROM customers WHERE id = 2 LIMIT 1"
		for _, c := range []struct {
			name      string
			statement wire.Statement
			explain   bool
		}{
			{"point unchecked", conn.statement(point), false},
			{"point", conn.statement(point, "customers"), false},
			{"point with plan", conn.statement(point, "customers"), true},
			{"5000 rows", conn.statement("SELECT a.n, b.n FROM numbers a, numbers b LIMIT 5000", "numbers"), false},
			{"20 MiB cell", conn.statement("SELECT repeat(repeat('x', 1024), 20480)"), false},
		} {
			b.Run(string(engine)+"/"+c.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if c.explain {
						_, err := conn.Explain(b.Context(), c.statement)
						testkit.NoError(b, err)
					}
					testkit.NoError(b, conn.Read(b.Context(), c.statement, discard{}))
				}
			})
		}
	}
}

func TestAResultThatTheServerCutShortFails(t *testing.T) {
	const deep = "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 5000) SELECT count(*) AS n FROM s"
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, numbers, "CREATE VIEW deep AS "+deep)
		conn := open(t, db.Target(servers.Writer))
		conn.want("1889", "SELECT length(group_concat(n)) FROM numbers", "numbers")
		conn.want("NULL", "SELECT group_concat(n / 0) FROM numbers", "numbers")
		wantLimit := func(_ any, err error) {
			t.Helper()
			if failure, ok := errors.AsType[*wire.ServerError](err); !ok || !strings.HasPrefix(failure.State, "54") {
				t.Errorf("got %v", err)
			}
		}
		wantLimit(conn.read(conn.statement(deep)))
		if server.Engine == catalog.MariaDB {
			// A hundred harmless warnings come first.
			wantLimit(conn.read(conn.statement(strings.Replace(deep, "n < 5000", "n < 5000 AND (n > 100 OR n / 0 IS NULL)", 1))))
		}
		wantLimit(conn.read(conn.statement("SELECT n FROM deep", "deep")))
		wantLimit(conn.read(conn.statement("SELECT length(GROUP_CONCAT(repeat('x', 5000))) FROM numbers", "numbers")))
		wantLimit(conn.write(conn.statement("INSERT IGNORE INTO numbers "+deep, "numbers")))
		wantValue(t, db, "SELECT count(*) FROM numbers", "500")
	})
}

// The scan reads the start of any other kind as text, which the server refuses for a vector.
func TestAVectorIsBinary(t *testing.T) {
	db := servers.Get(t, catalog.MySQL).Create(t)
	conn := open(t, db.Target(servers.Reader))
	if conn.catalog.Version < 90000 {
		t.Skip("needs MySQL 9")
	}
	db.Exec(t, "CREATE TABLE v (e vector(1)); INSERT INTO v VALUES (to_vector('[1]'))")
	conn.reload()
	if kind := conn.relation("v").Columns[0].Kind; kind != catalog.KindBinary {
		t.Errorf("the kind is %v", kind)
	}
	conn.want("\x00\x00\x80\x3f", "SELECT e FROM v", "v")
}
