package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/integration/servers"
)

func scanning(t *testing.T, project *drive.Project) *drive.Console {
	t.Helper()
	console := project.Launch("--auto")
	console.Answer(drive.PolicyPrompt, "y")
	return console
}

func TestAnAcceptedScanMasksAndLetsAnalyticsRun(t *testing.T) {
	t.Parallel()
	project := drive.NewProject(t, drive.Profile(newShop(t), ""))
	console := scanning(t, project)
	wantText(t, console.Answer(drive.ScanPrompt, "y"), "main.customers: email")
	console.Answer(`type a, r or s\n.*`+drive.ScanPrompt, "a")
	wantText(t, console.Answer(drive.ScanPrompt, "a"), "country")
	wantText(t, console.Answer(drive.QuasiPrompt, "y"), "birth_date")
	console.Answer(`Mask main.customers.birth_date\? \[y/N\]`, "")
	console.Expect("Listening")
	wantRows(t, project.Query("SELECT email FROM customers WHERE country = 'BE' AND birth_date < '2000'"), masked)
	if console.Stop(); strings.Contains(console.Text(), "hidden@") {
		t.Error("a sampled value was shown")
	}
	if shown := project.Launch().Expect("Listening"); strings.Contains(shown, "?") {
		t.Errorf("a restart asked again:\n%s", shown)
	}
}

func TestUnansweredMasksStayRedactedUntilSkipped(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	db.Exec(t, "UPDATE customers SET email = 'no detector sees this'")
	project := drive.NewProject(t, drive.Profile(db, ""), drive.Rules("plain", "main.customers.country", "main.customers.birth_date", "main.customers.emial"))
	console := scanning(t, project)
	console.Answer(drive.ScanPrompt, "")
	wantText(t, console.Expect("Listening"), "1 column redacted until :review", "main.customers.emial matches no column")
	wantRows(t, project.Query(readEmail), masked)

	console.Press(":review\r")
	console.Answer(drive.ScanPrompt, "s")
	console.Until("the column in clear", func() bool { return project.Query(readEmail).Rows == `[["no detector sees this"]]` })

	console.Press(":scan\r")
	console.Answer(drive.ScanPrompt, "r")
	console.Answer(`Mask main.customers.email\? \[Y/n\]`, "")
	console.Expect("1 rule added")
	wantRows(t, project.Query(readEmail), masked)
}

func TestAColumnThatFillsUpIsRedactedUntilAnswered(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	db.Exec(t, "ALTER TABLE customers ADD extra text")
	project := settledProject(t, db, "")
	project.Console("--auto").Stop()
	db.Exec(t, `UPDATE customers SET extra = '{"last_name":"Lee"}'`)
	console := project.Launch("--auto")
	console.Answer(drive.ScanPrompt, "")
	wantText(t, console.Expect("Listening"), "1 column redacted until :review")
	wantRows(t, project.Query("SELECT extra FROM customers"), masked)
}

func TestANameThatIsNotUTF8RedactsItsColumnAlone(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	db.Exec(t, "CREATE TABLE legacy (\"email_priv\xe9\" text)")
	project := settledProject(t, db, "")
	wantText(t, scanning(t, project).Expect("Listening"), "1 column redacted until :review", "not UTF-8")
	wantRows(t, project.Query("SELECT country FROM customers"), `[["BE"]]`)
}

func TestANewColumnIsRedactedUntilReviewed(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	project := settledProject(t, db, "")
	console := project.Console("--auto")
	db.Exec(t, "ALTER TABLE customers ADD COLUMN status text DEFAULT 'active'")
	wantRows(t, project.Query("SELECT status FROM customers"), masked)
	console.Expect("1 new column")
	console.Press(":review\r")
	console.Answer(drive.ScanPrompt, "a")
	console.Expect("1 rule added")
	wantRows(t, project.Query("SELECT status FROM customers WHERE status = 'active'"), `[["active"]]`)
	console.Press(":review\r")
	console.Expect("nothing waits")

	db.Exec(t, "ALTER TABLE customers ADD COLUMN extra text")
	wantOutcome(t, project.CLI("tables"), "ok")
	console.Expect("1 new column")
	console.Press(":review\r")
	console.Expect("no rule to propose")
	db.Exec(t, "ALTER TABLE customers DROP COLUMN extra; ALTER TABLE customers ADD COLUMN other text")
	wantOutcome(t, project.CLI("tables"), "ok")
	console.Expect("1 new column")
	db.Exec(t, "ALTER TABLE customers ADD COLUMN extra text DEFAULT 'something else'")
	wantRows(t, project.Query("SELECT extra FROM customers"), masked)
}

func TestAStarredRuleDoesNotVouchForANewColumn(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"plain", "allow"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			db := newShop(t)
			project := drive.NewProject(t, drive.Profile(db, ""), drive.Rules("mask", "main.customers.email"), drive.Rules(kind, "main.customers.*"))
			console := scanning(t, project)
			if shown := console.Expect("Listening"); strings.Contains(shown, "?") {
				t.Errorf("the scan asked about what the rule settles:\n%s", shown)
			}
			db.Exec(t, "ALTER TABLE customers ADD password text DEFAULT 'hunter2'; ALTER TABLE customers ADD status text DEFAULT 'active'")
			wantRows(t, project.Query("SELECT password, status FROM customers WHERE country = 'BE'"), `[["<redacted>","<redacted>"]]`)
			console.Press(":review\r")
			wantText(t, console.Answer(drive.ScanPrompt, "a"), "1 column in 1 table", "password")
			console.Expect("1 rule added")
			wantRows(t, project.Query("SELECT password, status FROM customers WHERE status = 'active'"), `[["<redacted>","active"]]`)
		})
	}
}

func TestReviewAfterAnIdleCloseAsksToConnect(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	project := settledProject(t, db, "", `limits.idle_timeout = "3s"`)
	console := project.Console("--auto")
	console.Expect("idle for 3s")
	db.Exec(t, "ALTER TABLE customers ADD phone text")
	console.Press(":review\r")
	wantText(t, console.Decide("n"), "connect to")
	console.Expect("the scan of main stopped")
	console.Type(":review")
	console.Decide("y")
	wantText(t, console.Answer(drive.ScanPrompt, "a"), "phone")
	console.Expect("1 rule added")
}

func TestFiveHundredTablesFitOnAScreen(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	script := "BEGIN;"
	for i := range 500 {
		script += fmt.Sprintf("CREATE TABLE t%d (email text, phone text, status text); INSERT INTO t%[1]d VALUES ('a@example.org', '+32 470 12 34 56', 'open');", i)
	}
	db.Exec(t, script+"COMMIT;")
	project := drive.NewProject(t, drive.Profile(db, ""))
	console := scanning(t, project)
	shown := console.Answer(drive.ScanPrompt, "r")
	console.Answer(`Mask email in .* and 497 more\? \[Y/n\]`, "all")
	shown += console.Answer(drive.ScanPrompt, "a")
	if wantText(t, shown, "email ×501", "status ×500"); strings.Count(shown, "\n") > 24 {
		t.Errorf("too long:\n%s", shown)
	}
	console.StartUp("s")
	wantRows(t, project.Query("SELECT phone FROM t499 WHERE status = 'open'"), masked)
}

func TestADamagedMemoryOfTheScanMeansScanningAgain(t *testing.T) {
	t.Parallel()
	project := drive.NewProject(t, drive.Profile(newShop(t), ""))
	project.Console().Stop()
	stored, _ := filepath.Glob(project.Home + "/state/locksql/seen/*.json")
	if len(stored) != 1 {
		t.Fatalf("stored: %v", stored)
	}
	launchWith := func(content string) *drive.Console {
		if err := os.WriteFile(stored[0], []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return project.Launch()
	}
	console := launchWith(`{"version":1,"data`)
	wantText(t, console.Expect(drive.ScanPrompt), "cannot be read", "email")
	console.Stop()
	wantExit(t, launchWith(`{"version":2}`), 3, "format 2")
}

func TestAProfileWithNoDatabaseScansThemAll(t *testing.T) {
	t.Parallel()
	server := servers.Get(t, catalog.MariaDB)
	first, second, user := server.Create(t, shopSQL), server.Create(t, shopSQL), servers.UniqueName("scan")
	server.Exec(t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'; GRANT SELECT ON %s.* TO %[1]s; GRANT SELECT ON %[4]s.* TO %[1]s", user, servers.Password, first.Name, second.Name))
	t.Cleanup(func() { server.Exec(t, "DROP USER "+user) })
	project := drive.NewProject(t, drive.Profile(&servers.Database{Server: server}, user))
	console := project.Launch("--auto").StartUp("a")
	wantText(t, console.Text(), "2 columns in 2 tables may hold")
	for _, db := range []string{first.Name, second.Name} {
		wantRows(t, project.Query("SELECT email, country FROM customers", "--db", db), `[["<redacted>","BE"]]`)
	}
}

func TestEachPostgresDatabaseIsScannedApart(t *testing.T) {
	t.Parallel()
	// A server of its own, since every account may connect to every database of a shared one.
	server := servers.Start(t, catalog.Postgres, servers.Options{})
	server.CreateNamed(t, "first", "CREATE TABLE t (contact text, label text, kind text); INSERT INTO t VALUES ('ann@example.org', 'open', 'a')")
	second := server.CreateNamed(t, "second", `CREATE TABLE t (contact text, label text, kind text);
		INSERT INTO t VALUES ('none', 'She asked us to call her back about the parcel on some day next week.', 'b')`)
	project := drive.NewProject(t, drive.Profile(&servers.Database{Server: server.Server}, servers.Reader))
	project.Launch("--auto").StartUp("a")

	// A rule holds in every database: one is enough for a mask, and plain takes them all.
	wantRows(t, project.Query("SELECT contact FROM t WHERE kind = 'a'", "--db", "first"), masked)
	wantRows(t, project.Query("SELECT contact FROM t WHERE kind = 'b'", "--db", "second"), masked)
	wantOutcome(t, project.Query("SELECT kind FROM t WHERE label LIKE 'S%'", "--db", "second"), "pending")

	second.Exec(t, "ALTER TABLE t ADD fresh text DEFAULT 'x'")
	wantRows(t, project.Query("SELECT fresh FROM t", "--db", "second"), masked)
	wantText(t, project.Query("SELECT 1").JSON, "first", "second")
}
