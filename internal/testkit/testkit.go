// Package testkit holds the few helpers that tests in every package need. Only tests and their fixtures import it.
package testkit

import (
	"strings"
	"testing"
	"time"
)

// Timeout is how long a test waits for something that must happen. It allows for a loaded machine.
const Timeout = 60 * time.Second

const pollInterval = 10 * time.Millisecond

// NoError ends the test if err is not nil.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Get unwraps a call's result, and ends the test if the call failed: Get(os.ReadFile(path))(t).
func Get[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		NoError(t, err)
		return value
	}
}

// Must unwraps a call's result, and panics if the call failed. Unlike Get, it works on any goroutine.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Eventually waits until condition is true, and ends the test if that takes longer than Timeout.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Timeout); !condition(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s in vain: %s", Timeout, what)
		}
	}
}

// Contains reports each of parts that text lacks.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in: %s", part, text)
		}
	}
}
