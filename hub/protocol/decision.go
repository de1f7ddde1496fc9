package protocol

import (
	"crypto/ed25519"
	"errors"
	"time"
)

// Outcome is a decision's answer.
type Outcome string

// The outcomes.
const (
	Approved Outcome = "approved"
	Denied   Outcome = "denied"
)

// Decision is a hub's signed answer to one ticket.
type Decision struct {
	Approver Approver `json:"approver"`
	At       Time     `json:"at"`
	Outcome  Outcome  `json:"decision"`
	Facade   string   `json:"facade"`
	HubKeyID string   `json:"hub_key_id"`
	Instance string   `json:"instance"`
	KeyID    string   `json:"key_id"`
	Nonce    string   `json:"nonce"`
	PlanHash string   `json:"plan_hash"`
	Reason   string   `json:"reason"`
	Rule     *Rule    `json:"rule,omitempty"`
	Secret   *Sealed  `json:"secret,omitempty"`
	Sig      string   `json:"sig,omitempty"`
	Ticket   string   `json:"ticket"`
	V        int      `json:"v"`
}

// Approver is who decided.
type Approver struct {
	Display string `json:"display"`
	ID      string `json:"id"`
}

// Rule says whether a human decided, or which rule.
type Rule struct {
	By string `json:"by"`
	ID string `json:"id,omitempty"`
}

// RuleOf returns the Rule for a rule's id, or a human's for none.
func RuleOf(id string) *Rule {
	if id == "" {
		return &Rule{By: "human"}
	}
	return &Rule{By: "auto", ID: id}
}

// Prefixes of a Decision's reason that programs act on.
const (
	// WithdrawnBy marks the denial that a human's withdrawal makes.
	WithdrawnBy = "withdrawn by "
	// Chosen is followed by the key of an answer beyond yes and no, which the signature then covers.
	Chosen = "locksql choice: "
)

// AutoRule is the id of the rule that decided, or "" when a human did.
func (d *Decision) AutoRule() string {
	if d.Rule == nil {
		return ""
	}
	return d.Rule.ID
}

// Sign signs the decision and returns its wire form.
func (d *Decision) Sign(key ed25519.PrivateKey) ([]byte, error) {
	return signObject(forDecision, key, d, &d.Sig)
}

// ParseDecision reads a decision's wire form, and fails unless the hub's key signed it.
// A decision from a phone has a member more, and fails too: no phone is pinned.
func ParseDecision(wire []byte, hub ed25519.PublicKey) (*Decision, error) {
	d, err := decode[Decision](wire)
	if err != nil {
		return nil, err
	}
	unsigned := *d
	unsigned.Sig = ""
	if d.HubKeyID != KeyID(hub) || verifyObject(forDecision, hub, &unsigned, d.Sig) != nil {
		return nil, errSignature
	}
	_, badNonce := decodeSized(d.Nonce, nonceSize)
	if badNonce != nil || d.Outcome != Approved && d.Outcome != Denied || d.Facade == "" || d.Approver.ID == "" ||
		(d.V == 2) != (d.Rule != nil) || d.Rule != nil && *d.Rule != *RuleOf(d.Rule.ID) {
		return nil, errors.New("it is malformed")
	}
	return d, nil
}

// ErrTooOld refuses an approval that is older than its ticket's risk allows.
var ErrTooOld = errors.New("the approval is too old")

// Answers fails unless the decision is one that t's lock may act on now.
func (d *Decision) Answers(t *Ticket, now time.Time) error {
	approved := d.Outcome == Approved
	switch {
	case d.Ticket != t.ID:
		return errors.New("it is for another ticket")
	case d.Instance != t.Source.Instance || d.KeyID != t.Source.KeyID:
		return errors.New("it is for another lock")
	case d.PlanHash != t.PlanHash:
		return errors.New("it is for another plan")
	case d.V != t.V:
		return errors.New("its version is not the ticket's")
	case d.Secret != nil && (!approved || !t.WantsSecret()):
		return errors.New("it holds a secret that was not asked for")
	case d.Secret == nil && approved && t.WantsSecret():
		return errors.New("it lacks the secret that was asked for")
	case approved && d.AutoRule() != "" && t.Flags.NeverAuto:
		return errors.New("a rule approved what only a human may")
	case d.Facade == "mobile":
		return errors.New("it comes from a phone, and none is pinned")
	case d.At.Before(t.Created.Add(-MaxSkew)) || d.At.After(now.Add(MaxSkew)):
		return errors.New("it is dated before the ticket or in the future: check the clocks")
	case d.At.After(t.Deadline()):
		return errors.New("it was made after the ticket expired")
	case approved && now.Sub(d.At.Time) > t.Risk.TTL():
		return ErrTooOld
	}
	return nil
}
