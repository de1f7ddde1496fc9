// Package protocol is what locks and a hub say to each other: lockhub's signed
// tickets, decisions and requests, and the secrets sealed inside decisions.
package protocol

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// purpose keeps a signature over one kind of message from passing for another.
type purpose string

const (
	forTicket   purpose = "lockkit/ticket/v1"
	forDecision purpose = "lockkit/decision/v1"
	forRequest  purpose = "lockkit/request/v1"
	forAutoMode purpose = "locksql/auto-mode/v1"
)

// errSignature refuses a message that the expected key did not sign.
var errSignature = errors.New("the signature does not verify")

// Canonical returns a value's JSON as RFC 8785 writes it.
func Canonical[T any](value T) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	canonical := jsontext.Value(text)
	err = canonical.Canonicalize()
	return canonical, err
}

// Hash names bytes by their SHA-256.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// decode accepts only canonical JSON. Encoding the value again reveals any
// member that is unknown, missing, repeated or needlessly present.
func decode[T any](wire []byte) (*T, error) {
	value := new(T)
	if err := json.Unmarshal(wire, value); err != nil {
		return nil, err
	}
	again, err := Canonical(value)
	if err != nil || !bytes.Equal(again, wire) {
		return nil, errors.New("it is not canonical JSON with exactly the known members")
	}
	return value, nil
}

func (p purpose) prefix(message []byte) []byte { return append([]byte(p+"\x00"), message...) }

func (p purpose) sign(key ed25519.PrivateKey, message []byte) string {
	return encode(ed25519.Sign(key, p.prefix(message)))
}

func (p purpose) verify(key ed25519.PublicKey, message []byte, signature string) error {
	raw, err := decodeSized(signature, ed25519.SignatureSize)
	if err != nil || !ed25519.Verify(key, p.prefix(message), raw) {
		return errSignature
	}
	return nil
}

// signObject fills sig, which is a member of object, and returns the wire form.
func signObject[T any](p purpose, key ed25519.PrivateKey, object *T, sig *string) ([]byte, error) {
	*sig = ""
	message, err := Canonical(object)
	if err != nil {
		return nil, err
	}
	*sig = p.sign(key, message)
	return Canonical(object)
}

func verifyObject[T any](p purpose, key ed25519.PublicKey, unsigned *T, sig string) error {
	message, err := Canonical(unsigned)
	if err != nil {
		return err
	}
	return p.verify(key, message, sig)
}

func encode(raw []byte) string { return base64.RawURLEncoding.EncodeToString(raw) }

func decodeSized(text string, size int) ([]byte, error) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) != size || encode(raw) != text {
		return nil, fmt.Errorf("expected %d bytes in base64url", size)
	}
	return raw, nil
}

const nonceSize = 16

// NewNonce returns 16 random bytes as text.
func NewNonce() string { return encode(random(nonceSize)) }

func random(size int) []byte {
	raw := make([]byte, size)
	_, _ = rand.Read(raw) // it never fails
	return raw
}

// Time is an instant that travels in UTC, to the millisecond.
type Time struct{ time.Time }

// At cuts t to what travels. That drops its monotonic reading, which stands still while a laptop sleeps.
func At(t time.Time) Time { return Time{t.UTC().Truncate(time.Millisecond)} }

// MarshalJSON writes the one spelling that decode accepts.
func (t Time) MarshalJSON() ([]byte, error) { return At(t.Time).Time.MarshalJSON() }
