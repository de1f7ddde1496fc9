// Package secret holds passwords and tokens in a form that cannot be printed,
// and fetches them from where the human keeps them.
package secret

import (
	"errors"
	"fmt"
	"io"
)

// Value is a secret. Formatting shows a marker and marshalling fails. The bytes
// sit behind a function, so that printing a struct that holds one shows nothing either.
type Value struct{ bytes func() []byte }

// New takes ownership of b.
func New(b []byte) Value { return Value{bytes: func() []byte { return b }} }

// Reveal returns the secret itself, for the one place that must send it.
func (v Value) Reveal() []byte {
	if v.bytes == nil {
		return nil
	}
	return v.bytes()
}

// Wipe overwrites the secret, in every copy of v.
func (v Value) Wipe() { clear(v.Reveal()) }

// Format prints a marker under every verb.
func (Value) Format(state fmt.State, _ rune) { _, _ = io.WriteString(state, "<secret>") }

// MarshalText fails, which keeps a secret out of JSON and TOML.
func (Value) MarshalText() ([]byte, error) { return nil, errors.New("a secret cannot be marshalled") }
