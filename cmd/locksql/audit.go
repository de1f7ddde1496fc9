package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/cli"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

func auditCommand() *cobra.Command {
	return cli.Group("audit", "Read and check the audit log",
		auditShowCommand(), auditSummaryCommand(), auditVerifyCommand())
}

// logFlag adds --log, and returns how to find the file that it selects.
func logFlag(cmd *cobra.Command) func() (string, error) {
	path := cmd.Flags().String("log", "", "the audit log (default: this account's)")
	return func() (string, error) {
		if *path != "" {
			return *path, nil
		}
		return audit.DefaultPath()
	}
}

func auditVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verify",
		Short:   "Find edited, removed or reordered records",
		Example: "  locksql audit verify\n  locksql audit verify --log audit.log.1 --log audit.log",
		Args:    cobra.NoArgs,
	}
	paths := cmd.Flags().StringArray(
		"log", nil, "the audit log; repeat for rotated files kept elsewhere, oldest first (default: this account's)")
	expect := cmd.Flags().String("expect", "", "a hash that an earlier run printed, which must still be in the chain")
	asJSON := cmd.Flags().Bool("json", false, "print one line of JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if len(*paths) == 0 {
			path, err := audit.DefaultPath()
			if err != nil {
				return err
			}
			*paths = []string{path}
		}
		if len(*paths) == 1 {
			*paths = audit.Files((*paths)[0])
		}
		report, err := audit.Verify(strings.ToLower(strings.TrimSpace(*expect)), *paths...)
		if err != nil {
			return err
		}
		if *asJSON {
			err = terminal.PrintJSON(cmd.OutOrStdout(), report)
		} else {
			printReport(cmd.OutOrStdout(), report)
		}
		if err == nil && !report.OK {
			return exitCode(exitFailed)
		}
		return err
	}
	return cmd
}

func printReport(out io.Writer, report *audit.Report) {
	for _, note := range report.Notes {
		printLine(out, ticket.Normal, "note: "+note.String())
	}
	for _, problem := range report.Problems {
		printLine(out, ticket.Danger, problem.String())
	}
	records := terminal.Count(report.Records, "record")
	if !report.OK {
		printLine(out, ticket.Danger, "FAILED: "+terminal.Count(report.ProblemCount, "problem")+" in "+records)
		return
	}
	terminal.Say(out, "ok: %s, chain intact", records)
	if report.Records > 0 {
		printLine(out, ticket.Normal, "last hash: "+report.LastHash)
	}
	if report.Checkpoint == 0 {
		terminal.Say(out, "there is no checkpoint beside this log, so records cut from its end would not show")
	}
}

func auditShowCommand() *cobra.Command {
	var filter audit.Filter
	cmd := &cobra.Command{
		Use:     "show",
		Short:   "Print records, oldest first",
		Example: "  locksql audit show --last 20\n  locksql audit show --event denied,refused --since 2h --profile prod",
		Args:    cobra.NoArgs,
	}
	logPath := logFlag(cmd)
	events := cmd.Flags().StringSlice("event", nil, "only these events")
	periodFlags(cmd, &filter)
	cmd.Flags().StringVar(&filter.Class, "class", "", "only statements of this class: read, write, ddl or admin")
	cmd.Flags().StringVar(&filter.Ticket, "ticket", "", "only this ticket")
	cmd.Flags().StringVar(&filter.Grant, "grant", "", "only this grant")
	cmd.Flags().StringVar(&filter.Code, "code", "", "only this refusal code")
	cmd.Flags().StringVar(&filter.Contains, "contains", "", "only records that hold this text, in any letter case")
	cmd.Flags().IntVar(&filter.Last, "last", 0, "only the last so many")
	asJSON := cmd.Flags().Bool("json", false, "print each record as a line of JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range *events {
			event := audit.Event(strings.ToLower(strings.TrimSpace(name)))
			if !slices.Contains(audit.Events(), event) {
				return usageError(fmt.Errorf("--event takes %s", files.Alternatives(audit.Events())))
			}
			filter.Events = append(filter.Events, event)
		}
		if filter.Last < 0 || filter.Last > audit.MaxLast {
			return usageError(fmt.Errorf("--last takes 0 (all) to %d", audit.MaxLast))
		}
		if filter.Class != "" && new(syntax.Tier).UnmarshalText([]byte(strings.ToLower(filter.Class))) != nil {
			return usageError(errors.New("--class takes read, write, ddl or admin"))
		}
		filter.Code, filter.Class = strings.ToUpper(filter.Code), strings.ToUpper(filter.Class)
		path, err := logPath()
		if err != nil {
			return err
		}
		return showRecords(cmd, path, filter, *asJSON)
	}
	return cmd
}

func periodFlags(cmd *cobra.Command, filter *audit.Filter) {
	cmd.Flags().StringVar(&filter.Profile, "profile", "", "only this profile")
	cmd.Flags().Var(moment{&filter.Since}, "since", "from this time on: "+momentForms)
	cmd.Flags().Var(moment{&filter.Until}, "until", "before this time")
}

func auditSummaryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "summary",
		Short:   "Tell what each agent did in a period, by default the last 24 hours",
		Example: "  locksql audit summary\n  locksql audit summary --since 2026-03-01 --profile prod",
		Args:    cobra.NoArgs,
	}
	var filter audit.Filter
	periodFlags(cmd, &filter)
	logPath, asJSON := logFlag(cmd), cmd.Flags().Bool("json", false, "print one line of JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		path, err := logPath()
		if err != nil {
			return err
		}
		if filter.Since.IsZero() {
			filter.Since = cmp.Or(filter.Until, time.Now()).Add(-24 * time.Hour)
		}
		summary, err := audit.Summarise(path, filter)
		if err != nil {
			return err
		}
		if *asJSON {
			return terminal.PrintJSON(cmd.OutOrStdout(), summary)
		}
		for _, text := range summary.Lines(time.Local) {
			printLine(cmd.OutOrStdout(), ticket.Normal, text)
		}
		return nil
	}
	return cmd
}

func showRecords(cmd *cobra.Command, path string, filter audit.Filter, asJSON bool) error {
	out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
	var damaged int64
	unreadable, err := audit.Select(path, filter, func(line []byte) error {
		if asJSON {
			_, _ = out.Write(terminal.AppendEscapeJSON(out.AvailableBuffer(), bytes.TrimSpace(line)))
			return out.WriteByte('\n')
		}
		entry, decodeErr := audit.ParseEntry(line)
		if decodeErr != nil {
			damaged++
			return nil //nolint:nilerr // One damaged record must not hide the rest.
		}
		var err error
		for _, text := range entry.Lines(time.Local) {
			_, err = out.Write(append(terminal.AppendEscape(out.AvailableBuffer(), text), '\n'))
		}
		return err
	})
	err = errors.Join(err, out.Flush())
	skipped := unreadable + damaged
	if skipped > 0 {
		terminal.Say(cmd.ErrOrStderr(), "skipped %s; see `locksql audit verify`", terminal.Count(skipped, "unreadable line"))
	}
	return err
}

const momentForms = "an age (90m), a local date (2026-03-01), a local time (2026-03-01 14:00) or RFC 3339"

// moment is a flag that holds a time.
type moment struct{ at *time.Time }

func (moment) String() string { return "" }
func (moment) Type() string   { return "time" }

func (m moment) Set(text string) error {
	if age, err := time.ParseDuration(text); err == nil {
		*m.at = time.Now().Add(-age.Abs())
		return nil
	}
	for _, layout := range []string{
		time.DateOnly, "2006-01-02 15:04", "2006-01-02T15:04", time.DateTime, "2006-01-02T15:04:05", time.RFC3339,
	} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			*m.at = at
			return nil
		}
	}
	return errors.New("want " + momentForms)
}
