package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/rpc"
)

const (
	writeTier = `tier = "write"`
	raise     = "UPDATE orders SET total = total + 1 WHERE id = 1"
	total     = "SELECT total FROM orders WHERE id = 1"
)

func TestAnApprovalAloneRunsNothingAndThenOnlyOnce(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		pending := f.auto().want(f.query(raise), "pending")
		f.next().answer <- yes
		f.wantRows(f.query(total), "[[10]]")

		var ran atomic.Int64
		var runs sync.WaitGroup
		for range 8 {
			runs.Go(func() {
				if f.run(pending.Ticket, time.Minute).outcome == "ok" {
					ran.Add(1)
				}
			})
		}
		if runs.Wait(); ran.Load() != 1 {
			t.Errorf("%d runs succeeded", ran.Load())
		}
		f.wantStored(total, "11")
	})
}

func TestTicketsThatEndWithoutARun(t *testing.T) {
	f := onSQLite(t, writeTier)
	pending := f.query(raise)
	got, _ := f.decide(pending, ticket.Decision{Reason: "use the refunds table"})
	f.want(got, "denied", "use the refunds table")
	f.want(f.run(pending.Ticket, 0), "denied")

	pending = f.query(raise)
	close(f.next().answer)
	f.want(f.run(pending.Ticket, time.Minute), "timeout")

	got, _ = f.decide(f.query(raise), ticket.Decision{Approved: true, AutoRule: "default:read"})
	f.want(got, "failed", "only a human")

	ctx, leave := context.WithCancel(t.Context())
	go call(ctx, f, rpc.MethodQuery, rpc.QueryParams{PlanParams: f.statement(raise), WaitMS: time.Hour.Milliseconds()})
	shown := f.next()
	leave()
	<-shown.ctx.Done()
	f.want(f.run(shown.ID, 0), "no_such_plan")

	pending = f.query(raise)
	f.next().answer <- yes
	f.agent.TokenHash = "second"
	f.want(f.run(pending.Ticket, time.Minute), "wrong_requester")

	f.wantStored(total, "10")
	f.gate.Close("test")
	testkit.Contains(t, f.log.text(), `"event":"denied"`, `"event":"timeout"`, `"event":"abandoned"`)
}

func TestAutoRules(t *testing.T) {
	for settings, outcomes := range map[string][3]string{
		"":                    {"ok", "pending", "pending"},
		"production = true":   {"pending", "pending", "pending"},
		`auto = "full-auto"`:  {"ok", "ok", "ok"},
		`auto.write = "auto"`: {"ok", "ok", "pending"},
		"auto.read = 'deny'\nauto.probe = 'deny'": {"E_AUTO_DENY", "pending", "E_AUTO_DENY"},
	} {
		t.Run(settings, func(t *testing.T) {
			f := onSQLite(t, writeTier+"\n"+settings).auto()
			for i, sql := range []string{total, raise, "UPDATE customers SET country = 'NL' WHERE note LIKE 'w%'"} {
				f.want(f.query(sql), outcomes[i])
			}
			f.gate.SetSwitches(proxy.Switches{})
			if outcomes[0] == "ok" {
				f.want(f.query(total), "pending")
			}
		})
	}
}

func TestTicketLimits(t *testing.T) {
	f := onSQLite(t, "limits.max_pending = 2\nlimits.tickets_per_window = 3")
	first := f.query(total)
	shown := f.next()
	f.want(f.query(total), "pending")
	f.want(f.query(total), "failed", "limits.max_pending")
	shown.answer <- yes
	f.want(f.run(first.Ticket, time.Minute), "ok")
	third := f.want(f.query(total), "pending")
	f.next().answer <- yes
	f.next().answer <- yes
	f.want(f.run(third.Ticket, time.Minute), "ok")
	f.want(f.query(total), "failed", "limits.tickets_per_window", "again in")
	for range 10 {
		f.auto().want(f.query(total), "ok")
	}
}

func TestAPolicyChangeVoidsWhatCameBefore(t *testing.T) {
	f := onSQLite(t, "")
	plan, approved := f.plan(readCustomers), f.query(readCustomers)
	f.next().answer <- yes
	waiting := f.query(readCustomers)
	shown := f.next()

	f.want(call(t.Context(), f, rpc.MethodPIIAdd, rpc.PIIAddParams{Pattern: "main.customers.nte"}), "usage", "main.customers.note")
	f.want(call(t.Context(), f, rpc.MethodPIIAdd, rpc.PIIAddParams{Pattern: "main.customers.note"}), "ok", "main.customers.note")
	<-shown.ctx.Done()
	for _, id := range []string{plan.PlanID, approved.Ticket, waiting.Ticket} {
		f.want(f.run(id, time.Minute), "no_such_plan", "policy changed")
	}
	f.wantRows(f.auto().query("SELECT note FROM customers WHERE id = 2"), `[["<redacted>"]]`)

	f.want(call(t.Context(), f, rpc.MethodChange, rpc.ChangeParams{Change: "limits.max_rows=500"}), "ok")
	f.want(f.query("SELECT id FROM orders LIMIT 500"), "E_LIMIT_TOO_HIGH")
	f.gate.Configure(t, "limits.max_rows = 500")
	f.gate.Keeper.Poll()
	f.want(f.query(total), "policy_pending")
	testkit.NoError(t, f.gate.Keeper.Approve(f.gate.Keeper.Pending(), ""))
	f.want(f.query("SELECT id FROM orders LIMIT 500"), "ok")
}

func TestNothingUnloggedRuns(t *testing.T) {
	for _, mode := range []string{"approved", "auto"} {
		for failAt, fired := 1, true; fired; failAt++ {
			t.Run(fmt.Sprint(mode, failAt), func(t *testing.T) {
				f := onSQLite(t, writeTier+"\nauto = 'full-auto'")
				f.gate.SetSwitches(proxy.Switches{Auto: mode == "auto"})
				failed := f.log.failIn(failAt)
				send := func(sql string) answer {
					got := f.query(sql)
					if got.outcome == "pending" {
						got, _ = f.decide(got, yes)
					}
					return got
				}
				logged := func(sql string) bool {
					return slices.ContainsFunc(f.log.all(), func(r audit.Record) bool { return string(r.Event) == mode && strings.HasPrefix(r.SQL, sql) })
				}
				wrote, read := send(raise), send(total)
				changed := f.db.Value(t, total) != "10"
				if changed != logged(raise) || changed != (wrote.outcome == "ok") || read.outcome == "ok" && !logged(total) {
					t.Errorf("changed %t, write %s, read %s, log %s", changed, wrote.outcome, read.outcome, f.log.text())
				}
				fired = failed()
			})
			fired = fired && !t.Failed() && failAt < 20
		}
	}
}
