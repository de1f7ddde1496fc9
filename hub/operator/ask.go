// Package operator is the human's side of a hub: it puts a signed ticket on the
// console's own screen, and reaches a running hub's deciding socket.
package operator

import (
	"cmp"
	"context"
	"strings"

	"github.com/locksql/locksql/console/screen"
	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// Shown returns a ticket as the human must see it. exact is the protocol.Exact from its console, or nil.
func Shown(signed *protocol.Ticket, exact []byte) (shown *ticket.Ticket, err error) {
	shown = stored(signed)
	if exact != nil {
		if shown, err = signed.Exactly(exact); err != nil {
			return nil, err
		}
	}
	r := signed.Renews
	if r != nil {
		shown.Facts = append(shown.Facts, ticket.Line{Role: ticket.Detail, Text: "asked again in place of ticket " + r.Of})
	}
	return shown, nil
}

// Ask has the human decide a ticket.
func Ask(
	ctx context.Context, device terminal.Device, signed *protocol.Ticket, exact []byte,
) (verdict server.Verdict, err error) {
	shown, err := Shown(signed, exact)
	if err != nil {
		return verdict, err
	}
	human := screen.New(device)
	decision, err := human.Decide(ctx, shown)
	if err != nil {
		return verdict, err
	}
	verdict = server.Verdict{Approved: decision.Approved, Reason: decision.Reason}
	if decision.Choice != "" {
		verdict.Reason = protocol.Chosen + string(decision.Choice)
	}
	if decision.Approved && signed.WantsSecret() {
		secret, err := human.AskSecret(ctx, cmp.Or(signed.Screen.Note, "Secret for "+signed.Subject.Endpoint+":"))
		if err != nil {
			return verdict, err
		}
		defer secret.Wipe()
		verdict.Secret, err = signed.Seal(secret.Reveal())
		return verdict, err
	}
	return verdict, nil
}

// stored draws a ticket from its signed members alone.
func stored(signed *protocol.Ticket) *ticket.Ticket {
	t := &ticket.Ticket{
		ID: signed.ID, Kind: ticket.Kind(signed.Kind),
		Profile: signed.Source.Instance, Production: signed.Flags.Production,
		Unmasked: signed.Risk == protocol.RiskReadPII, Header: signed.Screen.Header, Warnings: signed.Screen.Warnings,
	}
	if signed.Subject != nil && signed.Subject.Profile != "" {
		t.Profile = signed.Subject.Profile
	}
	// An empty line ends the statement, which may hold others.
	facts := signed.Screen.Body
	for i, text := range signed.Screen.Body {
		if text == "" && signed.IsStatement() {
			t.MaskedSQL, facts = strings.Join(signed.Screen.Body[:i], "\n"), signed.Screen.Body[i+1:]
		}
	}
	for _, text := range facts {
		t.Facts = append(t.Facts, ticket.Line{Text: text})
	}
	if signed.WantsSecret() {
		t.Facts = append(t.Facts, ticket.Line{
			Tone: ticket.Dim, Text: "the secret is asked next, and sealed so that only this console can read it",
		})
	} else {
		t.Intent = signed.Screen.Note
	}
	if signed.IsStatement() {
		t.Facts = append(t.Facts, ticket.Line{
			Tone: ticket.Warning,
			Text: "literals are masked here: the console shows the exact statement, as ticket " + signed.ID,
		})
	}
	return t
}
