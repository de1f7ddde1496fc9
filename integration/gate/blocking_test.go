package gate

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func TestTheManualsRecipeFindsABlockingSession(t *testing.T) {
	manual := testkit.Get(os.ReadFile("../../docs/slow-queries.md"))(t)
	recipe := string(regexp.MustCompile(`(?s)SELECT waiting\.trx_mysql_thread_id.*?\n\n`).Find(manual))
	each(t, "", func(t *testing.T, f *fixture) {
		sql, user := recipe, servers.UniqueName("watcher")
		f.db.Exec(t, "CREATE USER "+user+" IDENTIFIED BY '"+servers.Password+"'",
			"GRANT PROCESS ON *.* TO "+user, "GRANT SELECT ON "+f.db.Name+".* TO "+user)
		t.Cleanup(func() { f.db.Exec(t, "DROP USER "+user) })
		if f.db.Engine == catalog.MySQL {
			f.db.Exec(t, "GRANT SELECT ON performance_schema.data_lock_waits TO "+user)
		} else {
			sql = strings.NewReplacer("performance_schema.data_lock_waits", "information_schema.innodb_lock_waits", "engine_transaction", "trx").Replace(sql)
		}
		holder, waiter := testkit.Get(f.db.Open(servers.Writer))(t), testkit.Get(f.db.Open(servers.Writer))(t)
		defer holder.Close()
		defer waiter.Close()
		tx := testkit.Get(holder.Begin())(t)
		defer tx.Rollback() //nolint:errcheck // the test is over
		var blocker int
		testkit.NoError(t, tx.QueryRow("SELECT connection_id() FROM orders WHERE id = 1 FOR UPDATE").Scan(&blocker))
		go waiter.Exec("UPDATE orders SET total = 918273 WHERE id = 1") //nolint:errcheck // it only has to wait

		// The server refreshes its list of transactions only after a tenth of a second in which nobody read it.
		testkit.Eventually(t, "the update to wait", func() bool {
			f.db.Exec(t, "DO sleep(0.2)")
			return strings.Contains(fmt.Sprint(f.db.Query(t, sql)), "918273")
		})
		watcher := newFixtureAs(t, f.db, user, "")
		got, _ := watcher.approved(sql)
		watcher.want(got, "ok", fmt.Sprintf(`"UPDATE orders SET total = ? WHERE id = ?",%d,`, blocker))
		t.Log(got.text)
	}, catalog.MySQL, catalog.MariaDB)
}
