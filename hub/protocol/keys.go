package protocol

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/locksql/locksql/internal/files"
)

const maxInstance = 63

// KeyID is the short name of a public key.
func KeyID(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return "ed25519:" + hex.EncodeToString(sum[:16])
}

// Public returns the public half of a key.
func Public(key ed25519.PrivateKey) ed25519.PublicKey { return key.Public().(ed25519.PublicKey) }

// FormatKey writes a public key or a seed as key files hold it.
func FormatKey(key []byte) string { return base64.StdEncoding.EncodeToString(key) }

// ParseKey reads what FormatKey wrote.
func ParseKey(text string) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil, errors.New("a key is one line of base64 that holds 32 bytes")
	}
	return key, nil
}

// ReadHubKey reads the key to pin, which is the last line of its file.
func ReadHubKey(path string) (ed25519.PublicKey, error) {
	text, err := files.Path{Base: filepath.Dir(path), Name: filepath.Base(path), Trusted: true}.Read()
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	key, err := ParseKey(lines[len(lines)-1])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

// CheckInstance fails unless name can name a lock.
func CheckInstance(name string) error {
	if name == "" || len(name) > maxInstance || name[0] == '-' ||
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return fmt.Errorf("%q cannot name a lock: use up to %d lowercase letters, digits and -, "+
			"and do not start with -", name, maxInstance)
	}
	if name == "hub" {
		return errors.New(`"hub" is reserved, and cannot name a lock`)
	}
	return nil
}

// LockKeyFile is where this account keeps the key of a lock.
func LockKeyFile(instance string) (files.Path, error) {
	if err := CheckInstance(instance); err != nil {
		return files.Path{}, err
	}
	return files.StateFile("hub", instance+".key")
}

// LockKey returns the key with which a lock signs, and makes it on first use.
func LockKey(instance string) (ed25519.PrivateKey, error) {
	path, err := LockKeyFile(instance)
	if err != nil {
		return nil, err
	}
	text, err := path.Read()
	if err != nil {
		err = path.Update(0o600, func(old []byte) ([]byte, error) {
			text = old
			if old == nil {
				text = []byte(FormatKey(random(ed25519.SeedSize)) + "\n")
			}
			return text, nil
		})
	}
	if err != nil {
		return nil, err
	}
	seed, err := ParseKey(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return ed25519.NewKeyFromSeed(seed), nil
}
