package main

import (
	"cmp"
	"crypto/ed25519"
	"errors"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/hub/crosscheck"
	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/cli"
	"github.com/locksql/locksql/internal/terminal"
)

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Compare what consoles recorded with what the hub signed",
		Example: "  lox audit verify\n  lox audit verify --data hub-data --hub-key-file hub.pub --log audit.log " +
			"--profile prod",
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	data := flags.String("data", "", "a hub's folder (default: every hub of this account)")
	keyFile := flags.String("hub-key-file", "", "the hub's public key (default: the one in its folder)")
	logs := flags.StringArray("log", nil, "a console's audit log; repeat for several (default: this account's)")
	profile := flags.String("profile", "", "compare this profile's records alone")
	asJSON := flags.Bool("json", false, "print one line of JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		hubs, err := findHubs(*data, *keyFile)
		if err == nil && len(*logs) == 0 {
			*logs = make([]string, 1)
			(*logs)[0], err = audit.DefaultPath()
		}
		if err != nil {
			return err
		}
		report, err := crosscheck.Verify(hubs, *logs, *profile)
		if err != nil {
			return err
		}
		if *asJSON {
			err = terminal.PrintJSON(cmd.OutOrStdout(), report)
		} else {
			cli.Say(cmd, "%s", report)
		}
		if err == nil && !report.OK {
			return errSaid
		}
		return err
	}
	return cli.Group("audit", "Check the hub's decisions", cmd)
}

func findHubs(data, keyFile string) (map[server.Data]ed25519.PublicKey, error) {
	folders := []server.Data{server.Data(data)}
	if data == "" {
		var err error
		if folders, err = server.Used(); err != nil {
			return nil, err
		}
		if len(folders) == 0 {
			return nil, errors.New("this account has run no hub: name a hub's folder with --data")
		}
	}
	hubs := map[server.Data]ed25519.PublicKey{}
	for _, folder := range folders {
		key, err := protocol.ReadHubKey(cmp.Or(keyFile, folder.PublicKeyFile()))
		if err != nil {
			return nil, err
		}
		hubs[folder] = key
	}
	return hubs, nil
}
