package server

import (
	"context"
	"crypto/ed25519"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/internal/version"
)

// ServeLocks answers locks on listener until ctx ends. Nothing there can decide.
// report is told of failures in the background.
func (h *Hub) ServeLocks(ctx context.Context, listener net.Listener, report func(error)) error {
	var tending sync.WaitGroup
	defer tending.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tending.Go(func() { h.maintain(ctx, report) })

	routes := http.NewServeMux()
	routes.Handle("/", handler(notFound))
	routes.Handle("GET /v1/hello", handler(h.hello))
	routes.Handle("POST /v1/tickets", h.signed(h.postTicket))
	routes.Handle("GET /v1/decisions", h.signed(h.getDecisions))
	routes.Handle("POST /v1/tickets/{id}/withdraw", h.signed(func(r *http.Request, from lock, _ []byte) (reply, error) {
		return reply{}, h.withdraw(from.instance, r.PathValue("id"))
	}))
	routes.Handle("POST /v1/tickets/{id}/consumed", h.signed(func(r *http.Request, from lock, _ []byte) (reply, error) {
		return reply{}, h.consume(from.instance, r.PathValue("id"))
	}))
	return Serve(ctx, listener, routes)
}

// lock is a caller whose signature was checked.
type lock struct {
	instance string
	key      ed25519.PublicKey
}

// signed lets only a pinned lock make a call.
func (h *Hub) signed(call func(r *http.Request, from lock, body []byte) (reply, error)) handler {
	return func(r *http.Request, body []byte) (reply, error) {
		instance, nonce := r.Header.Get(protocol.HeaderInstance), r.Header.Get(protocol.HeaderNonce)
		key, now := (*h.locks.Load())[instance], time.Now()
		seconds, err := strconv.ParseInt(r.Header.Get(protocol.HeaderTime), 10, 64)
		switch {
		case key == nil || err != nil || !isNonce(nonce) || protocol.VerifyRequest(r, body, key) != nil:
			return reply{}, refuse(http.StatusUnauthorized, "unauthorized", "no lock of this name and key is pinned here")
		case now.Sub(time.Unix(seconds, 0)).Abs() > protocol.MaxSkew:
			return reply{}, refuse(http.StatusUnauthorized, "clock_skew", "the clocks differ by more than a minute")
		case !h.nonces.spend(instance+" "+nonce, now):
			return reply{}, refuse(http.StatusUnauthorized, "replay", "the nonce was used before")
		}
		return call(r, lock{instance, key}, body)
	}
}

func isNonce(text string) bool {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
	return 16 <= len(text) && len(text) <= 128 && strings.Trim(text, alphabet) == ""
}

// nonces remembers each nonce until its request would be refused as too old.
type nonces struct {
	mu            sync.Mutex
	recent, older map[string]bool
	rotated       time.Time
}

func (n *nonces) spend(nonce string, now time.Time) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if now.Sub(n.rotated) > 2*protocol.MaxSkew {
		n.recent, n.older, n.rotated = map[string]bool{}, n.recent, now
	}
	fresh := !n.recent[nonce] && !n.older[nonce]
	n.recent[nonce] = true
	return fresh
}

func (h *Hub) hello(*http.Request, []byte) (reply, error) {
	name := "lox " + version.Current
	return ok(protocol.Hello{Name: "lockhub", Version: name, API: 1, TicketVersions: []int{2}, HubKeyID: h.keyID}), nil
}

func (h *Hub) postTicket(_ *http.Request, from lock, body []byte) (reply, error) {
	t, err := protocol.ParseTicket(body)
	switch {
	case err != nil:
	case t.Source.Instance != from.instance:
		return reply{}, refuse(http.StatusForbidden, "forbidden", "the ticket names another lock")
	case t.V != 2 || t.Source.Lock != protocol.LockType || t.Flags.Retype != "":
		err = errors.New("this hub takes only the version 2 tickets of locksql")
	default:
		err = t.Verify(from.key)
	}
	if err != nil {
		return reply{}, refuse(http.StatusBadRequest, "bad_ticket", "%v", err)
	}
	created, err := h.submit(t, body)
	answer := ok(map[string]any{"ticket": t.ID, "created": created})
	if created {
		answer.status = http.StatusCreated
	}
	return answer, err
}

// getDecisions waits until the lock has a decision to fetch, or is not in the mode that it should be in.
func (h *Hub) getDecisions(r *http.Request, from lock, _ []byte) (reply, error) {
	ctx, cancel, since, err := polling(r)
	if err != nil {
		return reply{}, err
	}
	defer cancel()
	lockIsAuto := r.Header.Get(protocol.HeaderMode) == "auto"
	for {
		h.mu.Lock()
		page, err := h.store.decisions(from.instance, since)
		auto, changed := h.auto, h.changed
		pinned := from.key.Equal((*h.locks.Load())[from.instance])
		h.mu.Unlock()
		auto = auto && pinned
		if err != nil || len(page.Decisions) > 0 || auto != lockIsAuto || ctx.Err() != nil {
			answer := ok(page)
			if auto {
				answer.header = http.Header{protocol.HeaderAuto: {protocol.SignAuto(r, h.key)}}
			}
			return answer, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
