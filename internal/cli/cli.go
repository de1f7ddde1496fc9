// Package cli holds what the command lines of locksql and lox share.
package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/version"
)

// Execute runs a command line and prints no error. misused says that the line was refused before any command ran.
func Execute(ctx context.Context, root *cobra.Command, args []string) (cmd *cobra.Command, misused bool, err error) {
	misused = true
	root.Version, root.SilenceErrors, root.SilenceUsage = version.Current, true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		misused = err != nil
		return err
	}
	root.SetArgs(args)
	cmd, err = root.ExecuteContextC(ctx)
	return cmd, misused, err
}

// Group fails on an unknown subcommand, where cobra would print help and succeed.
func Group(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs}
	group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	group.AddCommand(commands...)
	return group
}

// Version prints the program's name and version.
func Version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { Say(cmd, "%s %s", cmd.Root().Name(), version.Current) },
	}
}

// Say is terminal.Say on a command's standard output.
func Say(cmd *cobra.Command, format string, args ...any) {
	terminal.Say(cmd.OutOrStdout(), format, args...)
}
