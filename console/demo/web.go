package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/locksql/locksql/console"
	"github.com/locksql/locksql/console/isolation"
	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy/rpc"
)

// webScenes follow the terminal's. They leave another ticket, and columns to review.
var webScenes = []scene{
	{intent: "see what the reviews say", sql: "SELECT * FROM reviews ORDER BY id LIMIT 5"},
	{intent: "count the orders in each state", sql: "SELECT status, count(*) FROM orders GROUP BY status"},
	{
		intent: "find out which mail providers the customers use",
		sql: "SELECT substr(email, instr(email, '@') + 1) AS domain, count(*) AS customers\n" +
			"FROM customers\nGROUP BY 1\nORDER BY 2 DESC",
	},
	{intent: "clear out the old refunds", sql: "DELETE FROM orders WHERE status = 'refunded' AND placed_on < '2026-02-01'"},
}

// RunWeb plays the demo on lox's page, until lox ends. It runs the lox beside this program:
// linking the page in would slow every start of the CLI and of the MCP server.
func RunWeb(ctx context.Context) error {
	self, err := isolation.Executable()
	if err != nil {
		return err
	}
	program := filepath.Join(filepath.Dir(self), "lox")
	if _, err := os.Stat(program); err != nil {
		return errors.New("--web needs lox beside locksql: `go install ./cmd/...` or `make build` makes both")
	}
	return inShop(ctx, func(project files.Project) error {
		if err := settle(ctx, project); err != nil {
			return err
		}
		if output, err := exec.CommandContext(ctx, program, "add", "locksql", "--project", project.Root).CombinedOutput(); err != nil {
			return fmt.Errorf("lox add: %w: %s", err, output)
		}
		var script sync.WaitGroup
		defer script.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		script.Go(func() { playUnseen(ctx, project) })
		lox := exec.CommandContext(ctx, program, "run", "--web", "--same-user", "--project", project.Root)
		lox.Stdin, lox.Stdout, lox.Stderr = os.Stdin, os.Stdout, os.Stderr
		lox.Cancel = func() error { return lox.Process.Signal(syscall.SIGTERM) }
		if err := lox.Run(); ctx.Err() == nil {
			return err
		}
		return nil
	})
}

// settle answers the questions of a first start, so that the page opens on a ticket.
func settle(ctx context.Context, project files.Project) error {
	unseen := terminal.OpenOutput(io.Discard)
	defer unseen.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return console.Run(ctx, &answering{Device: unseen}, console.Options{
		Project: project, Profile: profile, Isolation: isolation.SameUser(), Listening: func(*screen.Screen) { stop() },
	})
}

// playUnseen sends every scene. The page shows what comes of them, failures included.
func playUnseen(ctx context.Context, project files.Project) {
	const pause = 100 * time.Millisecond
	a, ignore := newAgent(project, nil, true), func(rpc.Answer) error { return nil }
	for rpc.Call(ctx, a.client, profile, rpc.MethodStatus, rpc.NoParams{}, ignore) != nil && ctx.Err() == nil {
		time.Sleep(pause)
	}
	_ = runSQL(ctx, project.Root, laterSQL)
	var waiting sync.WaitGroup
	defer waiting.Wait()
	for _, s := range slices.Concat(scenes, webScenes) {
		waiting.Go(func() { _, _ = a.send(ctx, s, time.Hour) })
		time.Sleep(pause)
	}
	_ = rpc.Call(ctx, a.client, profile, rpc.MethodChange, rpc.ChangeParams{Change: "limits.max_rows=1000"}, ignore)
}
