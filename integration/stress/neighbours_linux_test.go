package stress

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/testkit"
)

func TestNobodyWaitsForAnother(t *testing.T) {
	each(t, func(t *testing.T, server *servers.Server) {
		r := start(t, server)
		slow, agent := r.begin(slowRead), r.MCP()
		const tickets = 8 // more than the pool has connections
		for range tickets {
			testkit.NoError(t, r.link().send(request(unapproved, time.Minute)))
		}
		testkit.Eventually(t, "the tickets", func() bool { return r.logged(audit.Pending, "DROP") == tickets })

		thaw := r.console.Freeze()
		defer thaw()
		for range 50 {
			r.expect(agent.Call("query", map[string]any{"sql": pointRead}), "ok")
		}
		r.expect(r.CLI("tables"), "ok")
		if !r.running(slowRead) {
			t.Fatal("the slow read ended by itself")
		}
		testkit.NoError(t, slow.Close())
		r.awaitEnd(slowRead)
		r.expect(r.Query(insert(1)), "ok")
		r.checkBooks(1)
	})
}

func TestStatementEndsWithItsClientOrConsole(t *testing.T) {
	each(t, func(t *testing.T, server *servers.Server) {
		r := start(t, server)
		client := r.Command("locksql", "query", slowRead)
		testkit.NoError(t, client.Start())
		defer func() { _, _ = client.Process.Kill(), client.Wait() }()
		testkit.Eventually(t, "the statement to start", func() bool { return r.running(slowRead) })
		testkit.NoError(t, client.Process.Kill())
		r.awaitEnd(slowRead)

		// A closed terminal sends this.
		r.begin(slowRead)
		testkit.NoError(t, r.console.Command.Process.Signal(syscall.SIGHUP))
		r.console.Wait()
		r.awaitEnd(slowRead)
		r.checkBooks(0)
	})
}

type deadlined interface {
	Write([]byte) (int, error)
	SetWriteDeadline(time.Time) error
}

// flood writes for a second, or until the other end takes no more.
func flood(to deadlined, line []byte) {
	_ = to.SetWriteDeadline(time.Now().Add(time.Second))
	for range 2000 {
		if _, err := to.Write(line); err != nil {
			return
		}
		time.Sleep(time.Millisecond / 4)
	}
}

func TestClientsThatNeverRead(t *testing.T) {
	each(t, func(t *testing.T, server *servers.Server) {
		r := start(t, server, "limits.connections = 1")
		var deaf []net.Conn
		for range 3 {
			l := r.link()
			flood(l, request(pageRead, 0))
			deaf = append(deaf, l)
		}

		relay := r.Command("locksql", "mcp")
		in, err := relay.StdinPipe()
		testkit.NoError(t, err)
		_, err = relay.StdoutPipe()
		testkit.NoError(t, err)
		testkit.NoError(t, relay.Start())
		defer func() { _, _ = relay.Process.Kill(), relay.Wait() }()
		flood(in.(deadlined), fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"locksql_query","arguments":{"sql":%q}}}`+"\n", pageRead))

		r.stillServes()
		if console, relay := r.usage().Peak, drive.UsageOf(t, relay.Process.Pid).Peak; console > 150 || relay > 150 {
			t.Errorf("the console took %.0f MiB, and the MCP server %.0f", console, relay)
		}
		if *soak >= time.Minute {
			time.Sleep(30 * time.Second)
			for _, conn := range deaf {
				testkit.Eventually(t, "the client to be dropped", func() bool {
					_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
					_, err := conn.Write([]byte("\n"))
					return errors.Is(err, syscall.EPIPE)
				})
			}
		}
	}, catalog.Postgres, catalog.SQLite)
}
