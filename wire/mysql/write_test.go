package mysql

import (
	"bytes"
	"context"
	"errors"
	"net"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

const namesSQL = "SELECT group_concat(name ORDER BY id) FROM customers"

func wantValue(t *testing.T, db *servers.Database, query, want string) {
	t.Helper()
	if got := db.Value(t, query); got != want {
		t.Errorf("%s: got %s, want %s", query, got, want)
	}
}

func TestWritesKeepToTheirBound(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop)
		conn := open(t, db.Target(servers.Writer))
		statement := conn.statement("UPDATE customers SET name = 'Ada' WHERE id < 3", "customers")
		_, err := conn.Explain(t.Context(), statement)
		testkit.NoError(t, err)

		statement.RowBound = 1
		var bound *wire.BoundError
		if _, err := conn.write(statement); !errors.As(err, &bound) || bound.Changed != 2 {
			t.Fatalf("got %v", err)
		}
		wantValue(t, db, namesSQL, "Ada,Bo,Cy")

		// The row that already held the value counts too, or the count would reveal it.
		statement.RowBound = 2
		if changed, err := conn.write(statement); changed != 2 || err != nil {
			t.Fatalf("got %d, %v", changed, err)
		}
		_, err = conn.write(conn.statement("INSERT INTO customers (id, name) VALUES (9, 'new'), (1, 'twice')", "customers"))
		wantState(t, err, "23505")
		_, err = conn.read(wire.Statement{SQL: "DELETE FROM customers"})
		wantState(t, err, "25006")

		target := db.Target(servers.Writer)
		target.ReadOnly = true
		_, err = open(t, target).write(conn.statement("DELETE FROM customers", "customers"))
		wantState(t, err, "25006")
		wantValue(t, db, namesSQL, "Ada,Ada,Cy")
	})
}

func TestReturnedRowsCountAsChanged(t *testing.T) {
	db := servers.Get(t, catalog.MariaDB).Create(t, shop)
	conn := open(t, db.Target(servers.Writer))
	statement := conn.statement("DELETE FROM customers WHERE id > 1 RETURNING name", "customers")
	broken := errors.New("broken sink")
	_, err := conn.Exec(t.Context(), statement, &table{onRow: func() error { return broken }})
	wantError(t, err, broken)
	wantValue(t, db, namesSQL, "Ada,Bo,Cy")

	rows := &table{onRow: func() error { return wire.ErrEnough }}
	if changed, err := conn.Exec(t.Context(), statement, rows); changed.Affected != 2 || err != nil || rows.String() != "Bo" {
		t.Errorf("got %d, %v and rows %s", changed.Affected, err, rows)
	}
	wantValue(t, db, namesSQL, "Ada")
}

func TestTablesThatCannotRollBack(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop, `CREATE TABLE log (id int) ENGINE = MyISAM;
			CREATE TRIGGER logged AFTER DELETE ON customers FOR EACH ROW INSERT INTO log VALUES (OLD.id)`)
		conn := open(t, db.Target(servers.Writer))
		_, err := conn.write(conn.statement("INSERT INTO log VALUES (1)", "log"))
		wantError(t, err, wire.ErrNoRollback)
		wantValue(t, db, "SELECT count(*) FROM log", "0")

		statement := conn.statement("DELETE FROM customers", "customers")
		statement.RowBound = 1
		_, err = conn.write(statement)
		wantError(t, err, wire.ErrNoRollback)
		wantValue(t, db, namesSQL, "Ada,Bo,Cy")
		wantValue(t, db, "SELECT count(*) FROM log", "3")
	})
}

// tap calls before ahead of the first write that holds trigger, and after behind it.
type tap struct {
	net.Conn
	trigger       string
	before, after func(net.Conn)
}

func (t *tap) Write(data []byte) (int, error) {
	if t.trigger != "" && bytes.Contains(data, []byte(t.trigger)) {
		t.trigger = ""
		t.before(t.Conn)
		defer t.after(t.Conn)
	}
	return t.Conn.Write(data)
}

func tapped(target wire.Target, trigger string, before, after func(net.Conn)) wire.Target {
	dial := target.Dial
	target.Dial = func(ctx context.Context) (net.Conn, error) {
		conn, err := dial(ctx)
		return &tap{conn, trigger, before, after}, err
	}
	return target
}

func nothing(net.Conn)     {}
func hangUp(conn net.Conn) { _ = conn.Close() }

func TestAMigrationJustBeforeAWriteUndoesIt(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop)
		migrate := func(net.Conn) { db.Exec(t, "ALTER TABLE customers ADD copy text AS (name)") }
		// An account that cannot read the table cannot lock it before the write.
		conn := open(t, tapped(account(t, db, "UPDATE ON DB.customers"), "SET name", migrate, nothing))
		_, err := conn.write(conn.statement("UPDATE customers SET name = 'x'", "customers"))
		wantError(t, err, wire.ErrStale)
		wantValue(t, db, namesSQL, "Ada,Bo,Cy")
	})
}

func TestALostWriteSaysWhatIsKnown(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop)
		for _, c := range []struct {
			sql, cutAfter, names string
			want, never          error
		}{
			{"DELETE FROM customers WHERE id = 1", "DELETE FROM", "Ada,Bo,Cy", wire.ErrConnectionLost, wire.ErrOutcomeUnknown},
			{"DELETE FROM customers WHERE id = 1", "\x03COMMIT", "Bo,Cy", wire.ErrOutcomeUnknown, wire.ErrConnectionLost},
			{"DROP VIEW names", "DROP VIEW", "Bo,Cy", wire.ErrOutcomeUnknown, wire.ErrConnectionLost},
		} {
			conn := open(t, tapped(db.Target(servers.Admin), c.cutAfter, nothing, hangUp))
			if _, err := conn.write(conn.statement(c.sql, "customers")); !errors.Is(err, c.want) || errors.Is(err, c.never) {
				t.Errorf("cut after %q: got %v", c.cutAfter, err)
			}
			awaitValue(t, db, namesSQL, c.names)
		}
	})
}

func TestCommandsLeaveNothingInTheSession(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop, `CREATE PROCEDURE twice() BEGIN
			UPDATE customers SET name = 'Di' WHERE id = 3; SELECT 1; SELECT 2, 3; SET NAMES latin1; END`)
		conn := open(t, db.Target(servers.Admin))
		for _, sql := range []string{
			"CREATE TABLE made (a int)", "CREATE TEMPORARY TABLE customers (name text)", "SET sql_mode = 'ANSI'", "SET autocommit = 1",
		} {
			_, err := conn.write(conn.statement(sql))
			testkit.NoError(t, err)
		}
		rows := &table{}
		if _, err := conn.Exec(t.Context(), conn.statement("CALL twice()"), rows); err != nil || rows.String() != "1" {
			t.Errorf("got %s, %v", rows, err)
		}
		_, err := conn.write(conn.statement("DROP TABLE absent"))
		wantState(t, err, "42P01")
		_, err = conn.read(wire.Statement{SQL: "DROP TABLE made"})
		wantState(t, err, "25006")
		conn.want("Di|1", `SELECT name, char_length("é") FROM customers WHERE id = 3`, "customers")

		drop := conn.statement("DROP TABLE customers", "customers")
		db.Exec(t, "ALTER TABLE customers ADD precious text")
		_, err = conn.write(drop)
		wantError(t, err, wire.ErrStale)
		wantValue(t, db, namesSQL, "Ada,Bo,Di")
		wantValue(t, db, "SELECT count(*) FROM made", "0")
	})
}

func TestFailedDDLSaysWhetherPartWasKept(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop, "CREATE TABLE spare (a int); CREATE TABLE orders (id int, FOREIGN KEY (id) REFERENCES customers (id))")
		conn := open(t, db.Target(servers.Admin))
		_, err := conn.write(conn.statement("DROP TABLE spare, customers", "spare", "customers"))
		dropped := len(db.Query(t, "SHOW TABLES LIKE 'spare'")) == 0
		if err == nil || errors.Is(err, wire.ErrPartlyDone) != dropped || dropped != (server.Engine == catalog.MariaDB) {
			t.Errorf("got %v, and dropped is %t", err, dropped)
		}
	})
}

func TestAViewWithoutItsDefinerCanBeDropped(t *testing.T) {
	onBoth(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop, "CREATE DEFINER = departed VIEW orphan AS SELECT id FROM customers")
		for _, target := range []wire.Target{account(t, db, "SELECT ON DB.*"), account(t, db, "SELECT, SHOW VIEW ON DB.*"), db.Target(servers.Admin)} {
			conn := open(t, target)
			_, err := conn.read(conn.statement("SELECT id FROM orphan", "orphan"))
			wantState(t, err, "42501")
		}
		conn := open(t, db.Target(servers.Admin))
		_, err := conn.write(conn.statement("DROP VIEW orphan", "orphan"))
		testkit.NoError(t, err)
	})
}
