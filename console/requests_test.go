package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/testkit"
)

func TestOneAnswerAppliesAProposal(t *testing.T) {
	t.Parallel()
	project := settledProject(t, newShop(t), "")
	console := project.Console("--auto")
	for _, test := range [][2]string{
		{"max_rows=500", "did you mean limits.max_rows?"},
		{"limits.max_rows=many", "want a whole number"},
		{"limits.idle_timeout=9h", "longer than limits.max_session"},
		{"allow=main.customers.emial", "did you mean main.customers.email?"},
		{"plain=main.customers.email", "propose allow=main.customers.email"},
		{"tier=read", `"queued":false`},
		{"limits.max_rows = 500", "one answer applies it"},
		{"tier=write", "one answer applies it"},
		{"allow=main.customers.email", "one answer applies it"},
		{"path=/tmp/other.db", "only a note"},
		{"more rows, please", "It is a note"},
	} {
		testkit.Contains(t, project.CLI("request", test[0]).JSON, test[1])
	}
	wantOutcome(t, project.Query(readEmail+" LIMIT 500"), "E_LIMIT_TOO_HIGH")
	console.Press(":review\r")
	testkit.Contains(t, console.Answer(drive.PolicyPrompt, "y"), "loosens   limits.max_rows: 200 → 500")
	testkit.Contains(t, console.Answer(drive.PolicyPrompt, "n"), "loosens   tier: read → write")
	testkit.Contains(t, console.Answer(drive.PolicyPrompt, "y"), "allow main.customers.email: shown in clear")
	testkit.Contains(t, console.Expect("more rows, please"), "path=/tmp/other.db")
	wantRows(t, project.Query(readEmail+" LIMIT 500"), clear)
	console.Stop()
	wantRecords(t, project, audit.Policy, "approved", "approved", "refused", "approved")

	if started := project.Launch("--auto").Expect("Listening|" + drive.PolicyPrompt); !strings.HasSuffix(started, "Listening") {
		t.Fatalf("the next start asks again:\n%s", started)
	}
	wantRows(t, project.Query(readEmail+" LIMIT 500"), clear)
	wantOutcome(t, project.Query("DELETE FROM customers WHERE id = 1"), "E_TIER")
}

func TestTheFirstReviewIsShortAndTheListOneKeyAway(t *testing.T) {
	t.Parallel()
	console := settledProject(t, newShop(t), "", "limits.max_rows = 900").Launch()
	summary := console.Answer(drive.PolicyPrompt, "l")
	testkit.Contains(t, summary, "The agent may read", "limits.max_rows = 900")
	if strings.Contains(summary, "max_pending") {
		t.Errorf("the summary lists defaults:\n%s", summary)
	}
	testkit.Contains(t, console.Answer(drive.PolicyPrompt, "y"), "limits.max_pending: 30", "mask *.customers.email")
	console.Expect("Listening")
}

func TestNotifyCommandLearnsNothingAndHoldsNothingUp(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "log")
	script := fmt.Sprintf("(env; cat) > %s.new; mv %[1]s.new %[1]s; sleep 600", log)
	project := settledProject(t, newShop(t), "", fmt.Sprintf(`notify_command = ["sh", "-c", %q]`, script))
	console := project.Console()
	wantRows(t, project.Approved(console, readEmail+" WHERE id < 987654"), masked)
	var got []byte
	console.Until("a run of notify_command", func() bool { got, _ = os.ReadFile(log); return got != nil })
	testkit.Contains(t, string(got), "LOCKSQL_PROFILE=dev", "LOCKSQL_WAITING=ticket")
	if strings.Contains(string(got), "987654") || strings.Contains(string(got), "customers") {
		t.Errorf("it got:\n%s", got)
	}
	if code := console.Stop(); code != 0 {
		t.Errorf("exit code %d", code)
	}
}
