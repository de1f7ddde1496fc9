package lox

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/hub/operator"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/terminal/termtest"
	"github.com/locksql/locksql/internal/testkit"
)

// apart is a console and a `lox hub` that end and start apart from each other.
type apart struct {
	shop
	address                string
	hubFlags, consoleFlags []string
	hub, console           *drive.Console
}

func newApart(t *testing.T, scheme string) *apart {
	a := &apart{shop: newShop(t, catalog.SQLite), address: fmt.Sprintf("127.0.0.1:%d", testkit.Must(servers.FreePort()))}
	a.lox("hub", "add", "far", strings.TrimSpace(a.Run("hub-key", "--instance", "far").Stdout))
	testkit.NoError(t, os.WriteFile(a.Home+"/hub.pub", []byte(a.lox("hub", "key")), 0o600))
	a.consoleFlags = []string{
		"--hub", scheme + "://" + a.address, "--hub-key-file", a.Home + "/hub.pub", "--instance", "far",
	}
	return a
}

func (a *apart) startHub() {
	a.hub = a.onTerminal(append([]string{"hub", "--listen", a.address, "--socket", a.Home + "/hub"}, a.hubFlags...)...)
	a.hub.Expect("Listening")
}

func (a *apart) startConsole() { a.console = a.Console(a.consoleFlags...) }

func kill(process *drive.Console) {
	testkit.Must(0, process.Command.Process.Kill())
	process.Wait()
}

func (a *apart) awaitQueued(id string) {
	testkit.Eventually(a.t, "the hub had the ticket", func() bool {
		return strings.Contains(a.lox("tickets", "--socket", a.Home+"/hub"), id)
	})
}

func (a *apart) approve(id string) error {
	return testkit.Must(operator.Dial(a.Home+"/hub")).Decide(a.t.Context(), "far", id, server.Verdict{Approved: true})
}

func TestKillingTheHubAtEachStepRunsAWriteOnce(t *testing.T) {
	t.Parallel()
	a := newApart(t, "http")
	a.startHub()
	a.startConsole()
	for ran, victim := range []string{
		"before the ticket", "while it is pending", "before the console hears", "before the run", "after the run",
	} {
		step := func(name string, whileDown func()) {
			if name == victim {
				t.Log(name)
				kill(a.hub)
				whileDown()
				a.startHub()
			}
		}
		var ticket string
		staysPending := func() { want(t, a.CLI("run", "--wait", "300ms", ticket), "pending", ""); a.wrote(ran) }
		step("before the ticket", func() { ticket = a.Query(write).Ticket; staysPending() })
		if ticket == "" {
			ticket = want(t, a.Query(write), "pending", "").Ticket
		}
		a.awaitQueued(ticket)
		step("while it is pending", staysPending)
		if victim == "before the console hears" {
			// With its poll cut off, only the store can bring the console the decision.
			testkit.NoError(t, a.console.Command.Process.Signal(syscall.SIGSTOP))
			kill(a.hub)
			a.startHub()
		}
		testkit.NoError(t, a.approve(ticket))
		step("before the console hears", func() {
			testkit.NoError(t, a.console.Command.Process.Signal(syscall.SIGCONT))
			staysPending()
		})
		step("before the run", func() { a.wrote(ran) })
		if a.approve(ticket) == nil {
			t.Error("the ticket was decided twice")
		}
		want(t, a.resume(ticket), "ok", "")
		step("after the run", func() {})
		want(t, a.resume(ticket), "no_such_plan", "")
		a.wrote(ran + 1)
	}
	testkit.Contains(t, a.lox("audit", "verify"), "signed decisions: 5; records that match one: 5;")
}

func TestKillingTheConsoleAtEachStepRunsAWriteAtMostOnce(t *testing.T) {
	t.Parallel()
	a := newApart(t, "http")
	a.startHub()
	a.startConsole()
	for _, victim := range []string{"pending", "approved", "running", "done"} {
		t.Log(victim)
		ticket, ran := want(t, a.Query(write), "pending", "").Ticket, 0
		a.awaitQueued(ticket)
		if victim != "pending" {
			testkit.NoError(t, a.approve(ticket))
		}
		switch victim {
		case "running":
			db := testkit.Must(sql.Open("sqlite", a.db.Path))
			holder := testkit.Must(db.Conn(t.Context()))
			testkit.Must(holder.ExecContext(t.Context(), "BEGIN IMMEDIATE"))
			client := a.Command("locksql", "run", ticket)
			testkit.NoError(t, client.Start())
			testkit.Eventually(t, "the run began", func() bool {
				return strings.Contains(a.AuditText(), `"decision":"approved","ticket":"`+ticket)
			})
			kill(a.console)
			if client.Wait() == nil {
				t.Error("the client was told that the write ran")
			}
			testkit.Must(holder.ExecContext(t.Context(), "ROLLBACK"))
			_, _ = holder.Close(), db.Close()
		case "done":
			want(t, a.resume(ticket), "ok", "")
			ran = 1
			fallthrough
		default:
			kill(a.console)
		}
		a.startConsole()
		if victim == "pending" {
			testkit.NoError(t, a.approve(ticket))
		}
		want(t, a.resume(ticket), "no_such_plan", "")
		a.wrote(ran)
	}
}

func TestAHubOverTLS(t *testing.T) {
	t.Parallel()
	a := newApart(t, "https")
	authority := certify(a.Home)
	a.hubFlags = []string{"--tls-cert", a.Home + "/hub.crt", "--tls-key", a.Home + "/hub.key"}
	a.startHub()
	a.startConsole()
	a.console.Until("a refusal of the certificate", func() bool {
		return strings.Contains(a.console.Text(), "certificate")
	})
	want(t, a.Query(read), "pending", "")
	a.console.Stop()

	a.consoleFlags = append(a.consoleFlags, "--hub-ca-file", authority)
	a.startConsole()
	want(t, a.CLI("query", "--wait", termtest.Timeout.String(), read), "ok", rows)
	pending := want(t, a.Query(write), "pending", "")
	testkit.Contains(t, a.console.Expect("pending in the hub: ticket "+pending.Ticket), write)
	screen := a.onTerminal("approve", "--socket", a.Home+"/hub").Decide("y")
	testkit.Contains(t, screen, "far ", "'***'", "literals are masked")
	if strings.Contains(screen, "a literal") {
		t.Error("a literal reached the hub")
	}
	want(t, a.resume(pending.Ticket), "ok", "")
	a.wrote(1)

	a.lox("hub", "remove", "far")
	testkit.Eventually(t, "the hub refused the lock", func() bool {
		return strings.Contains(a.CLI("query", "--wait", "5s", read).JSON, "unauthorized")
	})
}

func TestAuditVerifyFindsWhatTheHubDidNotSign(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.SQLite)
	lox := s.run("--manual")
	pending := want(t, s.Query(read), "pending", "")
	lox.Decide("y")
	want(t, s.resume(pending.Ticket), "ok", rows)
	lox.Stop()
	entries := s.Audit()
	genuine := entries[slices.IndexFunc(entries, func(e audit.Entry) bool { return e.Event == audit.Approved })].Record
	invented, byRule, denied := genuine, genuine, genuine
	invented.Ticket, byRule.DecidedBy, denied.Event = "01JBDN0Z0000000000000000AB", "auto:profile:write", audit.Denied
	log := testkit.Must(audit.Open(s.Home + "/state/locksql/audit.log"))
	testkit.NoError(t,
		errors.Join(log.Append(genuine), log.Append(invented), log.Append(byRule), log.Append(denied), log.Close()))
	finds := func(parts ...string) {
		output, err := s.Command("lox", "audit", "verify").Output()
		testkit.Contains(t, string(output), parts...)
		if err == nil {
			t.Error("it succeeded")
		}
	}
	finds("used twice", "no hub given here signed it", "not the hub's", "the opposite", "problems: 4")

	store := testkit.Must(sql.Open("sqlite", testkit.Must(filepath.Glob(s.Home + "/state/locksql/lox/*/hub.db"))[0]))
	defer store.Close()
	testkit.Must(store.Exec(
		`UPDATE tickets SET decision = CAST(replace(decision, '"reason":""', '"reason":"x"') AS BLOB)`))
	finds("the signature does not verify")
}
