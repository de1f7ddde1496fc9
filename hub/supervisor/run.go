// Package supervisor is `lox run`: a hub and one console for each lock, with all
// their questions and tickets on one terminal.
//
// run.go opens the hub and starts the consoles one after the other. process.go runs each as a child process,
// and starts it again if it dies. A console has no terminal of its own: it talks over a socket pair to a lock
// (lock.go), which draws on lox's terminal or on an attached one (attach.go). commands.go takes the human's input.
// With --web, page.go offers the same questions, tickets and commands to the page.
// With --listen, gateway.go offers the consoles to agents on other machines.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/hub/gateway"
	"github.com/locksql/locksql/hub/operator"
	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/hub/web"
	"github.com/locksql/locksql/hub/workspace"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/internal/version"
	"github.com/locksql/locksql/proxy/socket"
)

// Options says what to run.
type Options struct {
	Project files.Project
	// Program is locksql, and Flags are added to each console's command line.
	Program string
	Flags   []string
	// Place is where the deciding sockets go.
	Place     socket.Place
	Separated bool
	Manual    bool
	// Web is nil for no page.
	Web *web.Options
	// Listen has no address for no gateway.
	Listen gateway.Options
	// Service says that the device is a log, which others may read, and no human's terminal.
	Service bool
	// RotateMiB, unless zero, is the size past which the audit log goes on in a new file.
	RotateMiB int64
}

var errQuit = errors.New("quit")

type supervisor struct {
	Options
	device terminal.Device
	screen *screen.Screen
	audit  *audit.Log
	data   server.Data
	hub    *server.Hub
	url    string
	// page may be nil. Its commands come through fromPage.
	page     *web.Page
	fromPage chan []string
	gateway  atomic.Pointer[gateway.Gateway]
	// life ends the consoles. Any cause but errQuit is a failure.
	life context.Context
	end  context.CancelCauseFunc
	// startUp is held by the console that is starting, so that its questions come together.
	startUp  chan struct{}
	consoles sync.WaitGroup
	// served is set once any console has listened.
	served atomic.Bool
	// exact holds the protocol.Exact of each ticket on the screen.
	exact sync.Map

	// drawing keeps an older status row from replacing a newer one.
	drawing sync.Mutex

	mu    sync.Mutex
	locks []*lock
}

// Run serves a project's locks on device until the human quits or ctx ends.
func Run(ctx context.Context, device terminal.Device, options Options) (err error) {
	s := &supervisor{Options: options, device: device, screen: screen.New(device), startUp: make(chan struct{}, 1)}
	s.life, s.end = context.WithCancelCause(context.Background())
	defer s.end(nil)
	defer context.AfterFunc(ctx, s.drainAndQuit)()
	declared, err := workspace.Require(s.Project)
	if err != nil {
		return err
	}
	if s.audit, err = audit.OpenDefault(); err != nil {
		return fmt.Errorf("the audit log cannot be opened: %w", err)
	}
	defer s.audit.Close()
	if s.data, err = server.DataOf(s.Project); err != nil {
		return err
	}
	if s.hub, err = server.Open(s.data); err != nil {
		return err
	}
	defer s.hub.Close()
	if s.Listen.Address != "" {
		s.hub.MaxPending = teamPending
	}
	go s.rotateAudit()
	return s.serve(declared)
}

func (s *supervisor) serve(declared workspace.Locks) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	s.url = "http://" + listener.Addr().String()
	path := operator.SocketPath(s.Place, s.Project)
	decisions, err := socket.Listen(path, socket.SameUser())
	if err != nil {
		return err
	}
	defer decisions.Close()
	decisions.OnTrouble(s.fail)
	attachments, err := socket.Listen(attachPath(path), socket.SameUser())
	if err != nil {
		return err
	}
	defer attachments.Close()

	if err := s.openPage(); err != nil {
		return err
	}

	// The hub outlasts the consoles, to hear them withdraw their tickets.
	var servers sync.WaitGroup
	defer servers.Wait()
	serving, stop := context.WithCancel(context.Background())
	defer stop()
	servers.Go(func() { s.end(s.hub.ServeLocks(serving, listener, s.fail)) })
	servers.Go(func() { s.end(s.hub.ServeDecisions(serving, decisions, s.exactOf)) })

	s.screen.Show(terminal.Line{
		Spans: []terminal.Span{terminal.Bold.Span("lox " + version.Current), terminal.Plain.Span(" · " + s.Project.Root)},
	})
	if err := errors.Join(s.SetAuto(!s.Manual), s.declare(declared)); err != nil {
		return err
	}
	if err := s.openGateway(); err != nil {
		return err
	}
	if s.page != nil {
		s.screen.Show(s.page.Invitation(!s.Service || !s.Separated)...)
		servers.Go(func() { s.end(s.page.Serve(serving)) })
	}
	servers.Go(func() { attachments.Serve(serving, s.attach) })
	s.start(s.all()...)
	s.handleInput()
	s.consoles.Wait()
	s.device.SetProgress("")
	s.device.SetStatus(nil)
	cause := context.Cause(s.life)
	if !errors.Is(cause, errQuit) {
		return cause
	}
	return nil
}

// declare pins the key of each lock, and adds those that are new.
func (s *supervisor) declare(declared workspace.Locks) error {
	width := 0
	for name := range declared {
		width = min(max(width, len(name)), maxLabel)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range declared.Names() {
		if !slices.ContainsFunc(s.locks, func(l *lock) bool { return l.name == name }) {
			s.locks = append(s.locks, newLock(s, name, declared[name], width))
		}
	}
	err := s.data.ChangeLocks(func(pinned server.Locks) error {
		clear(pinned)
		for _, l := range s.locks {
			key, err := protocol.LockKey(l.name)
			if err != nil {
				return err
			}
			pinned[l.name] = protocol.Public(key)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.hub.Sweep()
}

func (s *supervisor) all() []*lock {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.locks)
}

func (s *supervisor) find(name string) *lock {
	for _, l := range s.all() {
		if l.name == name {
			return l
		}
	}
	return nil
}

// start runs the consoles of stopped locks, one start-up after the other.
func (s *supervisor) start(locks ...*lock) {
	lives := make([]context.Context, len(locks))
	for i, l := range locks {
		lives[i] = l.begin()
	}
	s.consoles.Go(func() {
		for i, l := range locks {
			if lives[i] != nil {
				s.startUp <- struct{}{}
				s.consoles.Go(func() { l.supervise(lives[i]); s.checkAnyLeft() })
			}
		}
	})
}

// checkAnyLeft ends a run in which no console ever got as far as listening, unless the page can say why.
func (s *supervisor) checkAnyLeft() {
	running := func(l *lock) bool { return l.current().state != stopped }
	if s.page == nil && !s.served.Load() && !slices.ContainsFunc(s.all(), running) {
		s.end(errors.New("no console could start"))
	}
}

// exactOf waits a moment, since the hub lists a ticket just before its console offers it.
func (s *supervisor) exactOf(id string) []byte {
	const tries, pause = 100, 20 * time.Millisecond
	for range tries {
		exact, offered := s.Offered(id)
		if offered {
			return exact
		}
		time.Sleep(pause)
	}
	return nil
}

func (s *supervisor) say(tone ticket.Tone, text string) {
	line := screen.Notice(tone, text)
	s.screen.Reply(line)
	s.page.Show("", terminal.Message{Lines: []terminal.Line{line}, Urgent: true})
}

func (s *supervisor) fail(err error) {
	if err != nil {
		s.say(ticket.Danger, err.Error())
	}
}
