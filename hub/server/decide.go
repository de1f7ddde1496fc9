package server

import (
	"bytes"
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
		return refuse(http.StatusConflict, "needs_human", "only a human may decide this ticket")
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

// rule names the rule that approves a ticket, if any. A locksql console marks
// never_auto all that its profile's auto rules do not allow.
func (h *Hub) rule(t *protocol.Ticket) string {
	if !h.Auto.Load() || t.NeedsHuman() || t.WantsSecret() || t.Source.Lock != protocol.LockType {
		return ""
	}
	switch t.Kind {
	case protocol.KindRead, protocol.KindWrite, protocol.KindDDL, protocol.KindConnect:
		return "profile:" + string(t.Kind)
	}
	return ""
}

// submit takes a verified ticket. With inline, a read that a rule approves costs one unsynced write.
func (h *Hub) submit(t *protocol.Ticket, wire []byte, inline bool) (protocol.Submitted, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	record, err := h.store.find(t.ID)
	created := record == nil
	switch {
	case err != nil:
	case created:
		record = &Record{ID: t.ID, Instance: t.Source.Instance, State: Pending, Ticket: wire}
		err = h.admit(record, t, inline)
	case !bytes.Equal(record.Ticket, wire):
		err = refuse(http.StatusConflict, "conflict", "another ticket has this id")
	}
	if err != nil {
		return protocol.Submitted{}, err
	}
	reply := protocol.Submitted{Ticket: t.ID, Created: created}
	if inline {
		reply.Decision, reply.Consumed = record.Decision, record.State == Consumed
	}
	return reply, nil
}

func (h *Hub) admit(record *Record, t *protocol.Ticket, inline bool) error {
	if now := time.Now(); t.Created.After(now.Add(protocol.MaxSkew)) {
		return refuse(http.StatusBadRequest, "bad_ticket", "the ticket is dated in the future")
	} else if now.After(t.Deadline()) {
		return refuse(http.StatusGone, "expired", "the ticket has expired")
	}
	if rule := h.rule(t); rule != "" {
		if err := h.sign(record, t, Verdict{Approved: true, Facade: Terminal, Rule: rule}); err != nil {
			return err
		}
		if record.Routine = t.Kind == protocol.KindRead && t.Risk == protocol.RiskRead; record.Routine && inline {
			record.State = Consumed
		}
	} else if h.countPending(record.Instance) >= maxPending {
		return refuse(http.StatusTooManyRequests, "too_many_pending", "%d tickets of this lock wait for a decision", maxPending)
	}
	if t.Renews != nil {
		if err := h.retire(record.Instance, t.Renews.Of); err != nil {
			return err
		}
	}
	if err := h.save(record); err != nil || record.State == Consumed {
		return err
	}
	if record.State == Pending {
		h.pending = append(h.pending, &Waiting{Ticket: t, record: *record, done: make(chan struct{})})
	}
	h.wake()
	return nil
}

func (h *Hub) countPending(instance string) (count int) {
	for _, w := range h.pending {
		if w.record.Instance == instance {
			count++
		}
	}
	return count
}

// retire expires a ticket that another replaces. The hub may never have heard of it.
func (h *Hub) retire(instance, id string) error {
	record, w, _ := h.find(instance, id)
	switch {
	case w != nil:
		return h.end(w, Expired)
	case record != nil && record.State == Approved:
		record.State = Expired
		return h.save(record)
	}
	return nil
}

func (h *Hub) withdraw(instance, id string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	w, err := h.findPending(instance, id)
	if err != nil {
		return err
	}
	return h.end(w, Withdrawn)
}

func (h *Hub) consume(instance, id string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	record, _, err := h.find(instance, id)
	if err != nil {
		return err
	}
	if record.State != Approved {
		return refuse(http.StatusConflict, "conflict", "the ticket is %s", record.State)
	}
	record.State = Consumed
	return h.save(record)
}
