package gate

import (
	"fmt"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/wire"
)

func TestUndoRestoresMaskedValuesForTheHumansEyesAlone(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		done, _ := f.approved("DELETE FROM customers WHERE id < 3")
		stranger := proxy.Call{Caller: ticket.Requester{Principal: ticket.Principal{Kind: ticket.Account, ID: 54321}}}
		_, err := f.gate.Changes.Undo(t.Context(), stranger, done.Change, "")
		if err == nil || api.AsError(err).Kind != api.WrongRequester {
			t.Errorf("another account got %v", err)
		}
		got, shown := f.decide(f.undo(done.Change), yes)
		lacks(t, f.want(got, "ok", `[{"affected":2}]`).all+shown.stored(), "hidden-")
		testkit.Contains(t, shown.whole(), "will insert 2 rows", "hidden-bob")
		lacks(t, shown.whole(), "sort keys")
		f.wantStored("SELECT email FROM customers WHERE id = 1", "hidden-ann")
		f.want(f.undo(done.Change), "failed", "undone already")
		f.want(f.undo("nonsense"), "no_such_plan")
	})
}

func TestUndoNeverOverwritesALaterChange(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.db.Exec(t, "CREATE TABLE items (id integer PRIMARY KEY, order_id integer, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE)")
		for _, c := range []struct{ change, later, why, query, left string }{
			{"UPDATE orders SET total = 0", "UPDATE orders SET customer_id = 9 WHERE id = 2", "has changed since", "SELECT sum(total) FROM orders", "0"},
			{"DELETE FROM orders WHERE id = 3", "INSERT INTO orders VALUES (3, 7, 7)", "has changed since", "SELECT sum(total) FROM orders", "7"},
			{"INSERT INTO orders VALUES (8, 1, 1)", "INSERT INTO items VALUES (1, 8)", "refer to its rows", "SELECT count(*) FROM items", "1"},
		} {
			done, _ := f.approved(c.change)
			// The first undo is asked before the later change, and the second after it.
			pending := f.undo(done.Change)
			early := f.next()
			f.db.Exec(t, c.later)
			early.answer <- yes
			f.want(f.run(pending.Ticket, 1e10), "failed", c.why)
			got, late := f.decide(f.undo(done.Change), ticket.Decision{})
			testkit.Contains(t, late.whole(), "it will not run", c.why)
			lacks(t, f.want(got, "denied").all, c.why)
			f.wantStored(c.query, c.left)
		}
	})
}

func TestTheTicketSaysWhenThereIsNoUndo(t *testing.T) {
	each(t, writeTier+"\nlimits.undo_rows = 2", func(t *testing.T, f *fixture) {
		f.db.Exec(t, "CREATE TABLE loose (n integer); INSERT INTO loose VALUES (1)", map[catalog.Engine]string{
			catalog.SQLite: "CREATE TRIGGER stamp AFTER INSERT ON customers BEGIN SELECT 1; END",
			catalog.Postgres: `CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
				CREATE TRIGGER stamp BEFORE INSERT ON customers FOR EACH ROW EXECUTE FUNCTION stamp()`,
			catalog.MySQL:   "CREATE TRIGGER stamp BEFORE INSERT ON customers FOR EACH ROW SET NEW.note = ''",
			catalog.MariaDB: "CREATE TRIGGER stamp BEFORE INSERT ON customers FOR EACH ROW SET NEW.note = ''",
		}[f.db.Engine])
		for sql, why := range map[string]string{
			"UPDATE loose SET n = n + 1": "has no key", "UPDATE orders SET total = 5": "limits.undo_rows",
			"DELETE FROM customers WHERE id = 3": "a trigger on",
		} {
			done, shown := f.approved(sql)
			testkit.Contains(t, fmt.Sprint(shown.Private.Facts), "it cannot be undone", why)
			got, _ := f.decide(f.undo(f.want(done, "ok").Change), yes)
			f.want(got, "failed", why)
		}
	})
}

func TestAWriteGoesOnWhereItsRowsMayNotBeRead(t *testing.T) {
	db, user := servers.Get(t, catalog.Postgres).Create(t, shop), servers.UniqueName("narrow")
	db.Exec(t, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'; GRANT SELECT, DELETE ON customers TO %[1]s; GRANT INSERT ON orders TO %[1]s",
		user, servers.Password))
	t.Cleanup(func() { db.Exec(t, "DROP OWNED BY "+user, "DROP ROLE "+user) })
	f := newFixtureAs(t, db, user, writeTier)
	for _, sql := range []string{"DELETE FROM customers WHERE id = 1", "INSERT INTO orders VALUES (9, 1, 1)"} {
		got, shown := f.approved(sql)
		f.want(got, "ok", `"affected":1`)
		testkit.Contains(t, shown.whole(), "cannot read and lock")
	}
}

func TestAValueThatWasTypedBlindIsShownToTheHuman(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.secrets <- "hidden-new"
		got, shown := f.approved("UPDATE customers SET email = '${mail}' WHERE id = 1")
		testkit.Contains(t, shown.whole(), "hidden-ann → hidden-new")
		lacks(t, f.want(got, "ok").all+shown.stored(), "hidden-")
		f.secrets <- "hidden-cy"
		got, shown = f.decide(f.apply("INSERT INTO customers (id, email) VALUES (4, '${mail}'); DELETE FROM orders"), yes)
		testkit.Contains(t, fmt.Sprint(shown.Private.Diffs), "hidden-cy")
		lacks(t, f.want(got, "ok").all+shown.stored(), "hidden-")
		f.wantStored("SELECT email FROM customers WHERE id = 4", "hidden-cy")
	})
}

// discard is the output of calls whose rows do not matter.
type discard struct{ rows int }

func (*discard) Columns([]mask.Column) error  { return nil }
func (d *discard) Row([]mask.Cell, int) error { d.rows++; return nil }
func (*discard) Size() int                    { return 0 }

func TestAClientsTransactionBecomesOneChange(t *testing.T) {
	each(t, ddlTier+"\nauto.write = \"auto\"\nauto.ddl = \"auto\"", func(t *testing.T, f *fixture) {
		ctx, call := t.Context(), proxy.Call{}
		run := func(sql string, rows int) {
			t.Helper()
			output := &discard{}
			call.Output = output
			result, err := f.gate.Query(ctx, call, api.Statement{SQL: sql})
			if _, ran := result.(api.Summary); !ran || output.rows != rows {
				t.Fatalf("%s gave %v, %v and %d rows", sql, result, err, output.rows)
			}
		}
		var err error
		call.Tx, err = f.auto().gate.Changes.Begin(ctx, call.Caller, "", wire.TxOptions{})
		testkit.NoError(t, err)
		run("INSERT INTO orders VALUES (4, 1, 40)", 0)
		mark, err := call.Tx.Savepoint(ctx)
		testkit.NoError(t, err)
		run("DELETE FROM orders", 0)
		testkit.NoError(t, call.Tx.RollbackTo(ctx, mark))
		run("UPDATE orders SET total = total + 1 WHERE id > 2", 0)
		run("SELECT id FROM orders WHERE total = 41", 1)
		f.wantStored("SELECT sum(total) FROM orders", "60")
		testkit.NoError(t, call.Tx.Commit(ctx))
		f.wantStored("SELECT sum(total) FROM orders", "102")

		changes := f.gate.Changes.List()
		if len(changes) != 1 || changes[0].Affected != 3 {
			t.Fatalf("changes: %+v", changes)
		}
		go func() { f.next().answer <- yes }()
		_, err = f.gate.Changes.Undo(ctx, proxy.Call{Wait: 1e10}, changes[0].ID, "")
		testkit.NoError(t, err)
		f.wantStored("SELECT sum(total) FROM orders", "60")
		if f.db.Engine.Dialect() == catalog.MySQL.Dialect() {
			return
		}

		call.Tx, err = f.gate.Changes.Begin(ctx, call.Caller, "", wire.TxOptions{})
		testkit.NoError(t, err)
		run("CREATE TABLE fresh (id integer PRIMARY KEY)", 0)
		run("INSERT INTO fresh SELECT id FROM orders", 0)
		run("SELECT id FROM fresh WHERE id > 1", 2)
		f.want(f.query("SELECT id FROM fresh"), "E_UNKNOWN_NAME")
		testkit.NoError(t, call.Tx.Rollback(ctx))
		f.want(f.query("SELECT id FROM fresh"), "E_UNKNOWN_NAME")
		testkit.Contains(t, f.log.text(), `"event":"commit"`, `"event":"rollback"`)
	})
}
