package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/hub/operator"
	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/internal/cli"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// summaryWidth is how much of a ticket `lox tickets` shows.
const summaryWidth = 60

// hubFlags adds the flags that select a running hub, and returns how to reach it.
func hubFlags(cmd *cobra.Command) func() (*operator.Remote, error) {
	findProject := projectFlag(cmd)
	path := cmd.Flags().String("socket", "", "the hub's deciding socket (default: the project's lox run, else lox hub)")
	return func() (*operator.Remote, error) {
		if *path != "" {
			return operator.Dial(*path)
		}
		project, err := findProject()
		if err != nil {
			return nil, err
		}
		return operator.Find(project, files.Project{})
	}
}

func approveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "approve", Short: "Decide a running hub's tickets in this terminal", Args: cobra.NoArgs}
	findHub := hubFlags(cmd)
	once := cmd.Flags().Bool("once", false, "end when no ticket is left")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		hub, err := findHub()
		if err != nil {
			return err
		}
		return onOtherTerminal(cmd, func(device terminal.Device) error {
			ctx, quit := context.WithCancel(cmd.Context())
			defer quit()
			go func() {
				for event := range device.Events() {
					if event.Kind == terminal.EventQuit || event.Command == ":quit" {
						quit()
					}
				}
			}()
			screen.New(device).Say(ticket.Dim, "tickets are asked here as they come; Ctrl-C leaves the rest pending")
			return hub.Approve(ctx, device, *once)
		})
	}
	return cmd
}

func ticketsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "tickets", Short: "List the tickets that wait for a decision", Args: cobra.NoArgs}
	findHub := hubFlags(cmd)
	only := cmd.Flags().String("lock", "", "list this lock's alone")
	asJSON := cmd.Flags().Bool("json", false, "print one line of JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		hub, err := findHub()
		if err != nil {
			return err
		}
		queue, err := hub.Queue(cmd.Context(), 0)
		if err != nil {
			return err
		}
		queue.Tickets = slices.DeleteFunc(queue.Tickets, func(item server.Item) bool {
			return *only != "" && item.Instance != *only
		})
		if *asJSON {
			return terminal.PrintJSON(cmd.OutOrStdout(), queue)
		}
		if len(queue.Tickets) == 0 {
			cli.Say(cmd, "no ticket is pending")
			return nil
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		_, _ = fmt.Fprintln(table, "TICKET\tRISK\tAGE\tASKS FOR (literals masked)")
		for _, item := range queue.Tickets {
			t, err := protocol.ParseTicket(item.Ticket)
			if err != nil {
				return err
			}
			_, _ = fmt.Fprintf(table, "%s/%s\t%s\t%s\t%s\n",
				item.Instance, item.ID, item.Risk, time.Since(item.Created.Time).Round(time.Second), summary(t))
		}
		return table.Flush()
	}
	return cmd
}

func summary(t *protocol.Ticket) string {
	lines := t.Screen.Body
	gap := slices.Index(lines, "")
	if t.Kind == protocol.KindConnect {
		lines = []string{t.Screen.Header}
	} else if gap > 0 {
		lines = lines[:gap]
	}
	return terminal.Clip(strings.Join(strings.Fields(strings.Join(lines, " ")), " "), summaryWidth)
}

func withdrawCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "withdraw LOCK/TICKET...",
		Short: "Take pending tickets back; their agents are told, and nothing runs",
		Args:  cobra.MinimumNArgs(1),
	}
	findHub := hubFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if slices.ContainsFunc(args, func(arg string) bool { return strings.Count(strings.Trim(arg, "/"), "/") != 1 }) {
			return usageError{errors.New("name each ticket as `lox tickets` does: LOCK/TICKET")}
		}
		hub, err := findHub()
		if err != nil {
			return err
		}
		for _, arg := range args {
			instance, id, _ := strings.Cut(strings.Trim(arg, "/ "), "/")
			if failure := hub.Withdraw(cmd.Context(), instance, strings.ToUpper(id)); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", arg, failure))
			} else {
				cli.Say(cmd, "%s is withdrawn", arg)
			}
		}
		return err
	}
	return cmd
}
