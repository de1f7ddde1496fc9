package console_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/locksql/locksql/integration/drive"
)

func TestDemoWithNoTerminal(t *testing.T) {
	t.Parallel()
	project := drive.NewProject(t, "not even a profile")
	output := project.Run("demo")
	wantText(t, output.Stdout, "<redacted>  <redacted>  NL", "E_MASKED_WRITE")
	if output.Code != 0 || strings.ContainsAny(output.Stdout, "@\x1b\r") {
		t.Errorf("%+v", output)
	}
	if _, err := os.Stat(project.Home + "/state"); err == nil {
		t.Error("the demo wrote to the user's state")
	}
	if left, err := os.ReadDir(project.Home + "/locksql"); err != nil || len(left) > 0 {
		t.Errorf("the socket directory holds %v: %v", left, err)
	}
}

func TestDemoOnATerminal(t *testing.T) {
	t.Parallel()
	project := drive.NewProject(t, "")
	console := drive.Start(t, project.Command("locksql", "demo"), 80)
	wantText(t, console.Decide("y"), "<redacted>", "E_MASKED_WRITE", "UPDATE orders")
	shop := regexp.MustCompile(`--project "(.*?)"`).FindStringSubmatch(console.Expect("Ctrl-C ends"))[1]
	wantRows(t, project.Query("SELECT status FROM orders WHERE id = 7", "--project", shop), `[["refunded"]]`)
	console.Press("\x03")
	wantExit(t, console, 0, "session ended")
	if _, err := os.Stat(shop); err == nil {
		t.Error("the shop was left behind")
	}
}
