package dial

import (
	"context"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/locksql/locksql/internal/command"
)

// Relay reaches the server through a command whose input and output carry the stream.
type Relay struct {
	Command command.Command

	last atomic.Pointer[command.Process]
}

// Dial starts the command, which ends with the connection.
func (r *Relay) Dial(context.Context) (net.Conn, error) {
	near, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer func() { _ = far.Close() }()
	process, err := r.Command.Start(far)
	if err != nil {
		return nil, errors.Join(err, near.Close())
	}
	r.last.Store(process)
	return &relayed{Conn: near, process: process}, nil
}

// Stderr is what the latest command complained of.
func (r *Relay) Stderr() string {
	if process := r.last.Load(); process != nil {
		return process.Stderr()
	}
	return ""
}

type relayed struct {
	net.Conn
	process *command.Process
}

func (c *relayed) Close() error {
	defer c.process.Stop()
	return c.Conn.Close()
}

// socketPair returns two joined sockets: one to use, and one to hand on.
func socketPair() (net.Conn, *os.File, error) {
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
