package lox

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

func TestMain(m *testing.M) { drive.Main(m) }

const (
	tables = `
CREATE TABLE customers (id integer PRIMARY KEY, email varchar(80), visits integer);
INSERT INTO customers VALUES (1, 'hidden-one', 0);`
	read = "SELECT id, email FROM customers"
	rows = `[[1,"<redacted>"]]`
	// write shows in the table how often it ran.
	write = "UPDATE customers SET visits = visits + 1 WHERE id = 1 AND 'a literal' <> ''"
)

var rules = drive.Rules("mask", "*.customers.email") + drive.Rules("plain", "*.*.id", "*.*.visits")

// shop is a project whose profile dev may write.
type shop struct {
	*drive.Project
	db *servers.Database
	t  testing.TB
}

func newShop(t testing.TB, engine catalog.Engine, keys ...string) shop {
	db := servers.Get(t, engine).Create(t, tables)
	return shop{drive.NewProject(t, drive.Profile(db, servers.Writer, append(keys, `tier = "write"`)...), rules), db, t}
}

// lox runs a command that must succeed.
func (s shop) lox(args ...string) string {
	s.t.Helper()
	output, err := s.Command("lox", args...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("lox %q: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (s shop) onTerminal(args ...string) *drive.Console {
	return drive.Start(s.t, s.Command("lox", args...), 100)
}

// run serves the profile dev as the lock sql-dev.
func (s shop) run(flags ...string) *drive.Console {
	s.lox("add", "locksql", "sql-dev", "--profile", "dev")
	return s.onTerminal(append([]string{"run", "--same-user"}, flags...)...).StartUp("s")
}

func (s shop) wrote(times int) {
	s.t.Helper()
	got := s.db.Value(s.t, "SELECT visits FROM customers")
	if got != strconv.Itoa(times) {
		s.t.Fatalf("the write ran %s times, want %d", got, times)
	}
}

func (s shop) resume(ticket string) drive.Answer { return s.CLI("run", "--wait", "30s", ticket) }

func want(t testing.TB, got drive.Answer, outcome, rows string) drive.Answer {
	t.Helper()
	if got.Outcome() != outcome || rows != "" && string(got.Rows) != rows {
		t.Fatalf("got %s, want %s %s", got, outcome, rows)
	}
	return got
}

// childOf returns the one process that a lox run has started.
func childOf(lox *drive.Console) int {
	return testkit.Must(strconv.Atoi(strings.TrimSpace(string(testkit.Must(exec.Command(
		"pgrep", "-P", strconv.Itoa(lox.Command.Process.Pid)).Output())))))
}
