package client

import (
	"encoding/json"
	"strings"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

// A stored screen's share of a ticket's limits. With every byte escaped, the whole still fits a request.
const (
	sqlLines, sqlBytes         = 256, 64 << 10
	factLines, factBytes       = 128, 32 << 10
	warningLines, warningBytes = 64, 16 << 10
)

// translate puts a ticket in the hub's terms. Of t.Private, only a salted hash goes there.
func (a *Approver) translate(t *ticket.Ticket) (r *request, exact []byte, err error) {
	signed := &protocol.Ticket{
		V: 2, ID: t.ID, Created: protocol.At(t.Created), PolicyFP: policyHash(t), Workspace: text(a.config.Workspace),
		Source:    protocol.Source{Lock: protocol.LockType, Instance: a.config.Instance, KeyID: a.keyID},
		Requester: protocol.Requester{Agent: text(t.Requester.Agent), Session: text(t.Requester.Session)},
		Flags:     protocol.Flags{Production: t.Production, NeverAuto: t.NeverAuto},
		Subject:   &protocol.Subject{Profile: t.Profile}, PII: protocol.PII{Touched: t.Touched},
		Screen: protocol.Screen{
			Header: text(t.Header), Note: text(t.Intent), Body: body(t),
			Warnings: fit(t.Warnings, warningLines, warningBytes),
			Red:      t.Production || t.Kind == ticket.KindWrite || t.Kind == ticket.KindDDL,
		},
	}
	r = &request{signed: signed, salt: protocol.NewNonce(), decided: make(chan protocol.Raw, 1)}
	signed.Kind, signed.Risk = classify(t)
	wait := signed.Risk.TTL()
	c := t.Connect
	if c != nil {
		wait = connectWait
		signed.Subject.Endpoint = text(protocol.Endpoint(c.Endpoint))
		signed.Subject.Credential = credential(c)
		if c.SecretPrompt != "" {
			signed.Screen.Note = text(c.SecretPrompt)
			if r.recipient, signed.Subject.SecretTo, err = protocol.NewRecipient(); err != nil {
				return nil, nil, err
			}
		}
	}
	signed.Expires = new(protocol.At(t.Created.Add(wait)))
	if t.Renews != "" {
		signed.Renews = a.renewal(t.Renews)
	}
	signed.PlanHash, exact, err = planHash(t, r)
	return r, exact, err
}

func classify(t *ticket.Ticket) (protocol.Kind, protocol.Risk) {
	kind := protocol.Kind(t.Kind)
	switch {
	case t.Kind == ticket.KindGrant:
		return protocol.KindRead, protocol.RiskGrant
	case t.Kind == ticket.KindRead && t.Unmasked:
		return kind, protocol.RiskReadPII
	case t.Connect != nil && t.Connect.SecretPrompt != "":
		return kind, protocol.RiskUnlock
	case t.Kind == ticket.KindRead, t.Connect != nil && !t.Production:
		return kind, protocol.RiskRead
	case t.Production:
		return kind, protocol.RiskProdWrite
	}
	return kind, protocol.RiskWrite
}

// credential maps a source of secrets to one of the four that a hub knows.
func credential(c *ticket.Connect) string {
	switch {
	case c.Credential == "keychain", c.Credential == "vault":
		return c.Credential
	case c.SecretPrompt != "":
		return "ask"
	}
	return "none"
}

func planHash(t *ticket.Ticket, r *request) (hash string, exact []byte, err error) {
	switch t.Kind {
	case ticket.KindGrant:
		return t.PlanHash, nil, nil
	case ticket.KindConnect:
		subject, err := protocol.Canonical(r.signed.Subject)
		return protocol.Hash(subject), nil, err
	}
	exact, err = json.Marshal(protocol.Exact{Salt: r.salt, Ticket: t})
	return protocol.Hash(exact), exact, err
}

func policyHash(t *ticket.Ticket) string { return protocol.Hash([]byte(t.PolicyFingerprint)) }

func body(t *ticket.Ticket) []string {
	var statement, facts []string
	if t.MaskedSQL != "" {
		statement = append(fit(strings.SplitN(t.MaskedSQL, "\n", sqlLines+1), sqlLines, sqlBytes), "")
	}
	for _, fact := range t.Facts {
		facts = append(facts, fact.Text)
	}
	if t.Requester != (ticket.Requester{}) {
		facts = append(facts, "requested by "+t.Requester.String())
	}
	return append(statement, fit(facts, factLines, factBytes)...)
}

// fit breaks long lines, and says so where it must leave some out.
func fit(lines []string, maxLines, maxBytes int) []string {
	fitted := make([]string, 0, min(len(lines), maxLines)+1)
	for _, rest := range lines {
		for rest = strings.ToValidUTF8(rest, "\ufffd"); ; {
			line := terminal.Head(rest, protocol.MaxLine)
			maxBytes -= len(line)
			if maxBytes < 0 || len(fitted) == maxLines {
				return append(fitted, "… the rest is on the console only")
			}
			fitted, rest = append(fitted, line), rest[len(line):]
			if rest == "" {
				break
			}
		}
	}
	return fitted
}

func text(value string) string { return terminal.Head(value, protocol.MaxText) }
