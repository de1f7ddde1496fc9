package console_test

import (
	"context"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/console"
	"github.com/locksql/locksql/console/isolation"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/terminal/termtest"
)

func TestRefusesToStart(t *testing.T) {
	t.Parallel()
	project := settledProject(t, newShop(t), "", "production = true")
	wantExit(t, project.Launch(), 3, "--same-user cannot serve")
	wantExit(t, project.Launch("--profile", "deb"), 3, "dev")
	wantExit(t, drive.Start(t, project.Command("locksql", "console"), 80), 3, "locksql setup")
	output := project.Run("console", "--same-user")
	if output.Code != 3 || !strings.Contains(output.Stderr, "terminal") {
		t.Errorf("with no terminal: %+v", output)
	}
}

func TestThePolicyIsApprovedOnce(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	project := settledProject(t, db, "")
	refused := project.Launch()
	wantText(t, refused.Answer(drive.PolicyPrompt, ""), "same user", db.Path, "may read, and change nothing", "plain *.customers.id")
	wantExit(t, refused, 1, "not approved")

	first := project.Console()
	wantExit(t, project.Launch(), 1, "another console")
	first.Press("\x03")
	wantExit(t, first, 0, "session ended: quit")

	again := project.Launch()
	shown := again.Expect("Listening")
	if strings.Contains(shown, "?") {
		t.Errorf("a plain restart asked:\n%s", shown)
	}
	again.Stop()

	project.Configure(drive.Profile(db, "", `tier = "write"`))
	loosened := project.Launch()
	wantText(t, loosened.Answer(`Apply these changes\? \[y/N\]`, "n"), "read → write")
	loosened.Expect("Listening")
	wantOutcome(t, project.Query("DELETE FROM customers WHERE id = 1"), "E_TIER")
}

func TestAsksWhichProfile(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	project := settledProject(t, db, "", "[profiles.other]", drive.Profile(db, ""))
	asking := project.Launch()
	asking.Answer(`Which profile \(dev, other\)\?`, "other")
	asking.Expect(`(?s)The policy of other.*` + drive.PolicyPrompt)
	asking.Press("\x03")
	wantExit(t, asking, 0, "session ended")
}

func TestAnAccountThatCanWriteIsQuestioned(t *testing.T) {
	t.Parallel()
	servers.Each(t, func(t *testing.T, server *servers.Server) {
		t.Parallel()
		project := settledProject(t, server.Create(t, shopSQL), servers.Writer)
		stopped := project.Launch()
		stopped.Answer(drive.PolicyPrompt, "y")
		stopped.Answer(drive.PasswordPrompt, servers.Password)
		if server.Engine == catalog.MySQL {
			wantText(t, stopped.Answer(drive.PolicyPrompt, "y"), "the password is sent")
		}
		wantText(t, stopped.Answer(drive.PrivilegePrompt, "y"), "more than tier read", "CREATE ")
		wantExit(t, stopped, 1, "stopped")

		running := project.Console()
		wantText(t, project.CLI("status").JSON, `"privileges":["`, `"explain_ok":true`, `"separated":false`)
		if strings.Contains(stopped.Text()+running.Text()+project.AuditText(), servers.Password) {
			t.Error("the password was shown or logged")
		}
	}, servers.Networked...)
}

// runSeparated runs a console in this process, as if it had an account of its own.
func runSeparated(t *testing.T, project *drive.Project) (human *termtest.Terminal, ended <-chan error) {
	t.Helper()
	for _, variable := range project.Env[len(project.Env)-5:] {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	human = termtest.New(t, 80, 24)
	device, err := terminal.Open(human.TTY, human.TTY)
	if err != nil {
		t.Fatal(err)
	}
	options := console.Options{Project: files.Project{Root: project.Dir}, Isolation: isolation.SameUser()}
	options.Isolation.Separated = true
	result := make(chan error, 1)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer close(result)
		defer device.Close()
		result <- console.Run(ctx, device, options)
	}()
	t.Cleanup(func() {
		cancel()
		<-result
	})
	return human, result
}

func TestProductionTakesItsName(t *testing.T) {
	project := settledProject(t, newShop(t), "", "production = true", `tier = "ddl"`)
	human, ended := runSeparated(t, project)
	human.Answer(drive.PolicyPrompt, "y")
	human.Answer(`(?s)production profile.*`+drive.NamePrompt, "y")
	if err := <-ended; err == nil {
		t.Fatal("the console started without the name")
	}

	human, ended = runSeparated(t, project)
	human.Answer(drive.PolicyPrompt, "y")
	human.Answer(drive.NamePrompt, "dev")
	human.Answer(drive.ScanPrompt, "s")
	human.Expect("Listening")
	human.Press("\x1b[Z")
	human.Expect("auto mode")
	pending := project.Query(readEmail)
	human.Answer(drive.TicketPrompt, "dev")
	wantRows(t, project.CLI("run", pending.Ticket), masked)
	human.Press(":quit\r")
	if err := <-ended; err != nil {
		t.Fatal(err)
	}

	human, _ = runSeparated(t, project)
	shown := human.Expect("Listening")
	if !strings.Contains(shown, "PRODUCTION") || strings.Contains(shown, "same user") {
		t.Errorf("a restart showed:\n%s", shown)
	}
}

func TestProductionRefusesAnAccountThatCanWrite(t *testing.T) {
	project := settledProject(t, servers.Get(t, catalog.MariaDB).Create(t, shopSQL), servers.Writer, "production = true")
	human, ended := runSeparated(t, project)
	human.Answer(drive.PolicyPrompt, "y")
	human.Answer(drive.NamePrompt, "dev")
	human.Answer(drive.PasswordPrompt, servers.Password)
	human.Expect("CREATE USER")
	if err := <-ended; err == nil || !strings.Contains(err.Error(), "cannot write") {
		t.Fatalf("got %v", err)
	}
	wantRecords(t, project, audit.Login, "connected", "refused")
}

func TestAClientIsToldWhatTheStartUpWaitsFor(t *testing.T) {
	t.Parallel()
	project := settledProject(t, newShop(t), "")
	console := project.Launch()
	console.Expect(drive.PolicyPrompt)
	waiting := project.Query(readEmail)
	wantOutcome(t, waiting, "no_console")
	wantText(t, waiting.Error.Message, "is starting", "Apply this policy?")
	console.Stop()
	wantText(t, project.Query(readEmail).Error.Message, "no console is running")
}

func TestOneProfilesAllowDoesNotReachAnother(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	project := settledProject(t, db, "", "[profiles.open]", drive.Profile(db, ""))
	project.Write(".locksql/pii/open.toml", drive.Rules("allow", "main.customers.email"))
	for profile, rows := range map[string]drive.Text{"dev": masked, "open": clear} {
		project.Console("--auto", "--profile", profile)
		wantRows(t, project.Query(readEmail, "--profile", profile), rows)
	}
}
