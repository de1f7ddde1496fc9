package terminal

import (
	"context"
	"errors"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/term"

	"github.com/locksql/locksql/internal/terminal/termtest"
)

func TestMain(m *testing.M) {
	_, _ = os.Setenv("TERM", "xterm"), os.Unsetenv("NO_COLOR")
	m.Run()
}

func open(t *testing.T) (*Terminal, *termtest.Terminal) {
	t.Helper()
	human := termtest.New(t, 40, 6)
	device, err := Open(human.TTY, human.TTY)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = device.Close() })
	return device, human
}

func ask(ctx context.Context, device *Terminal, kind QuestionKind, prompt string) <-chan answer {
	answered := make(chan answer, 1)
	go func() {
		text, err := device.Ask(ctx, Question{
			Kind: kind, Body: []Line{Plain.Line("about " + prompt)}, Prompt: []Span{Plain.Span(prompt + "?")},
		})
		answered <- answer{text, err}
	}()
	return answered
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(termtest.Timeout):
		t.Fatal("nothing came")
	}
	return value
}

func wantAnswer(t *testing.T, answered <-chan answer, want string) {
	t.Helper()
	got := receive(t, answered)
	if got.err != nil || string(got.text) != want {
		t.Fatalf("got %q, %v; want %q", got.text, got.err, want)
	}
}

func wantScreen(human *termtest.Terminal, rows ...string) {
	want := strings.Join(rows, "\n") + "\n"
	human.Until("the screen\n"+want, func() bool { return human.Screen() == want })
}

func TestOnlyDeliberateTypingAnswersATicket(t *testing.T) {
	t.Parallel()
	for name, accident := range map[string]func(*termtest.Terminal){
		"at once":        func(human *termtest.Terminal) { human.Press("y\r") },
		"marked paste":   func(human *termtest.Terminal) { time.Sleep(termtest.Pause); human.Paste("y\r") },
		"unmarked paste": func(human *termtest.Terminal) { time.Sleep(termtest.Pause); human.Press("y\ry\r") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			device, human := open(t)
			device.SetStatus([]Span{Plain.Span("status")})
			human.Expect("›")
			human.Press("y")
			human.Expect("› y")
			answered := ask(t.Context(), device, AskTicket, "run")
			human.Expect(`run\?`)
			accident(human)
			time.Sleep(termtest.Pause)
			human.Press("n ")
			human.Paste("pasted\nreason")
			human.Press("\r")
			wantAnswer(t, answered, "n pasted reason")
		})
	}
}

func TestAKeyHeldDownNeverCounts(t *testing.T) {
	start := time.Now()
	device := &Terminal{open: &asked{listening: start.Add(guardTime)}}
	at := start
	for ; at.Sub(start) < time.Minute; at = at.Add(guardTime / 2) {
		if device.listens(at) {
			t.Fatalf("a key counted after %v", at.Sub(start))
		}
	}
	if !device.listens(at.Add(guardTime)) {
		t.Fatal("a key after a pause did not count")
	}
}

func TestSecretIsExactAndNeverShown(t *testing.T) {
	t.Parallel()
	device, human := open(t)
	long := strings.Repeat("Zq7+/=", 2000)
	answered := ask(t.Context(), device, AskSecret, "secret")
	human.Expect(`secret\?`)
	time.Sleep(termtest.Pause)
	human.Press(" é\t\xff'\\x\x7f")
	human.Paste(long + "\n")
	human.Press(" \r")
	wantAnswer(t, answered, " é\t\xff'\\"+long+" ")

	answered = ask(t.Context(), device, AskSecret, "again")
	human.Expect(`again\?`)
	human.Type(strings.Repeat("Zq7", maxAnswer))
	if err := receive(t, answered).err; !errors.Is(err, ErrTooLong) {
		t.Errorf("an endless secret gave %v", err)
	}
	if strings.Contains(human.Raw(), "Zq7") {
		t.Error("the secret was echoed")
	}
}

func TestEditingKeysAndStatusRow(t *testing.T) {
	t.Parallel()
	device, human := open(t)
	device.SetStatus([]Span{Plain.Span("a status row that is far too long to fit")})
	device.Show(Message{Lines: []Line{Plain.Line("hello")}})
	human.Expect("hello")
	human.Press("gone\x15:revoke " + strings.Repeat("x", 50))
	human.Expect("xxx")
	human.Press("\x17aé\x7f")
	wantScreen(human, "hello", "› :revoke a", "", "", "", "a status row that is far too long to f…")
	human.Press("\r\x1b[Z\x0f\x18\x04\x03")
	for _, want := range []Event{
		{Command: ":revoke a"}, {Kind: EventShiftTab}, {Kind: EventCtrlO}, {Kind: EventCtrlX},
		{Kind: EventQuit}, {Kind: EventQuit},
	} {
		got := receive(t, device.Events())
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestTicketsQueueAndKeepTheirPlace(t *testing.T) {
	t.Parallel()
	device, human := open(t)
	device.SetStatus([]Span{Plain.Span("dev")})
	first := ask(t.Context(), device, AskTicket, "one")
	human.Expect(`one\?`)
	ctx, withdraw := context.WithCancel(t.Context())
	second := ask(ctx, device, AskTicket, "two")
	device.Show(Message{Lines: []Line{Plain.Line("routine")}})
	wantScreen(human, "about one", "one?", "", "", "", "2 tickets · 1 unread · dev")
	rings := strings.Count(human.Raw(), "\a") - strings.Count(human.Raw(), "\x1b]")
	if rings != 2 {
		t.Errorf("the bell rang %d times", rings)
	}

	device.Show(Message{Lines: []Line{Plain.Line("urgent")}, Urgent: true})
	human.Expect(`urgent\nabout one\none\?`)
	own := ask(t.Context(), device, AskConsent, "own")
	human.Expect(`routine\nabout own\nown\?`)
	human.Press("\x0f")
	if event := receive(t, device.Events()); !event.Asking {
		t.Error("a key did not say that a question was open")
	}
	human.Type("a")
	wantAnswer(t, own, "a")

	human.Expect(`about one\none\?`)
	human.Type(":status")
	event := receive(t, device.Events())
	if event.Command != ":status" {
		t.Errorf("got %+v", event)
	}
	human.Expect(`about one\none\?`)
	human.Type("b")
	wantAnswer(t, first, "b")
	human.Expect(`two\?`)
	withdraw()
	human.Expect(`two\? \(not answered\)`)
	if err := receive(t, second).err; !errors.Is(err, context.Canceled) {
		t.Errorf("a withdrawn question gave %v", err)
	}
}

func TestAStalledTerminalHoldsUpNobodyAndLosesNoQuestion(t *testing.T) {
	t.Parallel()
	device, human := open(t)
	thaw := human.Freeze()
	message := Message{Lines: make([]Line, 1000)}
	for range 1000 {
		device.Show(message)
	}
	device.mu.Lock()
	queued := device.queued
	device.mu.Unlock()
	answered := ask(t.Context(), device, AskTicket, "still")
	thaw()
	if queued > maxQueued {
		t.Errorf("%d bytes are queued", queued)
	}
	human.Expect(`(?s)messages not shown.*still\?`)
	human.Type("y")
	wantAnswer(t, answered, "y")
}

func TestCloseGivesTheTerminalBack(t *testing.T) {
	t.Parallel()
	human := termtest.New(t, 40, 6)
	before, _ := term.GetState(int(human.TTY.Fd()))
	device, err := Open(human.TTY, human.TTY)
	if err != nil {
		t.Fatal(err)
	}
	device.SetStatus([]Span{Plain.Span("status")})
	answered := ask(t.Context(), device, AskTicket, "open")
	human.Expect(`open\?`)
	device.Show(Message{Lines: []Line{Plain.Line("last words")}})
	if err := device.Close(); err != nil {
		t.Fatal(err)
	}
	if err := receive(t, answered).err; !errors.Is(err, ErrClosed) {
		t.Errorf("the open question gave %v", err)
	}
	wantScreen(human, "about open", "open?", "last words")
	after, _ := term.GetState(int(human.TTY.Fd()))
	if !reflect.DeepEqual(before, after) || !strings.HasSuffix(human.Raw(), pasteMarksOff) {
		t.Error("the terminal's modes were not restored")
	}
}

func TestResize(t *testing.T) {
	device, human := open(t)
	human.Resize(12, 6)
	if err := syscall.Kill(os.Getpid(), syscall.SIGWINCH); err != nil {
		t.Fatal(err)
	}
	human.Until("the new width", func() bool { return device.Size().Columns == 12 })
	device.Show(Message{Lines: []Line{Plain.Line("narrow enough")}})
	wantScreen(human, "narrow", "enough")
}

func TestNoColor(t *testing.T) {
	t.Setenv("NO_COLOR", "1")
	device, human := open(t)
	device.Show(Message{Lines: []Line{Red.Line("red"), Green.Line("green")}})
	human.Expect("green")
	raw := human.Raw()
	if !strings.Contains(raw, "\x1b[1mred\x1b[0m\r\ngreen") {
		t.Errorf("got %q", raw)
	}
}

func TestDumbTerminalGetsPlainLines(t *testing.T) {
	t.Setenv("TERM", "dumb")
	device, human := open(t)
	device.SetStatus([]Span{Red.Span("status")})
	device.SetProgress("working")
	answered := ask(t.Context(), device, AskTicket, "run")
	human.Expect(`run\?`)
	human.Type("yes")
	wantAnswer(t, answered, "yes")
	human.Expect("yes\n")
	raw := human.Raw()
	if raw != "about run\r\nrun? yes\r\n" {
		t.Errorf("got %q", raw)
	}
}

func TestRedirectedInputIsRefused(t *testing.T) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer null.Close()
	if _, err := Open(null, null); !errors.Is(err, ErrNotTerminal) {
		t.Errorf("got %v", err)
	}
}
