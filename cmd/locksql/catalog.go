package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

func tablesCommand() *cobra.Command {
	var params api.TablesRequest
	cmd := &cobra.Command{
		Use:     "tables [PATTERN]",
		Short:   "List tables and views",
		Example: "  locksql tables\n  locksql tables 'order*' --offset 200",
		Args:    cobra.MaximumNArgs(1),
	}
	remote := clientFlags(cmd)
	databaseFlag(cmd, &params.DB)
	cmd.Flags().IntVar(&params.Offset, "offset", 0, "how many to skip")
	cmd.Flags().IntVar(&params.Limit, "limit", 0, "how many to list (default 200, at most 1000)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			params.Pattern = args[0]
		}
		return call(cmd, remote, rpc.MethodTables, params)
	}
	return cmd
}

func describeCommand() *cobra.Command {
	var params api.DescribeRequest
	cmd := &cobra.Command{
		Use:     "describe TABLE",
		Short:   "Show a table's columns, their classes, its keys and indexes",
		Example: "  locksql describe customers\n  locksql describe --json sales.orders",
		Args:    cobra.ExactArgs(1),
	}
	remote := clientFlags(cmd)
	databaseFlag(cmd, &params.DB)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		params.Table = args[0]
		return call(cmd, remote, rpc.MethodDescribe, params)
	}
	return cmd
}

func piiCommand() *cobra.Command {
	return commandGroup("pii", "List the rules on personal data, or add a mask",
		piiListCommand(),
		relayCommand(&cobra.Command{
			Use:     "add SCHEMA.TABLE.COLUMN",
			Short:   "Mask a column at once",
			Example: "  locksql pii add public.customers.nickname\n  locksql pii add '*.*.iban'",
			Args:    cobra.ExactArgs(1),
		}, rpc.MethodPIIAdd, func(args []string) rpc.PIIAddParams { return rpc.PIIAddParams{Pattern: args[0]} }),
	)
}

func piiListCommand() *cobra.Command {
	var params api.RulesRequest
	cmd := relayCommand(&cobra.Command{
		Use: "list [PATTERN]", Short: "List the rules in force, and flag the dead ones", Args: cobra.MaximumNArgs(1),
	}, rpc.MethodPIIList, func(args []string) api.RulesRequest {
		params.Pattern = strings.Join(args, "")
		return params
	})
	cmd.Flags().IntVar(&params.Offset, "offset", 0, "how many to skip")
	cmd.Flags().IntVar(&params.Limit, "limit", 0, "how many to list (default: as many as fit in max_output_bytes)")
	return cmd
}
