package link

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/locksql/locksql/console/view"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/version"
)

// sizeInterval is how often the device's size is looked at.
const sizeInterval = 500 * time.Millisecond

// Host lends a device to the Remote at the other end of a connection.
type Host struct {
	Device terminal.Device
	// Offered, if set, gets each Remote.Offer. It must not block.
	Offered func(id string, exact []byte)
	// Connected, if set, is given the way to call the other end.
	Connected func(view.Caller)
}

// Serve returns when the other end hangs up, and withdraws its questions.
func (h Host) Serve(conn net.Conn) {
	w := newFrameConn(conn)
	defer w.close()
	defer close(w.lost)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	size := h.Device.Size()
	w.send(frame{Op: opSize, Size: size, Text: version.Current})
	tasks.Go(func() { h.relay(ctx, w, size) })
	if h.Connected != nil {
		h.Connected(func(ctx context.Context, request view.Request) (view.Reply, error) {
			f, err := w.exchange(ctx, frame{Op: opCall, Request: request})
			return f.Reply, err
		})
	}

	var open sync.Map
	for f, ok := w.receive(); ok; f, ok = w.receive() {
		switch f.Op {
		case opShow:
			h.Device.Show(f.Message)
		case opProgress:
			h.Device.SetProgress(f.Text)
		case opStatus:
			h.Device.SetStatus(f.Row)
		case opTicket:
			if h.Offered != nil {
				h.Offered(f.Text, f.Data)
			}
		case opReply:
			w.deliver(f)
		case opCancel:
			withdraw, found := open.Load(f.Number)
			if found {
				withdraw.(context.CancelFunc)()
			}
		case opAsk:
			asking, withdraw := context.WithCancel(ctx)
			open.Store(f.Number, withdraw)
			tasks.Go(func() {
				defer open.Delete(f.Number)
				defer withdraw()
				w.send(h.answer(asking, f))
			})
		}
	}
}

func (h Host) answer(ctx context.Context, question frame) frame {
	typed, err := h.Device.Ask(ctx, question.Question)
	if err != nil {
		return frame{Op: opAnswer, Number: question.Number, Text: err.Error()}
	}
	return frame{Op: opAnswer, Number: question.Number, Data: typed}
}

// relay passes on the human's keys and commands, and changes of size.
func (h Host) relay(ctx context.Context, w *frameConn, size terminal.Size) {
	tick := time.NewTicker(sizeInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-h.Device.Events():
			w.send(frame{Op: opEvent, Event: event})
		case <-tick.C:
			now := h.Device.Size()
			if now != size {
				size = now
				w.send(frame{Op: opSize, Size: size})
			}
		}
	}
}
