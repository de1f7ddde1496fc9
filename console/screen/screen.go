// Package screen draws what the human reads, and takes their decisions: it is
// ticket.Human and ticket.Approver on a terminal.Device.
package screen

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// Patience is how long a question, a ticket or an unused approval lasts.
const Patience = 5 * time.Minute

// Screen is the ticket.Human at a terminal.
type Screen struct {
	device terminal.Device

	// flushing keeps a result from overtaking its statement.
	flushing sync.Mutex

	mu sync.Mutex
	// runs wait to be drawn; skipped counts those that found it full.
	runs    []run
	skipped int
}

// New returns the Screen of a device.
func New(device terminal.Device) *Screen { return &Screen{device: device} }

// Style returns how a tone is drawn.
func Style(tone ticket.Tone) terminal.Style {
	switch tone {
	case ticket.Dim:
		return terminal.Dim
	case ticket.Warning:
		return terminal.Yellow
	case ticket.Danger:
		return terminal.Red
	default:
		return terminal.Plain
	}
}

// Notice returns text as one line, marked so that a warning shows without colour too.
func Notice(tone ticket.Tone, text string) terminal.Line {
	if tone == ticket.Warning || tone == ticket.Danger {
		text = "▲ " + strings.TrimPrefix(text, "▲ ")
	}
	return hanging(Style(tone), text)
}

// Say implements ticket.Human.
func (s *Screen) Say(tone ticket.Tone, text string) { s.Show(Notice(tone, text)) }

// Show prints lines once no question is open.
func (s *Screen) Show(lines ...terminal.Line) {
	s.Flush()
	s.device.Show(terminal.Message{Lines: lines})
}

// Reply prints lines at once, even over a question.
func (s *Screen) Reply(lines ...terminal.Line) {
	s.Flush()
	s.device.Show(terminal.Message{Lines: lines, Urgent: true})
}

// ShowTable implements ticket.Human.
func (s *Screen) ShowTable(table *ticket.Table) {
	s.Flush()
	s.device.Show(terminal.Message{Lines: tableLines(table, s.device.Size().Columns), HoldsData: true})
}

// Ask implements ticket.Human.
func (s *Screen) Ask(ctx context.Context, prompt string) (string, error) {
	answer, err := s.ask(ctx, terminal.AskText, prompt, nil)
	return strings.TrimSpace(string(answer)), err
}

// AskSecret implements ticket.Human.
func (s *Screen) AskSecret(ctx context.Context, prompt string) (secret.Value, error) {
	answer, err := s.ask(ctx, terminal.AskSecret, prompt, nil)
	return secret.New(answer), err
}

// Consent shows body and returns the answer to prompt, trimmed. It must be typed, not pasted.
func (s *Screen) Consent(ctx context.Context, prompt string, body ...terminal.Line) (string, error) {
	answer, err := s.ask(ctx, terminal.AskConsent, prompt, body)
	return strings.TrimSpace(string(answer)), err
}

// Confirm is Consent to a question whose answer is no unless it is yes.
func (s *Screen) Confirm(ctx context.Context, question string, body ...terminal.Line) (bool, error) {
	answer, err := s.Consent(ctx, question+" [y/N]", body...)
	return ticket.IsYes(answer), err
}

// AskName is Consent to a production profile, which takes its name.
func (s *Screen) AskName(ctx context.Context, body ...terminal.Line) (string, error) {
	return s.Consent(ctx, "Type the profile name:", body...)
}

func (s *Screen) ask(
	ctx context.Context, kind terminal.QuestionKind, prompt string, body []terminal.Line,
) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, Patience, ticket.ErrNoAnswer)
	defer cancel()
	s.Flush()
	spans := []terminal.Span{terminal.Bold.Span(strings.TrimSpace(prompt))}
	return s.device.Ask(ctx, terminal.Question{Kind: kind, Body: body, Prompt: spans})
}
