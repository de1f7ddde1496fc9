package terminal

import (
	"bytes"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// guardTime is how long the keyboard must be still after a question comes up.
// Keys sooner than that were meant for something else.
const guardTime = 400 * time.Millisecond

// editor is the line being typed.
type editor struct {
	decoder
	line     []byte
	overflow bool
	previous key
}

func (e *editor) insert(b byte) {
	if len(e.line) == maxAnswer {
		e.overflow = true
		return
	}
	if len(e.line) == cap(e.line) {
		// Grown by hand, so that no copy of a secret is left behind.
		old := e.line
		e.line = append(make([]byte, 0, 2*len(old)+256), old...)
		clear(old)
	}
	e.line = append(e.line, b)
}

func (e *editor) cut(keep int) {
	clear(e.line[keep:])
	e.line = e.line[:keep]
}

func (e *editor) reset() {
	e.cut(0)
	e.overflow = false
}

func (e *editor) edit(k key, secret bool) {
	switch {
	case k == keyBackspace, k == keyCtrlH:
		_, size := utf8.DecodeLastRune(e.line)
		e.cut(len(e.line) - size)
	case k == keyCtrlU:
		e.reset()
	case k == keyCtrlW:
		e.cut(bytes.LastIndexByte(bytes.TrimRight(e.line, " "), ' ') + 1)
	case k >= ' ' && k < keyNone, k == '\t' && secret:
		e.insert(byte(k))
	}
}

func (e *editor) paste(b byte, kind QuestionKind) {
	switch {
	case kind == AskSecret:
		if b != '\r' && b != '\n' {
			e.insert(b)
		}
	case kind != AskText && !bytes.Contains(bytes.TrimLeft(e.line, " "), []byte(" ")):
		// Consent is the first word, and must be typed. A reason after it may be pasted.
	case b < ' ':
		e.insert(' ')
	default:
		e.insert(b)
	}
}

// input takes one read from the keyboard.
func (t *Terminal) input(chunk []byte) {
	now := time.Now()
	t.update(func() {
		t.editor.arrive(now)
		keys := t.editor.decode(chunk)
		defer clear(keys)
		// Nobody types past Enter within one read: this is a paste that the terminal did not mark.
		enter, q := slices.Index(keys, keyEnter), t.open
		if enter >= 0 && enter < len(keys)-1 && q != nil &&
			(q.Kind == AskConsent || q.Kind == AskTicket) && t.listens(now) {
			q.listening = now.Add(guardTime)
		}
		for _, k := range keys {
			t.press(k, now)
			t.editor.previous = k
		}
	})
}

func (t *Terminal) press(k key, now time.Time) {
	kind := AskText
	if t.open != nil {
		kind = t.open.Kind
	}
	switch {
	case k == keyCtrlC, k == keyCtrlD && len(t.editor.line) == 0:
		t.emit(Event{Kind: EventQuit})
	case k == keyCtrlQ && t.editor.previous == keyCtrlP:
		t.emit(Event{Kind: EventDetach})
	case k == keyShiftTab:
		t.emit(Event{Kind: EventShiftTab})
	case k == keyCtrlO:
		t.emit(Event{Kind: EventCtrlO})
	case k == keyCtrlX:
		t.emit(Event{Kind: EventCtrlX})
	case !t.listens(now):
	case k >= keyPasted:
		t.editor.paste(byte(k-keyPasted), kind)
	case k == keyEnter:
		t.enter()
	default:
		t.editor.edit(k, kind == AskSecret)
	}
}

// listens reports whether a key counts now. A key that comes too soon restarts the
// guard, so that the tail of a word, or a key held down, is never an answer.
func (t *Terminal) listens(now time.Time) bool {
	q := t.open
	switch {
	case q == nil:
		return t.status != nil
	case q.listening.IsZero():
		return false
	case now.Before(q.listening):
		q.listening = now.Add(guardTime)
		return false
	}
	return true
}

func (t *Terminal) enter() {
	q, line := t.open, t.editor.line
	switch {
	case q == nil, q.Kind == AskTicket && bytes.HasPrefix(bytes.TrimSpace(line), []byte(":")):
		command := strings.TrimSpace(string(line))
		t.emit(Event{Kind: EventCommand, Command: command})
		if q != nil {
			t.closeQuestion(Plain.Span(string(line)))
		} else if command != "" {
			t.settled = append(t.settled, Line{Spans: t.commandLine(string(line))})
		}
		t.editor.reset()
	case t.editor.overflow:
		t.settle(q, answer{err: ErrTooLong}, Dim.Span("(too long)"))
	case q.Kind == AskSecret:
		t.settle(q, answer{text: slices.Clone(line)}, Span{})
	default:
		t.settle(q, answer{text: slices.Clone(line)}, Plain.Span(string(line)))
	}
}

func (t *Terminal) commandLine(typed string) []Span {
	if t.plain {
		return []Span{Plain.Span(typed)}
	}
	return []Span{Cyan.Span("› "), Plain.Span(typed)}
}
