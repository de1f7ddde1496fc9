package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/hub/operator"
	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/hub/web"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/cli"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy/socket"
)

type hubOptions struct {
	data, address, socket string
	plainHTTP, manual     bool
	page                  *webOptions
}

func hubCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Run a hub alone, for consoles on other machines",
		Long: "Every process of this account can decide its tickets, so run it where no agent does. " +
			"`lox approve` decides them.",
		Example: "  lox hub add sql-prod \"$KEY\"      # KEY comes from locksql hub-key --instance sql-prod\n" +
			"  lox hub key > hub.pub            # for the console's --hub-key-file\n" +
			"  lox hub --listen :8443 --tls-cert hub.crt --tls-key hub.key",
		Args: cobra.NoArgs,
	}
	o, flags := &hubOptions{page: webFlags(cmd)}, cmd.Flags()
	cmd.PersistentFlags().StringVar(&o.data, "data", "", "the hub's folder (default: in this account's state)")
	flags.StringVar(&o.address, "listen", "127.0.0.1:8443", "the address for consoles")
	flags.StringVar(&o.socket, "socket", "", "the deciding socket (default: where lox approve looks)")
	flags.BoolVar(&o.plainHTTP, "plain-http", false, "serve a private network without TLS")
	flags.BoolVar(&o.manual, "manual", false, "keep every console in manual mode: every statement asks")
	cmd.MarkFlagsMutuallyExclusive("tls-cert", "plain-http")
	cmd.RunE = o.withData(o.serve)
	cmd.AddCommand(
		passkeyCommand(o.findData),
		&cobra.Command{
			Use: "key", Short: "Print the public key that consoles pin", Args: cobra.NoArgs, RunE: o.withData(printHubKey),
		},
		&cobra.Command{
			Use: "add NAME KEY", Short: "Pin a console's key", Args: cobra.ExactArgs(2), RunE: o.withData(pinLock),
		},
		&cobra.Command{
			Use: "remove NAME", Short: "Stop serving a console, and end its tickets",
			Args: cobra.ExactArgs(1), RunE: o.withData(unpinLock),
		},
	)
	return cmd
}

func (o *hubOptions) withData(run func(*cobra.Command, server.Data, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		data, err := o.findData()
		if err != nil {
			return err
		}
		return run(cmd, data, args)
	}
}

func (o *hubOptions) findData() (server.Data, error) {
	standard, err := server.DataOf(files.Project{})
	if err != nil {
		return "", err
	}
	dir, err := filepath.Abs(cmp.Or(o.data, string(standard)))
	if err != nil {
		return "", err
	}
	return server.Data(dir), server.Data(dir).Create()
}

func printHubKey(cmd *cobra.Command, data server.Data, _ []string) error {
	key, err := data.Key()
	if err == nil {
		cli.Say(cmd, "%s", protocol.FormatKey(protocol.Public(key)))
	}
	return err
}

func pinLock(cmd *cobra.Command, data server.Data, args []string) error {
	key, err := protocol.ParseKey(args[1])
	if err = errors.Join(protocol.CheckInstance(args[0]), err); err != nil {
		return usageError{err}
	}
	err = data.ChangeLocks(func(locks server.Locks) error {
		old, pinned := locks[args[0]]
		if pinned && string(old) != string(key) {
			return fmt.Errorf("%s has another key: `lox hub remove %[1]s` first", args[0])
		}
		locks[args[0]] = key
		return nil
	})
	if err == nil {
		cli.Say(cmd, "%s is pinned to %s", args[0], protocol.KeyID(key))
	}
	return err
}

func unpinLock(_ *cobra.Command, data server.Data, args []string) error {
	return data.ChangeLocks(func(locks server.Locks) error {
		if locks[args[0]] == nil {
			return fmt.Errorf("no lock called %q is pinned", args[0])
		}
		delete(locks, args[0])
		return nil
	})
}

func (o *hubOptions) listen() (listener net.Listener, url string, err error) {
	address, err := net.ResolveTCPAddr("tcp", o.address)
	if err != nil {
		return nil, "", usageError{fmt.Errorf("--listen: %w", err)}
	}
	config := o.page.TLS
	if config == nil && !address.IP.IsLoopback() && !o.plainHTTP {
		return nil, "", usageError{
			errors.New("other machines can reach this address: give --tls-cert and --tls-key, " +
				"or --plain-http on a network that you trust"),
		}
	}
	if listener, err = net.ListenTCP("tcp", address); err != nil {
		return nil, "", err
	}
	if config == nil {
		return listener, "http://" + listener.Addr().String(), nil
	}
	return tls.NewListener(listener, config), "https://" + listener.Addr().String(), nil
}

func (o *hubOptions) serve(cmd *cobra.Command, data server.Data, _ []string) error {
	if err := secret.Harden(); err != nil {
		return err
	}
	page, err := o.page.load()
	if err != nil {
		return err
	}
	hub, err := server.Open(data)
	if err != nil {
		return err
	}
	defer hub.Close()
	hub.SetAuto(!o.manual)
	listener, url, err := o.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	path := cmp.Or(o.socket, operator.SocketPath(socket.OwnPlace(), files.Project{}))
	decisions, err := socket.Listen(path, socket.SameUser())
	if err != nil {
		return err
	}
	defer decisions.Close()
	report := func(err error) { terminal.Say(cmd.ErrOrStderr(), "%v", err) }
	decisions.OnTrouble(report)
	mode := "auto"
	if o.manual {
		mode = "manual"
	}
	cli.Say(cmd,
		"Listening on %s in %s mode; `lox approve` decides the tickets, as can any process of this account", url, mode)
	servers, ctx := errgroup.WithContext(cmd.Context())
	if page != nil {
		log, err := audit.Open(data.File("page-audit.log").String())
		if err != nil {
			return err
		}
		defer log.Close()
		output := terminal.OpenOutput(cmd.OutOrStdout())
		defer output.Close()
		served, err := web.Open(web.Config{Options: *page, Hub: hub, Data: data, Audit: log, Say: screen.New(output).Say})
		if err != nil {
			return err
		}
		output.Show(terminal.Message{Lines: served.Invitation(true)})
		servers.Go(func() error { return served.Serve(ctx) })
	}
	servers.Go(func() error { return hub.ServeLocks(ctx, listener, report) })
	servers.Go(func() error { return hub.ServeDecisions(ctx, decisions, func(string) []byte { return nil }) })
	return servers.Wait()
}
