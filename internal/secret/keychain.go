package secret

import (
	"context"
	"fmt"
	"time"

	"github.com/zalando/go-keyring"
)

const (
	keychainService = "locksql"
	// keychainTimeout leaves the human time to unlock it; the library would wait for ever.
	keychainTimeout = 30 * time.Second
)

// ErrNotInKeychain says that the keychain works and lacks the item.
var ErrNotInKeychain = keyring.ErrNotFound

// FromKeychain reads an item of this account's OS keychain.
func FromKeychain(ctx context.Context, account string) (Value, error) {
	text, err := inKeychain(ctx, func() (string, error) { return keyring.Get(keychainService, account) })
	return New([]byte(text)), err
}

// SaveInKeychain adds or replaces an item.
func SaveInKeychain(ctx context.Context, account string, value Value) error {
	text := string(value.Reveal())
	_, err := inKeychain(ctx, func() (string, error) { return "", keyring.Set(keychainService, account, text) })
	return err
}

// RemoveFromKeychain deletes an item.
func RemoveFromKeychain(ctx context.Context, account string) error {
	_, err := inKeychain(ctx, func() (string, error) { return "", keyring.Delete(keychainService, account) })
	return err
}

func inKeychain(ctx context.Context, operation func() (string, error)) (string, error) {
	type outcome struct {
		text string
		err  error
	}
	done := make(chan outcome, 1)
	go func() {
		text, err := operation()
		done <- outcome{text, err}
	}()
	select {
	case result := <-done:
		return result.text, result.err
	case <-ctx.Done():
		return "", ctx.Err()
	case <-time.After(keychainTimeout):
		return "", fmt.Errorf("it did not answer within %s", keychainTimeout)
	}
}
