package gate

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/rpc"
	"github.com/locksql/locksql/proxy/rpcfront"
	"github.com/locksql/locksql/proxy/socket"
)

func TestBadRequestsGetAnErrorAndTheConnectionGoesOn(t *testing.T) {
	f := onSQLite(t, "")
	conn, _, err := socket.Find(f.gate.Project, "dev")
	testkit.NoError(t, err)
	defer conn.Close()
	replies := bufio.NewReader(conn)
	for _, test := range []struct{ request, want string }{
		{"\x00\xff{", "-32700"},
		{`[{"jsonrpc":"2.0","id":1,"method":"status"}]`, "-32600"},
		{`{"jsonrpc":"2.0","id":"one","method":"status"}`, "integer id"},
		{`{"id":1,"method":"status"}`, "-32600"},
		{`{"jsonrpc":"2.0","id":1,"method":"approve"}`, "-32601"},
		{`{"jsonrpc":"2.0","id":1,"method":"query","params":{"sql":7}}`, "sql cannot be a JSON number"},
		{`{"jsonrpc":"2.0","id":1,"method":"query","params":{"sql":"SELECT 1","approved":true}}`, "unknown field"},
		{`{"jsonrpc":"2.0","id":1,"method":"query.run","params":{}}`, "-32602"},
		{`{"jsonrpc":"2.0","id":1,"method":"hello","params":{"protocol_major":9}}`, "same release"},
		{strings.Repeat("[", 100_000), "-32700"},
		{strings.Repeat(" ", rpc.MaxRequest+1), "longer than"},
		{`{"jsonrpc":"2.0","id":1,"method":"query","params":{"sql":"SELECT ` + strings.Repeat("1,", 600_000) + `1"}}`, "-32001"},
		{`{"jsonrpc":"2.0","id":7,"method":"status"}` + "\r", `"id":7,"result"`},
	} {
		testkit.Get(io.WriteString(conn, test.request+"\n"))(t)
		reply := testkit.Get(replies.ReadString('\n'))(t)
		if testkit.Contains(t, reply, test.want); !json.Valid([]byte(reply)) {
			t.Errorf("not JSON: %s", reply)
		}
	}
}

func TestOneConsoleServesAProfile(t *testing.T) {
	f := onSQLite(t, "")
	if _, err := socket.Listen(socket.OwnPlace().Path(f.gate.Project, "dev"), socket.SameUser()); !errors.Is(err, socket.ErrInUse) {
		t.Errorf("a second console: %v", err)
	}
	f.want(call(t.Context(), f, rpc.MethodStatus, rpc.NoParams{}), "ok", `"tier":"read"`)
}

func TestAPeerThatIsNotAdmittedIsTold(t *testing.T) {
	f := onSQLite(t, "")
	listener := testkit.Get(socket.Listen(socket.OwnPlace().Path(f.gate.Project, "other"), socket.Access{Mode: 0o600, Admit: func(socket.Peer) bool { return false }}))(t)
	defer listener.Close()
	go rpcfront.Serve(t.Context(), listener, f.gate.Gate)
	f.gate.Client.Locate = func() (files.Project, []string, error) { return f.gate.Project, []string{"other"}, nil }
	f.want(f.query(total), "failed", "access to the console was denied")
}

func TestASlowStatementStopsWithItsClientAndDelaysNobody(t *testing.T) {
	each(t, "limits.explain_rows_warn = 1000000000000000\nlimits.explain_rows_refuse = 1000000000000000", func(t *testing.T, f *fixture) {
		f.db.Exec(t, `INSERT INTO orders WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 599) SELECT i, 2, i FROM n`)
		const slow = "SELECT sum(a.total + b.total + c.total + d.total) AS slow FROM orders a, orders b, orders c, orders d"
		running := "SELECT count(*) FROM information_schema.processlist WHERE info LIKE '%AS slow FROM%' AND info NOT LIKE '%EXPLAIN%' AND db = database()"
		if f.db.Engine == catalog.Postgres {
			running = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE '%AS slow FROM%' AND query NOT LIKE '%EXPLAIN%' AND datname = current_database()"
		}
		until := func(count string) {
			testkit.Eventually(t, count+" running", func() bool { return f.db.Value(t, running) == count })
		}
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		go call(ctx, f.auto(), rpc.MethodQuery, rpc.QueryParams{PlanParams: f.statement(slow)})
		until("1")
		f.wantRows(f.query(total), "[[10]]")
		leave()
		until("0")
	}, servers.Networked...)
}
