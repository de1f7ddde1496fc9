package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/locksql/locksql/console/isolation"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/system"
	"github.com/locksql/locksql/setup/agents"
	"github.com/locksql/locksql/setup/machine"
)

// Run does whatever the machine and the project still lack, from the agent's account.
func Run(ctx context.Context, dialog *Dialog, project files.Project) error {
	if os.Geteuid() == 0 {
		return errors.New("run `locksql setup` from the account that runs your agents: it calls sudo by itself.\n" +
			"As root, use `locksql install --user NAME`")
	}
	if err := prepareMachine(ctx, dialog); err != nil {
		return err
	}
	if err := ensureProfile(dialog, project); err != nil {
		return err
	}
	program, err := isolation.Program()
	if err != nil {
		program, err = isolation.Executable()
	}
	if err != nil {
		return err
	}
	unwired := Wire(dialog, agents.Entry{Program: program, Project: project}, agents.Unwired(project))
	accounts, err := system.LoadAccounts()
	if err != nil || !accounts.IsClient(os.Geteuid()) {
		return errors.Join(unwired, errors.New("the console account is not ready: run `locksql setup` again once it is"))
	}
	if err := machine.OpenProject(accounts, project); err != nil {
		return errors.Join(unwired, err)
	}
	warnOfFiles(dialog, accounts, project)
	if !system.HasGroup(accounts.ClientGID) {
		dialog.Say("\nLog out and in again: your account has joined %s.", accounts.ClientGroup)
	}
	dialog.Say("\n%s, run this and keep it open:\n\n  %s\n\n`locksql doctor` checks the result.",
		isolation.HowToLogIn(accounts.ServiceUser), isolation.ShellLine(program, "console", "--project", project.Root))
	return unwired
}

func prepareMachine(ctx context.Context, dialog *Dialog) error {
	installation := machine.Installation{Users: []string{system.Self()}, TrustBinary: true}
	plan, err := installation.Plan()
	if err != nil || len(plan.Steps) == 0 {
		return err
	}
	self, err := isolation.Executable()
	if err != nil {
		return err
	}
	dialog.Say("The console needs an account that your agents cannot reach. As root, this takes:")
	for _, step := range plan.Steps {
		dialog.Say("  %s", step.Text)
	}
	install := []string{self, "install", "--user", system.Self(), "--trust-binary"}
	byHand := "An administrator does it by running, as root:\n\n  " + isolation.ShellLine(install...)
	if _, err := exec.LookPath("sudo"); err != nil ||
		runtime.GOOS == "darwin" || !dialog.Confirm("Do it now with sudo?", false) {
		dialog.Say("%s\n", byHand)
		return dialog.Err
	}
	if err := machine.Sudo(ctx, install...); err != nil {
		return fmt.Errorf("%w\n%s", err, byHand)
	}
	if plan.NewAccount != "" &&
		dialog.Confirm("Give "+plan.NewAccount+" a login password now? Do not reuse your own.", true) {
		if err := machine.Sudo(ctx, "passwd", plan.NewAccount); err != nil {
			dialog.Say("%v; try again with `sudo passwd %s`", err, plan.NewAccount)
		}
	}
	return dialog.Err
}

func ensureProfile(dialog *Dialog, project files.Project) error {
	if names, err := ProfileNames(project); err != nil || len(names) > 0 {
		return err
	}
	dialog.Say("\nThe database. Its password is never asked here: only the console gets it.")
	draft, err := Wizard(dialog, Draft{}, nil)
	if err != nil {
		return err
	}
	_, err = dialog.AddProfile(project, draft)
	return err
}

func warnOfFiles(dialog *Dialog, accounts system.Accounts, project files.Project) {
	config, err := policy.Load(project)
	if err != nil {
		return
	}
	for _, name := range config.Names() {
		if profile, err := config.Profile(name); err == nil && machine.Exposed(accounts, profile.Path) {
			dialog.Say("\n▲ Your agents can open %s without locksql.\n  %s",
				profile.Path, machine.HowToHide(accounts, profile.Path))
		}
	}
}
