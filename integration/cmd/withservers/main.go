// Withservers runs a command with throwaway PostgreSQL, MySQL and MariaDB
// servers, whose addresses it puts in the environment.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/servers"
)

// A starter starts one server. Whenever stop is not nil it must be called, even with an error.
type starter func(engine catalog.Engine) (server *servers.Server, stop func(), err error)

func main() {
	source := flag.String("servers", "local", "local, for this machine's programs, or docker, for ./docker-compose.yml")
	flag.Parse()
	start := map[string]starter{"local": startLocal, "docker": startContainer}[*source]
	if start == nil || flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: withservers [-servers local|docker] COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	if err := run(start, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "withservers:", err)
		os.Exit(1)
	}
}

func run(start starter, argv []string) error {
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()

	variables, stops := make([]string, len(servers.Networked)), make([]func(), len(servers.Networked))
	var starts errgroup.Group
	for i, engine := range servers.Networked {
		starts.Go(func() error {
			server, stop, err := start(engine)
			if stops[i] = stop; err == nil {
				variables[i] = servers.Variable(engine) + "=" + server.Address()
			}
			return err
		})
	}
	err := starts.Wait()
	for _, stop := range stops {
		if stop != nil {
			defer stop()
		}
	}
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Env = append(os.Environ(), variables...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	return command.Run()
}

func startLocal(engine catalog.Engine) (*servers.Server, func(), error) {
	process, err := servers.Launch(engine, servers.Options{})
	if err != nil {
		return nil, nil, err
	}
	return process.Server, process.Close, nil
}

func startContainer(engine catalog.Engine) (*servers.Server, func(), error) {
	// A project for each server, so that concurrent starts and runs share nothing.
	project, service, port := servers.UniqueName("locksql"), string(engine), "3306"
	if engine == catalog.Postgres {
		port = "5432"
	}
	compose := func(args ...string) ([]byte, error) {
		command := exec.Command("docker", append([]string{"compose", "--project-name", project}, args...)...)
		command.Stderr = os.Stderr
		return command.Output()
	}
	stop := func() { _, _ = compose("down", "--volumes") }
	_, upErr := compose("up", "--detach", service)
	address, portErr := compose("port", service, port)
	server, err := servers.At(engine, strings.TrimSpace(string(address)))
	if err = errors.Join(upErr, portErr, err); err == nil {
		if err = server.Await(nil); err == nil {
			err = server.CreateAccounts()
		}
	}
	return server, stop, err
}
