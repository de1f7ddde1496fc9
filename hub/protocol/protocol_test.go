package protocol

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/internal/ticket"
)

var (
	testKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	noon    = time.Date(2027, 1, 2, 12, 0, 0, 120_000_000, time.UTC)
)

func sample() *Ticket {
	return &Ticket{
		V: 2, ID: "01JBDN0Z0000000000000000AB", Kind: KindWrite, Risk: RiskWrite,
		Created: At(noon), PlanHash: Hash(nil), PolicyFP: Hash(nil),
		Source: Source{Instance: "dev", KeyID: KeyID(Public(testKey)), Lock: LockType},
		Screen: Screen{Note: "<é>&\u2028\x01\n\"\\"},
	}
}

func TestATicketHasOneSpelling(t *testing.T) {
	wire := string(testkit.Must(sample().Sign(testKey)))
	if err := testkit.Must(ParseTicket([]byte(wire))).Verify(Public(testKey)); err != nil {
		t.Fatal(err)
	}
	for from, to := range map[string]string{
		"<é>&\u2028" + `\u0001\n\"\\`: `\u003cé>&` + "\u2028" + `\u0001\n\"\\`,
		`00.12Z`:                      `00.120Z`,
		`12:00:00.12Z`:                `13:00:00.12+01:00`,
		`é`:                           "\xff",
		`&`:                           `\ud800`,
		`"v":2`:                       `"v":2,"v":2`,
		`"v":2,`:                      `"v":2.0,`,
		`"workspace":""`:              `"workspace":"","x":1`,
		`,"workspace":""`:             ``,
		`"risk"`:                      `"Risk"`,
		`"retype":""`:                 `"retype":"","unconfined":false`,
		`{"created"`:                  `{ "created"`,
	} {
		if !strings.Contains(wire, from) {
			t.Errorf("no %q in %s", from, wire)
		}
		if _, err := ParseTicket([]byte(strings.Replace(wire, from, to, 1))); err == nil {
			t.Errorf("%q passes for %q", to, from)
		}
	}
	emptied := testkit.Must(ParseTicket([]byte(strings.Replace(wire, `"touched":null`, `"touched":[]`, 1))))
	if emptied.Verify(Public(testKey)) == nil {
		t.Error("[] verifies for null")
	}
}

func TestMalformedTickets(t *testing.T) {
	for name, spoil := range map[string]func(*Ticket){
		"version":            func(t *Ticket) { t.V = 3 },
		"lowercase id":       func(t *Ticket) { t.ID = strings.ToLower(t.ID) },
		"a write as a read":  func(t *Ticket) { t.Risk = RiskRead },
		"an auto grant":      func(t *Ticket) { t.Kind, t.Risk = KindRead, RiskGrant },
		"expired at birth":   func(t *Ticket) { t.Expires = &t.Created },
		"hash":               func(t *Ticket) { t.PlanHash = "sha256:00" },
		"instance":           func(t *Ticket) { t.Source.Instance = "a/b" },
		"a write's secret":   func(t *Ticket) { t.Subject = &Subject{SecretTo: "x"} },
		"connect to nothing": func(t *Ticket) { t.Kind = KindConnect },
		"renewal":            func(t *Ticket) { t.Renews = &Renewal{Of: t.ID, Reason: RenewApprovalExpired} },
		"long line":          func(t *Ticket) { t.Screen.Body = []string{strings.Repeat("x", MaxLine+1)} },
		"many lines":         func(t *Ticket) { t.Screen.Warnings = make([]string, maxLines+1) },
	} {
		spoilt := sample()
		spoil(spoilt)
		if _, err := ParseTicket(testkit.Must(Canonical(spoilt))); err == nil {
			t.Errorf("%s passes", name)
		}
	}
}

func TestADecisionLapses(t *testing.T) {
	asked := sample()
	asked.Expires = new(At(noon.Add(time.Hour)))
	d := &Decision{
		V: 2, Ticket: asked.ID, Instance: "dev", KeyID: asked.Source.KeyID,
		PlanHash: asked.PlanHash, Outcome: Approved, At: *asked.Expires,
	}
	if err := d.Answers(asked, noon.Add(25*time.Hour)); err != nil {
		t.Errorf("at the last moment: %v", err)
	}
	if err := d.Answers(asked, noon.Add(25*time.Hour+time.Millisecond)); !errors.Is(err, ErrTooOld) {
		t.Errorf("after it: %v", err)
	}
	d.At = At(d.At.Add(time.Millisecond))
	if d.Answers(asked, d.At.Time) == nil {
		t.Error("a decision after the expiry passes")
	}
}

func TestTheExactStatementIsBoundToItsTicket(t *testing.T) {
	signed := sample()
	exact := testkit.Must(json.Marshal(Exact{
		Salt: NewNonce(), Ticket: &ticket.Ticket{
			ID: signed.ID, Private: ticket.Private{SQL: "DELETE FROM t WHERE id = 1"},
		},
	}))
	signed.PlanHash = Hash(exact)
	got := testkit.Must(signed.Exactly(exact)).Private.SQL
	if got != "DELETE FROM t WHERE id = 1" {
		t.Errorf("it shows %q", got)
	}
	if _, err := signed.Exactly(bytes.Replace(exact, []byte("= 1"), []byte("> 1"), 1)); err == nil {
		t.Error("another statement is shown for the ticket")
	}
}

func TestAKeyFileAsEditorsSaveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hub.pub")
	testkit.NoError(t, os.WriteFile(path, []byte("\ufeff"+FormatKey(Public(testKey))+" \r\n\r\n"), 0o600))
	if !testkit.Must(ReadHubKey(path)).Equal(Public(testKey)) {
		t.Error("another key was read")
	}
}

func TestOnlyTheHubsAnswerToThisPollTurnsAutoModeOn(t *testing.T) {
	newPoll := func() *http.Request {
		poll := httptest.NewRequest(http.MethodGet, "/v1/decisions", nil)
		SignRequest(poll, nil, "dev", testKey, noon)
		return poll
	}
	hub, hubKey, _ := ed25519.GenerateKey(nil)
	poll := newPoll()
	for value, want := range map[string]bool{
		SignAuto(poll, hubKey): true, SignAuto(newPoll(), hubKey): false,
		SignAuto(poll, testKey): false, "auto": false, "": false,
	} {
		got := SaysAuto(poll, http.Header{HeaderAuto: {value}}, hub)
		if got != want {
			t.Errorf("%q: auto is %v", value, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(testkit.Must(sample().Sign(testKey)))
	f.Add([]byte(`{"at":"2027-01-02T12:00:00Z","rule":{"by":"auto"},"reveal":[[{}]]}`))
	f.Fuzz(func(t *testing.T, wire []byte) {
		if parsed, err := ParseTicket(wire); err == nil &&
			parsed.Verify(Public(testKey)) == nil && !bytes.Equal(testkit.Must(sample().Sign(testKey)), wire) {
			t.Errorf("a second ticket verifies: %s", wire)
		}
		if _, err := ParseDecision(wire, Public(testKey)); err == nil {
			t.Errorf("it verifies unsigned: %s", wire)
		}
	})
}
