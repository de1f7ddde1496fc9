package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/cli"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

func configCommand() *cobra.Command {
	return cli.Group("config", "Share profiles and PII rules with a team", configExportCommand(), configImportCommand())
}

// scopeFlag adds --project, and returns how to find the scope that it selects.
func scopeFlag(cmd *cobra.Command) func() (files.Project, error) {
	inProject := cmd.Flags().Bool(
		"project", false, "use the files of the project that holds the working directory, not your own")
	return func() (files.Project, error) {
		if !*inProject {
			return files.Project{}, nil
		}
		return files.ChooseProject("")
	}
}

func configExportCommand() *cobra.Command {
	var options policy.ExportOptions
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Write profiles and their rule sets as JSON, with no secret, local file or command",
		Example: "  locksql config export --project --output team.json",
		Args:    cobra.NoArgs,
	}
	scope := scopeFlag(cmd)
	cmd.Flags().StringArrayVar(&options.Profiles, "profile", nil, "a profile to export; repeat for several (default: all)")
	cmd.Flags().BoolVar(&options.NoRules, "no-pii", false, "leave the rule sets out")
	cmd.Flags().BoolVar(&options.IncludeUser, "include-user", false, "keep each profile's database user")
	output := cmd.Flags().String("output", "", "the file to write, with mode 0600 (default: standard output)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if options.Scope, err = scope(); err != nil {
			return usageError(err)
		}
		data, warnings, err := policy.Export(options)
		for _, warning := range warnings {
			printLine(cmd.ErrOrStderr(), ticket.Warning, warning)
		}
		if err != nil {
			return usageError(err)
		}
		if *output == "" || *output == "-" {
			_, err = cmd.OutOrStdout().Write(data)
			return err
		}
		if err := (files.Path{Base: filepath.Dir(*output), Name: filepath.Base(*output)}).Write(data, 0o600); err != nil {
			return err
		}
		// Write keeps the mode of a file that it replaces.
		return os.Chmod(*output, 0o600)
	}
	return cmd
}

func configImportCommand() *cobra.Command {
	var options policy.ImportOptions
	cmd := &cobra.Command{
		Use:   "import FILE|-",
		Short: "Merge an exported file into your config, all of it or none",
		Example: "  locksql config import team.json --dry-run\n" +
			"  locksql config import team.json --local prod.tls_ca=~/certs/rds.pem",
		Args: cobra.ExactArgs(1),
	}
	scope := scopeFlag(cmd)
	cmd.Flags().StringArrayVar(&options.Profiles, "profile", nil, "a profile to import; repeat for several (default: all)")
	cmd.Flags().StringArrayVar(&options.Local, "local", nil,
		"your own file or user for a profile, as NAME.KEY=VALUE; repeat for several")
	cmd.Flags().BoolVar(&options.Replace, "replace", false,
		"drop your other profiles, and replace the rule sets instead of merging them")
	cmd.Flags().BoolVar(&options.AllowLoosen, "allow-loosen", false, "accept changes that loosen a policy")
	dryRun := cmd.Flags().Bool("dry-run", false, "show the changes and write nothing")
	yes := cmd.Flags().Bool("yes", false, "do not ask before writing")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if options.Scope, err = scope(); err != nil {
			return usageError(err)
		}
		name, data, err := readInput(cmd, args[0])
		if err != nil {
			return usageError(err)
		}
		plan, err := policy.PlanImport(name, data, options)
		if err != nil {
			return usageError(err)
		}
		for _, line := range plan.Lines {
			printLine(cmd.OutOrStdout(), line.Tone, line.Text)
		}
		switch err := plan.Check(); {
		case err != nil:
			return err
		case len(plan.Files()) == 0:
			cli.Say(cmd, "nothing to write")
			return nil
		case *dryRun:
			printLine(cmd.OutOrStdout(), ticket.Normal, "dry run: would write "+strings.Join(plan.Files(), ", "))
			return nil
		case !*yes:
			if err := confirmImport(cmd, args[0] == "-"); err != nil {
				return err
			}
		}
		return applyImport(cmd, plan)
	}
	return cmd
}

// readInput reads a file or, for "-", standard input. It returns the name that errors should use.
func readInput(cmd *cobra.Command, path string) (name string, data []byte, err error) {
	name, source := "standard input", cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return path, nil, err
		}
		defer file.Close()
		name, source = path, file
	}
	data, err = files.ReadAll(name, source)
	return name, data, err
}

func confirmImport(cmd *cobra.Command, inputIsUsed bool) error {
	if inputIsUsed || !isTerminal(cmd.InOrStdin()) {
		return usageError(errors.New("there is no terminal to ask on, so nothing was written; pass --yes"))
	}
	_, _ = fmt.Fprint(cmd.OutOrStdout(), "Import these changes? [y/N] ")
	answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	if !ticket.IsYes(strings.TrimSpace(answer)) {
		return errors.New("nothing was written")
	}
	return nil
}

func applyImport(cmd *cobra.Command, plan *policy.Import) error {
	log, err := audit.OpenDefault()
	if err != nil {
		return err
	}
	if err := errors.Join(plan.Apply(log.AppendSynced), log.Close()); err != nil {
		return err
	}
	for _, path := range plan.Files() {
		printLine(cmd.OutOrStdout(), ticket.Normal, "wrote "+path)
	}
	cli.Say(cmd, "Replaced files are kept as *.bak. The console reviews whatever loosens; "+
		"`locksql doctor` checks the result.")
	return nil
}

func isTerminal[T any](stream T) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// printLine escapes a line, and shows danger in red where colour is welcome.
func printLine(out io.Writer, tone ticket.Tone, text string) {
	text = terminal.Escape(text)
	if tone == ticket.Danger && isTerminal(out) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		text = "\x1b[1;31m" + text + "\x1b[0m"
	}
	_, _ = fmt.Fprintln(out, text)
}
