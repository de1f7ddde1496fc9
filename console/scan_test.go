package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/locksql/locksql/integration/drive"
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
}

func TestFiveHundredTablesFitOnAScreen(t *testing.T) {
	t.Parallel()
	db := newShop(t)
	script := "BEGIN;"
	for i := range 500 {
		script += fmt.Sprintf("CREATE TABLE t%d (email text, phone text, status text); INSERT INTO t%[1]d VALUES ('a', 'b', 'open');", i)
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
