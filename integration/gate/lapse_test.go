package gate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mask"
	"github.com/locksql/locksql/proxy/rpc"
)

func (f *fixture) tighten(settings string) {
	f.gate.Configure(f.t, settings)
	f.gate.Keeper.Poll()
	f.gate.Refresh()
}

// A statement can wait minutes for a connection between its approval and its run.
func TestAuthorityThatLapsesBeforeTheRun(t *testing.T) {
	const fullAuto = writeTier + "\nauto = 'full-auto'"
	t.Run("policy", func(t *testing.T) {
		f := onSQLite(t, writeTier)
		f.log.before.Store(audit.Approved, func() { f.tighten(writeTier + "\nauto.write = 'deny'") })
		got, _ := f.approved(raise)
		f.want(got, "no_such_plan", "policy changed")
		f.wantStored(total, "10")
	})
	t.Run("auto mode", func(t *testing.T) {
		f := onSQLite(t, fullAuto).auto()
		f.log.before.Store(audit.Auto, func() { f.gate.SetSwitches(proxy.Switches{}) })
		f.want(f.query(raise), "no_such_plan", "auto mode")
		f.wantStored(total, "10")
	})
	t.Run("auto mode, for a ticket that waited for a value", func(t *testing.T) {
		f := onSQLite(t, fullAuto).auto()
		pending := f.want(f.query("UPDATE customers SET country = 'NL' WHERE email = '${who}'"), "pending")
		f.secrets <- "hidden-ann"
		f.log.before.Store(audit.Approved, func() { f.gate.SetSwitches(proxy.Switches{}) })
		f.want(f.run(pending.Ticket, time.Minute), "no_such_plan", "auto mode")
		f.wantStored("SELECT country FROM customers WHERE id = 1", "BE")
	})
	t.Run("grant", func(t *testing.T) {
		f := onSQLite(t, "")
		f.grant(rpc.GrantParams{Tables: []string{"orders"}}, yes)
		f.log.before.Store(audit.Approved, func() { f.gate.Grants.Revoke("") })
		f.want(f.query(total), "no_such_plan", "grant")
	})
}

// meddler is an output that acts when a result begins.
type meddler func()

func (m meddler) Columns([]mask.Column) error { m(); return nil }
func (meddler) Row([]mask.Cell, int) error    { return nil }
func (meddler) Size() int                     { return 0 }

func TestAReadIsDroppedWhenItsRulesChangeUnderIt(t *testing.T) {
	f := onSQLite(t, "auto = 'full-auto'")
	for name, change := range map[string]meddler{
		"unmask off": func() { f.gate.SetSwitches(proxy.Switches{Auto: true}) },
		"new mask":   func() { _, _ = f.gate.Keeper.AddMask("main.customers.note") },
	} {
		f.gate.SetSwitches(proxy.Switches{Auto: true, Unmask: true})
		params := api.Statement{SQL: "SELECT email, note FROM customers", Unmask: name == "unmask off"}
		if _, err := f.gate.Query(t.Context(), proxy.Call{Output: change}, params); err == nil {
			t.Errorf("%s: the rows were handed over", name)
		}
	}
}

func TestEveryTicketEndsInTheAuditLog(t *testing.T) {
	const light = writeTier + "\nlimits.explain_rows_warn = 2\nlimits.explain_rows_refuse = 4\nauto.heavy = 'deny'"
	f := onSQLite(t, light)
	approve := func(sql string) string {
		pending := f.want(f.query(sql), "pending")
		shown := f.next()
		shown.answer <- ticket.Decision{Approved: true, Signature: "signed"}
		<-shown.ctx.Done()
		return pending.Ticket
	}
	outdated, unused, failing := approve(raise), approve(raise), approve("SELECT a.id FROM customers a, customers b WHERE a.note < b.note")
	f.want(f.run(failing, time.Minute), "E_COST")
	f.tighten(light + "\nlimits.max_rows = 5")
	f.want(f.run(outdated, time.Minute), "no_such_plan")
	f.gate.Close("test")
	for _, id := range []string{outdated, unused, failing} {
		if !slices.ContainsFunc(f.log.all(), func(r audit.Record) bool { return r.Ticket == id && r.HubSig == "signed" }) {
			t.Errorf("the approval of %s is not in %s", id, f.log.text())
		}
	}
}

func TestAPolicyChangeWithdrawsEveryKindOfTicket(t *testing.T) {
	f := onSQLite(t, "")
	grant := f.want(f.askGrant(rpc.GrantParams{Tables: []string{"orders"}}, 0), "pending")
	f.next()
	f.tighten("limits.max_rows = 5")
	f.want(f.askGrant(rpc.GrantParams{Ticket: grant.Ticket}, 5*time.Second), "no_such_plan", "policy changed")
}

func TestAnApprovalOutlivesARefusedReconnection(t *testing.T) {
	f := onSQLite(t, writeTier)
	pending := f.query(raise)
	shown := f.next()
	f.gate.Session.Suspend("idle")
	shown.answer <- yes
	go func() { f.next().answer <- ticket.Decision{} }()
	f.want(f.run(pending.Ticket, time.Minute), "connection_lost")
	go func() { (<-f.tickets).answer <- yes }()
	f.want(f.run(pending.Ticket, time.Minute), "ok")
	f.wantStored(total, "11")
}

func TestACallKeepsToItsWaitWhileTheHumanReconnects(t *testing.T) {
	f := onSQLite(t, "")
	f.gate.Session.Suspend("idle")
	// This ends long before the wait of a request that states none.
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	caller := ticket.Requester{Principal: ticket.Principal{Kind: ticket.Account, ID: os.Geteuid()}}
	_, err := f.gate.Query(ctx, proxy.Call{Caller: caller, Output: meddler(func() {})}, api.Statement{SQL: total})
	if err == nil || !strings.Contains(err.Error(), "waits for the human") {
		t.Errorf("got %v", err)
	}
	f.next().answer <- yes
}

func TestAWaitForATurnEndsWithItsCaller(t *testing.T) {
	f := onSQLite(t, "")
	f.grant(rpc.GrantParams{Tables: []string{"orders"}}, yes)
	caller := ticket.Requester{Principal: ticket.Principal{Kind: ticket.Account, ID: os.Geteuid()}, Session: f.agent.TokenHash}
	second := make(chan error, 1)
	first := meddler(func() {
		ctx, leave := context.WithCancel(t.Context())
		time.AfterFunc(50*time.Millisecond, leave)
		go func() {
			_, err := f.gate.Query(ctx, proxy.Call{Caller: caller, Output: meddler(func() {})}, api.Statement{SQL: total})
			second <- err
		}()
		select {
		case err := <-second:
			if !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		case <-time.After(10 * time.Second):
			t.Error("the second read still waits")
		}
	})
	testkit.Get(f.gate.Query(t.Context(), proxy.Call{Caller: caller, Output: first}, api.Statement{SQL: total}))(t)
	if left := f.gate.Grants.List()[0].Left.Statements; left != 199 {
		t.Errorf("%d statements are left", left)
	}
}

// The console ends the session after such a change, but requests can come first.
func TestThePolicyOfAnotherDatabaseNeverMeetsThisOne(t *testing.T) {
	f := onSQLite(t, "").auto()
	f.want(f.query(readCustomers), "ok")
	other := servers.Get(t, catalog.SQLite).Create(t, shop)
	testkit.NoError(t, testkit.Get(f.gate.Project.Config())(t).Write(fmt.Appendf(nil, "[profiles.dev]\nengine = 'sqlite'\npath = %q", other.Path), 0o644))
	testkit.NoError(t, testkit.Get(f.gate.Project.RuleSet("dev"))(t).Write([]byte("[[allow]]\ncolumn = '*.*.*'"), 0o644))
	f.gate.Keeper.Poll()
	testkit.NoError(t, f.gate.Keeper.Approve(f.gate.Keeper.Pending(), ""))
	lacks(t, f.want(f.query(readCustomers), "connection_lost").all, "hidden-")
}

func TestACountThatIsNotOnRecordTellsNothing(t *testing.T) {
	f := onSQLite(t, "auto = 'full-auto'").auto()
	f.log.failIn(1)
	f.want(f.query("SELECT id FROM customers WHERE email = 'x'"), "failed", "audit log")
}
