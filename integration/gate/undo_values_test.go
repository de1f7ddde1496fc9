package gate

import (
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func TestUndoRestoresWhatOnlyALaxModeStores(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.db.Exec(t, `SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO';
			CREATE TABLE posts (id int AUTO_INCREMENT PRIMARY KEY, at datetime, seen timestamp NULL, kind enum('a'),
				size double, code varchar(4) CHARACTER SET latin1, shape geometry, doc json);
			INSERT INTO posts VALUES (0, '0000-00-00', '0000-00-00', 'none', -0e0, X'00e9', POINT(0, 0), '{"a": 1.5}')`)
		const stored = "SELECT concat_ws(' ', id, at, seen, kind + 0, size, hex(code), hex(shape), doc) FROM posts"
		before := f.db.Query(t, stored)[0][0]
		done, _ := f.approved("DELETE FROM posts WHERE id = 0")
		got, shown := f.decide(f.undo(done.Change), yes)
		f.want(got, "ok")
		f.wantStored(stored, before)
		lacks(t, shown.whole(), "sort keys")
	}, catalog.MySQL, catalog.MariaDB)
}

func TestTheTicketSaysWhenAValueWouldNotComeBackExactly(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.db.Exec(t, `CREATE TABLE docs (id int PRIMARY KEY, doc json, n int);
			INSERT INTO docs VALUES (1, JSON_ARRAY(1.10), 0), (2, JSON_ARRAY(DATE '2020-01-01'), 0)`)
		_, shown := f.approved("UPDATE docs SET n = 1 WHERE id = 1")
		testkit.Contains(t, shown.whole(), "it can be undone")
		for _, sql := range []string{"UPDATE docs SET doc = NULL WHERE id = 1", "DELETE FROM docs WHERE id = 2"} {
			_, shown = f.approved(sql)
			testkit.Contains(t, shown.whole(), "could not be put back exactly")
		}
	}, catalog.MySQL)
}

func TestTheTicketSaysWhenACharacterWouldComeBackUnderAnotherCode(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.db.Exec(t, `CREATE TABLE signs (id int PRIMARY KEY, sign varchar(4) CHARACTER SET cp932);
			INSERT INTO signs VALUES (1, X'81E0'), (2, X'8790')`)
		done, _ := f.approved("DELETE FROM signs WHERE id = 1")
		got, _ := f.decide(f.undo(done.Change), yes)
		f.want(got, "ok")
		f.wantStored("SELECT hex(sign) FROM signs WHERE id = 1", "81E0")
		_, shown := f.approved("DELETE FROM signs WHERE id = 2")
		testkit.Contains(t, shown.whole(), "could not be put back exactly")
	}, catalog.MySQL, catalog.MariaDB)
}

func TestUndoKeepsTheSignOfZero(t *testing.T) {
	f := onSQLite(t, writeTier)
	f.db.Exec(t, "CREATE TABLE marks (id integer PRIMARY KEY, mark); INSERT INTO marks VALUES (1, -0.0), (2, 0.0)")
	for _, sql := range []string{"UPDATE marks SET mark = 0.0", "DELETE FROM marks"} {
		done, _ := f.approved(sql)
		got, _ := f.decide(f.undo(done.Change), yes)
		f.want(got, "ok")
		f.wantStored("SELECT group_concat(sign(atan2(mark, -1))) FROM marks", "-1,1")
	}
}

func TestUndoDoesNotDependOnHowTheServerReadsValues(t *testing.T) {
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db := server.Create(t, shop+`CREATE TABLE docs (id int PRIMARY KEY, tags text[], body xml);
			INSERT INTO docs VALUES (1, '{a,NULL,"NULL"}', 'no <b>root</b>')`)
		db.Exec(t, "ALTER DATABASE "+db.Name+" SET array_nulls = off", "ALTER DATABASE "+db.Name+" SET xmloption = document")
		f := newFixture(t, db, writeTier)
		done, _ := f.approved("DELETE FROM docs")
		got, _ := f.decide(f.undo(done.Change), yes)
		f.want(got, "ok")
		f.wantStored("SELECT concat(tags, body) FROM docs", `{a,NULL,"NULL"}no <b>root</b>`)
	}, catalog.Postgres)
}

func TestACascadeThatClearsAColumnShowsNull(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.db.Exec(t, `CREATE TABLE parcels (id integer PRIMARY KEY, order_id integer,
			FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE SET NULL); INSERT INTO parcels VALUES (7, 3)`)
		done, shown := f.approved("DELETE FROM orders WHERE id = 3")
		f.want(done, "ok")
		testkit.Contains(t, shown.whole(), "3 → NULL", "it can be undone")
	})
}

func TestNoAllOrNothingWhereATriggerCouldLeaveRows(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		f.db.Exec(t, `CREATE TABLE trail (id integer) ENGINE = MyISAM;
			CREATE TRIGGER noted AFTER DELETE ON orders FOR EACH ROW INSERT INTO trail VALUES (OLD.id)`)
		_, shown := f.approved("DELETE FROM orders WHERE id = 1")
		testkit.Contains(t, shown.whole(), "a table without transactions")
		_, shown = f.decide(f.apply("DELETE FROM orders WHERE id = 2; DELETE FROM orders WHERE id = 3"), yes)
		testkit.Contains(t, shown.whole(), "perhaps not all or nothing", "a table without transactions")
	}, catalog.MySQL, catalog.MariaDB)
}
