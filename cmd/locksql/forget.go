package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/session"
)

func forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "forget",
		Short:   "Remove a profile's secrets from this account's OS keychain",
		Example: "  locksql forget --profile prod",
		Args:    cobra.NoArgs,
	}
	target := targetFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		project, err := files.FindProject(target.project)
		if err != nil {
			return usageError(err)
		}
		config, err := policy.Load(project)
		if err != nil {
			return usageError(err)
		}
		profile, err := config.Profile(target.profile)
		if err != nil {
			return usageError(err)
		}
		removed, err := session.Forget(cmd.Context(), profile)
		if err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "secrets of %s removed from the OS keychain: %d\n",
				profile.Name, removed)
		}
		return err
	}
	return cmd
}
