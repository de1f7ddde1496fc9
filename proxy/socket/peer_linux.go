package socket

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func credentials(fd int) (Peer, error) {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return Peer{}, err
	}
	return Peer{UID: int(cred.Uid), PID: int(cred.Pid)}, nil
}

// program is the peer's executable or, across accounts, the name it gives itself.
func (p Peer) program() string {
	if path, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", p.PID)); err == nil {
		return path
	}
	name, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", p.PID))
	if err != nil {
		return ""
	}
	return "calls itself " + strings.TrimSpace(string(name))
}
