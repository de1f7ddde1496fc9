package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/hub/desk"
	"github.com/locksql/locksql/hub/supervisor"
	"github.com/locksql/locksql/hub/workspace"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy/socket"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Start the hub and every lock's console, and decide their tickets here",
		Long:  "Keep it open in a terminal that the agent cannot reach. It starts in auto mode, and stops every console when it ends.",
		Args:  cobra.NoArgs,
	}
	findProject := projectFlag(cmd)
	var options supervisor.Options
	cmd.Flags().BoolVar(&options.Manual, "manual", false, "start in manual mode: every statement asks")
	sameUser := cmd.Flags().Bool("same-user", false, "run in the agent's own account: guards against its mistakes, not against a hostile agent; never for production")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if !*sameUser {
			return usageError{errors.New("lox run needs an account of its own: run `locksql setup`, or add --same-user")}
		}
		options.Place, options.Flags = socket.OwnPlace(), []string{"--same-user"}
		if options.Project, err = findProject(); err != nil {
			return err
		}
		if options.Program, err = consoleProgram(); err != nil {
			return err
		}
		return onTerminal(cmd, func(device terminal.Device) error { return supervisor.Run(cmd.Context(), device, options) })
	}
	return cmd
}

// consoleProgram is the locksql beside this lox. PATH could lead into the agent's workspace.
func consoleProgram() (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	program := filepath.Join(filepath.Dir(self), "locksql")
	if _, err := os.Stat(program); err != nil {
		return "", fmt.Errorf("locksql must be installed beside lox: %w", err)
	}
	return program, nil
}

func attachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attach NAME",
		Short: "Take one console's questions and commands to this terminal",
		Long:  "Its tickets stay in lox run. Ctrl-P Ctrl-Q or Ctrl-C detaches, and leaves the console running.",
		Args:  cobra.ExactArgs(1),
	}
	findProject := projectFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		project, err := findProject()
		if err != nil {
			return err
		}
		locks, err := workspace.Read(project)
		if err != nil {
			return err
		}
		if _, err := locks.Profile(args[0]); err != nil {
			return usageError{err}
		}
		hub, err := desk.Find(project)
		if err != nil {
			return err
		}
		return onTerminal(cmd, func(device terminal.Device) error { return supervisor.Attach(cmd.Context(), device, hub, args[0]) })
	}
	return cmd
}
