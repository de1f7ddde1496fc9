package demo

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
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
func RunWeb(ctx context.Context, device terminal.Device) error {
	program, err := isolation.Beside("lox")
	if err != nil {
		return errors.New("--web needs lox beside locksql: `go install ./cmd/...` or `make build` makes both")
	}
	return inShop(ctx, func(project files.Project) error {
		if err := settle(ctx, project); err != nil {
			return err
		}
		lox := func(args ...string) *exec.Cmd {
			cmd := exec.CommandContext(ctx, program, append(args, "--project", project.Root)...)
			cmd.Stderr, cmd.Cancel = os.Stderr, func() error { return cmd.Process.Signal(syscall.SIGTERM) }
			return cmd
		}
		run := lox("run", "--web", "--same-user")
		output, err := run.StdoutPipe()
		if err = cmp.Or(err, lox("add", "locksql").Run(), run.Start()); err != nil {
			return err
		}
		var script sync.WaitGroup
		defer script.Wait()
		playing, stop := context.WithCancel(ctx)
		defer stop()
		script.Go(func() { playUnseen(playing, project) })
		// The rest of what lox prints is on the page too, and would push the link out of sight.
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "Page:") {
				human := screen.New(device)
				human.Show(terminal.Bold.Line("An agent is at work in a generated shop. Open this link to decide for it."),
					terminal.Line{}, terminal.Cyan.Line(lines.Text()))
				err = newAgent(project, human, true).invite("Ctrl-C ends the demo and deletes the shop.")
				break
			}
		}
		_, _ = io.Copy(io.Discard, output)
		if err = errors.Join(err, run.Wait()); ctx.Err() != nil {
			return nil
		}
		return err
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
