package mysqlfront_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

// One console an engine serves all of these, since starting it takes most of the time.
func TestThroughAConsole(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		f := start(t, server, schema)
		for name, test := range map[string]func(*testing.T, *front){
			"rows": testRows, "bound values": testBoundValues, "refusals": testRefusals, "session": testSession,
			"browsing": testBrowsing, "tickets": testTickets, "programs": testPrograms, "mysql2": testMySQL2, "bad clients": testBadClients,
			"twins": testTwins, "prepared twins": testPreparedTwins, "announced columns": testAnnouncedColumns,
		} {
			t.Run(name, func(t *testing.T) { test(t, f) })
		}
		if strings.Contains(f.AuditText(), "Marker") {
			t.Error("the audit log holds a masked value")
		}
	})
}

func testRows(t *testing.T, f *front) {
	db := f.open(t, "")
	for _, c := range []struct{ query, rows string }{
		{"SELECT * FROM customers WHERE id = 1", "1|<redacted>|<redacted>|write to <redacted>|<redacted>"},
		{"SELECT * FROM customers WHERE id = 2", "2|<redacted>|<redacted>|NULL|NULL"},
		{"SELECT label FROM labels WHERE id = 2", "<redacted>"},
		{"SELECT * FROM kinds WHERE id = -1", "-1|18446744073709551615|-8388608|-1234.50|0.1|1.5|2026-01-15|" +
			"2026-01-15 01:02:03.000450|-100:02:03.250|1999|\x00\xff|数据🙂|{\"a\": 1}"},
		{"SELECT word FROM kinds WHERE id = 2", strings.Repeat("x", 300)},
		{"SELECT n FROM `odd name` WHERE n > 0", "1;2;3;…"},
		{"SELECT n FROM `odd name` WHERE n < 0", ""},
	} {
		want(t, db, c.rows, c.query)
		want(t, db, c.rows, c.query+" AND ? = 1", 1)
	}
	rows, err := db.Query("SELECT id, name, card, born FROM customers")
	testkit.NoError(t, err)
	defer rows.Close()
	types, err := rows.ColumnTypes()
	testkit.NoError(t, errors.Join(err, rows.Err()))
	for i, name := range []string{"INT", "VARCHAR", "VARCHAR", "VARCHAR"} {
		if got := types[i].DatabaseTypeName(); got != name {
			t.Errorf("%s is a %s, want %s", types[i].Name(), got, name)
		}
	}
}

func testBoundValues(t *testing.T, f *front) {
	db := f.open(t, "?maxAllowedPacket=4096")
	want(t, db, "-1", "SELECT id FROM kinds WHERE id = 0-? AND big = ? AND ratio = ? AND raw = ? AND ? IS NULL LIMIT ?",
		1, uint64(math.MaxUint64), 0.1, []byte{0, 0xff}, nil, 5)
	// The driver sends a value this long ahead of the execution, in pieces.
	want(t, db, "10000", "SELECT length(?)", strings.Repeat("'", 10000))
	want(t, db, "1064 42000 refused [E_INVALID_SQL]…", "SELECT ? + 1", math.NaN())
	pieces := rapid.SampledFrom([]string{"'", `\`, `"`, "`", "-- ", "/*!", "*/", "#", "?", ";", "\n", "\x00", "\x1a", "\xbf", "é", "%", "x"})
	rapid.Check(t, func(t *rapid.T) {
		value := strings.Join(rapid.SliceOfN(pieces, 0, 12).Draw(t, "value"), "")
		if got := ask(db, "SELECT ? AS v, 'end'", value); got != value+"|end" {
			t.Fatalf("got %q", got)
		}
	})
}

func testRefusals(t *testing.T, f *front) {
	db := f.open(t, "")
	for query, failure := range map[string]string{
		"SELECT hex(name) FROM customers":                  "1227 42000 refused [E_MASKED_EXPRESSION]…",
		"SELECT id FROM customers WHERE name LIKE 'A%'":    "1227 42000 refused [E_MASKED_FILTER]…",
		"SELECT absent FROM customers":                     "1054 42S22 refused [E_UNKNOWN_NAME]…",
		"SELECT 1; DELETE FROM customers":                  "1064 42000 refused [E_MULTI_STATEMENT]…",
		"SET autocommit = 1; DELETE FROM customers":        "1064 42000…",
		"SELECT id /*!, hex(name) */ FROM customers":       "1227 42000 refused [E_MASKED_EXPRESSION]…",
		"SELECT 'a' || name FROM customers":                "1064 42000 refused [E_UNSUPPORTED_SYNTAX]…",
		"SELECT /*+ SET_VAR(sql_mode = '') */ 1":           "1064 42000 refused [E_FORBIDDEN_TOKEN]…",
		"SELECT * FROM mysql.user":                         "1227 42000 refused [E_SYSTEM_OBJECT]…",
		"DROP TABLE customers":                             "1792 25006 refused [E_TIER]…",
		"LOAD DATA LOCAL INFILE 'absent' INTO TABLE kinds": "1227 42000 refused [E_FORBIDDEN]…",
		"SET NAMES gbk":                                    "1235 42000…",
		"SET time_zone = 'Nowhere'":                        "1231 42000…", "SET foreign_key_checks = 0": "1235 42000…",
		"SET sql_mode = 'ANSI_QUOTES'": "1231 42000…", "SET collation_connection = gbk_bin": "1231 42000…",
		"SELECT @@datadir":                       "1227 42000…",
		"USE mysql":                              "1049 42000 refused [E_DATABASE_NOT_SERVED]…",
		"KILL 999999":                            "1094 HY000…",
		"SELECT ~0 + id FROM kinds WHERE id = 2": "1690 22003…",
		"SELECT '" + strings.Repeat("x", 2<<20) + "' LIMIT 1": "1104 42000 refused [E_TOO_COMPLEX]…",
	} {
		want(t, db, failure, query)
	}
	if got := ask(db, "SELECT id,\n  hex(name) FROM customers WHERE id = ?", 1); !strings.Contains(got, "at line 2, column") || !strings.Contains(got, "hint: ") {
		t.Errorf("got %s", got)
	}
	want(t, f.open(t, "mysql"), "1049 42000…", "SELECT 1")
	want(t, db, "2", "SELECT count(*) FROM customers")
}

func testSession(t *testing.T, f *front) {
	db := f.open(t, f.db.Name+"?charset=utf8mb4&maxAllowedPacket=0&wait_timeout=60&multiStatements=true")
	testkit.NoError(t, db.Ping())
	want(t, db, "1|locksql|1|"+f.db.Name, "/* driver */ SELECT 1, @@version_comment, @@session.autocommit AS a, DATABASE() LIMIT 1;")
	want(t, db, "+09:00", "SET time_zone = '+09:00'; SELECT @@time_zone")
	want(t, db, "autocommit|ON", "SHOW VARIABLES LIKE 'autocommit'")
	want(t, db, "", "SET NAMES utf8mb4 COLLATE utf8mb4_unicode_ci, @@SESSION.sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')")
	if version := ask(db, "SELECT version()"); strings.Contains(version, "MariaDB") != (f.db.Engine == catalog.MariaDB) {
		t.Errorf("version %s", version)
	}

	const write, refused = "DELETE FROM kinds WHERE id = 2", "1792 25006…"
	tx, err := db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	testkit.NoError(t, err)
	testkit.NoError(t, tx.QueryRow("SELECT count(*) FROM kinds").Scan(new(int)))
	testkit.NoError(t, tx.Commit())
	for _, opening := range [][]string{{"SET SESSION TRANSACTION READ ONLY"}, {"SET SESSION TRANSACTION READ WRITE", "START TRANSACTION READ ONLY"}} {
		for _, statement := range opening {
			want(t, db, "", statement)
		}
		want(t, db, refused, write)
		want(t, db, refused, "/* hidden */ "+write+" AND ?", 1)
	}
	if rows := f.db.Value(t, "SELECT count(*) FROM kinds"); rows != "2" {
		t.Errorf("%s rows are left", rows)
	}
}

func testBrowsing(t *testing.T, f *front) {
	db := f.open(t, "")
	want(t, db, f.db.Name, "SHOW DATABASES LIKE '"+f.db.Name+"%'")
	want(t, db, "customers;kinds;labels;odd name", "SHOW TABLES")
	want(t, db, "labels|VIEW", "show full tables like 'l%';")
	want(t, db, "name|varchar(40)|YES|MUL|NULL|;note|text|YES||NULL|", "SHOW COLUMNS FROM customers LIKE 'n%'")
	want(t, db, "n|int…", "DESCRIBE `odd name`")
	want(t, db, "customers|CREATE TABLE `customers`…", "SHOW CREATE TABLE customers")
}

func testTickets(t *testing.T, f *front) {
	db, other := f.open(t, ""), f.open(t, "")
	const insert, stored = "INSERT INTO kinds (id, word) VALUES (?, ?)", "SELECT count(*) FROM kinds WHERE id = 9"
	done := make(chan string)
	send := func(ctx context.Context) {
		result, err := db.ExecContext(ctx, insert, 9, "it's")
		if err != nil {
			done <- err.Error()
			return
		}
		affected, _ := result.RowsAffected()
		done <- fmt.Sprint(affected)
	}
	expect := func(answer, rows string) {
		t.Helper()
		if got, left := <-done, f.db.Value(t, stored); !strings.Contains(got, answer) || left != rows {
			t.Fatalf("got %q and %s rows, want %q and %s", got, left, answer, rows)
		}
	}

	id := ask(db, "SELECT CONNECTION_ID()")
	go send(t.Context())
	f.console.Expect(drive.TicketPrompt)
	want(t, other, "", "KILL QUERY "+id)
	expect("Error 1317", "0")
	f.console.Expect("not answered")

	ctx, hangUp := context.WithCancel(t.Context())
	go send(ctx)
	f.console.Expect(drive.TicketPrompt)
	hangUp()
	expect("canceled", "0")
	f.console.Expect("not answered")

	go send(t.Context())
	f.console.Decide("n")
	expect("Error 1227", "0")

	go send(t.Context())
	if screen := f.console.Decide("y"); !strings.Contains(screen, "VALUES (9, 'it''s')") {
		t.Errorf("the human saw %s", screen)
	}
	expect("1", "1")
	f.db.Exec(t, "DELETE FROM kinds WHERE id = 9")
}

func BenchmarkPointRead(b *testing.B) {
	for _, engine := range []catalog.Engine{catalog.MySQL, catalog.MariaDB} {
		f := start(b, servers.Get(b, engine), schema)
		for route, db := range map[string]*sql.DB{"direct": f.db.DB, "locksql": f.open(b, "")} {
			b.Run(string(engine)+"/"+route, func(b *testing.B) {
				for b.Loop() {
					want(b, db, "2|…", "SELECT * FROM customers WHERE id = 2 LIMIT 1")
				}
			})
		}
	}
}
