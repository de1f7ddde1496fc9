package postgres

import (
	"errors"
	"slices"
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

const shop = `
CREATE TABLE customers (id serial PRIMARY KEY, gone int, name text, email text);
ALTER TABLE customers DROP gone;
INSERT INTO customers (name, email) VALUES ('Ada', 'ada@example.com'), ('Bo', NULL), ('Cy', 'cy@example.com');
CREATE VIEW names AS SELECT id, name AS label FROM customers`

func create(t testing.TB, scripts ...string) *servers.Database {
	t.Helper()
	return servers.Get(t, catalog.Postgres).Create(t, scripts...)
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func wantState(t testing.TB, err error, state string) {
	t.Helper()
	if !hasState(err, state) {
		t.Errorf("got error %v, want state %s", err, state)
	}
}

// awaitValue polls until a query gives the wanted value.
func awaitValue(t testing.TB, db *servers.Database, query, want string) {
	t.Helper()
	testkit.Eventually(t, query+" gives "+want, func() bool { return db.Value(t, query) == want })
}

const sleepers = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"

// client is a connection with the catalog that it last read.
type client struct {
	*conn
	t       testing.TB
	catalog *catalog.Catalog
}

func connect(t testing.TB, target wire.Target) *client {
	t.Helper()
	opened, err := Connect(t.Context(), target)
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = opened.Close() })
	c := &client{conn: opened.(*conn), t: t}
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
	s := wire.Statement{SQL: sql, Tier: syntax.TierDDL, Timeout: 30 * time.Second, Catalog: c.catalog, RowBound: 100}
	for _, table := range tables {
		s.Relations = append(s.Relations, c.relation(table))
	}
	switch s.Verb, _, _ = strings.Cut(sql, " "); s.Verb {
	case "SELECT", "WITH":
		s.Tier = syntax.TierRead
	case "INSERT", "UPDATE", "DELETE":
		s.Tier, s.Target = syntax.TierWrite, s.Relations[0]
	}
	s.Cascade = strings.HasSuffix(sql, "CASCADE")
	return s
}

func (c *client) hashed(s wire.Statement) wire.Statement {
	c.t.Helper()
	definitions, err := c.Definitions(c.t.Context(), s)
	testkit.NoError(c.t, err)
	s.Hash = definitions.Hash
	return s
}

func (c *client) rows(sql string, tables ...string) [][]string {
	c.t.Helper()
	var got sink
	testkit.NoError(c.t, c.Read(c.t.Context(), c.statement(sql, tables...), &got))
	return got.rows
}

// sink keeps rows as text, and fails with err once it holds limit of them.
type sink struct {
	columns []wire.Column
	rows    [][]string
	limit   int
	err     error
}

func (s *sink) Columns(columns []wire.Column) error {
	s.columns = columns
	return nil
}

func (s *sink) Row(cells []wire.Cell) error {
	if s.err != nil && len(s.rows) == s.limit {
		return s.err
	}
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if texts[i] = string(cell.Data); cell.Null {
			texts[i] = "NULL"
		} else if cell.Cut {
			texts[i] += "…"
		}
	}
	s.rows = append(s.rows, texts)
	return nil
}
