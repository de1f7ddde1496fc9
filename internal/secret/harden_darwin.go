package secret

import (
	"golang.org/x/sys/unix"
)

func denyDebuggers() error { return unix.PtraceDenyAttach() }
