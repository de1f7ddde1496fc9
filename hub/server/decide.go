package server

import (
	"cmp"
	"net/http"
	"os"
	"os/user"
	"strconv"
	"sync"
	"time"

	"github.com/locksql/locksql/hub/protocol"
)

// Verdict is what the human says of a ticket.
type Verdict struct {
	Approved bool             `json:"approved"`
	Reason   string           `json:"reason,omitempty"`
	Secret   *protocol.Sealed `json:"secret,omitempty"`
	// Approver and Facade say who decided and where, if not this account at a terminal. No socket can set them.
	Approver protocol.Approver `json:"-"`
	Facade   string            `json:"-"`
}

// terminalFacade is the protocol's name for where a decision was made, when that was a terminal.
const terminalFacade = "tty"

// ownAccount is the one account that reaches the deciding side.
var ownAccount = sync.OnceValue(func() protocol.Approver {
	uid := strconv.Itoa(os.Geteuid())
	approver := protocol.Approver{ID: "host:uid:" + uid, Display: "uid " + uid}
	if account, err := user.LookupId(uid); err == nil {
		approver.Display = account.Username
	}
	return approver
})

// Decide signs the one decision of a pending ticket, and returns once it is on the disk.
func (h *Hub) Decide(instance, id string, verdict Verdict) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	w, err := h.findPending(instance, id)
	switch {
	case err != nil:
		return err
	case len(verdict.Reason) > protocol.MaxText:
		return refuse(http.StatusBadRequest, "bad_request", "the reason is longer than %d bytes", protocol.MaxText)
	case (verdict.Secret != nil) != (verdict.Approved && w.Ticket.WantsSecret()):
		return refuse(http.StatusBadRequest, "bad_request", "only the approval of a ticket that asks for a secret has one")
	}
	t, record, now := w.Ticket, w.record, time.Now()
	decision := protocol.Decision{
		V: t.V, Ticket: t.ID, Instance: t.Source.Instance, KeyID: t.Source.KeyID, PlanHash: t.PlanHash,
		Outcome: protocol.Denied, Reason: verdict.Reason, Secret: verdict.Secret, Rule: protocol.RuleOf(""),
		Approver: cmp.Or(verdict.Approver, ownAccount()), Facade: cmp.Or(verdict.Facade, terminalFacade),
		At: protocol.At(now), Nonce: protocol.NewNonce(), HubKeyID: h.keyID,
	}
	record.State = Denied
	if verdict.Approved {
		decision.Outcome, record.State = protocol.Approved, Approved
	}
	// Following the clock keeps the numbers rising even if the store loses its last records, or is replaced.
	h.seq = max(h.seq+1, now.UnixMilli())
	record.Seq = h.seq
	if record.Decision, err = decision.Sign(h.key); err != nil {
		return err
	}
	if err = h.dequeue(w, &record); err == nil && h.Decided != nil {
		h.Decided(t, &decision)
	}
	return err
}
