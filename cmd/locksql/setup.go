package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/console"
	"github.com/locksql/locksql/console/isolation"
	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/system"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/rpc"
	"github.com/locksql/locksql/setup"
	"github.com/locksql/locksql/setup/agents"
)

// newProjectFlag adds --project to a command that may create the project.
func newProjectFlag(cmd *cobra.Command) func() (files.Project, error) {
	dir := cmd.Flags().String(
		"project", "", "the project's `DIR` (default: the nearest project, else the git root, else here)")
	_ = cmd.MarkFlagDirname("project")
	return func() (files.Project, error) {
		if *dir != "" {
			return files.ProjectAt(*dir)
		}
		return files.ChooseProject("")
	}
}

// newDialog talks on standard error where standard output is kept for JSON.
func newDialog(cmd *cobra.Command, aside bool) *setup.Dialog {
	if aside {
		return setup.NewDialog(cmd.InOrStdin(), cmd.ErrOrStderr())
	}
	return setup.NewDialog(cmd.InOrStdin(), cmd.OutOrStdout())
}

func needTerminal(cmd *cobra.Command, otherwise string) error {
	if isTerminal(cmd.InOrStdin()) && isTerminal(cmd.OutOrStdout()) {
		return nil
	}
	return usageError(fmt.Errorf("`%s` is for a human at a terminal; a script uses %s", cmd.CommandPath(), otherwise))
}

func tryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "try FILE|URL",
		Short: "Serve a database that is not production to your agents, in one step",
		Long: "Writes the profile, offers to wire the agents that it finds, and starts a console in this account, " +
			"in auto mode.\n" +
			"It guards against an agent's mistakes; `locksql setup` also guards against a hostile one.",
		Example: "  locksql try app.db\n  locksql try postgres://reader@localhost/app",
		Args:    cobra.ExactArgs(1),
	}
	findProject := newProjectFlag(cmd)
	name := cmd.Flags().String("profile", "", "the profile's `NAME` (default dev)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		project, err := findProject()
		if err != nil {
			return usageError(err)
		}
		draft, err := setup.ParseTarget(project, args[0])
		if err != nil {
			return usageError(err)
		}
		if err := needTerminal(cmd, "`locksql profile add --non-interactive`"); err != nil {
			return err
		}
		dialog := newDialog(cmd, false)
		options := console.Options{
			Project: project, Isolation: isolation.SameUser(), Switches: proxy.Switches{Auto: true}, Brief: true,
		}
		draft.Name = *name
		if options.Profile, err = setup.Adopt(dialog, project, draft); err != nil {
			return usageError(err)
		}
		if err := setup.OfferWiring(dialog, project); err != nil {
			return err
		}
		device, err := terminal.Open(os.Stdin, os.Stdout)
		if err != nil {
			return err
		}
		options.Listening = func(s *screen.Screen) {
			s.Say(ticket.Normal, "Start your agent in "+project.Root+
				" and ask about the data, or run `locksql tables` in another terminal.")
		}
		return onTerminal(cmd.Context(), device, func(ctx context.Context) error {
			return console.Run(ctx, device, options)
		})
	}
	return cmd
}

func setupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Set up the console account, a profile and your agents",
		Long: "Run it in your project, from the account that runs your agents. It asks before it calls sudo, " +
			"and skips what is already done.",
		Args: cobra.NoArgs,
	}
	findProject := newProjectFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		project, err := findProject()
		if err != nil {
			return usageError(err)
		}
		if err := needTerminal(cmd, "`install`, `profile add --non-interactive` and `doctor --fix --yes`"); err != nil {
			return err
		}
		return setup.Run(cmd.Context(), newDialog(cmd, false), project)
	}
	return cmd
}

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:       "init claude|codex|cursor|gemini|vscode...",
		Short:     "Give agents the MCP entry and the instructions, in the project's files or your own",
		Long:      "Other entries are kept, and nothing that is there is replaced.",
		Example:   "  locksql init claude cursor\n  locksql init --portable codex\n  locksql init --global claude",
		ValidArgs: agents.Names(),
	}
	findProject := newProjectFlag(cmd)
	portable := cmd.Flags().Bool("portable", false, "write no absolute path, for files that you commit")
	global := cmd.Flags().Bool("global", false, "write your account's files, for every folder that the agent starts in")
	gateway := cmd.Flags().String("url", "", "use the gateway at this `URL`, with the token in $LOCKSQL_TOKEN")
	cmd.MarkFlagsMutuallyExclusive("global", "project")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		chosen, err := agents.Named(args)
		if err == nil && len(chosen) == 0 {
			err = errors.New("name an agent: " + files.Alternatives(agents.Names()))
		}
		project, noProject := findProject()
		if err = errors.Join(err, noProject); err != nil {
			return usageError(err)
		}
		entry, err := agents.NewEntry(project)
		if err != nil {
			return err
		}
		entry.Portable = *portable
		if cmd.Flags().Changed("url") {
			address, err := rpc.ParseGatewayURL(*gateway)
			if err != nil {
				return usageError(err)
			}
			entry.URL = address.String() + "/mcp"
		}
		if *global {
			entry.Project = files.Project{}
		}
		if *global || entry.URL != "" {
			return setup.Wire(newDialog(cmd, false), entry, chosen)
		}
		return setup.Init(newDialog(cmd, false), entry, chosen)
	}
	return cmd
}

// runBare starts the console in its account. Elsewhere it offers to wire agents installed since, and gives help.
func runBare(cmd *cobra.Command, _ []string) error {
	if accounts, err := system.LoadAccounts(); err == nil && accounts.ConsoleUID == os.Geteuid() {
		start := consoleCommand()
		start.SetContext(cmd.Context())
		return start.RunE(start, nil)
	}
	if project, err := files.FindProject(""); err == nil && agents.Wanted(project) && needTerminal(cmd, "") == nil {
		if err := setup.OfferWiring(newDialog(cmd, false), project); err != nil {
			return err
		}
	}
	return cmd.Help()
}
