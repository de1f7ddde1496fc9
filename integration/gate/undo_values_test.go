package gate

import (
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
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
