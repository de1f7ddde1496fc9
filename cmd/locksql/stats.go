package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/analyzer"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/terminal"
)

func statsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stats",
		Short:   "Count the refusals in the audit log",
		Example: "  locksql stats --top 10\n  locksql stats --export > refusals.json",
		Args:    cobra.NoArgs,
	}
	logPath := logFlag(cmd)
	top := cmd.Flags().Int("top", 20, "how many tokens to list; 0 for all")
	export := cmd.Flags().Bool("export", false, "print JSON that holds no name, value, host or time")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *top < 0 {
			return usageError(errors.New("--top takes 0 or more"))
		}
		path, err := logPath()
		if err != nil {
			return err
		}
		if *export {
			return exportStats(cmd.OutOrStdout(), path)
		}
		stats, err := audit.CountRefusals(path)
		if err != nil {
			return err
		}
		return printStats(cmd.OutOrStdout(), stats, *top)
	}
	return cmd
}

func exportStats(out io.Writer, path string) error {
	stats, err := audit.ExportRefusals(path, analyzer.KnownFunction)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(stats)
}

func printStats(out io.Writer, stats *audit.Stats, top int) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, terminal.Count(stats.Refusals, "refusal"))
	if len(stats.Codes) > 0 {
		_, _ = fmt.Fprintln(table, "\ncount\tcode")
	}
	for _, row := range stats.Codes {
		_, _ = fmt.Fprintf(table, "%d\t%s\n", row.Count, row.Code)
	}
	if len(stats.Constructs) > 0 {
		_, _ = fmt.Fprintln(table, "\ncount\tcode\ttoken")
	}
	for i, row := range stats.Constructs {
		if i == top && top > 0 {
			_, _ = fmt.Fprintf(table, "and %d more; --top 0 lists all\n", len(stats.Constructs)-top)
			break
		}
		_, _ = fmt.Fprintf(table, "%d\t%s\t%s\n", row.Count, row.Code, terminal.Escape(row.Construct))
	}
	return table.Flush()
}
