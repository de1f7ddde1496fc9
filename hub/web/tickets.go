package web

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/hub/operator"
	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// card is a ticket that waits.
type card struct {
	*ticket.Ticket
	Signed  *protocol.Ticket
	dialect syntax.Dialect
}

func (c card) Headlines() []ticket.Line { return c.FactsIn(ticket.Headline) }
func (c card) Findings() []ticket.Line  { return c.FactsIn(ticket.Finding) }
func (c card) Details() []ticket.Line   { return c.FactsIn(ticket.Detail) }

// SQL is the exact statement where the ticket has it.
func (c card) SQL() []piece {
	return colour(c.dialect, cmp.Or(c.Private.SQL, c.MaskedSQL), c.Private.Highlights)
}

// Coloured is for a statement of a script.
func (c card) Coloured(sql string) []piece { return colour(c.dialect, sql, nil) }

// offered returns what a ticket's console has shown of it. Under lox run, a ticket is never shown without that.
func (p *Page) offered(id string) (exact []byte, ready bool) {
	if p.Consoles == nil {
		return nil, true
	}
	return p.Consoles.Offered(id)
}

func (p *Page) cards(locks []Lock) (cards []card) {
	pending, _, _ := p.Hub.Queue()
	for _, waiting := range pending {
		exact, ready := p.offered(waiting.Ticket.ID)
		shown, err := operator.Shown(waiting.Ticket, exact)
		if !ready || err != nil {
			continue // lox denies a ticket that cannot be shown
		}
		c := card{Ticket: shown, Signed: waiting.Ticket}
		for _, lock := range locks {
			if lock.Name == c.Signed.Source.Instance && lock.State != nil {
				c.dialect = lock.State.Engine.Dialect()
			}
		}
		cards = append(cards, c)
	}
	return cards
}

// decide puts a ticket's questions to the form in place of a terminal, so that both read answers by the same rules.
func (p *Page) decide(a *action) error {
	lock, id := a.form.Get("lock"), a.form.Get("ticket")
	waiting, err := p.Hub.Pending(lock, id)
	if err != nil {
		return err
	}
	exact, ready := p.offered(id)
	if !ready || a.form.Get("hash") != waiting.Ticket.PlanHash {
		return errors.New("that is not the ticket that waits")
	}
	verdict, err := operator.Ask(a.Context(), filledForm{action: a}, waiting.Ticket, exact)
	if err != nil {
		return err
	}
	if a.form.Get("answer") != "n" && verdict == (server.Verdict{}) {
		return errors.New("that is not an answer to this ticket, or not the profile's name")
	}
	verdict.Approver, verdict.Facade = a.approver(), facade
	return p.Hub.Decide(lock, id, verdict)
}

// filledForm is a device that shows nothing, and has its answers ready.
type filledForm struct {
	terminal.Device
	*action
}

func (filledForm) Show(terminal.Message) {}
func (filledForm) Size() terminal.Size   { return terminal.Size{} }

func (f filledForm) Ask(_ context.Context, question terminal.Question) ([]byte, error) {
	answer := f.form.Get("answer")
	switch {
	case question.Kind == terminal.AskSecret:
		answer = f.form.Get("secret")
	case question.Kind != terminal.AskTicket:
		answer = f.form.Get("name")
	case answer == "n":
		answer += " " + f.form.Get("reason")
	}
	return []byte(answer), nil
}

// noteDecision tells the page of a decision, wherever it was made.
func (p *Page) noteDecision(t *protocol.Ticket, d *protocol.Decision) {
	line := terminal.Green.Line("✓ approved by " + d.Approver.Display)
	if d.Outcome == protocol.Denied {
		line = terminal.Plain.Line("✗ denied by " + d.Approver.Display)
	}
	choice, chosen := strings.CutPrefix(d.Reason, protocol.Chosen)
	if !chosen || ticket.Choice(choice).Approves() {
		p.Show(t.Source.Instance, terminal.Message{Lines: []terminal.Line{line}, Urgent: true})
	}
	if p.Consoles != nil {
		return
	}
	// The consoles of a hub alone keep their logs elsewhere, so its activity is its decisions.
	shown, _ := operator.Shown(t, nil)
	err := p.Audit.Append(audit.Record{
		Event: audit.Event(d.Outcome), Profile: t.Source.Instance, Class: strings.ToUpper(string(t.Kind)), Ticket: t.ID,
		SQL: shown.MaskedSQL, Intent: shown.Intent, Reason: d.Reason, Approver: d.Approver.ID, Facade: d.Facade,
	})
	if err != nil {
		p.Say(ticket.Warning, "the page's activity cannot be written: "+err.Error())
	}
}
