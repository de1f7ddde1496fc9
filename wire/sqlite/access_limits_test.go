package sqlite

import (
	"errors"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

const staffScript = `CREATE TABLE staff (id integer PRIMARY KEY, surname text, dept int, bio text);
	INSERT INTO staff VALUES (1, 'z', 1, ''), (2, 'a', 1, ''); CREATE INDEX by_surname ON staff (surname);
	CREATE VIEW ids AS SELECT id FROM staff; CREATE TABLE depts (id int); INSERT INTO depts VALUES (1), (2)`

// This also guards the place of the flag, which a new version of SQLite could move.
func TestAccessLimitsHoldForOneStatement(t *testing.T) {
	c := connect(t, create(t, staffScript), servers.Reader)
	for sql, access := range map[string]catalog.Access{
		"SELECT id FROM ids": {SkipIndexes: []string{"by_surname"}},
		"SELECT s.id, s.surname FROM depts d LEFT JOIN staff s ON s.dept = d.id": {NoAutomaticIndexes: true},
	} {
		rows := new(collector)
		testkit.NoError(t, c.Read(t.Context(), wire.Statement{SQL: sql, Access: access}, rows))
		if limited, free := string(rows.rows[0][0].Data), value(t, c, sql); limited != "1" || free != "2" {
			t.Errorf("%s starts with row %s under the limits, and with row %s after them", sql, limited, free)
		}
	}
}

func TestANewIndexMakesAStatementStale(t *testing.T) {
	db := create(t, staffScript)
	c := connect(t, db, servers.Reader)
	known, byName := loadCatalog(t, c)
	db.Exec(t, "CREATE INDEX by_bio ON staff (bio)")
	stale := wire.Statement{SQL: "SELECT id FROM staff", Catalog: known, Relations: []*catalog.Relation{byName["staff"]}}
	if err := c.Read(t.Context(), stale, new(collector)); !errors.Is(err, wire.ErrStale) {
		t.Errorf("got %v", err)
	}
}
