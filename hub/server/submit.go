package server

import (
	"bytes"
	"cmp"
	"net/http"
	"time"

	"github.com/locksql/locksql/hub/protocol"
)

// submit queues a verified ticket. Sending the same bytes again is harmless, and creates nothing.
func (h *Hub) submit(t *protocol.Ticket, wire []byte) (created bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	instance, now := t.Source.Instance, time.Now()
	known, err := h.store.find(t.ID)
	switch {
	case err != nil, known != nil && bytes.Equal(known.Ticket, wire):
		return false, err
	case known != nil:
		return false, refuse(http.StatusConflict, "conflict", "another ticket has this id")
	case t.Created.After(now.Add(protocol.MaxSkew)):
		return false, refuse(http.StatusBadRequest, "bad_ticket", "the ticket is dated in the future")
	case now.After(t.Deadline()):
		return false, refuse(http.StatusGone, "expired", "the ticket has expired")
	case h.countPending(instance) >= cmp.Or(h.MaxPending, maxPending):
		return false, refuse(http.StatusTooManyRequests, "too_many_pending", "%d tickets of this lock wait", h.countPending(instance))
	}
	if t.Renews != nil {
		if err := h.retire(instance, t.Renews.Of); err != nil {
			return false, err
		}
	}
	record := Record{ID: t.ID, Instance: instance, State: Pending, Ticket: wire}
	if err := h.save(&record); err != nil {
		return false, err
	}
	h.pending = append(h.pending, &Waiting{Ticket: t, record: record, done: make(chan struct{})})
	h.wake()
	return true, nil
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
