package endtoend

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func newWritableShop(t *testing.T, db *servers.Database) *drive.Project {
	return drive.NewProject(t, drive.Profile(db, servers.Admin, `tier = "write"`),
		drive.Rules("mask", db.Schema+".customers.email"), drive.Rules("plain", "*.*.id"))
}

func TestAScriptIsTriedAppliedAndUndone(t *testing.T) {
	db := servers.Get(t, "sqlite").Create(t, shop)
	project := newWritableShop(t, db)
	console, agent := project.Console(), project.MCP()
	project.Write("fix.sql", "\xff\xfe"+strings.Join(strings.Split("UPDATE customers SET big = 8 WHERE id = 2;\r\nDELETE FROM customers WHERE id = 1;", ""), "\x00")+"\x00")

	pending := want(t, project.CLI("apply", "--wait", "0s", "fix.sql"), "pending", "")
	testkit.Contains(t, console.Decide("t"), "7 → 8", "hidden-one")
	testkit.Contains(t, console.Decide("y"), "tried and rolled back")
	done := want(t, project.CLI("run", pending.Ticket), "ok", "")

	pending = want(t, agent.Call("undo", map[string]any{"change": done.Change, "wait_seconds": 0}), "pending", "")
	testkit.Contains(t, console.Decide("y"), "8 → 7")
	want(t, agent.Call("run", map[string]any{"ticket": pending.Ticket}), "ok", "")

	console.Reply(":undo")
	testkit.Contains(t, console.Expect("2 recent changes"), done.Change, "undone")
	console.Reply(":undo 1")
	console.Decide("y")
	console.Expect("is undone")
	if db.Value(t, "SELECT sum(big) FROM customers") != "8" {
		t.Error("undoing the undo did not bring the change back")
	}
	summary := project.Run("audit", "summary").Stdout
	testkit.Contains(t, summary, done.Change+"  undone", "DELETE FROM customers")
	if strings.Contains(project.AuditText(), "hidden-one") {
		t.Error("a kept value is in the log")
	}
}

func TestAConsoleThatIsKilledLeavesNoHalfScript(t *testing.T) {
	var script strings.Builder
	for id := range 5000 {
		fmt.Fprintf(&script, "INSERT INTO customers (id) VALUES (%d);\n", 10+id)
	}
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		db := server.Create(t, shop)
		project := newWritableShop(t, db)
		project.Write("many.sql", script.String())
		console, client := project.Console(), project.Command("locksql", "apply", "many.sql")
		testkit.NoError(t, client.Start())
		console.Decide("y")
		testkit.Eventually(t, "the approval's record", func() bool { return strings.Contains(project.AuditText(), `"decision":"approved","ticket"`) })
		_ = console.Command.Process.Signal(syscall.SIGKILL)
		console.Wait()
		succeeded, rows := client.Wait() == nil, db.Value(t, "SELECT count(*) FROM customers")
		if rows != "5002" && (rows != "2" || succeeded) {
			t.Errorf("%s rows are there; the client reported success: %t", rows, succeeded)
		}
	})
}

func TestAMigrationMayConvertAColumnThatTheLastOneMade(t *testing.T) {
	project := drive.NewProject(t, drive.Profile(servers.Get(t, "postgres").Create(t, shop), servers.Admin, `tier = "ddl"`))
	console := project.Console()
	for _, script := range []string{
		"CREATE TYPE old AS ENUM ('a'); CREATE TABLE posts (id integer PRIMARY KEY, state old)",
		"CREATE TYPE next AS ENUM ('a', 'b'); ALTER TABLE posts ALTER state TYPE next USING state::text::next; DROP TYPE old",
	} {
		project.Write("next.sql", script)
		pending := want(t, project.CLI("apply", "--wait", "0s", "next.sql"), "pending", "")
		console.Decide("y")
		want(t, project.CLI("run", pending.Ticket), "ok", "")
	}
}
