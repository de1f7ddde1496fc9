package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/console/isolation"
	"github.com/locksql/locksql/hub/operator"
	"github.com/locksql/locksql/hub/supervisor"
	"github.com/locksql/locksql/hub/workspace"
	"github.com/locksql/locksql/internal/system"
	"github.com/locksql/locksql/internal/terminal"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Start the hub and every lock's console, and decide their tickets here",
		Long: "Keep it open in a terminal that the agent cannot reach. It starts in auto mode, " +
			"and stops every console when it ends.",
		Args: cobra.NoArgs,
	}
	findProject := projectFlag(cmd)
	var options supervisor.Options
	cmd.Flags().BoolVar(&options.Manual, "manual", false, "start in manual mode: every statement asks")
	cmd.Flags().StringVar(&options.Listen.Address, "listen", "",
		"also serve agents that have a token, at this `HOST:PORT`: MCP, the CLI and PostgreSQL's protocol")
	cmd.Flags().StringToStringVar(&options.Listen.MySQL, "listen-mysql", nil,
		"with --listen, serve MySQL's protocol for a lock, as `LOCK=HOST:PORT`")
	cmd.Flags().Int64Var(&options.RotateMiB, "audit-rotate", 0,
		"start a new file when the audit log passes this many `MiB`")
	request, page := isolation.Flags(cmd.Flags()), webFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if options.Project, err = findProject(); err != nil {
			return err
		}
		if options.Web, err = page.load(); err != nil {
			return err
		}
		switch options.Listen.TLS = page.TLS; {
		case page.TLS != nil && page.URL+options.Listen.Address == "":
			return usageError{errors.New("--tls-cert goes with --listen, or with --web-url, which names its host")}
		case len(options.Listen.MySQL) > 0 && options.Listen.Address == "":
			return usageError{errors.New("--listen-mysql goes with --listen")}
		}
		isolated, err := isolation.Enter(*request, options.Project)
		if err != nil {
			return usageError{err}
		}
		options.Place, options.Separated = isolated.Place, isolated.Separated
		options.Flags = []string{fmt.Sprint("--same-user=", request.SameUser), "--allowed-uids=" + request.AllowedUIDs}
		if options.Program, err = consoleProgram(isolated.Separated); err != nil {
			return err
		}
		run := func(device terminal.Device) error { return supervisor.Run(cmd.Context(), device, options) }
		err = onTerminal(cmd, run)
		if !errors.Is(err, terminal.ErrNotTerminal) {
			return err
		}
		if options.Web == nil {
			return fmt.Errorf("%w; with --web it needs no terminal, as the page takes every question", err)
		}
		output := terminal.OpenOutput(cmd.OutOrStdout())
		defer output.Close()
		options.Service = true
		return run(output)
	}
	return cmd
}

// consoleProgram is the locksql beside this lox. PATH could lead into the agent's workspace.
func consoleProgram(separated bool) (string, error) {
	program, err := isolation.Beside("locksql")
	if err != nil {
		return "", fmt.Errorf("locksql must be installed beside lox: %w", err)
	}
	if separated {
		if err := system.Guarded(program, os.Geteuid()); err != nil {
			return "", fmt.Errorf("an agent could replace the console's program: %w", err)
		}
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
		hub, err := operator.Find(project)
		if err != nil {
			return err
		}
		return onOtherTerminal(cmd, func(device terminal.Device) error {
			return supervisor.Attach(cmd.Context(), device, hub, args[0])
		})
	}
	return cmd
}
