package supervisor

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/console/view"
	"github.com/locksql/locksql/hub/operator"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy/socket"
)

// maxLabel is how much of a lock's name opens its lines.
const maxLabel = 20

type state string

const (
	stopped  state = "stopped"
	starting state = "starting"
	serving  state = "serving"
)

// lock is the terminal.Device of one console: its share of lox's terminal, or an attached one.
type lock struct {
	owner *supervisor
	name  string
	main  terminal.Device

	mu  sync.Mutex
	now lockState
}

// lockState is all that changes about a lock.
type lockState struct {
	profile string
	state   state
	stop    context.CancelFunc
	// events, call, door, listening, status and progress belong to the running console.
	events    chan terminal.Event
	call      view.Caller
	door      *socket.Door
	listening func()
	status    []terminal.Span
	progress  string
	// device shows the console's questions. onDevice ends when they move to another device.
	device      terminal.Device
	attached    bool
	onDevice    context.Context
	leaveDevice context.CancelFunc
}

func newLock(owner *supervisor, name, profile string, labelWidth int) *lock {
	label := fmt.Sprintf("%-*s ", labelWidth, terminal.Clip(name, maxLabel))
	l := &lock{
		owner: owner, name: name, main: operator.Labelled{Device: owner.device, Label: label},
		now: lockState{profile: profile, state: stopped},
	}
	l.now.moveTo(l.main, false)
	return l
}

func (v *lockState) moveTo(device terminal.Device, attached bool) {
	if v.leaveDevice != nil {
		v.leaveDevice()
	}
	v.device, v.attached = device, attached
	v.onDevice, v.leaveDevice = context.WithCancel(context.Background())
}

func (l *lock) current() lockState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.now
}

func (l *lock) change(change func(*lockState)) {
	l.mu.Lock()
	change(&l.now)
	if l.now.attached {
		l.now.device.SetProgress(l.now.progress)
		l.now.device.SetStatus(append([]terminal.Span{
			terminal.Cyan.Span(l.name), terminal.Dim.Span(" · Ctrl-P Ctrl-Q detaches · "),
		}, l.now.status...))
	}
	l.mu.Unlock()
	l.owner.redraw()
}

// begin marks a stopped lock as starting, and returns the context of its console. It returns nil for any other lock.
func (l *lock) begin() (life context.Context) {
	l.change(func(v *lockState) {
		if v.state == stopped {
			v.state = starting
			life, v.stop = context.WithCancel(l.owner.life)
		}
	})
	return life
}

func (l *lock) send(event terminal.Event) {
	select {
	case l.current().events <- event:
	default:
	}
}

func (l *lock) say(tone ticket.Tone, text string) {
	screen.New(l).Reply(screen.Notice(tone, text))
}

// askTerminal lets an open question follow the console to another terminal.
func (l *lock) askTerminal(ctx context.Context, question terminal.Question) ([]byte, error) {
	for {
		v := l.current()
		here, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(v.onDevice, cancel)
		answer, err := v.device.Ask(here, question)
		stop()
		cancel()
		if err != nil && v.attached && !errors.Is(err, terminal.ErrTooLong) {
			select {
			case <-v.onDevice.Done():
			case <-ctx.Done():
			}
		}
		if err == nil || ctx.Err() != nil || v.onDevice.Err() == nil {
			return answer, err
		}
	}
}

// Show implements terminal.Device. An attached console's messages appear on lox's terminal too.
func (l *lock) Show(message terminal.Message) {
	v := l.current()
	if v.attached {
		v.device.Show(message)
	}
	if !message.HoldsData || !l.owner.Service {
		l.main.Show(message)
	}
	l.owner.page.Show(l.name, message)
}

// SetProgress implements terminal.Device.
func (l *lock) SetProgress(text string) { l.change(func(v *lockState) { v.progress = text }) }

// SetStatus implements terminal.Device. A console's first status row says that it listens.
func (l *lock) SetStatus(row []terminal.Span) {
	l.change(func(v *lockState) {
		v.status = row
		if row != nil {
			v.state = serving
			l.owner.served.Store(true)
			v.listening()
		}
	})
}

// Events implements terminal.Device.
func (l *lock) Events() <-chan terminal.Event { return l.current().events }

// Size implements terminal.Device.
func (l *lock) Size() terminal.Size { return l.current().device.Size() }
