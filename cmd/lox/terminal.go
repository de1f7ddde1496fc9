package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/console/isolation"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/system"
	"github.com/locksql/locksql/internal/terminal"
)

// onTerminal runs something at which secrets are typed, and gives the terminal back however it ends.
func onTerminal(cmd *cobra.Command, run func(terminal.Device) error) error {
	accounts, separated, err := consoleAccount()
	if separated {
		err = isolation.CheckSession(accounts)
	}
	if err != nil {
		return usageError{err}
	}
	if err := secret.Harden(); err != nil {
		return err
	}
	device, err := terminal.Open(os.Stdin, os.Stdout)
	if err != nil {
		return usageError{fmt.Errorf("%s is for a human: %w", cmd.CommandPath(), err)}
	}
	defer device.Close()
	return run(device)
}

// onOtherTerminal is onTerminal for a command that joins a running hub. A console judges the
// display that it started on and cannot see this one, from which production could be approved.
func onOtherTerminal(cmd *cobra.Command, run func(terminal.Device) error) error {
	_, separated, _ := consoleAccount()
	if separated && isolation.CurrentDisplay() == isolation.X11 {
		return usageError{errors.New(isolation.X11Risk)}
	}
	return onTerminal(cmd, run)
}

// consoleAccount reports whether this is the console account, whose terminals no agent may reach.
func consoleAccount() (accounts system.Accounts, is bool, err error) {
	config, err := system.Load()
	if errors.Is(err, system.ErrNotInstalled) {
		return accounts, false, nil
	}
	if err != nil {
		return accounts, false, err
	}
	accounts, err = config.Resolve()
	return accounts, err == nil && accounts.ConsoleUID == os.Geteuid(), nil
}
