package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/hub/web"
	"github.com/locksql/locksql/hub/workspace"
	"github.com/locksql/locksql/internal/cli"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/terminal"
)

// webOptions are the flags that serve the page.
type webOptions struct {
	web.Options
	on               bool
	certificate, key string
}

func webFlags(cmd *cobra.Command) *webOptions {
	o, flags := &webOptions{}, cmd.Flags()
	flags.BoolVar(&o.on, "web", false, "also serve the page, on localhost")
	flags.StringVar(&o.URL, "web-url", "", "serve the page at this `URL`, as https://HOST:PORT for a phone")
	flags.StringVar(&o.Listen, "web-listen", "", "the address behind --web-url (default: its port, on every interface)")
	flags.StringVar(&o.certificate, "tls-cert", "", "the certificate, in PEM; a renewed one is picked up")
	flags.StringVar(&o.key, "tls-key", "", "its private key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return o
}

// load reads the certificate into TLS, and returns the page's options, or nil for no page.
func (o *webOptions) load() (_ *web.Options, err error) {
	if o.certificate != "" {
		if o.TLS, err = followCertificate(o.certificate, o.key); err != nil {
			return nil, usageError{err}
		}
	}
	if !o.on && o.URL+o.Listen == "" {
		return nil, nil
	}
	if err := o.Check(); err != nil {
		return nil, usageError{err}
	}
	return &o.Options, nil
}

// passkeyCommand manages the passkeys of the hub whose folder findData returns.
func passkeyCommand(findData func() (server.Data, error)) *cobra.Command {
	group := cli.Group("passkey", "Enrol, list and remove the page's passkeys")
	add := func(use, short string, run func(out io.Writer, store web.Store, name string) error) *cobra.Command {
		cmd := &cobra.Command{
			Use: use, Short: short, Args: cobra.ExactArgs(strings.Count(use, " ")),
			RunE: func(cmd *cobra.Command, args []string) error {
				data, err := findData()
				if err != nil {
					return err
				}
				return run(cmd.OutOrStdout(), web.StoreOf(data), strings.TrimSpace(strings.Join(args, "")))
			},
		}
		group.AddCommand(cmd)
		return cmd
	}
	var locks []string
	add("add NAME", "Print a link that enrols a passkey, once, within 15 minutes",
		func(out io.Writer, store web.Store, name string) error { return invite(out, store, name, locks) },
	).Flags().StringSliceVar(&locks, "lock", nil, "the locks that it may see and decide (default: all)")
	add("list", "List the passkeys", listPasskeys)
	add("remove NAME", "Forget a passkey, and end its sign-ins", func(_ io.Writer, store web.Store, name string) error {
		return store.Remove(name)
	})
	return group
}

func invite(out io.Writer, store web.Store, name string, locks web.Reach) error {
	link, err := store.Invite(name, locks)
	if err != nil {
		return err
	}
	device := terminal.OpenOutput(out)
	device.Show(terminal.Message{Lines: web.LinkLines(link)})
	return device.Close()
}

func listPasskeys(out io.Writer, store web.Store, _ string) error {
	passkeys, err := store.Passkeys()
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NAME\tHOST\tENROLLED\tLAST USED\tLOCKS")
	for _, key := range passkeys {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", key.Name, key.Host, key.Enrolled.Local().Format(time.DateOnly),
			key.Used.Local().Format(time.DateTime), cmp.Or(strings.Join(key.Locks, ","), "all"))
	}
	return table.Flush()
}

// projectPasskeyCommand is passkeyCommand for a project's `lox run`.
func projectPasskeyCommand() *cobra.Command {
	var dir string
	cmd := passkeyCommand(func() (server.Data, error) {
		project, err := files.FindProject(dir)
		if err == nil {
			_, err = workspace.Require(project)
		}
		if err != nil {
			return "", err
		}
		return server.DataOf(project)
	})
	cmd.PersistentFlags().StringVar(&dir, "project", "", projectUsage)
	return cmd
}
