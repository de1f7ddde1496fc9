package server

import (
	"net/http"
	"os"
	"os/user"
	"strconv"
	"sync"
	"time"

	"github.com/locksql/locksql/hub/protocol"
)

// Verdict is what a decider says of a ticket.
type Verdict struct {
	Approved bool   `json:"approved"`
	Facade   string `json:"facade"`
	Reason   string `json:"reason,omitempty"`
	// Retype is the name that the human typed.
	Retype  string `json:"retype,omitempty"`
	Display string `json:"display,omitempty"`
	// Rule names the rule that decided, if no human did.
	Rule   string           `json:"rule,omitempty"`
	Secret *protocol.Sealed `json:"secret,omitempty"`
}

// Terminal is the facade of every decision that lox makes.
const Terminal = "tty"

// ownAccount is the one account that reaches the deciding side.
var ownAccount = sync.OnceValue(func() protocol.Approver {
	uid := strconv.Itoa(os.Geteuid())
	approver := protocol.Approver{ID: "host:uid:" + uid, Display: "uid " + uid}
	if account, err := user.LookupId(uid); err == nil {
		approver.Display = account.Username
	}
	return approver
})

// Decide signs the one decision of a pending ticket, and returns it once it is on the disk.
func (h *Hub) Decide(instance, id string, verdict Verdict) (protocol.Raw, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	w, err := h.findPending(instance, id)
	if err != nil {
		return nil, err
	}
	record := w.record
	if err := h.sign(&record, w.Ticket, verdict); err != nil {
		return nil, err
	}
	return record.Decision, h.leave(w, &record)
}

func (v Verdict) check(t *protocol.Ticket) error {
	switch {
	case v.Facade != Terminal && v.Facade != "deck":
		return refuse(http.StatusForbidden, "not_routed", "the facade must be tty or deck")
	case max(len(v.Reason), len(v.Display), len(v.Rule)) > protocol.MaxText:
		return refuse(http.StatusBadRequest, "bad_request", "a text is longer than %d bytes", protocol.MaxText)
	case v.Rule != "" && (t.V < 2 || v.Facade != Terminal || v.Approved && t.NeedsHuman()):
		return refuse(http.StatusConflict, protocol.NeedsHuman, "only a human may decide this ticket")
	case v.Approved && t.Flags.Production && t.Flags.Retype != "" && v.Retype != t.Source.Instance:
		return refuse(http.StatusUnprocessableEntity, "retype", "type the lock's name to approve this ticket")
	case (v.Secret != nil) != (v.Approved && t.WantsSecret()):
		return refuse(http.StatusBadRequest, "bad_request", "a secret goes with the approval of a ticket that asks for one, and with nothing else")
	}
	return nil
}

func (h *Hub) sign(record *Record, t *protocol.Ticket, v Verdict) (err error) {
	if err := v.check(t); err != nil {
		return err
	}
	now := time.Now()
	d := protocol.Decision{
		V: t.V, Ticket: t.ID, Instance: t.Source.Instance, KeyID: t.Source.KeyID, PlanHash: t.PlanHash, Outcome: protocol.Denied, Reason: v.Reason,
		Approver: ownAccount(), Facade: v.Facade, At: protocol.At(now), Nonce: protocol.NewNonce(), HubKeyID: h.keyID, Secret: v.Secret,
	}
	if record.State = Denied; v.Approved {
		d.Outcome, record.State = protocol.Approved, Approved
	}
	if v.Display != "" {
		d.Approver.Display = v.Display
	}
	if t.V == 2 {
		d.Rule = protocol.RuleOf(v.Rule)
	}
	// Following the clock keeps the numbers rising even if the store loses its end, or is replaced.
	h.seq = max(h.seq+1, now.UnixMilli())
	record.Seq = h.seq
	record.Decision, err = d.Sign(h.key)
	return err
}
