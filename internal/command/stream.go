package command

import (
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
)

// SocketPair returns two joined sockets: one to use, and one to hand on.
func SocketPair() (net.Conn, *os.File, error) {
	// macOS cannot make a socket close-on-exec at once, and no child may inherit a stream.
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	nearFile, far := os.NewFile(uintptr(pair[0]), "stream"), os.NewFile(uintptr(pair[1]), "stream")
	near, err := net.FileConn(nearFile)
	if err = errors.Join(err, nearFile.Close()); err != nil {
		return nil, nil, errors.Join(err, far.Close())
	}
	return near, far, nil
}

// Head keeps the first Limit bytes of a stream and discards the rest.
type Head struct {
	Limit int

	mu   sync.Mutex
	data []byte
}

func (h *Head) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.data = append(h.data, p[:min(len(p), h.Limit-len(h.data))]...)
	return len(p), nil
}

func (h *Head) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return string(h.data)
}
