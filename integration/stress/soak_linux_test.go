package stress

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/testkit"
)

var soak = flag.Duration("soak", 6*time.Second, "how long TestManyClients lasts; from a minute on it also wants flat memory")

const (
	clients = 64
	// pace is the time between one client's requests.
	pace = 700 * time.Millisecond
)

// crowd counts what its clients were told.
type crowd struct {
	*rig
	agent                *drive.Agent
	reads, writes, turns atomic.Int64
}

// turn sends one request, over MCP for even clients and a connection of its own for odd ones.
func (c *crowd) turn(client, round int) error {
	l, err := c.dial()
	if err != nil {
		return err
	}
	defer func() { _ = l.Close() }()
	query := l.query
	if client%2 == 0 {
		query = func(sql string) drive.Answer { return c.agent.Call("query", map[string]any{"sql": sql}) }
	}
	n := int(c.turns.Add(1))
	id := n%1000 + 1
	sql, outcome, holds, count := fmt.Sprintf("SELECT id, email, %d AS n FROM people WHERE id = %d", n, id), "ok", fmt.Sprintf(`[[%d,"<redacted>",%d]]`, id, n), &c.reads
	switch (client/2 + round) % 32 {
	case 0, 8, 16, 24:
		sql, holds = pageRead, `[200,"<redacted>"`
	case 1:
		sql, holds, count = insert(n), "", &c.writes
	case 9:
		sql, outcome, holds, count = fmt.Sprintf("SELECT missing%d FROM people", n), "E_UNKNOWN_NAME", "", new(atomic.Int64)
	case 17:
		// The client leaves while its ticket waits.
		defer time.Sleep(100 * time.Millisecond)
		return l.send(request(unapproved, time.Minute))
	}
	answer := query(sql)
	if answer.Outcome() != outcome || !strings.Contains(string(answer.Rows), holds) || strings.Contains(answer.JSON, "@example") {
		return fmt.Errorf("%s: want %s with %s, got %.300s", sql, outcome, holds, answer)
	}
	count.Add(1)
	return nil
}

func (c *crowd) run(client int, until time.Time) {
	time.Sleep(pace * time.Duration(client) / clients)
	for round, tick := 0, time.Tick(pace); time.Now().Before(until) && !c.t.Failed(); round++ {
		if err := c.turn(client, round); err != nil {
			c.t.Errorf("client %d: %v", client, err)
		}
		<-tick
	}
}

func TestManyClients(t *testing.T) {
	each(t, func(t *testing.T, server *servers.Server) {
		c := &crowd{rig: start(t, server, "limits.tickets_per_window = 100000", "limits.auto_tickets_per_window = 100000")}
		c.agent = c.MCP()
		idle, until := c.usage(), time.Now().Add(*soak)
		var running sync.WaitGroup
		for client := range clients {
			running.Go(func() { c.run(client, until) })
		}
		var console, relay []drive.Usage
		for range 40 {
			time.Sleep(*soak / 40)
			console, relay = append(console, c.usage()), append(relay, drive.UsageOf(t, c.agent.Command.Process.Pid))
		}
		running.Wait()
		checkFlat(t, "console", console)
		checkFlat(t, "mcp", relay)

		// What may stay open: the pool, and the MCP server's spare connections.
		testkit.Eventually(t, "the descriptors to close", func() bool { return c.usage().Descriptors <= idle.Descriptors+12 })
		c.checkBooks(int(c.writes.Load()))
		if runs := c.logged(audit.Run, "SELECT"); runs != int(c.reads.Load()) {
			t.Errorf("%d reads were answered, and %d are logged", c.reads.Load(), runs)
		}
		goroutines := c.abort()
		t.Logf("%d requests, %d of them writes; %d goroutines at the end", c.turns.Load(), c.writes.Load(), goroutines)
		if goroutines == 0 || goroutines > 50 {
			t.Errorf("%d goroutines outlive the clients", goroutines)
		}
	})
}

// checkFlat compares the last quarter of the samples with the second, by which the heap has settled.
func checkFlat(t *testing.T, program string, samples []drive.Usage) {
	t.Helper()
	quarter := len(samples) / 4
	median := func(samples []drive.Usage) drive.Usage {
		return slices.SortedFunc(slices.Values(samples), func(a, b drive.Usage) int { return int(1024 * (a.Resident - b.Resident)) })[len(samples)/2]
	}
	early, late := median(samples[quarter:2*quarter]), median(samples[3*quarter:])
	t.Logf("%s: early %+v, late %+v", program, early, late)
	if late.Peak > 150 || late.Threads > 32 || late.Descriptors > 2*clients || *soak >= time.Minute && late.Resident > early.Resident*1.15 {
		t.Errorf("the %s grows", program)
	}
}

// abort ends the console with Go's dump of its goroutines, and counts them.
func (r *rig) abort() int {
	testkit.NoError(r.t, r.console.Command.Process.Signal(syscall.SIGABRT))
	r.console.Wait()
	r.console.Until("the registers", func() bool { return regexp.MustCompile(`\n(rip|pc) +0x`).MatchString(r.console.Raw()) })
	return len(regexp.MustCompile(`\ngoroutine [1-9]`).FindAllString(r.console.Raw(), -1))
}
