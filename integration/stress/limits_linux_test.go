package stress

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/socket"
)

const (
	mebibyte = 1 << 20
	// memoryCap is enforced by the kernel, and ends a console that passes it.
	memoryCap = 1024 * mebibyte
)

// capped starts a console under the cap, which must still serve when the test ends and have stayed under peak MiB.
func (r *rig) capped(peak float64) {
	r.console = r.Console("--auto")
	r.limit(unix.RLIMIT_DATA, memoryCap)
	r.t.Cleanup(func() {
		if r.t.Failed() {
			r.t.Fatalf("the console may have died: %s", regexp.MustCompile(`fatal error.*`).FindString(r.console.Raw()))
		}
		r.stillServes()
		if r.t.Logf("peak %.0f MiB", r.usage().Peak); r.usage().Peak > peak {
			r.t.Errorf("the console's peak is above %.0f MiB", peak)
		}
	})
}

func TestLimitsOfOneRequest(t *testing.T) {
	each(t, func(t *testing.T, server *servers.Server) {
		r := prepare(t, server)
		r.capped(500)
		l, many := r.link(), strings.Repeat
		for _, c := range [][2]string{
			{"SELECT '" + many("a", 64*mebibyte) + "'", "failed"},
			{"SELECT '" + many("a", mebibyte) + "'", "E_TOO_COMPLEX"},
			{"SELECT " + many("(", 400_000) + "1" + many(")", 400_000), "E_TOO_COMPLEX"},
			{"SELECT 1" + many("+1", 400_000), "E_TOO_COMPLEX"},
			{"SELECT 1 FROM people" + many(", people", 100_000), "E_TOO_COMPLEX"},
			{"SELECT *" + many(",*", 400_000) + " FROM people", "E_TOO_COMPLEX"},
			{"SELECT 1" + many(",1", 400_000), "E_TOO_COMPLEX"},
			{"SELECT id FROM people LIMIT 201", "E_LIMIT_TOO_HIGH"},
		} {
			if answer := l.query(c[0]); answer.Outcome() != c[1] || len(answer.JSON) > 4096 {
				t.Errorf("%.40s: want a short %s, got %.300s", c[0], c[1], answer)
			}
		}
		testkit.NoError(t, l.send([]byte(many("[", mebibyte)+"\n")))
		r.expect(l.receive(), "failed")
		if answer := r.expect(l.query("SELECT note, note AS again FROM people"), "ok"); !answer.Truncated || len(answer.Rows) > 40960 {
			t.Errorf("%d bytes of rows, truncated %t", len(answer.Rows), answer.Truncated)
		}
	}, catalog.SQLite)
}

func TestLimitsOfManyRequests(t *testing.T) {
	each(t, func(t *testing.T, server *servers.Server) {
		r := prepare(t, server)
		r.capped(150)
		l := r.link()
		for range 30 {
			r.expect(l.query(unapproved), "pending")
		}
		r.expect(l.query(unapproved), "failed")

		oldest := r.expect(r.CLI("plan", pageRead), "ok").PlanID
		for range 64 {
			r.expect(l.plan(pageRead), "ok")
		}
		r.expect(r.CLI("run", oldest), "no_such_plan")

		testkit.NoError(t, l.send([]byte(strings.Repeat(string(request(slowRead, 0)), 9))))
		if answer := l.receive(); !strings.Contains(answer.Error.Message, "at once") {
			t.Errorf("a ninth request got %s", answer)
		}
		testkit.NoError(t, l.Close())

		// One connection too many waits for another to close.
		var full []*link
		for range socket.MaxConnections {
			full = append(full, r.link())
		}
		last := r.link()
		testkit.NoError(t, last.send(request(pointRead, 0)))
		for _, l := range full {
			testkit.NoError(t, l.Close())
		}
		r.expect(last.receive(), "ok")
		r.awaitEnd(slowRead)
		r.checkBooks(0)
	}, catalog.SQLite)
}

// Each of these is parsed before it is refused, and their trees would not fit together.
func TestManyLargeStatements(t *testing.T) {
	each(t, func(t *testing.T, server *servers.Server) {
		r := prepare(t, server)
		r.capped(500)
		large := "SELECT id FROM people WHERE id IN (1" + strings.Repeat(",1", 500_000) + ") LIMIT 201"
		var sending sync.WaitGroup
		var served atomic.Int64
		for client := range 32 {
			l := r.link()
			sending.Go(func() {
				ask := l.query
				if client%2 == 0 {
					ask = l.plan
				}
				answer := ask(large)
				if answer.Outcome() == "E_LIMIT_TOO_HIGH" {
					served.Add(1)
				} else if !strings.Contains(answer.Error.Message, "send it again later") {
					t.Errorf("client %d: %.200s", client, answer)
				}
			})
		}
		if sending.Wait(); served.Load() < 16 {
			t.Errorf("only %d were served", served.Load())
		}
	}, catalog.SQLite)
}

func TestLargeValues(t *testing.T) {
	each(t, func(t *testing.T, server *servers.Server) {
		r := prepare(t, server, "detectors = []")
		body, peak := "repeat('ab', 15000000)", 60.0
		if server.Engine == catalog.SQLite {
			body, peak = "hex(zeroblob(15000000))", 400
		}
		kind := "longtext"
		if server.Engine == catalog.Postgres {
			kind = "text"
		}
		r.db.Exec(t, "CREATE TABLE large (body "+kind+")", "INSERT INTO large VALUES ("+body+")")
		r.capped(peak)
		if answer := r.expect(r.Query("SELECT body, body AS again FROM large"), "ok"); answer.CutCells != 2 {
			t.Errorf("want two cut cells, got %s", answer)
		}
		if server.Engine != catalog.SQLite {
			return
		}
		// Here the engine's memory is the console's.
		columns, totals := "id", "count(*)"
		for n := range 40 {
			columns += fmt.Sprintf(", substr(body, %d)", n+2)
			totals += fmt.Sprintf(", max(substr(body, %d))", n+2)
		}
		for _, sql := range []string{
			"SELECT " + columns + " FROM large, people LIMIT 1",
			"SELECT " + totals + " FROM large",
			"SELECT length(group_concat(body)) FROM large, people",
			"SELECT count(*) FROM (SELECT substr(body, id) AS part FROM large, people WHERE id <= 16 GROUP BY part)",
		} {
			if answer := r.Query(sql); answer.Outcome() != "E_SIZE" {
				t.Errorf("%.60s: got %.300s", sql, answer)
			}
		}
	})
}

func TestCostlyRuleFiles(t *testing.T) {
	each(t, func(t *testing.T, server *servers.Server) {
		r := prepare(t, server)
		r.capped(500)
		many := strings.Repeat
		// Each complaint differs from the one before, or the console would not repeat it.
		for _, c := range [][2]string{
			{"a = [" + many("{a=1},", 1_300_000) + "]", "too many values"},
			{"a = [" + many("1,", 740_000) + "]", "unknown key"},
			{many("#", 64*mebibyte), "larger than"},
			{"a" + many(".a", 740_000) + " = 1", "too many keys"},
		} {
			r.Write("next", c[0])
			testkit.NoError(t, os.Rename(filepath.Join(r.Dir, "next"), filepath.Join(r.Dir, drive.RulesFile)))
			r.console.Expect("approved policy stays.*" + c[1])
		}
	}, catalog.SQLite)
}
