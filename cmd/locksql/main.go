// Command locksql is the SQL firewall: its console, its clients and its set-up.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/internal/cli"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy/api"
)

// The exit codes.
const (
	exitFailed    = 1
	exitNoConsole = 2
	exitUsage     = 3
)

// The groups of `locksql --help`.
const (
	groupHuman = "human"
	groupAgent = "agent"
)

// exitCode ends a command that has already said what went wrong.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// usageError marks a mistake in the command line or the configuration.
func usageError(err error) error { return api.Errorf(api.Usage, "%v", err) }

func main() { os.Exit(execute(newRoot(), os.Args[1:])) }

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "locksql",
		Short: "A SQL firewall between an AI agent and a database",
		RunE:  runBare,
	}
	root.AddCommand(cli.Man())
	root.AddGroup(&cobra.Group{ID: groupHuman, Title: "For the human:"},
		&cobra.Group{ID: groupAgent, Title: "For the agent:"})
	for group, commands := range map[string][]*cobra.Command{
		groupHuman: {
			demoCommand(),
			tryCommand(),
			setupCommand(),
			initCommand(),
			installCommand(),
			uninstallCommand(),
			doctorCommand(),
			consoleCommand(),
			profileCommand(),
			configCommand(),
			auditCommand(),
			statsCommand(),
			forgetCommand(),
			hubKeyCommand(),
			cli.Version(),
		},
		groupAgent: {
			queryCommand(),
			exportCommand(),
			planCommand(),
			runCommand(),
			applyCommand(),
			undoCommand(),
			grantCommand(),
			tablesCommand(),
			searchCommand(),
			describeCommand(),
			statusCommand(),
			piiCommand(),
			requestCommand(),
			logoutCommand(),
			mcpCommand(),
			dsnCommand(),
		},
	} {
		for _, command := range commands {
			command.GroupID = group
			root.AddCommand(command)
		}
	}
	return root
}

// execute runs the command line, reports a failure once, and returns the exit code.
func execute(root *cobra.Command, args []string) int {
	cmd, misused, err := cli.Execute(context.Background(), root, args)
	if err == nil {
		return 0
	}
	if code, said := errors.AsType[exitCode](err); said {
		return int(code)
	}
	if misused {
		err = usageError(fmt.Errorf("%s\nsee `%s --help`", strings.ReplaceAll(err.Error(), "\t", "  "), cmd.CommandPath()))
	}
	failure := api.AsError(err)
	asJSON, _ := cmd.Flags().GetBool("json")
	if asJSON || misused && slices.Contains(args, "--json") {
		_ = terminal.PrintJSON(cmd.OutOrStdout(), failure.Failure())
	} else {
		terminal.Say(cmd.ErrOrStderr(), "%v", failure)
	}
	switch failure.Kind {
	case api.NoConsole:
		return exitNoConsole
	case api.Usage:
		return exitUsage
	default:
		return exitFailed
	}
}
