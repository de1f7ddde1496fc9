package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"
)

// closeWait is how long Close lets a slow terminal take its last lines.
const closeWait = 2 * time.Second

// ErrNotTerminal is Open's answer when input or output is redirected.
var ErrNotTerminal = errors.New("standard input and output must be a terminal")

// Terminal is the Device of this process.
type Terminal struct {
	out     io.Writer
	tty     *tty
	plain   bool
	palette palette
	events  chan Event
	wake    chan struct{}
	painted chan struct{}
	close   func() error

	mu       sync.Mutex
	size     Size
	queue    []Message
	queued   int
	dropped  int
	status   []Span
	progress string
	// questions wait in order of arrival; open is the one that the human sees.
	questions []*asked
	open      *asked
	// settled holds the last rows of questions that ended since the last paint.
	settled []Line
	// restUntil delays the next ticket, so that a follow-up question or a result gets in first.
	restUntil time.Time
	// bell and notify go out with the next paint.
	bell, notify bool
	closed       bool
	editor       editor
}

// asked is a Question on its way to an answer.
type asked struct {
	Question
	// listening is when input starts to count; it is zero until the question is on the screen.
	listening time.Time
	answer    chan answer
}

type answer struct {
	text []byte
	err  error
}

// Open takes over a terminal until Close. It honours TERM=dumb and NO_COLOR.
func Open(in, out *os.File) (*Terminal, error) {
	device, err := openTTY(in, out)
	if err != nil {
		return nil, err
	}
	t := newTerminal(out)
	t.tty = device
	name := os.Getenv("TERM")
	if name != "dumb" && name != "" {
		t.plain, t.palette, t.size = false, colours, device.size()
		if os.Getenv("NO_COLOR") != "" {
			t.palette = noColours
		}
		go device.watchSize(func(size Size) { t.update(func() { t.size = size }) })
	}
	go t.paintLoop()
	go func() {
		device.read(t.input)
		t.update(func() { t.emit(Event{Kind: EventQuit}) })
	}()
	return t, nil
}

// OpenOutput returns a Terminal that writes plain lines to out and has no keyboard.
func OpenOutput(out io.Writer) *Terminal {
	t := newTerminal(out)
	go t.paintLoop()
	return t
}

func newTerminal(out io.Writer) *Terminal {
	t := &Terminal{
		out:     out,
		plain:   true,
		events:  make(chan Event, 64),
		wake:    make(chan struct{}, 1),
		painted: make(chan struct{}),
	}
	t.editor.last = time.Now()
	t.close = sync.OnceValue(t.shutDown)
	return t
}

// Close ends open questions, writes what is queued and gives the terminal back as it was.
func (t *Terminal) Close() error { return t.close() }

func (t *Terminal) shutDown() error {
	t.update(func() {
		t.closed = true
		for len(t.questions) > 0 {
			t.settle(t.questions[0], answer{err: ErrClosed}, Span{})
		}
	})
	select {
	case <-t.painted:
	case <-time.After(closeWait):
	}
	if t.tty == nil {
		return nil
	}
	return t.tty.restore()
}

// update changes the state and has it painted.
func (t *Terminal) update(change func()) {
	t.mu.Lock()
	change()
	t.mu.Unlock()
	t.repaint()
}

func (t *Terminal) repaint() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// Show implements Device.
func (t *Terminal) Show(message Message) {
	// Urgent messages have room of their own, which routine ones cannot use up.
	limit := maxQueued / 2
	if message.Urgent {
		limit = maxQueued
	}
	size := message.size()
	t.update(func() {
		if t.queued >= limit {
			t.dropped++
			return
		}
		t.queue, t.queued = append(t.queue, message), t.queued+size
	})
}

func (m Message) size() int {
	const overhead = 64
	size := overhead
	for _, line := range m.Lines {
		size += overhead
		for _, span := range line.Spans {
			size += len(span.Text) + overhead/2
		}
	}
	return size
}

// Ask implements Device.
func (t *Terminal) Ask(ctx context.Context, question Question) ([]byte, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	q := &asked{Question: question, answer: make(chan answer, 1)}
	t.update(func() {
		if t.closed || t.tty == nil {
			q.answer <- answer{err: ErrClosed}
			return
		}
		t.questions = append(t.questions, q)
		t.callHuman(q)
	})
	defer context.AfterFunc(ctx, func() {
		t.update(func() { t.settle(q, answer{err: context.Cause(ctx)}, Dim.Span("(not answered)")) })
	})()
	got := <-q.answer
	return got.text, got.err
}

// settle ends a question, unless it has ended already.
func (t *Terminal) settle(q *asked, with answer, echo Span) {
	i := slices.Index(t.questions, q)
	if i < 0 {
		return
	}
	t.questions = slices.Delete(t.questions, i, i+1)
	if q == t.open {
		t.closeQuestion(echo)
	}
	q.answer <- with
}

// closeQuestion takes the open question off the screen, and shows echo as its answer.
func (t *Terminal) closeQuestion(echo Span) {
	t.settled = append(t.settled, Line{Spans: t.open.promptWith(echo)})
	t.open = nil
	t.editor.reset()
	t.restUntil = time.Now().Add(restTime)
	time.AfterFunc(restTime, t.repaint)
}

func (q *asked) promptWith(echo Span) []Span {
	return append(slices.Clip(q.Prompt), Plain.Span(" "), echo)
}

// SetProgress implements Device.
func (t *Terminal) SetProgress(text string) { t.update(func() { t.progress = text }) }

// SetStatus implements Device.
func (t *Terminal) SetStatus(row []Span) { t.update(func() { t.status = row }) }

// Events implements Device.
func (t *Terminal) Events() <-chan Event { return t.events }

// Size implements Device.
func (t *Terminal) Size() Size {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.size
}

func (t *Terminal) emit(event Event) {
	event.Asking = t.open != nil && t.open.Kind != AskTicket
	select {
	case t.events <- event:
	default:
	}
}

// Count returns "1 row" or "2 rows".
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
