package console_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/internal/audit"
)

func TestSwitches(t *testing.T) {
	t.Parallel()
	project := settledProject(t, newShop(t), "")
	console := project.Console()
	wantRows(t, project.Approved(console, readEmail), masked)
	wantOutcome(t, project.Query(readEmail, "--unmask"), "E_UNMASK_OFF")

	console.Press(":unmask\r")
	console.Expect(`Allow unmasked output\? \[y/N\]`)
	console.Press("\x0f\x1b[Z")
	console.Expect(`(?s)answer the question first.*answer the question first`)
	console.Type("y")
	console.Expect("may now ask")
	if strings.Contains(console.Text(), "hidden@") {
		t.Fatal("a result was shown before it was asked for")
	}

	console.Press("\x1b[Z\x0f")
	console.Expect("shown here in clear")
	wantRows(t, project.Query(readEmail), masked)
	console.Expect(`(?s)auto-approved.*FROM customers.*hidden@example.org`)
	unmasked := project.Query(readEmail, "--unmask")
	wantText(t, console.Decide("y"), "UNMASKED")
	wantRows(t, project.CLI("run", unmasked.Ticket), clear)

	wantOutcome(t, project.Query(readEmail, "--unmask"), "pending")
	console.Decide(":unmask")
	console.Expect("unmasked output is off")
	console.Type(":results")
	console.Expect("no longer shown")
	wantRecords(t, project, audit.Mode, "auto")
	wantRecords(t, project, audit.Results, "clear", "masked")
	wantRecords(t, project, audit.Unmask, "allowed", "off")
}

func TestPolicyChangesWhileServing(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	project := settledProject(t, db, "")
	console := project.Console("--auto")

	project.Configure(drive.Profile(db, "", "limits.max_rows = 5"))
	console.Expect("tightens .*200 → 5")
	wantOutcome(t, project.Query(readEmail+" LIMIT 6"), "E_LIMIT_TOO_HIGH")

	project.Configure("engine = ")
	console.Expect("the approved policy stays in force")
	wantRows(t, project.Query(readEmail), masked)

	project.Configure(drive.Profile(db, "", `tier = "write"`))
	console.Expect("until you type :review")
	wantOutcome(t, project.Query(readEmail), "policy_pending")
	console.Press(":review\r")
	wantText(t, console.Answer(drive.PolicyPrompt, "n"), "read → write")
	console.Expect("stays in force")
	console.Type(":review")
	console.Answer(drive.PolicyPrompt, "y")
	console.Expect("policy applied")
	wantText(t, project.Approved(console, "UPDATE customers SET country = 'FR' WHERE id = 1").JSON, `"affected":1`)

	project.Configure(drive.Profile(newShop(t), "", `tier = "write"`))
	console.Press(":review\r")
	console.Answer(drive.PolicyPrompt, "y")
	wantExit(t, console, 0, "connection changed")
}

func TestIdleClosesTheConnectionUntilATicketReopensIt(t *testing.T) {
	t.Parallel()
	project := settledProject(t, newShop(t), "", `limits.idle_timeout = "2s"`)
	console := project.Console("--auto")
	console.Expect("idle for 2s")
	tables := project.Command("locksql", "tables")
	if err := tables.Start(); err != nil {
		t.Fatal(err)
	}
	wantText(t, console.Decide("y"), "connect to")
	if err := tables.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestEveryEndIsAuditedAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	signal := func(which syscall.Signal) func(*drive.Project, *drive.Console) {
		return func(_ *drive.Project, console *drive.Console) { _ = console.Command.Process.Signal(which) }
	}
	tighten := func(key string) func(*drive.Project, *drive.Console) {
		return func(project *drive.Project, _ *drive.Console) {
			project.Write(drive.ConfigFile, project.Read(drive.ConfigFile)+key)
		}
	}
	for reason, end := range map[string]func(*drive.Project, *drive.Console){
		"quit":           func(_ *drive.Project, console *drive.Console) { console.Press("\x04") },
		"logout":         func(project *drive.Project, _ *drive.Console) { wantOutcome(t, project.CLI("logout"), "ok") },
		"terminated":     signal(syscall.SIGTERM),
		"hangup":         signal(syscall.SIGHUP),
		"max_session":    tighten("limits.max_session = \"1s\"\nlimits.idle_timeout = \"1s\""),
		"auto.connect":   tighten(`auto.connect = "deny"`),
		"production one": tighten("production = true"),
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			project := settledProject(t, newShop(t), "")
			project.Env = append(project.Env, "TERM=xterm")
			console := project.Console()
			wantOutcome(t, project.Query(readEmail), "pending")
			console.Expect(drive.TicketPrompt)
			end(project, console)
			console.Wait()
			console.Until("the paste marks turned off", func() bool {
				return strings.Contains(console.Raw(), "\x1b[?2004l")
			})
			records := project.Audit()
			last := records[len(records)-1]
			if last.Event != audit.Logout || !strings.Contains(last.Reason, reason) {
				t.Errorf("the last record is %+v", last)
			}
			code := project.Run("tables").Code
			if code != 2 || strings.Contains(console.Screen(), "SAME USER") {
				t.Errorf("a client exits with %d, and the screen is:\n%s", code, console.Screen())
			}
		})
	}
}

func TestStatusRowAndCommands(t *testing.T) {
	t.Parallel()
	project := settledProject(t, newShop(t), "")
	project.Env = append(project.Env, "TERM=xterm")
	console := project.Console()
	wantRow := func(row string) {
		console.Until(row, func() bool { return strings.HasSuffix(console.Screen(), "\n"+row+"\n") })
	}
	wantRow("dev · SAME USER · tier read · mode manual · results masked")

	agent := project.MCP()
	for range 2 {
		wantOutcome(t, agent.Call("query", map[string]any{"sql": readEmail, "wait_seconds": 0}), "pending")
	}
	console.Until("the queue", func() bool { return strings.Contains(console.Screen(), "\n2 tickets · dev") })
	console.Decide("g")
	console.Expect(`(?s)approved.*` + drive.TicketPrompt)
	console.Type("n")
	console.Expect("denied")
	wantRows(t, agent.Call("query", map[string]any{"sql": readEmail}), masked)

	console.Type(":STATUS")
	console.Expect(`grant \w+`)
	console.Press(":revoke nothing\r:revoke\r:help\rhello\r")
	console.Expect(`(?s)no active grant.*1 grant revoked.*Shift\+Tab.*not a command`)
	wantOutcome(t, agent.Call("query", map[string]any{"sql": readEmail, "wait_seconds": 0}), "pending")
}
