package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/locksql/locksql/console/view"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/version"
)

// Remote is the terminal.Device at the other end of a connection. Its loss is an EventQuit.
type Remote struct {
	frames *frameConn
	events chan terminal.Event
	calls  chan view.Call

	size atomic.Pointer[terminal.Size]
}

// Connect waits for the other end, which must be in Host.Serve.
func Connect(conn net.Conn) (*Remote, error) {
	r := &Remote{frames: newFrameConn(conn), events: make(chan terminal.Event, 64), calls: make(chan view.Call, 64)}
	_ = conn.SetReadDeadline(time.Now().Add(peerTimeout))
	greeting, ok := r.frames.receive()
	if !ok || greeting.Op != opSize || greeting.Text != version.Current {
		r.frames.close()
		return nil, fmt.Errorf("the other end is not lox %s: install lox and locksql together", version.Current)
	}
	_ = conn.SetReadDeadline(time.Time{})
	r.size.Store(&greeting.Size)
	go r.listen()
	return r, nil
}

func (r *Remote) listen() {
	for f, ok := r.frames.receive(); ok; f, ok = r.frames.receive() {
		switch f.Op {
		case opSize:
			r.size.Store(new(f.Size))
		case opAnswer:
			r.frames.deliver(f)
		case opCall:
			reply := func(reply view.Reply) { r.frames.send(frame{Op: opReply, Number: f.Number, Reply: reply}) }
			select {
			case r.calls <- view.Call{Request: f.Request, Reply: reply}:
			default:
				reply(view.Reply{})
			}
		case opEvent:
			// One slot stays free for the EventQuit that a lost connection sends.
			if len(r.events) < cap(r.events)-1 {
				r.events <- f.Event
			}
		}
	}
	r.events <- terminal.Event{Kind: terminal.EventQuit}
	close(r.frames.lost)
}

// Close sends what is queued, and hangs up.
func (r *Remote) Close() error {
	r.frames.close()
	return nil
}

// Ask implements terminal.Device.
func (r *Remote) Ask(ctx context.Context, question terminal.Question) ([]byte, error) {
	f, err := r.frames.exchange(ctx, frame{Op: opAsk, Question: question})
	switch f.Text {
	case "":
		return f.Data, err
	case terminal.ErrTooLong.Error():
		return nil, terminal.ErrTooLong
	}
	return nil, errors.New(f.Text)
}

// Calls delivers what lox's page asks of the console.
func (r *Remote) Calls() <-chan view.Call { return r.calls }

// Show implements terminal.Device.
func (r *Remote) Show(message terminal.Message) { r.frames.send(frame{Op: opShow, Message: message}) }

// SetProgress implements terminal.Device.
func (r *Remote) SetProgress(text string) { r.frames.send(frame{Op: opProgress, Text: text}) }

// SetStatus implements terminal.Device.
func (r *Remote) SetStatus(row []terminal.Span) { r.frames.send(frame{Op: opStatus, Row: row}) }

// Events implements terminal.Device.
func (r *Remote) Events() <-chan terminal.Event { return r.events }

// Size implements terminal.Device.
func (r *Remote) Size() terminal.Size { return *r.size.Load() }

// Offer tells the other end that a ticket waits in the hub, and what to show of it.
func (r *Remote) Offer(id string, exact []byte) {
	r.frames.send(frame{Op: opTicket, Text: id, Data: exact})
}
