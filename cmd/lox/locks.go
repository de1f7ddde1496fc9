package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/hub/workspace"
	"github.com/locksql/locksql/internal/cli"
	"github.com/locksql/locksql/internal/policy"
)

func addCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add locksql [NAME]",
		Short:   "Declare a lock: a console that lox run starts",
		Long:    "The lock is named after its profile unless NAME is given.",
		Example: "  lox add locksql sql-dev --profile dev",
		Args:    cobra.RangeArgs(1, 2),
	}
	findProject := projectFlag(cmd)
	asked := cmd.Flags().String("profile", "", "the profile that it serves (default: the only one)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] != protocol.LockType {
			return usageError{errors.New("the only type of lock is locksql: lox add locksql NAME")}
		}
		project, err := findProject()
		if err != nil {
			return err
		}
		if _, err := workspace.File(project); err != nil {
			return err
		}
		config, err := policy.Load(project)
		if err != nil {
			return err
		}
		profile, err := config.Profile(*asked)
		if err != nil {
			return usageError{err}
		}
		name := strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(profile.Name))
		if len(args) == 2 {
			name = args[1]
		}
		if err := protocol.CheckInstance(name); err != nil {
			return usageError{err}
		}
		err = workspace.Change(project, func(locks workspace.Locks) error {
			old, exists := locks[name]
			if exists && old != profile.Name {
				return fmt.Errorf("%s already serves the profile %s: `lox remove %s` first", name, old, name)
			}
			locks[name] = profile.Name
			return nil
		})
		if err == nil {
			cli.Say(cmd, "%s serves the profile %s; `lox run` starts it, or :start if that is running",
				name, profile.Name)
		}
		return err
	}
	return cmd
}

func removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Take a lock out of the project; its profile stays",
		Args:  cobra.ExactArgs(1),
	}
	findProject := projectFlag(cmd)
	purge := cmd.Flags().Bool("purge", false, "also delete this account's key for the lock")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		project, err := findProject()
		if err != nil {
			return err
		}
		err = workspace.Change(project, func(locks workspace.Locks) error {
			_, err := locks.Profile(args[0])
			delete(locks, args[0])
			return err
		})
		if err != nil {
			return err
		}
		cli.Say(cmd, "%s is removed; if lox run serves it, type :stop %[1]s there", args[0])
		if !*purge {
			return nil
		}
		key, err := protocol.LockKeyFile(args[0])
		if err == nil {
			err = os.Remove(key.String())
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	return cmd
}
