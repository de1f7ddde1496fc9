package gate

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/rpc"
)

// Agents come and go while the human answers at random and changes everything
// that can change. The data must then agree with the audit log.
func TestEverythingAtOnce(t *testing.T) {
	const limits = "\nreferences = true\nauto.connect = 'auto'\nlimits.tickets_per_window = 1000\nlimits.auto_tickets_per_window = 1000"
	each(t, writeTier+limits, func(t *testing.T, f *fixture) {
		over, end := context.WithCancel(t.Context())
		var console, agents sync.WaitGroup
		console.Go(func() { f.answerAtRandom(over) })
		console.Go(func() { f.meddle(over) })
		for agent := range 8 {
			agents.Go(func() { f.work(rand.New(rand.NewPCG(1, uint64(agent)))) })
		}
		agents.Wait()
		end()
		console.Wait()
		f.gate.Stop()

		approvals, ran, unknown := map[string]int{}, 0, 0
		for _, r := range f.log.all() {
			switch {
			case r.Class != "WRITE":
			case r.Event == audit.Approved:
				approvals[r.Ticket]++
			case r.Event == audit.Run && approvals[r.Ticket] != 1:
				t.Errorf("ticket %s ran on %d approvals", r.Ticket, approvals[r.Ticket])
			case r.Event == audit.Run && r.Error == "":
				ran++
			case r.Event == audit.Run && strings.Contains(r.Error, "unknown"):
				unknown++
			}
		}
		if changes := testkit.Get(strconv.Atoi(f.db.Value(t, total)))(t) - 10; changes < ran || changes > ran+unknown {
			t.Errorf("%d writes were kept; the log has %d, and %d of unknown outcome", changes, ran, unknown)
		}
		lacks(t, f.screen(), "internal error")
	}, catalog.SQLite, catalog.Postgres)
}

func (f *fixture) work(random *rand.Rand) {
	statements := []string{raise, raise, total, readCustomers, "SELECT id FROM customers WHERE email = '${r1.1.1}'", "SELECT id FROM customers WHERE note LIKE 'w%'"}
	for range 12 {
		ctx, leave := context.WithTimeout(f.t.Context(), time.Duration(1<<random.IntN(11))*time.Millisecond)
		params := rpc.QueryParams{PlanParams: f.statement(statements[random.IntN(len(statements))]), WaitMS: random.Int64N(2) * 1000}
		got := call(ctx, f, rpc.MethodQuery, params)
		var runs sync.WaitGroup
		for range 2 {
			runs.Go(func() {
				if got.Ticket != "" {
					lacks(f.t, call(ctx, f, rpc.MethodRun, rpc.RunParams{Ticket: got.Ticket, WaitMS: 1000, Requester: f.agent}).all, "hidden-")
				}
			})
		}
		runs.Wait()
		lacks(f.t, got.all, "hidden-")
		leave()
	}
}

func (f *fixture) answerAtRandom(over context.Context) {
	random, answers := rand.New(rand.NewPCG(2, 0)), []ticket.Decision{yes, yes, yes, {Approved: true, Choice: ticket.ChoiceGrant}, {}}
	for {
		select {
		case shown := <-f.tickets:
			shown.answer <- answers[random.IntN(len(answers))]
		case <-over.Done():
			return
		}
	}
}

func (f *fixture) meddle(over context.Context) {
	for step := 0; over.Err() == nil; step++ {
		time.Sleep(20 * time.Millisecond)
		f.gate.SetSwitches(proxy.Switches{Auto: step%4 == 0, ShowResults: step%3 == 0})
		f.gate.Status()
		switch step % 10 {
		case 3:
			f.gate.Grants.Revoke("")
		case 6:
			f.gate.Session.Suspend("idle")
		case 9:
			_, _ = f.gate.Keeper.AddMask(pii.Pattern(fmt.Sprint("*.*.extra", step)))
			f.gate.Refresh()
		}
	}
}
