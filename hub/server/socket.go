package server

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/proxy/socket"
)

// Queue is the pending tickets, as the deciding side lists them.
type Queue struct {
	Tickets []Item `json:"tickets"`
	Version int64  `json:"version"`
}

// Item is one ticket of a Queue.
type Item struct {
	ID       string         `json:"id"`
	Instance string         `json:"instance"`
	Risk     protocol.Risk  `json:"risk"`
	Created  protocol.Time  `json:"created"`
	Expires  *protocol.Time `json:"expires,omitempty"`
	Facades  []string       `json:"facades"`
	Ticket   protocol.Raw   `json:"ticket"`
}

// ServeDecisions lets the clients of a socket list and decide tickets until ctx ends. The socket must admit only this
// account. exact returns what a console showed of a ticket in private, or nil; the hub never holds that.
func (h *Hub) ServeDecisions(ctx context.Context, listener *socket.Listener, exact func(id string) []byte) error {
	routes := http.NewServeMux()
	routes.Handle("/", handler(notFound))
	routes.Handle("GET /v1/queue", handler(h.getQueue))
	routes.Handle("POST /v1/tickets/{instance}/{id}/decide", handler(h.postVerdict))
	routes.Handle("POST /v1/tickets/{instance}/{id}/withdraw", handler(h.postWithdrawal))
	routes.Handle("GET /v1/tickets/{instance}/{id}/exact", handler(func(r *http.Request, _ []byte) (reply, error) {
		return ok(exact(r.PathValue("id"))), nil
	}))
	return Serve(ctx, listener, routes)
}

func (h *Hub) postVerdict(r *http.Request, body []byte) (reply, error) {
	var verdict Verdict
	if err := json.Unmarshal(body, &verdict); err != nil {
		return reply{}, refuse(http.StatusBadRequest, "bad_request", "%v", err)
	}
	return reply{}, h.Decide(r.PathValue("instance"), r.PathValue("id"), verdict)
}

func (h *Hub) postWithdrawal(r *http.Request, _ []byte) (reply, error) {
	reason := protocol.WithdrawnBy + ownAccount().Display + " (lox withdraw)"
	return reply{}, h.Decide(r.PathValue("instance"), r.PathValue("id"), Verdict{Reason: reason})
}

func (h *Hub) getQueue(r *http.Request, _ []byte) (reply, error) {
	ctx, cancel, since, err := polling(r)
	if err != nil {
		return reply{}, err
	}
	defer cancel()
	pending, version, changed := h.Queue()
	if version == since {
		select {
		case <-changed:
		case <-ctx.Done():
		}
		pending, version, _ = h.Queue()
	}
	queue := Queue{Tickets: []Item{}, Version: version}
	for _, w := range pending {
		t := w.Ticket
		queue.Tickets = append(queue.Tickets, Item{
			ID: t.ID, Instance: t.Source.Instance, Risk: t.Risk, Created: t.Created, Expires: t.Expires,
			Facades: []string{terminalFacade}, Ticket: w.record.Ticket,
		})
	}
	return ok(queue), nil
}
