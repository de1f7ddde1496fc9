// Package demo shows locksql at work with no set-up: the real console on a
// generated SQLite shop, and a scripted agent on the real socket.
package demo

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/locksql/locksql/console"
	"github.com/locksql/locksql/console/isolation"
	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/proxy"
)

// Run plays the demo on device. With a human there, it ends on a ticket and
// keeps serving until they quit.
func Run(ctx context.Context, device terminal.Device, attended bool) error {
	return inShop(ctx, func(project files.Project) error { return play(ctx, project, device, attended) })
}

// inShop points this process's state and config at a temporary folder with a shop, which it removes after work.
func inShop(ctx context.Context, work func(files.Project) error) error {
	home, err := os.MkdirTemp("", "locksql-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	if err := errors.Join(os.Setenv("XDG_STATE_HOME", home), os.Setenv("XDG_CONFIG_HOME", home)); err != nil {
		return err
	}
	project, err := createShop(ctx, filepath.Join(home, "shop"))
	if err != nil {
		return err
	}
	defer removeSockets(filepath.Join(isolation.SameUser().Place.Dir, project.ID()))
	return work(project)
}

func play(ctx context.Context, project files.Project, device terminal.Device, attended bool) error {
	ctx, stop := context.WithCancelCause(ctx)
	var script sync.WaitGroup
	var failure error
	setUp := &answering{Device: device}
	err := console.Run(ctx, setUp, console.Options{
		Project: project, Profile: profile, Isolation: isolation.SameUser(), Switches: proxy.Switches{Auto: true},
		Listening: func(s *screen.Screen) {
			setUp.done.Store(true)
			script.Go(func() {
				if failure = newAgent(project, s, attended).play(ctx); failure != nil || !attended {
					stop(errors.New("the demo is over"))
				}
			})
		},
	})
	// A script that the human's quitting cuts short has not failed.
	finished := ctx.Err() != nil
	stop(nil)
	script.Wait()
	if err == nil && finished && !errors.Is(failure, context.Canceled) {
		return failure
	}
	return err
}

// removeSockets takes away the lock files that a console keeps for its next start, since a demo has none.
func removeSockets(stem string) {
	left, _ := filepath.Glob(stem + "*")
	for _, path := range left {
		_ = os.RemoveAll(path)
	}
}

// answering accepts the start-up questions in the human's place.
type answering struct {
	terminal.Device
	done atomic.Bool
}

func (a *answering) Ask(ctx context.Context, question terminal.Question) ([]byte, error) {
	if a.done.Load() {
		return a.Device.Ask(ctx, question)
	}
	if !strings.HasSuffix(question.Prompt[0].Text, "[a/r/s]") {
		return []byte("y"), nil
	}
	a.Show(terminal.Message{Lines: append(question.Body, terminal.Dim.Line("(the demo accepts)")), Urgent: true})
	return []byte("a"), nil
}
