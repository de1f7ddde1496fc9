package console_test

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestNoSwitchGoesOnWithoutItsRecord(t *testing.T) {
	t.Parallel()
	project := settledProject(t, newShop(t), "")
	console := project.Console("--show-results")
	// With no file allowed to grow, the disk is as good as full.
	if err := unix.Prlimit(console.Command.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil); err != nil {
		t.Fatal(err)
	}
	console.Press("\x1b[Z\x0f")
	console.Expect(`(?s)cannot be written.*no longer shown.*cannot be written`)
	wantText(t, project.CLI("status").JSON, `"auto_approve":false`, `"show_results":false`)
	console.Press("\x1b[Z")
	wantExit(t, console, 1, "nothing runs without it")
}
