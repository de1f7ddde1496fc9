package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/setup"
	"github.com/locksql/locksql/setup/doctor"
)

type diagnosis struct {
	Lock   string         `json:"lock"`
	OK     bool           `json:"ok"`
	Fixed  []string       `json:"fixed"`
	Checks []doctor.Check `json:"checks"`
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check the separation, the project, the agents and the consoles",
		Long:    "It reports what the calling account can see: run it as the agent's account, and as the console's.",
		Example: "  locksql doctor\n  locksql doctor --fix --yes",
	}
	target := clientFlags(cmd)
	fix := cmd.Flags().Bool("fix", false, "make the repairs that the checks offer, asking before each")
	yes := cmd.Flags().Bool("yes", false, "with --fix, ask nothing")
	fail := func(cmd *cobra.Command, err error) error { return lockFailure(cmd, os.Args, usageError(err)) }
	cmd.SetFlagErrorFunc(fail)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if gateway, err := target.gateway(); gateway != nil || err != nil {
			checks := doctor.Gateway(cmd.Context(), target.client())
			return (&diagnosis{Lock: lockName, OK: doctor.OK(checks), Fixed: []string{}, Checks: checks}).print(cmd, target.asJSON)
		}
		// A config that does not load is a finding; a project or a lock that is not there is a mistake.
		project, profiles, err := target.locate()
		_, noProject := os.Stat(target.project)
		switch {
		case len(args) > 0:
			return fail(cmd, errors.New("doctor takes no argument"))
		case *yes && !*fix:
			return fail(cmd, errors.New("--yes goes with --fix"))
		case *fix && !*yes && !isTerminal(cmd.InOrStdin()):
			return fail(cmd, errors.New("there is no terminal to ask on: add --yes"))
		case err != nil && (target.instance != "" || target.project != "" && noProject != nil):
			return fail(cmd, err)
		}
		options := doctor.Options{Project: project, Profile: target.profile}
		if target.instance != "" && target.profile == "" {
			options.Profile = profiles[0]
		}
		found := diagnosis{Lock: lockName, Fixed: []string{}, Checks: doctor.Run(cmd.Context(), options)}
		if *fix {
			found.repair(cmd.Context(), newDialog(cmd, target.asJSON), options, *yes)
		}
		found.OK = doctor.OK(found.Checks)
		return found.print(cmd, target.asJSON)
	}
	return cmd
}

func (d *diagnosis) print(cmd *cobra.Command, asJSON bool) (err error) {
	if asJSON {
		doctor.Print(cmd.ErrOrStderr(), d.Checks)
		err = terminal.PrintJSON(cmd.OutOrStdout(), d)
	} else {
		doctor.Print(cmd.OutOrStdout(), d.Checks)
	}
	if err == nil && !d.OK {
		return exitCode(exitFailed)
	}
	return err
}

// repair offers each repair once. One may uncover another, so it checks again after each round.
func (d *diagnosis) repair(ctx context.Context, dialog *setup.Dialog, options doctor.Options, yes bool) {
	offered := map[string]bool{}
	for before := -1; before < len(d.Fixed); {
		before = len(d.Fixed)
		for _, repair := range doctor.Repairs(d.Checks) {
			if offered[repair.Text] {
				continue
			}
			offered[repair.Text] = true
			err := errors.New("declined")
			if yes || dialog.Confirm("Repair: "+repair.Text+"?", false) {
				err = repair.Run(ctx)
			}
			if err != nil {
				dialog.Say("not repaired: %s: %v", repair.Text, err)
				continue
			}
			dialog.Say("repaired: %s", repair.Text)
			d.Fixed = append(d.Fixed, repair.Text)
		}
		if before < len(d.Fixed) {
			d.Checks = doctor.Run(ctx, options)
		}
	}
}
