package server

import (
	"context"
	"crypto/ed25519"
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
// report is told of trouble that no call is answered with.
func (h *Hub) ServeLocks(ctx context.Context, listener net.Listener, report func(error)) error {
	var tending sync.WaitGroup
	defer tending.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tending.Go(func() { h.tend(ctx, report) })

	routes := http.NewServeMux()
	routes.Handle("/", answer(notFound))
	routes.Handle("GET /v1/hello", answer(func(*http.Request, []byte) (protocol.Hello, error) {
		return protocol.Hello{Name: "lockhub", Version: "lox " + version.Current + protocol.InlineMark, API: 1, TicketVersions: []int{1, 2}, HubKeyID: h.keyID}, nil
	}))
	routes.Handle("POST /v1/tickets", signed(h, h.postTicket))
	routes.Handle("GET /v1/decisions", signed(h, h.getDecisions))
	for verb, act := range map[string]func(instance, id string) error{"withdraw": h.withdraw, "consumed": h.consume} {
		routes.Handle("POST /v1/tickets/{id}/"+verb, signed(h, func(r *http.Request, from lock, _ []byte) (noContent, error) {
			return noContent{}, act(from.instance, r.PathValue("id"))
		}))
	}
	return serve(ctx, listener, routes)
}

// lock is a caller whose signature was checked.
type lock struct {
	instance string
	key      ed25519.PublicKey
}

func signed[R any](h *Hub, call func(r *http.Request, from lock, body []byte) (R, error)) http.Handler {
	return answer(func(r *http.Request, body []byte) (none R, _ error) {
		instance, nonce := r.Header.Get(protocol.HeaderInstance), r.Header.Get(protocol.HeaderNonce)
		key, now := (*h.locks.Load())[instance], time.Now()
		seconds, err := strconv.ParseInt(r.Header.Get(protocol.HeaderTime), 10, 64)
		switch {
		case key == nil || err != nil || !isNonce(nonce) || protocol.VerifyRequest(r, body, key) != nil:
			return none, refuse(http.StatusUnauthorized, "unauthorized", "no lock of this name and key is pinned here")
		case now.Sub(time.Unix(seconds, 0)).Abs() > protocol.MaxSkew:
			return none, refuse(http.StatusUnauthorized, "clock_skew", "the clocks differ by more than a minute")
		case !h.nonces.spend(instance+" "+nonce, now):
			return none, refuse(http.StatusUnauthorized, "replay", "the nonce was used before")
		}
		return call(r, lock{instance, key}, body)
	})
}

func isNonce(text string) bool {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
	return 16 <= len(text) && len(text) <= 128 && strings.Trim(text, alphabet) == ""
}

// nonces remembers each for as long as its request's time could pass.
type nonces struct {
	mu            sync.Mutex
	recent, older map[string]bool
	turned        time.Time
}

func (n *nonces) spend(nonce string, now time.Time) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if now.Sub(n.turned) > 2*protocol.MaxSkew {
		n.recent, n.older, n.turned = map[string]bool{}, n.recent, now
	}
	fresh := !n.recent[nonce] && !n.older[nonce]
	n.recent[nonce] = true
	return fresh
}

type submitted struct{ protocol.Submitted }

func (s submitted) status() int {
	if s.Created {
		return http.StatusCreated
	}
	return http.StatusOK
}

func (h *Hub) postTicket(r *http.Request, from lock, body []byte) (submitted, error) {
	t, err := protocol.ParseTicket(body)
	if err == nil && t.Source.Instance != from.instance {
		return submitted{}, refuse(http.StatusForbidden, "forbidden", "the ticket names another lock")
	}
	if err == nil {
		err = t.Verify(from.key)
	}
	if err != nil {
		return submitted{}, refuse(http.StatusBadRequest, "bad_ticket", "%v", err)
	}
	reply, err := h.submit(t, body, r.URL.RawQuery)
	return submitted{reply}, err
}

func (h *Hub) getDecisions(r *http.Request, from lock, _ []byte) (page protocol.Decisions, err error) {
	ctx, cancel, since, err := polling(r)
	if err != nil {
		return page, err
	}
	defer cancel()
	for {
		h.mu.Lock()
		page, err = h.store.decisions(from.instance, since)
		changed := h.changed
		h.mu.Unlock()
		if err != nil || len(page.Decisions) > 0 {
			return page, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return page, nil
		}
	}
}
