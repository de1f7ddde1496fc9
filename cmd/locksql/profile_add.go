package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/setup"
)

type addedProfile struct {
	Lock        string `json:"lock"`
	Profile     string `json:"profile"`
	Config      string `json:"config"`
	Production  bool   `json:"production"`
	Credentials string `json:"credentials,omitempty"`
}

func profileAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add",
		Short: "Add a database profile to the project",
		Long:  "On a terminal it asks for what the flags do not give. It never takes a secret: the console asks for that.",
		Example: "  locksql profile add\n  locksql profile add --non-interactive --engine sqlite --path app.db\n" +
			"  locksql profile add --non-interactive --profile uat --engine postgres --host db.internal --user reporting",
		// The usual errors quote arguments, and one of them may be a password.
		DisableFlagParsing: true,
	}
	var draft setup.Draft
	flags, findProject := cmd.Flags(), newProjectFlag(cmd)
	silent := flags.Bool("non-interactive", false, "ask nothing, and take everything from the flags")
	asJSON := flags.Bool("json", false, "print one line of JSON; other text goes to standard error")
	flags.StringVar(&draft.Name, "profile", "", "the profile's `NAME` (default dev)")
	flags.BoolVar(&draft.Production, "production", false, "a production database: each approval takes the profile's name")
	flags.StringVar(&draft.Engine, "engine", "", "postgres, mysql, mariadb or sqlite")
	flags.StringVar(&draft.Path, "path", "", "the SQLite `FILE`, from the project's root")
	flags.StringVar(&draft.Host, "host", "", "the server's `HOST`, or the path of its Unix socket")
	flags.StringVar(&draft.Port, "port", "", "the server's `PORT` (default: the engine's)")
	flags.StringVar(&draft.User, "user", "", "the database `USER` (default: the console asks)")
	flags.StringVar(&draft.Database, "database", "", "the only `DATABASE` served (default: all)")
	flags.StringVar(&draft.TLS, "tls", "",
		"`MODE`: verify-full (default for a remote host), verify-ca, require, prefer or disable")
	flags.StringVar(&draft.Credentials, "credentials", "", "where the password comes from: ask (default) or vault")
	flags.StringVar(&draft.VaultPath, "vault-path", "", "the secret's `PATH` in Vault")

	add := func(args []string) error {
		if err := parseQuietly(flags, args); err != nil {
			return err
		}
		help, _ := flags.GetBool("help")
		if help {
			return cmd.Help()
		}
		project, err := findProject()
		if err != nil {
			return usageError(errors.New("--project: there is no such directory"))
		}
		dialog := newDialog(cmd, *asJSON)
		switch {
		case *silent && strings.EqualFold(strings.TrimSpace(draft.Credentials), string(policy.CredentialsKeychain)):
			return usageError(errors.New("--credentials: with --non-interactive, want ask or vault"))
		case *silent:
			draft.Name = cmp.Or(draft.Name, setup.DefaultName)
		case !isTerminal(cmd.InOrStdin()):
			return usageError(errors.New("there is no terminal to ask on: pass --non-interactive and the flags"))
		default:
			taken, err := setup.ProfileNames(project)
			if err != nil {
				return err
			}
			if draft, err = setup.Wizard(dialog, draft, taken); err != nil {
				return err
			}
		}
		path, err := dialog.AddProfile(project, draft)
		if err != nil || !*asJSON {
			return err
		}
		added := addedProfile{Lock: lockName, Profile: draft.Name, Config: path.String(), Production: draft.Production}
		if !draft.IsFile() {
			added.Credentials = strings.ToLower(cmp.Or(strings.TrimSpace(draft.Credentials),
				string(policy.CredentialsAsk)))
		}
		return terminal.PrintJSON(cmd.OutOrStdout(), added)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return lockFailure(cmd, args, add(args)) }
	return cmd
}

// parseQuietly reads flags, and names no more than a flag in its errors.
func parseQuietly(flags *pflag.FlagSet, args []string) error {
	flag, flagName := "an argument", regexp.MustCompile(`^--[a-zA-Z_-]{1,32}$`)
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		isFlag := flagName.MatchString(name)
		if isFlag {
			flag = name
		}
		if isFlag && files.NamesSecret(name[2:]) || files.HoldsSecret(arg) {
			return fmt.Errorf("%s: %w", flag, files.ErrSecret)
		}
	}
	err := flags.Parse(args)
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		return usageError(fmt.Errorf("unknown flag --%s", unknown.GetSpecifiedName()))
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return usageError(fmt.Errorf("--%s takes no value", invalid.GetFlag().Name))
	}
	if empty, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return usageError(fmt.Errorf("--%s needs a value", empty.GetFlag().Name))
	}
	if err != nil || flags.NArg() > 0 {
		return usageError(errors.New("every argument must be a flag with two dashes, or its value"))
	}
	return nil
}

const lockName = "locksql"

// lockFailure reports an error in the form that lox expects of every lock's set-up commands.
func lockFailure(cmd *cobra.Command, args []string, err error) error {
	if err == nil {
		return nil
	}
	code, exit := "failed", exitCode(exitFailed)
	switch {
	case errors.Is(err, files.ErrSecret):
		code, exit = "secret", exitUsage
	case errors.Is(err, setup.ErrExists):
		code = "exists"
	case errors.Is(err, setup.ErrInvalid), api.AsError(err).Kind == api.Usage:
		code, exit = "usage", exitUsage
	}
	newDialog(cmd, true).Say("%v", err)
	if slices.Contains(args, "--json") || slices.Contains(args, "--json=true") {
		_ = terminal.PrintJSON(cmd.OutOrStdout(), struct {
			Lock  string `json:"lock"`
			Code  string `json:"code"`
			Error string `json:"error"`
		}{lockName, code, err.Error()})
	}
	return exit
}
