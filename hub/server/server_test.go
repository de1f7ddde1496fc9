package server

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
)

type fixture struct {
	*Hub
	t    *testing.T
	url  string
	stop func()
}

func keyOf(instance string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(fmt.Appendf(nil, "%32s", instance))
}

func start(t *testing.T, data Data) *fixture {
	if data == "" {
		data = Data(filepath.Join(t.TempDir(), "a hub?"))
		testkit.NoError(t, data.Create())
		testkit.NoError(t, data.ChangeLocks(func(locks Locks) error {
			locks["one"], locks["two"] = protocol.Public(keyOf("one")), protocol.Public(keyOf("two"))
			return nil
		}))
	}
	hub, listener := testkit.Must(Open(data)), testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { testkit.NoError(t, hub.ServeLocks(ctx, listener, func(err error) { t.Error(err) })) })
	f := &fixture{
		hub, t, "http://" + listener.Addr().String(), sync.OnceFunc(func() {
			cancel()
			serving.Wait()
			testkit.NoError(t, hub.Close())
		}),
	}
	t.Cleanup(f.stop)
	return f
}

func newTicket(instance string, changes ...func(*protocol.Ticket)) (id string, wire []byte) {
	t := &protocol.Ticket{
		V: 2, ID: ticket.NewID(), Kind: protocol.KindRead, Risk: protocol.RiskRead,
		Created: protocol.At(time.Now()), PlanHash: protocol.Hash(nil), PolicyFP: protocol.Hash(nil),
		Source: protocol.Source{
			Instance: instance, KeyID: protocol.KeyID(protocol.Public(keyOf(instance))), Lock: protocol.LockType,
		},
	}
	for _, change := range changes {
		change(t)
	}
	return t.ID, testkit.Must(t.Sign(keyOf(instance)))
}

func (f *fixture) request(instance, call string, body []byte, at time.Time) *http.Request {
	method, target, _ := strings.Cut(call, " ")
	request := testkit.Must(http.NewRequest(method, f.url+target, bytes.NewReader(body)))
	protocol.SignRequest(request, body, instance, keyOf(instance), at)
	return request
}

// expect fails unless err has this code, which is "" for none.
func (f *fixture) expect(code string, err error) {
	f.t.Helper()
	if refusal, _ := errors.AsType[*protocol.Error](err); code == "" && err != nil ||
		code != "" && (refusal == nil || refusal.Code != code) {
		f.t.Errorf("got %v, want %q", err, code)
	}
}

func send(request *http.Request) error {
	_, err := protocol.Exchange(http.DefaultTransport, request, nil)
	return err
}

func (f *fixture) call(instance, call string, body []byte) error {
	return send(f.request(instance, call, body, time.Now()))
}

func (f *fixture) submit(changes ...func(*protocol.Ticket)) string {
	f.t.Helper()
	id, wire := newTicket("one", changes...)
	f.expect("", f.call("one", "POST /v1/tickets", wire))
	return id
}

func (f *fixture) poll(instance string, since int64) (page protocol.Decisions) {
	request := f.request(instance, fmt.Sprint("GET /v1/decisions?since=", since), nil, time.Now())
	testkit.Must(protocol.Exchange(http.DefaultTransport, request, &page))
	return page
}

func (f *fixture) decide(id string, verdict Verdict) error {
	return f.Decide("one", id, verdict)
}

func TestOnlyAPinnedLockGetsThroughAndItCannotDecide(t *testing.T) {
	f, id := start(t, ""), ""
	f.expect("unauthorized", f.call("three", "GET /v1/decisions", nil))
	f.expect("clock_skew", send(f.request("one", "GET /v1/decisions", nil, time.Now().Add(-62*time.Second))))
	once := f.request("one", "GET /v1/decisions", nil, time.Now())
	f.expect("", send(once))
	f.expect("replay", send(once))
	moved := f.request("one", "GET /v1/decisions", nil, time.Now())
	moved.URL.RawQuery = "since=1"
	f.expect("unauthorized", send(moved))
	f.expect("bad_request", f.call("one", "GET /v1/decisions?since=-1", nil))
	f.expect("too_large", f.call("one", "POST /v1/tickets", make([]byte, protocol.MaxBody+1)))

	id, wire := newTicket("one")
	f.expect("forbidden", f.call("two", "POST /v1/tickets", wire))
	f.expect("bad_ticket",
		f.call("one", "POST /v1/tickets", bytes.Replace(wire, []byte(`"note":""`), []byte(`"note":"x"`), 1)))
	for range 2 {
		f.expect("", f.call("one", "POST /v1/tickets", wire))
	}
	_, twin := newTicket("one", func(t *protocol.Ticket) { t.ID, t.Workspace = id, "other" })
	f.expect("conflict", f.call("one", "POST /v1/tickets", twin))
	f.expect("forbidden", f.call("two", "POST /v1/tickets/"+id+"/withdraw", nil))
	f.expect("conflict", f.call("one", "POST /v1/tickets/"+id+"/consumed", nil))
	f.expect("not_found", f.call("one", "POST /v1/tickets/one/"+id+"/decide", []byte(`{"approved":true,"facade":"tty"}`)))
	f.expect("not_found", f.call("one", "GET /v1/queue", nil))
	f.expect("", f.call("one", "POST /v1/tickets/"+id+"/withdraw", nil))
	f.expect("conflict", f.decide(id, Verdict{Approved: true}))

	for range maxPending {
		f.submit()
	}
	_, wire = newTicket("one")
	f.expect("too_many_pending", f.call("one", "POST /v1/tickets", wire))
}

func TestTheHubApprovesNothingByItself(t *testing.T) {
	f := start(t, "")
	f.SetAuto(true)
	id := f.submit()
	page := f.poll("one", 0)
	if len(page.Decisions) > 0 {
		t.Errorf("decided: %+v", page)
	}
	f.expect("bad_request", f.decide(id, Verdict{Approved: true, Secret: &protocol.Sealed{}}))
	f.expect("", f.decide(id, Verdict{Approved: true}))
	if len(f.poll("one", 0).Decisions) != 1 || len(f.poll("two", 0).Decisions) > 0 {
		t.Error("the decision did not reach its own lock alone")
	}
}

func TestTicketsOfOtherProgramsAreRefused(t *testing.T) {
	f := start(t, "")
	for _, change := range []func(*protocol.Ticket){
		func(t *protocol.Ticket) { t.Flags.Production, t.Flags.Retype = true, "one" },
		func(t *protocol.Ticket) { t.V, t.Kind = 1, "" },
		func(t *protocol.Ticket) { t.Source.Lock = "lockhttp" },
	} {
		_, wire := newTicket("one", change)
		f.expect("bad_ticket", f.call("one", "POST /v1/tickets", wire))
	}
}

func TestARestartLosesNothing(t *testing.T) {
	f := start(t, "")
	decided, pending := f.submit(), f.submit()
	f.expect("", f.decide(decided, Verdict{Reason: "<no>"}))
	before := f.poll("one", 0)
	if _, err := Open(f.data); !errors.Is(err, ErrInUse) {
		t.Errorf("a second hub: %v", err)
	}
	f.stop()

	f = start(t, f.data)
	again := f.poll("one", 0)
	if again.Cursor != before.Cursor ||
		testkit.Must(protocol.ParseDecision(again.Decisions[0].Decision, protocol.Public(f.key))).Reason != "<no>" {
		t.Errorf("before: %+v, after: %+v", before, again)
	}
	f.expect("conflict", f.decide(decided, Verdict{Approved: true}))
	f.expect("", f.decide(pending, Verdict{Approved: true}))
	next := f.poll("one", before.Cursor)
	if len(next.Decisions) != 1 || next.Decisions[0].Ticket != pending {
		t.Errorf("after the cursor: %+v", next)
	}
	f.expect("", f.call("one", "POST /v1/tickets/"+pending+"/consumed", nil))
	f.expect("conflict", f.call("one", "POST /v1/tickets/"+pending+"/consumed", nil))

	testkit.NoError(t, f.store.prune(time.Now().Add(Keep+time.Second)))
	f.expect("not_found", f.decide(decided, Verdict{}))
}

func TestHowATicketEndsWithNoDecision(t *testing.T) {
	f := start(t, "")
	renewed, removed := f.submit(), f.submit()
	f.submit(func(t *protocol.Ticket) { t.Renews = &protocol.Renewal{Of: renewed, Reason: protocol.RenewExpired} })
	f.expect("expired", f.decide(renewed, Verdict{Approved: true}))

	brief := f.submit(func(t *protocol.Ticket) { t.Expires = new(protocol.At(time.Now().Add(time.Second))) })
	<-testkit.Must(f.Pending("one", brief)).Done()
	f.expect("expired", f.decide(brief, Verdict{Approved: true}))

	testkit.NoError(t, f.data.ChangeLocks(func(locks Locks) error { delete(locks, "one"); return nil }))
	testkit.NoError(t, f.Sweep())
	f.expect("conflict", f.decide(removed, Verdict{Approved: true}))
	f.expect("unauthorized", f.call("one", "GET /v1/decisions", nil))
	if f.data.ChangeLocks(func(locks Locks) error { locks["three"] = locks["two"]; return nil }) == nil {
		t.Error("two locks share a key")
	}
}

func TestADecisionThatCannotBeStoredIsNotMade(t *testing.T) {
	f := start(t, "")
	id := f.submit()
	testkit.Must(f.store.db.Exec("PRAGMA query_only = true"))
	f.expect("audit_down", f.decide(id, Verdict{Approved: true}))
	_, wire := newTicket("one")
	f.expect("audit_down", f.call("one", "POST /v1/tickets", wire))
	pending, _, _ := f.Queue()
	if len(pending) != 1 || len(f.poll("one", 0).Decisions) > 0 {
		t.Error("a decision got out")
	}
}
