package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/locksql/locksql/proxy/rpc"
)

func exportCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:     "export SQL|-|TICKET",
		Short:   "Write a read's whole masked result to a CSV or JSON Lines file",
		Long:    "No LIMIT is added, and no cell is cut. The file appears, or is replaced, only once it is complete.",
		Example: `  locksql export --output orders.csv "SELECT * FROM orders WHERE placed >= '2026-01-01'"`,
		Args:    cobra.ExactArgs(1),
	}
	remote, statement, wait := clientFlags(cmd), statementFlags(cmd), waitFlag(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "", "the file to write, ending in .csv or .jsonl")
	_ = cmd.MarkFlagRequired("output")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		params := rpc.ExportParams{Format: strings.ToLower(filepath.Ext(output))}
		params.WaitMS = wait.Milliseconds()
		if params.PlanParams, err = statement(args[0]); err != nil {
			return err
		}
		if _, err := ulid.ParseStrict(args[0]); err == nil {
			params.Ticket, params.SQL = args[0], ""
		}
		if params.Format != rpc.CSV && params.Format != rpc.JSONLines {
			return usageError(fmt.Errorf("the file's name must end in %s or %s", rpc.CSV, rpc.JSONLines))
		}
		return export(cmd, remote, params, output)
	}
	return cmd
}

func export(cmd *cobra.Command, remote *remote, params rpc.ExportParams, output string) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if info, err := os.Stat(output); err == nil && !info.Mode().IsRegular() {
		return usageError(fmt.Errorf("%s is not a file", output))
	}
	file, err := os.CreateTemp(filepath.Dir(output), ".locksql-export-")
	if err != nil {
		return usageError(fmt.Errorf("cannot write %s: %w", output, errors.Unwrap(err)))
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }() // both fail once the file is in place
	progress, shown, hasParts := io.Discard, time.Now(), false
	if term.IsTerminal(int(os.Stderr.Fd())) {
		progress = os.Stderr
	}
	const clearLine = "\r\x1b[K"
	defer fmt.Fprint(progress, clearLine)
	client := remote.client()
	client.Part = func(part rpc.Part) error {
		if time.Since(shown) > 100*time.Millisecond {
			shown = time.Now()
			_, _ = fmt.Fprintf(progress, "%s%d rows", clearLine, part.Rows)
		}
		hasParts = true
		_, err := file.Write(part.Data)
		return err
	}
	return rpc.Call(ctx, client, remote.profile, rpc.MethodExport, params, func(answer rpc.Answer) error {
		_, _ = fmt.Fprint(progress, clearLine)
		// A ticket that is pending has sent none, while a result with no rows sends an empty one.
		if hasParts {
			if err := errors.Join(file.Sync(), file.Close()); err != nil {
				return err
			}
			if err := os.Rename(file.Name(), output); err != nil {
				return err
			}
		}
		return remote.print(cmd, answer)
	})
}
