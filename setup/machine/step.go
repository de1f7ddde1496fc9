// Package machine makes and removes what separation needs of a machine: the
// console account, the client group, the socket directory, and access to a project.
package machine

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/locksql/locksql/console/isolation"
)

// adminPath is where the tools are taken from: the caller's PATH may be the agent's.
const adminPath = "/usr/sbin:/usr/bin:/sbin:/bin"

// Step is one change that needs root.
type Step struct {
	Text string
	run  func(context.Context) error
}

// Plan is the steps that are still to do. Making one needs no privilege.
type Plan struct {
	Steps []Step
	// NewAccount names the console account if the plan creates it.
	NewAccount string
}

func (p *Plan) do(text string, run func() error) {
	p.Steps = append(p.Steps, Step{text, func(context.Context) error { return run() }})
}

func (p *Plan) call(argv ...string) {
	p.Steps = append(p.Steps, Step{isolation.ShellLine(argv...), func(ctx context.Context) error {
		_, err := tool(ctx, argv...)
		return err
	}})
}

// Apply runs the steps in order, and stops at the first that fails.
func (p Plan) Apply(ctx context.Context, starting func(Step)) error {
	for _, step := range p.Steps {
		starting(step)
		if err := step.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

func tool(ctx context.Context, argv ...string) (string, error) {
	command := exec.CommandContext(ctx, "/usr/bin/env", argv...)
	command.Env = []string{"PATH=" + adminPath, "LC_ALL=C"}
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s failed (%w): %s", argv[0], err, strings.TrimSpace(string(output)))
	}
	return string(output), nil
}

// Sudo runs a command as root, on the caller's terminal. It leaves no cached
// permission behind for an agent to use.
func Sudo(ctx context.Context, argv ...string) error {
	command := exec.CommandContext(ctx, "sudo", append([]string{"-k", "--"}, argv...)...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stderr, os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("sudo %s: %w", isolation.ShellLine(argv...), err)
	}
	return nil
}
