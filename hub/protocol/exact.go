package protocol

import (
	"encoding/json"
	"errors"

	"github.com/locksql/locksql/internal/ticket"
)

// Exact is a statement's ticket as the human must see it, literals and preview
// included. It never goes to a hub: the signed ticket's plan hash is its hash,
// and the salt keeps the literals from being guessed back from that.
type Exact struct {
	Salt   string
	Ticket *ticket.Ticket
}

// Exactly returns the ticket inside the JSON of an Exact, if that is what t was signed for.
func (t *Ticket) Exactly(text []byte) (*ticket.Ticket, error) {
	var exact Exact
	if Hash(text) != t.PlanHash || json.Unmarshal(text, &exact) != nil || exact.Ticket == nil || exact.Ticket.ID != t.ID {
		return nil, errors.New("the statement that the console shows is not the one that it signed")
	}
	return exact.Ticket, nil
}

// IsStatement tells a ticket whose plan hash stands for an Exact from a grant or a connection.
func (t *Ticket) IsStatement() bool {
	return t.Kind != KindConnect && t.Risk != RiskGrant
}
