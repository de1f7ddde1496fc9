package terminal

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/internal/terminal/termtest"
)

var calls = regexp.MustCompile(`\x1b\[2[23];2t|\x1b\][^\a]*`)

func wantCalls(t *testing.T, human *termtest.Terminal, want ...string) {
	t.Helper()
	human.Until(strings.ReplaceAll(strings.Join(want, " "), "\x1b", "^["), func() bool {
		return slices.Equal(calls.FindAllString(human.Raw(), -1), want)
	})
}

func TestTheTitleAndANotificationCallTheHuman(t *testing.T) {
	t.Parallel()
	device, human := open(t)
	ask(t.Context(), device, AskTicket, "hostile\a\x1b]2;title")
	want := []string{saveTitle, "\x1b]2;locksql: 1 ticket to decide", "\x1b]9;locksql: 1 ticket to decide"}
	wantCalls(t, human, want...)
	ctx, withdraw := context.WithCancel(t.Context())
	ask(ctx, device, AskTicket, "two")
	want = append(want, "\x1b]2;locksql: 2 tickets to decide")
	wantCalls(t, human, want...)
	withdraw()
	want = append(want, "\x1b]2;locksql: 1 ticket to decide")
	wantCalls(t, human, want...)
	_ = device.Close()
	wantCalls(t, human, append(want, "\x1b]2;", "\x1b[23;2t")...)
}

func TestAQuestionNotifiesOnlyAHumanWhoIsNotTyping(t *testing.T) {
	t.Parallel()
	const title = "\x1b]2;locksql: a question to answer"
	for silence, want := range map[time.Duration][]string{
		-time.Minute: {saveTitle, title},
		time.Minute:  {saveTitle, title, "\x1b]9;locksql: a question to answer"},
	} {
		device, human := open(t)
		device.update(func() { device.editor.last = time.Now().Add(-silence) })
		ask(t.Context(), device, AskSecret, "value")
		human.Expect(`value\?`)
		wantCalls(t, human, want...)
	}
}

func TestADumbTerminalGetsNoSequences(t *testing.T) {
	t.Setenv("TERM", "dumb")
	device, human := open(t)
	ask(t.Context(), device, AskTicket, "one")
	human.Expect(`one\?`)
	if strings.ContainsAny(human.Raw(), "\x1b\a") {
		t.Errorf("it got %q", human.Raw())
	}
}
