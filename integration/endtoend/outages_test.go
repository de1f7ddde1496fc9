package endtoend

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func TestAnOddPasswordLogsInAndOutlivesARestartUnseen(t *testing.T) {
	const password = `a@b:c/d?e#f%2 'g\é Qx7 `
	servers.Each(t, func(t *testing.T, shared *servers.Server) {
		t.Parallel()
		server := servers.Start(t, shared.Engine, servers.Options{})
		db, quoted := server.Create(t, shop), shared.Engine.Dialect().QuoteString(password)
		if server.Engine == catalog.Postgres {
			server.Exec(t, "ALTER USER reader PASSWORD "+quoted)
		} else {
			server.Exec(t, "ALTER USER reader IDENTIFIED BY "+quoted)
		}
		project := newShop(t, db)
		console := project.Launch()
		console.Answer(drive.PolicyPrompt, "y")
		console.Answer(drive.PasswordPrompt, password)
		console.StartUp("s")

		pending := project.Query("SELECT id, email FROM customers WHERE id = 1")
		console.Expect(drive.TicketPrompt)
		server.Restart(t)
		console.Reply("y")
		want(t, project.CLI("run", pending.Ticket), "ok", `[[1,"<redacted>"]]`)

		server.Stop()
		told := want(t, project.Query("SELECT id FROM customers"), "connection_lost", "").JSON
		console.Stop()
		for _, piece := range []string{"a@b", "c/d", "e#f", "Qx7"} {
			all := told + project.AuditText() + console.Text()
			if strings.Contains(all, piece) {
				t.Errorf("%q is in: %s", piece, all)
			}
		}
	}, catalog.Postgres, catalog.MariaDB)
}

func TestAStatementDoesNotOutliveItsConsole(t *testing.T) {
	const slow = "SELECT count(*) AS slow FROM n a, n b, n c, n d WHERE a.id + b.id + c.id + d.id > 0"
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		db := server.Create(t, "CREATE TABLE n (id integer)",
			"INSERT INTO n WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 900) SELECT i FROM s")
		running := "SELECT count(*) FROM information_schema.processlist WHERE info LIKE '%AS slow FROM%' AND info " +
			"NOT LIKE '%EXPLAIN%' AND db = database()"
		if server.Engine == catalog.Postgres {
			running = `SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND state = 'active'
				AND query LIKE '%AS slow FROM%' AND query NOT LIKE '%EXPLAIN%' AND datname = current_database()`
		}
		until := func(count string) {
			testkit.Eventually(t, count+" running", func() bool { return db.Value(t, running) == count })
		}
		// A console that is told to end cancels the statement. After a kill, the server's own limit does.
		for signal, timeout := range map[syscall.Signal]string{syscall.SIGTERM: "2m", syscall.SIGKILL: "2s"} {
			limits := fmt.Sprintf("limits = {statement_timeout = %q, explain_rows_warn = %d, "+
				"explain_rows_refuse = %[2]d}", timeout, int64(1e15))
			project := drive.NewProject(t, drive.Profile(db, servers.Reader, limits), drive.Rules("plain", "*.n.id"))
			console := project.Console("--auto")
			client := project.Command("locksql", "query", slow)
			if err := client.Start(); err != nil {
				t.Fatal(err)
			}
			until("1")
			_ = console.Command.Process.Signal(signal)
			console.Wait()
			if client.Wait() == nil {
				t.Error("the client reported a success")
			}
			until("0")
		}
	}, servers.Networked...)
}
