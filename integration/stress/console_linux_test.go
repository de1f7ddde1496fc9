package stress

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/testkit"
)

func TestConsoleKilled(t *testing.T) {
	each(t, func(t *testing.T, server *servers.Server) {
		var keys []string
		if server.Engine == catalog.MySQL || server.Engine == catalog.MariaDB {
			// These servers do not notice that a client has gone; its timeout ends the statement.
			keys = append(keys, `limits.statement_timeout = "8s"`)
		}
		r := start(t, server, keys...)
		agent := r.MCP()
		r.expect(agent.Call("query", map[string]any{"sql": insert(1)}), "ok")
		ticket := r.expect(r.Query(unapproved), "pending").Ticket
		r.console.Decide("y") // and nobody runs it
		// A write first locks the rows that it keeps for undo.
		const update, locking = "UPDATE ledger SET n = 2 WHERE n = 1", " FOR "
		blocker, err := r.db.DB.Begin()
		testkit.NoError(t, err)
		defer func() { _ = blocker.Rollback() }()
		if server.Engine != catalog.SQLite {
			_, err = blocker.Exec("UPDATE ledger SET n = 3")
			testkit.NoError(t, err)
			testkit.NoError(t, r.link().send(request(update, 0)))
			testkit.Eventually(t, "the write to wait", func() bool { return r.running(locking) })
		}
		slow := r.begin(slowRead)

		testkit.NoError(t, r.console.Command.Process.Kill())
		r.console.Wait()
		r.expect(slow.receive(), "broken")
		if stale, _ := filepath.Glob(filepath.Join(r.Home, "locksql", "*.sock")); len(stale) == 0 {
			t.Fatal("no stale socket was left")
		}
		r.expect(r.Query(pointRead), "no_console")
		r.expect(agent.Call("query", map[string]any{"sql": pointRead}), "no_console")
		testkit.NoError(t, blocker.Rollback())
		if server.Engine != catalog.SQLite {
			r.awaitEnd(locking)
			r.awaitEnd(slowRead)
		}

		r.console = r.Console("--auto")
		r.expect(r.CLI("run", ticket), "no_such_plan")
		r.expect(agent.Call("query", map[string]any{"sql": insert(2)}), "ok")
		r.checkBooks(2)
	})
}

// The file-size limit plays the full disk: a write stops short at an exact byte, and the next one fails.
func TestAuditLogFillsTheDisk(t *testing.T) {
	each(t, func(t *testing.T, server *servers.Server) {
		r := start(t, server)
		leave := func(room int) { r.limit(unix.RLIMIT_FSIZE, uint64(len(r.AuditText())+room)) }
		r.expect(r.Query(insert(100)), "ok")
		records := strings.SplitAfter(r.AuditText(), "\n")
		approval := len(records[len(records)-3])

		writes := 1
		for i, c := range []struct {
			room    int
			sql     string
			outcome string
		}{
			{0, insert(101), "failed"},
			{approval / 2, insert(102), "failed"},
			{approval - 20, insert(103), "failed"},
			// It has run, and saying otherwise would invite a second try.
			{approval + 50, insert(104), "ok"},
			{approval + 50, pointRead, "failed"},
		} {
			leave(c.room)
			if answer := r.expect(r.Query(c.sql), c.outcome); c.outcome == "ok" {
				writes++
			} else if answer.Rows != "" || !strings.Contains(answer.Error.Message, "audit log") {
				t.Errorf("case %d: %s", i, answer)
			}
			r.limit(unix.RLIMIT_FSIZE, unix.RLIM_INFINITY)
			r.stillServes()
		}

		leave(0)
		for n := range 3 {
			if answer := r.Query(insert(n)); answer.Outcome() == "ok" {
				t.Errorf("a write ran with no record")
			}
		}
		if code := r.console.Wait(); code == 0 {
			t.Error("the console ended as if all were well")
		}
		r.console = r.Console("--auto")
		r.stillServes()
		r.checkBooks(writes)
	}, catalog.Postgres)
}

func TestOtherFilesFillTheDisk(t *testing.T) {
	each(t, func(t *testing.T, server *servers.Server) {
		r := prepare(t, server)
		file, err := os.Stat(r.db.Path)
		testkit.NoError(t, err)
		rules := r.Read(drive.RulesFile) + strings.Repeat("# longer than the disk has room for\n", int(file.Size())/30)
		r.Write(drive.RulesFile, rules)
		r.console = r.Console("--auto")
		r.limit(unix.RLIMIT_FSIZE, uint64(file.Size()))

		r.expect(r.Query("INSERT INTO ledger (n) SELECT id FROM people"), "failed")
		if r.logged(audit.Run, "INSERT") != 1 || r.db.Value(t, "PRAGMA integrity_check") != "ok" {
			t.Error("the failed write is not logged, or harmed the file")
		}
		added := r.Run("pii", "add", "main.people.note")
		if answer := r.Query("SELECT note FROM people WHERE id = 1"); answer.Rows != `[["<redacted>"]]` {
			t.Errorf("a mask that could not be saved must still hold: %v, then %s", added, answer)
		}
		left, _ := os.ReadDir(filepath.Dir(filepath.Join(r.Dir, drive.RulesFile)))
		if r.Read(drive.RulesFile) != rules || len(left) != 1 {
			t.Errorf("the rule file was harmed, or has company: %v", left)
		}
		r.checkBooks(0)
	}, catalog.SQLite)
}
