package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/internal/cli"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
)

func tablesCommand() *cobra.Command {
	var params api.TablesRequest
	cmd := relayCommand(&cobra.Command{
		Use:     "tables [PATTERN]",
		Short:   "List tables and views",
		Example: "  locksql tables\n  locksql tables 'order*' --offset 200",
		Args:    cobra.MaximumNArgs(1),
	}, rpc.MethodTables, func(args []string) api.TablesRequest {
		params.Pattern = strings.Join(args, "")
		return params
	})
	databaseFlag(cmd, &params.DB)
	cmd.Flags().IntVar(&params.Offset, "offset", 0, "how many to skip")
	cmd.Flags().IntVar(&params.Limit, "limit", 0, "how many to list (default 200, at most 1000)")
	return cmd
}

func searchCommand() *cobra.Command {
	var db string
	cmd := relayCommand(&cobra.Command{
		Use:     "search WORD...",
		Short:   "Find tables by their names, their columns and their comments",
		Example: "  locksql search iban\n  locksql search refunds by sales region",
		Args:    cobra.MinimumNArgs(1),
	}, rpc.MethodSearch, func(args []string) api.SearchRequest {
		return api.SearchRequest{DB: db, Text: strings.Join(args, " ")}
	})
	databaseFlag(cmd, &db)
	return cmd
}

func describeCommand() *cobra.Command {
	var db string
	cmd := relayCommand(&cobra.Command{
		Use:     "describe TABLE...",
		Short:   "Show tables' columns and their classes, with sizes, keys, indexes, checks and triggers",
		Example: "  locksql describe customers orders\n  locksql describe --json sales.orders",
		Args:    cobra.MinimumNArgs(1),
	}, rpc.MethodDescribe, func(args []string) api.DescribeRequest {
		return api.DescribeRequest{DB: db, Table: strings.Join(args, ",")}
	})
	databaseFlag(cmd, &db)
	return cmd
}

func piiCommand() *cobra.Command {
	return cli.Group("pii", "List the rules on personal data, or add a mask",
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
