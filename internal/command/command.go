// Package command runs the programs that a profile names: with no shell, no
// terminal, an empty directory and a short list of variables.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"
)

const (
	outputTimeout = time.Minute
	maxOutput     = 1 << 20
	maxStderr     = 512
	// stopGrace is how long a program has to end by itself once its stream is closed.
	stopGrace = 200 * time.Millisecond
)

// inherited lists the variables that every command keeps.
var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TMPDIR", "TZ", "SSH_AUTH_SOCK",
	"XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG",
	"CONTAINER_HOST", "CONTAINERS_CONF", "KUBECONFIG",
}

// Command is a program and its arguments.
type Command struct {
	// Key names the command in errors.
	Key  string
	Argv []string
	// Check runs before each start, since links and PATH can change after a review.
	Check func(argv []string) error
	// Inherit names more variables to keep, and Env sets others.
	Inherit, Env []string
}

// Failure is a program that ended badly.
type Failure struct {
	Key, Status string
	// Stderr is the start of what it wrote there, on one line.
	Stderr string
}

func (f *Failure) Error() string {
	return fmt.Sprintf("%s failed (%s); its stderr: %s", f.Key, f.Status, cmp.Or(f.Stderr, "nothing"))
}

// Process is a running command.
type Process struct {
	cmd    *exec.Cmd
	stderr Head
	done   chan struct{}
	err    error
}

// Start runs the command with stream as its input and its output.
func (c Command) Start(stream *os.File) (*Process, error) { return c.start(stream, stream) }

// Output runs the command to its end and returns what it printed.
func (c Command) Output(ctx context.Context) ([]byte, error) {
	output := &Head{Limit: maxOutput}
	process, err := c.start(nil, output)
	if err != nil {
		return nil, err
	}
	select {
	case <-process.done:
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(outputTimeout):
		err = fmt.Errorf("%s did not end within %s; it cannot ask questions", c.Key, outputTimeout)
	}
	process.Stop()
	switch {
	case err != nil:
	case process.err != nil:
		err = &Failure{Key: c.Key, Status: process.err.Error(), Stderr: process.Stderr()}
	case len(output.data) == maxOutput:
		err = fmt.Errorf("%s printed more than 1 MiB", c.Key)
	}
	return output.data, err
}

func (c Command) start(stdin io.Reader, stdout io.Writer) (*Process, error) {
	if err := c.Check(c.Argv); err != nil {
		return nil, fmt.Errorf("%s: %w", c.Key, err)
	}
	dir, err := os.MkdirTemp("", "locksql-command-")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Key, err)
	}
	p := &Process{stderr: Head{Limit: maxStderr}, done: make(chan struct{})}
	p.cmd = exec.Command(c.Argv[0], c.Argv[1:]...) //nolint:gosec,noctx // the human approved it, and Stop ends it
	p.cmd.Dir, p.cmd.Env, p.cmd.WaitDelay = dir, c.environment(), stopGrace
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := p.cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s cannot be started: %w", c.Key, err), os.Remove(dir))
	}
	go func() {
		defer close(p.done)
		// A daemon that it left behind may keep the pipes open; that is no failure.
		if err := p.cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
			p.err = err
		}
		_ = os.RemoveAll(dir)
	}()
	return p, nil
}

func (c Command) environment() []string {
	environment := []string{}
	for _, name := range slices.Concat(inherited, c.Inherit) {
		if value, set := os.LookupEnv(name); set {
			environment = append(environment, name+"="+value)
		}
	}
	return append(environment, c.Env...)
}

// Stop waits briefly for the program to end, and then kills it with its children.
func (p *Process) Stop() {
	select {
	case <-p.done:
	case <-time.After(stopGrace):
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
		<-p.done
	}
}

// Stderr is the start of what the program wrote there, on one line.
func (p *Process) Stderr() string {
	words := strings.FieldsFunc(strings.ToValidUTF8(p.stderr.String(), ""), func(r rune) bool {
		return !unicode.IsGraphic(r) || unicode.IsSpace(r)
	})
	return strings.Join(words, " ")
}
