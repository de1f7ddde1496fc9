package main

import (
	"context"
	"fmt"
	"io"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/console"
	"github.com/locksql/locksql/console/isolation"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/system"
)

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Hold the credentials and decide the agent's statements",
		Long: "The console connects to one profile's database, and shows you each statement before it runs.\n" +
			"Keep it open in a terminal that the agent cannot reach.",
		Example: "  locksql console --project ~/shop --profile dev\n  locksql console --same-user --auto",
		Args:    cobra.NoArgs,
	}
	target, flags := targetFlags(cmd), cmd.Flags()
	var options console.Options
	request := isolation.Flags(flags)
	flags.BoolVar(&options.Switches.Auto, "auto", false,
		"start in auto mode: what the profile's auto rules allow runs with no question")
	flags.BoolVar(&options.Switches.ShowResults, "show-results", false,
		"show each result here in clear; the agent still gets it masked")
	flags.BoolVar(&options.Switches.Unmask, "allow-unmask", false, "let the agent ask for unmasked output")
	hub := hubFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if options.Project, err = files.FindProject(target.project); err != nil {
			return usageError(err)
		}
		if options.Isolation, err = isolation.Enter(*request, options.Project); err != nil {
			return usageError(err)
		}
		options.Profile = target.profile
		device, err := hub.openDevice()
		if err != nil {
			return usageError(fmt.Errorf("the console is for a human: %w", err))
		}
		return onTerminal(cmd.Context(), device, func(ctx context.Context) error {
			return hub.runConsole(ctx, device, options)
		})
	}
	return cmd
}

// onTerminal runs something that holds secrets, and gives the terminal back however it ends.
func onTerminal(ctx context.Context, device io.Closer, run func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	// Closing fails only on a terminal that is gone, where nobody could be told.
	defer device.Close()
	if err := secret.Harden(); err != nil {
		return err
	}
	system.RelaxTimers()
	return run(ctx)
}
