package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/hub/operator"
	"github.com/locksql/locksql/hub/workspace"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/version"
	"github.com/locksql/locksql/setup/doctor"
)

// versionWait is how long locksql has to print its version.
const versionWait = 10 * time.Second

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up, the locks and the hub",
		Long:  "It changes nothing: `locksql doctor --fix` makes the repairs.",
		Args:  cobra.NoArgs,
	}
	findProject := projectFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print one line of JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		project, err := findProject()
		if err != nil {
			return usageError{err}
		}
		ctx := cmd.Context()
		checks := append(doctor.Run(ctx, doctor.Options{Project: project}),
			checkProgram(ctx), checkLocks(project), checkHub(ctx, project))
		if *asJSON {
			err = terminal.PrintJSON(cmd.OutOrStdout(), struct {
				OK     bool           `json:"ok"`
				Checks []doctor.Check `json:"checks"`
			}{doctor.OK(checks), checks})
		} else {
			doctor.Print(cmd.OutOrStdout(), checks)
		}
		if err == nil && !doctor.OK(checks) {
			return errSaid
		}
		return err
	}
	return cmd
}

func checkProgram(ctx context.Context) doctor.Check {
	ctx, cancel := context.WithTimeout(ctx, versionWait)
	defer cancel()
	var said []byte
	program, err := consoleProgram(false)
	if err == nil {
		said, err = exec.CommandContext(ctx, program, "version").Output()
	}
	if err == nil && !strings.Contains(string(said), version.Current) {
		err = fmt.Errorf("%s is not of version %s", program, version.Current)
	}
	if err != nil {
		return doctor.Check{
			Name: "console program", Status: doctor.Fail, Detail: err.Error(),
			Fix: "install lox and locksql together, in one folder",
		}
	}
	return doctor.Check{Name: "console program", Status: doctor.Pass, Detail: program}
}

func checkLocks(project files.Project) doctor.Check {
	fail := func(err error) doctor.Check {
		return doctor.Check{
			Name: "locks", Status: doctor.Fail, Detail: err.Error(),
			Fix: "declare one lock for each profile with `lox add` and `lox remove`",
		}
	}
	locks, err := workspace.Require(project)
	if err != nil {
		return fail(err)
	}
	config, err := policy.Load(project)
	if err != nil {
		return fail(err)
	}
	var served []string
	for _, name := range locks.Names() {
		if _, err := config.Profile(locks[name]); err != nil {
			return fail(fmt.Errorf("%s: %w", name, err))
		}
		served = append(served, name+" serves "+locks[name])
	}
	return doctor.Check{Name: "locks", Status: doctor.Pass, Detail: strings.Join(served, ", ")}
}

func checkHub(ctx context.Context, project files.Project) doctor.Check {
	check := doctor.Check{Name: "hub", Status: doctor.Warn, Fix: "start `lox run`; only its own account can see the hub"}
	hub, err := operator.Find(project)
	if err != nil {
		check.Detail = "this account reaches none"
		return check
	}
	queue, err := hub.Queue(ctx, 0)
	if err != nil {
		check.Status, check.Detail, check.Fix = doctor.Fail, err.Error(), "start `lox run` again"
		return check
	}
	return doctor.Check{
		Name: "hub", Status: doctor.Pass, Detail: "running, with " + terminal.Count(len(queue.Tickets), "pending ticket"),
	}
}
