package gate

import (
	"context"
	"flag"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/locksql/locksql/integration/inprocess"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/undo"
)

var allFaults = flag.Bool("faults.all", false, "cut a change at every step, not at some and at all those of its commit")

// cutter relays connections to a server, and cuts the one that carries a chosen write, in either direction.
type cutter struct {
	left  atomic.Int64
	onCut func()
	// counts says whether a write is counted.
	counts func() bool
}

type cutWriter struct {
	*cutter
	to net.Conn
}

func (w cutWriter) Write(data []byte) (int, error) {
	if w.counts() && w.left.Add(-1) == 0 {
		w.onCut()
		return 0, io.ErrClosedPipe
	}
	return w.to.Write(data)
}

// through returns db as it is reached by way of the cutter.
func (c *cutter) through(t *testing.T, db *servers.Database) *servers.Database {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(cutWriter{c, to}, from)
		to.Close()
		from.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", db.Address())
			if err == nil {
				go relay(server, client)
				go relay(client, server)
			}
		}
	}()
	relayed := *db
	relayed.Server = &servers.Server{Engine: db.Engine, Host: db.Host, Port: listener.Addr().(*net.TCPAddr).Port}
	return &relayed
}

// At each step of a script and of its undo, the connection is cut. A console that is killed
// at that moment does the same, and leaves its log and its folder as they are just then.
func TestAChangeIsAllOrNothingWhereverItIsCut(t *testing.T) {
	const script = "UPDATE orders SET total = total + 1; INSERT INTO orders SELECT max(id) + 1, 1, 997 FROM orders"
	const before, after = "60", "1060"
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		db, dir := server.Create(t, shop), files.Path{Base: t.TempDir(), Name: "undo"}
		// The number of writes before a commit varies, so those of the commit are counted from the saving of the rows.
		var filesToStart atomic.Int64
		saved := func() int64 {
			entries, _ := os.ReadDir(dir.String()) // it may not exist yet
			return int64(len(entries))
		}
		cut, fromSaving := &cutter{counts: func() bool { return saved() >= filesToStart.Load() }}, false
		store, err := undo.OpenStore(dir)
		testkit.NoError(t, err)
		f := startFixture(t, inprocess.Options{
			DB: cut.through(t, db), User: servers.Admin, Settings: writeTier + "\nlimits.tickets_per_window = 10000", Changes: store,
		})
		var logAtKill []audit.Record
		var dirAtKill files.Path
		cut.onCut = func() {
			logAtKill, dirAtKill = f.log.all(), files.Path{Base: t.TempDir(), Name: "undo"}
			_ = os.CopyFS(dirAtKill.String(), os.DirFS(dir.String())) // it may not exist yet
		}
		// attempt runs a pending change with its nth write cut, and returns its id and whether it got that far.
		attempt := func(pending api.Result, failure error, n int64, from, to string) (id string, wasCut bool) {
			t.Helper()
			testkit.NoError(t, failure)
			f.next().answer <- yes
			// Leaving as soon as the run is on record spares the wait that hides its duration.
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			f.log.before.Store(audit.Run, func() { wasCut = cut.left.Swap(-1) <= 0; leave() })
			logAtKill = nil
			if fromSaving {
				filesToStart.Store(saved() + 1)
			}
			cut.left.Store(n)
			_, err := f.gate.Run(ctx, proxy.Call{Wait: time.Minute}, pending.(api.Pending).Ticket)
			_, again := f.gate.Run(t.Context(), proxy.Call{}, pending.(api.Pending).Ticket)
			log := f.log.all()
			last := log[len(log)-1]
			// The lock waits for a commit that the server is still making.
			db.Query(t, "SELECT id FROM orders FOR UPDATE")
			total, unknown := db.Value(t, "SELECT sum(total) FROM orders"), err != nil && strings.Contains(err.Error(), "outcome unknown")
			if total != from && total != to || !unknown && (err == nil) != (total == to) || again == nil || last.Event != audit.Run {
				t.Fatalf("cut at %d: the total is %s after %v; the second run gave %v, and the log ends with %s", n, total, err, again, last.Event)
			}
			if total == from {
				return "", wasCut
			}
			if unknown {
				restarted, err := undo.OpenStore(dirAtKill)
				testkit.NoError(t, err)
				approves := func(r audit.Record) bool { return r.Event == audit.Approved && r.Change == last.Change }
				kept, err := restarted.Load(last.Change)
				if err != nil || len(kept.Steps) != 2 || !slices.ContainsFunc(logAtKill, approves) {
					t.Fatalf("killed at %d, a committed change is not on record or has lost its rows: %v", n, err)
				}
			}
			return last.Change, wasCut
		}
		apply := func(n int64) (string, bool) {
			pending, err := f.gate.Changes.Apply(t.Context(), proxy.Call{}, api.Statement{SQL: script})
			return attempt(pending, err, n, before, after)
		}
		reverse := func(id string, n int64) (string, bool) {
			pending, err := f.gate.Changes.Undo(t.Context(), proxy.Call{}, id, "")
			return attempt(pending, err, n, after, before)
		}
		// sweep cuts at step 1 and then further on, until neither the script nor its undo has so many steps.
		sweep := func(stride int64) {
			for n, more := int64(1), true; more; n += stride {
				id, applyWasCut := apply(n)
				if id == "" {
					id, _ = apply(-1)
				}
				undone, undoWasCut := reverse(id, n)
				if undone == "" {
					reverse(id, -1)
				}
				more = applyWasCut || undoWasCut
			}
		}
		sweep(map[bool]int64{false: 16, true: 1}[*allFaults])
		fromSaving = true
		sweep(1)
		for _, ofUndo := range []bool{false, true} {
			if !slices.ContainsFunc(store.List(), func(c ticket.Change) bool { return c.Unconfirmed && (c.Undoes != "") == ofUndo }) {
				t.Errorf("no cut met a commit (of an undo: %t)", ofUndo)
			}
		}
	}, servers.Networked...)
}
