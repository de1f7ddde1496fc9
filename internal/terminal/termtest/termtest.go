// Package termtest plays the human at a real pseudo-terminal, for tests.
package termtest

import (
	"os"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
)

const (
	// Pause outlasts the time in which a question drops input.
	Pause = 500 * time.Millisecond
	// Timeout bounds every wait.
	Timeout = 30 * time.Second
)

// controls matches the status row too, which is no part of the text that scrolls.
var controls = regexp.MustCompile(`\n\x1b\[A\x1b7.*?(\x1b8|$)|\x1b\[[0-9;?]*([A-Za-z]|$)|\x1b\][^\a]*|[\r\a]`)

// Terminal is a pty and all that was written to it.
type Terminal struct {
	// TTY is the program's end.
	TTY *os.File

	t       testing.TB
	human   *os.File
	drained chan struct{}
	// frozen is held while the terminal takes no output.
	frozen sync.Mutex

	mu     sync.Mutex
	output []byte
	seen   int
	size   pty.Winsize
}

// New opens a pty that lasts as long as the test.
func New(t testing.TB, columns, rows uint16) *Terminal {
	t.Helper()
	human, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	term := &Terminal{TTY: tty, t: t, human: human, drained: make(chan struct{})}
	t.Cleanup(func() { _, _ = tty.Close(), human.Close() })
	term.Resize(columns, rows)
	go term.drain()
	return term
}

func (term *Terminal) drain() {
	defer close(term.drained)
	buffer := make([]byte, 64<<10)
	for {
		n, err := term.human.Read(buffer)
		term.frozen.Lock()
		term.mu.Lock()
		term.output = append(term.output, buffer[:n]...)
		term.mu.Unlock()
		term.frozen.Unlock()
		if err != nil {
			return
		}
	}
}

// Freeze stops taking output, as a stalled connection does, until thaw is called.
func (term *Terminal) Freeze() (thaw func()) {
	term.frozen.Lock()
	return term.frozen.Unlock
}

// Resize changes the size; a program that has the pty as its terminal is told.
func (term *Terminal) Resize(columns, rows uint16) {
	term.t.Helper()
	term.size = pty.Winsize{Cols: columns, Rows: rows}
	if err := pty.Setsize(term.human, &term.size); err != nil {
		term.t.Fatal(err)
	}
}

// Raw returns every byte written so far.
func (term *Terminal) Raw() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return string(term.output)
}

// Text returns what was written so far, without control sequences or the status row.
func (term *Terminal) Text() string { return controls.ReplaceAllString(term.Raw(), "") }

// Expect waits for a regular expression in the text that no earlier Expect has
// consumed, and returns that text up to the end of the match.
func (term *Terminal) Expect(pattern string) (text string) {
	term.t.Helper()
	expression := regexp.MustCompile(pattern)
	term.Until("a match of "+pattern, func() bool {
		all := term.Text()
		unread := all[min(term.seen, len(all)):]
		match := expression.FindStringIndex(unread)
		if match != nil {
			text, term.seen = unread[:match[1]], term.seen+match[1]
		}
		return match != nil
	})
	return text
}

// Until waits for a condition, and fails the test with the end of the text if it never holds.
func (term *Terminal) Until(what string, holds func() bool) {
	term.t.Helper()
	for deadline, over := time.After(Timeout), false; !holds(); {
		if over {
			text := term.Text()
			term.t.Fatalf("the terminal never showed %s; it ends with:\n%s", what, text[max(len(text)-3000, 0):])
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-term.drained:
			over = true
		case <-deadline:
			over = true
		}
	}
}

// Press sends keys at once.
func (term *Terminal) Press(keys string) {
	term.t.Helper()
	if _, err := term.human.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
}

// Type sends a line after Pause.
func (term *Terminal) Type(line string) {
	term.t.Helper()
	time.Sleep(Pause)
	term.Press(line + "\r")
}

// Answer waits for a prompt, types a line, and returns the text up to the prompt.
func (term *Terminal) Answer(prompt, line string) string {
	term.t.Helper()
	shown := term.Expect(prompt)
	term.Reply(line)
	return shown
}

// Reply types a line at the prompt that Expect has found, and waits until it is taken.
func (term *Terminal) Reply(line string) {
	term.t.Helper()
	term.Type(line)
	// The prompt is drawn again with each key; the line ends once.
	term.Expect("\n")
}

// Paste sends text between the marks that a terminal puts around a paste.
func (term *Terminal) Paste(text string) {
	term.t.Helper()
	term.Press("\x1b[200~" + text + "\x1b[201~")
}
