package main

import (
	"errors"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/cobra"

	"github.com/locksql/locksql/proxy/rpc"
)

const defaultWait = 5 * time.Minute

func waitFlag(cmd *cobra.Command) *time.Duration {
	return cmd.Flags().Duration("wait", defaultWait, "how long to wait for the human before answering pending")
}

func databaseFlag(cmd *cobra.Command, db *string) {
	cmd.Flags().StringVar(db, "db", "", "the database (default: the profile's)")
}

func intentFlag(cmd *cobra.Command, intent *string) {
	cmd.Flags().StringVar(intent, "intent", "", "one line that tells the human why")
}

// statementFlags declares the flags of plan and query, and returns what reads the statement.
func statementFlags(cmd *cobra.Command) func(argument string) (rpc.PlanParams, error) {
	var params rpc.PlanParams
	databaseFlag(cmd, &params.DB)
	intentFlag(cmd, &params.Intent)
	cmd.Flags().BoolVar(&params.Unmask, "unmask", false, "ask for clear values; the console must allow it")
	return func(argument string) (rpc.PlanParams, error) {
		params.SQL, params.Requester = argument, rpc.EnvironmentRequester("")
		if argument == "-" {
			input, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), rpc.MaxRequest))
			if err != nil {
				return params, err
			}
			params.SQL = strings.TrimPrefix(string(input), "\ufeff")
		}
		if !utf8.ValidString(params.SQL) {
			return params, usageError(errors.New("the statement is not UTF-8 text"))
		}
		return params, nil
	}
}

func queryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query SQL|-",
		Short: "Check a statement, get it approved and run it",
		Long: "Plans and runs in one step. Comments are blanked, a read with no LIMIT gets one,\n" +
			"and SHOW TABLES and DESCRIBE are answered from the catalog.",
		Example: `  locksql query "SELECT country, count(*) FROM customers GROUP BY country"
  locksql query --json --intent "weekly report" - < report.sql`,
		Args: cobra.ExactArgs(1),
	}
	remote, statement, wait := clientFlags(cmd), statementFlags(cmd), waitFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		params, err := statement(args[0])
		if err != nil {
			return err
		}
		return call(cmd, remote, rpc.MethodQuery, rpc.QueryParams{PlanParams: params, WaitMS: wait.Milliseconds()})
	}
	return cmd
}

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plan SQL|-",
		Short:   "Check and weigh a statement without running it",
		Long:    "Takes the statement exactly as written. The plan id is good for one run within 10 minutes.",
		Example: `  locksql plan --intent "find late orders" "SELECT id FROM orders WHERE status = 'late' LIMIT 20"`,
		Args:    cobra.ExactArgs(1),
	}
	remote, statement := clientFlags(cmd), statementFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		params, err := statement(args[0])
		if err != nil {
			return err
		}
		return call(cmd, remote, rpc.MethodPlan, params)
	}
	return cmd
}

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "run PLAN_ID|TICKET",
		Short:   "Run a plan, or resume a pending ticket",
		Example: "  locksql run --wait 30s 01JGKXM6V3S1Q8Z4T0B7N5C2WD",
		Args:    cobra.ExactArgs(1),
	}
	remote, wait := clientFlags(cmd), waitFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return call(cmd, remote, rpc.MethodRun, rpc.RunParams{
			PlanID: args[0], WaitMS: wait.Milliseconds(), Requester: rpc.EnvironmentRequester(""),
		})
	}
	return cmd
}

func grantCommand() *cobra.Command {
	var params rpc.GrantParams
	cmd := &cobra.Command{
		Use:   "grant TABLE...|TICKET",
		Short: "Ask once for many reads of some tables",
		Long: "The grant is this agent's if LEA_AGENT_TOKEN is set, and otherwise the account's.\n" +
			"What is left out, or too high, becomes the profile's limit.",
		Example: `  locksql grant --duration 30m --intent "debug the invoice totals" orders order_items`,
		Args:    cobra.MinimumNArgs(1),
	}
	remote, wait := clientFlags(cmd), waitFlag(cmd)
	databaseFlag(cmd, &params.DB)
	intentFlag(cmd, &params.Intent)
	cmd.Flags().StringVar(&params.Duration, "duration", "", "how long the grant lasts, such as 30m")
	cmd.Flags().Int64Var(&params.Statements, "statements", 0, "how many statements it may run")
	cmd.Flags().Int64Var(&params.Rows, "rows", 0, "how many rows it may return")
	cmd.Flags().Int64Var(&params.Bytes, "bytes", 0, "how many bytes it may return")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		params.WaitMS, params.Requester = wait.Milliseconds(), rpc.EnvironmentRequester("")
		if _, err := ulid.ParseStrict(args[0]); err == nil && len(args) == 1 {
			params.Ticket = args[0]
		} else {
			params.Tables = args
		}
		return call(cmd, remote, rpc.MethodGrant, params)
	}
	return cmd
}
