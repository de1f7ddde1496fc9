package mysql

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

const shop = `
CREATE TABLE customers (id int PRIMARY KEY AUTO_INCREMENT, name varchar(40), email varchar(80), note text, KEY (email));
INSERT INTO customers VALUES (1, 'Ada', 'ada@example.com', NULL), (2, 'Bo', 'bo@example.com', ''), (3, 'Cy', 'cy@example.com', 'x');
CREATE VIEW names AS SELECT id, name AS label FROM customers`

// slowRead keeps a server busy for minutes, in a table of its own database.
const slowRead = "SELECT count(*) FROM numbers a, numbers b, numbers c, numbers d WHERE a.n + b.n + c.n + d.n < 0"

const numbers = `CREATE TABLE numbers (n int PRIMARY KEY);
INSERT INTO numbers WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 499) SELECT n FROM s`

func onBoth(t *testing.T, test func(*testing.T, *servers.Server)) {
	t.Helper()
	servers.Each(t, test, catalog.MySQL, catalog.MariaDB)
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func wantState(t testing.TB, err error, state string) {
	t.Helper()
	var failure *wire.ServerError
	if !errors.As(err, &failure) || failure.State != state {
		t.Errorf("got error %v (%+v), want state %s", err, failure, state)
	}
}

// client is a connection with the catalog that it last read.
type client struct {
	wire.Conn
	t       testing.TB
	catalog *catalog.Catalog
}

func open(t testing.TB, target wire.Target) *client {
	t.Helper()
	conn, err := Connect(t.Context(), target)
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	c := &client{Conn: conn, t: t}
	c.reload()
	return c
}

func (c *client) reload() {
	c.t.Helper()
	var err error
	c.catalog, err = c.Catalog(c.t.Context())
	testkit.NoError(c.t, err)
}

func (c *client) relation(table string) *catalog.Relation {
	c.t.Helper()
	at := slices.IndexFunc(c.catalog.Relations, func(r *catalog.Relation) bool { return r.Table == table })
	if at < 0 {
		c.t.Fatalf("%s is not in the catalog", table)
	}
	return c.catalog.Relations[at]
}

// statement relies on tables; a write changes the first.
func (c *client) statement(sql string, tables ...string) wire.Statement {
	c.t.Helper()
	verb, _, _ := strings.Cut(sql, " ")
	statement := wire.Statement{SQL: sql, Verb: verb, Timeout: 30 * time.Second, Catalog: c.catalog, RowBound: 100}
	for _, table := range tables {
		statement.Relations = append(statement.Relations, c.relation(table))
	}
	switch verb {
	case "INSERT", "REPLACE", "UPDATE", "DELETE":
		statement.Tier, statement.Target = syntax.TierWrite, statement.Relations[0]
	case "CREATE", "ALTER", "DROP":
		statement.Tier = syntax.TierDDL
	case "SET", "CALL", "ANALYZE":
		statement.Tier = syntax.TierAdmin
	}
	return statement
}

func (c *client) read(statement wire.Statement) (*table, error) {
	rows := &table{}
	return rows, c.Read(c.t.Context(), statement, rows)
}

func (c *client) write(statement wire.Statement) (int64, error) {
	result, err := c.Exec(c.t.Context(), statement, &table{})
	return result.Affected, err
}

// want fails unless the query's rows, printed as by table.String, are these.
func (c *client) want(rows, sql string, tables ...string) {
	c.t.Helper()
	got, err := c.read(c.statement(sql, tables...))
	if err != nil || got.String() != rows {
		c.t.Fatalf("%s: got %q, %v; want %q", sql, got, err, rows)
	}
}

// table keeps a result.
type table struct {
	columns []wire.Column
	rows    [][]wire.Cell
	// onRow answers for each row kept.
	onRow func() error
}

func (t *table) Columns(columns []wire.Column) error {
	t.columns = columns
	return nil
}

func (t *table) Row(cells []wire.Cell) error {
	cells = slices.Clone(cells)
	for i := range cells {
		cells[i].Data = slices.Clone(cells[i].Data)
	}
	if t.rows = append(t.rows, cells); t.onRow != nil {
		return t.onRow()
	}
	return nil
}

func (t *table) String() string {
	var lines []string
	for _, cells := range t.rows {
		var texts []string
		for _, cell := range cells {
			if texts = append(texts, string(cell.Data)); cell.Null {
				texts[len(texts)-1] = "NULL"
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	return strings.Join(lines, ";")
}

// account creates a user with these grants, in which DB stands for the database.
func account(t testing.TB, db *servers.Database, grants ...string) wire.Target {
	t.Helper()
	user := servers.UniqueName("user")
	db.Exec(t, "CREATE USER "+user+" IDENTIFIED BY '"+servers.Password+"'")
	t.Cleanup(func() { db.Exec(t, "DROP USER "+user) })
	for _, grant := range grants {
		db.Exec(t, "GRANT "+strings.ReplaceAll(grant, "DB", db.Name)+" TO "+user)
	}
	return db.Target(user)
}

// awaitValue polls until the query gives want.
func awaitValue(t testing.TB, db *servers.Database, query, want string) {
	t.Helper()
	testkit.Eventually(t, query+" gives "+want, func() bool { return db.Value(t, query) == want })
}

// running counts the statements of other sessions in the database whose state matches pattern.
func running(pattern string) string {
	return "SELECT count(*) FROM information_schema.PROCESSLIST WHERE db = DATABASE() AND id <> CONNECTION_ID()" +
		" AND command = 'Query' AND state LIKE '" + pattern + "'"
}
