package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/hub/workspace"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/rpc"
	"github.com/locksql/locksql/proxy/socket"
)

// remote is the console that a client command talks to, and how it prints the answer.
type remote struct {
	project, profile, instance string
	asJSON                     bool
}

func targetFlags(cmd *cobra.Command) *remote {
	r := &remote{}
	cmd.Flags().StringVar(&r.project, "project", "", "the project's directory (default: found from the working directory)")
	cmd.Flags().StringVar(&r.profile, "profile", "", "the profile (default: the only one)")
	_ = cmd.MarkFlagDirname("project")
	_ = cmd.RegisterFlagCompletionFunc(
		"profile", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			_, profiles, _ := r.locate()
			return profiles, cobra.ShellCompDirectiveNoFileComp
		})
	return r
}

// lockFlags is targetFlags for a command that talks to a console, which lox may know by another name.
func lockFlags(cmd *cobra.Command) *remote {
	r := targetFlags(cmd)
	cmd.Flags().StringVar(&r.instance, "instance", "", "the lock, as lox names it (default: $LOCKSQL_INSTANCE, else any)")
	return r
}

func clientFlags(cmd *cobra.Command) *remote {
	r := lockFlags(cmd)
	cmd.Flags().BoolVar(&r.asJSON, "json", false, "print one line of JSON")
	return r
}

// gateway is nil unless LOCKSQL_URL is set.
func (r *remote) gateway() (*rpc.Gateway, error) {
	return rpc.EnvironmentGateway(cmp.Or(r.instance, os.Getenv("LOCKSQL_INSTANCE")))
}

func (r *remote) client() *rpc.Client {
	gateway, err := r.gateway()
	switch {
	case err != nil:
		return &rpc.Client{Locate: func() (files.Project, []string, error) { return files.Project{}, nil, err }}
	case gateway != nil:
		return gateway.Client()
	}
	return &rpc.Client{Locate: r.locate}
}

func (r *remote) locate() (files.Project, []string, error) {
	dir := r.project
	if strings.HasPrefix(dir, "${") {
		dir = "" // an editor that did not expand its workspace variable
	}
	project, err := files.FindProject(dir)
	if err != nil {
		return project, nil, err
	}
	instance := cmp.Or(r.instance, os.Getenv("LOCKSQL_INSTANCE"))
	if instance != "" {
		locks, err := workspace.Read(project)
		if err != nil {
			return project, nil, err
		}
		profile, err := locks.Profile(instance)
		return project, []string{profile}, err
	}
	config, err := policy.Load(project)
	if err != nil {
		// A console keeps serving its approved policy while the file is broken.
		running := socket.Profiles(project)
		if len(running) > 0 {
			return project, running, nil
		}
		return project, nil, err
	}
	return project, config.Names(), nil
}

func (r *remote) print(cmd *cobra.Command, answer rpc.Answer) error {
	if r.asJSON {
		_, err := cmd.OutOrStdout().Write(append(terminal.AppendEscapeJSON(nil, answer.Object), '\n'))
		return err
	}
	text, err := answer.Text()
	if err != nil {
		return err
	}
	if answer.Untrusted() {
		_, _ = fmt.Fprintln(cmd.ErrOrStderr(), api.Notice)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), text)
	return err
}

func call[P any](cmd *cobra.Command, r *remote, method rpc.Method, params P) error {
	return rpc.Call(cmd.Context(), r.client(), r.profile, method, params, func(answer rpc.Answer) error {
		return r.print(cmd, answer)
	})
}

// relayCommand completes a command that has no flags of its own.
func relayCommand[P any](cmd *cobra.Command, method rpc.Method, params func(args []string) P) *cobra.Command {
	r := clientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return call(cmd, r, method, params(args)) }
	return cmd
}

func noParams([]string) rpc.NoParams { return rpc.NoParams{} }
