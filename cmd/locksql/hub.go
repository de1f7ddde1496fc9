package main

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/console"
	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/hub/client"
	"github.com/locksql/locksql/hub/link"
	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/internal/system"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/socket"
)

// hubOptions are the flags with which a hub decides a console's tickets.
type hubOptions struct {
	url, keyFile, caFile, instance string
	plainHTTP                      bool
	// supervised says that standard input is the link to the lox that started this console.
	supervised bool
	// door says that descriptor 3 is a socket.Door from that lox.
	door bool
}

func hubFlags(cmd *cobra.Command) *hubOptions {
	h, flags := &hubOptions{}, cmd.Flags()
	flags.StringVar(&h.url, "hub", "", "have the hub at this `URL` decide, in place of the prompt")
	flags.StringVar(&h.keyFile, "hub-key-file", "", "the file that holds the hub's public key")
	flags.StringVar(&h.caFile, "hub-ca-file", "", "the authority of the hub's certificate, in PEM (default: the system's)")
	flags.StringVar(&h.instance, "instance", "", "this console's name at the hub")
	flags.BoolVar(&h.plainHTTP, "hub-plain-http", false, "allow http to a hub on a private network")
	flags.BoolVar(&h.supervised, "supervised", false, "")
	flags.BoolVar(&h.door, "door", false, "")
	_, _ = flags.MarkHidden("supervised"), flags.MarkHidden("door")
	cmd.MarkFlagsRequiredTogether("hub", "hub-key-file", "instance")
	cmd.MarkFlagsMutuallyExclusive("hub", "auto")
	return h
}

// closingDevice is a terminal of this process, or lox's.
type closingDevice interface {
	terminal.Device
	Close() error
}

func (h *hubOptions) openDevice() (closingDevice, error) {
	if !h.supervised {
		return terminal.Open(os.Stdin, os.Stdout)
	}
	conn, err := net.FileConn(os.Stdin)
	if err != nil || h.url == "" {
		return nil, errors.New("--supervised is for lox run")
	}
	return link.Connect(conn)
}

// runConsole runs a console under the approver that the flags name.
func (h *hubOptions) runConsole(ctx context.Context, device terminal.Device, options console.Options) error {
	if h.url+h.keyFile+h.instance == "" {
		return console.Run(ctx, device, options)
	}
	config, err := h.config(options)
	if err != nil {
		return usageError(err)
	}
	// The console's own screen holds the runs that must be drawn before a ticket.
	var human atomic.Pointer[screen.Screen]
	human.Store(screen.New(device))
	options.Listening, config.Say = human.Store, human.Load().Say
	lox, linked := device.(*link.Remote)
	if linked {
		options.Calls = lox.Calls()
	}
	if linked && h.door {
		inherited := os.NewFile(3, "door")
		conn, err := net.FileConn(inherited)
		// The copy is not passed on to the commands that a console runs.
		if err = errors.Join(err, inherited.Close()); err != nil {
			return err
		}
		options.Door = &socket.Door{UnixConn: conn.(*net.UnixConn)}
	}
	config.Waiting = func(t *ticket.Ticket, exact []byte) {
		if linked {
			human.Load().Flush()
			lox.Offer(t.ID, exact)
		} else {
			human.Load().ShowPending(t)
		}
	}
	approver := client.Start(config)
	defer approver.Close()
	options.Approver, options.Instance, options.HubModes = approver, h.instance, approver.Modes()
	if err = console.Run(ctx, device, options); err == nil && h.supervised && ctx.Err() != nil {
		return exitCode(exitFailed) // lox starts again a console that a signal ended
	}
	return err
}

func (h *hubOptions) config(options console.Options) (config client.Config, err error) {
	config.Instance, config.Workspace = h.instance, options.Project.Root
	// Whoever could change these files could approve.
	for _, name := range []string{h.keyFile, h.caFile} {
		if name != "" && options.Isolation.Separated {
			path, err := filepath.Abs(name)
			if err = cmp.Or(err, system.Guarded(path, os.Geteuid())); err != nil {
				return config, fmt.Errorf("an agent could replace %s: %w", name, err)
			}
		}
	}
	if config.URL, err = client.ParseURL(h.url, h.plainHTTP); err != nil {
		return config, fmt.Errorf("--hub: %w", err)
	}
	if config.HubKey, err = protocol.ReadHubKey(h.keyFile); err != nil {
		return config, fmt.Errorf("--hub-key-file: %w", err)
	}
	if h.caFile != "" {
		text, err := os.ReadFile(h.caFile)
		config.Roots = x509.NewCertPool()
		if err == nil && !config.Roots.AppendCertsFromPEM(text) {
			err = errors.New("it holds no certificate in PEM")
		}
		if err != nil {
			return config, fmt.Errorf("--hub-ca-file: %w", err)
		}
	}
	config.Key, err = protocol.LockKey(h.instance)
	return config, err
}

func hubKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "hub-key",
		Short:   "Print the public key with which a console signs its tickets",
		Long:    "Run it in the console's account. The key is made on first use; a hub pins it with `lox hub add`.",
		Example: "  locksql hub-key --instance sql-prod",
		Args:    cobra.NoArgs,
	}
	instance := cmd.Flags().String("instance", "", "the console's name at the hub")
	_ = cmd.MarkFlagRequired("instance")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		key, err := protocol.LockKey(*instance)
		if err != nil {
			return usageError(err)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), protocol.FormatKey(protocol.Public(key)))
		return err
	}
	return cmd
}
