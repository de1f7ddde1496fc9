package server

import (
	"bytes"
	"net/http"
	"time"

	"github.com/locksql/locksql/hub/protocol"
)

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

// submit takes a verified ticket, and the query that it came with. With the
// decision in the reply, a read that a rule approves costs one unsynced write.
func (h *Hub) submit(t *protocol.Ticket, wire []byte, query string) (protocol.Submitted, error) {
	inline := query == protocol.WantDecision || query == protocol.WantRule
	h.mu.Lock()
	defer h.mu.Unlock()
	record, err := h.store.find(t.ID)
	created, rule := record == nil, h.rule(t)
	switch {
	case err != nil:
	case created && query == protocol.WantRule && rule == "":
		err = refuse(http.StatusConflict, protocol.NeedsHuman, "no rule approves this ticket")
	case created:
		record = &Record{ID: t.ID, Instance: t.Source.Instance, State: Pending, Ticket: wire}
		err = h.admit(record, t, rule, inline)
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

func (h *Hub) admit(record *Record, t *protocol.Ticket, rule string, inline bool) error {
	if now := time.Now(); t.Created.After(now.Add(protocol.MaxSkew)) {
		return refuse(http.StatusBadRequest, "bad_ticket", "the ticket is dated in the future")
	} else if now.After(t.Deadline()) {
		return refuse(http.StatusGone, "expired", "the ticket has expired")
	}
	if rule != "" {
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
