package gate

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

func (f *fixture) askGrant(params rpc.GrantParams, wait time.Duration) answer {
	params.Requester, params.WaitMS = f.agent, wait.Milliseconds()
	return call(f.t.Context(), f, rpc.MethodGrant, params)
}

func (f *fixture) grant(params rpc.GrantParams, decision ticket.Decision) (answer, asked) {
	f.t.Helper()
	pending := f.want(f.askGrant(params, 0), "pending")
	shown := f.next()
	shown.answer <- decision
	return f.askGrant(rpc.GrantParams{Ticket: pending.Ticket}, time.Minute), shown
}

// asks expects a statement to need a ticket, which it denies.
func (f *fixture) asks(sql string) {
	f.t.Helper()
	f.decide(f.query(sql), ticket.Decision{})
}

func TestAGrantCoversInertReadsOfItsTables(t *testing.T) {
	each(t, writeTier, func(t *testing.T, f *fixture) {
		got, shown := f.grant(rpc.GrantParams{Tables: []string{"customers"}, Duration: "48h", Budget: api.Budget{Statements: 2}}, yes)
		f.want(got, "active")
		testkit.Contains(t, shown.whole(), "duration: 1h (asked 48h)", "2 statements, 10000 rows", "NeverAuto:true")
		f.want(f.askGrant(rpc.GrantParams{Ticket: shown.ID}, 0), "no_such_plan")

		if got := f.wantRows(f.query(readCustomers), maskedCustomers); got.GrantLeft.Statements != 1 || got.GrantLeft.Rows != 9997 {
			t.Errorf("left %+v", got.GrantLeft)
		}
		for _, sql := range []string{
			total, "SELECT 1", "SELECT id FROM customers WHERE id IN (SELECT customer_id FROM orders)",
			"SELECT id FROM customers WHERE note LIKE 'w%'", "SELECT id FROM customers WHERE email = 'x'",
			"SELECT id, 'bob@example.org' FROM customers", "DELETE FROM customers WHERE id = 3",
		} {
			f.asks(sql)
		}
		f.agent.TokenHash = "second"
		f.asks(readCustomers)
		f.agent.TokenHash = "first"
		f.want(f.query(readCustomers), "ok")
		f.asks(readCustomers)
		testkit.Contains(t, f.log.text(), `"event":"grant"`, `"decision":"grant"`)
	})
}

func TestAGrantsBudgetHoldsUnderConcurrentRuns(t *testing.T) {
	f := onSQLite(t, "limits.max_pending = 40\nlimits.tickets_per_window = 40")
	f.grant(rpc.GrantParams{Tables: []string{"orders"}, Budget: api.Budget{Rows: 7}}, yes)
	var rows atomic.Int64
	var runs sync.WaitGroup
	for range 30 {
		runs.Go(func() { rows.Add(int64(strings.Count(string(f.query(total).Rows), "[10]"))) })
	}
	if runs.Wait(); rows.Load() != 7 {
		t.Errorf("%d rows were returned", rows.Load())
	}
}

func TestHowGrantsEnd(t *testing.T) {
	f := onSQLite(t, "")
	orders := rpc.GrantParams{Tables: []string{"orders"}}
	got, _ := f.grant(orders, ticket.Decision{Approved: true, AutoRule: "default:read"})
	f.want(got, "failed")

	got, _ = f.decide(f.query(total), ticket.Decision{Approved: true, Choice: ticket.ChoiceGrant})
	f.want(got, "ok")
	f.want(f.query(total), "ok", "grant_left")
	if f.gate.Grants.Revoke("other") != 0 || f.gate.Grants.Revoke("") != 1 {
		t.Error("revoke missed")
	}
	f.asks(total)

	f.grant(rpc.GrantParams{Tables: orders.Tables, Duration: "1ms"}, yes)
	for len(f.gate.Grants.List()) > 0 {
		time.Sleep(time.Millisecond)
	}
	f.asks(total)

	f.grant(orders, yes)
	f.want(call(t.Context(), f, rpc.MethodPIIAdd, rpc.PIIAddParams{Pattern: "main.orders.total"}), "ok")
	f.wantRows(f.query(total), `[["<redacted>"]]`)
	f.gate.Configure(t, "limits.grant_max_duration = 0")
	f.gate.Keeper.Poll()
	f.gate.Refresh()
	f.asks(total)
	f.want(f.askGrant(orders, 0), "E_GRANTS_OFF")
	testkit.Contains(t, f.log.text(), `"revoked"`, `"expired"`, `"policy_changed"`, `"statements_used":1`)
}
