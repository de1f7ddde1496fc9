package endtoend

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/api"
)

func TestMain(m *testing.M) { drive.Main(m) }

const shop = `
CREATE TABLE customers (id integer PRIMARY KEY, email varchar(80), note text, big bigint);
INSERT INTO customers VALUES (1, 'hidden-one', 'write to ann@example.org', 9007199254740995), (2, NULL, 'no contact', 7);
`

func newShop(t *testing.T, db *servers.Database) *drive.Project {
	return drive.NewProject(t, drive.Profile(db, servers.Reader),
		drive.Rules("mask", db.Schema+".customers.email"), drive.Rules("plain", "*.*.id"))
}

func want(t *testing.T, got drive.Answer, outcome, rows string) drive.Answer {
	t.Helper()
	if got.Outcome() != outcome || string(got.Rows) != rows {
		t.Fatalf("got %s, want %s %s", got, outcome, rows)
	}
	return got
}

func TestTheMainJob(t *testing.T) {
	const read = "WITH t(n, e) AS (SELECT id, email FROM customers) SELECT n, e FROM t ORDER BY n LIMIT 5"
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		project := newShop(t, server.Create(t, shop))
		ended := project.Run("tables")
		if ended.Code != 2 {
			t.Errorf("with no console: %+v", ended)
		}
		console := project.Console()

		pending := want(t, project.CLI("run", "--wait", "0s", project.CLI("plan", read).PlanID), "pending", "")
		testkit.Contains(t, project.Run("tables").Stdout, "customers\n")
		screens := console.Decide("y")
		testkit.Contains(t, screens, "FROM customers")
		want(t, project.CLI("run", pending.Ticket), "ok", `[[1,"<redacted>"],[2,null]]`)
		want(t, project.CLI("run", pending.Ticket), "no_such_plan", "")

		agent := project.MCP()
		pending = agent.Call("query", map[string]any{
			"sql": "/* first */ SELECT note, big FROM customers WHERE id = 1;", "wait_seconds": 0,
		})
		screens += console.Decide("y")
		got := want(t, agent.Call("run", map[string]any{"ticket": pending.Ticket}),
			"ok", `[["write to <redacted>","9007199254740995"]]`)
		testkit.Contains(t, got.Text, api.Notice+"\nnote\tbig\n")
		testkit.Contains(t, got.JSON, api.Notice)

		pending = project.Query("SELECT id FROM customers")
		screens += console.Decide("n use the orders table")
		testkit.Contains(t, want(t, project.CLI("run", pending.Ticket), "denied", "").JSON, "use the orders table")

		for sql, code := range map[string]string{
			"SELECT id FROM customers":                               "E_NO_LIMIT",
			"SELECT id FROM customers LIMIT 9999":                    "E_LIMIT_TOO_HIGH",
			"SELECT 1 LIMIT 1; SELECT 2 LIMIT 1":                     "E_MULTI_STATEMENT",
			"SELECT lower(email) FROM customers LIMIT 1":             "E_MASKED_EXPRESSION",
			"SELECT id FROM customers WHERE email LIKE 'h%' LIMIT 1": "E_MASKED_FILTER",
			"SELECT nope FROM customers LIMIT 1":                     "E_UNKNOWN_NAME",
			"DELETE FROM customers WHERE id = 1":                     "E_TIER",
		} {
			want(t, project.CLI("plan", sql), code, "")
			testkit.Contains(t, want(t, agent.Call("plan", map[string]any{"sql": sql}), code, "").Text,
				"refused ["+code+"]")
		}

		if project.Run("logout").Code != 0 || console.Wait() != 0 {
			t.Error("logout failed")
		}
		want(t, agent.Call("list_tables", nil), "no_console", "")
		log := project.AuditText()
		for _, event := range []string{"login", "approved", "run", "denied", "refused", "catalog", "logout"} {
			testkit.Contains(t, log, `"event":"`+event+`"`)
		}
		kept := log + screens
		if strings.Contains(kept, "hidden-one") || strings.Contains(kept, servers.Password) {
			t.Errorf("a row or the password is in: %s", kept)
		}
	})
}

func TestExitCodes(t *testing.T) {
	project := newShop(t, servers.Get(t, catalog.SQLite).Create(t, shop))
	project.Console("--auto")
	for _, test := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{"query", "SELECT id, email FROM customers ORDER BY id"}, 0, "id\temail\n1\t<redacted>\n2\tNULL\n"},
		{[]string{"query", "SELECT totl FROM customers"}, 1, "refused [E_UNKNOWN_NAME]"},
		{[]string{"query"}, 3, "locksql query --help"},
		{[]string{"query", "--json", "--nope", "SELECT 1"}, 3, `"kind":"usage"`},
		{[]string{"query", "--nope", "--json", "SELECT 1"}, 3, `"kind":"usage"`},
		{[]string{"query", "SELECT '\xff'"}, 3, "UTF-8"},
		{[]string{"tables", "--profile", "other"}, 3, "dev"},
		{[]string{"pii", "lsit"}, 3, "lsit"},
		{[]string{"qeury"}, 3, "query"},
		{[]string{"status"}, 0, "mode auto"},
	} {
		ended := project.Run(test.args...)
		if ended.Code != test.code || !strings.Contains(ended.Stdout+ended.Stderr, test.says) {
			t.Errorf("%q: %+v", test.args, ended)
		}
	}
	project.Write(drive.ConfigFile, "[profiles.dev")
	want(t, project.Query("SELECT 1"), "ok", "[[1]]")
}

func TestAHugeCellCostsTheConsoleNoMemory(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("peak memory is read from /proc")
	}
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		table := "CREATE TABLE documents (id integer PRIMARY KEY, body text)"
		if server.Engine == catalog.MariaDB {
			server = servers.Start(t, server.Engine, servers.Options{Settings: []string{"max_allowed_packet=1G"}}).Server
			table = "CREATE TABLE documents (id integer PRIMARY KEY, body longtext CHARSET latin1) ENGINE = MyISAM"
		}
		db := server.Create(t, table)
		project := drive.NewProject(t, drive.Profile(db, servers.Reader, `limits.statement_timeout = "5m"`))
		console := project.Console("--auto")
		db.Exec(t, "INSERT INTO documents VALUES (1, repeat('lorem ipsum sit ', 32 * 1024 * 1024))")
		got := project.Query("SELECT body, id FROM documents")
		if got.CutCells != 1 || !strings.HasSuffix(string(got.Rows), `…",1]]`) {
			t.Fatal(got)
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", console.Command.Process.Pid))
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		var kib int
		if _, err := fmt.Sscan(peak, &kib); err != nil || kib > 64<<10 {
			t.Errorf("peak of %d KiB: %v", kib, err)
		}
		t.Logf("peak: %d KiB", kib)
	}, catalog.Postgres, catalog.MariaDB)
}
