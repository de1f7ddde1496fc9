package inprocess

import (
	"context"

	"github.com/locksql/locksql/integration/servers"
	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/secret"
	"github.com/locksql/locksql/internal/ticket"
)

// Unattended is a console whose human typed the password and left: every ticket
// expires at once, and nothing is shown or recorded. Embed it to do otherwise.
type Unattended struct{}

// Say implements ticket.Human.
func (Unattended) Say(ticket.Tone, string) {}

// ShowTable implements ticket.Human.
func (Unattended) ShowTable(*ticket.Table) {}

// ShowRun implements ticket.Human.
func (Unattended) ShowRun(*ticket.Ticket, string) {}

// Ask implements ticket.Human.
func (Unattended) Ask(context.Context, string) (string, error) { return "", ticket.ErrNoAnswer }

// AskSecret implements ticket.Human.
func (Unattended) AskSecret(context.Context, string) (secret.Value, error) {
	return secret.New([]byte(servers.Password)), nil
}

// Decide implements ticket.Approver.
func (Unattended) Decide(context.Context, *ticket.Ticket) (ticket.Decision, error) {
	return ticket.Decision{}, ticket.ErrExpired
}

// Spend implements ticket.Approver.
func (Unattended) Spend(*ticket.Ticket) error { return nil }

// Append implements report.Log.
func (Unattended) Append(audit.Record) error { return nil }

// AppendSynced implements report.Log.
func (Unattended) AppendSynced(audit.Record) error { return nil }
