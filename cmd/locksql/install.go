package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/system"
	"github.com/locksql/locksql/setup/machine"
)

func installCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "install",
		Short:   "Create the console account, the client group and the socket directory, as root",
		Long:    "It does only what is missing, so it also repairs, and adds further agent accounts.",
		Example: "  sudo locksql install\n  sudo locksql install --user agents",
		Args:    cobra.NoArgs,
	}
	var installation machine.Installation
	cmd.Flags().StringSliceVar(&installation.Users, "user",
		nil, "an `ACCOUNT` that runs agents (default: the one that called sudo)")
	cmd.Flags().BoolVar(&installation.TrustBinary, "trust-binary", false,
		"copy this program, and lox, to "+system.ProgramDir()+" even though root does not own them")
	apply := planFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		caller := os.Getenv("SUDO_USER")
		if installation.Users == nil && caller != "" && caller != "root" {
			installation.Users = []string{caller}
		}
		plan, err := installation.Plan()
		if err != nil {
			return usageError(err)
		}
		var after string
		if plan.NewAccount != "" {
			after = "To log in as " + plan.NewAccount + ", give it a password: sudo passwd " + plan.NewAccount + "\n"
		}
		if installation.Users == nil {
			return apply(plan, after+"Name each account that runs agents with `locksql install --user ACCOUNT`.")
		}
		return apply(plan, after+"An account that joined the client group has it from its next login.")
	}
	return cmd
}

func uninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove what install created, as root",
		Long:  "The programs, the projects' files and, without --purge, the console account's home stay.",
		Args:  cobra.NoArgs,
	}
	var removal machine.Removal
	cmd.Flags().BoolVar(&removal.Purge, "purge", false,
		"also delete the console account's home: the audit log, the approved policies, and any key or database there")
	dir := cmd.Flags().String(
		"project", "", "the project to close to the console account (default: found from the working directory)")
	apply := planFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		if removal.Project, err = files.FindProject(*dir); err != nil {
			return usageError(err)
		}
		plan, err := removal.Plan()
		if err != nil {
			return usageError(err)
		}
		if removal.Purge {
			return apply(plan, "Removed.")
		}
		return apply(plan, "Removed. The console account's home stays, with the audit log.")
	}
	return cmd
}

// planFlags adds --dry-run, and returns what shows a plan or carries it out.
func planFlags(cmd *cobra.Command) func(plan machine.Plan, after string) error {
	dryRun := cmd.Flags().Bool("dry-run", false, "print the steps, and change nothing")
	return func(plan machine.Plan, after string) error {
		dialog := newDialog(cmd, false)
		show := func(step machine.Step) { dialog.Say("%s", step.Text) }
		switch {
		case len(plan.Steps) == 0:
			dialog.Say("There is nothing to do.")
		case *dryRun:
			for _, step := range plan.Steps {
				show(step)
			}
		case os.Geteuid() != 0:
			return usageError(errors.New("this needs root: run it with sudo. --dry-run lists the steps"))
		default:
			if err := plan.Apply(cmd.Context(), show); err != nil {
				return err
			}
			dialog.Say("%s", after)
		}
		return nil
	}
}
