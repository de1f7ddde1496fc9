package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy/api"
	"github.com/locksql/locksql/proxy/mysqlfront"
	"github.com/locksql/locksql/proxy/pgfront"
	"github.com/locksql/locksql/proxy/rpc"
)

func dsnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "dsn",
		Short:   "Print the address for the database's own clients and drivers",
		Example: "  psql \"$(locksql dsn)\"\n  mysql --socket \"$(locksql dsn)\"\n  DATABASE_URL=$(locksql dsn --tcp) npm test",
		Args:    cobra.NoArgs,
	}
	remote := clientFlags(cmd)
	overTCP := cmd.Flags().Bool("tcp", false, "print a URL with a loopback port, and a password that lasts until the console ends")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		address, err := nativeAddress(cmd, remote, *overTCP)
		switch {
		case err != nil:
			return err
		case remote.asJSON:
			return terminal.PrintJSON(cmd.OutOrStdout(), map[string]string{"dsn": address})
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), address)
		return err
	}
	return cmd
}

func nativeAddress(cmd *cobra.Command, remote *remote, overTCP bool) (string, error) {
	client := remote.client()
	ask := func(method rpc.Method, into any) error {
		return rpc.Call(cmd.Context(), client, remote.profile, method, rpc.NoParams{}, func(answer rpc.Answer) error {
			return json.Unmarshal(answer.Object, into)
		})
	}
	var status api.Status
	if err := ask(rpc.MethodStatus, &status); err != nil {
		return "", err
	}
	isMySQL := status.Engine.Dialect() == syntax.MySQL
	gateway, _ := remote.gateway() // the call above has reported what is wrong with it
	if gateway != nil {
		return gatewayAddress(cmd, gateway, status, overTCP)
	}
	if !overTCP {
		stem, err := client.Find(remote.profile)
		if isMySQL {
			return mysqlfront.SocketPath(stem), err
		}
		return pgfront.URL(stem, status.Databases), err
	}
	var port api.Port
	err := ask(rpc.MethodPort, &port)
	address := url.URL{
		Scheme: "postgresql", User: url.UserPassword("locksql", port.Password), Host: fmt.Sprintf("127.0.0.1:%d", port.Port),
		Path: "/" + strings.Join(status.Databases[:min(len(status.Databases), 1)], ""),
	}
	if isMySQL {
		address.Scheme = "mysql"
	}
	return address.String(), err
}

// gatewayAddress has the lock as its user, and the token as its password only on request:
// an address often becomes an argument, which every account can read.
func gatewayAddress(cmd *cobra.Command, gateway *rpc.Gateway, status api.Status, withToken bool) (string, error) {
	locks, err := gateway.Locks(cmd.Context())
	if err != nil {
		return "", err
	}
	lock, secure := locks.Serving(status.Profile), gateway.URL.Scheme == "https"
	port := cmp.Or(gateway.URL.Port(), map[bool]string{true: "443", false: "80"}[secure])
	address := url.URL{
		Scheme: "postgresql", User: url.User(lock.Name),
		Path: "/" + strings.Join(status.Databases[:min(len(status.Databases), 1)], ""),
	}
	if withToken {
		address.User = url.UserPassword(lock.Name, gateway.Token)
	}
	switch {
	case status.Engine.Dialect() != syntax.MySQL && secure:
		address.RawQuery = "sslmode=verify-full"
		if gateway.CAFile != "" {
			address.RawQuery += "&sslrootcert=" + strings.ReplaceAll(url.QueryEscape(gateway.CAFile), "+", "%20")
		}
	case status.Engine.Dialect() != syntax.MySQL:
	case lock.MySQLPort == 0:
		return "", usageError(fmt.Errorf("the gateway has no MySQL port for %s: its operator adds --listen-mysql", lock.Name))
	default:
		address.Scheme, port = "mysql", strconv.Itoa(lock.MySQLPort)
	}
	address.Host = net.JoinHostPort(gateway.URL.Hostname(), port)
	return address.String(), nil
}
