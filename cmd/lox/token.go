package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/hub/gateway"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/hub/workspace"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/cli"
	"github.com/locksql/locksql/internal/files"
)

// tokenAction is a command on one project's tokens.
type tokenAction func(cmd *cobra.Command, project files.Project, tokens gateway.Tokens, name string) error

func tokenCommand() *cobra.Command {
	group := cli.Group("token", "Make, list and revoke the tokens of agents on other machines")
	group.Long = "Run it in the account that runs `lox run --listen`, which follows each change at once."
	add := func(use, short string, run tokenAction) *cobra.Command {
		cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(strings.Count(use, " "))}
		findProject := projectFlag(cmd)
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			project, err := findProject()
			if err == nil {
				_, err = workspace.File(project)
			}
			data, noState := server.DataOf(project)
			if err = cmp.Or(err, noState); err != nil {
				return err
			}
			if err := data.Create(); err != nil {
				return err
			}
			return run(cmd, project, gateway.TokensOf(data), strings.TrimSpace(strings.Join(args, "")))
		}
		group.AddCommand(cmd)
		return cmd
	}
	wish := &tokenWish{}
	making := add("add NAME", "Make a token and print it, this once", wish.add)
	flags := making.Flags()
	flags.StringSliceVar(&wish.Locks, "lock", nil, "the locks that it may use (default: those declared now)")
	flags.TextVar(&wish.Tier, "tier", syntax.TierAdmin, "its highest `tier`, where the profile's own is higher")
	flags.StringVar(&wish.Owner, "owner", "", "who answers for it, named as their passkey is (default: NAME)")
	flags.StringVar(&wish.life, "expires", "90d", "how long it lasts, as in 12h or 30d")
	flags.BoolVar(&wish.onlyMetrics, "metrics", false, "let it read /metrics, and use no lock")
	making.MarkFlagsMutuallyExclusive("lock", "metrics")
	add("list", "List the tokens", listTokens)
	add("revoke NAME", "End a token, with its connections, tickets and grants", revokeToken)
	return group
}

// tokenWish is the flags of `token add`.
type tokenWish struct {
	gateway.Token
	life        string
	onlyMetrics bool
}

func (w *tokenWish) add(cmd *cobra.Command, project files.Project, tokens gateway.Tokens, name string) error {
	const day, maxDays = 24 * time.Hour, 3650
	life, _ := time.ParseDuration(w.life)
	days, _ := strconv.Atoi(strings.TrimSuffix(w.life, "d"))
	if strings.HasSuffix(w.life, "d") && days > 0 && days <= maxDays {
		life = time.Duration(days) * day
	}
	if life <= 0 || life > maxDays*day {
		return usageError{errors.New("--expires reads like 12h or 30d, and is at most 3650d")}
	}
	declared, err := workspace.Require(project)
	if err != nil {
		return err
	}
	for _, lock := range w.Locks {
		if _, err := declared.Profile(lock); err != nil {
			return usageError{err}
		}
	}
	if !cmd.Flags().Changed("lock") && !w.onlyMetrics {
		w.Locks = declared.Names()
	}
	w.Name, w.Owner, w.Created = name, cmp.Or(strings.TrimSpace(w.Owner), name), time.Now()
	w.Expires = w.Created.Add(life)
	secret, err := tokens.Add(w.Token, func() error {
		return recordToken(project, fmt.Sprintf("made the token %s: owner %s, locks %s, tier %s, until %s",
			name, w.Owner, w.Locks, w.Tier, w.Expires.UTC().Format(time.RFC3339)))
	})
	if err == nil {
		cli.Say(cmd, "%s", secret)
	}
	return err
}

func revokeToken(_ *cobra.Command, project files.Project, tokens gateway.Tokens, name string) error {
	if err := tokens.Revoke(name); err != nil {
		return err
	}
	if err := recordToken(project, "revoked the token "+name); err != nil {
		return fmt.Errorf("the token is revoked, but %w", err)
	}
	return nil
}

func recordToken(project files.Project, what string) error {
	log, err := audit.OpenDefault()
	if err == nil {
		record := audit.Record{Event: audit.Notice, Project: project.Root, Reason: what}
		err = errors.Join(log.AppendSynced(record), log.Close())
	}
	if err != nil {
		return fmt.Errorf("the audit log cannot be written: %w", err)
	}
	return nil
}

func listTokens(cmd *cobra.Command, _ files.Project, tokens gateway.Tokens, _ string) error {
	all, err := tokens.List()
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NAME\tOWNER\tLOCKS\tTIER UP TO\tEXPIRES")
	for _, t := range all {
		expires := t.Expires.Local().Format(time.DateTime)
		if time.Now().After(t.Expires) {
			expires = "expired"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n",
			t.Name, t.Owner, cmp.Or(strings.Join(t.Locks, ","), "-"), t.Tier, expires)
	}
	return table.Flush()
}
