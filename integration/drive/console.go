package drive

import (
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/terminal/termtest"
	"github.com/locksql/locksql/internal/testkit"
)

// Patterns of the prompts, for Expect.
const (
	PolicyPrompt    = `Apply (this policy|these changes)\? \[y/N\]`
	NamePrompt      = `Type the profile name:`
	PasswordPrompt  = `Password for \S+:`
	PrivilegePrompt = `Type continue to go on:`
	ScanPrompt      = `\[a/r/s\]`
	QuasiPrompt     = `quasi-identifiers\? \[y/N\]`
	TicketPrompt    = `Approve\? \[y/N\]`
)

// Console is a program on a pty, with the test as its human. It is stopped when the test ends.
type Console struct {
	*termtest.Terminal
	Command *exec.Cmd
	// Answers counts the questions that StartUp answered.
	Answers int
	t       testing.TB
	exited  chan struct{}
}

// Start runs a command on a terminal of 24 rows, and answers nothing.
func Start(t testing.TB, command *exec.Cmd, columns uint16) *Console {
	t.Helper()
	return StartOn(t, command, termtest.New(t, columns, 24))
}

// StartOn is Start on a terminal that the test has prepared.
func StartOn(t testing.TB, command *exec.Cmd, terminal *termtest.Terminal) *Console {
	t.Helper()
	c := &Console{Terminal: terminal, Command: command, t: t, exited: make(chan struct{})}
	command.Stdin, command.Stdout, command.Stderr = c.TTY, c.TTY, c.TTY
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.SysProcAttr.Setsid, command.SysProcAttr.Setctty = true, true
	testkit.NoError(t, command.Start())
	// With this end closed, the program's exit ends every wait for its output.
	testkit.NoError(t, c.TTY.Close())
	go func() {
		_ = command.Wait()
		close(c.exited)
	}()
	t.Cleanup(func() { c.Stop() })
	return c
}

// Launch starts the project's console with --same-user and flags, and answers nothing.
func (p *Project) Launch(flags ...string) *Console {
	p.t.Helper()
	return Start(p.t, p.Command("locksql", append([]string{"console", "--same-user"}, flags...)...), 80)
}

// Console is Launch, and StartUp with the scan's proposals skipped.
func (p *Project) Console(flags ...string) *Console {
	p.t.Helper()
	return p.Launch(flags...).StartUp("s")
}

// StartUp answers the start-up questions until a console listens; scan answers the scan's.
func (c *Console) StartUp(scan string) *Console {
	c.t.Helper()
	answers := map[string]string{
		PolicyPrompt: "y", NamePrompt: "dev", PasswordPrompt: servers.Password, PrivilegePrompt: "continue",
		ScanPrompt: scan, QuasiPrompt: "n", TicketPrompt: "y",
	}
	anyOf := "Listening"
	for prompt := range answers {
		anyOf += "|" + prompt
	}
	for shown := c.Expect(anyOf); !strings.HasSuffix(shown, "Listening"); shown = c.Expect(anyOf) {
		for prompt, answer := range answers {
			if regexp.MustCompile(prompt + "$").MatchString(shown) {
				c.Reply(answer)
				c.Answers++
			}
		}
	}
	return c
}

// Decide answers the next ticket, and returns its screen.
func (c *Console) Decide(answer string) string {
	c.t.Helper()
	return c.Answer(TicketPrompt, answer)
}

// Stop sends SIGTERM, and returns the exit code.
func (c *Console) Stop() int {
	c.t.Helper()
	_ = c.Command.Process.Signal(syscall.SIGTERM)
	return c.Wait()
}

// Wait returns the exit code, or -1 after a fatal signal.
func (c *Console) Wait() int {
	c.t.Helper()
	select {
	case <-c.exited:
	case <-time.After(termtest.Timeout):
		c.t.Errorf("the program did not end:\n%s", c.Text())
		_ = c.Command.Process.Kill()
		<-c.exited
	}
	return c.Command.ProcessState.ExitCode()
}
