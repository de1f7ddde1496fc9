package stress

import (
	"io"
	"net"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
)

// trap cuts a connection at an exact place in its conversation, once.
type trap struct {
	// after arms it, when the console sends a match; the cut comes where the server has then sent pass bytes.
	after *regexp.Regexp
	pass  int
	// lose drops the console's matching message too.
	lose bool
	// spring runs just before the cut.
	spring func()
}

// relay stands between a console and its server.
type relay struct {
	server    *servers.Server
	next      atomic.Pointer[trap]
	springing sync.Mutex
}

func newRelay(t *testing.T, server *servers.Server) (r *relay, port int) {
	listener, err := net.Listen("tcp", net.JoinHostPort(server.Host, "0"))
	testkit.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	r = &relay{server: server}
	go func() {
		for {
			console, err := listener.Accept()
			if err != nil {
				return
			}
			go r.carry(console)
		}
	}()
	return r, listener.Addr().(*net.TCPAddr).Port
}

type writer func([]byte) (int, error)

func (w writer) Write(data []byte) (int, error) { return w(data) }

func (r *relay) carry(console net.Conn) {
	defer console.Close()
	server, err := net.Dial("tcp", r.server.Address())
	if err != nil {
		return
	}
	var armed atomic.Pointer[trap]
	go func() {
		defer server.Close()
		_, _ = io.Copy(writer(func(data []byte) (int, error) {
			if next := r.next.Load(); next != nil && next.after.Match(data) && r.next.CompareAndSwap(next, nil) {
				if armed.Store(next); next.lose {
					return 0, net.ErrClosed
				}
			}
			return server.Write(data)
		}), console)
	}()
	_, _ = io.Copy(writer(func(data []byte) (int, error) {
		if trap := armed.Load(); trap != nil {
			if trap.pass < len(data) {
				r.springing.Lock()
				defer r.springing.Unlock()
				_, _ = console.Write(data[:trap.pass])
				trap.spring()
				return 0, net.ErrClosed
			}
			trap.pass -= len(data)
		}
		return console.Write(data)
	}), server)
}

func TestDatabaseDies(t *testing.T) {
	commit, page := regexp.MustCompile(`COMMIT($|[^T])`), regexp.MustCompile(`[^) N] ?`+pageRead)
	each(t, func(t *testing.T, server *servers.Server) {
		// A commit must outlive the crash.
		durable := "innodb-flush-log-at-trx-commit=2"
		if server.Engine == catalog.Postgres {
			durable = "synchronous_commit=on"
		}
		process := servers.Start(t, server.Engine, servers.Options{Settings: []string{durable}})
		relay, port := newRelay(t, process.Server)
		// A limit on cost has every read weighed, and so sent as it is written.
		r := start(t, &servers.Server{Engine: server.Engine, Host: server.Host, Port: port}, "limits.explain_cost_refuse = 1e9")
		whole := r.expect(r.Query(pageRead), "ok")

		ask := func(sql string, cut trap, outcome, message string) string {
			t.Helper()
			relay.next.Store(&cut)
			answer := r.expect(r.Query(sql), outcome)
			relay.springing.Lock() // a crash may still be under way
			defer relay.springing.Unlock()
			if relay.next.Load() != nil || !strings.Contains(answer.Error.Message, message) {
				t.Fatalf("want a sprung trap and %q, got %.300s", message, answer)
			}
			return string(answer.Rows)
		}
		cuts := 0
		count := func() { cuts++ }

		// With the server still there, a read is sent again and a write never is.
		if rows := ask(pageRead, trap{after: page, pass: 20_011, spring: count}, "ok", ""); rows != string(whole.Rows) {
			t.Errorf("after a cut in a row, the rows are %.300s", rows)
		}
		ask(insert(1), trap{after: commit, spring: count}, "connection_lost", "outcome unknown")
		ask(insert(2), trap{after: commit, lose: true}, "connection_lost", "outcome unknown")
		if r.checkBooks(1); cuts != 2 {
			t.Errorf("%d cuts, want 2", cuts)
		}

		if rows := ask(pageRead, trap{after: page, pass: 20_011, spring: process.Crash}, "connection_lost", ""); rows != "" {
			t.Errorf("part of a result came back: %.300s", rows)
		}
		process.Restart(t)
		testkit.Eventually(t, "the console to connect again", func() bool { return r.Query(pointRead).Outcome() == "ok" })
		ask(insert(3), trap{after: commit, spring: process.Crash}, "connection_lost", "outcome unknown")
		process.Restart(t)
		testkit.Eventually(t, "the console to connect again", func() bool { return r.Query(pointRead).Outcome() == "ok" })
		testkit.Eventually(t, "our own session to connect again", func() bool { return r.db.DB.Ping() == nil })
		r.checkBooks(2)
	}, servers.Networked...)
}
