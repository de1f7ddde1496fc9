package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/locksql/locksql/console/view"
	"github.com/locksql/locksql/hub/link"
	"github.com/locksql/locksql/hub/operator"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/internal/command"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/socket"
)

const (
	// A console that dies maxDeaths times, never lasting steadyAfter, is left stopped, unless lox is a team's service.
	maxDeaths   = 5
	steadyAfter = time.Minute
	firstPause  = 250 * time.Millisecond
	// quitGrace is how long a console has to end before it is killed.
	quitGrace = 10 * time.Second
	maxOutput = 16 << 10
)

// supervise runs a lock's console until the human or a client ends it, and starts it again when it dies.
// It is called with startUp held.
func (l *lock) supervise(ctx context.Context) {
	defer l.change(func(v *lockState) { v.state = stopped })
	for deaths := 1; ; deaths++ {
		started := time.Now()
		died, err := l.runOnce(ctx)
		if time.Since(started) > steadyAfter {
			deaths = 1
		}
		pause := min(firstPause<<min(deaths, 10), steadyAfter)
		switch {
		case l.owner.life.Err() != nil:
			return
		case ctx.Err() != nil, err == nil:
			l.say(ticket.Normal, "stopped; :start "+l.name+" starts it again")
			return
		case l.owner.Service && l.owner.Listen.Address != "":
			// Nobody watches, and at boot the database or Vault may simply come later.
			l.say(ticket.Danger, fmt.Sprintf("failed (%v), and tries again in %s", err, pause))
		case !died, deaths == maxDeaths:
			l.say(ticket.Danger, fmt.Sprintf("stopped (%v); :start %s tries again", err, l.name))
			return
		default:
			l.say(ticket.Warning,
				fmt.Sprintf("the console died (%v), and starts again; its plans, tickets and grants are gone", err))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		l.owner.startUp <- struct{}{}
	}
}

// runOnce runs the console. died is false if it refused to start, which it would do again.
func (l *lock) runOnce(ctx context.Context) (died bool, err error) {
	s := l.owner
	endStartUp := sync.OnceFunc(func() { <-s.startUp })
	defer endStartUp()
	if s.Service {
		endStartUp() // the page keeps each lock's questions apart, and one that waits must not hold up the rest
	}
	if ctx.Err() != nil {
		return false, nil
	}
	// Plans end with their console, so tickets left from an earlier one can never run.
	s.fail(s.hub.Forget(l.name))
	defer func() { s.fail(s.hub.Forget(l.name)) }()

	events := make(chan terminal.Event, 16)
	l.change(func(v *lockState) { v.events, v.listening = events, endStartUp })
	defer l.change(func(v *lockState) { v.state, v.events, v.call, v.listening, v.status = starting, nil, nil, nil, nil })
	defer l.SetProgress("")
	output := &command.Head{Limit: maxOutput}
	cmd := exec.CommandContext(ctx, s.Program, append([]string{
		"console", "--supervised", "--project", s.Project.Root, "--profile=" + l.current().profile,
		"--hub", s.url, "--hub-key-file", s.data.PublicKeyFile(), "--instance", l.name,
	}, s.Flags...)...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, output, quitGrace
	// In a session of its own, nothing that a console starts can read this terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { l.send(terminal.Event{Kind: terminal.EventQuit}); return nil }
	if s.Listen.Address != "" {
		door, theirs, err := command.SocketPair()
		if err != nil {
			return false, err
		}
		defer door.Close()
		cmd.Args, cmd.ExtraFiles = append(cmd.Args, "--door"), []*os.File{theirs}
		l.change(func(v *lockState) { v.door = &socket.Door{UnixConn: door.(*net.UnixConn)} })
	}
	conn, err := startLinked(cmd)
	if err != nil {
		return false, err
	}
	var tickets sync.WaitGroup
	asking, withdraw := context.WithCancel(context.Background())
	link.Host{
		Device: l, Offered: func(id string, exact []byte) { tickets.Go(func() { l.askHuman(asking, id, exact) }) },
		Connected: func(call view.Caller) { l.change(func(v *lockState) { v.call = call }) },
	}.Serve(conn)
	withdraw()
	tickets.Wait()
	err = cmd.Wait()
	for line := range strings.Lines(output.String()) {
		l.say(ticket.Danger, strings.TrimSpace(line))
	}
	return l.current().state == serving || cmd.ProcessState.ExitCode() < 0, err
}

// startLinked starts a command whose standard input is the other end of the connection.
func startLinked(cmd *exec.Cmd) (net.Conn, error) {
	for _, file := range cmd.ExtraFiles {
		defer file.Close()
	}
	conn, theirs, err := command.SocketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd.Stdin = theirs
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// askHuman puts a ticket that the hub has verified to the human, for as long as it waits.
func (l *lock) askHuman(ctx context.Context, id string, exact []byte) {
	s := l.owner
	waiting, err := s.hub.Pending(l.name, id)
	if err != nil {
		return // it has ended already
	}
	s.exact.Store(id, exact)
	defer s.exact.Delete(id)
	s.page.Changed()
	ctx, withdraw := context.WithCancelCause(ctx)
	defer withdraw(nil)
	go func() {
		select {
		case <-waiting.Done():
			withdraw(operator.ErrGone)
		case <-ctx.Done():
		}
	}()
	operator.AskAndDecide(ctx, l.main, waiting.Ticket, exact, func(verdict server.Verdict) error {
		return s.hub.Decide(l.name, id, verdict)
	})
	<-ctx.Done() // with no terminal, the ticket still waits on the page
}
