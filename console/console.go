// Package console is the process that holds the credentials: it takes the human
// through the start-up questions, opens the gate, and acts on their keys and commands.
//
// Run goes through three phases:
//
//  1. Start-up (start.go): choose the profile, get its policy approved, connect, open the gate, scan the columns.
//  2. Serving: the front ends answer clients, watch.go follows the files and the clocks, and commands.go takes
//     the human's input. The gate puts its tickets to the screen package, or to a hub. views.go serves lox's page.
//  3. Closing: the gate withdraws its tickets, and the connections and the audit log are closed.
package console

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/locksql/locksql/console/isolation"
	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/console/view"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/policy"
	"github.com/locksql/locksql/internal/session"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
	"github.com/locksql/locksql/proxy"
	"github.com/locksql/locksql/proxy/socket"
)

// Options says what a console serves, and how it starts.
type Options struct {
	Project files.Project
	// Profile may be empty: the only one is taken, or the human is asked.
	Profile   string
	Isolation isolation.Isolation
	Switches  proxy.Switches
	// Approver decides the tickets; nil is the console's own prompt. With a hub's,
	// Instance is the console's name there.
	Approver ticket.Approver
	Instance string
	// HubModes delivers the mode that the hub sets, true for auto: once at first, then at each change.
	HubModes <-chan bool
	// Calls delivers what lox's page asks.
	Calls <-chan view.Call
	// Door, under a gateway, is where lox hands in the clients that have a token.
	Door *socket.Door
	// Brief puts the first scan as one question.
	Brief bool
	// Listening, if set, is called once clients can connect. It must not block.
	Listening func(*screen.Screen)
}

// ending is a normal end of the session, by its reason.
type ending string

func (e ending) Error() string { return string(e) }

type console struct {
	Options
	device terminal.Device
	screen *screen.Screen
	// end stops the session. Any cause but an ending is a failure.
	end      context.CancelCauseFunc
	notifier *notifier
	// started is when the session began or was last renewed, in Unix nanoseconds.
	started atomic.Int64

	audit   *audit.Log
	counted countingLog
	// guests has the principal of each client from the Door, under the *context.CancelFunc that ends it.
	guests   sync.Map
	keeper   *policy.Keeper
	session  *session.Session
	gate     *proxy.Gate
	findings *findingStore
	// proposed counts the rules that the scan proposes and the human has not answered.
	proposed atomic.Int64
	health   atomic.Pointer[health]

	// withdrawProposals takes back the scan's question.
	withdrawProposals atomic.Pointer[context.CancelFunc]
	columns           columnCache

	// connected is set once the gate is open, and serving once the start-up is over.
	connected, serving atomic.Bool
	// changed wakes the status row.
	changed chan struct{}
	// lastKey is when the human last typed, in Unix nanoseconds.
	lastKey atomic.Int64
	// switching guards changes of the switches.
	switching sync.Mutex
	// inDialogue is set while a command puts its questions, and classifying while a change of columns does.
	inDialogue, classifying atomic.Bool
	// listed is what :undo last showed, for its numbers. Only handleInput uses it.
	listed []ticket.Change
	tasks  sync.WaitGroup
}

// Run serves a profile on device until the session ends. It returns nil when the
// human, a client, a time limit or the end of ctx ended it.
func Run(ctx context.Context, device terminal.Device, options Options) error {
	life, end := context.WithCancelCause(context.Background())
	defer end(nil)
	defer context.AfterFunc(ctx, func() { end(ending(context.Cause(ctx).Error())) })()
	c := &console{Options: options, device: device, end: end, changed: make(chan struct{}, 1)}
	c.started.Store(time.Now().UnixNano())
	c.screen = screen.New(announcingDevice{device, c})
	if c.Approver == nil {
		c.Approver = screen.NewApprover(c.screen)
	}
	c.notifier = c.newNotifier()
	c.Approver = notifyingApprover{c.Approver, c}
	c.spawn(func() { c.notifier.serve(life) })
	c.spawn(func() { c.handleInput(life) })
	c.spawn(func() { c.answerCalls(life) })

	end(c.serve(life))
	c.tasks.Wait()
	cause := context.Cause(life)
	c.close(cause.Error())
	if _, normal := errors.AsType[ending](cause); !normal {
		return cause
	}
	c.screen.Reply(terminal.Dim.Line("session ended: " + cause.Error()))
	return nil
}

// spawn starts a task that the session waits for. A panic ends the session
// normally, so that the terminal is restored.
func (c *console) spawn(task func()) {
	c.tasks.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				c.end(fmt.Errorf("internal error, please report it: %v\n%s", cause, debug.Stack()))
			}
		}()
		task()
	})
}

// close releases whatever the start-up got as far as opening.
func (c *console) close(reason string) {
	if c.gate != nil {
		c.gate.Close(reason)
	}
	if c.session != nil {
		c.session.Close()
		c.note(audit.Record{Event: audit.Logout, Reason: reason})
	}
	if c.audit != nil {
		if err := c.audit.Close(); err != nil {
			c.fail(fmt.Errorf("closing the audit log: %w", err))
		}
	}
	c.device.SetProgress("")
	c.device.SetStatus(nil)
}

func (c *console) profile() *policy.Profile { return &c.keeper.InForce().Profile }

// record writes to the audit log. What the record announces must not happen if it fails.
func (c *console) record(record audit.Record) error {
	profile := c.profile()
	record.Profile, record.Engine, record.Host = profile.Name, profile.Engine, profile.Address()
	if err := c.audit.AppendSynced(record); err != nil {
		return fmt.Errorf("the audit log cannot be written: %w", err)
	}
	return nil
}

// note records something that happens whether or not it can be recorded.
func (c *console) note(record audit.Record) { c.fail(c.record(record)) }

// fail shows an error that does not end the session, if there is one.
func (c *console) fail(err error) {
	if err != nil && !errors.As(err, new(ending)) {
		c.tell(ticket.Danger, err.Error())
	}
}

// tell says something at once, even over a question.
func (c *console) tell(tone ticket.Tone, text string) { c.screen.Reply(screen.Notice(tone, text)) }
