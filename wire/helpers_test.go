package wire_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql"
	"github.com/locksql/locksql/wire/postgres"
	"github.com/locksql/locksql/wire/sqlite"
)

// These tests hold every engine to the one contract.

const accounts = `CREATE TABLE accounts (id integer PRIMARY KEY, name varchar(20), email varchar(20));
INSERT INTO accounts VALUES (1, 'Ada', 'ada@example.com'), (2, 'Bo', 'bo@example.com');
CREATE VIEW labels AS SELECT id, name AS label FROM accounts`

// exposeEmails is a migration after which a read of labels must not run as it was analysed.
const exposeEmails = "DROP VIEW labels; CREATE VIEW labels AS SELECT id, email AS label FROM accounts"

var connectors = map[catalog.Engine]func(context.Context, wire.Target) (wire.Conn, error){
	catalog.Postgres: postgres.Connect, catalog.MySQL: mysql.Connect, catalog.MariaDB: mysql.Connect, catalog.SQLite: sqlite.Connect,
}

// onEach runs a test on a new database of each engine, or of all if none is given.
func onEach(t *testing.T, test func(*testing.T, *servers.Database), engines ...catalog.Engine) {
	t.Helper()
	t.Parallel()
	if engines == nil {
		engines = servers.Engines
	}
	// These tests mostly wait for a server, so the engines run together however few cores there are.
	var running sync.WaitGroup
	for _, engine := range engines {
		running.Go(func() {
			t.Run(string(engine), func(t *testing.T) { test(t, servers.Get(t, engine).Create(t, accounts)) })
		})
	}
	running.Wait()
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// client runs statements against the catalog that it last read.
type client struct {
	wire.Runner
	t       *testing.T
	conn    wire.Conn
	target  wire.Target
	catalog *catalog.Catalog
}

func connect(t *testing.T, target wire.Target) *client {
	t.Helper()
	conn, err := connectors[target.Engine](t.Context(), target)
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	c := &client{Runner: conn, t: t, conn: conn, target: target}
	c.reload()
	return c
}

func (c *client) reload() {
	c.t.Helper()
	var err error
	c.catalog, err = c.Catalog(c.t.Context())
	testkit.NoError(c.t, err)
}

// begin returns a transaction, and a client that works in it.
func (c *client) begin(options wire.TxOptions) (*wire.Tx, *client) {
	c.t.Helper()
	spare := connect(c.t, c.target).conn
	options.Spare = func(_ context.Context, work func(wire.Conn) error) error { return work(spare) }
	tx, err := c.conn.Begin(c.t.Context(), options)
	testkit.NoError(c.t, err)
	inside := *c
	inside.Runner = tx
	return tx, &inside
}

// statement relies on the relations that it names. A write changes the first in the catalog.
func (c *client) statement(sql string) wire.Statement {
	words := strings.Fields(sql)
	s := wire.Statement{SQL: sql, Verb: words[0], Timeout: 30 * time.Second, Catalog: c.catalog, RowBound: 100}
	for _, relation := range c.catalog.Relations {
		if slices.Contains(words, relation.Table) {
			s.Relations = append(s.Relations, relation)
		}
	}
	switch s.Verb {
	case "INSERT", "UPDATE", "DELETE":
		s.Tier, s.Target = syntax.TierWrite, s.Relations[0]
	case "CREATE", "ALTER", "DROP", "VACUUM":
		s.Tier = syntax.TierDDL
	}
	return s
}

// approved adds the hash that a ticket would carry.
func (c *client) approved(sql string) wire.Statement {
	c.t.Helper()
	statement := c.statement(sql)
	definitions, err := c.Definitions(c.t.Context(), statement)
	testkit.NoError(c.t, err)
	statement.Hash = definitions.Hash
	return statement
}

func (c *client) try(sql string) error {
	_, err := c.Exec(c.t.Context(), c.statement(sql), nil)
	return err
}

func (c *client) exec(sql string) wire.WriteResult {
	c.t.Helper()
	result, err := c.Exec(c.t.Context(), c.approved(sql), nil)
	testkit.NoError(c.t, err)
	return result
}

// read returns a query's first column.
func (c *client) read(sql string) string {
	c.t.Helper()
	var got sink
	testkit.NoError(c.t, c.Read(c.t.Context(), c.statement(sql), &got))
	return strings.Join(got.values, " ")
}

func (c *client) names() string {
	c.t.Helper()
	return c.read("SELECT name FROM accounts ORDER BY id")
}

type sink struct {
	started bool
	values  []string
	// onRow answers for each row.
	onRow func() error
}

func (s *sink) Columns([]wire.Column) error {
	s.started = true
	return nil
}

func (s *sink) Row(cells []wire.Cell) error {
	s.values = append(s.values, string(cells[0].Data))
	if s.onRow == nil {
		return nil
	}
	return s.onRow()
}
