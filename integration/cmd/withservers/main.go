// Withservers runs a command with throwaway PostgreSQL, MySQL and MariaDB
// servers, whose addresses it puts in the environment.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/locksql/locksql/integration/servers"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "withservers:", err)
		os.Exit(1)
	}
}

func run(argv []string) error {
	if len(argv) == 0 {
		return errors.New("usage: withservers COMMAND [ARGUMENT...]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	processes := make([]*servers.Process, len(servers.Networked))
	var starts errgroup.Group
	for i, engine := range servers.Networked {
		starts.Go(func() (err error) {
			processes[i], err = servers.Launch(engine, servers.Options{})
			return err
		})
	}
	err := starts.Wait()
	environment := os.Environ()
	for _, process := range processes {
		if process != nil {
			defer process.Close()
			environment = append(environment, servers.Variable(process.Engine)+"="+process.Address())
		}
	}
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Env, command.Stdin, command.Stdout, command.Stderr = environment, os.Stdin, os.Stdout, os.Stderr
	return command.Run()
}
