package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/console/demo"
	"github.com/locksql/locksql/internal/terminal"
)

func demoCommand() *cobra.Command {
	var onPage bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See a masked read, a refusal and an approval, with no set-up",
		Long: "Generates a small SQLite shop in a temporary folder, starts the console on it, and plays an agent.\n" +
			"In a terminal you decide its write, and can then point your own agent at the shop.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if onPage {
				output := terminal.OpenOutput(cmd.OutOrStdout())
				return onTerminal(cmd.Context(), output, func(ctx context.Context) error { return demo.RunWeb(ctx, output) })
			}
			device, err := terminal.Open(os.Stdin, os.Stdout)
			attended := err == nil
			if errors.Is(err, terminal.ErrNotTerminal) {
				device = terminal.OpenOutput(cmd.OutOrStdout())
			} else if err != nil {
				return err
			}
			return onTerminal(cmd.Context(), device, func(ctx context.Context) error {
				return demo.Run(ctx, device, attended)
			})
		},
	}
	cmd.Flags().BoolVar(&onPage, "web", false, "decide on lox's page, in a browser")
	return cmd
}
