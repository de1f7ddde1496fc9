package drivers

import (
	"context"
	"errors"
	"strings"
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
	c.do("CREATE VIEW v AS SELECT version AS app FROM accounts", "ALTER TABLE v RENAME TO django_migrations")
	f.asks(c, "SELECT 1 FROM django_migrations WHERE app LIKE 'a%'")
	db.Exec(t, "CREATE TABLE sites (id int, domain text) PARTITION BY LIST (id)")
	c.do("CREATE TABLE django_site PARTITION OF sites DEFAULT")
	f.asks(c, "SELECT 1 FROM django_site WHERE domain LIKE 'a%'")
	f.asks(c, "ALTER TABLE sites DETACH PARTITION django_site")

	f = start(t, db, migrating, drive.Rules("plain", "*.shown.*"))
	f.asks(f.connect(t), "ALTER VIEW django_migrations RENAME TO shown")
	f.asks(f.connect(t), "CREATE TABLE shown PARTITION OF sites FOR VALUES IN (1)")
	db.Exec(t, "CREATE VIEW shown AS SELECT id, version FROM accounts")
	f.connect(t).reads("SELECT id FROM shown WHERE id = 1", "1")
	f.asks(f.connect(t), "SELECT id FROM shown WHERE version LIKE 'a%'")

	f = start(t, db, "tier = 'write'", "")
	f.asks(f.connect(t), lookUp)
}

func TestAdvisoryLocks(t *testing.T) {
	inprocess.Home(t)
	each := func(t *testing.T, db, direct *servers.Database) {
		t.Parallel()
		try, wait, free := "SELECT pg_try_advisory_lock(7)", "SELECT pg_advisory_lock(3 + 4)", "SELECT pg_advisory_unlock(7)"
		taken, got, missed := "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database "+
			"WHERE locktype = 'advisory' AND datname = current_database()", "true", "false"
		if db.Engine != catalog.Postgres {
			key := "('" + db.Name + "'"
			try, wait, free = "SELECT GET_LOCK"+key+", 0)", "SELECT GET_LOCK"+key+", -1)", "SELECT RELEASE_LOCK"+key+")"
			taken, got, missed = "SELECT 1 - IS_FREE_LOCK"+key+")", "1", "0"
		}
		freed := func() {
			t.Helper()
			testkit.Eventually(t, "the lock to be freed", func() bool { return direct.Value(t, taken) == "0" })
		}
		f := start(t, db, migrating+"limits.transaction_wait = '1s'", accountRules)
		a, b := f.connect(t), f.connect(t)
		a.reads(try, got)
		a.reads(try, got)
		a.do("BEGIN", deposit, "ROLLBACK")
		if db.Engine == catalog.Postgres {
			a.do("CREATE INDEX CONCURRENTLY ON accounts (cents)")
		} else {
			tooLong := "('" + strings.Repeat("n", 200) + "'"
			a.fails("SELECT GET_LOCK"+tooLong+", 0)", "too long")
			a.fails("SELECT RELEASE_LOCK"+tooLong+")", "too long")
		}
		a.reads(free, got)
		b.reads(try, missed)
		b.reads(free, missed)
		b.fails(wait, "still taken after 1s")
		if direct.Value(t, taken) != "1" {
			t.Error("the server does not have the lock")
		}
		a.reads(free, got)
		b.do(wait)
		b.leave()
		freed()
		if db.Engine == catalog.Postgres {
			a.do("BEGIN", "SELECT pg_advisory_xact_lock(7)")
			a.reads(free, missed)
			f.connect(t).reads(try, missed)
			f.connect(t).fails("SELECT pg_try_advisory_lock(8)", "limits.connections")
			a.do("COMMIT", "SELECT pg_advisory_xact_lock_shared(1, 2)")
			freed()
			a.do(wait)
			direct.Exec(t, strings.Replace(taken, "count(*)", "pg_terminate_backend(pid)", 1))
			freed()
			if _, err := a.ExecContext(t.Context(), deposit); err == nil {
				t.Error("the client went on after the server had dropped its lock")
			}
		}

		late := start(t, db, migrating+"limits.transaction_wait = '100ms'", accountRules).connect(t)
		late.do(wait)
		freed()
		if _, err := late.ExecContext(t.Context(), balance); err == nil {
			t.Error("the client went on without its lock")
		}

		f = start(t, db, "tier = 'ddl'", accountRules)
		f.human.will(no)
		f.connect(t).fails(try, "denied")
		testkit.Contains(t, f.human.saw(), "takes the advisory lock")
		start(t, db, "tier = 'write'", accountRules).connect(t).fails(try, "need tier ddl")
	}
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, accounts)
		each(t, db, db)
	}, catalog.Postgres, catalog.MySQL, catalog.MariaDB)
	pooled := func(t *testing.T, settings ...string) (db, direct *servers.Database) {
		direct = servers.Get(t, catalog.Postgres).Create(t, accounts)
		db = new(*direct)
		db.Server = direct.PgBouncer(t, settings...)
		return db, direct
	}
	t.Run("pooled", func(t *testing.T) {
		db, direct := pooled(t, "default_pool_size = 4")
		each(t, db, direct)
	})
	t.Run("pool of one", func(t *testing.T) {
		t.Parallel()
		db, _ := pooled(t, "query_wait_timeout = 1")
		c := start(t, db, migrating, accountRules).connect(t)
		c.fails("SELECT pg_advisory_lock(7)", "larger pool")
		c.reads(balance, "10")
	})
}

func TestSetval(t *testing.T) {
	inprocess.Home(t)
	db := servers.Get(t, catalog.Postgres).Create(t, accounts,
		`CREATE TABLE "Sites" (id int GENERATED BY DEFAULT AS IDENTITY (INCREMENT 2)); INSERT INTO "Sites" VALUES (40)`)
	f := start(t, db, migrating, drive.Rules("mask", "*.accounts.cents"))
	c := f.connect(t)
	const next = `INSERT INTO "Sites" DEFAULT VALUES RETURNING id`
	c.reads(`SELECT setval(pg_get_serial_sequence('"Sites"', 'id'), coalesce(max(id), 1), max(id) IS NOT NULL) FROM "Sites";`, "40")
	c.reads(next, "42")
	c.reads(`SELECT pg_catalog.setval('public."Sites_id_seq"', 7, false)`, "7")
	c.reads(next, "7")
	c.fails("SELECT setval('accounts', 1)", "42809")
	c.fails(`(SELECT pg_catalog.setval('"Sites_id_seq"', 1))`, "E_FORBIDDEN")
	f.human.will(yes)
	c.fails(`SELECT setval('"Sites_id_seq"', cents) FROM accounts`, "hidden value")
	c.reads(next, "9")
	c.do("BEGIN", `CREATE TABLE fresh (id serial)`)
	c.reads("SELECT setval('fresh_id_seq', 2147483647)", "2147483647")
	c.do("COMMIT")
}

func TestForeignKeyChecksOff(t *testing.T) {
	inprocess.Home(t)
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		db := server.Create(t, accounts,
			"CREATE TABLE cards (id int PRIMARY KEY, account int, FOREIGN KEY (account) REFERENCES accounts (id) ON DELETE CASCADE)")
		const orphan = "INSERT INTO cards VALUES (1, 99)"
		c := start(t, db, "tier = 'write'", accountRules).connect(t)
		c.fails("SET foreign_key_checks = OFF", "needs tier ddl")
		c.reads("SELECT @@foreign_key_checks", "1")

		f := start(t, db, migrating+"limits.connections = 1", accountRules)
		c = f.connect(t)
		c.do("SET FOREIGN_KEY_CHECKS = 0", orphan)
		testkit.Contains(t, f.Changes.List()[0].NotKept, "foreign_key_checks")
		f.connect(t).fails("INSERT INTO cards VALUES (2, 99)", "1452")
		c.fails("DELETE FROM accounts WHERE id = 1", "skip a cascade")
		c.do("DROP TABLE accounts", "SET FOREIGN_KEY_CHECKS = TRUE", "DELETE FROM cards WHERE id = 1")
	}, catalog.MySQL, catalog.MariaDB)
}
