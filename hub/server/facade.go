package server

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/proxy/socket"
)

// Queue is the pending tickets, as the deciding side lists them.
type Queue struct {
	Tickets []Item `json:"tickets"`
	Version int64  `json:"version"`
}

// Item is one ticket. Only a Queue's have Ticket, and only a single one has State and Updated.
type Item struct {
	ID       string         `json:"id"`
	Instance string         `json:"instance"`
	Risk     protocol.Risk  `json:"risk"`
	Created  protocol.Time  `json:"created"`
	Expires  *protocol.Time `json:"expires,omitempty"`
	Facades  []string       `json:"facades,omitempty"`
	Ticket   protocol.Raw   `json:"ticket,omitempty"`
	Retype   string         `json:"retype,omitempty"`
	State    State          `json:"state,omitempty"`
	Updated  time.Time      `json:"updated,omitzero"`
}

func itemOf(t *protocol.Ticket) Item {
	return Item{ID: t.ID, Instance: t.Source.Instance, Risk: t.Risk, Created: t.Created, Expires: t.Expires, Retype: t.Flags.Retype}
}

// Withdrawal is a human's request to take a ticket back.
type Withdrawal struct {
	Facade  string `json:"facade"`
	Display string `json:"display,omitempty"`
	Via     string `json:"via"`
}

// Told is the reply to a Withdrawal.
type Told struct {
	Reason string `json:"reason"`
	Told   bool   `json:"told"`
}

// Decided is the reply to a Verdict.
type Decided struct {
	Decision protocol.Raw `json:"decision"`
}

// Facade is the deciding side's socket.
type Facade struct{ listener *socket.Listener }

// ListenFacade opens a socket that the kernel lets only this account through.
func ListenFacade(path string) (Facade, error) {
	listener, err := socket.Listen(path, socket.SameUser())
	return Facade{listener}, err
}

// Close removes the socket.
func (f Facade) Close() error { return f.listener.Close() }

// Serve lets the facade's clients decide h's tickets until ctx ends. exact returns
// what a console showed of a ticket in private, or nil; the hub never holds that.
func (f Facade) Serve(ctx context.Context, h *Hub, exact func(id string) protocol.Raw) error {
	const ticket = " /v1/tickets/{instance}/{id}"
	routes := http.NewServeMux()
	routes.Handle("/", answer(notFound))
	routes.Handle("GET /v1/queue", answer(h.getQueue))
	routes.Handle("GET"+ticket, answer(h.getTicket))
	routes.Handle("GET"+ticket+"/exact", answer(func(r *http.Request, _ []byte) ([]byte, error) { return exact(r.PathValue("id")), nil }))
	routes.Handle("POST"+ticket+"/decide", taking(func(r *http.Request, verdict Verdict) (Decided, error) {
		decision, err := h.Decide(r.PathValue("instance"), r.PathValue("id"), verdict)
		return Decided{decision}, err
	}))
	routes.Handle("POST"+ticket+"/withdraw", taking(func(r *http.Request, w Withdrawal) (Told, error) {
		reason := protocol.WithdrawnBy + cmp.Or(w.Display, ownAccount().Display) + " (" + w.Via + ")"
		_, err := h.Decide(r.PathValue("instance"), r.PathValue("id"), Verdict{Facade: w.Facade, Display: w.Display, Reason: reason})
		return Told{reason, true}, err
	}))
	return serve(ctx, f.listener.Admitted(), routes)
}

func taking[B, R any](call func(*http.Request, B) (R, error)) http.Handler {
	return answer(func(r *http.Request, text []byte) (none R, _ error) {
		var body B
		if err := json.Unmarshal(text, &body); err != nil {
			return none, refuse(http.StatusBadRequest, "bad_request", "%v", err)
		}
		return call(r, body)
	})
}

func (h *Hub) getQueue(r *http.Request, _ []byte) (Queue, error) {
	ctx, cancel, since, err := polling(r)
	if err != nil {
		return Queue{}, err
	}
	defer cancel()
	if _, version, changed := h.Queue(); version == since {
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	pending, version, _ := h.Queue()
	queue := Queue{Tickets: make([]Item, len(pending)), Version: version}
	for i, w := range pending {
		queue.Tickets[i] = itemOf(w.Ticket)
		queue.Tickets[i].Facades, queue.Tickets[i].Ticket = []string{Terminal, "deck"}, w.record.Ticket
	}
	return queue, nil
}

func (h *Hub) getTicket(r *http.Request, _ []byte) (Item, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	record, _, err := h.find(r.PathValue("instance"), r.PathValue("id"))
	if err != nil {
		return Item{}, err
	}
	t, err := protocol.ParseTicket(record.Ticket)
	if err != nil {
		return Item{}, err
	}
	item := itemOf(t)
	item.State, item.Updated = record.State, record.Updated.UTC()
	return item, nil
}
