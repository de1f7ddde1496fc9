package stress

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/rpc"
)

func TestMain(m *testing.M) {
	// These tests mostly wait.
	_ = flag.Set("test.parallel", "6")
	drive.Main(m)
}

// patience bounds the wait for an answer. It and testkit.Timeout are far below statement_timeout,
// so that a statement which merely timed out cannot pass a test.
const patience = 25 * time.Second

const (
	pointRead = "SELECT id, email FROM people WHERE id = 7"
	pointRows = `[[7,"<redacted>"]]`
	pageRead  = "SELECT id, email, note FROM people ORDER BY id LIMIT 200"
	// slowRead would take hours.
	slowRead = "SELECT count(*) AS endless FROM people a, people b, people c, people d WHERE a.id + b.id + c.id + d.id = 0"
	// unapproved always needs the human, who approves it in no test.
	unapproved = "DROP TABLE ledger"
)

// insert adds to a table with no key, where a write that ran twice shows.
func insert(n int) string { return fmt.Sprintf("INSERT INTO ledger (n) VALUES (%d)", n) }

// rig is a database of 1,000 people and an empty ledger, and a project whose reads and writes run with no question.
type rig struct {
	*drive.Project
	t       *testing.T
	db      *servers.Database
	console *drive.Console
}

// each runs a test on some engines, or all, at once.
func each(t *testing.T, test func(t *testing.T, server *servers.Server), engines ...catalog.Engine) {
	t.Parallel()
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		test(t, server)
	}, engines...)
}

func prepare(t *testing.T, server *servers.Server, keys ...string) *rig {
	var people []string
	for id := 1; id <= 1000; id++ {
		people = append(people, fmt.Sprintf("(%d, 'user%[1]d@example.com', 'Write to alt%[1]d@example.org, %s')", id, strings.Repeat("and then wait ", 10)))
	}
	db := server.Create(t, "CREATE TABLE people (id integer PRIMARY KEY, email varchar(64), note text)",
		"CREATE TABLE ledger (n integer)", "INSERT INTO people VALUES "+strings.Join(people, ","))
	db.Analyze(t)
	if !strings.Contains(fmt.Sprint(keys), "statement_timeout") {
		keys = append(keys, `limits.statement_timeout = "3m"`)
	}
	keys = append([]string{`tier = "ddl"`, `auto.write = "auto"`, `auto.connect = "auto"`,
		"limits.explain_rows_warn = 1_000_000_000_000_000", "limits.explain_rows_refuse = 1_000_000_000_000_000"}, keys...)
	return &rig{t: t, db: db, Project: drive.NewProject(t, drive.Profile(db, servers.Admin, keys...),
		drive.Rules("mask", db.Schema+".people.email"), drive.Rules("plain", db.Schema+".people.id", db.Schema+".ledger.n"))}
}

func start(t *testing.T, server *servers.Server, keys ...string) *rig {
	r := prepare(t, server, keys...)
	r.console = r.Console("--auto")
	return r
}

func (r *rig) usage() drive.Usage { return drive.UsageOf(r.t, r.console.Command.Process.Pid) }

func (r *rig) expect(answer drive.Answer, outcome string) drive.Answer {
	r.t.Helper()
	if answer.Outcome() != outcome {
		r.t.Fatalf("want %s, got %.500s", outcome, answer)
	}
	return answer
}

func (r *rig) stillServes() {
	r.t.Helper()
	if answer := r.expect(r.Query(pointRead), "ok"); answer.Rows != pointRows {
		r.t.Fatalf("want %s, got %s", pointRows, answer)
	}
}

// logged counts the audit records of an event whose statement starts with sql.
func (r *rig) logged(event audit.Event, sql string) (count int) {
	for line := range strings.Lines(r.AuditText()) {
		// A full disk leaves torn lines, which audit verify accounts for.
		var entry audit.Entry
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Event == event && strings.HasPrefix(entry.SQL, sql) {
			count++
		}
	}
	return count
}

// checkBooks wants a sound log, and in the ledger exactly so many writes, each once and each logged.
func (r *rig) checkBooks(writes int) {
	r.t.Helper()
	got := r.db.Query(r.t, "SELECT count(*), count(DISTINCT n) FROM ledger")[0]
	if want := fmt.Sprint(writes); got[0] != want || got[1] != want {
		r.t.Errorf("the ledger has %s rows with %s values, want %d", got[0], got[1], writes)
	}
	if logged := r.logged(audit.Auto, "INSERT"); logged < writes {
		r.t.Errorf("%d writes ran, and %d are logged", writes, logged)
	}
	if output := r.Run("audit", "verify"); output.Code != 0 {
		r.t.Errorf("audit verify: %s%s", output.Stdout, output.Stderr)
	}
}

// running reports whether the database works on a statement that starts with sql.
func (r *rig) running(sql string) bool {
	list := "information_schema.processlist WHERE db = '%s' AND info NOT LIKE 'EXPLAIN%%' AND INSTR(info, '%s') > 0"
	switch r.db.Engine {
	case catalog.SQLite:
		return r.logged(audit.Auto, sql) > r.logged(audit.Run, sql)
	case catalog.Postgres:
		list = "pg_stat_activity WHERE state = 'active' AND datname = '%s' AND query NOT LIKE 'EXPLAIN%%' AND strpos(query, '%s') > 0"
	default:
	}
	return r.db.Server.Query(r.t, "SELECT count(*) FROM "+fmt.Sprintf(list, r.db.Name, sql))[0][0] != "0"
}

// begin sends a statement that will not end by itself, and waits until it runs.
func (r *rig) begin(sql string) *link {
	r.t.Helper()
	l := r.link()
	testkit.NoError(r.t, l.send(request(sql, 0)))
	testkit.Eventually(r.t, "the statement to start", func() bool { return r.running(sql) })
	return l
}

func (r *rig) awaitEnd(sql string) {
	r.t.Helper()
	testkit.Eventually(r.t, "the statement to leave the server", func() bool { return !r.running(sql) })
}

// limit sets a resource limit of the running console.
func (r *rig) limit(resource int, value uint64) {
	testkit.NoError(r.t, unix.Prlimit(r.console.Command.Process.Pid, resource, &unix.Rlimit{Cur: value, Max: unix.RLIM_INFINITY}, nil))
}

// link is a client of the console's socket that is free to misbehave.
type link struct {
	net.Conn
	reader *bufio.Reader
}

func (r *rig) dial() (*link, error) {
	found, _ := filepath.Glob(filepath.Join(r.Home, "locksql", "*-dev.sock"))
	if len(found) != 1 {
		return nil, fmt.Errorf("want one socket, found %q", found)
	}
	conn, err := net.Dial("unix", found[0])
	return &link{conn, bufio.NewReader(conn)}, err
}

// link is dial for as long as the test lasts.
func (r *rig) link() *link {
	r.t.Helper()
	l, err := r.dial()
	testkit.NoError(r.t, err)
	r.t.Cleanup(func() { _ = l.Close() })
	return l
}

func request(sql string, wait time.Duration) []byte {
	params, _ := json.Marshal(rpc.QueryParams{PlanParams: rpc.PlanParams{SQL: sql}, WaitMS: wait.Milliseconds()})
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`+"\n", rpc.MethodQuery, params)
}

func (l *link) send(line []byte) error {
	_ = l.SetDeadline(time.Now().Add(patience))
	_, err := l.Write(line)
	return err
}

// receive turns a broken connection into an answer of the kind "broken".
func (l *link) receive() drive.Answer {
	var reply struct {
		Result drive.Answer
		Error  *rpc.Fault
	}
	line, err := l.reader.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &reply)
	}
	if reply.Result.JSON = string(line); err != nil {
		reply.Result.Error.Kind, reply.Result.JSON = "broken", err.Error()
	} else if reply.Error != nil {
		reply.Result.Failure = reply.Error.Decode().Failure()
	}
	return reply.Result
}

func (l *link) query(sql string) drive.Answer {
	_ = l.send(request(sql, 0)) // receive meets the same fault
	return l.receive()
}

func (l *link) plan(sql string) drive.Answer {
	_ = l.send(bytes.Replace(request(sql, 0), []byte(rpc.MethodQuery), []byte(rpc.MethodPlan), 1))
	return l.receive()
}
