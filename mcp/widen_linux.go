package mcp

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/locksql/locksql/proxy/socket"
)

// Widen enlarges the buffer of the pipe or socket that answers go to. What does not apply to it fails,
// and changes nothing.
func Widen(out *os.File) {
	_, _ = unix.FcntlInt(out.Fd(), unix.F_SETPIPE_SZ, socket.SendBuffer)
	_ = unix.SetsockoptInt(int(out.Fd()), unix.SOL_SOCKET, unix.SO_SNDBUF, socket.SendBuffer)
}
