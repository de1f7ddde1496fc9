// Command lox starts every console of a project from one terminal, and runs the hub that decides for them.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/internal/cli"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/terminal"
)

// The exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
)

// usageError marks a mistake in the command line or in how lox was started.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// errSaid ends a command that has already said what went wrong.
var errSaid = errors.New("failed")

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	root := &cobra.Command{
		Use:     "lox",
		Short:   "Run every locksql console of a project, and decide their tickets, in one terminal",
		Example: "  lox add locksql sql-dev --profile dev\n  lox run",
	}
	root.AddCommand(addCommand(), removeCommand(), runCommand(), attachCommand(), approveCommand(), ticketsCommand(),
		withdrawCommand(), hubCommand(), projectPasskeyCommand(), tokenCommand(), auditCommand(), doctorCommand(),
		cli.Man(), cli.Version())
	ctx, stop := signal.NotifyContext(context.Background(),
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	cmd, misused, err := cli.Execute(ctx, root, args)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errSaid):
		return exitFailed
	case misused:
		err = usageError{fmt.Errorf("%w\nsee `%s --help`", err, cmd.CommandPath())}
	}
	terminal.Say(cmd.ErrOrStderr(), "%v", err)
	if errors.As(err, new(usageError)) {
		return exitUsage
	}
	return exitFailed
}

const projectUsage = "the project's directory (default: found from the working directory)"

// projectFlag adds --project, and returns how to find the project that it selects.
func projectFlag(cmd *cobra.Command) func() (files.Project, error) {
	dir := cmd.Flags().String("project", "", projectUsage)
	_ = cmd.MarkFlagDirname("project")
	return func() (files.Project, error) { return files.FindProject(*dir) }
}
