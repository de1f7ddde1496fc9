package terminal

import (
	"context"
	"errors"
)

// Device is all that a console needs of a terminal. Only plain data crosses it,
// so it can be carried over a pipe. It escapes all text, is safe for concurrent
// use, and never waits for the terminal outside Ask.
type Device interface {
	// Show queues a message. Past maxQueued bytes, messages are counted and dropped.
	Show(message Message)
	// Ask returns the answer exactly as typed. Questions come up one at a time;
	// ending ctx withdraws this one.
	Ask(ctx context.Context, question Question) ([]byte, error)
	// SetProgress shows one passing line, or none when text is empty.
	SetProgress(text string)
	// SetStatus fills the bottom row. Commands can be typed once there is one.
	SetStatus(row []Span)
	// Events delivers keys and commands.
	Events() <-chan Event
	Size() Size
}

// Size is a terminal's, or zero where it has none and lines are not wrapped.
type Size struct{ Columns, Rows int }

// Limits of a terminal, in bytes.
const (
	maxQueued = 4 << 20
	maxAnswer = 64 << 10
)

// Failures of Ask.
var (
	ErrClosed  = errors.New("the terminal is closed")
	ErrTooLong = errors.New("the answer is longer than 64 KiB")
)

// Message is lines shown together.
type Message struct {
	Lines []Line
	// Urgent shows it even while a question is open. Other messages wait for the
	// answer, so that nothing comes between a question and what it is about.
	Urgent bool
	// HoldsData marks a statement or rows, which no log may keep.
	HoldsData bool
}

// Question is a prompt, under the lines that it is about.
type Question struct {
	Kind   QuestionKind
	Body   []Line
	Prompt []Span
}

// QuestionKind says how an answer is read.
type QuestionKind uint8

// The kinds of question. All drop what was typed before they came up, and all
// but AskSecret drop what is typed in their first 400 ms.
const (
	AskText QuestionKind = iota
	// AskSecret has no echo.
	AskSecret
	// AskConsent takes no pasted answer.
	AskConsent
	// AskTicket is AskConsent that always rings the bell, lets commands through, and
	// steps aside for any other kind of question.
	AskTicket
)

// Event is something the human did other than answer.
type Event struct {
	Kind EventKind
	// Command is the line typed, trimmed.
	Command string
	// Asking says that a question other than a ticket was open.
	Asking bool
}

// EventKind says what an Event is.
type EventKind uint8

// The kinds of event.
const (
	EventCommand EventKind = iota
	EventShiftTab
	EventCtrlO
	// EventQuit is Ctrl-C, Ctrl-D on an empty line, or the loss of the terminal.
	EventQuit
	// EventDetach is Ctrl-P, then Ctrl-Q.
	EventDetach
	EventCtrlX
)
