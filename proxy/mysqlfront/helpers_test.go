package mysqlfront_test

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func TestMain(m *testing.M) { drive.Main(m) }

const schema = `
CREATE TABLE customers (id int PRIMARY KEY, name varchar(40), card bigint NOT NULL, note text, born date, KEY (name));
INSERT INTO customers VALUES (1, 'Ada Marker', 4111111111111111, 'write to marker@example.com', '1815-12-10'), (2, 'Bo Marker', 7, NULL, NULL);
CREATE TABLE kinds (id tinyint PRIMARY KEY, big bigint unsigned, mid mediumint, price decimal(20,2), ratio double, rough float,
	day date, moment datetime(6), span time(3), born year, raw varbinary(40), word varchar(300), doc json) CHARACTER SET utf8mb4;
INSERT INTO kinds VALUES (-1, 18446744073709551615, -8388608, -1234.50, 0.1, 1.5, '2026-01-15', '2026-01-15 01:02:03.000450',
	'-100:02:03.250', 1999, x'00ff', '数据🙂', '{"a": 1}'), (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, repeat('x', 300), json_array(repeat('y', 300)));
CREATE TABLE ` + "`odd name`" + ` (n int PRIMARY KEY);
INSERT INTO ` + "`odd name`" + ` WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 300) SELECT n FROM s;
CREATE VIEW labels AS SELECT id, name AS label FROM customers`

// front is a running console, and the database behind it.
type front struct {
	*drive.Project
	console *drive.Console
	db      *servers.Database
	socket  string
}

func start(t testing.TB, server *servers.Server, script string, profile ...string) *front {
	t.Helper()
	f := &front{db: server.Create(t, script)}
	f.Project = drive.NewProject(t, drive.Profile(f.db, servers.Writer, append(profile, `tier = "write"`, `masked_reads = "refuse"`)...),
		drive.Rules("mask", f.db.Name+".customers.name", f.db.Name+".customers.born", f.db.Name+".customers.card"),
		drive.Rules("plain", f.db.Name+".*.id", f.db.Name+".odd name.n"), drive.Rules("allow", f.db.Name+".kinds.*"))
	f.console = f.Console("--auto")
	f.socket = strings.TrimSpace(f.Run("dsn").Stdout)
	return f
}

func onBoth(t *testing.T, test func(*testing.T, *servers.Server)) {
	t.Helper()
	servers.Each(t, test, catalog.MySQL, catalog.MariaDB)
}

// open gives one connection through go-sql-driver, which prepares any statement that has arguments.
func (f *front) open(t testing.TB, options string) *sql.DB {
	db, err := sql.Open("mysql", "anyone:anything@unix("+f.socket+")/"+options)
	testkit.NoError(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// ask prints a result as "a|b;c|d", and a failure as its number, state and message.
func ask(db *sql.DB, query string, args ...any) string {
	rows, err := db.Query(query, args...)
	if failure, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return fmt.Sprintf("%d %s %s", failure.Number, failure.SQLState, failure.Message)
	}
	if err != nil {
		return err.Error()
	}
	defer rows.Close()
	columns, _ := rows.Columns()
	var lines []string
	for rows.Next() {
		cells, pointers, texts := make([]sql.NullString, len(columns)), make([]any, len(columns)), make([]string, len(columns))
		for i := range cells {
			pointers[i] = &cells[i]
		}
		if err := rows.Scan(pointers...); err != nil {
			return err.Error()
		}
		for i, cell := range cells {
			if texts[i] = cell.String; !cell.Valid {
				texts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	if err := rows.Err(); err != nil {
		return err.Error()
	}
	return strings.Join(lines, ";")
}

// want checks an answer; a trailing … in rows stands for any text.
func want(t testing.TB, db *sql.DB, rows, query string, args ...any) {
	t.Helper()
	got := ask(db, query, args...)
	if prefix, open := strings.CutSuffix(rows, "…"); got != rows && (!open || !strings.HasPrefix(got, prefix)) {
		t.Errorf("%.100s %.100v:\n got %.500q\nwant %.500q", query, args, got, rows)
	}
}
