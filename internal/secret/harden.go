package secret

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Harden turns off core dumps and debugging, for a process that is about to hold secrets.
func Harden() error {
	if err := errors.Join(unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}), denyDebuggers()); err != nil {
		return fmt.Errorf("turning off core dumps and debugging: %w", err)
	}
	return nil
}
