package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/internal/cli"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
)

func profileCommand() *cobra.Command {
	return cli.Group("profile", "Work with database profiles", profileAddCommand(), profileRulesCommand())
}

type profileRules struct {
	Profile    string      `json:"profile"`
	Production bool        `json:"production"`
	Auto       policy.Auto `json:"auto"`
}

func profileRulesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rules",
		Short: "Print each profile's auto rules, as the config files have them",
		Args:  cobra.NoArgs,
	}
	target := targetFlags(cmd)
	cmd.Flags().BoolVar(&target.asJSON, "json", false, "print one line of JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		all, err := readProfileRules(target.project, target.profile)
		if err != nil {
			return usageError(err)
		}
		if target.asJSON {
			return terminal.PrintJSON(cmd.OutOrStdout(), map[string][]profileRules{"profiles": all})
		}
		for _, rules := range all {
			name := rules.Profile
			if rules.Production {
				name += " (production)"
			}
			if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", name, rules.Auto); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

func readProfileRules(dir, only string) (all []profileRules, err error) {
	project, err := files.FindProject(dir)
	if err != nil {
		return nil, err
	}
	config, err := policy.Load(project)
	if err != nil {
		return nil, err
	}
	names := config.Names()
	if only != "" || len(names) == 0 {
		names = []string{only}
	}
	for _, name := range names {
		profile, err := config.Profile(name)
		if err != nil {
			return nil, err
		}
		all = append(all, profileRules{profile.Name, profile.Production, profile.Auto})
	}
	return all, nil
}
