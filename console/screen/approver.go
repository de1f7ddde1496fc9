package screen

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// maxReason is the most bytes of a denial's reason that reach the agent.
const maxReason = 1000

// Approver has tickets decided at the screen's own prompt.
type Approver struct {
	screen *Screen

	mu sync.Mutex
	// usable holds, by ticket, when each unused approval lapses.
	usable map[string]time.Time
}

// NewApprover returns the ticket.Approver that asks on s.
func NewApprover(s *Screen) *Approver { return &Approver{screen: s, usable: map[string]time.Time{}} }

// Decide implements ticket.Approver.
func (a *Approver) Decide(ctx context.Context, t *ticket.Ticket) (ticket.Decision, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, Patience, ticket.ErrExpired)
	defer cancel()
	decision, err := a.screen.Decide(ctx, t)
	if errors.Is(err, ticket.ErrExpired) {
		a.screen.Say(ticket.Dim, "ticket "+t.ID+" expired with no answer; nothing ran")
	}
	if decision.Approved {
		now := ticket.WallClock()
		a.mu.Lock()
		defer a.mu.Unlock()
		maps.DeleteFunc(a.usable, func(_ string, lapses time.Time) bool { return now.After(lapses) })
		a.usable[t.ID] = now.Add(Patience)
	}
	return decision, err
}

// Spend implements ticket.Approver.
func (a *Approver) Spend(t *ticket.Ticket) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	lapses := a.usable[t.ID]
	delete(a.usable, t.ID)
	if ticket.WallClock().After(lapses) {
		return ticket.ErrExpired
	}
	return nil
}

// Decide shows a ticket in its turn and waits, for as long as ctx lasts, for the
// human's decision. Any answer that it does not know is a denial.
func (s *Screen) Decide(ctx context.Context, t *ticket.Ticket) (ticket.Decision, error) {
	s.Flush()
	typed, err := s.device.Ask(ctx, terminal.Question{
		Kind:   terminal.AskTicket,
		Body:   frame(t, s.device.Size(), answerLines(t)...),
		Prompt: []terminal.Span{border(t).Span("╰─ "), terminal.Bold.Span("Approve? [y/N]")},
	})
	if err != nil && !errors.Is(err, terminal.ErrTooLong) {
		return ticket.Decision{}, err
	}
	answer := strings.TrimSpace(string(typed))
	decision := readAnswer(t, answer)
	if nameApproves(t) && answer == t.Profile {
		decision = ticket.Decision{Approved: true}
	} else if t.Production && decision.Approved {
		name, err := s.AskName(ctx)
		if err != nil {
			return ticket.Decision{}, err
		}
		if name != t.Profile {
			decision = ticket.Decision{}
		}
	}
	if decision.Approved {
		s.Reply(terminal.Green.Line("✓ approved"))
	} else if decision.Choice == "" {
		s.Reply(terminal.Yellow.Line("✗ denied"))
	}
	return decision, nil
}

// nameApproves reports whether the profile's name is an answer by itself, with no y
// before it. It is not where it could be taken for another answer.
func nameApproves(t *ticket.Ticket) bool {
	return t.Production && len(t.Profile) > len("no") && !ticket.IsYes(t.Profile)
}

func readAnswer(t *ticket.Ticket, answer string) ticket.Decision {
	if ticket.IsYes(answer) {
		return ticket.Decision{Approved: true}
	}
	for _, offer := range t.Offers {
		if strings.EqualFold(answer, string(offer.Choice)) {
			return ticket.Decision{Approved: offer.Choice.Approves(), Choice: offer.Choice}
		}
	}
	// Only words after an explicit no go to the agent: anything else may be a misplaced secret.
	word, reason, _ := strings.Cut(answer, " ")
	word = strings.ToLower(strings.TrimRight(word, ",:"))
	if word != "n" && word != "no" {
		return ticket.Decision{}
	}
	return ticket.Decision{Reason: terminal.Head(strings.TrimSpace(reason), maxReason)}
}

func answerLines(t *ticket.Ticket) []terminal.Line {
	approve := "y"
	if nameApproves(t) {
		approve = t.Profile
	}
	lines := []terminal.Line{{Spans: []terminal.Span{
		terminal.Bold.Span(approve), terminal.Dim.Span(" approves · "),
		terminal.Bold.Span("n"), terminal.Dim.Span(" denies · "),
		terminal.Bold.Span("n REASON"), terminal.Dim.Span(" tells the agent why"),
	}}}
	for _, offer := range t.Offers {
		spans := []terminal.Span{terminal.Bold.Span(string(offer.Choice)), terminal.Dim.Span(" " + offer.Description)}
		lines = append(lines, terminal.Line{Hang: 2, Spans: spans})
	}
	return lines
}
