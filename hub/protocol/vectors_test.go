package protocol

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ed25519"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/locksql/locksql/internal/testkit"
)

type vectors struct {
	Keys        map[string]string
	KeysConnect map[string]string `json:"keys_connect"`
	Expected    map[string]string
	Files       map[string]struct{ Wire string }
}

// published reads lockkit's test vectors, which are kept outside the project.
func published(t *testing.T) (v vectors) {
	for dir := testkit.Must(os.Getwd()); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if text, err := os.ReadFile(filepath.Join(dir, "shared/notes/hub-vectors.json")); err == nil {
			if err := json.Unmarshal(text, &v); err != nil {
				t.Fatal(err)
			}
			return v
		}
	}
	t.Skip("lockkit's vectors are not here")
	return v
}

func (v vectors) key(name string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(testkit.Must(decodeSized(v.Keys[name+"_ed25519_seed"], 32)))
}

func x25519(text string) *ecdh.PrivateKey {
	return testkit.Must(ecdh.X25519().NewPrivateKey(testkit.Must(decodeSized(text, 32))))
}

func TestVectorsAreSignedAgainByteForByte(t *testing.T) {
	v := published(t)
	lock, hub := v.key("lock"), v.key("hub")
	if KeyID(Public(lock)) != v.Keys["lock_key_id"] || KeyID(Public(hub)) != v.Keys["hub_key_id"] {
		t.Error("the key ids differ")
	}
	for decisionName, ticketName := range map[string]string{
		"decision_approved_v1": "ticket_v1", "decision_denied_v1": "ticket_v1",
		"decision_grant_approved_v1": "ticket_grant_v1", "decision_connect_approved_v2": "ticket_connect_v2",
	} {
		ticket := testkit.Must(ParseTicket([]byte(v.Files[ticketName].Wire)))
		decision := testkit.Must(ParseDecision([]byte(v.Files[decisionName].Wire), Public(hub)))
		if err := ticket.Verify(Public(lock)); err != nil {
			t.Errorf("%s: %v", ticketName, err)
		}
		if err := decision.Answers(ticket, decision.At.Time); err != nil {
			t.Errorf("%s: %v", decisionName, err)
		}
		for name, got := range map[string][]byte{
			ticketName: testkit.Must(ticket.Sign(lock)), decisionName: testkit.Must(decision.Sign(hub)),
		} {
			if string(got) != v.Files[name].Wire {
				t.Errorf("%s:\n got %s\nwant %s", name, got, v.Files[name].Wire)
			}
		}
	}
}

func TestVectorsOfSealedSecrets(t *testing.T) {
	v := published(t)
	box := testkit.Must(decode[Sealed]([]byte(v.Files["sealed_v1"].Wire)))
	if got := testkit.Must(box.open(x25519(v.Keys["lock_x25519_private"]),
		[]byte(v.Expected["sealed_v1_aad"]))); string(got) != v.Expected["sealed_v1_plaintext"] {
		t.Errorf("the box holds %q", got)
	}

	ticket := testkit.Must(ParseTicket([]byte(v.Files["ticket_connect_v2"].Wire)))
	decision := testkit.Must(ParseDecision([]byte(v.Files["decision_connect_approved_v2"].Wire), Public(v.key("hub"))))
	recipient := x25519(v.KeysConnect["connect_x25519_private"])
	if got := testkit.Must(ticket.Unseal(decision.Secret,
		recipient)); string(got) != v.Expected["connect_secret_plaintext"] {
		t.Errorf("the decision holds %q", got)
	}
	if got := Hash(testkit.Must(Canonical(ticket.Subject))); got != ticket.PlanHash {
		t.Errorf("the subject hashes to %s", got)
	}
	// The vector does not give its ephemeral key, so sealing is checked through opening.
	sealed := testkit.Must(ticket.Seal([]byte("another")))
	got := testkit.Must(ticket.Unseal(sealed, recipient))
	if !bytes.Equal(got, []byte("another")) {
		t.Errorf("the new box holds %q", got)
	}
	ticket.ID = strings.Replace(ticket.ID, "AD", "AE", 1)
	if _, err := ticket.Unseal(sealed, recipient); err == nil {
		t.Error("the box opens for another ticket")
	}
}
