package sqlite

import (
	"errors"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

const shop = `
CREATE TABLE customers (id integer PRIMARY KEY, name text NOT NULL, email text UNIQUE, tier int DEFAULT 0);
CREATE TABLE orders (id integer PRIMARY KEY, customer_id int REFERENCES Customers ON DELETE CASCADE, total real);
CREATE INDEX orders_customer ON orders (customer_id);
CREATE VIEW names (label) AS SELECT name FROM customers;
INSERT INTO customers VALUES (1, 'Ann', 'a@x.test', 1), (2, 'Bo', 'b@x.test', 2), (3, 'Cy', NULL, 3);
INSERT INTO orders VALUES (1, 1, 9.5), (2, 1, 20), (3, 2, 7);`

const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"

func create(t testing.TB, scripts ...string) *servers.Database {
	return servers.Get(t, catalog.SQLite).Create(t, scripts...)
}

func connect(t testing.TB, db *servers.Database, user string) wire.Conn {
	t.Helper()
	c, err := Connect(t.Context(), db.Target(user))
	testkit.NoError(t, err)
	t.Cleanup(func() { testkit.NoError(t, c.Close()) })
	return c
}

func describe(err error) string {
	if server, ok := errors.AsType[*wire.ServerError](err); ok {
		return server.State + " " + server.Message
	} else if err != nil {
		return err.Error()
	}
	return "no error"
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if got := describe(err); !strings.Contains(got, part) {
		t.Errorf("got %q, want an error with %q", got, part)
	}
}

// collector keeps a result, and answers stop to the row numbered stopAt.
type collector struct {
	columns []wire.Column
	rows    [][]wire.Cell
	stopAt  int
	stop    error
}

func (c *collector) Columns(columns []wire.Column) error { c.columns = columns; return nil }

func (c *collector) Row(cells []wire.Cell) error {
	row := append([]wire.Cell(nil), cells...)
	for i := range row {
		row[i].Data = append([]byte(nil), row[i].Data...)
	}
	if c.rows = append(c.rows, row); len(c.rows) == c.stopAt {
		return c.stop
	}
	return nil
}

func read(t testing.TB, c wire.Conn, sql string) *collector {
	t.Helper()
	rows := new(collector)
	testkit.NoError(t, c.Read(t.Context(), wire.Statement{SQL: sql}, rows))
	return rows
}

func value(t testing.TB, c wire.Conn, sql string) string {
	t.Helper()
	return string(read(t, c, sql).rows[0][0].Data)
}

func statement(tier syntax.Tier, sql string) wire.Statement {
	verb, _, _ := strings.Cut(sql, " ")
	return wire.Statement{SQL: sql, Tier: tier, Verb: verb, RowBound: 100}
}

func loadCatalog(t testing.TB, c wire.Conn) (*catalog.Catalog, map[string]*catalog.Relation) {
	t.Helper()
	known, err := c.Catalog(t.Context())
	testkit.NoError(t, err)
	byName := map[string]*catalog.Relation{}
	for _, relation := range known.Relations {
		byName[relation.Table] = relation
	}
	return known, byName
}
