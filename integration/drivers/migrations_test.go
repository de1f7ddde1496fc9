package drivers

import (
	"context"
	"errors"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql"
	"github.com/locksql/locksql/wire/postgres"
	"github.com/locksql/locksql/wire/sqlite"
)

const migrating = "tier = 'ddl'\nauto = { write = 'auto', ddl = 'auto' }\n"

// asks checks that a statement goes to the human, who denies it.
func (f *fixture) asks(c *client, statement string) {
	c.t.Helper()
	f.human.will(no)
	c.fails(statement, "denied")
	testkit.Contains(c.t, f.human.saw(), statement)
}

func TestKeyOnEmptyTableNeedsNoHuman(t *testing.T) {
	inprocess.Home(t)
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		db := server.Create(t, accounts, "CREATE TABLE guests (id int PRIMARY KEY, owner varchar(20))")
		f := start(t, db, migrating, accountRules+drive.Rules("mask", "*.guests.owner"))
		c := f.connect(t)
		c.do("CREATE UNIQUE INDEX one ON guests (owner)")
		const onAccounts = "CREATE UNIQUE INDEX two ON accounts (owner)"
		f.asks(c, onAccounts)
		if db.Engine == catalog.Postgres {
			// The build would still meet the deleted rows.
			c.do("BEGIN", "DELETE FROM accounts WHERE id > 0")
			f.asks(c, onAccounts)
			c.do("ROLLBACK")
			f.asks(c, "CREATE INDEX CONCURRENTLY three ON guests (owner)")
		}

		// A row that comes after the gate has looked stops the statement at the engine.
		connect := map[syntax.Dialect]func(context.Context, wire.Target) (wire.Conn, error){
			syntax.Postgres: postgres.Connect, syntax.MySQL: mysql.Connect, syntax.SQLite: sqlite.Connect,
		}[db.Engine.Dialect()]
		conn := testkit.Get(connect(t.Context(), db.Target(servers.Admin)))(t)
		defer conn.Close()
		for _, table := range testkit.Get(conn.Catalog(t.Context()))(t).Relations {
			_, err := conn.Exec(t.Context(), wire.Statement{
				SQL: "CREATE INDEX late_" + table.Table + " ON " + table.Table + " (owner)", Tier: syntax.TierDDL,
				Verb: "CREATE", Empty: table,
			}, nil)
			if errors.Is(err, wire.ErrStale) != (table.Table == "accounts") {
				t.Errorf("%s: %v", table.Table, err)
			}
		}
	})
}

func TestBookkeepingLabelsArePlain(t *testing.T) {
	inprocess.Home(t)
	db := servers.Get(t, catalog.Postgres).Create(t, accounts,
		"CREATE TABLE knex_migrations (id int, name text); INSERT INTO knex_migrations VALUES (1, 'first')")
	const lookUp = "SELECT id FROM knex_migrations WHERE name LIKE 'f%'"
	f := start(t, db, migrating, "")
	c := f.connect(t)
	c.reads(lookUp, "1")
	f.asks(c, "UPDATE knex_migrations SET name = (SELECT note FROM accounts WHERE id = 1) WHERE id = 1")
	c.do("ALTER TABLE accounts RENAME note TO version")
	f.asks(c, "ALTER TABLE accounts RENAME TO schema_migrations")

	f = start(t, db, "tier = 'write'", "")
	f.asks(f.connect(t), lookUp)
}
