package sqlite

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

func TestWriteCommitsOrLeavesNothing(t *testing.T) {
	const raise = "UPDATE customers SET tier = tier + 1 RETURNING id"
	for _, test := range []struct {
		name, sql     string
		bound         int64
		stop          error
		changed       int64
		err, tiersSum string
	}{
		{"at the bound", raise, 3, nil, 3, "no error", "9"},
		{"past the bound", raise, 2, nil, 0, "would change 3 rows", "6"},
		{"enough rows", raise, 3, wire.ErrEnough, 3, "no error", "9"},
		{"enough rows, past the bound", raise, 2, wire.ErrEnough, 0, "would change 3 rows", "6"},
		{"the sink fails", raise, 3, errors.New("sink"), 0, "sink", "6"},
		{"no match", "DELETE FROM customers WHERE id = 9", 0, nil, 0, "no error", "6"},
		{"OR FAIL keeps nothing", "INSERT OR FAIL INTO customers VALUES (4, 'D', NULL, 5), (1, 'E', NULL, 5)", 9, nil, 0, "23505", "6"},
		{"not null", "UPDATE customers SET tier = 0, name = NULL", 9, nil, 0, "23502", "6"},
		{"foreign key", "UPDATE customers SET id = id + 10, tier = 0", 9, nil, 0, "23503", "6"},
	} {
		t.Run(test.name, func(t *testing.T) {
			db := create(t, shop)
			write := statement(syntax.TierWrite, test.sql)
			write.RowBound = test.bound
			changed, err := connect(t, db, servers.Writer).Exec(t.Context(), write, &collector{stopAt: 1, stop: test.stop})
			wantError(t, err, test.err)
			db.Exec(t, "BEGIN EXCLUSIVE; COMMIT")
			if sum := db.Value(t, "SELECT sum(tier) FROM customers"); changed.Affected != test.changed || sum != test.tiersSum {
				t.Errorf("changed %d rows, and the tiers add up to %s", changed.Affected, sum)
			}
		})
	}
}

func TestEveryTierRunsWithItsHash(t *testing.T) {
	db := create(t, shop)
	c := connect(t, db, servers.Writer)
	for _, s := range []wire.Statement{
		statement(syntax.TierDDL, "CREATE TABLE notes (id integer PRIMARY KEY AUTOINCREMENT, body text UNIQUE CHECK (body <> ''), size AS (length(body)))"),
		statement(syntax.TierDDL, "CREATE VIRTUAL TABLE search USING fts5(body)"),
		statement(syntax.TierDDL, "CREATE TRIGGER indexing AFTER INSERT ON notes BEGIN INSERT INTO search VALUES (new.body); END"),
		statement(syntax.TierWrite, "INSERT INTO notes (body) VALUES ('one'), ('two') ON CONFLICT DO NOTHING"),
		statement(syntax.TierDDL, "CREATE INDEX notes_lower ON notes (lower(body))"),
		statement(syntax.TierDDL, "ALTER TABLE notes ADD COLUMN extra int NOT NULL DEFAULT 1 CHECK (extra > 0)"),
		statement(syntax.TierDDL, "ALTER TABLE notes RENAME COLUMN extra TO more"),
		statement(syntax.TierDDL, "ALTER TABLE notes DROP COLUMN more"),
		statement(syntax.TierDDL, "ALTER TABLE notes RENAME TO memos"),
		statement(syntax.TierDDL, "CREATE TABLE copy AS SELECT body FROM search"),
		statement(syntax.TierAdmin, "ANALYZE"), statement(syntax.TierAdmin, "REINDEX"), statement(syntax.TierAdmin, "VACUUM"),
		statement(syntax.TierWrite, "DELETE FROM search WHERE body = 'one'"),
		statement(syntax.TierDDL, "DROP INDEX notes_lower"), statement(syntax.TierDDL, "DROP TRIGGER indexing"),
		statement(syntax.TierDDL, "DROP TABLE search"), statement(syntax.TierDDL, "DROP VIEW names"),
		statement(syntax.TierDDL, "DROP TABLE customers"),
	} {
		definitions, err := c.Definitions(t.Context(), s)
		if s.Hash = definitions.Hash; err == nil {
			_, err = c.Exec(t.Context(), s, new(collector))
		}
		if err != nil {
			t.Errorf("%s: %s", s.SQL, describe(err))
		}
	}
	if got := db.Value(t, "SELECT (SELECT group_concat(body) FROM copy) || ' ' || count(*) FROM orders"); got != "one,two 3" {
		t.Errorf("got %q; DROP TABLE must not cascade", got)
	}
}

func TestDefinitions(t *testing.T) {
	db := create(t, shop, `CREATE TABLE log (n); CREATE TABLE other (n);
		CREATE TRIGGER logging AFTER DELETE ON orders BEGIN INSERT INTO log VALUES (old.id); END;
		CREATE TRIGGER idle AFTER INSERT ON customers BEGIN SELECT 1; END`)
	c := connect(t, db, servers.Writer)
	remove := statement(syntax.TierWrite, "DELETE FROM customers WHERE id = 1")
	definitions, err := c.Definitions(t.Context(), remove)
	testkit.NoError(t, err)
	want := []string{"a trigger's changes to log"}
	if diff := cmp.Diff(want, definitions.Effects); diff != "" {
		t.Error(diff)
	}

	remove.Hash = definitions.Hash
	db.Exec(t, "CREATE TRIGGER late AFTER INSERT ON log BEGIN DELETE FROM other; END")
	_, err = c.Exec(t.Context(), remove, nil)
	wantError(t, err, wire.ErrStale.Error())
	if got := db.Value(t, "SELECT count(*) FROM customers"); got != "3" {
		t.Errorf("%s customers", got)
	}

	db.Exec(t, "DROP TRIGGER late; DROP TABLE other; DROP TABLE log; CREATE TABLE log (n)")
	changed, err := c.Exec(t.Context(), remove, nil)
	testkit.NoError(t, err)
	if got := db.Value(t, "SELECT count(*) FROM log"); changed.Affected != 1 || got != "2" {
		t.Errorf("changed %d, logged %s", changed.Affected, got)
	}
}

func TestAWriteToAViewCountsItsTriggersRows(t *testing.T) {
	db := create(t, shop, "CREATE TRIGGER rename INSTEAD OF UPDATE ON names BEGIN UPDATE customers SET name = new.label WHERE name = old.label; END")
	c := connect(t, db, servers.Writer)
	_, relations := loadCatalog(t, c)
	write := statement(syntax.TierWrite, "UPDATE names SET label = label || '!'")
	write.Target, write.RowBound = relations["names"], 2
	_, err := c.Exec(t.Context(), write, nil)
	wantError(t, err, "would change 3 rows")
	write.RowBound = 3
	if changed, err := c.Exec(t.Context(), write, nil); changed.Affected != 3 || db.Value(t, "SELECT min(name) FROM customers") != "Ann!" {
		t.Errorf("changed %d rows, %v", changed.Affected, err)
	}
}
