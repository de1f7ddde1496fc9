package terminal

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// restTime is the pause between the end of a question and the next ticket.
const restTime = 150 * time.Millisecond

const (
	pasteMarksOn  = "\x1b[?2004h"
	pasteMarksOff = "\x1b[?2004l"
	eraseBelow    = "\r\x1b[J"
	// Makes sure of a row under the cursor, saves the cursor and goes to the bottom row.
	toStatusRow   = "\n\x1b[A\x1b7\x1b[9999;1H"
	fromStatusRow = "\x1b8"
)

// frame is what one paint shows.
type frame struct {
	// settled replaces the live line for good, and lines follow it.
	settled, lines []Line
	// live is the prompt and what is typed, or the progress line.
	live, status []Span
	// opened is a question that comes up with this frame.
	opened *asked
	size   Size
	// waiting says what waits for the human, or is empty.
	waiting            string
	bell, notify, last bool
}

func (f *frame) differsFrom(shown *frame) bool {
	return len(f.settled)+len(f.lines) > 0 || f.bell || f.last || f.size != shown.size || f.waiting != shown.waiting ||
		!slices.Equal(f.live, shown.live) || !slices.Equal(f.status, shown.status)
}

// paintLoop is the only writer, so a slow terminal holds up nothing else.
func (t *Terminal) paintLoop() {
	defer close(t.painted)
	var paint func(*canvas, *frame)
	if t.plain {
		paint = new(plainPainter).paint
	} else {
		paint = new(fullPainter).paint
	}
	for range t.wake {
		t.mu.Lock()
		f := t.nextFrame()
		t.mu.Unlock()
		c := canvas{palette: t.palette, width: f.size.Columns}
		paint(&c, f)
		if t.tty == nil {
			c.bytes = slices.DeleteFunc(c.bytes, func(b byte) bool { return b == '\r' })
		}
		if f.opened == nil {
			t.write(c.bytes)
		} else {
			t.bringUp(f.opened, c.bytes[:c.liveStart], c.bytes[c.liveStart:])
		}
		if f.last {
			return
		}
	}
}

// bringUp starts a question's guardTime once its text has been written, however slow the terminal was.
func (t *Terminal) bringUp(q *asked, body, prompt []byte) {
	t.write(body)
	listening := time.Now()
	if q.Kind != AskSecret {
		listening = listening.Add(guardTime)
	}
	t.mu.Lock()
	q.listening = listening
	t.mu.Unlock()
	t.write(prompt)
}

func (t *Terminal) write(output []byte) {
	if len(output) > 0 {
		// A terminal that is gone is noticed by the reader.
		_, _ = t.out.Write(output)
	}
}

func (t *Terminal) nextFrame() *frame {
	f := &frame{size: t.size, waiting: t.waiting(), bell: t.bell, notify: t.notify, last: t.closed}
	next := t.nextQuestion()
	if t.open != nil && t.open != next {
		t.closeQuestion(Dim.Span("(set aside)"))
	}
	f.settled, f.lines = t.settled, t.dequeue(t.open != nil)
	t.settled, t.bell, t.notify = nil, false, false
	switch {
	case next != t.open:
		t.open, f.opened, next.listening = next, next, time.Time{}
		t.editor.reset()
		f.lines = append(f.lines, next.Body...)
	case next != nil && next.Kind == AskTicket && len(f.lines) > 0:
		// A ticket's prompt always stands right under its statement.
		f.settled = append(f.settled, Line{Spans: next.promptWith(Dim.Span("(set aside)"))})
		f.lines = append(f.lines, next.Body...)
	}
	if !f.last {
		f.live, f.status = t.liveLine(), t.statusRow()
	}
	return f
}

// nextQuestion returns the question that should be open, if any.
func (t *Terminal) nextQuestion() *asked {
	i := slices.IndexFunc(t.questions, func(q *asked) bool { return q.Kind != AskTicket })
	if i >= 0 {
		return t.questions[i]
	}
	if len(t.questions) == 0 || time.Now().Before(t.restUntil) {
		return nil
	}
	return t.questions[0]
}

func (t *Terminal) dequeue(urgentOnly bool) []Line {
	var lines []Line
	t.queue = slices.DeleteFunc(t.queue, func(message Message) bool {
		if urgentOnly && !message.Urgent {
			return false
		}
		lines, t.queued = append(lines, message.Lines...), t.queued-message.size()
		return true
	})
	if t.dropped > 0 && !urgentOnly {
		lines = append(lines, Yellow.Line(Count(t.dropped, "message")+" not shown: the terminal fell behind"))
		t.dropped = 0
	}
	return lines
}

func (t *Terminal) liveLine() []Span {
	if t.open != nil && t.open.Kind == AskSecret {
		return t.open.promptWith(Span{})
	}
	typed := t.editor.line
	// The live line must stay on the screen to be redrawn, so a long one shows its end.
	shown := 2 * t.size.Columns
	if !t.plain && len(typed) > shown {
		typed = slices.Concat([]byte("…"), typed[len(typed)-shown:])
	}
	text := strings.ToValidUTF8(string(typed), "")
	switch {
	case t.open != nil:
		return t.open.promptWith(Plain.Span(text))
	case t.progress != "" && !t.plain && text == "":
		return []Span{Dim.Span(Clip(t.progress, t.size.Columns-1))}
	case t.status != nil:
		return t.commandLine(text)
	}
	return nil
}

func (t *Terminal) statusRow() []Span {
	if t.status == nil {
		return nil
	}
	var row []Span
	tickets := t.tickets()
	if tickets > 0 {
		row = append(row, Yellow.Span(Count(tickets, "ticket")), Dim.Span(" · "))
	}
	if len(t.queue) > 0 {
		row = append(row, Dim.Span(fmt.Sprintf("%d unread · ", len(t.queue))))
	}
	return append(row, t.status...)
}

// fullPainter redraws the live line and the status row under the text that
// scrolls. It sets no scroll region, so a resize or a crash leaves none behind.
type fullPainter struct {
	started bool
	// above is how many rows of the live line are above the cursor.
	above int
	shown frame
}

func (p *fullPainter) paint(c *canvas, f *frame) {
	if p.started && !f.differsFrom(&p.shown) {
		return
	}
	c.attention(f, p.shown.waiting)
	p.shown = frame{live: f.live, status: f.status, size: f.size, waiting: f.waiting}
	if !p.started {
		c.raw(pasteMarksOn)
		p.started = true
	}
	if p.above > 0 {
		c.raw(fmt.Sprintf("\x1b[%dA", p.above))
	}
	c.raw(eraseBelow)
	c.lines(f.settled)
	c.lines(f.lines)
	c.rows, c.liveStart = 0, len(c.bytes)
	c.line(Line{Spans: f.live})
	p.above = c.rows
	if f.status != nil {
		c.raw(toStatusRow)
		c.row(f.status)
		c.raw(fromStatusRow)
	}
	if f.last {
		c.raw(pasteMarksOff)
	}
}

// plainPainter only appends, and rubs out with backspaces.
type plainPainter struct{ live string }

func (p *plainPainter) paint(c *canvas, f *frame) {
	for _, line := range f.settled {
		p.become(c, line.Spans)
		p.end(c)
	}
	if len(f.lines) > 0 || f.opened != nil || f.last {
		p.end(c)
	}
	c.lines(f.lines)
	c.liveStart = len(c.bytes)
	p.become(c, f.live)
}

func (p *plainPainter) become(c *canvas, spans []Span) {
	var next canvas
	next.line(Line{Spans: spans})
	text := string(next.bytes)
	for !strings.HasPrefix(text, p.live) {
		_, size := utf8.DecodeLastRuneInString(p.live)
		c.raw(strings.Repeat("\b \b", Width(p.live[len(p.live)-size:])))
		p.live = p.live[:len(p.live)-size]
	}
	c.raw(text[len(p.live):])
	p.live = text
}

func (p *plainPainter) end(c *canvas) {
	if p.live != "" {
		c.newline()
		p.live = ""
	}
}
