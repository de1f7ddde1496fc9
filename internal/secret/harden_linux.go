package secret

import (
	"golang.org/x/sys/unix"
)

// denyDebuggers also hides the process's memory and environment from other processes of its account.
func denyDebuggers() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
