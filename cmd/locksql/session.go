package main

import (
	"crypto/rand"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/internal/system"
	"github.com/locksql/locksql/mcp"
	"github.com/locksql/locksql/proxy/rpc"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show each profile's console, tier and limits",
		Example: "  locksql status\n  locksql status --profile dev --json",
		Args:    cobra.NoArgs,
	}
	remote := clientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client := remote.client()
		_, profiles, err := client.Locate()
		if err != nil || remote.profile != "" || len(profiles) < 2 {
			return call(cmd, remote, rpc.MethodStatus, rpc.NoParams{})
		}
		overview, err := client.Overview(cmd.Context(), "")
		if err != nil {
			return err
		}
		answer, err := rpc.NewAnswer(overview)
		if err != nil {
			return err
		}
		return remote.print(cmd, answer)
	}
	return cmd
}

func requestCommand() *cobra.Command {
	return relayCommand(&cobra.Command{
		Use:     "request CHANGE",
		Short:   "Propose a policy change to the human",
		Example: "  locksql request limits.max_rows=500\n  locksql request allow=public.templates.name",
		Args:    cobra.ExactArgs(1),
	}, rpc.MethodChange, func(args []string) rpc.ChangeParams { return rpc.ChangeParams{Change: args[0]} })
}

func logoutCommand() *cobra.Command {
	return relayCommand(&cobra.Command{Use: "logout", Short: "End the console's session", Args: cobra.NoArgs},
		rpc.MethodLogout, noParams)
}

func mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "mcp",
		Short:   "Serve the agent's commands as MCP tools on standard input and output",
		Example: "  claude mcp add locksql -- locksql mcp --project \"$PWD\"",
		Args:    cobra.NoArgs,
	}
	remote := lockFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// The server only relays, so one thread and frequent collections keep it small and cost no speed.
		runtime.GOMAXPROCS(1)
		debug.SetGCPercent(25)
		system.RelaxTimers()
		mcp.Widen(os.Stdout)
		session := mcp.NewSession(remote.client(), remote.profile, rpc.EnvironmentRequester(rand.Text()))
		return session.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
	}
	return cmd
}
