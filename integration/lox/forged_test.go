package lox

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/internal/testkit"
)

// playedHub speaks only lockhub's own API, and delivers whatever the test gives it.
type playedHub struct {
	key     ed25519.PrivateKey
	tickets chan *protocol.Ticket
	pages   chan protocol.Decisions
	// expired makes the next ticket one that has expired.
	expired chan bool
}

func playHub(t *testing.T, s shop) *playedHub {
	_, key, _ := ed25519.GenerateKey(nil)
	h := &playedHub{key, make(chan *protocol.Ticket, 8), make(chan protocol.Decisions), make(chan bool, 1)}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1/hello", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"name":"lockhub","version":"v0.12.0","api":1,"ticket_versions":[1,2]}`)
	})
	routes.HandleFunc("POST /v1/tickets", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "" {
			t.Errorf("a plain hub was sent %s", r.URL)
		}
		h.tickets <- testkit.Must(protocol.ParseTicket(testkit.Must(io.ReadAll(r.Body))))
		select {
		case <-h.expired:
			http.Error(w, `{"error":"expired"}`, http.StatusGone)
		default:
			_, _ = io.WriteString(w, `{"created":true}`)
		}
	})
	routes.HandleFunc("GET /v1/decisions", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("wait") == "0" {
			_, _ = io.WriteString(w, `{"decisions":[],"cursor":0}`)
			return
		}
		select {
		case page := <-h.pages:
			page.Cursor = testkit.Must(strconv.ParseInt(r.URL.Query().Get("since"), 10, 64)) + 1
			for i := range page.Decisions {
				page.Decisions[i].Seq = page.Cursor
			}
			_ = json.NewEncoder(w).Encode(page)
		case <-r.Context().Done():
		}
	})
	played := httptest.NewServer(routes)
	t.Cleanup(played.Close)
	testkit.NoError(t, os.WriteFile(s.Home+"/hub.pub", []byte(protocol.FormatKey(protocol.Public(key))), 0o600))
	s.Console("--hub", played.URL, "--hub-key-file", s.Home+"/hub.pub", "--instance", "far")
	return h
}

func (h *playedHub) approval(t *protocol.Ticket) *protocol.Decision {
	return &protocol.Decision{
		V: 2, Ticket: t.ID, Instance: t.Source.Instance, KeyID: t.Source.KeyID,
		PlanHash: t.PlanHash, Outcome: protocol.Approved, Rule: protocol.RuleOf(""),
		Approver: protocol.Approver{ID: "someone"}, Facade: "tty", At: protocol.At(time.Now()),
		Nonce: protocol.NewNonce(), HubKeyID: protocol.KeyID(protocol.Public(h.key)),
	}
}

func (h *playedHub) deliver(id string, decision []byte) {
	h.pages <- protocol.Decisions{Decisions: []protocol.Delivery{{Ticket: id, Decision: decision}}}
}

func TestBadDecisionsRunNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t, catalog.SQLite)
	hub := playHub(t, s)

	want(t, s.Query(write), "pending", "")
	first := <-hub.tickets
	genuine := testkit.Must(hub.approval(first).Sign(hub.key))
	hub.deliver(first.ID, genuine)
	want(t, s.resume(first.ID), "ok", "")
	hub.deliver(first.ID, genuine)
	want(t, s.resume(first.ID), "no_such_plan", "")

	_, stranger, _ := ed25519.GenerateKey(nil)
	changed := func(change func(*protocol.Decision)) func(*protocol.Decision) []byte {
		return func(d *protocol.Decision) []byte { change(d); return testkit.Must(d.Sign(hub.key)) }
	}
	for _, test := range []struct {
		name, says string
		forge      func(*protocol.Decision) []byte
	}{
		{"forged", "signature", func(d *protocol.Decision) []byte { return testkit.Must(d.Sign(stranger)) }},
		{"a denial edited", "signature", func(d *protocol.Decision) []byte {
			d.Outcome = protocol.Denied
			return bytes.Replace(testkit.Must(d.Sign(hub.key)), []byte(`"denied"`), []byte(`"approved"`), 1)
		}},
		{"replayed", "another ticket", func(*protocol.Decision) []byte { return genuine }},
		{"expired", "dated before", changed(func(d *protocol.Decision) {
			d.At = protocol.At(time.Now().Add(-25 * time.Hour))
		})},
		{"from the future", "in the future", changed(func(d *protocol.Decision) {
			d.At = protocol.At(time.Now().Add(25 * time.Hour))
		})},
		{"wrong instance", "another lock", changed(func(d *protocol.Decision) { d.Instance = "near" })},
		{"wrong lock key", "another lock", changed(func(d *protocol.Decision) { d.KeyID = d.HubKeyID })},
		{"wrong hash", "another plan", changed(func(d *protocol.Decision) { d.PlanHash = first.PlanHash })},
		{"auto on never_auto", "only a human", changed(func(d *protocol.Decision) {
			d.Rule = protocol.RuleOf("profile:write")
		})},
		{"version 1", "version", changed(func(d *protocol.Decision) { d.V, d.Rule = 1, nil })},
		{"from a phone", "phone", changed(func(d *protocol.Decision) { d.Facade = "mobile" })},
		{"with a secret", "not asked for", changed(func(d *protocol.Decision) { d.Secret = &protocol.Sealed{} })},
	} {
		want(t, s.Query(write), "pending", "")
		asked := <-hub.tickets
		hub.deliver(asked.ID, test.forge(hub.approval(asked)))
		got := s.resume(asked.ID)
		if got.Outcome() == "denied" || !strings.Contains(got.Error.Message, test.says) {
			t.Errorf("%s: %s", test.name, got)
		}
		s.wrote(1)
	}
	refused := strings.Count(s.AuditText(), "was refused")
	if refused != 12 {
		t.Errorf("%d refusals are audited", refused)
	}

	hub.expired <- true
	answer := s.CLI("query", "--wait", "1s", write)
	expired, renewed := <-hub.tickets, <-hub.tickets
	if answer.Ticket != renewed.ID || renewed.Renews == nil || renewed.Renews.Of != expired.ID {
		t.Errorf("%s; the second ticket renews %+v", answer, renewed.Renews)
	}
	hub.deliver(expired.ID, testkit.Must(hub.approval(expired).Sign(hub.key)))
	want(t, s.resume(expired.ID), "no_such_plan", "")
	s.wrote(1)
}
