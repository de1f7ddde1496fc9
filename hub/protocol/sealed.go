package protocol

import (
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"
)

const (
	sealAlgorithm = "x25519-hkdf-sha256-xchacha20poly1305"
	// maxSecret keeps a box under 8 KiB.
	maxSecret = 5 << 10
)

// Sealed is a box that only the holder of one X25519 key can open.
type Sealed struct {
	Algorithm  string `json:"alg"`
	Ciphertext string `json:"ct"`
	Ephemeral  string `json:"epk"`
	Nonce      string `json:"nonce"`
}

// NewRecipient returns a key for one secret, and its public half as Subject.SecretTo holds it.
func NewRecipient() (*ecdh.PrivateKey, string, error) {
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		return nil, "", err
	}
	return key, encode(key.PublicKey().Bytes()), nil
}

func parseRecipient(text string) (*ecdh.PublicKey, error) {
	raw, err := decodeSized(text, 32)
	if err != nil {
		return nil, err
	}
	return ecdh.X25519().NewPublicKey(raw)
}

// Seal boxes the secret that a ticket asks for, so that it opens for that ticket alone.
func (t *Ticket) Seal(secret []byte) (*Sealed, error) {
	if !t.WantsSecret() || len(secret) > maxSecret {
		return nil, errors.New("the ticket asks for no secret, or the secret is longer than 5 KiB")
	}
	recipient, err := parseRecipient(t.Subject.SecretTo)
	if err != nil {
		return nil, err
	}
	ephemeral, _, err := NewRecipient()
	if err != nil {
		return nil, err
	}
	return seal(ephemeral, recipient, random(chacha20poly1305.NonceSizeX), secret, t.secretContext())
}

// Unseal opens what Seal made.
func (t *Ticket) Unseal(box *Sealed, key *ecdh.PrivateKey) ([]byte, error) {
	return box.open(key, t.secretContext())
}

func (t *Ticket) secretContext() []byte {
	return purpose("lockkit/connect-secret/v1").prefix([]byte(strings.Join([]string{
		t.ID, t.Source.Instance, t.Source.KeyID, t.PlanHash,
	}, "\n")))
}

func seal(ephemeral *ecdh.PrivateKey, recipient *ecdh.PublicKey, nonce, secret, context []byte) (*Sealed, error) {
	public := ephemeral.PublicKey().Bytes()
	aead, err := boxCipher(ephemeral, recipient, slices.Concat(public, recipient.Bytes()))
	if err != nil {
		return nil, err
	}
	return &Sealed{
		Algorithm: sealAlgorithm, Ciphertext: encode(aead.Seal(nil, nonce, secret, context)),
		Ephemeral: encode(public), Nonce: encode(nonce),
	}, nil
}

func (s *Sealed) open(key *ecdh.PrivateKey, context []byte) ([]byte, error) {
	ephemeral, badKey := parseRecipient(s.Ephemeral)
	nonce, badNonce := decodeSized(s.Nonce, chacha20poly1305.NonceSizeX)
	ciphertext, badText := base64.RawURLEncoding.DecodeString(s.Ciphertext)
	if s.Algorithm != sealAlgorithm || errors.Join(badKey, badNonce, badText) != nil {
		return nil, errors.New("the sealed secret is malformed")
	}
	aead, err := boxCipher(key, ephemeral, slices.Concat(ephemeral.Bytes(), key.PublicKey().Bytes()))
	if err != nil {
		return nil, err
	}
	return aead.Open(nil, nonce, ciphertext, context)
}

func boxCipher(own *ecdh.PrivateKey, other *ecdh.PublicKey, salt []byte) (cipher.AEAD, error) {
	shared, err := own.ECDH(other)
	if err != nil {
		return nil, err
	}
	defer clear(shared)
	key, err := hkdf.Key(sha256.New, shared, salt, "lockkit/sealed/v1", chacha20poly1305.KeySize)
	if err != nil {
		return nil, err
	}
	defer clear(key)
	return chacha20poly1305.NewX(key)
}
