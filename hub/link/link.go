// Package link carries a terminal.Device over a private connection: from a console
// to the lox that started it, and from there to an attached terminal.
// The other way, it carries the calls with which lox's page reaches the console.
package link

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/locksql/locksql/console/view"
	"github.com/locksql/locksql/internal/terminal"
)

const (
	maxFrame = 64 << 20
	// peerTimeout is how long the other end has to greet, or to take a frame.
	peerTimeout = 30 * time.Second
	// maxQueued frames may wait to be written. Messages may take half of that.
	maxQueued = 2048
)

type op uint8

const (
	// From the program.
	opShow op = iota
	opAsk
	opCancel
	opProgress
	opStatus
	opTicket
	opReply
	// From the terminal.
	opSize
	opAnswer
	opEvent
	opCall
)

// frame is one line of JSON.
type frame struct {
	Op op
	// Number pairs a question with its answer, and a call with its reply.
	Number   int64             `json:",omitzero"`
	Message  terminal.Message  `json:",omitzero"`
	Question terminal.Question `json:",omitzero"`
	Row      []terminal.Span   `json:",omitzero"`
	Size     terminal.Size     `json:",omitzero"`
	Event    terminal.Event    `json:",omitzero"`
	Request  view.Request      `json:",omitzero"`
	Reply    view.Reply        `json:",omitzero"`
	// Text is a progress line, a ticket's id, the failure of a question or, with a size, the version.
	Text string `json:",omitzero"`
	// Data is an answer, or a ticket's protocol.Exact.
	Data []byte `json:",omitzero"`
}

// frameConn writes frames in order, without making their senders wait.
type frameConn struct {
	conn    net.Conn
	lines   *bufio.Scanner
	queue   chan frame
	closing chan struct{}
	written chan struct{}
	dropped atomic.Int64
	// lost is closed once nothing more will be received.
	lost chan struct{}
	// awaited holds a channel for each Number whose answer has yet to come.
	awaited sync.Map
	asked   atomic.Int64
}

func newFrameConn(conn net.Conn) *frameConn {
	w := &frameConn{
		conn: conn, lines: bufio.NewScanner(conn), queue: make(chan frame, maxQueued),
		closing: make(chan struct{}), written: make(chan struct{}), lost: make(chan struct{}),
	}
	w.lines.Buffer(nil, maxFrame)
	go w.writeLoop()
	return w
}

// send drops a message when the other end is slow, and hangs up when it is stuck.
func (w *frameConn) send(f frame) {
	if f.Op == opShow && len(w.queue) >= maxQueued/2 {
		w.dropped.Add(1)
		return
	}
	select {
	case w.queue <- f:
	default:
		_ = w.conn.Close()
	}
}

func (w *frameConn) writeLoop() {
	defer close(w.written)
	defer w.conn.Close()
	for {
		var f frame
		select {
		case f = <-w.queue:
		case <-w.closing:
			if len(w.queue) == 0 {
				return
			}
			f = <-w.queue
		}
		if w.write(f) != nil {
			return
		}
		if len(w.queue) == 0 && w.dropped.Load() > 0 {
			note := terminal.Dim.Line(
				"… and " + terminal.Count(w.dropped.Swap(0), "message") + " that came too fast to show")
			w.send(frame{Message: terminal.Message{Lines: []terminal.Line{note}}})
		}
	}
}

func (w *frameConn) write(f frame) error {
	line, err := json.Marshal(f)
	if err != nil {
		return err
	}
	if f.Op == opAnswer {
		defer clear(line)
		defer clear(f.Data)
	}
	_ = w.conn.SetWriteDeadline(time.Now().Add(peerTimeout))
	_, err = (&net.Buffers{line, []byte("\n")}).WriteTo(w.conn)
	return err
}

func (w *frameConn) receive() (f frame, ok bool) {
	ok = w.lines.Scan() && json.Unmarshal(w.lines.Bytes(), &f) == nil
	clear(w.lines.Bytes()) // an answer may be a secret
	return f, ok
}

// exchange sends a frame, and waits for the one that answers it.
func (w *frameConn) exchange(ctx context.Context, f frame) (frame, error) {
	answer := make(chan frame, 1)
	f.Number = w.asked.Add(1)
	w.awaited.Store(f.Number, answer)
	defer w.awaited.Delete(f.Number)
	w.send(f)
	select {
	case f = <-answer:
		return f, nil
	case <-w.lost:
		return frame{}, terminal.ErrClosed
	case <-ctx.Done():
		w.send(frame{Op: opCancel, Number: f.Number})
		return frame{}, context.Cause(ctx)
	}
}

func (w *frameConn) deliver(answer frame) {
	waiting, found := w.awaited.LoadAndDelete(answer.Number)
	if found {
		waiting.(chan frame) <- answer
	}
}

// close writes what is queued, and hangs up.
func (w *frameConn) close() {
	close(w.closing)
	<-w.written
}
