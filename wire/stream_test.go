package wire_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/wire"
)

// endless is a query of ten billion rows. The hint keeps MySQL from hashing them before it sends the first.
func endless() string {
	digits := "(SELECT 0 AS d UNION ALL SELECT " + strings.Join(strings.Split("123456789", ""), " UNION ALL SELECT ") + ")"
	from := make([]string, 10)
	for i := range from {
		from[i] = fmt.Sprintf("%s t%d", digits, i)
	}
	return "SELECT /*+ NO_BNL() */ t0.d + t9.d AS d FROM " + strings.Join(from, ", ")
}

func TestAStaleReadSendsNothing(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		c := connect(t, db.Target(servers.Admin))
		same(t, "before", c.read("SELECT label FROM labels ORDER BY id"), "Ada Bo")
		db.Exec(t, exposeEmails)
		var got sink
		wantError(t, c.Read(t.Context(), c.statement("SELECT label FROM labels"), &got), wire.ErrStale)
		same(t, "the sink was reached", got.started, false)
	})
}

func TestASinkStopsTheStatement(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		c := connect(t, db.Target(servers.Writer))
		broken := errors.New("broken sink")
		stop := func(c *client) {
			for answer, want := range map[error]error{wire.ErrEnough: nil, broken: broken} {
				got := sink{onRow: func() error {
					time.Sleep(20 * time.Millisecond)
					return answer
				}}
				wantError(t, c.Read(t.Context(), c.statement(endless()), &got), want)
				same(t, "rows", len(got.values), 1)
			}
		}
		stop(c)
		tx, inside := c.begin(wire.TxOptions{})
		inside.exec("UPDATE accounts SET name = 'Al' WHERE id = 1")
		stop(inside)
		testkit.NoError(t, tx.Commit(t.Context()))
		same(t, "names", c.names(), "Al Bo")
	})
}

func TestWriteResults(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		db.Exec(t, "CREATE TABLE notes (id integer PRIMARY KEY AUTO_INCREMENT, n tinyint) AUTO_INCREMENT = 41")
		c := connect(t, db.Target(servers.Admin))
		for _, test := range []struct {
			sql  string
			want wire.WriteResult
		}{
			{
				"INSERT INTO notes (n) VALUES (1), (2)",
				wire.WriteResult{Affected: 2, Matched: 2, Changed: 2, InsertID: 41, GeneratedID: 41},
			},
			{"UPDATE notes SET n = 2", wire.WriteResult{Affected: 2, Matched: 2, Changed: 1}},
			{"UPDATE IGNORE notes SET n = 999 WHERE id = 41", wire.WriteResult{Affected: 1, Matched: 1, Changed: 1, Warnings: 1}},
			{"DELETE FROM notes", wire.RowsAffected(2)},
		} {
			same(t, test.sql, c.exec(test.sql), test.want)
		}
	}, catalog.MySQL, catalog.MariaDB)
}

func TestAServerReportsItsSettings(t *testing.T) {
	onEach(t, func(t *testing.T, db *servers.Database) {
		want := map[string]string{"time_zone": "SYSTEM", "div_precision_increment": "4"}
		if db.Engine == catalog.Postgres {
			for _, setting := range []string{"TimeZone = 'Asia/Tokyo'", "DateStyle = German", "IntervalStyle = iso_8601"} {
				db.Exec(t, "ALTER DATABASE "+db.Name+" SET "+setting)
			}
			want = map[string]string{"TimeZone": "Asia/Tokyo", "DateStyle": "ISO, DMY", "IntervalStyle": "postgres"}
		}
		c := connect(t, db.Target(servers.Reader))
		for name, value := range want {
			same(t, name, c.conn.Server().Settings[name], value)
			if db.Engine == catalog.Postgres {
				same(t, name+" in force", c.read("SELECT current_setting('"+name+"')"), value)
			}
		}
	}, servers.Networked...)
}
