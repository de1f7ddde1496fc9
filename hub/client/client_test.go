package client

import (
	"context"
	"crypto/ed25519"
	"errors"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/locksql/locksql/hub/protocol"
	"github.com/locksql/locksql/hub/server"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
)

var lockKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// connect returns an approver of a hub in auto mode, whose human is told of each ticket that waits.
func connect(t testing.TB, human func(*server.Hub, *server.Waiting)) *Approver {
	data := server.Data(filepath.Join(t.TempDir(), "hub"))
	testkit.NoError(t, data.Create())
	testkit.NoError(t, data.ChangeLocks(func(locks server.Locks) error {
		locks["dev"] = protocol.Public(lockKey)
		return nil
	}))
	hub, listener := testkit.Must(server.Open(data)), testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	hub.SetAuto(true)
	ctx, stop := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { _ = hub.ServeLocks(ctx, listener, func(err error) { t.Error(err) }) })
	approver := Start(Config{
		URL:    "http://" + listener.Addr().String(),
		HubKey: testkit.Must(protocol.ReadHubKey(data.PublicKeyFile())), Instance: "dev", Key: lockKey,
		Say:     func(_ ticket.Tone, text string) { t.Error(text) },
		Waiting: func(asked *ticket.Ticket, _ []byte) { human(hub, testkit.Must(hub.Pending("dev", asked.ID))) },
	})
	t.Cleanup(func() { approver.Close(); stop(); serving.Wait(); _ = hub.Close() })
	if !<-approver.Modes() {
		t.Fatal("the hub's auto mode did not arrive")
	}
	return approver
}

func newTicket(kind ticket.Kind) *ticket.Ticket {
	const sql = "SELECT id, email FROM customers WHERE id = 1 LIMIT 200"
	return &ticket.Ticket{
		ID: ticket.NewID(), Kind: kind, Created: time.Now(), Profile: "dev",
		NeverAuto: kind != ticket.KindRead, Header: "127.0.0.1:5432 / shop · tier write",
		MaskedSQL: sql, Private: ticket.Private{SQL: sql}, Facts: []ticket.Line{
			{Text: "class READ"}, {Text: "reads: public.customers"},
		}, Requester: ticket.Requester{PID: 1},
	}
}

func TestAnApprovalIsSpentOnceOnItsOwnPlanAndInTime(t *testing.T) {
	var renews *protocol.Renewal
	a := connect(t, func(hub *server.Hub, w *server.Waiting) {
		renews = w.Ticket.Renews
		testkit.NoError(t, hub.Decide("dev", w.Ticket.ID, server.Verdict{Approved: true}))
	})
	approved := func(renews string) *ticket.Ticket {
		asked := newTicket(ticket.KindWrite)
		asked.Renews = renews
		if !testkit.Must(a.Decide(t.Context(), asked)).Approved {
			t.Fatal("denied")
		}
		return asked
	}
	used := approved("")
	if a.Spend(used) != nil || a.Spend(used) == nil || a.Spend(newTicket(ticket.KindWrite)) == nil {
		t.Error("an approval must serve once, and for its own ticket")
	}
	changed := approved("")
	changed.Private.SQL += " OR true"
	if a.Spend(changed) == nil {
		t.Error("an approval served another statement")
	}
	late := approved("")
	a.open[late.ID].approval.At = protocol.At(time.Now().Add(-25 * time.Hour))
	if err := a.Spend(late); !errors.Is(err, ticket.ErrRenew) {
		t.Errorf("a day later: %v", err)
	}
	approved(late.ID)
	if renews.Of != late.ID || renews.Reason != protocol.RenewApprovalExpired {
		t.Errorf("the renewal says %+v", renews)
	}
}

func TestATicketThatEndsHereEndsInTheHub(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var waiting *server.Waiting
	a := connect(t, func(_ *server.Hub, w *server.Waiting) { waiting = w; cancel() })
	if _, err := a.Decide(ctx, newTicket(ticket.KindWrite)); !errors.Is(err, context.Canceled) {
		t.Errorf("withdrawn: %v", err)
	}
	<-waiting.Done()

	old := newTicket(ticket.KindWrite)
	old.Created = time.Now().Add(time.Second - 24*time.Hour)
	if _, err := a.Decide(t.Context(), old); !errors.Is(err, ticket.ErrRenew) {
		t.Errorf("expired: %v", err)
	}
}

func TestAnyTicketFitsTheProtocol(t *testing.T) {
	a := &Approver{config: Config{Instance: "dev"}, keyID: protocol.KeyID(protocol.Public(lockKey))}
	anyText := rapid.Custom(func(t *rapid.T) string {
		piece := rapid.SampledFrom([]string{"x", "é", "\n", "\x01", "\xff", "a\n😀"}).Draw(t, "piece")
		return strings.Repeat(piece, rapid.SampledFrom([]int{0, 1, 1023, 4097, 70_000}).Draw(t, "times"))
	})
	rapid.Check(t, func(t *rapid.T) {
		asked := newTicket(ticket.KindWrite)
		asked.MaskedSQL = anyText.Draw(t, "sql")
		asked.Intent = anyText.Draw(t, "intent")
		asked.Requester.Agent = anyText.Draw(t, "agent")
		asked.Facts[0].Text, asked.Warnings = anyText.Draw(t, "fact"), rapid.SliceOfN(anyText, 0, 2).Draw(t, "warnings")
		r, _, err := a.translate(asked)
		wire := testkit.Must(r.signed.Sign(lockKey))
		if err = errors.Join(err, testkit.Must(protocol.ParseTicket(wire)).Verify(protocol.Public(lockKey))); err != nil ||
			len(wire) > protocol.MaxBody {
			t.Fatalf("%d bytes: %v", len(wire), err)
		}
	})
}

func TestAddresses(t *testing.T) {
	const always, withFlag, never = 2, 1, 0
	for address, want := range map[string]int{
		"https://hub.example.org": always, "http://127.0.0.1:8443/": always,
		"http://[::1]:1": always, "http://LocalHost": always,
		"http://lockhub:8443": withFlag, "http://10.0.0.7": withFlag,
		"http://hub.example.org": never, "http://203.0.113.7": never,
		"http://3405803783": never, "http://[2001:db8::1]": never,
		"https://hub/v1": never, "https://hub?": never, "https://hub#": never,
		"https://a:b@hub": never, "hub:8443": never, "https://": never, "": never,
	} {
		got := 0
		for _, plain := range []bool{false, true} {
			if _, err := ParseURL(address, plain); err == nil {
				got++
			}
		}
		if got != want {
			t.Errorf("%q passes %d times, want %d", address, got, want)
		}
	}
}

func TestUnusedApprovalsAreBounded(t *testing.T) {
	a := &Approver{open: map[string]*request{}, now: time.Now}
	for range 2 * maxOpen {
		a.remember(&request{
			signed:   &protocol.Ticket{ID: ticket.NewID(), Risk: protocol.RiskWrite},
			approval: &protocol.Decision{At: protocol.At(time.Now())},
		})
	}
	if len(a.open) > maxOpen {
		t.Errorf("%d tickets are kept", len(a.open))
	}
}

func TestATicketExpiresWhileTheMachineSleeps(t *testing.T) {
	var slept time.Duration
	a := connect(t, func(*server.Hub, *server.Waiting) { slept = 25 * time.Hour })
	a.now = func() time.Time { return time.Now().Add(slept) }
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	if _, err := a.Decide(ctx, newTicket(ticket.KindWrite)); !errors.Is(err, ticket.ErrRenew) {
		t.Errorf("a day later: %v", err)
	}
}

func TestTheModeFollowsTheHubWhileTheLockIsPinned(t *testing.T) {
	data := server.Data(filepath.Join(t.TempDir(), "hub"))
	testkit.NoError(t, data.Create())
	testkit.NoError(t, data.ChangeLocks(func(locks server.Locks) error {
		locks["dev"] = protocol.Public(lockKey)
		return nil
	}))
	hub, listener := testkit.Must(server.Open(data)), testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { _ = hub.ServeLocks(ctx, listener, func(err error) { t.Error(err) }) })
	a := Start(Config{
		URL: "http://" + listener.Addr().String(), HubKey: testkit.Must(protocol.ReadHubKey(data.PublicKeyFile())),
		Instance: "dev", Key: lockKey, Say: func(ticket.Tone, string) {},
	})
	t.Cleanup(func() { a.Close(); stop(); serving.Wait(); _ = hub.Close() })
	pin := func(change func(server.Locks)) {
		testkit.NoError(t, data.ChangeLocks(func(locks server.Locks) error { change(locks); return nil }))
	}
	for _, step := range []struct {
		name string
		do   func()
		auto bool
	}{
		{"at first", func() {}, false},
		{"switched on", func() { hub.SetAuto(true) }, true},
		{"switched off", func() { hub.SetAuto(false) }, false},
		{"switched on again", func() { hub.SetAuto(true) }, true},
		{"unpinned", func() { pin(func(locks server.Locks) { clear(locks) }) }, false},
		{"pinned again", func() { pin(func(locks server.Locks) { locks["dev"] = protocol.Public(lockKey) }) }, true},
		{"the hub stopped", stop, false},
	} {
		step.do()
		select {
		case auto := <-a.Modes():
			if auto != step.auto {
				t.Fatalf("%s: auto is %v", step.name, auto)
			}
		case <-time.After(pollWait / 2):
			t.Fatalf("%s: no mode came", step.name)
		}
	}
}
