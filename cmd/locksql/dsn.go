package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mysqlfront"
	"github.com/locksql/locksql/proxy/pgfront"
	"github.com/locksql/locksql/proxy/rpc"
)

func dsnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "dsn",
		Short:   "Print the address for the database's own clients and drivers",
		Example: "  psql \"$(locksql dsn)\"\n  mysql --socket \"$(locksql dsn)\"",
		Args:    cobra.NoArgs,
	}
	remote := lockFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client := remote.client()
		var status api.Status
		err := rpc.Call(cmd.Context(), client, remote.profile,
			rpc.MethodStatus, rpc.NoParams{}, func(answer rpc.Answer) error {
				return json.Unmarshal(answer.Object, &status)
			})
		if err != nil {
			return err
		}
		stem, err := client.Find(remote.profile)
		if err != nil {
			return err
		}
		address := mysqlfront.SocketPath(stem)
		if status.Engine.Dialect() != syntax.MySQL {
			address = pgfront.URL(stem, status.Databases)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), address)
		return err
	}
	return cmd
}
